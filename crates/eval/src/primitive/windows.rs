//! Pools and resizes, where each element of the result combines a box of the operand's elements.
//!
//! Both are separable. An op says which indices it reads along each axis, and the box is the
//! Cartesian product of those.

use tuck_ir::{DType, Scalar, Tensor, Type};
use tuck_ops::primitive::{AveragePool, Binary, MaxPool, MaxPoolGradient, Resize};

use super::along::least;
use super::arithmetic::{binary, nearest_quotient};
use super::index::tabulate;

/// One element that is read.
#[derive(Clone, Copy)]
struct WeightedTap {
    /// An index along one axis, or a row-major position once the axes are combined.
    at: usize,
    weight: f64,
}

/// The tensor whose every element is `combine` of its box. `taps_along` gives the taps for an axis
/// and an index of the result along it.
fn combine_boxes(
    x: &Tensor,
    ty: Type,
    taps_along: impl Fn(usize, usize) -> Vec<WeightedTap>,
    combine: impl Fn(&[WeightedTap]) -> Scalar,
) -> Tensor {
    let of_axis = |axis: usize| (0..ty.shape[axis]).map(|i| taps_along(axis, i)).collect();
    let tables: Vec<Vec<Vec<WeightedTap>>> = (0..ty.rank()).map(of_axis).collect();
    // The box grows by an axis at a time, in two buffers that take turns.
    let mut taps = Vec::new();
    let mut outer_taps = Vec::new();
    tabulate(ty, |index| {
        taps.clear();
        taps.push(WeightedTap { at: 0, weight: 1.0 });
        for (axis, &extent) in x.ty().shape.iter().enumerate() {
            std::mem::swap(&mut taps, &mut outer_taps);
            taps.clear();
            for outer in &outer_taps {
                taps.extend(tables[axis][index[axis]].iter().map(|inner| WeightedTap {
                    at: outer.at * extent + inner.at,
                    weight: outer.weight * inner.weight,
                }));
            }
        }
        combine(&taps)
    })
}

fn weighted_sum(x: &Tensor, taps: &[WeightedTap]) -> Scalar {
    Scalar::Float(taps.iter().fold(0.0, |sum, tap| sum + tap.weight * x.get(tap.at).as_f64()))
}

struct PoolWindow<'a> {
    kernel: &'a [usize],
    strides: &'a [usize],
    dilations: &'a [usize],
    pads: &'a [usize],
    /// Whether a mean divides by the taps that fall on the padding too.
    counts_padding: bool,
}

impl PoolWindow<'_> {
    /// The taps that fall on the operand, weighted so as to give their mean.
    fn taps(&self, x: &Tensor, axis: usize, index: usize) -> Vec<WeightedTap> {
        // The batch and the channels are not pooled.
        let Some(spatial) = axis.checked_sub(2) else {
            return vec![WeightedTap { at: index, weight: 1.0 }];
        };
        // Places count from the start of the padding.
        let places = (0..self.kernel[spatial])
            .map(|tap| index * self.strides[spatial] + tap * self.dilations[spatial]);
        let operand = self.pads[spatial]..self.pads[spatial] + x.ty().shape[axis];
        let padded = 0..operand.end + self.pads[spatial + self.kernel.len()];
        let counted = if self.counts_padding { &padded } else { &operand };
        let weight = 1.0 / places.clone().filter(|place| counted.contains(place)).count() as f64;
        places
            .filter(|place| operand.contains(place))
            .map(|place| WeightedTap { at: place - operand.start, weight })
            .collect()
    }
}

pub(super) fn max_pool(op: &MaxPool, x: &Tensor, ty: Type) -> Tensor {
    let MaxPool { kernel_shape: kernel, strides, dilations, pads, .. } = op;
    let window = PoolWindow { kernel, strides, dilations, pads, counts_padding: false };
    let least = least(ty.dtype);
    let greatest = |taps: &[WeightedTap]| {
        taps.iter().fold(least, |most, tap| binary(Binary::Max, most, x.get(tap.at)))
    };
    combine_boxes(x, ty, |axis, index| window.taps(x, axis, index), greatest)
}

/// Adds each element of `upstream` to the position that won its window.
pub(super) fn max_pool_gradient(
    op: &MaxPoolGradient,
    x: &Tensor,
    upstream: &Tensor,
    ty: Type,
) -> Tensor {
    let MaxPoolGradient { kernel_shape: kernel, strides, dilations, pads, .. } = op;
    let window = PoolWindow { kernel, strides, dilations, pads, counts_padding: false };
    let winners = combine_boxes(
        x,
        upstream.ty().with_dtype(DType::I64),
        |axis, index| window.taps(x, axis, index),
        // A window that lies wholly on the padding has no winner.
        |taps| Scalar::Int(first_greatest(x, taps).map_or(-1, |position| position as i128)),
    );
    let mut sums = vec![0.0; ty.elements()];
    for (winner, part) in winners.iter().zip(upstream.iter()) {
        if let Ok(position) = usize::try_from(winner.as_int()) {
            sums[position] += part.as_f64();
        }
    }
    Tensor::from_fn(ty, |position| Scalar::Float(sums[position]))
}

/// The position of the first of the greatest elements. NaN is greater than any number.
fn first_greatest(x: &Tensor, taps: &[WeightedTap]) -> Option<usize> {
    let element = |position: usize| x.get(position).as_f64();
    let beats = |a: f64, b: f64| a > b || a.is_nan() && !b.is_nan();
    let positions = taps.iter().map(|tap| tap.at);
    positions.reduce(|best, next| if beats(element(next), element(best)) { next } else { best })
}

pub(super) fn average_pool(op: &AveragePool, x: &Tensor, ty: Type) -> Tensor {
    let AveragePool { kernel_shape: kernel, strides, dilations, pads, .. } = op;
    let counts_padding = op.count_include_pad;
    let window = PoolWindow { kernel, strides, dilations, pads, counts_padding };
    let mean = if ty.dtype.is_float() { weighted_sum } else { rounded_mean };
    combine_boxes(x, ty, |axis, index| window.taps(x, axis, index), |taps| mean(x, taps))
}

/// The mean of integers, whose taps each weigh one over their count.
fn rounded_mean(x: &Tensor, taps: &[WeightedTap]) -> Scalar {
    let count = taps.first().map_or(1.0, |tap| tap.weight.recip().round());
    let sum = taps.iter().map(|tap| x.get(tap.at).as_int()).sum();
    Scalar::Int(nearest_quotient(sum, count as i128))
}

/// The taps along each axis are part of the op's declaration.
pub(super) fn resize(op: &Resize, x: &Tensor, ty: Type) -> Tensor {
    let taps_along = |axis: usize, index: usize| {
        let taps = op.taps(axis, x.ty().shape[axis], index);
        taps.into_iter().map(|(at, weight)| WeightedTap { at, weight }).collect()
    };
    let sample =
        |taps: &[WeightedTap]| if op.picks() { x.get(taps[0].at) } else { weighted_sum(x, taps) };
    combine_boxes(x, ty, taps_along, sample)
}
