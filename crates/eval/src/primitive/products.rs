//! Sums of products. Nearly all of a model's time goes here, so the inner loop runs over contiguous
//! rows.

use std::num::Wrapping;
use std::ops::{AddAssign, Mul};

use tuck_ir::{Scalar, Tensor, Type, broadcast};
use tuck_ops::primitive::{Conv, ConvTranspose, MatMul};

use super::index::{count, for_each_index, position};

/// How many positions of an image a conv works on at once, so that they stay in the cache.
const BAND: usize = 256;

/// What sums are kept in.
pub(super) trait Number: Copy + Default + AddAssign + Mul<Output = Self> {
    fn of(element: Scalar) -> Self;

    fn scalar(self) -> Scalar;
}

impl Number for f64 {
    fn of(element: Scalar) -> Self {
        element.as_f64()
    }

    fn scalar(self) -> Scalar {
        Scalar::Float(self)
    }
}

impl Number for Wrapping<i128> {
    fn of(element: Scalar) -> Self {
        Self(element.as_int())
    }

    fn scalar(self) -> Scalar {
        Scalar::Int(self.0)
    }
}

/// An op that adds products of its first two operands to its result.
pub(super) trait Products {
    /// What to subtract from the first operand and then from the second, if anything.
    fn zero_points(&self) -> &[i64];

    /// The channel of the result that an element of the second operand goes to, given that
    /// operand's shape.
    fn channel(&self, shape: &[usize], position: usize) -> usize;

    /// Neither the operands nor the result are empty.
    fn accumulate<N: Number>(&self, shapes: [&[usize]; 3], a: &[N], b: &[N], result: &mut [N]);

    /// The result, which starts as the bias of each channel if there is one.
    fn sum<N: Number>(&self, operands: &[Tensor], ty: Type) -> Tensor {
        let centred = |operand: usize, position: usize, element: Scalar| {
            let zero = match self.zero_points() {
                [] => return element,
                zeros if operand == 0 || zeros.len() == 2 => zeros[operand],
                zeros => zeros[1 + self.channel(&operands[1].ty().shape, position)],
            };
            Scalar::Int(element.as_int() - i128::from(zero))
        };
        let [a, b] = [0, 1].map(|i| {
            operands[i]
                .iter()
                .enumerate()
                .map(|(at, x)| N::of(centred(i, at, x)))
                .collect::<Vec<_>>()
        });
        let mut result = vec![N::default(); ty.elements()];
        if let Some(bias) = operands.get(2) {
            let channels = result.chunks_mut(count(&ty.shape[2..]));
            channels
                .enumerate()
                .for_each(|(i, channel)| channel.fill(N::of(bias.get(i % ty.shape[1]))));
        }
        if !a.is_empty() && !b.is_empty() {
            self.accumulate(
                [&operands[0].ty().shape, &operands[1].ty().shape, &ty.shape],
                &a,
                &b,
                &mut result,
            );
        }
        Tensor::from_fn(ty, |position| result[position].scalar())
    }

    fn compute(&self, operands: &[Tensor], ty: Type) -> Tensor {
        if ty.dtype.is_float() {
            self.sum::<f64>(operands, ty)
        } else {
            self.sum::<Wrapping<i128>>(operands, ty)
        }
    }
}

fn add_scaled<N: Number>(sums: &mut [N], factor: N, terms: &[N]) {
    for (sum, &term) in sums.iter_mut().zip(terms) {
        *sum += factor * term;
    }
}

/// One row of a flat matrix.
fn row<N>(matrix: &[N], index: usize, width: usize) -> &[N] {
    &matrix[index * width..][..width]
}

fn row_mut<N>(matrix: &mut [N], index: usize, width: usize) -> &mut [N] {
    &mut matrix[index * width..][..width]
}

impl Products for MatMul {
    fn zero_points(&self) -> &[i64] {
        &self.zero_points
    }

    fn channel(&self, shape: &[usize], position: usize) -> usize {
        position % shape[shape.len() - 1]
    }

    fn accumulate<N: Number>(
        &self,
        [a_shape, b_shape, _]: [&[usize]; 3],
        a: &[N],
        b: &[N],
        result: &mut [N],
    ) {
        let (a_batch, a_matrix) = a_shape.split_at(a_shape.len().saturating_sub(2));
        let (b_batch, b_matrix) = b_shape.split_at(b_shape.len().saturating_sub(2));
        let depth = b_matrix[0];
        let (rows, columns) = (count(a_matrix) / depth, count(b_matrix) / depth);
        for_each_index(&broadcast(a_batch, b_batch).unwrap_or_default(), |batch, index| {
            let a = row(a, position(a_batch, index), rows * depth);
            let b = row(b, position(b_batch, index), depth * columns);
            for i in 0..rows {
                let sums = row_mut(result, batch * rows + i, columns);
                (0..depth).for_each(|k| add_scaled(sums, a[i * depth + k], row(b, k, columns)));
            }
        });
    }
}

/// For each position of `grid`, the position of `image` that it `reaches` axis by axis, unless that
/// is outside.
fn reached(
    grid: &[usize],
    image: &[usize],
    reaches: impl Fn(usize, usize) -> i64,
) -> Vec<Option<usize>> {
    let mut positions = Vec::new();
    for_each_index(grid, |_, index| {
        positions.push(image.iter().enumerate().try_fold(0, |position, (axis, &extent)| {
            let i = usize::try_from(reaches(axis, index[axis])).ok().filter(|&i| i < extent)?;
            Some(position * extent + i)
        }));
    });
    positions
}

impl Products for Conv {
    fn zero_points(&self) -> &[i64] {
        &self.zero_points
    }

    fn channel(&self, shape: &[usize], position: usize) -> usize {
        position / count(&shape[1..])
    }

    fn accumulate<N: Number>(
        &self,
        [from, kernel, to]: [&[usize]; 3],
        x: &[N],
        w: &[N],
        result: &mut [N],
    ) {
        let [x_area, taps, area] = [from, kernel, to].map(|shape| count(&shape[2..]));
        let (ins, outs) = (kernel[1], kernel[0] / self.group);
        for_each_index(&kernel[2..], |tap, offset| {
            let sources = reached(&to[2..], &from[2..], |axis, i| {
                (i * self.strides[axis] + offset[axis] * self.dilations[axis]) as i64
                    - self.pads[axis] as i64
            });
            for_each_index(&[from[0], self.group, area.div_ceil(BAND)], |_, index| {
                let (image, group, start) = (index[0], index[1], index[2] * BAND);
                let band = start..area.min(start + BAND);
                let seen_in = |c: usize| {
                    let channel = row(x, image * from[1] + group * ins + c, x_area);
                    sources[band.clone()]
                        .iter()
                        .map(|source| source.map_or(N::default(), |i| channel[i]))
                        .collect()
                };
                let seen: Vec<Vec<N>> = (0..ins).map(seen_in).collect();
                for m in group * outs..(group + 1) * outs {
                    let sums = &mut row_mut(result, image * to[1] + m, area)[band.clone()];
                    (0..ins)
                        .for_each(|c| add_scaled(sums, w[(m * ins + c) * taps + tap], &seen[c]));
                }
            });
        });
    }
}

impl Products for ConvTranspose {
    fn zero_points(&self) -> &[i64] {
        &self.zero_points
    }

    fn channel(&self, shape: &[usize], position: usize) -> usize {
        let group = position / count(&shape[1..]) / (shape[0] / self.group);
        group * shape[1] + position / count(&shape[2..]) % shape[1]
    }

    fn accumulate<N: Number>(
        &self,
        [from, kernel, to]: [&[usize]; 3],
        x: &[N],
        w: &[N],
        result: &mut [N],
    ) {
        let [x_area, taps, area] = [from, kernel, to].map(|shape| count(&shape[2..]));
        let (ins, outs) = (kernel[0] / self.group, kernel[1]);
        for_each_index(&kernel[2..], |tap, offset| {
            let targets = reached(&from[2..], &to[2..], |axis, i| {
                (i * self.strides[axis] + offset[axis] * self.dilations[axis]) as i64
                    - self.pads[axis]
            });
            for_each_index(&[from[0], self.group, outs], |channel, index| {
                let (image, group, m) = (row_mut(result, channel, area), index[1], index[2]);
                let mut sums = vec![N::default(); x_area];
                for c in group * ins..(group + 1) * ins {
                    add_scaled(
                        &mut sums,
                        w[(c * outs + m) * taps + tap],
                        row(x, index[0] * from[1] + c, x_area),
                    );
                }
                for (target, sum) in targets.iter().zip(sums) {
                    if let Some(i) = *target {
                        image[i] += sum;
                    }
                }
            });
        });
    }
}
