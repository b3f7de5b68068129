//! Taking zero points off the sums of a product, and not off its bytes.
//!
//! For a row of terms `a` with the zero point `p`, and a column `b` with the zero point `q`:
//!
//! ```text
//! Σ (a - p)(b - q)  =  Σ a b  -  q Σ (a - p)  -  p Σ b
//! ```
//!
//! If each factor has one zero point, the last two terms are an offset for each row and one for
//! each column, which the sums start from. Otherwise they are subtracted afterwards. All of it
//! wraps, as the sums do.

use std::ops::Range;

use tuck_ir::DType;

use super::panel::QuadPanel;
use super::product::{MAX_PANEL_DEPTH, MAX_STRIP_ROWS, MAX_TILE_COLS};
use crate::patch::Patch;
use crate::pointer::Pointer;
use crate::simd::{MAX_LANES, QUAD, QuadProduct, Routines, WriteMode};

/// The zero points of a factor that has been copied to bytes of some type.
#[derive(Clone, Copy)]
pub(super) struct CopiedZeros<'a> {
    all: &'a [i16],
    /// What the copy added to every value.
    moved_by: i32,
}

impl<'a> CopiedZeros<'a> {
    pub(super) fn new(all: &'a [i16], from: DType, to: DType) -> Self {
        let least = |dtype: DType| if dtype == DType::I8 { -128 } else { 0 };
        Self { all, moved_by: least(to) - least(from) }
    }

    /// The zero point of a row or a column. Indices count on through the batches, so they wrap.
    #[inline]
    pub(super) fn at(self, index: usize) -> i32 {
        let own = if let [only] = self.all { *only } else { self.all[index % self.all.len()] };
        i32::from(own) + self.moved_by
    }

    /// The byte that an image's padding is filled with.
    pub(super) fn padding(self) -> u8 {
        self.at(0) as u8
    }

    fn only(self) -> Option<i32> {
        (self.all.len() == 1).then(|| self.at(0))
    }

    pub(super) fn is_zero(self) -> bool {
        self.only() == Some(0)
    }
}

/// Multiplies the strips of a tile by one panel, less their zero points.
pub(super) struct ZeroPointProduct<'a> {
    routines: &'a Routines,
    panel: QuadPanel,
    terms: usize,
    left: CopiedZeros<'a>,
    right: CopiedZeros<'a>,
    /// The position of its first column among the zero points.
    first_col: usize,
    /// `Σ b` of each column. If each factor has one zero point, it is `-p Σ b`.
    col_sums: [i32; MAX_TILE_COLS],
}

static NO_OFFSETS: [i32; MAX_TILE_COLS] = [0; MAX_TILE_COLS];

impl<'a> ZeroPointProduct<'a> {
    pub(super) unsafe fn new(
        panel: QuadPanel,
        terms: usize,
        cols: Range<usize>,
        [left, right]: [CopiedZeros<'a>; 2],
        routines: &'a Routines,
    ) -> Self {
        let mut col_sums = [0; MAX_TILE_COLS];
        if !left.is_zero() {
            let sums = row_of(&mut col_sums, cols.len());
            panel.multiply(&plain_product(ones(terms), panel.blocks, sums), routines);
            if let (Some(zero), Some(_)) = (left.only(), right.only()) {
                col_sums.iter_mut().for_each(|sum| *sum = sum.wrapping_mul(-zero));
            }
        }
        Self { routines, panel, terms, left, right, first_col: cols.start, col_sums }
    }

    /// Adds the products of the strip that starts at the row `first_row` to `sums`.
    pub(super) unsafe fn add_strip(
        &self,
        strip: Patch,
        first_row: usize,
        sums: Patch,
        mode: WriteMode,
        prefetch: Patch,
    ) {
        let Self { routines, panel, .. } = self;

        // This is `Σ (a - p)` of each row.
        let mut room = [0; MAX_STRIP_ROWS];
        let row_sums = &mut room[..strip.rows];
        if !self.right.is_zero() {
            let column = row_of(row_sums, strip.rows).transposed();
            (routines.quads.dot_quads)(&plain_product(
                strip,
                ones(self.terms).transposed(),
                column,
            ));
            for (row, sum) in (first_row..).zip(row_sums.iter_mut()) {
                *sum -= self.terms as i32 * self.left.at(row);
            }
        }

        let product = QuadProduct { mode, prefetch, ..plain_product(strip, panel.blocks, sums) };
        if let (Some(_), Some(zero)) = (self.left.only(), self.right.only()) {
            row_sums.iter_mut().for_each(|sum| *sum = sum.wrapping_mul(-zero));
            let col_offsets = &self.col_sums;
            panel
                .multiply(&QuadProduct { row_offsets: row_sums, col_offsets, ..product }, routines);
        } else {
            panel.multiply(&product, routines);
            self.subtract_afterwards(first_row, row_sums, &sums);
        }
    }

    unsafe fn subtract_afterwards(&self, first_row: usize, row_sums: &[i32], sums: &Patch) {
        let mut col_zeros = [0; MAX_TILE_COLS];
        for (col, zero) in (self.first_col..).zip(&mut col_zeros[..sums.cols]) {
            *zero = self.right.at(col);
        }

        for (row, row_sum) in row_sums.iter().enumerate() {
            let row_zero = self.left.at(first_row + row);
            let totals = std::slice::from_raw_parts_mut(sums.row(row).cast::<i32>(), sums.cols);
            for (total, (col_zero, col_sum)) in
                totals.iter_mut().zip(col_zeros.iter().zip(&self.col_sums))
            {
                // A panel has too few terms for this to overflow.
                *total = total.wrapping_sub(col_zero * row_sum + row_zero * col_sum);
            }
        }
    }
}

/// The product that overwrites its sums, and has no offsets.
fn plain_product(left: Patch, right: Patch, sums: Patch) -> QuadProduct<'static> {
    const { assert!(MAX_STRIP_ROWS <= MAX_TILE_COLS) };
    QuadProduct {
        left,
        right,
        sums,
        mode: WriteMode::Overwrite,
        row_offsets: &NO_OFFSETS,
        col_offsets: &NO_OFFSETS,
        prefetch: Patch::zero(DType::U8),
    }
}

/// One row of quads whose terms are all 1, padded with zeros. A product with it is a sum.
fn ones(terms: usize) -> Patch {
    static ONES_THEN_ZEROS: [u8; MAX_PANEL_DEPTH + QUAD * MAX_LANES] = {
        let mut bytes = [0; _];
        let mut term = 0;
        while term < MAX_PANEL_DEPTH {
            bytes[term] = 1;
            term += 1;
        }
        bytes
    };
    let address = ONES_THEN_ZEROS[MAX_PANEL_DEPTH - terms..].as_ptr().cast_mut();
    Patch::new(Pointer { address, dtype: DType::I32 }, (1, 0), (terms.div_ceil(QUAD), 1))
}

/// The patch of one row that has the first `cols` of some sums.
fn row_of(sums: &mut [i32], cols: usize) -> Patch {
    Patch::new(Pointer { address: sums.as_mut_ptr().cast(), dtype: DType::I32 }, (1, 0), (cols, 1))
}
