//! Matrix products with an epilogue, which is what matmuls and most convolutions come down to.
//!
//! Nothing is packed ahead of time. The left operand is read where it lies, a strip of rows at a
//! time. The right one is read where it lies if few rows share it, and is otherwise copied a panel
//! at a time. Sums gather in the workspace, so the result may be an operand of the epilogue.
//!
//! Of 8-bit operands, each strip and each panel is widened to pairs of i16 as it is copied.

use std::ops::Range;

use tuck_ir::{DType, View};
use tuck_ops::primitive::MatMul;

use crate::Place;
use crate::formula::{Epilogue, Formula};
use crate::grid::{Block, Grid, Tiling};
use crate::patch::{Patch, chunks};
use crate::simd::{MAX_INTERLEAVED, STRIP_COLS, STRIP_ROWS};
use crate::task::TiledJob;
use crate::window::Image;
use crate::workspace::{Area, Workspace};
use crate::zeros::ZeroPoints;

/// The right operand, with a row for each term of each batch's sums.
pub(crate) enum Right {
    Matrix(Grid),
    Unfolded(Image),
}

impl Right {
    fn dtype(&self) -> DType {
        match self {
            Self::Matrix(grid) => grid.dtype(),
            Self::Unfolded(image) => image.dtype(),
        }
    }
}

/// How a product is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    /// Outer products with a copied panel, which many rows then share.
    Packed,
    /// Outer products with a few rows of the right operand at a time, where they lie.
    Streamed,
    /// Dot products, for few columns or for a transposed right operand.
    Dots,
    /// As `Packed`, for 8-bit operands with zero points.
    PackedPairs,
    /// As `Dots`, for those.
    DotPairs,
    /// Plain loops over 8-byte elements, for the types that f32 can't hold.
    Wide,
}

impl Method {
    fn choose(right: &Right, sums: DType, rows: usize, depth: usize, cols: usize) -> Self {
        let (down, across) = match right {
            Right::Matrix(grid) if grid.dtype() == DType::F32 || sums == DType::I32 => {
                (grid.rows.finest(), grid.cols.finest())
            }
            _ => ((0, 0), (0, 0)),
        };
        // Each dot product ends in a sum across lanes, which only enough terms repay.
        let suits_dots =
            depth >= 64 && cols <= 8 || down.1 == 1 && rows <= 32 && depth >= 16 * rows;
        match () {
            () if sums == DType::I32 && suits_dots => Self::DotPairs,
            () if sums == DType::I32 => Self::PackedPairs,
            () if sums != DType::F32 => Self::Wide,
            () if suits_dots => Self::Dots,
            () if across == (cols, 1) && rows <= 64 => Self::Streamed,
            () => Self::Packed,
        }
    }

    /// The most terms and the most columns of a panel.
    fn panel(self) -> (usize, usize) {
        match self {
            Self::Packed => (144, 10 * STRIP_COLS),
            Self::Streamed => (16, 24 * STRIP_COLS),
            Self::PackedPairs => (288, MAX_INTERLEAVED),
            Self::Dots | Self::DotPairs => (2048, STRIP_COLS),
            Self::Wide => (128, 4 * STRIP_COLS),
        }
    }
}

pub(crate) struct Product {
    /// It has the rows of every batch, one after another.
    left: Grid,
    right: Right,
    zeros: Option<ZeroPoints>,
    epilogue: Formula,
    method: Method,
    /// The type that the sums are kept in.
    sums: DType,
    /// The terms of each sum.
    depth: usize,
    panel_depth: usize,
    tiling: Tiling,
}

impl Product {
    /// `batches` products of `cols` columns each. `arrange` makes a grid with the rows of `left`
    /// and those columns.
    pub(crate) fn new(
        left: Grid,
        right: Right,
        zeros: Option<ZeroPoints>,
        [batches, cols]: [usize; 2],
        epilogue: &Epilogue<'_>,
        arrange: &dyn Fn(&Place) -> Grid,
        threads: usize,
    ) -> Self {
        let sums = match left.dtype() {
            _ if zeros.is_some() => DType::I32,
            DType::F16 | DType::F32 => DType::F32,
            DType::F64 => DType::F64,
            _ => DType::I64,
        };
        let (rows, depth) = (left.rows.len() / batches, left.cols.len());
        let method = Method::choose(&right, sums, rows, depth, cols);
        let (most_depth, most_cols) = method.panel();
        let shares = threads.div_ceil(batches);
        let tile_cols =
            even_part(cols, most_cols.min(cols.div_ceil(shares).max(STRIP_COLS)), STRIP_COLS)
                .min(cols);
        let most_rows = Workspace::most_rows(sums, tile_cols) / STRIP_ROWS * STRIP_ROWS;
        let shares = shares.div_ceil(cols.div_ceil(tile_cols));
        let tile_rows = even_part(rows, most_rows.min(rows.div_ceil(shares)), STRIP_ROWS);
        let tiling = Tiling { batches, rows, cols, tile_rows, tile_cols };
        let (epilogue, panel_depth) =
            (epilogue.formula(sums, arrange), even_part(depth, most_depth, 16));
        Self { left, right, zeros, epilogue, method, sums, depth, panel_depth, tiling }
    }

    pub(crate) fn matmul(
        op: &MatMul,
        a: &Place,
        b: &Place,
        epilogue: &Epilogue<'_>,
        threads: usize,
    ) -> Self {
        let (left, right) = (a.view.axes(), b.view.axes());
        let (has_rows, has_cols) = (left.len() > 1, right.len() > 1);
        let domain = &epilogue.kernel.domain;
        let batch = &domain[..domain.len() - usize::from(has_rows) - usize::from(has_cols)];
        let as_matrices = |place: &Place, view: View| {
            let matrix = view.shape().split_off(view.axes().len() - 2);
            place.with(view.expanded(&[batch, &matrix].concat()))
        };
        let a = as_matrices(
            a,
            if has_rows { a.view.clone() } else { View::new(a.view.offset(), [(1, 0), left[0]]) },
        );
        let b = as_matrices(
            b,
            if has_cols { b.view.clone() } else { View::new(b.view.offset(), [right[0], (1, 0)]) },
        );
        // The last batch axes along which the right operand stays the same are just more rows.
        let axes = b.view.axes();
        let varying =
            axes[..batch.len()].iter().rposition(|axis| axis.1 != 0).map_or(0, |axis| axis + 1);
        let (terms, cols) = (axes[batch.len()], axes[batch.len() + 1]);
        let right = Grid::new(b.origin(), axes[..varying].iter().copied().chain([terms]), [cols]);
        let arrange = |place: &Place| Grid::split(place, domain.len() - usize::from(has_cols));
        let sizes = [batch[..varying].iter().product(), cols.0];
        let zeros = ZeroPoints::of_matmul(&op.zero_points);
        Self::new(
            Grid::split(&a, batch.len() + 1),
            Right::Matrix(right),
            zeros,
            sizes,
            epilogue,
            &arrange,
            threads,
        )
    }

    /// A block of the right operand where it lies, if the method can read it there.
    fn panel_in_place(&self, block: &Block) -> Option<Patch> {
        let Right::Matrix(grid) = &self.right else { return None };
        let patch =
            grid.patch(block, if self.zeros.is_some() { grid.dtype() } else { self.sums })?;
        match self.method {
            Method::Streamed | Method::PackedPairs => patch.has_dense_rows().then_some(patch),
            Method::Dots | Method::DotPairs => patch.transposed().has_dense_rows().then_some(patch),
            Method::Packed | Method::Wide => None,
        }
    }

    /// A block of the right operand, as the method reads it.
    unsafe fn panel(&self, block: &Block, workspace: &mut Workspace) -> Patch {
        let (terms, cols) = (block.rows.len(), block.cols.len());
        let zeros = self.zeros.as_ref().map(|zeros| zeros.cols_from(block.cols.start));
        let elements = self.panel_in_place(block).unwrap_or_else(|| {
            let (area, dtype) = if zeros.is_some() {
                (Area::Strip, self.right.dtype())
            } else {
                (Area::Panel, self.sums)
            };
            let panel = match self.method {
                Method::Dots | Method::DotPairs => {
                    workspace.matrix(area, dtype, cols, terms).transposed()
                }
                _ => workspace.matrix(area, dtype, terms, cols),
            };
            match &self.right {
                Right::Matrix(grid) => grid.load(block, &panel, workspace.routines),
                Right::Unfolded(image) => image.unfold(
                    block,
                    zeros.map_or(0, |zeros| zeros.at(0)),
                    &panel,
                    workspace.routines,
                ),
            }
            panel
        });
        let Some(zeros) = zeros else { return elements };
        if self.method == Method::DotPairs {
            let columns = workspace.matrix(Area::Panel, DType::I32, cols, terms.div_ceil(2));
            (workspace.routines.pair_up)(&elements.transposed(), &zeros, &columns);
            return columns.transposed();
        }
        let pairs = workspace.matrix(Area::Panel, DType::I32, terms.div_ceil(2), cols);
        (workspace.routines.interleave)(&elements, &zeros, &pairs);
        pairs
    }

    /// A block of the left operand, as the method reads it.
    unsafe fn strip(&self, block: &Block, workspace: &mut Workspace) -> Patch {
        let Some(zeros) = &self.zeros else {
            return self.left.dense_rows(block, self.sums, workspace);
        };
        let bytes = self.left.dense_rows(block, self.left.dtype(), workspace);
        let mut pairs =
            workspace.matrix(Area::Strip, DType::I32, bytes.rows, bytes.cols.div_ceil(2));
        // The bytes may lie in the first half of the area.
        pairs.origin = pairs.origin.offset((Area::BYTES / 2 / size_of::<i32>()) as isize);
        (workspace.routines.pair_up)(&bytes, &zeros.rows_from(block.rows.start), &pairs);
        pairs
    }

    /// What to fetch into the cache while `strip` is multiplied: this strip's share of the next
    /// panel where that is read in place, and otherwise the next strip.
    fn ahead(
        &self,
        batch: usize,
        tile: &Block,
        strip: &Range<usize>,
        terms: &Range<usize>,
    ) -> Option<Patch> {
        let next_terms = terms.end..self.depth.min(terms.end + self.panel_depth);
        if self.method == Method::Streamed {
            let next = self.panel_in_place(
                &Block { rows: next_terms, cols: tile.cols.clone() }.below(batch * self.depth),
            )?;
            let share = |row: usize| (row - tile.rows.start) * next.rows / tile.rows.len();
            return Some(next.part(share(strip.start)..share(strip.end), 0..next.cols));
        }
        let (start, cols) = if strip.end < tile.rows.end {
            (strip.end, terms.clone())
        } else {
            (tile.rows.start, next_terms)
        };
        let rows = start..tile.rows.end.min(start + STRIP_ROWS);
        let next = self.left.patch(&Block { rows, cols }, self.sums)?;
        // The rows of a transposed convolution's weights are close together, and their columns far
        // apart.
        let across = || {
            Patch::new(
                next.origin,
                (next.cols, next.col_stride),
                (next.rows * next.row_stride as usize, 1),
            )
        };
        if next.has_dense_rows() {
            Some(next)
        } else {
            (1..=16).contains(&next.row_stride).then(across)
        }
    }
}

impl TiledJob for Product {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, batch: usize, block: &Block, workspace: &mut Workspace) {
        let block = block.below(batch * self.tiling.rows);
        let tile = workspace.matrix(Area::Tile, self.sums, block.rows.len(), block.cols.len());
        let multiply = match self.method {
            Method::Packed | Method::Streamed => workspace.routines.outer_products,
            Method::Dots => workspace.routines.dot_products,
            Method::PackedPairs => workspace.routines.outer_pairs,
            Method::DotPairs => workspace.routines.dot_pairs,
            Method::Wide => wide_products,
        };
        for terms in chunks(0..self.depth, self.panel_depth) {
            let panel =
                Block { rows: terms.clone(), cols: block.cols.clone() }.below(batch * self.depth);
            let right = self.panel(&panel, workspace);
            for rows in chunks(block.rows.clone(), STRIP_ROWS) {
                let left =
                    self.strip(&Block { rows: rows.clone(), cols: terms.clone() }, workspace);
                // Sums that are finished at once all use the same rows of the tile, which stay in
                // the cache.
                let first =
                    if terms.len() == self.depth { 0 } else { rows.start - block.rows.start };
                let sums = tile.part(first..first + rows.len(), 0..tile.cols);
                let ahead =
                    self.ahead(batch, &block, &rows, &terms).unwrap_or(Patch { rows: 0, ..tile });
                multiply(&left, &right, &sums, terms.start > 0, &ahead);
                if terms.end == self.depth {
                    self.epilogue.run(
                        &Block { rows, cols: block.cols.clone() },
                        Some(&sums),
                        workspace,
                    );
                }
            }
        }
    }
}

/// A size that cuts `length` into about equal parts of at most `most`, rounded up to a multiple of
/// `grain`.
fn even_part(length: usize, most: usize, grain: usize) -> usize {
    length.div_ceil(length.div_ceil(most).max(1)).max(1).next_multiple_of(grain)
}

unsafe fn wide_products(left: &Patch, right: &Patch, sums: &Patch, resumes: bool, _: &Patch) {
    unsafe fn plain<T: Copy + Default>(
        [left, right, sums]: [&Patch; 3],
        resumes: bool,
        add: impl Fn(T, T, T) -> T,
    ) {
        for row in 0..sums.rows {
            let totals = sums.at(row, 0).address.cast::<T>();
            (0..sums.cols).filter(|_| !resumes).for_each(|col| totals.add(col).write(T::default()));
            for term in 0..left.cols {
                let (factor, line) =
                    (left.at(row, term).read(), right.at(term, 0).address.cast::<T>());
                (0..sums.cols).for_each(|col| {
                    *totals.add(col) = add(*totals.add(col), factor, *line.add(col))
                });
            }
        }
    }
    match sums.dtype() {
        DType::F64 => plain([left, right, sums], resumes, |total: f64, a, b| total + a * b),
        _ => plain([left, right, sums], resumes, |total: i64, a, b| {
            total.wrapping_add(a.wrapping_mul(b))
        }),
    }
}
