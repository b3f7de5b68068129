//! What converters do with factors in fixed point.

use tuck_ir::Attr;
pub(super) use tuck_ir::FixedFactor;
use tuck_ops::Checked;

use crate::errors::malformed;

/// Some attributes of an op.
pub(super) type Attributes = Vec<(&'static str, Attr)>;

pub(super) trait FactorExt: Sized {
    /// The nearest factor to a ratio of scales.
    fn of(ratio: f64) -> Checked<Self>;

    /// The factor over a count. Its multiplier is rounded down, and may use only 30 bits.
    fn over(self, count: usize) -> Self;

    /// The most steps that the factor can take to a number with so many integer bits, with room to
    /// spare for its shift.
    fn radius(self, integer_bits: i32) -> usize;

    /// As attributes of these names, for an op with several factors.
    fn named(self, multiplier: &'static str, shift: &'static str) -> Attributes;

    fn attributes(self) -> Attributes {
        self.named("multiplier", "shift")
    }
}

impl FactorExt for FixedFactor {
    fn of(ratio: f64) -> Checked<Self> {
        let too_large =
            || malformed(format!("its scales have a ratio of {ratio:e}, beyond any i32"));
        Self::nearest(ratio).ok_or_else(too_large)
    }

    fn over(self, count: usize) -> Self {
        let count = count.max(1) as i64;
        // The multiplier is first shifted up by about the bits that the division will take from it.
        let bits = (count.ilog2() as i32).min(32).min(31 + self.shift);
        let multiplier = (i64::from(self.multiplier) << bits) / count;
        Self { multiplier: multiplier as i32, shift: self.shift - bits }
    }

    fn radius(self, integer_bits: i32) -> usize {
        let most = f64::from((1 << integer_bits) - 1);
        libm::ldexp(most, 31 - integer_bits - self.shift).min(i32::MAX.into()) as usize
    }

    fn named(self, multiplier: &'static str, shift: &'static str) -> Attributes {
        vec![(multiplier, self.multiplier.into()), (shift, self.shift.into())]
    }
}
