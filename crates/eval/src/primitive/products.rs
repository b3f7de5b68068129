//! Sums of products. Nearly all of a model's time goes here, so the inner loop runs over contiguous
//! rows.

use std::num::Wrapping;
use std::ops::{AddAssign, Mul};

use tuck_ir::{DType, Scalar, Tensor, Type, broadcast};
use tuck_ops::primitive::{CONV_SCALES, Conv, ConvTranspose, MatMul};

use super::index::{count, for_each_index, position};

/// How many positions of an image a conv works on at once, so that they stay in the cache.
const BAND: usize = 256;

/// What sums are accumulated in: f64 for floats, and i128 for integers.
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

/// The shapes of a product's two factors, and of its result.
pub(super) struct ProductShapes<'a> {
    left: &'a [usize],
    right: &'a [usize],
    result: &'a [usize],
}

/// An op that adds products of its first two operands to its result.
pub(super) trait SumOfProducts {
    /// What to subtract from quantized operands: one zero point for the first, and then either one
    /// for the second or one for each of its channels. It is empty for any other operands.
    fn zero_points(&self) -> &[i64];

    /// The channel of the result that an element of the second operand goes to, given that
    /// operand's shape.
    fn channel(&self, shape: &[usize], position: usize) -> usize;

    /// Adds the products to `result`. Neither the operands nor the result are empty.
    fn accumulate<N: Number>(&self, shapes: ProductShapes<'_>, a: &[N], b: &[N], result: &mut [N]);

    fn compute(&self, operands: &[Tensor], ty: Type) -> Tensor {
        if ty.dtype.is_float() {
            self.compute_in::<f64>(operands, ty)
        } else {
            self.compute_in::<Wrapping<i128>>(operands, ty)
        }
    }

    fn compute_in<N: Number>(&self, operands: &[Tensor], ty: Type) -> Tensor {
        let a: Vec<N> = self.factor(operands, 0);
        let b: Vec<N> = self.factor(operands, 1);
        let mut result = vec![N::default(); ty.elements()];
        if let Some(bias) = operands.get(2) {
            for (i, channel) in result.chunks_mut(count(&ty.shape[2..])).enumerate() {
                channel.fill(N::of(bias.get(i % ty.shape[1])));
            }
        }
        if !a.is_empty() && !b.is_empty() {
            let shapes = ProductShapes {
                left: &operands[0].ty().shape,
                right: &operands[1].ty().shape,
                result: &ty.shape,
            };
            self.accumulate(shapes, &a, &b, &mut result);
        }
        Tensor::from_fn(ty, |position| result[position].scalar())
    }

    /// The elements of operand 0 or 1, less their zero points, and times any scales.
    fn factor<N: Number>(&self, operands: &[Tensor], operand: usize) -> Vec<N> {
        let tensor = &operands[operand];
        let scales = operands.get(CONV_SCALES).filter(|_| operand == 1);
        let centred = |(position, element): (usize, Scalar)| {
            let zero = match self.zero_points() {
                // Only integers have a zero point.
                zeros if zeros.is_empty() || tensor.ty().dtype.is_float() => return element,
                zeros if operand == 0 || zeros.len() == 2 => zeros[operand],
                zeros => zeros[1 + self.channel(&tensor.ty().shape, position)],
            };
            let code = element.as_int() - i128::from(zero);
            let Some(scales) = scales else { return Scalar::Int(code) };
            let scale = scales.get(self.channel(&tensor.ty().shape, position));
            Scalar::Float(code as f64 * scale.as_f64()).cast(DType::F32)
        };
        tensor.iter().enumerate().map(centred).map(N::of).collect()
    }
}

/// The inner loop of every product.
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

impl SumOfProducts for MatMul {
    fn zero_points(&self) -> &[i64] {
        &self.zero_points
    }

    fn channel(&self, shape: &[usize], position: usize) -> usize {
        position % shape[shape.len() - 1]
    }

    fn accumulate<N: Number>(&self, shapes: ProductShapes<'_>, a: &[N], b: &[N], result: &mut [N]) {
        let (a_batch, a_matrix) = shapes.left.split_at(shapes.left.len().saturating_sub(2));
        let (b_batch, b_matrix) = shapes.right.split_at(shapes.right.len().saturating_sub(2));
        let depth = b_matrix[0];
        // Dividing gives 1 for an operand that is a vector.
        let rows = count(a_matrix) / depth;
        let columns = count(b_matrix) / depth;
        for_each_index(&broadcast(a_batch, b_batch).unwrap_or_default(), |batch, index| {
            let a = row(a, position(a_batch, index), rows * depth);
            let b = row(b, position(b_batch, index), depth * columns);
            for i in 0..rows {
                let sums = row_mut(result, batch * rows + i, columns);
                for k in 0..depth {
                    add_scaled(sums, a[i * depth + k], row(b, k, columns));
                }
            }
        });
    }
}

/// Maps each position of `grid` to a position of `image`, or to `None` if it falls outside.
/// `coordinate` maps an index along one axis, given that axis and the index.
fn map_positions(
    grid: &[usize],
    image: &[usize],
    coordinate: impl Fn(usize, usize) -> i64,
) -> Vec<Option<usize>> {
    let position_in_image = |index: &[usize]| {
        let mut position = 0;
        for (axis, &extent) in image.iter().enumerate() {
            let i = usize::try_from(coordinate(axis, index[axis])).ok().filter(|&i| i < extent)?;
            position = position * extent + i;
        }
        Some(position)
    };
    let mut positions = Vec::new();
    for_each_index(grid, |_, index| positions.push(position_in_image(index)));
    positions
}

impl SumOfProducts for Conv {
    fn zero_points(&self) -> &[i64] {
        &self.zero_points
    }

    fn channel(&self, shape: &[usize], position: usize) -> usize {
        position / count(&shape[1..])
    }

    /// For one tap of the kernel, a conv is a matrix product over the channels.
    fn accumulate<N: Number>(&self, shapes: ProductShapes<'_>, x: &[N], w: &[N], result: &mut [N]) {
        let ProductShapes { left: input, right: kernel, result: output } = shapes;
        let [input_area, taps, output_area] = [input, kernel, output].map(|it| count(&it[2..]));
        let inputs_per_group = kernel[1];
        let outputs_per_group = kernel[0] / self.group;

        for_each_index(&kernel[2..], |tap, offset| {
            let sources = map_positions(&output[2..], &input[2..], |axis, i| {
                (i * self.strides[axis] + offset[axis] * self.dilations[axis]) as i64
                    - self.pads[axis] as i64
            });
            for_each_index(&[input[0], self.group, output_area.div_ceil(BAND)], |_, index| {
                let image = index[0];
                let group = index[1];
                let start = index[2] * BAND;
                let band = start..output_area.min(start + BAND);

                // What the tap sees of an input channel along the band, with zeros for padding.
                let seen_in = |c: usize| {
                    let channel = image * input[1] + group * inputs_per_group + c;
                    let pixels = row(x, channel, input_area);
                    let pixel = |source: &Option<usize>| source.map_or(N::default(), |i| pixels[i]);
                    sources[band.clone()].iter().map(pixel).collect()
                };
                let seen: Vec<Vec<N>> = (0..inputs_per_group).map(seen_in).collect();

                for m in group * outputs_per_group..(group + 1) * outputs_per_group {
                    let channel = row_mut(result, image * output[1] + m, output_area);
                    let sums = &mut channel[band.clone()];
                    for (c, pixels) in seen.iter().enumerate() {
                        add_scaled(sums, w[(m * inputs_per_group + c) * taps + tap], pixels);
                    }
                }
            });
        });
    }
}

impl SumOfProducts for ConvTranspose {
    fn zero_points(&self) -> &[i64] {
        &self.zero_points
    }

    fn channel(&self, shape: &[usize], position: usize) -> usize {
        let group = position / count(&shape[1..]) / (shape[0] / self.group);
        group * shape[1] + position / count(&shape[2..]) % shape[1]
    }

    /// Each tap multiplies the whole input, and adds the products where it sends them.
    fn accumulate<N: Number>(&self, shapes: ProductShapes<'_>, x: &[N], w: &[N], result: &mut [N]) {
        let ProductShapes { left: input, right: kernel, result: output } = shapes;
        let [input_area, taps, output_area] = [input, kernel, output].map(|it| count(&it[2..]));
        let inputs_per_group = kernel[0] / self.group;
        let outputs_per_group = kernel[1];

        for_each_index(&kernel[2..], |tap, offset| {
            let targets = map_positions(&input[2..], &output[2..], |axis, i| {
                (i * self.strides[axis] + offset[axis] * self.dilations[axis]) as i64
                    - self.pads[axis]
            });
            for_each_index(&[input[0], self.group, outputs_per_group], |channel, index| {
                let image = index[0];
                let group = index[1];
                let m = index[2];
                let mut sums = vec![N::default(); input_area];
                for c in group * inputs_per_group..(group + 1) * inputs_per_group {
                    let weight = w[(c * outputs_per_group + m) * taps + tap];
                    add_scaled(&mut sums, weight, row(x, image * input[1] + c, input_area));
                }
                let pixels = row_mut(result, channel, output_area);
                for (target, sum) in targets.iter().zip(sums) {
                    if let Some(i) = *target {
                        pixels[i] += sum;
                    }
                }
            });
        });
    }
}
