//! Interval arithmetic on integers. A result holds every value that the op can give, and may hold
//! more.

use tuck_ir::DType;
use tuck_ops::primitive::{Binary, Unary};

/// The integers from `least` to `greatest`, including both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Interval {
    pub(super) least: i128,
    pub(super) greatest: i128,
}

impl Interval {
    /// The interval of a value of which nothing is known. It fits no integer type.
    pub(super) const ANY: Self = Self { least: -i128::MAX, greatest: i128::MAX };

    pub(super) fn new(least: i128, greatest: i128) -> Self {
        // Without the least i128, negation can't overflow.
        Self { least: least.max(-i128::MAX), greatest: greatest.max(-i128::MAX) }
    }

    pub(super) fn only(value: i128) -> Self {
        Self::new(value, value)
    }

    /// All the values of a type. A float may convert to any integer.
    pub(super) fn of_type(dtype: DType) -> Self {
        dtype.integer_range().map_or(Self::ANY, |(least, greatest)| Self::new(least, greatest))
    }

    /// Whether a type can hold all of these values.
    pub(super) fn fits(self, dtype: DType) -> bool {
        let all = Self::of_type(dtype);
        all.least <= self.least && self.greatest <= all.greatest
    }

    /// What the values are once they are stored in a type. One that wraps may be anything.
    pub(super) fn stored_as(self, dtype: DType) -> Self {
        if dtype.is_float() || !self.fits(dtype) { Self::of_type(dtype) } else { self }
    }

    /// The least interval that holds both.
    pub(super) fn union(self, other: Self) -> Self {
        Self::new(self.least.min(other.least), self.greatest.max(other.greatest))
    }

    /// The greatest absolute value.
    fn magnitude(self) -> i128 {
        self.least.abs().max(self.greatest.abs())
    }

    /// The sum of `count` such values.
    pub(super) fn times(self, count: usize) -> Self {
        self.binary(Binary::Mul, Self::only(count as i128))
    }

    /// The product of up to `count` such values.
    pub(super) fn powers(self, count: i128) -> Self {
        // Any magnitude over 1 has saturated by its 128th power.
        let most = self.magnitude().max(1).saturating_pow(count.clamp(0, 128) as u32);
        Self::new(if self.least < 0 { -most } else { 0 }, most)
    }

    /// The results of an op on these values.
    pub(super) fn unary(self, op: Unary) -> Self {
        match op {
            Unary::Neg => Self::new(-self.greatest, -self.least),
            Unary::Abs => Self::new(0, self.magnitude()),
            Unary::Sign => Self::new(self.least.signum(), self.greatest.signum()),
            Unary::Relu => self.binary(Binary::Max, Self::only(0)),
            _ => Self::ANY,
        }
    }

    /// The results of an op on these values and those of `other`.
    pub(super) fn binary(self, op: Binary, other: Self) -> Self {
        let are_natural = self.least >= 0 && other.least >= 0;
        match op {
            Binary::Add => self.corners(other, i128::saturating_add),
            Binary::Sub => self.corners(other, i128::saturating_sub),
            Binary::Mul => self.corners(other, i128::saturating_mul),
            Binary::Max => self.corners(other, i128::max),
            Binary::Min => self.corners(other, i128::min),
            Binary::Div if other.least > 0 || other.greatest < 0 => {
                self.corners(other, |a, b| a / b)
            }
            // The divisor may be near 0, but a quotient is never larger than its dividend.
            Binary::Div if are_natural => Self::new(0, self.greatest),
            Binary::Div => Self::new(-self.magnitude(), self.magnitude()),
            // A remainder is smaller than the divisor, and has the sign of one operand.
            Binary::Mod => other.union(Self::only(0)),
            Binary::Fmod => {
                let most = other.magnitude();
                Self::new(self.least.clamp(-most, 0), self.greatest.clamp(0, most))
            }
            Binary::Pow => self.powers(other.greatest),
            Binary::BitwiseAnd if other.least >= 0 => Self::new(0, other.greatest),
            Binary::BitwiseAnd if self.least >= 0 => Self::new(0, self.greatest),
            Binary::BitwiseOr | Binary::BitwiseXor if are_natural => {
                Self::new(0, self.greatest.saturating_add(other.greatest))
            }
            Binary::ShiftLeft => self.binary(Binary::Mul, Self::only(2).powers(other.greatest)),
            Binary::ShiftRight => self.union(Self::only(0)),
            _ => Self::ANY,
        }
    }

    /// The results of a function whose extremes lie at the ends of both its operands' intervals.
    fn corners(self, other: Self, apply: fn(i128, i128) -> i128) -> Self {
        let corner = |a: i128, b: i128| Self::only(apply(a, b));
        let edge = |a: i128| corner(a, other.least).union(corner(a, other.greatest));
        edge(self.least).union(edge(self.greatest))
    }
}
