//! The range that one parameter is drawn from.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use fastrand::Rng;
use tuck_ir::{DType, Limit, Scalar, Tensor, Type};

use super::flat::{FlatNode, FlatSource};
use super::needs::{Need, NumberRange, UsedAs};

/// A uniform distribution.
#[derive(Clone, Copy, Debug)]
pub(super) struct Distribution {
    range: NumberRange,
    usage: UsedAs,
    /// Whether it would still be in its domain after scaling.
    pub(super) may_be_scaled: bool,
}

impl Distribution {
    /// The distribution of an input or a weight. Any other node has none.
    pub(super) fn of_parameter(node: &FlatNode, need: Need) -> Option<Self> {
        match node.source {
            FlatSource::Input | FlatSource::Weight => {
                Some(Self::new(&node.source, node.ty.dtype, need))
            }
            _ => None,
        }
    }

    /// The distribution of an input of which nothing is known.
    pub(super) fn unconstrained(dtype: DType) -> Self {
        Self::new(&FlatSource::Input, dtype, Need::NONE)
    }

    /// The usual range for the usage, moved and narrowed as little as the domain allows.
    fn new(source: &FlatSource, dtype: DType, Need { usage, mut domain }: Need) -> Self {
        let may_be_scaled = dtype.is_float() && domain.high == f64::INFINITY && domain.low < 1.0;
        if let Some((least, greatest)) = dtype.integer_range() {
            let whole = |bound: f64| bound.clamp(least as f64, greatest as f64);
            domain = NumberRange::new(whole(domain.low.ceil()), whole(domain.high.floor()));
        }
        let usual = usual_range(source, dtype, usage, domain);
        let width = (usual.high - usual.low).min(domain.high - domain.low).max(0.0);
        let low = usual.low.min(domain.high - width).max(domain.low);
        Self { range: NumberRange::new(low, low + width), usage, may_be_scaled }
    }

    pub(super) fn scaled(self, gain: f64) -> Self {
        Self { range: self.range.times(gain), ..self }
    }

    pub(super) fn draw(&self, ty: Type, rng: &mut Rng) -> Tensor {
        let NumberRange { low, high } = self.range;
        if ty.dtype.is_float() {
            return Tensor::from_fn(ty, |_| Scalar::Float(low + (high - low) * rng.f64()));
        }
        let range = low as i128..=high as i128;
        match self.usage {
            UsedAs::ScatterIndex { length, stride } if length * stride > 0 => {
                distinct_along_lines(ty, length, stride, range, rng)
            }
            UsedAs::Index => Tensor::from_fn(ty, |_| Scalar::Int(rng.i128(range.clone()))),
            // The first token may see only itself, so a mask must not hide it.
            _ => Tensor::from_fn(ty, |position| {
                Scalar::Int(if position == 0 { *range.end() } else { rng.i128(range.clone()) })
            }),
        }
    }
}

/// What such a parameter holds in a trained model, roughly.
fn usual_range(
    source: &FlatSource,
    dtype: DType,
    usage: UsedAs,
    domain: NumberRange,
) -> NumberRange {
    let is_weight = matches!(source, FlatSource::Weight);
    match usage {
        UsedAs::Index | UsedAs::ScatterIndex { .. }
            if domain.high < Limit::ELEMENTS.most as f64 =>
        {
            NumberRange::new(if domain.high < 0.0 { domain.low } else { 0.0 }, domain.high)
        }
        // The extent of the axis is not known.
        UsedAs::Index | UsedAs::ScatterIndex { .. } => NumberRange::new(0.0, 1.0),
        UsedAs::Mask if !is_weight && !dtype.is_float() => NumberRange::new(0.0, 1.0),
        _ if !dtype.is_float() => NumberRange::new(-4.0, 4.0),
        UsedAs::Bias if is_weight => NumberRange::new(-0.1, 0.1),
        UsedAs::Scale if is_weight => NumberRange::new(0.8, 1.2),
        // This range has a variance of 1.
        _ => NumberRange::new(-(3f64.sqrt()), 3f64.sqrt()),
    }
}

/// Indices that differ along each line of `length` elements that lie `stride` apart, as far as the
/// range allows.
fn distinct_along_lines(
    ty: Type,
    length: usize,
    stride: usize,
    range: RangeInclusive<i128>,
    rng: &mut Rng,
) -> Tensor {
    let mut taken_by_line = BTreeMap::<usize, BTreeSet<i128>>::new();
    Tensor::from_fn(ty, |position| {
        let taken = taken_by_line.entry(position % stride).or_default();
        let starts_line = (position / stride).is_multiple_of(length);
        let is_exhausted = taken.len() as i128 > range.end() - range.start();
        if starts_line || is_exhausted {
            taken.clear();
        }
        loop {
            let index = rng.i128(range.clone());
            if taken.insert(index) {
                return Scalar::Int(index);
            }
        }
    })
}
