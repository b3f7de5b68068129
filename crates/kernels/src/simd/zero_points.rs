//! The zero points of an 8-bit factor, as a loop reads them.

/// The zero points of successive rows or columns. They repeat, since the rows of a grid count on
/// through the batches.
#[derive(Clone, Copy)]
pub(crate) struct ZeroPointCycle<'a> {
    all: &'a [i16],
    first: usize,
}

impl<'a> ZeroPointCycle<'a> {
    /// Those from the row or the column `first` on.
    pub(crate) fn new(all: &'a [i16], first: usize) -> Self {
        Self { all, first }
    }

    #[inline(always)]
    pub(crate) fn at(&self, index: usize) -> i16 {
        match self.all {
            // The commonest case is spared a division.
            [only] => *only,
            all => all[(self.first + index) % all.len()],
        }
    }
}
