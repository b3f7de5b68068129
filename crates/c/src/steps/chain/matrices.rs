//! A matmul or a pointwise convolution of a link, and attention.
//!
//! All are a matrix product whose left factor is the link. A convolution's rows are its outputs,
//! and its terms are its channels.
//!
//! ```text
//! for each block of rows:
//!     for each block of terms:
//!         make that tile of the link, and weigh it if there is a softmax
//!         for each block of columns:  sums += tile × that block of the right factor
//!     run the epilogue on those rows
//! ```
//!
//! An attention keeps its sums on the stack, so that its result may lie over its queries.

use std::ops::Range;

use tuck_ir::DType;
use tuck_ops::{ChainKind, Checked, SoftmaxGuard};
use tuck_step::{Computation, FIRST_SPATIAL_AXIS, Placed, PlacedChain, Product, ProductKind};

use super::stencil::fill;
use crate::array::{Array, LoopPoint};
use crate::code::{CCode, ZERO};
use crate::count::Count;
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::scalar::cast;
use crate::stack::StackRoom;
use crate::steps::kernel::{KernelPrinter, KnownStep, head_operand_extents};
use crate::steps::product::{Destination, ProductPrinter};

/// The columns of a tile, which are those of `sum_tile`.
const COLUMNS: &str = "COLUMNS(f32)";

pub(super) fn matrices(
    chain: &PlacedChain<'_, FixedPlace>,
    room: StackRoom,
) -> Checked<FunctionDraft> {
    let Computation::Product(product) = chain.consumer.computation()? else {
        return Err(chain.malformed());
    };
    let mut draft = FunctionDraft::default();
    let result = draft.writes(product.result);
    let (axes, right) = LinkAxes::of(&product).ok_or_else(|| chain.malformed())?;
    let producer = chain.producer.computation()?;
    let printer = MatrixChainPrinter {
        producer: TileProducer::new(&mut draft, &producer).ok_or_else(|| chain.malformed())?,
        link_dtype: chain.link_dtype(),
        depth: draft.count(&chain.link_type().extent(axes.columns)),
        guard: match chain.kind {
            ChainKind::Attention(guard) => Some(guard),
            _ => None,
        },
        right: draft.reads(&right),
        consumer: ProductPrinter::new(&mut draft, &product, Destination::Result),
        shape: result.extents.clone(),
        axes,
        result,
        room,
    };
    printer.write(&mut draft.code);
    Ok(draft)
}

/// Which axes of the link and of the result play each part. Those before them count the batches.
struct LinkAxes {
    rows: Range<usize>,
    /// In the link, this one counts the terms.
    columns: usize,
}

impl LinkAxes {
    /// The axes of a consumer, and its right factor with the axes `[batch…, terms, columns]`.
    fn of(product: &Product<'_, FixedPlace>) -> Option<(Self, FixedPlace)> {
        let rank = product.kernel.domain.len();
        Some(match &product.kind {
            ProductKind::Matrices(matrices) => {
                (Self { rows: rank - 2..rank - 1, columns: rank - 1 }, matrices.right.clone())
            }
            ProductKind::Convolution(convolution) => {
                let weights = &convolution.weights;
                let axes = weights.view().axes();
                let right = weights.with_axes([(product.kernel.domain[0], 0), axes[2], axes[1]]);
                (Self { rows: FIRST_SPATIAL_AXIS..rank, columns: 1 }, right)
            }
            ProductKind::Blocks(_) => return None,
        })
    }
}

/// The first stage: a kernel, which may have a matmul as its head.
struct TileProducer<'a> {
    kernel: KernelPrinter<'a>,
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
    fn new(draft: &mut FunctionDraft, stage: &Computation<'a, FixedPlace>) -> Option<Self> {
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

struct MatrixChainPrinter<'a> {
    producer: TileProducer<'a>,
    link_dtype: DType,
    /// The terms of each of the consumer's sums.
    depth: Count,
    /// That of the softmax, if there is one.
    guard: Option<SoftmaxGuard>,
    consumer: ProductPrinter<'a>,
    right: Array,
    axes: LinkAxes,
    result: Array,
    /// The result's shape.
    shape: Vec<Count>,
    room: StackRoom,
}

impl MatrixChainPrinter<'_> {
    fn write(self, code: &mut CCode) {
        // These keep the stack to what a product takes on its own.
        if self.guard.is_some() {
            code.line("enum { ROWS = TILE / 4 };");
        } else {
            code.line("enum { ROWS = TILE / 2 };");
            fill(code, &self.result, "0");
        }

        let batch_axes = &self.shape[..self.axes.rows.start.min(self.axes.columns)];
        let batch: Vec<String> = batch_axes.iter().map(|extent| code.open_loop(extent)).collect();
        let rows: Count = self.shape[self.axes.rows.clone()].iter().product();
        code.open(format_args!("for (idx top = 0; top < {rows}; top += ROWS)"));
        code.line(format_args!("const idx height = least(ROWS, {rows} - top);"));
        self.start_rows(code, &batch);

        code.scope(|code| {
            let depth = &self.depth;
            code.open(format_args!("for (idx first = 0; first < {depth}; first += {COLUMNS})"));
            code.line(format_args!("const idx terms = least({COLUMNS}, {depth} - first);"));
            code.line(format_args!("f32 tile[ROWS][{COLUMNS}] = {{{{0}}}};"));
            self.make_tile(code, &batch);
            self.add_tile(code, &batch);
        });

        let row = code.open_range(0, "height");
        let column = code.open_loop(self.columns());
        let point = self.point(&batch, &row, &column);
        let sum = self.sum(&point, &row, &column);
        let total = format!("softmaxes[{row}].total");
        let guarded = match self.guard {
            Some(SoftmaxGuard::Unguarded) => format!("({total} == 0 ? NAN : {sum})"),
            Some(SoftmaxGuard::NanRows) => format!("(is_nan_f32({total}) ? 0 : {sum})"),
            Some(SoftmaxGuard::HiddenRows) | None => sum,
        };
        self.consumer.finish(code, &point, DType::F32, &guarded);
    }

    /// Defines what each row of a block keeps from one tile to the next.
    fn start_rows(&self, code: &mut CCode, batch: &[String]) {
        if self.guard.is_some() {
            code.line(format_args!("f32 means[ROWS][{}] = {{{{0}}}};", self.columns().at_bound));
            code.line("struct softmax softmaxes[ROWS];");
            code.scope(|code| {
                let row = code.open_range(0, "ROWS");
                code.line(format_args!("softmaxes[{row}] = (struct softmax){{-INFINITY, 0}};"));
            });
        }

        let reductions = self.producer.kernel.reductions();
        for (step, dtype) in &reductions {
            code.line(format_args!("{dtype} reduced{step}[ROWS] = {{0}};"));
        }
        if !reductions.is_empty() {
            code.scope(|code| {
                let row = code.open_range(0, "height");
                self.producer
                    .kernel
                    .clone()
                    .reduce_row(code, &self.point(batch, &row, ZERO).indices);
                for (step, _) in &reductions {
                    code.line(format_args!("reduced{step}[{row}] = t{step};"));
                }
            });
        }
    }

    fn make_tile(&self, code: &mut CCode, batch: &[String]) {
        let matmul = self.producer.matmul.as_ref();
        if let Some(TileMatmul { terms, left, right, .. }) = matmul {
            let name = self.product_routine(left.dtype, right.dtype);
            let left = matrix_at(left, batch, "top", ZERO);
            let right = matrix_at(right, batch, ZERO, "first");
            code.line(format_args!("{name}(tile, height, {terms}, terms, {left}, {right});"));
        }

        code.scope(|code| {
            let row = code.open_range(0, "height");
            code.scope(|code| {
                let term = code.open_range(0, "terms");
                let element = format!("tile[{row}][{term}]");
                let mut known = Vec::new();
                known.extend(matmul.map(|it| KnownStep { step: it.head, value: element.clone() }));
                for (step, _) in self.producer.kernel.reductions() {
                    known.push(KnownStep { step, value: format!("reduced{step}[{row}]") });
                }
                let point = self.point(batch, &row, &format!("(first + {term})"));
                let value = self.producer.kernel.clone().value_at(code, &point, &known);
                code.line(format_args!(
                    "{element} = {};",
                    cast(DType::F32, self.link_dtype, &value)
                ));
            });
            if self.guard.is_some() {
                let length = self.columns();
                code.line(format_args!(
                    "weigh_scores(&softmaxes[{row}], tile[{row}], terms, means[{row}], {length});"
                ));
            }
        });
    }

    /// Adds the terms of the tile to the sums of its rows.
    fn add_tile(&self, code: &mut CCode, batch: &[String]) {
        let columns = self.columns();
        code.open(format_args!("for (idx start = 0; start < {columns}; start += {COLUMNS})"));
        code.line(format_args!("const idx width = least({COLUMNS}, {columns} - start);"));
        code.line(format_args!("f32 sums[ROWS][{COLUMNS}] = {{{{0}}}};"));
        let name = self.product_routine(DType::F32, self.right.dtype);
        let right = matrix_at(&self.right, batch, "first", "start");
        code.line(format_args!(
            "{name}(sums, height, terms, width, (f32 *)tile, {COLUMNS}, 1, {right});"
        ));

        let row = code.open_range(0, "height");
        let within = code.open_range(0, "width");
        let column = format!("(start + {within})");
        let sum = self.sum(&self.point(batch, &row, &column), &row, &column);
        code.line(format_args!("{sum} += sums[{row}][{within}];"));
    }

    /// The name of the routine that adds the product of two matrices to some sums.
    fn product_routine(&self, left: DType, right: DType) -> String {
        match self.room {
            StackRoom::Tiles => format!("add_product_{left}_{right}"),
            StackRoom::Scalars => format!("add_plain_product_{left}_{right}"),
        }
    }

    /// Where a sum gathers.
    fn sum(&self, point: &LoopPoint, row: &str, column: &str) -> String {
        if self.guard.is_some() { format!("means[{row}][{column}]") } else { self.result.at(point) }
    }

    fn columns(&self) -> &Count {
        &self.shape[self.axes.columns]
    }

    /// The point of the link or of the result that is in this row of the block, and this column.
    fn point(&self, batch: &[String], row: &str, column: &str) -> LoopPoint {
        let mut point = LoopPoint::origin(&self.shape);
        point.indices[..batch.len()].clone_from_slice(batch);
        point.indices[self.axes.columns] = column.into();
        let row_axes = point.separate_axes(self.axes.rows.clone());
        point.unravel(&row_axes, &format!("(top + {row})"));
        point
    }
}

/// The arguments of `add_product` for one of a batch of matrices, from this row and column on.
fn matrix_at(matrices: &Array, batch: &[String], row: &str, column: &str) -> String {
    let corner = LoopPoint::from_indices(batch.iter().cloned().chain([row.into(), column.into()]));
    let (_, row_stride) = matrices.view.axes()[batch.len()];
    let (_, column_stride) = matrices.view.axes()[batch.len() + 1];
    format!("&{}, {row_stride}, {column_stride}", matrices.at(&corner))
}
