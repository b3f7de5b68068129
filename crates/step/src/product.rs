//! Matmuls and convolutions, in the one form that both back ends compute.
//!
//! Both are matrix products. In a convolution the weights are the **left** factor, with a row for
//! each result channel. The **right** factor is the image as im2col would unfold it, with a column
//! for each output.

use tuck_ir::Diagnostic;
use tuck_ops::primitive::{BlockMatMul, CONV_BIAS, CONV_SCALES, Conv, ConvTranspose};
use tuck_ops::{Checked, Kernel, Primitive, Work};

use crate::placed::{Placed, StridedAxis};
use crate::window::{FIRST_SPATIAL_AXIS, WindowAttributes, WindowAxis, transposed_window};

/// The axis of a convolution's result that counts its channels.
const CHANNEL_AXIS: usize = 1;
/// The axis of [`Convolution::weights`] that holds the taps of the first spatial axis.
pub const FIRST_TAP_AXIS: usize = 3;

/// A kernel whose head is a matmul or a convolution. Its other steps are the epilogue.
pub struct Product<'a, P> {
    /// The whole kernel. Its domain is the shape of the product.
    pub kernel: &'a Kernel,
    /// The position of the head among the kernel's steps.
    pub head: usize,
    /// The places of the kernel's operands.
    pub operands: &'a [P],
    /// Where it writes.
    pub result: &'a P,
    /// The factors.
    pub kind: ProductKind<'a, P>,
    /// What to subtract from factors of 8 bits. With `scales`, the image is floats, whose zero
    /// point is 0.
    pub zero_points: Option<ZeroPoints>,
    /// What to add to the sums before the epilogue, broadcast to the domain.
    pub bias: Option<P>,
    /// What multiplies a convolution's weights of 8 bits, broadcast to the domain.
    pub scales: Option<P>,
}

/// The factors of a product.
pub enum ProductKind<'a, P> {
    /// Two batches of matrices.
    Matrices(MatrixProduct<P>),
    /// Weights and an image.
    Convolution(Convolution<'a, P>),
    /// Rows of floats, and a matrix of codes in blocks.
    Blocks(BlockProduct<'a, P>),
}

/// The operands of a [`BlockMatMul`], as that op has them.
pub struct BlockProduct<'a, P> {
    /// It says how the codes are packed.
    pub op: &'a BlockMatMul,
    /// Its axes are those of the domain, with the terms in place of the columns.
    pub left: &'a P,
    /// Its axes are `[columns, bytes]`.
    pub codes: &'a P,
    /// Its axes are `[columns, blocks]`.
    pub scales: &'a P,
    /// Floats in the shape of the scales, or bytes of codes.
    pub zero_points: Option<&'a P>,
}

/// The zero points of a product's factors. A single one serves all rows, or all columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZeroPoints {
    /// That of each row of the left factor. A convolution's rows count on through its groups.
    pub left: Box<[i16]>,
    /// That of each column of the right factor.
    pub right: Box<[i16]>,
}

impl ZeroPoints {
    /// The attribute has one for the op's first operand, and the rest are the second's.
    fn of_matmul(attribute: &[i64]) -> Option<Self> {
        let (first, second) = attribute.split_at_checked(1)?;
        // Each is a value of its 8-bit operand, so it fits.
        let narrow = |zeros: &[i64]| zeros.iter().map(|&zero| zero as i16).collect();
        Some(Self { left: narrow(first), right: narrow(second) })
    }

    /// A convolution's first operand is its image, which is the right factor.
    fn of_convolution(attribute: &[i64]) -> Option<Self> {
        let Self { left: image, right: weights } = Self::of_matmul(attribute)?;
        Some(Self { left: weights, right: image })
    }
}

impl<'a, P: Placed> Product<'a, P> {
    pub(crate) fn new(
        kernel: &'a Kernel,
        head: usize,
        operands: &'a [P],
        result: &'a P,
    ) -> Checked<Self> {
        let malformed = || Diagnostic::bug("a kernel's head is no matmul or convolution");
        let domain = &kernel.domain;
        let step = &kernel.steps[head];

        // A head reads only the kernel's first steps, which are its operands in order.
        let reads: Vec<&P> = step.operands.iter().map(|&read| &operands[read]).collect();
        let [first, second, ..] = reads[..] else { return Err(malformed()) };
        if let Work::Apply(Primitive::BlockMatMul(op)) = &step.work {
            let kind = ProductKind::Blocks(BlockProduct {
                op,
                left: first,
                codes: second,
                scales: reads[2],
                zero_points: reads.get(3).copied(),
            });
            return Ok(Self {
                kernel,
                head,
                operands,
                result,
                kind,
                zero_points: None,
                bias: None,
                scales: None,
            });
        }
        let bias = reads.get(CONV_BIAS).map(|&bias| along_channels(bias, domain));
        let scales = reads.get(CONV_SCALES).map(|&scales| along_channels(scales, domain));

        let (kind, zero_points) = match &step.work {
            Work::Apply(Primitive::MatMul(op)) => (
                ProductKind::Matrices(MatrixProduct::new(first, second, domain)),
                ZeroPoints::of_matmul(&op.zero_points),
            ),
            Work::Apply(Primitive::Conv(op)) => (
                ProductKind::Convolution(Convolution::forward(op, first, second, domain)),
                ZeroPoints::of_convolution(&op.zero_points),
            ),
            Work::Apply(Primitive::ConvTranspose(op)) => (
                ProductKind::Convolution(Convolution::transposed(op, first, second, domain)),
                ZeroPoints::of_convolution(&op.zero_points),
            ),
            _ => return Err(malformed()),
        };
        Ok(Self { kernel, head, operands, result, kind, zero_points, bias, scales })
    }

    /// The zero points, if both factors have 8 bits and the sums are integers.
    pub fn integer_zero_points(&self) -> Option<&ZeroPoints> {
        self.zero_points.as_ref().filter(|_| self.scales.is_none())
    }
}

/// A vector with an element for each channel, broadcast to the domain.
fn along_channels<P: Placed>(vector: &P, domain: &[usize]) -> P {
    let mut axes: Vec<StridedAxis> = domain.iter().map(|&extent| (extent, 0)).collect();
    axes[CHANNEL_AXIS] = vector.view().axes()[0];
    vector.with_axes(axes)
}

/// A matmul whose operands are both batches of matrices, with the same batch axes.
///
/// The domain has those axes, then the rows, then the columns. An operand that was a vector is now
/// a matrix of one row or one column, and the domain lacks that axis.
pub struct MatrixProduct<P> {
    /// Its axes are `[batch…, rows, terms]`.
    pub left: P,
    /// Its axes are `[batch…, terms, columns]`.
    pub right: P,
    /// How many batch axes there are.
    pub batch_rank: usize,
    /// Whether the domain has an axis for the rows.
    pub has_row_axis: bool,
}

impl<P: Placed> MatrixProduct<P> {
    fn new(left: &P, right: &P, domain: &[usize]) -> Self {
        const SINGLE: StridedAxis = (1, 0);
        let has_row_axis = left.view().axes().len() > 1;
        let has_column_axis = right.view().axes().len() > 1;
        let batch_rank = domain.len() - usize::from(has_row_axis) - usize::from(has_column_axis);

        let left = match *left.view().axes() {
            [terms] => left.with_axes([SINGLE, terms]),
            _ => left.clone(),
        };
        let right = match *right.view().axes() {
            [terms] => right.with_axes([terms, SINGLE]),
            _ => right.clone(),
        };

        let broadcast = |matrices: P| {
            let shape = matrices.view().shape();
            let matrix = &shape[shape.len() - 2..];
            matrices.with_view(matrices.view().expanded(&[&domain[..batch_rank], matrix].concat()))
        };
        Self { left: broadcast(left), right: broadcast(right), batch_rank, has_row_axis }
    }

    /// The axis of the domain that holds the columns. It is the domain's rank if there is none.
    pub fn column_axis(&self) -> usize {
        self.batch_rank + usize::from(self.has_row_axis)
    }
}

/// A convolution, forward or transposed. Only their windows differ.
pub struct Convolution<'a, P> {
    /// Its axes are `[batch, channels, spatial…]`.
    pub image: &'a P,
    /// Its axes are `[groups, results, channels, taps…]`, where the result channels and the image's
    /// channels are counted within a group.
    pub weights: P,
    /// The window along each spatial axis.
    pub window: Vec<WindowAxis>,
}

impl<'a, P: Placed> Convolution<'a, P> {
    /// Whether each group makes one channel from one channel.
    pub fn is_depthwise(&self) -> bool {
        self.weights.view().shape()[1..FIRST_TAP_AXIS] == [1, 1]
    }

    /// The op's weights have the axes `[all results, channels, taps…]`.
    fn forward(op: &Conv, image: &'a P, weights: &P, domain: &[usize]) -> Self {
        let Conv { strides, dilations, pads, .. } = op;
        let taps = &weights.view().shape()[FIRST_SPATIAL_AXIS..];
        let attributes = WindowAttributes { taps, strides, dilations, pads };
        let window = attributes.window(image.view(), domain);

        let axes = weights.view().axes();
        let [groups, results] = split_into_groups(axes[0], op.group);
        let grouped = [&[groups, results, axes[1]], &axes[FIRST_SPATIAL_AXIS..]].concat();
        Self { image, weights: weights.with_axes(grouped), window }
    }

    /// The op's weights have the axes `[all channels, results, taps…]`.
    fn transposed(op: &ConvTranspose, image: &'a P, weights: &P, domain: &[usize]) -> Self {
        let taps = &weights.view().shape()[FIRST_SPATIAL_AXIS..];
        let window = transposed_window(op, taps, image.view(), domain);

        let axes = weights.view().axes();
        let [groups, channels] = split_into_groups(axes[0], op.group);
        let grouped = [&[groups, axes[1], channels], &axes[FIRST_SPATIAL_AXIS..]].concat();
        Self { image, weights: weights.with_axes(grouped), window }
    }
}

/// An axis as two: that of the groups, and that within a group.
fn split_into_groups((extent, stride): StridedAxis, groups: usize) -> [StridedAxis; 2] {
    let size = extent / groups;
    [(groups, stride * size as isize), (size, stride)]
}

#[cfg(test)]
mod tests {
    use tuck_ir::View;

    use super::*;

    #[test]
    fn a_vector_becomes_a_matrix_in_every_batch() {
        let product = MatrixProduct::new(&View::dense(&[7]), &View::dense(&[2, 7, 3]), &[2, 3]);
        assert_eq!(product.left.axes(), [(2, 0), (1, 0), (7, 1)]);
        assert_eq!(product.column_axis(), 1);

        let product = MatrixProduct::new(&View::dense(&[2, 3, 7]), &View::dense(&[7]), &[2, 3]);
        assert_eq!(product.right.axes(), [(2, 0), (7, 1), (1, 0)]);
        assert_eq!(product.column_axis(), 2);
    }

    #[test]
    fn the_zero_points_of_weights_are_on_the_left() {
        let expected = ZeroPoints { left: [-1, -2].into(), right: [9].into() };
        assert_eq!(ZeroPoints::of_convolution(&[9, -1, -2]), Some(expected));
        assert_eq!(ZeroPoints::of_convolution(&[]), None);
    }
}
