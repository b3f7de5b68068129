//! Sums of products of bytes, on the processor's four-way dot product.
//!
//! A **quad** is four successive terms of a sum in one 32-bit word. One instruction multiplies two
//! vectors of quads, and adds the four products of each lane to an i32. It wraps, and never
//! saturates. One factor is always i8. The other has the type that the instruction wants.
//!
//! All the operands are scratch, with rows that are padded to whole vectors. The padding of the i8
//! factor is zeros, so that of the other may be anything.
//!
//! In the blocks, `m` counts rows and `n` counts columns, or vectors of them.

use tuck_ir::DType;

use super::prefetch::QuadPrefetcher;
use super::quad_stencil::QuadStencil;
use super::strip::WriteMode;
use super::vector::{MAX_LANES, Vector};
use crate::patch::Patch;

/// The terms of a quad.
pub(crate) const QUAD: usize = 4;
/// A panel of quads is cut into blocks of this many columns, each of which is contiguous.
pub(crate) const BLOCK_COLS: usize = 3 * MAX_LANES;
/// A panel lies in the second cache, so a loop that goes down it asks for this many words ahead.
pub(super) const PANEL_LEAD: usize = 6 * BLOCK_COLS;

/// A way to compute four-way dot products. An instruction set may have several.
pub(super) trait QuadDot {
    type Vector: Vector;
    /// The type of the factor that need not be i8.
    const BYTES: DType;
    /// The rows of the largest block of sums that stays in registers. It is 4 or 8.
    const BLOCK_ROWS: usize;
    /// The vectors of each of those rows. It is 2 or 3.
    const BLOCK_VECTORS: usize;

    /// Takes each lane of `sums` as an i32, and adds the four products of that lane's bytes.
    unsafe fn add_products(
        sums: Self::Vector,
        bytes: Self::Vector,
        signed: Self::Vector,
    ) -> Self::Vector;
}

/// The loops of one [`QuadDot`]. Each is described where it is defined.
#[derive(Clone, Copy)]
pub(crate) struct QuadRoutines {
    /// The type of the factor that need not be i8.
    pub(crate) bytes: DType,
    /// The lanes of a vector, which are the most outputs of a [`Segment`](super::Segment).
    pub(crate) lanes: usize,
    pub(crate) outer_quads: unsafe fn(&QuadProduct<'_>),
    pub(crate) dot_quads: unsafe fn(&QuadProduct<'_>),
    pub(crate) depthwise_quads: unsafe fn(&QuadStencil<'_>),
}

/// The [`QuadRoutines`] of a [`QuadDot`], compiled with an attribute that enables its instructions.
macro_rules! quad_routines {
    ($dot:ty, #$attribute:tt) => {{
        use $crate::simd::quad_stencil::{self, QuadStencil};
        use $crate::simd::quads::{self, QuadDot, QuadProduct, QuadRoutines};
        #$attribute
        unsafe fn outer_quads(product: &QuadProduct<'_>) {
            quads::outer_quads::<$dot>(product)
        }
        #$attribute
        unsafe fn dot_quads(product: &QuadProduct<'_>) {
            quads::dot_quads::<$dot>(product)
        }
        #$attribute
        unsafe fn depthwise_quads(stencil: &QuadStencil<'_>) {
            quad_stencil::depthwise_quads::<$dot>(stencil)
        }
        QuadRoutines {
            bytes: <$dot as QuadDot>::BYTES,
            lanes: <<$dot as QuadDot>::Vector as $crate::simd::vector::Vector>::LANES,
            outer_quads,
            dot_quads,
            depthwise_quads,
        }
    }};
}
pub(super) use quad_routines;

/// The product of a strip of the left factor and a panel of the right, plus offsets.
#[derive(Clone, Copy)]
pub(crate) struct QuadProduct<'a> {
    /// Contiguous rows of quads of i8.
    pub(crate) left: Patch,
    /// It has a row for each quad. For dot products its columns are contiguous. For outer products
    /// it is the first of some blocks, which lie [`block_stride`] apart.
    pub(crate) right: Patch,
    pub(crate) sums: Patch,
    pub(crate) mode: WriteMode,
    /// What to add to the sums of each row.
    pub(crate) row_offsets: &'a [i32],
    /// What to add to the sums of each column. It is padded to whole vectors.
    pub(crate) col_offsets: &'a [i32],
    /// The bytes that the next strip is made of, which may be fetched into the cache meanwhile.
    pub(crate) prefetch: Patch,
}

/// How many words apart the blocks of a panel lie. Each has a spare row, into which the last
/// [`Segment`](super::Segment) may overrun.
pub(crate) const fn block_stride(quads: usize) -> usize {
    (quads + 1) * BLOCK_COLS
}

/// Multiplies by a panel in blocks. Each quad of the left factor is broadcast against one of its
/// rows.
#[inline(always)]
pub(super) unsafe fn outer_quads<D: QuadDot>(product: &QuadProduct<'_>) {
    let product = *product;
    let mut row = 0;
    while row < product.sums.rows {
        row += match product.sums.rows - row {
            8.. if D::BLOCK_ROWS == 8 => outer_rows::<D, 8>(&product, row),
            4.. => outer_rows::<D, 4>(&product, row),
            _ => outer_rows::<D, 1>(&product, row),
        };
    }
}

/// Computes all the columns of `ROWS` rows, and gives that number.
#[inline(always)]
unsafe fn outer_rows<D: QuadDot, const ROWS: usize>(
    product: &QuadProduct<'_>,
    row: usize,
) -> usize {
    let cols = product.sums.cols;
    let widest = D::BLOCK_VECTORS * D::Vector::LANES;
    let step = (ROWS * QUAD).div_ceil(cols.div_ceil(widest));
    let mut prefetcher = QuadPrefetcher::new(&product.prefetch, row, step);

    for col in (0..cols).step_by(widest) {
        match (cols - col).div_ceil(D::Vector::LANES).min(D::BLOCK_VECTORS) {
            1 => outer_block::<D, ROWS, 1>(product, row, col, &mut prefetcher),
            2 => outer_block::<D, ROWS, 2>(product, row, col, &mut prefetcher),
            _ => outer_block::<D, ROWS, 3>(product, row, col, &mut prefetcher),
        }
    }
    ROWS
}

/// The sums of `ROWS` rows and `WIDTH` vectors, which lie in one block of the panel.
#[inline(always)]
unsafe fn outer_block<D: QuadDot, const ROWS: usize, const WIDTH: usize>(
    product: &QuadProduct<'_>,
    row: usize,
    col: usize,
    prefetcher: &mut QuadPrefetcher,
) {
    const { assert!(BLOCK_COLS.is_multiple_of(D::BLOCK_VECTORS * D::Vector::LANES)) };
    let QuadProduct { left, right, sums, mode, row_offsets, col_offsets, .. } = *product;
    let lanes = D::Vector::LANES;

    let mut totals = [[D::Vector::zero(); WIDTH]; ROWS];
    unrolled!(m < ROWS => {
        let row_offset = D::Vector::splat_word(row_offsets.as_ptr().add(row + m).cast());
        unrolled!(n < WIDTH => {
            let col_offset = D::Vector::load(col_offsets.as_ptr().add(col + n * lanes).cast());
            totals[m][n] = row_offset.add_integers(col_offset);
        });
    });

    let block = right.row(0).add(col / BLOCK_COLS * block_stride(left.cols));
    let mut right_row = block.add(col % BLOCK_COLS);
    for quad in 0..left.cols {
        prefetcher.fetch::<D::Vector, ROWS>();
        let mut line = [D::Vector::zero(); WIDTH];
        unrolled!(n < WIDTH => {
            line[n] = D::Vector::load(right_row.add(n * lanes));
            D::Vector::prefetch_near(right_row.wrapping_add(PANEL_LEAD + n * lanes));
        });
        unrolled!(m < ROWS => {
            let factor = D::Vector::splat_word(left.row(row + m).add(quad));
            unrolled!(n < WIDTH => { totals[m][n] = D::add_products(totals[m][n], line[n], factor) });
        });
        right_row = right_row.add(BLOCK_COLS);
    }

    unrolled!(m < ROWS => {
        unrolled!(n < WIDTH => {
            let to = sums.row(row + m).add(col + n * lanes);
            let sum = match mode {
                WriteMode::Overwrite => totals[m][n],
                WriteMode::Accumulate => totals[m][n].add_integers(D::Vector::load(to)),
            };
            sum.store(to);
        });
    });
}

/// Multiplies by a right factor that has contiguous columns. The lanes run along the terms, so none
/// is idle however few the columns are.
#[inline(always)]
pub(super) unsafe fn dot_quads<D: QuadDot>(product: &QuadProduct<'_>) {
    let product = *product;
    let Patch { rows, cols, .. } = product.sums;
    let rows_in_fours = rows / 4 * 4;
    let cols_in_fours = cols / 4 * 4;

    for row in (0..rows_in_fours).step_by(4) {
        for col in 0..cols {
            dot_block::<D, 4, 1>(&product, row, col);
        }
    }
    for row in rows_in_fours..rows {
        for col in (0..cols_in_fours).step_by(4) {
            dot_block::<D, 1, 4>(&product, row, col);
        }
        for col in cols_in_fours..cols {
            dot_block::<D, 1, 1>(&product, row, col);
        }
    }
}

/// The sums of `ROWS` rows and `COLS` columns. Each has a vector of partial sums.
#[inline(always)]
unsafe fn dot_block<D: QuadDot, const ROWS: usize, const COLS: usize>(
    product: &QuadProduct<'_>,
    row: usize,
    col: usize,
) {
    let QuadProduct { left, right, sums, mode, row_offsets, col_offsets, .. } = *product;
    let columns = right.transposed();

    let mut totals = [[D::Vector::zero(); COLS]; ROWS];
    for quad in (0..left.cols).step_by(D::Vector::LANES) {
        unrolled!(m < ROWS => {
            let line = D::Vector::load(left.row(row + m).add(quad));
            unrolled!(n < COLS => {
                let column = D::Vector::load(columns.row(col + n).add(quad));
                totals[m][n] = D::add_products(totals[m][n], column, line);
            });
        });
    }

    unrolled!(m < ROWS => {
        unrolled!(n < COLS => {
            let to = sums.row(row + m).add(col + n).cast::<i32>();
            let earlier = if mode == WriteMode::Accumulate { *to } else { 0 };
            let offset = row_offsets[row + m].wrapping_add(col_offsets[col + n]);
            *to = totals[m][n].sum_integers().wrapping_add(offset).wrapping_add(earlier);
        });
    });
}
