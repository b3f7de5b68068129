//! Matrix products of 8-bit integers.
//!
//! A factor less its zero point fits in an i16, and a **pair** is two successive terms of a sum in
//! one 32-bit word. One instruction multiplies two vectors of pairs and adds within each word, and
//! it never saturates. Patches of pairs and of sums are scratch, with rows padded to whole vectors.
//!
//! In the blocks, `m` counts rows and `n` counts vectors of columns.

use std::array::from_fn;

use tuck_ir::DType;

use super::strip::{STRIP_COLS, StripProduct, WriteMode};
use super::vector::{MAX_LANES, Vector};
use super::zero_points::ZeroPointCycle;
use crate::patch::Patch;

/// The most columns that [`interleave`] takes.
pub(crate) const MAX_INTERLEAVED: usize = 10 * STRIP_COLS;
/// How many bytes are widened at once.
const CHUNK: usize = 16;
/// The most vectors that [`MAX_LANES`] columns take, in any instruction set.
const MAX_VECTORS: usize = 4;

/// The bit to flip so that the bytes of a patch can be read as unsigned. That adds it to their
/// values, so it is added to the zero points too. One loop then serves both i8 and u8.
#[inline(always)]
fn sign_bit(bytes: &Patch) -> u8 {
    if bytes.dtype() == DType::I8 { 0x80 } else { 0 }
}

/// Zeroes the last vector of a row of `words`, so that its padding adds nothing to a sum. It gives
/// the row.
#[inline(always)]
unsafe fn padded_row(words: &Patch, row: usize) -> *mut i16 {
    if words.cols > 0 {
        let last_vector = words.row(row).add((words.cols - 1) / MAX_LANES * MAX_LANES);
        last_vector.cast::<[i32; MAX_LANES]>().write_unaligned([0; MAX_LANES]);
    }
    words.row(row).cast()
}

/// Covers `0..$length` by calls of `$widen::<N>(start, …)`. The last chunk overlaps the one before
/// it, so that only a short row goes byte by byte.
macro_rules! in_chunks {
    ($length:expr, $widen:ident($($argument:expr),*)) => {
        let length = $length;
        if length < CHUNK {
            for start in 0..length {
                $widen::<1>(start, $($argument),*);
            }
        } else {
            for chunk in 0..length.div_ceil(CHUNK) {
                $widen::<CHUNK>((chunk * CHUNK).min(length - CHUNK), $($argument),*);
            }
        }
    };
}

/// Fills each row of `words` with the pairs along that contiguous row of `bytes`, less the row's
/// zero point.
#[inline(always)]
#[expect(
    clippy::extra_unused_type_parameters,
    reason = "the compiler vectorises it for each instruction set"
)]
pub(super) unsafe fn pair_up<V>(bytes: &Patch, zeros: &ZeroPointCycle<'_>, words: &Patch) {
    let flip = sign_bit(bytes);
    for row in 0..bytes.rows {
        let from = bytes.at(row, 0).address;
        let zero = zeros.at(row) + i16::from(flip);
        let to = padded_row(words, row);
        in_chunks!(bytes.cols, widen(from, flip, zero, to));
    }
}

#[inline(always)]
unsafe fn widen<const N: usize>(start: usize, from: *const u8, flip: u8, zero: i16, to: *mut i16) {
    let bytes = from.add(start).cast::<[u8; N]>().read();
    let wide = from_fn(|k| i16::from(bytes[k] ^ flip).wrapping_sub(zero));
    to.add(start).cast::<[i16; N]>().write(wide);
}

/// Fills each row of `words` with the pairs down two contiguous rows of `bytes`, less each column's
/// zero point.
///
/// An odd last row is paired with itself. [`pair_up`] gives the other factor a zero there.
#[inline(always)]
#[expect(
    clippy::extra_unused_type_parameters,
    reason = "the compiler vectorises it for each instruction set"
)]
pub(super) unsafe fn interleave<V>(bytes: &Patch, zeros: &ZeroPointCycle<'_>, words: &Patch) {
    let flip = sign_bit(bytes);
    let mut column_zeros = [0; MAX_INTERLEAVED];
    for (col, zero) in column_zeros[..bytes.cols].iter_mut().enumerate() {
        *zero = i32::from(zeros.at(col) + i16::from(flip));
    }

    for row in 0..words.rows {
        let upper = bytes.at(2 * row, 0).address;
        let lower = bytes.at((2 * row + 1).min(bytes.rows - 1), 0).address;
        // The upper row's term must come first in memory, as it does after `pair_up`.
        let halves = if cfg!(target_endian = "little") { [upper, lower] } else { [lower, upper] };
        let to = padded_row(words, row);
        in_chunks!(bytes.cols, widen_two_rows(halves, flip, column_zeros.as_ptr(), to));
    }
}

/// Makes `N` words, whose low halves come from one row and whose high halves from another.
#[inline(always)]
unsafe fn widen_two_rows<const N: usize>(
    start: usize,
    [low, high]: [*mut u8; 2],
    flip: u8,
    zeros: *const i32,
    to: *mut i16,
) {
    let low = low.add(start).cast::<[u8; N]>().read();
    let high = high.add(start).cast::<[u8; N]>().read();
    let zeros = zeros.add(start).cast::<[i32; N]>().read();

    let half = |byte: u8, zero: i32| i32::from(byte ^ flip).wrapping_sub(zero);
    let pairs = from_fn(|k| (half(low[k], zeros[k]) & 0xFFFF) | (half(high[k], zeros[k]) << 16));
    to.cast::<i32>().add(start).cast::<[i32; N]>().write(pairs);
}

/// Multiplies factors that both have contiguous rows of pairs.
#[inline(always)]
pub(super) unsafe fn outer_pairs<V: Vector>(product: &StripProduct) {
    let Patch { rows, cols, .. } = product.sums;
    // A block is as wide as the padding, so none is cut short.
    for col in (0..cols).step_by(MAX_LANES) {
        let mut row = 0;
        while row < rows {
            row += match rows - row {
                8.. if V::HAS_MANY_REGISTERS => outer_block::<V, 8>(product, row, col),
                4.. => outer_block::<V, 4>(product, row, col),
                _ => outer_block::<V, 1>(product, row, col),
            };
        }
    }
}

/// The sums of `ROWS` rows and [`MAX_LANES`] columns. It gives the number of rows.
#[inline(always)]
unsafe fn outer_block<V: Vector, const ROWS: usize>(
    product: &StripProduct,
    row: usize,
    col: usize,
) -> usize {
    let StripProduct { left, right, sums, mode, .. } = product;
    let sum_at = |m: usize, n: usize| sums.row(row + m).add(col + n * V::LANES);

    // Integers don't round, so a block may as well start from the earlier sums.
    let mut totals = [[V::zero(); MAX_VECTORS]; ROWS];
    let mut left_rows = [left.row(row); ROWS];
    unrolled!(m < ROWS => {
        left_rows[m] = left.row(row + m);
        unrolled!(n < MAX_LANES / V::LANES => {
            totals[m][n] = match mode {
                WriteMode::Overwrite => V::zero(),
                WriteMode::Accumulate => V::load(sum_at(m, n)),
            };
        });
    });

    let mut right_row = right.row(0).wrapping_add(col);
    for pair in 0..left.cols {
        let mut line = [V::zero(); MAX_VECTORS];
        unrolled!(n < MAX_LANES / V::LANES => { line[n] = V::load(right_row.add(n * V::LANES)) });
        unrolled!(m < ROWS => {
            let factor = V::splat(left_rows[m].add(pair).read());
            unrolled!(n < MAX_LANES / V::LANES => {
                totals[m][n] = totals[m][n].add_pair_products(factor, line[n]);
            });
        });
        right_row = right_row.wrapping_offset(right.row_stride);
    }

    unrolled!(m < ROWS => {
        unrolled!(n < MAX_LANES / V::LANES => { totals[m][n].store(sum_at(m, n)) });
    });
    ROWS
}

/// Multiplies by a right factor that has contiguous columns of pairs.
#[inline(always)]
pub(super) unsafe fn dot_pairs<V: Vector>(product: &StripProduct) {
    let Patch { rows, cols, .. } = product.sums;
    for col in 0..cols {
        let mut row = 0;
        while row < rows {
            row += match rows - row {
                4.. => dot_block::<V, 4>(product, row, col),
                _ => dot_block::<V, 1>(product, row, col),
            };
        }
    }
}

/// The sums of `ROWS` rows and one column. It gives the number of rows.
#[inline(always)]
unsafe fn dot_block<V: Vector, const ROWS: usize>(
    product: &StripProduct,
    row: usize,
    col: usize,
) -> usize {
    let StripProduct { left, right, sums, mode, .. } = product;
    let column = right.transposed().row(col);

    let mut totals = [V::zero(); ROWS];
    for pair in (0..left.cols).step_by(V::LANES) {
        let right_pairs = V::load(column.add(pair));
        unrolled!(m < ROWS => {
            let left_pairs = V::load(left.row(row + m).add(pair));
            totals[m] = totals[m].add_pair_products(left_pairs, right_pairs);
        });
    }

    unrolled!(m < ROWS => {
        let mut lanes = [0i32; MAX_LANES];
        totals[m].store(lanes.as_mut_ptr().cast());
        let to = sums.row(row + m).add(col).cast::<i32>();
        let earlier = if *mode == WriteMode::Accumulate { *to } else { 0 };
        *to = lanes.into_iter().fold(earlier, i32::wrapping_add);
    });
    ROWS
}
