//! Dividing a tensor among those that claim parts of it. The first claim on an element wins.

use tuck_ir::{Share, View};

use super::shares::{Shares, share};

/// The elements of a tensor that nothing has claimed yet.
#[derive(Clone)]
pub(super) struct Unclaimed {
    /// No two of these overlap.
    free: Vec<View>,
    total: usize,
}

impl Unclaimed {
    /// All the elements of a tensor that has this many.
    pub(super) fn all(total: usize) -> Self {
        let free = if total > 0 { vec![View::dense(&[total])] } else { Vec::new() };
        Self { free, total }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.free.is_empty()
    }

    /// How many of a view's elements are unclaimed.
    pub(super) fn count_in(&self, view: &View) -> usize {
        let overlaps = self.free.iter().flat_map(|free| view.overlaps(free));
        overlaps.map(|overlap| overlap.own.elements()).sum()
    }

    /// The unclaimed parts of some shares.
    pub(super) fn parts_of(&self, shares: &[Share]) -> Shares {
        let mut parts = Vec::new();
        for whole in shares {
            for overlap in self.free.iter().flat_map(|free| whole.elements.overlaps(free)) {
                parts.push(share(whole.tile, overlap.elements));
            }
        }
        parts
    }

    /// Claims the elements of `cover` for `shares`, which hold just those elements. It gives the
    /// parts of the shares that no earlier claim has taken.
    pub(super) fn claim(&mut self, cover: &[View], shares: Shares) -> Shares {
        // Shares that needn't be cut keep their order and their padding.
        let is_all_free = cover.iter().all(|view| self.count_in(view) == view.elements());
        let claimed = if is_all_free { shares } else { self.parts_of(&shares) };
        self.remove(cover);
        claimed
    }

    /// Marks the elements of these views as claimed.
    pub(super) fn remove(&mut self, cover: &[View]) {
        for taken in cover {
            let gaps = complement(taken, self.total);
            for free in std::mem::take(&mut self.free) {
                if free.overlaps(taken).is_empty() {
                    self.free.push(free);
                } else {
                    let left_over = gaps.iter().flat_map(|gap| free.overlaps(gap));
                    self.free.extend(left_over.map(|part| part.elements.coalesced()));
                }
            }
        }
    }
}

/// The elements below `total` that a view, which must not repeat, leaves out.
///
/// They lie before it, after it, and along each axis between one index and the next.
fn complement(view: &View, total: usize) -> Vec<View> {
    let span = view.span();
    let run = |start: isize, end: isize| View::new(start, [((end - start).max(0) as usize, 1)]);
    let mut gaps = vec![run(0, span.start), run(span.end, total as isize)];

    let axes = view.by_stride();
    // How far the axes that are finer than the current one reach.
    let mut inner_span = 1;
    for (level, &(extent, stride)) in axes.iter().enumerate() {
        let coarser = axes[level + 1..].iter().rev();
        let coarser = coarser.map(|&(extent, stride)| (extent, stride as isize));
        let between_indices =
            [(extent - 1, stride as isize), (stride.saturating_sub(inner_span), 1)];
        gaps.push(View::new(span.start + inner_span as isize, coarser.chain(between_indices)));
        inner_span += (extent - 1) * stride;
    }
    gaps.retain(|gap| gap.elements() > 0);
    gaps
}

#[cfg(test)]
mod tests {
    use tuck_ir::Region;

    use super::*;
    use crate::layouts::shares::element_count;

    #[test]
    fn a_claim_takes_only_what_is_left() {
        let tensor = View::dense(&[4, 6]);
        let mut unclaimed = Unclaimed::all(24);
        let mut claim = |view: View| {
            let shares = vec![share(0, view.clone())];
            element_count(&unclaimed.claim(&[view], shares))
        };

        let even_columns = tensor.stepped(1, 4, 3, -2);
        let centre = tensor.region(&Region(vec![1..3, 1..5]));
        assert_eq!(claim(even_columns), 12);
        assert_eq!(claim(centre), 4);
        assert_eq!(claim(tensor), 8);
        assert!(unclaimed.is_empty());
    }
}
