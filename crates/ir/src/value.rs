//! The values of a graph, and tables that hold something for each of them.

use smallvec::SmallVec;
use typed_index_collections::TiVec;

/// A value of a graph, which is also the node that defines it.
///
/// Values compare in the order of their nodes. A value means something only in its own graph: an
/// edit gives a [`Renumbering`](crate::Renumbering), which finds it in the edited one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

impl Value {
    /// The value whose node has this position in its graph.
    #[inline]
    pub fn at(position: usize) -> Self {
        // `Limit::OPS` keeps every graph far below 2^32 nodes.
        Self(position as u32)
    }

    /// How many nodes come before this one. In a plan, that is the time at which it runs.
    ///
    /// Use it to measure distances. To keep something for each value, use a [`ValueMap`].
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<usize> for Value {
    #[inline]
    fn from(position: usize) -> Self {
        Self::at(position)
    }
}

impl From<Value> for usize {
    #[inline]
    fn from(value: Value) -> Self {
        value.index()
    }
}

/// A table with one entry for each value of a graph. Only a [`Value`] can index it.
pub type ValueMap<T> = TiVec<Value, T>;

/// The values that a node reads.
pub type Operands = SmallVec<[Value; 4]>;
