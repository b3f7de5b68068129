//! Taking the sums of a product of bytes to its result in one pass, with a residual or without.
//!
//! ```text
//! bytes  = quantize(cast(sums, to=f32) * scale + shift)
//! result = quantize(dequantize(bytes) + dequantize(residual))     if there is a residual
//! ```
//!
//! Each step rounds as it does in [`requantize`](super::requantize). The rows are often short, as
//! where an image lies line by line. So the loop takes a vector from each of several rows at once.

use std::ops::Range;

use tuck_ir::DType;

use super::requantize::{Quantization, Quantizer, ROUNDER};
use super::vector::{Vector, lane_mask};
use crate::grid::RowsInRuns;
use crate::patch::Patch;

/// So many rows together hide the latency, and share each branch.
const ROWS_AT_ONCE: usize = 4;

/// What becomes of a block of sums. Its quantizations must be ordinary.
#[derive(Clone, Copy)]
pub(crate) struct ByteFinish<'a> {
    /// Contiguous rows of i32.
    pub(crate) sums: Patch,
    /// It has one f32 for each row, and so has the shift.
    pub(crate) scale: Patch,
    pub(crate) shift: Patch,
    pub(crate) quantization: Quantization,
    /// The type of the bytes that the sums become.
    pub(crate) dtype: DType,
    pub(crate) residual: Option<ResidualSum<'a>>,
    pub(crate) result: RowsInRuns<'a>,
}

/// How the bytes that the sums became are added to those of a residual.
#[derive(Clone, Copy)]
pub(crate) struct ResidualSum<'a> {
    /// What the former stand for.
    pub(crate) own: Dequantization,
    /// What the latter do.
    pub(crate) other: Dequantization,
    /// It may be the result.
    pub(crate) bytes: RowsInRuns<'a>,
    /// That of their sum.
    pub(crate) quantization: Quantization,
}

/// How bytes become floats.
#[derive(Clone, Copy)]
pub(crate) struct Dequantization {
    pub(crate) zero_point: f32,
    pub(crate) scale: f32,
}

impl Dequantization {
    #[inline(always)]
    unsafe fn apply<V: Vector>(self, bytes: V) -> V {
        bytes.sub(V::splat(self.zero_point)).mul(V::splat(self.scale))
    }
}

#[inline(always)]
pub(super) unsafe fn finish_bytes<V: Vector>(finish: &ByteFinish<'_>) {
    match finish.residual {
        None => runs::<V, false>(*finish),
        Some(_) => runs::<V, true>(*finish),
    }
}

/// Goes through the runs of columns that are contiguous in both the result and the residual.
#[inline(always)]
unsafe fn runs<V: Vector, const HAS_RESIDUAL: bool>(finish: ByteFinish<'_>) {
    let ByteFinish { sums, result, .. } = finish;
    let residual = finish.residual.filter(|_| HAS_RESIDUAL);
    let quantizer = Quantizer::<V>::new(finish.quantization, finish.dtype);
    let sum_quantizer = match residual {
        Some(residual) => Quantizer::new(residual.quantization, result.dtype()),
        None => quantizer,
    };

    let mut col = 0;
    while col < sums.cols {
        let mut target = result.first_run(col..sums.cols);
        let mut residual_bytes = target;
        if let Some(residual) = residual {
            residual_bytes = residual.bytes.first_run(col..col + target.cols);
            target.cols = residual_bytes.cols;
        }
        let run = RunWork {
            finish: ByteFinish { sums: sums.shifted(col as isize), residual, ..finish },
            quantizer,
            sum_quantizer,
            residual_bytes,
            target,
        };

        let grouped_rows = sums.rows / ROWS_AT_ONCE * ROWS_AT_ONCE;
        run.rows::<ROWS_AT_ONCE>(0..grouped_rows);
        run.rows::<1>(grouped_rows..sums.rows);
        col += target.cols;
    }
}

/// One run of the columns of a [`ByteFinish`].
struct RunWork<'a, V> {
    /// Its sums start with the run.
    finish: ByteFinish<'a>,
    quantizer: Quantizer<V>,
    /// This and the residual's bytes serve only if there is a residual.
    sum_quantizer: Quantizer<V>,
    residual_bytes: Patch,
    target: Patch,
}

impl<V: Vector> RunWork<'_, V> {
    /// Computes some rows, `N` at a time.
    #[inline(always)]
    unsafe fn rows<const N: usize>(&self, rows: Range<usize>) {
        let cols = self.target.cols;
        let mut row = rows.start;
        while row < rows.end {
            let mut col = 0;
            while col + V::LANES <= cols {
                self.compute::<N>(row, col, V::LANES);
                col += V::LANES;
            }
            if col < cols {
                self.compute::<N>(row, col, cols % V::LANES);
            }
            row += N;
        }
    }

    /// Computes `count` elements of each of `N` rows.
    #[inline(always)]
    unsafe fn compute<const N: usize>(&self, row: usize, col: usize, count: usize) {
        let ByteFinish { sums, scale, shift, residual, .. } = self.finish;
        let mut values = [V::zero(); N];
        unrolled!(n < N => {
            let from = sums.row(row + n).add(col);
            let words = if count == V::LANES {
                V::load(from)
            } else {
                V::load_masked(from, lane_mask(0..count), V::zero())
            };
            let scaled = words.integers_to_floats().mul(V::splat_word(scale.row(row + n)));
            values[n] = scaled.add(V::splat_word(shift.row(row + n)));
        });
        self.quantizer.apply(&mut values);

        if let Some(ResidualSum { own, other, .. }) = residual {
            let others = self.read_residual::<N>(row, col, count);
            unrolled!(n < N => {
                let bytes = values[n].sub(V::splat(ROUNDER));
                values[n] = own.apply(bytes).add(other.apply(others[n]));
            });
            self.sum_quantizer.apply(&mut values);
        }
        unrolled!(n < N => { values[n].store_low_bytes(self.target.byte_row(row + n).add(col), count) });
    }

    /// The residual's bytes for the same elements, as floats.
    #[inline(always)]
    unsafe fn read_residual<const N: usize>(&self, row: usize, col: usize, count: usize) -> [V; N] {
        let bytes = self.residual_bytes;
        let mut values = [V::zero(); N];
        if bytes.dtype() == DType::I8 {
            unrolled!(n < N => { values[n] = V::load_bytes::<true>(bytes.byte_row(row + n).add(col), count) });
        } else {
            unrolled!(n < N => { values[n] = V::load_bytes::<false>(bytes.byte_row(row + n).add(col), count) });
        }
        unrolled!(n < N => { values[n] = values[n].integers_to_floats() });
        values
    }
}
