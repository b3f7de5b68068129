//! Exchanges: the ops that move data or code between the tiles and remote memory.

use tuck_ir::Name;

/// Which way an exchange goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Direction {
    /// From remote memory to the tiles.
    Load,
    /// From the tiles to remote memory.
    Store,
}

/// What lies at the remote end of an exchange.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Resource {
    /// The rows of the remote buffer with this number.
    Buffer(usize),
    /// A value that lies outside the arena: a load's first operand, or a store's result.
    Value,
    /// The code of this function.
    Code(Name),
}

/// What an op transfers.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Exchange {
    /// Which way.
    pub direction: Direction,
    /// To or from what.
    pub resource: Resource,
}
