//! What an op costs to run, as a number that adds up exactly.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};

/// How many parts one arithmetic operation is counted in.
const PARTS: u128 = 1_000_000;

/// A cost, in arithmetic operations or in the unit that a target's kernels use.
///
/// It is a fixed-point number with six decimals. So a sum doesn't depend on the order of its terms,
/// and taking a term away again leaves exactly what was there before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OpCost {
    parts: u128,
}

impl OpCost {
    /// No cost at all.
    pub const ZERO: Self = Self { parts: 0 };

    /// The cost of this many arithmetic operations.
    pub fn of_arithmetic(operations: u64) -> Self {
        Self { parts: u128::from(operations) * PARTS }
    }

    /// The nearest cost to `amount`, unless that is negative or not a number. No op costs more than
    /// `u64::MAX`, so no sum over a graph can overflow.
    pub fn of_amount(amount: f64) -> Option<Self> {
        let parts = (amount.min(u64::MAX as f64) * PARTS as f64).round() as u128;
        (amount >= 0.0).then_some(Self { parts })
    }

    /// The cost as a whole number of its least parts, for sums that may be negative.
    pub fn parts(self) -> i128 {
        self.parts as i128
    }

    /// The cost as a float.
    pub fn as_f64(self) -> f64 {
        self.parts as f64 / PARTS as f64
    }
}

impl Add for OpCost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { parts: self.parts + other.parts }
    }
}

/// A cost is never negative, so the difference stops at zero.
impl Sub for OpCost {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { parts: self.parts.saturating_sub(other.parts) }
    }
}

impl AddAssign for OpCost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for OpCost {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for OpCost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for OpCost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_f64().fmt(f)
    }
}
