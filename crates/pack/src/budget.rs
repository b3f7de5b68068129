//! What every search shares: a count of the work that it may do, and the ways that it can end.

/// The caller is polled once in this many steps.
const POLL_INTERVAL: u64 = 1 << 14;

/// Elementary steps that may still be taken.
pub(crate) struct Budget<'a> {
    left: u64,
    poll: &'a dyn Fn(),
}

impl<'a> Budget<'a> {
    pub(crate) fn new(steps: u64, poll: &'a dyn Fn()) -> Self {
        Budget { left: steps, poll }
    }

    pub(crate) fn left(&self) -> u64 {
        self.left
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.left == 0
    }

    pub(crate) fn spend(&mut self, steps: usize) {
        let before = self.left;
        self.left = before.saturating_sub(steps as u64);
        if before / POLL_INTERVAL != self.left / POLL_INTERVAL {
            (self.poll)();
        }
    }

    /// Lets `search` take at most `steps` of this budget.
    pub(crate) fn lend<T>(&mut self, steps: u64, search: impl FnOnce(&mut Budget) -> T) -> T {
        let lent = steps.min(self.left);
        let mut share = Budget::new(lent, self.poll);
        let result = search(&mut share);
        self.spend((lent - share.left) as usize);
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
