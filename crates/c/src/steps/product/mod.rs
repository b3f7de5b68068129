//! Matmuls and convolutions, with their epilogues.
//!
//! This file has the loops over the batch, and the epilogue. The sums take one of these routes:
//!
//! | Module | Products |
//! |---|---|
//! | [`blocks`] | Those with 4-bit and 8-bit codes |
//! | [`vectors`] | Those of floats and of bytes, on a target that has vectors |
//! | [`tiled`] | Most others, by calls of `sum_tile` in `support/product.c` |
//! | [`plain`] | Those that tiles don't suit, or that have no room for them on the stack |
//!
//! `sum_tile` unfolds the right factor as it reads it, as im2col would. So a matmul is just the case
//! of a window with one tap.

mod blocks;
mod plain;
mod tiled;
mod vectors;

use tuck_ir::DType;
use tuck_step::{Convolution, MatrixProduct, Product, ProductKind, ZeroPoints};

use super::kernel::{KernelPrinter, KnownStep, head_operand_extents};
use super::window::Slide;
use crate::array::{Array, LoopPoint};
use crate::code::{CCode, affine};
use crate::count::Count;
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::scalar::{cast, compute_type};
use crate::stack::StackRoom;

/// How many rows `sum_tile` computes at once. A convolution with fewer in a group, such as a
/// depthwise one, would waste most of that work, and takes plain loops.
const BLOCK_ROWS: usize = 4;

pub(super) fn product(product: &Product<'_, FixedPlace>, room: StackRoom) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let printer = ProductPrinter::new(&mut draft, product, Destination::Result, room);
    printer.write(&mut draft, &product.kind);
    draft
}

/// Where each element of a product goes after its epilogue.
#[derive(Clone, Copy)]
pub(super) enum Destination<'a> {
    Result,
    /// It is the link of a chain.
    Link {
        /// Writes the code that takes an element's point and its value.
        element: &'a dyn Fn(&mut CCode, &LoopPoint, &str),
        /// What takes a whole tile instead, where the product has made one in vectors.
        tile: Option<&'a TakeTile<'a>>,
    },
}

/// Writes the code that takes the [tile](super::tile) `sums`, given a point in its batch.
pub(super) type TakeTile<'a> = dyn Fn(&mut CCode, &LoopPoint) + 'a;

pub(super) struct ProductPrinter<'a> {
    destination: Destination<'a>,
    room: StackRoom,
    epilogue: KernelPrinter<'a>,
    /// The product's position among the kernel's steps.
    head: usize,
    /// The product's element type.
    dtype: DType,
    domain: Vec<Count>,
    /// The extents of a matmul's left factor as it is given, or of a convolution's image.
    first_operand: Vec<Count>,
    bias: Option<Array>,
    /// The scales of 8-bit weights, applied once to each sum.
    scales: Option<Array>,
    zero_points: Option<&'a ZeroPoints>,
    /// Whether both factors are bytes, less their zero points.
    sums_integers: bool,
}

/// The extents of each product of a batch of matrices.
struct MatrixExtents {
    rows: Count,
    terms: Count,
    columns: Count,
}

/// A convolution inside its loops over the batch and the groups.
struct ConvolutionGroup {
    image: Array,
    /// Its axes are `[groups, results, channels, taps…]`.
    weights: Array,
    window: Vec<Slide>,
    /// The variable of the loop over the groups.
    index: String,
    /// How many channels of the result a group has, and how many of the image.
    results: usize,
    channels: usize,
}

impl ConvolutionGroup {
    /// How many terms each sum has.
    fn terms(&self) -> usize {
        self.weights.view.shape()[2..].iter().product()
    }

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
        room: StackRoom,
    ) -> Self {
        // This gives every operand its parameter, so each later `reads` only finds that again.
        let epilogue = KernelPrinter::new(draft, product.kernel, product.operands, product.result);
        Self {
            destination,
            room,
            domain: epilogue.domain.clone(),
            first_operand: draft.counts(&head_operand_extents(product.kernel, product.head)),
            epilogue,
            head: product.head,
            dtype: product.kernel.steps[product.head].ty.dtype,
            bias: product.bias.as_ref().map(|bias| draft.reads(bias)),
            scales: product.scales.as_ref().map(|scales| draft.reads(scales)),
            zero_points: product.zero_points.as_ref(),
            sums_integers: product.integer_zero_points().is_some(),
        }
    }

    /// Writes the loops over the whole product, and leaves them open.
    pub(super) fn write(self, draft: &mut FunctionDraft, kind: &ProductKind<'_, FixedPlace>) {
        match kind {
            ProductKind::Matrices(matrices) => self.matmul(draft, matrices),
            ProductKind::Convolution(convolution) => self.convolution(draft, convolution),
            ProductKind::Blocks(blocks) => self.block_matmul(draft, blocks),
        }
    }

    fn matmul(self, draft: &mut FunctionDraft, matrices: &MatrixProduct<FixedPlace>) {
        let left = draft.reads(&matrices.left);
        let right = draft.reads(&matrices.right);
        let code = &mut draft.code;

        let batch_rank = matrices.batch_rank;
        let mut point = LoopPoint::origin(&self.domain);
        for (index, extent) in point.indices.iter_mut().zip(&self.domain[..batch_rank]) {
            *index = code.open_loop(extent);
        }

        match self.room {
            StackRoom::Vectors | StackRoom::Tiles => {
                self.tiled_matmul(code, point, matrices, &left, &right)
            }
            StackRoom::Scalars => self.plain_matmul(code, point, matrices, &left, &right),
        }
    }

    fn matrix_extents(&self, matrices: &MatrixProduct<FixedPlace>) -> MatrixExtents {
        // The domain has no axis for a factor that is a vector.
        let along = |axis: Option<usize>| {
            axis.and_then(|axis| self.domain.get(axis)).cloned().unwrap_or(Count::from(1))
        };
        MatrixExtents {
            rows: along(matrices.has_row_axis.then_some(matrices.batch_rank)),
            terms: self.first_operand[self.first_operand.len() - 1].clone(),
            columns: along(Some(matrices.column_axis())),
        }
    }

    fn convolution(self, draft: &mut FunctionDraft, convolution: &Convolution<'_, FixedPlace>) {
        let image = draft.reads(convolution.image);
        let weights = draft.reads(&convolution.weights);
        let code = &mut draft.code;

        let shape = weights.view.shape();
        let mut point = LoopPoint::origin(&self.domain);
        point.indices[0] = code.open_loop(&self.domain[0]);
        let group = ConvolutionGroup {
            image,
            weights,
            window: Slide::all(&convolution.window, &self.first_operand, &self.domain),
            index: code.open_loop(shape[0]),
            results: shape[1],
            channels: shape[2],
        };

        if self.room != StackRoom::Scalars && group.results >= BLOCK_ROWS {
            self.tiled_convolution(code, point, &group);
        } else if self.is_stencil_in_lanes(&group) {
            self.stencil_in_lanes(code, point, &group);
        } else {
            self.plain_convolution(code, point, &group);
        }
    }

    /// Adds the bias to `total`, which has the type `sum`, and writes the epilogue.
    pub(super) fn finish(self, code: &mut CCode, point: &LoopPoint, sum: DType, total: &str) {
        let scaled = match &self.scales {
            Some(scales) => format!("({total} * {})", load_as(sum, scales, point)),
            None => total.into(),
        };
        let biased = match &self.bias {
            Some(bias) => format!("({scaled} + {})", load_as(sum, bias, point)),
            None => scaled,
        };
        let value = cast(sum, compute_type(self.dtype), &biased);
        let result = self.epilogue.result().clone();
        let value = self.epilogue.value_at(code, point, &[KnownStep { step: self.head, value }]);
        match self.destination {
            Destination::Result => code.line(result.store(point, &value)),
            Destination::Link { element, .. } => element(code, point, &value),
        }
    }
}

/// An element, converted to the type of a sum.
fn load_as(sum: DType, array: &Array, point: &LoopPoint) -> String {
    cast(compute_type(array.dtype), sum, &array.load(point))
}
