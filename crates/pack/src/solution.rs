//! What a search can come to.

use crate::item::ItemMap;
use crate::subproblem::Subproblem;

/// Offsets at which no two items of a subproblem overlap.
pub(crate) struct Solution {
    pub(crate) offsets: ItemMap<usize>,
    pub(crate) height: usize,
    /// Whether it is what first fit gives in the first of its orders.
    pub(crate) is_usual: bool,
}

impl Solution {
    pub(crate) fn new(problem: &Subproblem, offsets: ItemMap<usize>) -> Self {
        let tops = problem.items.iter().zip(&offsets).map(|(item, offset)| offset + item.extent);
        Self { height: tops.max().unwrap_or(0), offsets, is_usual: false }
    }
}

/// The result of a search for a solution no higher than some target.
pub(crate) enum SearchVerdict {
    /// There is one, with these offsets.
    Fits(ItemMap<usize>),
    /// There is none, nor any lower than this bound, which is above the target.
    Refuted { lower_bound: usize },
    /// The fuel ran out.
    Unknown,
}
