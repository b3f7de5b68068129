//! A count of the work that a search may still do.

/// The caller is polled once in this many steps.
const POLL_INTERVAL: u64 = 1 << 14;

/// Elementary steps that may still be taken.
///
/// Each search weighs its own steps, so that a unit takes about as long in all of them. Those
/// weights decide where a search stops, so changing one can change a packing.
pub(crate) struct Fuel<'a> {
    left: u64,
    poll: &'a dyn Fn(),
}

impl<'a> Fuel<'a> {
    pub(crate) fn new(steps: u64, poll: &'a dyn Fn()) -> Self {
        Self { left: steps, poll }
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

    pub(crate) fn spend_all(&mut self) {
        self.spend(usize::MAX);
    }

    /// Lets `search` take at most `steps` of this fuel.
    pub(crate) fn lend<T>(&mut self, steps: u64, search: impl FnOnce(&mut Fuel<'_>) -> T) -> T {
        let lent = steps.min(self.left);
        let mut loan = Fuel::new(lent, self.poll);
        let result = search(&mut loan);
        self.spend((lent - loan.left) as usize);
        result
    }
}
