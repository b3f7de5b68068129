//! What every search shares: a count of the work that it may do, and the ways that it can end.

/// Elementary steps that may still be taken.
pub(crate) struct Budget(u64);

impl Budget {
    pub(crate) fn new(steps: u64) -> Budget {
        Budget(steps)
    }

    pub(crate) fn left(&self) -> u64 {
        self.0
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.0 == 0
    }

    pub(crate) fn spend(&mut self, steps: usize) {
        self.0 = self.0.saturating_sub(steps as u64);
    }

    /// Lets `search` take at most `steps` of this budget.
    pub(crate) fn lend<T>(&mut self, steps: u64, search: impl FnOnce(&mut Budget) -> T) -> T {
        let lent = steps.min(self.0);
        let mut share = Budget(lent);
        let result = search(&mut share);
        self.0 -= lent - share.0;
        result
    }
}

/// The result of a search for a placement no higher than some target.
pub(crate) enum Outcome {
    /// An offset for each item.
    Fits(Vec<usize>),
    /// There is none, nor any lower than `bound`.
    Refuted { bound: usize },
    /// The budget ran out.
    Unknown,
}
