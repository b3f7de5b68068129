//! What an edit costs at run time, in return for the memory that it saves.
//!
//! The unit of time is one arithmetic operation. The figures are rough, since they only have to
//! rank candidates.

use std::ops::Sub;

/// The time that it takes to move a byte through memory.
pub(super) const TIME_PER_BYTE: f64 = 6.0;
/// The time that it takes to move a byte to or from remote memory.
pub(super) const TIME_PER_TRANSFERRED_BYTE: f64 = 16.0;
/// When edits are ranked, added arithmetic counts this many times over, besides its time.
const ARITHMETIC_WEIGHT: f64 = 3.0;

/// Arithmetic and time: what an edit adds to a run, or an **allowance** of what edits may add.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    pub(super) flops: f64,
    /// It includes the time of the arithmetic.
    pub(super) time: f64,
}

impl Cost {
    /// The one number by which edits are ranked. Less is better.
    pub(super) fn penalty(self) -> f64 {
        self.penalty_after(0.0)
    }

    /// The penalty of this edit together with some earlier ones.
    pub(super) fn penalty_after(self, earlier: f64) -> f64 {
        earlier + self.time + ARITHMETIC_WEIGHT * self.flops
    }

    /// The same allowance of arithmetic, with all the time that it takes.
    pub(super) fn with_unlimited_time(self) -> Self {
        Self { time: f64::INFINITY, ..self }
    }

    /// Whether no more has been taken from this allowance than it had.
    pub(super) fn is_in_credit(self) -> bool {
        self.flops >= 0.0 && self.time >= 0.0
    }
}

impl Sub for Cost {
    type Output = Self;

    fn sub(self, spent: Self) -> Self {
        Self { flops: self.flops - spent.flops, time: self.time - spent.time }
    }
}
