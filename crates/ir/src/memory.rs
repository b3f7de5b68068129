//! The memories of a machine that has several, such as a small SRAM beside a larger DRAM.

use std::fmt;

use crate::Name;
use crate::syntax::quoted;

/// A range of addresses with an arena of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Memory {
    /// What the target calls it.
    pub name: Name,
    /// The most bytes that its arena may take, unless there is no limit.
    pub capacity: Option<usize>,
    /// What the offset of each of its buffers is a multiple of.
    pub alignment: usize,
    /// Whether it is a buffer of the caller's, which holds one input or output and is no part of
    /// the arena's size.
    pub is_callers: bool,
}

impl Memory {
    /// The name of the only memory of a machine that lists none.
    pub const ARENA: &str = "arena";
    /// What reports call the memory that weights and constants lie in.
    pub const WEIGHTS: &str = "weights";
    /// What reports call remote memory.
    pub const REMOTE: &str = "remote";
    /// The word that puts an input or an output in a buffer of the caller's.
    pub const CALLER: &str = "caller";

    /// Whether an arena of this size fits.
    pub fn holds(&self, bytes: usize) -> bool {
        self.capacity.is_none_or(|capacity| bytes <= capacity)
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "memory {}", quoted(&self.name))?;
        if let Some(capacity) = self.capacity {
            write!(f, " size {capacity}")?;
        }
        write!(f, " align {}", self.alignment)?;
        if self.is_callers {
            write!(f, " {}", Self::CALLER)?;
        }
        Ok(())
    }
}
