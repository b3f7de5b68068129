//! Listing the splits that could help.
//!
//! A recipe names a last node, an axis, a size of piece and a treatment of halos. Each recipe is
//! estimated in one walk backwards from its last node, which gives every place where its stretch
//! could usefully start.

use tuck_config::options::Move;
use tuck_ir::Value;
use tuck_ops::{Along, Oracle};

use super::estimate::{AddedNode, DemandTable, Estimator};
use super::recipe::{Halo, Outlook, SplitEstimate, SplitRecipe};
use crate::fit::baseline::Baseline;
use crate::fit::context::{Context, SearchLimit};
use crate::fit::cost::Cost;

/// The most nodes of the arena in one stretch.
pub(super) const LONG_STRETCH: usize = 192;
/// The most in a stretch with a wide end. Such a stretch is only of use where a long one won't do.
pub(super) const SHORT_STRETCH: usize = 24;
/// The most such nodes that are estimated for one list of ends. A large graph gets shorter
/// stretches.
const MAX_ESTIMATED: usize = 3_000_000;
/// Pieces are tried at a third of the peak, and at this many halvings of that.
const HALVINGS: u32 = 10;
/// An end is narrow if no end within this many on either side leaves fewer bytes alive.
const NARROW_REACH: usize = 2;

/// A recipe, and the places where a stretch of it could usefully start.
pub(super) struct Offer {
    pub(super) recipe: SplitRecipe,
    pub(super) starts: Vec<OfferedStart>,
}

pub(super) struct OfferedStart {
    pub(super) first: Value,
    /// The axis along which that node is cut.
    pub(super) along: Along,
    pub(super) estimate: SplitEstimate,
    /// What measuring has shown the estimate to be short by.
    pub(super) error: isize,
    /// Whether that was measured for this very split.
    pub(super) is_measured: bool,
}

impl OfferedStart {
    /// The most bytes that are expected to be alive while the stretch runs.
    pub(super) fn peak(&self, outlook: Outlook) -> usize {
        let sliding = self.estimate.peak_if_sliding.saturating_add_signed(self.error);
        match outlook {
            Outlook::Sliding => sliding,
            Outlook::Rigid => {
                self.estimate.peak_if_rigid.saturating_add_signed(self.error.min(0)).max(sliding)
            }
            Outlook::CutAgain => sliding.saturating_sub(self.estimate.second_cut_saving),
        }
    }
}

/// The nodes that a stretch could end at.
pub(super) struct Ends {
    /// Those after which few bytes are alive. Most good splits end at one.
    pub(super) narrow: Vec<Value>,
    pub(super) wide: Vec<Value>,
}

impl Ends {
    pub(super) fn of(baseline: &Baseline) -> Self {
        let can_end = |&last: &Value| {
            let node = &baseline.graph()[last];
            // A stretch that ends in a view of all of a value is as good as one that ends before it.
            let is_full_view = baseline.is_view(last)
                && baseline.is_in_arena(last)
                && baseline.bytes(last) == baseline.bytes(node.operands[0]);
            // Fetching in pieces saves nothing unless they are read in the same turns.
            !(node.op.is_source()
                || is_full_view
                || baseline.is_fixed_weight(last)
                || baseline.is_fetch(last))
        };
        let all: Vec<Value> = baseline.graph().values().filter(can_end).collect();

        let mut ends = Self { narrow: Vec::new(), wide: Vec::new() };
        for (index, &last) in all.iter().enumerate() {
            let near = index.saturating_sub(NARROW_REACH)..all.len().min(index + NARROW_REACH + 1);
            let is_no_narrower =
                |&other: &Value| baseline.carried_after(other) >= baseline.carried_after(last);
            let list = if all[near].iter().all(is_no_narrower) {
                &mut ends.narrow
            } else {
                &mut ends.wide
            };
            list.push(last);
        }
        ends
    }
}

pub(super) struct OfferFinder<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) baseline: &'a Baseline,
    /// No split is wanted whose peak is as high as this.
    pub(super) ceiling: usize,
    pub(super) allowance: Cost,
    pub(super) max_length: usize,
}

impl OfferFinder<'_> {
    /// The splits that end at one of `lasts`.
    pub(super) fn find(mut self, lasts: &[Value]) -> Vec<Offer> {
        let Self { context, baseline, ceiling, .. } = self;
        let third = baseline.peak() / 3;
        let halvings = (0..=HALVINGS).map(|halvings| third >> halvings);
        let sizes: Vec<usize> = halvings.filter(|bytes| (1..ceiling).contains(bytes)).collect();
        let halos: &[Halo] = if context.asked.allows(Move::Recompute) {
            &[Halo::Keep, Halo::Recompute]
        } else {
            &[Halo::Keep]
        };
        let ends = self.axes_of_ends(lasts);
        let recipe_count = ends.len() * sizes.len() * halos.len();
        self.max_length = self.max_length.min(MAX_ESTIMATED / recipe_count.max(1));

        let mut table = DemandTable::for_baseline(baseline);
        let mut offers = Vec::new();
        for (last, along) in ends {
            context.oracle.poll();
            // For each treatment of halos, the largest size of piece that is still worth a walk.
            let mut next_sizes = [usize::MAX; 2];
            for &piece_bytes in &sizes {
                for &halo in halos {
                    if piece_bytes > next_sizes[halo as usize] {
                        continue;
                    }
                    let recipe = SplitRecipe { last, along, piece_bytes, halo };
                    let mut estimator =
                        Estimator::new(baseline, &context.asked, recipe, &mut table);
                    let starts = self.useful_starts(&mut estimator, recipe);
                    if !starts.is_empty() {
                        offers.push(Offer { recipe, starts });
                    }
                    next_sizes[halo as usize] = estimator.next_distinct_size();
                    // Without a halo, there is nothing to compute again.
                    if !estimator.has_halo() {
                        break;
                    }
                }
            }
        }
        offers
    }

    /// Each of `lasts` that is below the ceiling, with each axis that it can be cut along.
    fn axes_of_ends(&self, lasts: &[Value]) -> Vec<(Value, Along)> {
        let mut ends = Vec::new();
        for &last in lasts.iter().filter(|&&last| self.baseline.carried_after(last) < self.ceiling)
        {
            let meaning = self.baseline.meaning(last);
            for along in (0..meaning.result.rank()).map(Along::Axis).chain([Along::Sum]) {
                if meaning.index_map.divisible(along, &meaning.result).is_some() {
                    ends.push((last, along));
                }
            }
        }
        ends
    }

    /// Extends a stretch backwards for as long as that could pay, and notes each start at which it
    /// is expected to need less than its nodes do now.
    fn useful_starts(
        &self,
        estimator: &mut Estimator<'_>,
        recipe: SplitRecipe,
    ) -> Vec<OfferedStart> {
        let baseline = self.baseline;
        // Most of what is alive after the stretch is alive while its halos are.
        let room_inside = self.ceiling - baseline.carried_after(recipe.last) / 2;
        let mut starts = Vec::new();
        let mut length = 0;
        let mut unsplit_peak = 0;
        for first in recipe.nodes_backwards() {
            let tiling = match estimator.extend(first) {
                AddedNode::Tiled(tiling) => Some(tiling),
                // The last node sets the pace of the turns, so it must be cut.
                AddedNode::Whole if first != recipe.last => None,
                AddedNode::Whole | AddedNode::Impossible => break,
            };
            if baseline.is_fixed_weight(first) {
                continue;
            }
            let is_affordable = (self.allowance - estimator.cost()).is_in_credit();
            if !is_affordable || estimator.least_inner_bytes() > room_inside {
                break;
            }
            length += usize::from(baseline.is_in_arena(first));
            if length > self.max_length {
                if self.max_length != SHORT_STRETCH {
                    self.context.cut_short_by(SearchLimit::SplitLength);
                }
                break;
            }

            unsplit_peak = unsplit_peak.max(baseline.live[first]);
            // Without a halo, the recipe that computes halos again is the same as that which keeps
            // them.
            let is_distinct = recipe.halo == Halo::Keep || estimator.has_halo();
            if let Some(tiling) = tiling
                && is_distinct
                && baseline.carried_before(first) < self.ceiling
            {
                let estimate = estimator.estimate(first);
                let along = tiling.along;
                let start = OfferedStart { first, along, estimate, error: 0, is_measured: false };
                if start.peak(Outlook::CutAgain) < unsplit_peak.min(self.ceiling) {
                    starts.push(start);
                }
            }
        }
        starts
    }
}
