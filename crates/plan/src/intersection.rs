//! Whether two views of one buffer share an element. The checker has a test of its own.
//!
//! Count each view's indices from its lowest element, so that all strides are positive. The views
//! share an element if some index `i` of the first and `j` of the second reach one position:
//!
//! ```text
//! Σ stride · i  −  Σ stride · j  =  start of the second − start of the first
//! ```
//!
//! Axes with the same stride merge into one bounded unknown. The equation is then solved by trying
//! values for the coarsest stride first, of which few are possible when the finer ones reach
//! little.

use smallvec::SmallVec;
use tuck_ir::View;

/// The most cases that are tried before the views are taken to overlap.
const MAX_CASES: usize = 1024;

/// An unknown of the equation, which lies in `low..=high` and is multiplied by `stride`.
#[derive(Clone, Copy)]
struct Unknown {
    stride: isize,
    low: isize,
    high: isize,
}

/// Whether two views share an element. It says that they do if it would take too long to decide.
pub(crate) fn may_overlap(first: &View, second: &View) -> bool {
    let first_span = first.span();
    let second_span = second.span();
    if first_span.start.max(second_span.start) >= first_span.end.min(second_span.end) {
        return false;
    }

    let mut unknowns: SmallVec<[Unknown; 8]> = SmallVec::new();
    for (view, sign) in [(first, 1), (second, -1)] {
        for (extent, stride) in view.by_stride() {
            if stride > 0 {
                let last = sign * (extent as isize - 1);
                let stride = stride as isize;
                unknowns.push(Unknown { stride, low: last.min(0), high: last.max(0) });
            }
        }
    }
    unknowns.sort_by_key(|unknown| -unknown.stride);
    unknowns.dedup_by(|next, kept| {
        let merges = next.stride == kept.stride;
        if merges {
            kept.low += next.low;
            kept.high += next.high;
        }
        merges
    });

    let mut cases_left = MAX_CASES;
    may_sum_to(&unknowns, second_span.start - first_span.start, &mut cases_left)
}

/// Whether the unknowns, coarsest first, can add up to `sum`. It recurses once for each stride.
fn may_sum_to(unknowns: &[Unknown], sum: isize, cases_left: &mut usize) -> bool {
    let Some((coarsest, finer)) = unknowns.split_first() else { return sum == 0 };
    let least_finer: isize = finer.iter().map(|it| it.stride * it.low).sum();
    let most_finer: isize = finer.iter().map(|it| it.stride * it.high).sum();

    // Only these values leave a rest that the finer strides can reach. The first rounds up.
    let from = coarsest.low.max(-(most_finer - sum).div_euclid(coarsest.stride));
    let to = coarsest.high.min((sum - least_finer).div_euclid(coarsest.stride));
    (from..=to).any(|index| {
        *cases_left = cases_left.saturating_sub(1);
        *cases_left == 0 || may_sum_to(finer, sum - index * coarsest.stride, cases_left)
    })
}

#[cfg(test)]
mod tests {
    use tuck_ir::Region;

    use super::*;

    #[test]
    fn opposite_corners_overlap_only_past_the_middle() {
        let square = View::dense(&[10, 10]);
        let corners_meet = |side: usize| {
            let top_left = square.region(&Region(vec![0..side, 0..side]));
            let bottom_right = square.region(&Region(vec![10 - side..10, 10 - side..10]));
            may_overlap(&top_left, &bottom_right)
        };
        assert_eq!([4, 5, 6].map(corners_meet), [false, false, true]);
    }

    #[test]
    fn interleaved_views_are_apart() {
        let rows = View::dense(&[500, 12]);
        let even_columns = rows.stepped(1, 0, 6, 2);
        let odd_columns_backwards = rows.stepped(1, 11, 6, -2);
        assert!(!may_overlap(&even_columns, &odd_columns_backwards));

        let left = rows.stepped(1, 0, 4, 1);
        let right_transposed = rows.stepped(1, 4, 8, 1).permuted(&[1, 0]);
        assert!(!may_overlap(&left, &right_transposed));

        let columns_1_4_7 = rows.stepped(1, 1, 3, 3);
        assert!(may_overlap(&even_columns, &columns_1_4_7));
    }
}
