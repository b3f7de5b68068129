//! The costly pass of a softmax.

use super::math;
use super::vector::{Vector, lane_mask};
use crate::patch::Patch;

/// Replaces each score by `exp(score - shift)`, and gives their totals. There is a shift and a
/// total for each row. The rows are contiguous, and no score is above its shift.
#[inline(always)]
pub(super) unsafe fn exponentiate_rows<V: Vector>(
    scores: &Patch,
    shifts: &[f32],
    totals: &mut [f32],
) {
    let scores = *scores;
    let whole = scores.cols / V::LANES * V::LANES;
    let rest = lane_mask(0..scores.cols % V::LANES);

    for row in 0..scores.rows {
        let start = scores.row(row);
        let shift = V::splat(shifts[row]);
        let mut total = V::zero();
        for col in (0..whole).step_by(V::LANES) {
            let powers = math::softmax_weight(V::load(start.add(col)).sub(shift));
            powers.store(start.add(col));
            total = total.add(powers);
        }
        if rest != 0 {
            let last = V::load_masked(start.add(whole), rest, V::splat(f32::NEG_INFINITY));
            let powers = math::softmax_weight(last.sub(shift));
            powers.store_masked(start.add(whole), rest);
            total = total.add(powers);
        }
        totals[row] = total.sum();
    }
}
