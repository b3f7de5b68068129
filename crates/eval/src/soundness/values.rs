//! Seeded values for the elements of tensors.

use tuck_ir::{DType, Scalar, Tensor, Type};

use super::choose::Chooser;
use crate::float::{largest, least_normal};

/// How many elements of a long tensor the search draws. It is prime, so that rows still differ.
const PERIOD: usize = 37;

/// The kinds of value that a tensor is filled with.
#[derive(Clone, Copy)]
pub(super) enum Values {
    /// Small whole numbers and the rule's own literals, which give zeros and ties.
    Whole,
    /// Numbers of either sign that use every bit, which show rounding.
    Fractions,
    /// The same above zero, where roots and logarithms have values.
    Positive,
    /// Numbers on either side of the rule's literals, and larger ones, which pass its thresholds.
    Wide,
    /// Infinities, NaN and the ends of each type's range, among ordinary numbers.
    Extreme,
    /// Integers from the whole of their range, beside ordinary floats.
    AnyInteger,
    /// Floats that are all of one large magnitude, so that none is lost beside another.
    Large,
    /// Floats of a magnitude for each tensor, from tiny to huge. Products overflow, but sums don't.
    Scaled,
    /// Ordinary numbers, but for one float near the end of its range, as in an attention mask.
    NearlyLargest,
    /// Floats so near zero that their reciprocals overflow, though their ratios don't.
    Subnormal,
    /// Small whole numbers that end with the least and the greatest, so that a search for either
    /// gives a large index.
    LateExtremes,
    /// Integers that index the far end of an axis of this length, beside ordinary floats.
    LastIndices(usize),
}

impl Values {
    const FINITE: [Self; 3] = [Self::Whole, Self::Fractions, Self::Positive];
}

/// The magnitudes of [`Values::Scaled`], in rising order.
fn magnitudes(dtype: DType) -> &'static [f64] {
    match dtype {
        DType::F16 => &[2e-4, 2e-4, 1e-2, 1.0, 30.0, 500.0, 500.0],
        DType::BF16 | DType::F32 => &[1e-30, 1e-20, 1e-10, 1.0, 200.0, 1e10, 1e20, 1e30],
        _ => &[1e-300, 1e-200, 1.0, 2000.0, 1e200, 1e300],
    }
}

/// The magnitude of [`Values::Subnormal`].
fn subnormal(dtype: DType) -> f64 {
    least_normal(dtype) / 8.0
}

/// Fills tensors with values that a [`Chooser`] draws.
pub(super) struct Filler<'a> {
    chooser: &'a mut Chooser,
    /// The magnitude of [`Values::Large`].
    large: f64,
    /// How many tensors come before the one with the float of [`Values::NearlyLargest`].
    before_largest: Option<usize>,
}

impl<'a> Filler<'a> {
    /// A filler of tensors that have nothing to do with each other.
    pub(super) fn new(chooser: &'a mut Chooser) -> Self {
        Self { chooser, large: 0.0, before_largest: None }
    }

    /// A filler of the tensors of one case, which has this many.
    pub(super) fn for_case(chooser: &'a mut Chooser, tensors: usize) -> Self {
        // These lie past the 8-bit, the 16-bit and the 32-bit integers.
        let large = chooser.pick(&[500.0, 1e5, 1e10]);
        let before_largest = Some(chooser.up_to(tensors.saturating_sub(1)));
        Self { chooser, large, before_largest }
    }

    /// A tensor of small finite values.
    pub(super) fn ordinary(&mut self, ty: &Type) -> Tensor {
        let values = self.chooser.pick(&Values::FINITE);
        if !self.chooser.has_long_axis() || ty.elements() <= PERIOD {
            return self.tensor(ty, values);
        }
        // The search throws nearly all of its tensors away, so a large one repeats a short run.
        let run = self.tensor(&Type::new(ty.dtype, vec![PERIOD]), values);
        let mut bytes = run.bytes().repeat(ty.elements().div_ceil(PERIOD));
        bytes.truncate(ty.bytes());
        Tensor::from_bytes(ty.clone(), bytes).unwrap_or_else(|| self.tensor(ty, values))
    }

    pub(super) fn tensor(&mut self, ty: &Type, values: Values) -> Tensor {
        let dtype = ty.dtype;
        let mut magnitude = 1.0;
        let mut largest_at = None;
        match values {
            Values::Large if dtype == DType::F16 => magnitude = 500.0,
            Values::Large => magnitude = self.large,
            Values::Scaled => magnitude = self.chooser.pick(magnitudes(dtype)),
            Values::Subnormal => magnitude = subnormal(dtype),
            Values::LateExtremes => return self.with_late_extremes(ty),
            Values::NearlyLargest => {
                let before = self.before_largest;
                self.before_largest = before.and_then(|count| count.checked_sub(1));
                if before == Some(0) && dtype.is_float() {
                    largest_at = Some(self.chooser.up_to(ty.elements().saturating_sub(1)));
                }
            }
            _ => {}
        }
        Tensor::from_fn(ty.clone(), |position| match dtype.integer_range() {
            _ if dtype == DType::Bool => Scalar::Bool(self.chooser.rng.bool()),
            Some(range) => self.integer(range, values),
            // The rest of the range is room for the other terms of a sum, in any order.
            None if largest_at == Some(position) => self.signed(0.9 * largest(dtype)),
            None => self.float(dtype, values, magnitude),
        })
    }

    fn with_late_extremes(&mut self, ty: &Type) -> Tensor {
        let least = ty.dtype.integer_range().map_or(-4, |(least, _)| least.max(-4));
        // The last two elements lie at the end of every axis, or next to it.
        Tensor::from_fn(ty.clone(), |position| match ty.elements() - position {
            from_end if ty.dtype == DType::Bool => Scalar::Bool(from_end == 1),
            1 => Scalar::Int(4),
            2 => Scalar::Int(least),
            _ => Scalar::Int(self.chooser.rng.i128(least + 1..4)),
        })
    }

    fn signed(&mut self, magnitude: f64) -> Scalar {
        Scalar::Float(if self.chooser.rng.bool() { magnitude } else { -magnitude })
    }

    fn small_integer(&mut self) -> Scalar {
        Scalar::Int(self.chooser.rng.i128(-3..=3))
    }

    fn whole(&mut self) -> Scalar {
        self.chooser
            .literal()
            .filter(|_| self.chooser.one_in(4))
            .unwrap_or_else(|| self.small_integer())
    }

    fn wide(&mut self) -> Scalar {
        let beside = self.chooser.literal().map(Scalar::as_f64).filter(|_| !self.chooser.one_in(3));
        let beside = beside.map(|x| self.chooser.pick(&[x - 1.0, x + 1.0, 2.0 * x, -2.0 * x]));
        Scalar::Float(beside.unwrap_or_else(|| self.chooser.rng.f64() * 128.0 - 64.0))
    }

    fn integer(&mut self, (least, greatest): (i128, i128), values: Values) -> Scalar {
        match values {
            Values::Whole => self.whole(),
            Values::Wide => self.wide(),
            Values::Positive => Scalar::Int(self.chooser.rng.i128(0..=2)),
            Values::Fractions => Scalar::Int(self.chooser.rng.i128(-20..=20)),
            Values::Extreme if self.chooser.rng.bool() => {
                Scalar::Int(self.chooser.pick(&[least, greatest, greatest / 2 + 1]))
            }
            Values::LastIndices(length) => {
                let index = length as i128 - self.chooser.rng.i128(1..=3);
                Scalar::Int(index.min(greatest))
            }
            Values::AnyInteger => {
                let power = 1 << self.chooser.rng.u32(..=greatest.ilog2() + 1);
                let beside_power = power + self.chooser.rng.i128(-1..=1);
                let below_power = self.chooser.rng.i128(0..=power);
                let anywhere = self.chooser.rng.i128(least..=greatest);
                let end = self.chooser.pick(&[least, greatest]);
                let choices =
                    [beside_power, -beside_power, below_power, -below_power, anywhere, end];
                Scalar::Int(self.chooser.pick(&choices).clamp(least, greatest))
            }
            _ => self.small_integer(),
        }
    }

    fn float(&mut self, dtype: DType, values: Values, magnitude: f64) -> Scalar {
        match values {
            Values::Whole | Values::LateExtremes => self.whole(),
            Values::Wide => self.wide(),
            Values::Positive => Scalar::Float(self.chooser.rng.f64() * 2.0 + 0.05),
            Values::Extreme if self.chooser.rng.bool() => self.small_integer(),
            Values::Extreme => {
                let tiny = match dtype {
                    DType::F16 => 6e-8,
                    DType::BF16 => 9.2e-41,
                    DType::F32 => 1e-45,
                    _ => 5e-324,
                };
                let infinity = f64::INFINITY;
                let extreme = self.chooser.pick(&[
                    0.0,
                    infinity,
                    infinity,
                    f64::NAN,
                    tiny,
                    largest(dtype),
                    100.0,
                ]);
                self.signed(extreme)
            }
            // Zero times an overflow is NaN.
            Values::Scaled | Values::NearlyLargest if self.chooser.one_in(8) => Scalar::Float(0.0),
            Values::Scaled | Values::Large | Values::Subnormal => {
                let share = 0.25 + 0.75 * self.chooser.rng.f64();
                self.signed(share * magnitude)
            }
            Values::Fractions
            | Values::AnyInteger
            | Values::NearlyLargest
            | Values::LastIndices(_) => Scalar::Float(self.chooser.rng.f64() * 16.0 - 8.0),
        }
    }
}
