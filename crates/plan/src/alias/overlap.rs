//! Whether two views of one buffer share an element. The checker has a test of its own.

use smallvec::SmallVec;
use tuck_ir::View;

/// The most cases tried before the views are taken to overlap.
const MAX_CASES: usize = 1024;

/// The difference of the two views' indices on the axes of one stride lies from `low` to `high`.
#[derive(Clone, Copy)]
struct Term {
    stride: isize,
    low: isize,
    high: isize,
}

/// Exact for boxes and strides; true when unsure.
pub(crate) fn may_overlap(a: &View, b: &View) -> bool {
    let (first, second) = (a.span(), b.span());
    if first.start.max(second.start) >= first.end.min(second.end) {
        return false;
    }
    let mut terms: SmallVec<[Term; 8]> = SmallVec::new();
    for (view, sign) in [(a, 1), (b, -1)] {
        for (extent, stride) in view.by_stride().into_iter().filter(|axis| axis.1 > 0) {
            let reach = sign * (extent as isize - 1);
            terms.push(Term { stride: stride as isize, low: reach.min(0), high: reach.max(0) });
        }
    }
    terms.sort_by_key(|term| -term.stride);
    terms.dedup_by(|next, kept| {
        if next.stride == kept.stride {
            (kept.low, kept.high) = (kept.low + next.low, kept.high + next.high);
        }
        next.stride == kept.stride
    });
    solvable(&terms, second.start - first.start, &mut { MAX_CASES })
}

fn solvable(terms: &[Term], gap: isize, cases: &mut usize) -> bool {
    let Some((term, finer)) = terms.split_first() else { return gap == 0 };
    let (low, high) = finer.iter().fold((0, 0), |(low, high), term| {
        (low + term.stride * term.low, high + term.stride * term.high)
    });
    let from = term.low.max(-(high - gap).div_euclid(term.stride));
    (from..=term.high.min((gap - low).div_euclid(term.stride))).any(|index| {
        *cases = cases.saturating_sub(1);
        *cases == 0 || solvable(finer, gap - index * term.stride, cases)
    })
}

#[cfg(test)]
mod tests {
    use tuck_ir::Region;

    use super::*;

    #[test]
    fn opposite_corners_overlap_only_past_the_middle() {
        let square = View::dense(&[10, 10]);
        let meet = |k: usize| {
            may_overlap(
                &square.region(&Region(vec![0..k, 0..k])),
                &square.region(&Region(vec![10 - k..10, 10 - k..10])),
            )
        };
        assert_eq!([4, 5, 6].map(meet), [false, false, true]);
    }

    #[test]
    fn interleaved_views_are_apart() {
        let rows = View::dense(&[500, 12]);
        assert!(!may_overlap(&rows.stepped(1, 0, 6, 2), &rows.stepped(1, 11, 6, -2)));
        assert!(!may_overlap(
            &rows.stepped(1, 0, 4, 1),
            &rows.stepped(1, 4, 8, 1).permuted(&[1, 0])
        ));
        assert!(may_overlap(&rows.stepped(1, 0, 6, 2), &rows.stepped(1, 1, 3, 3)));
    }
}
