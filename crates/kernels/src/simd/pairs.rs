//! Matrix products of 8-bit integers.
//!
//! An operand less its zero point fits in an i16, and a **pair** is two successive terms of a sum
//! in one 32-bit word. One instruction multiplies two vectors of pairs and adds within each word,
//! and it never saturates. Patches of pairs and of sums are scratch, with rows padded to whole
//! vectors.

use std::array::from_fn;
use std::mem::transmute;

use super::vector::{Portable, Vector};
use crate::patch::Patch;
use crate::workspace::VECTOR;
use crate::zeros::Zeros;

/// The most columns that [`interleave`] takes.
pub(crate) const MAX_INTERLEAVED: usize = 10 * super::STRIP_COLS;
/// How many bytes are widened at once.
const RUN: usize = 16;

/// A vector whose lanes hold pairs, or their i32 sums.
pub(super) trait Pairs: Vector {
    /// These sums, plus both products of each lane of `a` and `b`. It wraps.
    unsafe fn add_pair_products(self, a: Self, b: Self) -> Self;
}

impl Pairs for Portable {
    #[inline]
    unsafe fn add_pair_products(self, a: Self, b: Self) -> Self {
        let (sums, [a, b]) =
            (transmute::<Self, [i32; 4]>(self), transmute::<[Self; 2], [[i16; 8]; 2]>([a, b]));
        let product = |term: usize| i32::from(a[term]) * i32::from(b[term]);
        transmute::<[i32; 4], Self>(from_fn(|lane| {
            sums[lane].wrapping_add(product(2 * lane) + product(2 * lane + 1))
        }))
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use crate::simd::x86::{Avx2, Avx512};

    impl super::Pairs for Avx2 {
        #[inline(always)]
        unsafe fn add_pair_products(self, a: Self, b: Self) -> Self {
            let [sums, a, b] = transmute::<[Self; 3], [__m256i; 3]>([self, a, b]);
            transmute::<__m256i, Self>(_mm256_add_epi32(sums, _mm256_madd_epi16(a, b)))
        }
    }

    /// The 512-bit form of the instruction is not part of AVX-512F, so each half takes its own.
    impl super::Pairs for Avx512 {
        #[inline(always)]
        unsafe fn add_pair_products(self, a: Self, b: Self) -> Self {
            let [sums, a, b] = transmute::<[Self; 3], [[Avx2; 2]; 3]>([self, a, b]);
            transmute::<[Avx2; 2], Self>([
                sums[0].add_pair_products(a[0], b[0]),
                sums[1].add_pair_products(a[1], b[1]),
            ])
        }
    }
}

/// The bit to flip so that the bytes of a patch can be read as unsigned. That adds it to their
/// values.
#[inline(always)]
fn sign_bit(bytes: &Patch) -> u8 {
    if bytes.dtype() == tuck_ir::DType::I8 { 0x80 } else { 0 }
}

/// Zeroes the last vector of a row of `words` and its padding, and gives the row.
#[inline(always)]
unsafe fn padded_row(words: &Patch, row: usize) -> *mut i16 {
    if words.cols > 0 {
        words
            .row(row)
            .add((words.cols - 1) / VECTOR * VECTOR)
            .cast::<[i32; VECTOR]>()
            .write_unaligned([0; VECTOR]);
    }
    words.row(row).cast()
}

/// Covers `0..$length` by calls of `$convert::<N>(at, …)`. Runs may overlap.
macro_rules! in_runs {
    ($length:expr, $convert:ident($($argument:expr),*)) => {
        match $length {
            length @ ..RUN => (0..length).for_each(|at| $convert::<1>(at, $($argument),*)),
            length => {
                for run in 0..length.div_ceil(RUN) {
                    $convert::<RUN>((run * RUN).min(length - RUN), $($argument),*);
                }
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
pub(super) unsafe fn pair_up<V>(bytes: &Patch, zeros: &Zeros<'_>, words: &Patch) {
    #[inline(always)]
    unsafe fn widen<const N: usize>(at: usize, from: *const u8, flip: u8, zero: i16, to: *mut i16) {
        let bytes = from.add(at).cast::<[u8; N]>().read();
        to.add(at)
            .cast::<[i16; N]>()
            .write(from_fn(|k| i16::from(bytes[k] ^ flip).wrapping_sub(zero)));
    }
    let flip = sign_bit(bytes);
    for row in 0..bytes.rows {
        let (from, zero, to) =
            (bytes.at(row, 0).address, zeros.at(row) + i16::from(flip), padded_row(words, row));
        in_runs!(bytes.cols, widen(from, flip, zero, to));
    }
}

/// Fills each row of `words` with the pairs down two contiguous rows of `bytes`, less each column's
/// zero point.
///
/// An odd last row is paired with itself. [`pair_up`] gives the other operand a zero there.
#[inline(always)]
#[expect(
    clippy::extra_unused_type_parameters,
    reason = "the compiler vectorises it for each instruction set"
)]
pub(super) unsafe fn interleave<V>(bytes: &Patch, zeros: &Zeros<'_>, words: &Patch) {
    #[inline(always)]
    unsafe fn widen<const N: usize>(
        at: usize,
        from: [*mut u8; 2],
        flip: u8,
        zeros: *const i32,
        to: *mut i16,
    ) {
        let (upper, lower) =
            (from[0].add(at).cast::<[u8; N]>().read(), from[1].add(at).cast::<[u8; N]>().read());
        let zeros = zeros.add(at).cast::<[i32; N]>().read();
        let half = |byte: u8, zero: i32| i32::from(byte ^ flip).wrapping_sub(zero);
        let (first, second) =
            if cfg!(target_endian = "little") { (upper, lower) } else { (lower, upper) };
        let pairs =
            from_fn(|k| half(first[k], zeros[k]) & 0xFFFF | half(second[k], zeros[k]) << 16);
        to.cast::<i32>().add(at).cast::<[i32; N]>().write(pairs);
    }
    let (flip, mut own) = (sign_bit(bytes), [0; MAX_INTERLEAVED]);
    (0..)
        .zip(&mut own[..bytes.cols])
        .for_each(|(col, zero)| *zero = i32::from(zeros.at(col) + i16::from(flip)));
    for row in 0..words.rows {
        let from =
            [bytes.at(2 * row, 0).address, bytes.at((2 * row + 1).min(bytes.rows - 1), 0).address];
        let to = padded_row(words, row);
        in_runs!(bytes.cols, widen(from, flip, own.as_ptr(), to));
    }
}

/// Sets the sums to `left × right`, or adds that if it `resumes`. Both have contiguous rows of
/// pairs.
#[inline(always)]
pub(super) unsafe fn outer_pairs<V: Pairs>(
    left: &Patch,
    right: &Patch,
    sums: &Patch,
    resumes: bool,
    _: &Patch,
) {
    // A block is as wide as the padding, so none is cut short.
    for col in (0..sums.cols).step_by(VECTOR) {
        let mut row = 0;
        while row < sums.rows {
            row += match sums.rows - row {
                8.. if V::HAS_MANY_REGISTERS => {
                    outer_block::<V, 8>([left, right, sums], resumes, row, col)
                }
                4.. => outer_block::<V, 4>([left, right, sums], resumes, row, col),
                _ => outer_block::<V, 1>([left, right, sums], resumes, row, col),
            };
        }
    }
}

#[inline(always)]
unsafe fn outer_block<V: Pairs, const ROWS: usize>(
    [left, right, sums]: [&Patch; 3],
    resumes: bool,
    row: usize,
    col: usize,
) -> usize {
    let (mut totals, mut lefts) = ([[V::zero(); 4]; ROWS], [left.row(row); ROWS]);
    let at = |m: usize, n: usize| sums.row(row + m).add(col + n * V::LANES);
    unrolled!(m < ROWS => {
        lefts[m] = left.row(row + m);
        unrolled!(n < VECTOR / V::LANES => { totals[m][n] = if resumes { V::load(at(m, n)) } else { V::zero() } });
    });
    let mut from_right = right.row(0).wrapping_add(col);
    for pair in 0..left.cols {
        let mut line = [V::zero(); 4];
        unrolled!(n < VECTOR / V::LANES => { line[n] = V::load(from_right.add(n * V::LANES)) });
        unrolled!(m < ROWS => {
            let factor = V::splat(lefts[m].add(pair).read());
            unrolled!(n < VECTOR / V::LANES => { totals[m][n] = totals[m][n].add_pair_products(factor, line[n]) });
        });
        from_right = from_right.wrapping_offset(right.row_stride);
    }
    unrolled!(m < ROWS => { unrolled!(n < VECTOR / V::LANES => { totals[m][n].store(at(m, n)) }); });
    ROWS
}

/// As [`outer_pairs`], for a right operand with contiguous columns of pairs.
#[inline(always)]
pub(super) unsafe fn dot_pairs<V: Pairs>(
    left: &Patch,
    right: &Patch,
    sums: &Patch,
    resumes: bool,
    _: &Patch,
) {
    let columns = right.transposed();
    for col in 0..sums.cols {
        let mut row = 0;
        while row < sums.rows {
            row += match sums.rows - row {
                4.. => dot_block::<V, 4>([left, &columns, sums], resumes, row, col),
                _ => dot_block::<V, 1>([left, &columns, sums], resumes, row, col),
            };
        }
    }
}

#[inline(always)]
unsafe fn dot_block<V: Pairs, const ROWS: usize>(
    [left, columns, sums]: [&Patch; 3],
    resumes: bool,
    row: usize,
    col: usize,
) -> usize {
    let mut totals = [V::zero(); ROWS];
    for at in (0..left.cols).step_by(V::LANES) {
        let column = V::load(columns.row(col).add(at));
        unrolled!(m < ROWS => { totals[m] = totals[m].add_pair_products(V::load(left.row(row + m).add(at)), column) });
    }
    unrolled!(m < ROWS => {
        let (to, mut lanes) = (sums.row(row + m).add(col).cast::<i32>(), [0i32; VECTOR]);
        totals[m].store(lanes.as_mut_ptr().cast());
        *to = lanes.into_iter().fold(if resumes { *to } else { 0 }, i32::wrapping_add);
    });
    ROWS
}
