//! What every microkernel of a matrix product is given.

use crate::patch::Patch;

/// Products are fastest on multiples of this many rows.
pub(crate) const STRIP_ROWS: usize = 8;
/// Products are fastest on multiples of this many columns.
pub(crate) const STRIP_COLS: usize = 48;

/// What a loop does with the values that its result holds already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WriteMode {
    Overwrite,
    /// It adds to them.
    Accumulate,
}

impl WriteMode {
    /// The mode for the part of a sum that starts at this term.
    #[inline(always)]
    pub(crate) fn starting_at(first_term: usize) -> Self {
        if first_term == 0 { Self::Overwrite } else { Self::Accumulate }
    }
}

/// The product of a strip of the left factor and a panel of the right.
#[derive(Clone, Copy)]
pub(crate) struct StripProduct {
    /// Its rows are contiguous.
    pub(crate) left: Patch,
    /// Its rows are contiguous for outer products, and its columns for dot products.
    pub(crate) right: Patch,
    /// They are scratch, with rows that are padded to whole vectors.
    pub(crate) sums: Patch,
    pub(crate) mode: WriteMode,
    /// Contiguous rows that will be read next, and may be fetched into the cache meanwhile.
    pub(crate) prefetch: Patch,
}
