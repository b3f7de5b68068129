//! Carrying shares through views, and dividing a tensor among those that claim parts of it.

use std::collections::BTreeMap;

use tuck_ir::{Region, Share, View};
use tuck_ops::Unwinding;

/// Shares of a value, by its row-major positions. They may leave some of it out.
pub(super) type Shares = Vec<Share>;

pub(super) fn share(tile: usize, elements: View) -> Share {
    Share { tile, elements: elements.coalesced(), padding: 0 }
}

pub(super) fn elements(shares: &[Share]) -> usize {
    shares.iter().map(|share| share.elements.elements()).sum()
}

/// How many elements each tile holds.
pub(super) fn loads(shares: &[Share]) -> BTreeMap<usize, usize> {
    let mut loads = BTreeMap::new();
    shares
        .iter()
        .for_each(|share| *loads.entry(share.tile).or_default() += share.elements.elements());
    loads
}

/// The shares of a view's positions, given those of what it is a view of.
pub(super) fn pulled(shares: &[Share], view: &View) -> Shares {
    let mut pulled = Vec::new();
    for Share { tile, elements, padding } in shares {
        // A share that is taken as it is keeps its order and its padding.
        let is_whole = |own: &View| view.is_dense() && own.elements() == elements.elements();
        pulled.extend(view.overlaps(elements).into_iter().map(|overlap| Share {
            padding: if is_whole(&overlap.own) { *padding } else { 0 },
            ..share(*tile, overlap.own)
        }));
    }
    pulled
}

/// The shares of a view's elements, given those of its positions. The view must not repeat.
pub(super) fn pushed(shares: &[Share], view: &View) -> Shares {
    if view.is_dense() {
        let shifted = |share: &Share| Share {
            elements: share.elements.shifted(view.offset()),
            ..share.clone()
        };
        return shares.iter().map(shifted).collect();
    }
    let (view, mut pushed) = (view.coalesced(), Vec::new());
    for Share { tile, elements, padding } in shares {
        let mut regions = elements.regions(&view.shape());
        regions.sort_by_cached_key(|region| {
            region.0.iter().map(|range| range.start).collect::<Vec<_>>()
        });
        pushed.extend(regions.iter().map(|region| share(*tile, view.region(region))));
        pushed.last_mut().into_iter().for_each(|last| last.padding += padding);
    }
    pushed
}

/// The shares of an operand, given those of the result. A broadcast axis gives its index 0.
pub(super) fn unwound(shares: &[Share], step: &Unwinding) -> Shares {
    match step {
        Unwinding::Same => shares.into(),
        Unwinding::Fills(view) => pulled(shares, view),
        Unwinding::Selects(view) => {
            let once = view.unbroadcast();
            pushed(
                &pulled(shares, &View::dense(&view.shape()).region(&Region::whole(&once.shape()))),
                &once,
            )
        }
    }
}

/// The positions below `end` that a view, which must not repeat, leaves out.
fn complement(view: &View, end: usize) -> Vec<View> {
    let (span, axes) = (view.span(), view.by_stride());
    let run = |start: isize, end: isize| View::new(start, [((end - start).max(0) as usize, 1)]);
    let (mut gaps, mut block) = (vec![run(0, span.start), run(span.end, end as isize)], 1);
    for (level, &(extent, stride)) in axes.iter().enumerate() {
        let outer =
            axes[level + 1..].iter().rev().map(|&(extent, stride)| (extent, stride as isize));
        let between = [(extent - 1, stride as isize), (stride.saturating_sub(block), 1)];
        gaps.push(View::new(span.start + block as isize, outer.chain(between)));
        block += (extent - 1) * stride;
    }
    gaps.retain(|gap| gap.elements() > 0);
    gaps
}

/// The elements of a tensor that have no tile yet.
#[derive(Clone)]
pub(super) struct Unclaimed {
    free: Vec<View>,
    total: usize,
}

impl Unclaimed {
    pub(super) fn all(total: usize) -> Self {
        Self { free: Vec::from_iter((total > 0).then(|| View::dense(&[total]))), total }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.free.is_empty()
    }

    /// How many of a view's elements are unclaimed.
    pub(super) fn count(&self, view: &View) -> usize {
        self.free
            .iter()
            .flat_map(|free| view.overlaps(free))
            .map(|overlap| overlap.own.elements())
            .sum()
    }

    /// Claims the elements of `cover`, and gives the parts of the shares, which hold just those,
    /// that were unclaimed.
    pub(super) fn claim(&mut self, cover: &[View], shares: Shares) -> Shares {
        let is_free = cover.iter().all(|view| self.count(view) == view.elements());
        let claimed = if is_free { shares } else { self.parts_of(&shares) };
        for taken in cover {
            let rest = complement(taken, self.total);
            let without = |free: View| match free.overlaps(taken).is_empty() {
                true => vec![free],
                false => rest
                    .iter()
                    .flat_map(|gap| free.overlaps(gap))
                    .map(|part| part.elements.coalesced())
                    .collect(),
            };
            self.free = std::mem::take(&mut self.free).into_iter().flat_map(without).collect();
        }
        claimed
    }

    /// The unclaimed parts of some shares.
    pub(super) fn parts_of(&self, shares: &[Share]) -> Shares {
        let parts = |own: &Share| {
            let overlaps = self.free.iter().flat_map(|free| own.elements.overlaps(free));
            overlaps.map(|overlap| share(own.tile, overlap.elements)).collect::<Vec<_>>()
        };
        shares.iter().flat_map(parts).collect()
    }
}

/// The length of the runs that shares keep a last axis of this extent in. It divides the extent.
pub(super) fn run_length(shares: &[Share], extent: usize) -> usize {
    let gcd = |mut a: usize, mut b: usize| {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    shares.iter().map(|share| share.elements.coalesced()).fold(extent, |run, view| {
        let (inner, outer) = match view.axes() {
            [outer @ .., (length, 1)] => (*length, outer),
            axes => (1, axes),
        };
        let strides = outer.iter().map(|axis| axis.1.unsigned_abs());
        strides.chain([inner, view.offset() as usize]).fold(run, gcd)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_takes_only_what_is_left() {
        let (tensor, mut unclaimed) = (View::dense(&[4, 6]), Unclaimed::all(24));
        let mut claim = |view: View| {
            elements(&unclaimed.claim(std::slice::from_ref(&view), vec![share(0, view.clone())]))
        };
        assert_eq!(claim(tensor.stepped(1, 4, 3, -2)), 12);
        assert_eq!(claim(tensor.region(&Region(vec![1..3, 1..5]))), 4);
        assert_eq!(claim(tensor.clone()), 8);
        assert!(unclaimed.is_empty());
    }
}
