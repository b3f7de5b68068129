//! Matmuls and convolutions, with their epilogues.
//!
//! Nearly all of them go through one routine, `sum_tile` of `support/product.c`, which sums a tile
//! of a matrix product on the stack. It unfolds the right factor as it reads it, as im2col would,
//! so a matmul is just the case of a window with one tap. What is written here is the tables that
//! drive it, the loops over the tiles, and the epilogue. [`plain`] has the loops for a product that
//! tiles don't suit, or that has no room for them.

mod plain;

use std::ops::Range;

use tuck_ir::{DType, listed};
use tuck_step::{
    Convolution, FIRST_SPATIAL_AXIS, FIRST_TAP_AXIS, MatrixProduct, Product, ProductKind,
    WindowAxis, ZeroPoints,
};

use super::kernel::{KernelPrinter, KnownStep};
use super::window::sum_type;
use crate::array::{Array, LoopPoint};
use crate::code::{CCode, ZERO, affine};
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::scalar::{cast, compute_type};
use crate::stack::StackRoom;

/// How many rows `sum_tile` computes at once. A convolution with fewer in a group, such as a
/// depthwise one, would waste most of that work, and takes plain loops.
const BLOCK_ROWS: usize = 4;

pub(super) fn product(product: &Product<'_, FixedPlace>, room: StackRoom) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    ProductPrinter::new(&mut draft, product, Destination::Result).write(
        &mut draft,
        &product.kind,
        room,
    );
    draft
}

/// Where each element of a product goes after its epilogue.
#[derive(Clone, Copy)]
pub(super) enum Destination<'a> {
    Result,
    /// It is the link of a chain. This writes the code that takes its point and its value.
    Link(&'a dyn Fn(&mut CCode, &LoopPoint, &str)),
}

pub(super) struct ProductPrinter<'a> {
    destination: Destination<'a>,
    epilogue: KernelPrinter<'a>,
    /// The product's position among the kernel's steps.
    head: usize,
    /// The product's element type.
    dtype: DType,
    domain: &'a [usize],
    bias: Option<Array>,
    zero_points: Option<&'a ZeroPoints>,
}

/// One matrix product for `sum_tile`. Each of its sums has a term for each tap of each channel.
struct TiledProduct {
    left: TiledFactor,
    right: TiledFactor,
    rows: usize,
    /// The left factor's stride from row to row.
    row_stride: isize,
    channels: usize,
    window: Vec<UnfoldedAxis>,
    /// The axis of the domain that the rows lie along, from its present index on.
    row_axis: Option<usize>,
    /// The axes of the domain that the columns count through.
    column_axes: Range<usize>,
}

struct TiledFactor {
    dtype: DType,
    first_element: String,
    channel_stride: isize,
}

impl TiledFactor {
    /// The matrix that starts at these indices along the first axes of an array. Its channels lie
    /// along `channel_axis`.
    fn new(array: &Array, indices: &[String], channel_axis: usize) -> Self {
        let start = LoopPoint::from_indices(indices.to_vec());
        let first_element = array.outer_axes(indices.len()).at(&start);
        let (_, channel_stride) = array.view.axes()[channel_axis];
        Self { dtype: array.dtype, first_element, channel_stride }
    }
}

/// An axis along which the right factor is unfolded.
struct UnfoldedAxis {
    axis: WindowAxis,
    /// The left factor's stride from tap to tap.
    tap_stride: isize,
}

impl UnfoldedAxis {
    /// Its initialiser as a `struct slide`.
    fn initialiser(&self) -> String {
        let WindowAxis { outputs, taps, extent, start, stride, dilation, divisor, image_stride } =
            self.axis;
        let sizes = listed([outputs, taps, extent]);
        let steps = listed([start, stride, dilation, divisor, self.tap_stride, image_stride]);
        format!("{{{sizes}, {steps}}}")
    }
}

/// A convolution inside its loops over the batch and the groups.
struct ConvolutionGroup<'a> {
    image: Array,
    /// Its axes are `[groups, results, channels, taps…]`.
    weights: Array,
    window: &'a [WindowAxis],
    /// The variable of the loop over the groups.
    index: String,
    /// How many channels of the result a group has, and how many of the image.
    results: usize,
    channels: usize,
}

impl ConvolutionGroup<'_> {
    /// A channel's index among those of all groups, given its index in this one of `size`.
    fn overall_index(&self, size: usize, within: &str) -> String {
        format!("({})", affine([(self.index.as_str(), size as isize), (within, 1)], 0))
    }
}

impl<'a> ProductPrinter<'a> {
    pub(super) fn new(
        draft: &mut FunctionDraft,
        product: &'a Product<'_, FixedPlace>,
        destination: Destination<'a>,
    ) -> Self {
        // This gives every operand its parameter, so each later `reads` only finds that again.
        let epilogue = KernelPrinter::new(draft, product.kernel, product.operands, product.result);
        Self {
            destination,
            epilogue,
            head: product.head,
            dtype: product.kernel.steps[product.head].ty.dtype,
            domain: &product.kernel.domain,
            bias: product.bias.as_ref().map(|bias| draft.reads(bias)),
            zero_points: product.zero_points.as_ref(),
        }
    }

    /// Writes the loops over the whole product, and leaves them open.
    pub(super) fn write(
        self,
        draft: &mut FunctionDraft,
        kind: &ProductKind<'_, FixedPlace>,
        room: StackRoom,
    ) {
        match kind {
            ProductKind::Matrices(matrices) => self.matmul(draft, matrices, room),
            ProductKind::Convolution(convolution) => self.convolution(draft, convolution, room),
        }
    }

    fn matmul(
        self,
        draft: &mut FunctionDraft,
        matrices: &MatrixProduct<FixedPlace>,
        room: StackRoom,
    ) {
        let left = draft.reads(&matrices.left);
        let right = draft.reads(&matrices.right);
        let code = &mut draft.code;

        let batch_rank = matrices.batch_rank;
        let mut point = LoopPoint::origin(self.domain);
        for (index, &extent) in point.indices.iter_mut().zip(&self.domain[..batch_rank]) {
            *index = code.open_loop(extent);
        }

        if room == StackRoom::Scalars {
            return self.plain_matmul(code, point, matrices, &left, &right);
        }

        let batch = &point.indices[..batch_rank];
        let (rows, row_stride) = left.view.axes()[batch_rank];
        let (terms, _) = left.view.axes()[batch_rank + 1];
        let (columns, column_stride) = right.view.axes()[batch_rank + 1];
        let along_columns = WindowAxis::pointwise(columns, column_stride);
        let tiled = TiledProduct {
            left: TiledFactor::new(&left, batch, batch_rank + 1),
            right: TiledFactor::new(&right, batch, batch_rank),
            rows,
            row_stride,
            channels: terms,
            window: vec![UnfoldedAxis { axis: along_columns, tap_stride: 0 }],
            row_axis: matrices.has_row_axis.then_some(batch_rank),
            column_axes: matrices.column_axis()..self.domain.len(),
        };
        self.tiles(code, point, tiled);
    }

    fn convolution(
        self,
        draft: &mut FunctionDraft,
        convolution: &Convolution<'_, FixedPlace>,
        room: StackRoom,
    ) {
        let image = draft.reads(convolution.image);
        let weights = draft.reads(&convolution.weights);
        let code = &mut draft.code;

        let shape = weights.view.shape();
        let mut point = LoopPoint::origin(self.domain);
        point.indices[0] = code.open_loop(self.domain[0]);
        let group = ConvolutionGroup {
            image,
            weights,
            window: &convolution.window,
            index: code.open_loop(shape[0]),
            results: shape[1],
            channels: shape[2],
        };

        if room == StackRoom::Tiles && group.results >= BLOCK_ROWS {
            self.tiled_convolution(code, point, &group);
        } else {
            self.plain_convolution(code, point, &group);
        }
    }

    fn tiled_convolution(self, code: &mut CCode, mut point: LoopPoint, group: &ConvolutionGroup) {
        let weight_axes = group.weights.view.axes();
        let (rows, row_stride) = weight_axes[1];
        let window = group.window.iter().zip(&weight_axes[FIRST_TAP_AXIS..]);
        let window = window.map(|(&axis, &(_, tap_stride))| UnfoldedAxis { axis, tap_stride });
        let first_plane = [point.indices[0].clone(), group.overall_index(group.channels, ZERO)];

        let tiled = TiledProduct {
            left: TiledFactor::new(&group.weights, std::slice::from_ref(&group.index), 2),
            right: TiledFactor::new(&group.image, &first_plane, 1),
            rows,
            row_stride,
            channels: group.channels,
            window: window.collect(),
            row_axis: Some(1),
            column_axes: FIRST_SPATIAL_AXIS..self.domain.len(),
        };
        point.indices[1] = affine([(group.index.as_str(), rows as isize)], 0);
        self.tiles(code, point, tiled);
    }

    /// Loops over the tiles of one product. Each is summed, and then goes through the epilogue.
    fn tiles(self, code: &mut CCode, mut point: LoopPoint, tiled: TiledProduct) {
        // `sum_tile` adds up a few terms at a time, so even a long sum needs no compensation.
        let sum = sum_type(self.dtype);
        let rows = tiled.rows;
        let columns: usize = tiled.window.iter().map(|it| it.axis.outputs).product();
        self.define_shape(code, &tiled, columns);

        code.open(format_args!("for (idx top = 0; top < {rows}; top += TILE)"));
        code.open(format_args!("for (idx first = 0; first < {columns}; first += COLUMNS({sum}))"));
        code.line(format_args!("{sum} sums[TILE][COLUMNS({sum})] = {{{{0}}}};"));

        let TiledProduct { left, right, .. } = &tiled;
        let routine = format!("sum_tile_{}_{}_{sum}", left.dtype, right.dtype);
        let factors = format!("&{}, &{}", left.first_element, right.first_element);
        let first_row = tiled.row_axis.map_or(ZERO.into(), |axis| point.indices[axis].clone());
        code.line(format_args!(
            "{routine}(sums, &shape, slides, {factors}, {first_row}, top, first);"
        ));

        let row = code.open_range("top", format_args!("least(top + TILE, {rows})"));
        let column =
            code.open_range("first", format_args!("least(first + COLUMNS({sum}), {columns})"));
        if let Some(axis) = tiled.row_axis {
            point.indices[axis] =
                if first_row == ZERO { row.clone() } else { format!("({first_row} + {row})") };
        }
        let column_axes = match self.destination {
            Destination::Result => {
                point.merge_axes(tiled.column_axes, &self.epilogue.domain_arrays())
            }
            // What takes a link needs the index along each axis.
            Destination::Link(_) => point.separate_axes(tiled.column_axes),
        };
        point.unravel(&column_axes, &column);
        self.finish(code, &point, sum, &format!("sums[{row} - top][{column} - first]"));
    }

    /// Defines the constants `slides` and `shape` that `sum_tile` takes, and any zero points.
    fn define_shape(&self, code: &mut CCode, tiled: &TiledProduct, columns: usize) {
        let window = merge_pointwise_axes(&tiled.window);
        code.table("struct slide", "slides", window.iter().map(UnfoldedAxis::initialiser));

        let zero_fields = match self.zero_points {
            None => "{NULL, NULL}, {0, 0}".into(),
            Some(ZeroPoints { left, right }) => {
                code.table("i16", "zeros", left.iter().chain(right));
                // A step of 0 repeats a single zero point.
                let steps = listed([left, right].map(|zeros| u8::from(zeros.len() > 1)));
                format!("{{zeros, zeros + {}}}, {{{steps}}}", left.len())
            }
        };

        let taps = window.iter().map(|it| it.axis.taps).product();
        let sizes = listed([tiled.rows, columns, tiled.channels, taps, window.len()]);
        let strides =
            listed([tiled.row_stride, tiled.left.channel_stride, tiled.right.channel_stride]);
        code.line(format_args!(
            "static const struct product shape = {{{sizes}, {strides}, {zero_fields}}};"
        ));
    }

    /// Adds the bias to `total`, which has the type `sum`, and writes the epilogue.
    pub(super) fn finish(self, code: &mut CCode, point: &LoopPoint, sum: DType, total: &str) {
        let biased = match &self.bias {
            Some(bias) => format!("({total} + {})", load_as(sum, bias, point)),
            None => total.into(),
        };
        let value = cast(sum, compute_type(self.dtype), &biased);
        let result = self.epilogue.result().clone();
        let value = self.epilogue.value_at(code, point, &[KnownStep { step: self.head, value }]);
        match self.destination {
            Destination::Result => code.line(result.store(point, &value)),
            Destination::Link(take) => take(code, point, &value),
        }
    }
}

/// An element, converted to the type of a sum.
fn load_as(sum: DType, array: &Array, point: &LoopPoint) -> String {
    cast(compute_type(array.dtype), sum, &array.load(point))
}

/// Merges neighbouring axes that just walk the image in order, as those of a 1 × 1 convolution do.
/// Each axis fewer saves `sum_tile` a division for each column.
fn merge_pointwise_axes(window: &[UnfoldedAxis]) -> Vec<UnfoldedAxis> {
    let mut merged: Vec<UnfoldedAxis> = Vec::new();
    for &UnfoldedAxis { axis: inner, tap_stride } in window {
        let continues = |outer: &mut UnfoldedAxis| {
            inner.is_pointwise()
                && outer.axis.is_pointwise()
                && outer.axis.image_stride == inner.image_stride * inner.extent as isize
        };
        let axis = match merged.pop_if(continues) {
            Some(UnfoldedAxis { axis: outer, .. }) => WindowAxis {
                outputs: outer.outputs * inner.outputs,
                extent: outer.extent * inner.extent,
                image_stride: inner.image_stride,
                ..outer
            },
            None => inner,
        };
        merged.push(UnfoldedAxis { axis, tap_stride });
    }
    merged
}
