//! Pools and resizes, whose every result element combines a box of the operand's.

use tuck_ir::{DType, Scalar, Tensor, Type};
use tuck_ops::primitive::{AveragePool, Binary, MaxPool, MaxPoolGradient, Resize};

use super::along::limits;
use super::arithmetic::binary;
use super::index::tabulate;

/// Indices or positions in the operand, each with a weight.
type Taps = Vec<(usize, f64)>;

/// The tensor whose every element is `combine` of its taps, given those of each index of each axis.
fn combined(
    x: &Tensor,
    ty: Type,
    taps: impl Fn(usize, usize) -> Taps,
    combine: impl Fn(&[(usize, f64)]) -> Scalar,
) -> Tensor {
    let of_axis = |axis: usize| (0..ty.shape[axis]).map(|i| taps(axis, i)).collect();
    let tables: Vec<Vec<Taps>> = (0..ty.rank()).map(of_axis).collect();
    let (mut all, mut outer) = (Taps::new(), Taps::new());
    tabulate(ty, |index| {
        all.clear();
        all.push((0, 1.0));
        for (axis, &extent) in x.ty().shape.iter().enumerate() {
            std::mem::swap(&mut all, &mut outer);
            all.clear();
            for &(position, weight) in &outer {
                all.extend(
                    tables[axis][index[axis]]
                        .iter()
                        .map(|&(i, own)| (position * extent + i, weight * own)),
                );
            }
        }
        combine(&all)
    })
}

fn weighted_sum(x: &Tensor, taps: &[(usize, f64)]) -> Scalar {
    Scalar::Float(
        taps.iter().fold(0.0, |sum, &(position, weight)| sum + weight * x.get(position).as_f64()),
    )
}

/// A pool's window.
struct Window<'a> {
    kernel: &'a [usize],
    strides: &'a [usize],
    dilations: &'a [usize],
    pads: &'a [usize],
    counts_padding: bool,
}

impl Window<'_> {
    /// The taps that fall on the operand, weighted so as to give their mean.
    fn taps(&self, x: &Tensor, axis: usize, index: usize) -> Taps {
        let Some(spatial) = axis.checked_sub(2) else { return vec![(index, 1.0)] };
        // Places count from the start of the padding.
        let places = (0..self.kernel[spatial])
            .map(|tap| index * self.strides[spatial] + tap * self.dilations[spatial]);
        let operand = self.pads[spatial]..self.pads[spatial] + x.ty().shape[axis];
        let padded = 0..operand.end + self.pads[spatial + self.kernel.len()];
        let counted = if self.counts_padding { &padded } else { &operand };
        let weight = 1.0 / places.clone().filter(|place| counted.contains(place)).count() as f64;
        places
            .filter(|place| operand.contains(place))
            .map(|place| (place - operand.start, weight))
            .collect()
    }
}

pub(super) fn max_pool(op: &MaxPool, x: &Tensor, ty: Type) -> Tensor {
    let MaxPool { kernel_shape: kernel, strides, dilations, pads, .. } = op;
    let window = Window { kernel, strides, dilations, pads, counts_padding: false };
    let least = limits(ty.dtype).0;
    let greatest = |taps: &[(usize, f64)]| {
        taps.iter().fold(least, |most, tap| binary(Binary::Max, most, x.get(tap.0)))
    };
    combined(x, ty, |axis, index| window.taps(x, axis, index), greatest)
}

pub(super) fn max_pool_gradient(
    op: &MaxPoolGradient,
    x: &Tensor,
    upstream: &Tensor,
    ty: Type,
) -> Tensor {
    let MaxPoolGradient { kernel_shape: kernel, strides, dilations, pads, .. } = op;
    let window = Window { kernel, strides, dilations, pads, counts_padding: false };
    let winner = |taps: &[(usize, f64)]| {
        let element = |position: usize| x.get(position).as_f64();
        let beats = |a: f64, b: f64| a > b || a.is_nan() && !b.is_nan();
        let positions = taps.iter().map(|tap| tap.0);
        let first = positions
            .reduce(|best, next| if beats(element(next), element(best)) { next } else { best });
        Scalar::Int(first.map_or(-1, |position| position as i128))
    };
    let winners = combined(
        x,
        upstream.ty().with_dtype(DType::I64),
        |axis, index| window.taps(x, axis, index),
        winner,
    );
    let mut sums = vec![0.0; ty.elements()];
    for (winner, part) in winners.iter().zip(upstream.iter()) {
        if let Ok(position) = usize::try_from(winner.as_int()) {
            sums[position] += part.as_f64();
        }
    }
    Tensor::from_fn(ty, |position| Scalar::Float(sums[position]))
}

pub(super) fn average_pool(op: &AveragePool, x: &Tensor, ty: Type) -> Tensor {
    let AveragePool { kernel_shape: kernel, strides, dilations, pads, .. } = op;
    let window = Window { kernel, strides, dilations, pads, counts_padding: op.count_include_pad };
    combined(x, ty, |axis, index| window.taps(x, axis, index), |taps| weighted_sum(x, taps))
}

/// The taps along each axis are part of the op's declaration.
pub(super) fn resize(op: &Resize, x: &Tensor, ty: Type) -> Tensor {
    let sample =
        |taps: &[(usize, f64)]| if op.picks() { x.get(taps[0].0) } else { weighted_sum(x, taps) };
    combined(x, ty, |axis, index| op.taps(axis, x.ty().shape[axis], index), sample)
}
