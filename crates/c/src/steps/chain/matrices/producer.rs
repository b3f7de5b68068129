//! The first stage of a chain of matrices, which makes the link a tile at a time.

use tuck_ir::DType;
use tuck_step::{Computation, ProductKind};

use super::{MatrixChainPrinter, matrix_at};
use crate::array::Array;
use crate::code::{CCode, ZERO};
use crate::count::Count;
use crate::function::FunctionDraft;
use crate::lanes::{self, fills_lanes, load_local, store_local};
use crate::memory::FixedPlace;
use crate::scalar::cast;
use crate::stack::StackRoom;
use crate::steps::kernel::{KernelPrinter, KnownStep, head_operand_extents};

/// The first stage: a kernel, which may have a matmul as its head.
pub(super) struct TileProducer<'a> {
    pub(super) kernel: KernelPrinter<'a>,
    matmul: Option<TileMatmul>,
}

struct TileMatmul {
    head: usize,
    /// The terms of each of its sums.
    terms: Count,
    left: Array,
    right: Array,
}

impl<'a> TileProducer<'a> {
    pub(super) fn new(
        draft: &mut FunctionDraft,
        stage: &Computation<'a, FixedPlace>,
    ) -> Option<Self> {
        match stage {
            Computation::Map { kernel, operands, result } => Some(Self {
                kernel: KernelPrinter::new(draft, kernel, operands, result),
                matmul: None,
            }),
            Computation::Product(product) => {
                let ProductKind::Matrices(matrices) = &product.kind else { return None };
                let kernel =
                    KernelPrinter::new(draft, product.kernel, product.operands, product.result);
                let left = draft.reads(&matrices.left);
                let right = draft.reads(&matrices.right);
                let terms = draft.count(head_operand_extents(product.kernel, product.head).last()?);
                let matmul = TileMatmul { head: product.head, terms, left, right };
                Some(Self { kernel, matmul: Some(matmul) })
            }
            _ => None,
        }
    }
}

impl MatrixChainPrinter<'_> {
    /// Fills `tile`, and weighs it if there is a softmax.
    pub(super) fn make_tile(&self, code: &mut CCode, batch: &[String]) {
        let matmul = self.producer.matmul.as_ref();
        if let Some(TileMatmul { terms, left, right, .. }) = matmul {
            let call = self.add_product_to("tile", left.dtype, right.dtype);
            let left = matrix_at(left, batch, "top", ZERO);
            let right = matrix_at(right, batch, ZERO, "first");
            code.line(format_args!("{call}, height, {terms}, terms, {left}, {right});"));
        }

        code.scope(|code| {
            let row = code.open_range(0, "height");
            code.scope(|code| {
                self.make_row(code, batch, &row);
            });
            if self.guard.is_some() {
                let length = self.columns();
                let is_in_lanes = self.room == StackRoom::Vectors;
                let weigh = if is_in_lanes { "weigh_score_lanes" } else { "weigh_scores" };
                code.line(format_args!(
                    "{weigh}(&softmaxes[{row}], tile[{row}], terms, means[{row}], {length});"
                ));
            }
        });
    }

    /// Runs the producer's kernel on a row of the tile, which holds the sums of any matmul.
    fn make_row(&self, code: &mut CCode, batch: &[String], row: &str) {
        let kernel = self.producer.kernel.clone();
        let mut known = Vec::new();
        for (step, _) in kernel.reductions() {
            known.push(KnownStep { step, value: format!("reduced{step}[{row}]") });
        }
        let head = |value: String| {
            self.producer.matmul.as_ref().map(|matmul| KnownStep { step: matmul.head, value })
        };

        let axis = self.axes.columns;
        if self.room == StackRoom::Vectors && fills_lanes(&self.depth) && kernel.suits_lanes(axis) {
            let mut point = self.point(batch, row, "first");
            let terms = Count::variable("terms".into(), self.depth.at_bound);
            let element = format!("tile[{row}][{}]", point.open_lanes(code, axis, &terms));
            known.extend(head(load_local(&element, &point)));
            let value = kernel.value_at(code, &point, &known);
            let rounded = lanes::cast(DType::F32, self.link_dtype, &value);
            code.line(store_local(&element, &point, &rounded));
        } else {
            let term = code.open_range(0, "terms");
            let point = self.point(batch, row, &format!("(first + {term})"));
            let element = format!("tile[{row}][{term}]");
            known.extend(head(element.clone()));
            let value = kernel.value_at(code, &point, &known);
            code.line(format_args!("{element} = {};", cast(DType::F32, self.link_dtype, &value)));
        }
    }
}
