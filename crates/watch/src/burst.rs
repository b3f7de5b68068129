//! Debouncing. One save is often several events: a rename, a creation and writes.

use std::time::{Duration, Instant};

/// A burst is over after this long with no change.
const QUIET: Duration = Duration::from_millis(20);
/// A burst is reported after this long, even if it goes on.
const LONGEST: Duration = Duration::from_millis(500);

/// Changes that come close together, and are reported as one.
pub(crate) struct Burst {
    first_change: Instant,
    last_change: Instant,
}

impl Burst {
    pub(crate) fn starting_now() -> Self {
        let now = Instant::now();
        Self { first_change: now, last_change: now }
    }

    /// Notes that another change has just come.
    pub(crate) fn prolong(&mut self) {
        self.last_change = Instant::now();
    }

    /// How long until it is to be reported.
    pub(crate) fn time_left(&self) -> Duration {
        let due = (self.last_change + QUIET).min(self.first_change + LONGEST);
        due.saturating_duration_since(Instant::now())
    }
}
