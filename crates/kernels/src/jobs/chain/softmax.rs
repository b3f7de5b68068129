//! A softmax over rows that come in blocks, whose weights are used before the next block is known.
//!
//! Each row keeps its greatest score so far, and the total of `exp(score - greatest)`. A block's
//! weights are its shares of that total. So the weighted sums are always a mean of the values so
//! far, and can't overflow. When the total grows, they are scaled down to their new share.

use tuck_ir::DType;
use tuck_ops::SoftmaxGuard;
use tuck_ops::primitive::Binary;

use crate::patch::Patch;
use crate::pointer::Pointer;
use crate::ranges::chunks;
use crate::simd::{Routines, STRIP_ROWS};

/// The most rows that run together.
pub(super) const MAX_SOFTMAX_ROWS: usize = 256;

pub(super) struct RunningSoftmax {
    guard: SoftmaxGuard,
    greatest: [f32; MAX_SOFTMAX_ROWS],
    /// It is 0 while every score is `-inf`, and NaN once any is `inf` or NaN.
    totals: [f32; MAX_SOFTMAX_ROWS],
}

impl RunningSoftmax {
    pub(super) fn new(guard: SoftmaxGuard) -> Self {
        let greatest = [f32::NEG_INFINITY; MAX_SOFTMAX_ROWS];
        Self { guard, greatest, totals: [0.0; MAX_SOFTMAX_ROWS] }
    }

    /// Turns the next block of scores into weights, and scales the sums of any earlier blocks.
    pub(super) unsafe fn weigh(
        &mut self,
        block: &Patch,
        sums: Option<&Patch>,
        routines: &Routines,
    ) {
        // A few rows at a time stay in the first cache through all three passes.
        for rows in chunks(0..block.rows, STRIP_ROWS) {
            let scores = block.part(rows.clone(), 0..block.cols);
            let greatest = &mut self.greatest[rows.clone()];
            let totals = &mut self.totals[rows.clone()];
            let count = rows.len();

            let mut shifts = [0.0; STRIP_ROWS];
            (routines.reduce_rows)(Binary::Max, &scores, &column(&mut shifts[..count]));
            for row in 0..count {
                let before = greatest[row];
                greatest[row] = before.max(shifts[row]);
                // Later blocks may have finite scores, so `-inf - -inf` must not make NaN.
                shifts[row] = if greatest[row] == f32::NEG_INFINITY { 0.0 } else { greatest[row] };
                totals[row] *= (before - shifts[row]).exp();
            }

            let mut added = [0.0; STRIP_ROWS];
            (routines.exponentiate_rows)(&scores, &shifts, &mut added);
            let mut factors = [0.0; STRIP_ROWS];
            let mut earlier_shares = [0.0; STRIP_ROWS];
            for row in 0..count {
                let total = totals[row] + added[row];
                factors[row] = if total == 0.0 { 0.0 } else { total.recip() };
                earlier_shares[row] = totals[row] * factors[row];
                totals[row] = total;
            }
            (routines.binary)(Binary::Mul, &scores, &column(&mut factors[..count]), &scores);
            if let Some(sums) = sums {
                let sums = sums.part(rows, 0..sums.cols);
                (routines.binary)(Binary::Mul, &sums, &column(&mut earlier_shares[..count]), &sums);
            }
        }
    }

    /// Gives the rows that have no softmax what the graph gives them, once every block is in.
    pub(super) unsafe fn apply_guard(&self, sums: &Patch) {
        for (row, &total) in self.totals[..sums.rows].iter().enumerate() {
            let element = match self.guard {
                SoftmaxGuard::Unguarded if total == 0.0 => f32::NAN,
                SoftmaxGuard::NanRows if total.is_nan() => 0.0,
                _ => continue,
            };
            std::slice::from_raw_parts_mut(sums.row(row), sums.cols).fill(element);
        }
    }
}

/// A number for each row, as a patch that is broadcast along the rows.
fn column(numbers: &mut [f32]) -> Patch {
    let origin = Pointer { address: numbers.as_mut_ptr().cast(), dtype: DType::F32 };
    Patch::new(origin, (numbers.len(), 1), (1, 0))
}
