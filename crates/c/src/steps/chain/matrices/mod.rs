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

mod producer;

use std::ops::Range;

use tuck_ir::DType;
use tuck_ops::{ChainKind, Checked, SoftmaxGuard};
use tuck_step::{Computation, FIRST_SPATIAL_AXIS, Placed, PlacedChain, Product, ProductKind};

use self::producer::TileProducer;
use super::stencil::fill;
use crate::array::{Array, LoopPoint};
use crate::code::{CCode, ZERO};
use crate::count::Count;
use crate::function::FunctionDraft;
use crate::lanes::{self, load_local};
use crate::memory::FixedPlace;
use crate::stack::StackRoom;
use crate::steps::product::{Destination, ProductPrinter};

/// The columns of a tile, which are those of `sum_tile`.
const COLUMNS: &str = "COLUMNS(f32)";
/// An attention whose heads have more features than this keeps fewer rows of sums.
const WIDE_HEAD: usize = 128;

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
    let mut producer = TileProducer::new(&mut draft, &producer).ok_or_else(|| chain.malformed())?;
    if room == StackRoom::Vectors {
        producer.kernel.put_rows_in_lanes();
    }
    let printer = MatrixChainPrinter {
        producer,
        link_dtype: chain.link_dtype(),
        depth: draft.count(&chain.link_type().extent(axes.columns)),
        guard: match chain.kind {
            ChainKind::Attention(guard) => Some(guard),
            _ => None,
        },
        right: draft.reads(&right),
        consumer: ProductPrinter::new(&mut draft, &product, Destination::Result, room),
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
            let is_wide = self.room == StackRoom::Vectors && self.columns().at_bound > WIDE_HEAD;
            code.line(format_args!("enum {{ ROWS = TILE / {} }};", if is_wide { 8 } else { 4 }));
        } else {
            let rows = if self.adds_in_place() { "TILE" } else { "TILE / 2" };
            code.line(format_args!("enum {{ ROWS = {rows} }};"));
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
            let alignment = if self.room == StackRoom::Vectors { "ON_VECTOR " } else { "" };
            code.line(format_args!("f32 {alignment}tile[ROWS][{COLUMNS}] = {{{{0}}}};"));
            self.make_tile(code, &batch);
            self.add_tile(code, &batch);
        });
        self.finish_rows(code, &batch);
    }

    fn finish_rows(self, code: &mut CCode, batch: &[String]) {
        let row = code.open_range(0, "height");
        let total = format!("softmaxes[{row}].total");
        let guarded = |sum: String, constant: fn(&str) -> String| match self.guard {
            Some(SoftmaxGuard::Unguarded) => {
                format!("({total} == 0 ? {} : {sum})", constant("NAN"))
            }
            Some(SoftmaxGuard::NanRows) => {
                format!("(is_nan_f32({total}) ? {} : {sum})", constant("0"))
            }
            Some(SoftmaxGuard::HiddenRows) | None => sum,
        };

        if self.consumer.finishes_in_lanes(self.axes.columns, self.columns()) {
            let mut point = self.point(batch, &row, ZERO);
            let column = point.open_lanes(code, self.axes.columns, self.columns());
            let sums = match self.guard {
                Some(_) => load_local(&self.sum(&point, &row, &column), &point),
                None => self.result.load_lanes(&point),
            };
            self.consumer.finish_lanes(code, &point, &guarded(sums, lanes::splat));
        } else {
            let column = code.open_loop(self.columns());
            let point = self.point(batch, &row, &column);
            let sum = guarded(self.sum(&point, &row, &column), str::to_string);
            self.consumer.finish(code, &point, DType::F32, &sum);
        }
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

    /// Whether vectors of terms can go straight to where the sums gather.
    fn adds_in_place(&self) -> bool {
        let rank = self.result.rank();
        let is_by_rows = self.axes.columns == rank - 1 && self.result.stride(rank, rank - 1) == 1;
        self.room == StackRoom::Vectors && (self.guard.is_some() || is_by_rows)
    }

    /// Adds the terms of the tile to the sums of its rows.
    fn add_tile(&self, code: &mut CCode, batch: &[String]) {
        let columns = self.columns();
        if self.adds_in_place() {
            let totals = match self.guard {
                Some(_) => format!("(f32 *)means, {}", columns.at_bound),
                None => {
                    let corner = self.result.at(&self.point(batch, ZERO, ZERO));
                    let stride = self.result.stride(self.result.rank(), self.axes.rows.start);
                    format!("&{corner}, {stride}")
                }
            };
            let call = multiply_matrices(&totals, DType::F32, self.right.dtype);
            let right = matrix_at(&self.right, batch, "first", ZERO);
            return code.line(format_args!(
                "{call}, height, terms, {columns}, (f32 *)tile, {COLUMNS}, 1, {right});"
            ));
        }

        code.open(format_args!("for (idx start = 0; start < {columns}; start += {COLUMNS})"));
        code.line(format_args!("const idx width = least({COLUMNS}, {columns} - start);"));
        code.line(format_args!("f32 sums[ROWS][{COLUMNS}] = {{{{0}}}};"));
        let call = self.add_product_to("sums", DType::F32, self.right.dtype);
        let right = matrix_at(&self.right, batch, "first", "start");
        code.line(format_args!(
            "{call}, height, terms, width, (f32 *)tile, {COLUMNS}, 1, {right});"
        ));

        let row = code.open_range(0, "height");
        let within = code.open_range(0, "width");
        let column = format!("(start + {within})");
        let sum = self.sum(&self.point(batch, &row, &column), &row, &column);
        code.line(format_args!("{sum} += sums[{row}][{within}];"));
    }

    /// The start of a call that adds the product of two matrices to a tile.
    fn add_product_to(&self, tile: &str, left: DType, right: DType) -> String {
        match self.room {
            StackRoom::Vectors => {
                multiply_matrices(&format!("(f32 *){tile}, {COLUMNS}"), left, right)
            }
            StackRoom::Tiles => format!("add_product_{left}_{right}({tile}"),
            StackRoom::Scalars => format!("add_plain_product_{left}_{right}({tile}"),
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

/// The start of a call that adds a product in vectors. `totals` is the first element that it adds
/// to, and the stride of their rows.
fn multiply_matrices(totals: &str, left: DType, right: DType) -> String {
    format!("multiply_matrices_{left}_{right}((struct totals){{{totals}, 1}}")
}

/// The arguments of `add_product` for one of a batch of matrices, from this row and column on.
fn matrix_at(matrices: &Array, batch: &[String], row: &str, column: &str) -> String {
    let corner = LoopPoint::from_indices(batch.iter().cloned().chain([row.into(), column.into()]));
    let (_, row_stride) = matrices.view.axes()[batch.len()];
    let (_, column_stride) = matrices.view.axes()[batch.len() + 1];
    format!("&{}, {row_stride}, {column_stride}", matrices.at(&corner))
}
