//! Carrying shares through views.
//!
//! A view maps its own row-major **positions** to the **elements** of what it is a view of. If `y`
//! is `x[4:8]`, position 0 of `y` is element 4 of `x`. [`pull_back`] turns shares of `x` into
//! shares of `y`, and [`push_forward`] turns shares of `y` into shares of `x`.

use std::collections::BTreeMap;

use tuck_ir::{Region, Share, View};
use tuck_ops::Unwinding;

/// Shares of a value, by its row-major positions. They may leave some of it out.
pub(super) type Shares = Vec<Share>;

/// A share without padding.
pub(super) fn share(tile: usize, elements: View) -> Share {
    Share { tile, elements: elements.coalesced(), padding: 0 }
}

pub(super) fn element_count(shares: &[Share]) -> usize {
    shares.iter().map(|share| share.elements.elements()).sum()
}

/// How many elements each tile holds.
pub(super) fn elements_by_tile(shares: &[Share]) -> BTreeMap<usize, usize> {
    let mut counts = BTreeMap::new();
    for share in shares {
        *counts.entry(share.tile).or_default() += share.elements.elements();
    }
    counts
}

/// The shares of a view's positions, given those of what it is a view of.
pub(super) fn pull_back(shares: &[Share], view: &View) -> Shares {
    let mut pulled = Vec::new();
    for Share { tile, elements, padding } in shares {
        for overlap in view.overlaps(elements) {
            // A share that is taken as it is keeps its padding.
            let is_whole = view.is_dense() && overlap.own.elements() == elements.elements();
            let padding = if is_whole { *padding } else { 0 };
            pulled.push(Share { padding, ..share(*tile, overlap.own) });
        }
    }
    pulled
}

/// The shares of a view's elements, given those of its positions. The view must not repeat.
pub(super) fn push_forward(shares: &[Share], view: &View) -> Shares {
    if view.is_dense() {
        let shifted = |share: &Share| Share {
            elements: share.elements.shifted(view.offset()),
            ..share.clone()
        };
        return shares.iter().map(shifted).collect();
    }

    let view = view.coalesced();
    let mut pushed = Vec::new();
    for Share { tile, elements, padding } in shares {
        // The image of a box of positions is a view, so the share is cut into boxes.
        let mut regions = elements.regions(&view.shape());
        regions.sort_by_cached_key(first_corner);
        pushed.extend(regions.iter().map(|region| share(*tile, view.region(region))));
        if let Some(last) = pushed.last_mut() {
            last.padding += padding;
        }
    }
    pushed
}

fn first_corner(Region(ranges): &Region) -> Vec<usize> {
    ranges.iter().map(|range| range.start).collect()
}

/// The shares of an op's operand, given those of its result.
pub(super) fn unwind(shares: &[Share], unwinding: &Unwinding) -> Shares {
    match unwinding {
        Unwinding::Same => shares.into(),
        Unwinding::Fills(view) => pull_back(shares, view),
        Unwinding::Selects(view) => {
            // A broadcast shows an element many times. It goes where index 0 of that axis lies.
            let once = view.unbroadcast();
            let first_copy = View::dense(&view.shape()).region(&Region::whole(&once.shape()));
            push_forward(&pull_back(shares, &first_copy), &once)
        }
    }
}

/// The length of the runs in which shares keep the elements of a row together. It divides the row.
pub(super) fn run_length(shares: &[Share], row_length: usize) -> usize {
    // A run can't cross any place at which a share starts, ends or jumps.
    let mut run = row_length;
    for share in shares {
        let view = share.elements.coalesced();
        let (consecutive, outer_axes) = match view.axes() {
            [outer_axes @ .., (extent, 1)] => (*extent, outer_axes),
            axes => (1, axes),
        };
        for &(_, stride) in outer_axes {
            run = gcd(run, stride.unsigned_abs());
        }
        run = gcd(run, consecutive);
        run = gcd(run, view.offset() as usize);
    }
    run
}

fn gcd(mut a: usize, mut b: usize) -> usize {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
