//! How much room code takes, and how much there is.

use std::fmt;

/// The sizes that a program's code is reckoned in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeSizes {
    /// The bytes of a graph that has no steps.
    pub per_graph: usize,
    /// The bytes of each step, and of each call.
    pub per_step: usize,
    /// The bytes of the memory that code runs from, unless it has no limit.
    pub memory: Option<usize>,
}

impl CodeSizes {
    /// The bytes of a graph with this many steps and calls of its own.
    pub fn of(&self, steps: usize) -> usize {
        self.per_step.saturating_mul(steps).saturating_add(self.per_graph)
    }
}

impl Default for CodeSizes {
    fn default() -> Self {
        Self { per_graph: 64, per_step: 256, memory: None }
    }
}

impl fmt::Display for CodeSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "code {} + {} per step", self.per_graph, self.per_step)?;
        if let Some(memory) = self.memory {
            write!(f, " in {memory}")?;
        }
        Ok(())
    }
}
