//! A strided view as a few contiguous ranges.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use tuck_ir::View;

/// The most runs that a view is divided into.
pub const MAX_RUNS: usize = 8;

/// Ranges of elements that cover a view, in rising order.
///
/// The first two columns of a 3 × 4 matrix are `0..2`, `4..6` and `8..10`. Where an exact answer
/// would take too many ranges, they cover some of the gaps too.
pub fn runs(view: &View) -> SmallVec<[Range<usize>; 2]> {
    let span = view.span();
    if span.is_empty() {
        return SmallVec::new();
    }

    if view.is_dense() {
        return smallvec![span.start as usize..span.end as usize];
    }

    // Start from one run over the whole span, and divide it along each axis, outermost first.
    let mut starts: SmallVec<[usize; MAX_RUNS]> = smallvec![span.start as usize];
    let mut length = span.len();
    for (extent, stride) in view.by_stride().into_iter().rev() {
        if stride == 0 {
            continue;
        }
        let inner_length = length - stride * (extent - 1);
        let leaves_gaps = inner_length < stride;
        if !leaves_gaps || starts.len() * extent > MAX_RUNS {
            break;
        }
        let divided = |&start: &usize| (0..extent).map(move |index| start + index * stride);
        starts = starts.iter().flat_map(divided).collect();
        length = inner_length;
    }
    starts.into_iter().map(|start| start..start + length).collect()
}
