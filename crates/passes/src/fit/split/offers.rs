//! Listing the splits that could help.
//!
//! A recipe names a last node, an axis, a size of piece and a treatment of halos. Each recipe is
//! estimated in one walk backwards from its last node, which gives every place where its stretch
//! could usefully start.

use tuck_config::options::Move;
use tuck_ir::Value;
use tuck_ops::{Along, Oracle};

use super::estimate::{AddedNode, Estimator, SplitEstimate};
use super::recipe::{Halo, Sliding, SplitRecipe};
use crate::fit::baseline::Baseline;
use crate::fit::context::{Context, SearchLimit};
use crate::fit::cost::Cost;

/// The most nodes of the arena in one stretch.
const MAX_LENGTH: usize = 192;
/// The most such nodes that are estimated for all recipes together. A large graph gets shorter
/// stretches.
const MAX_ESTIMATED: usize = 6_000_000;
/// Pieces are tried at a third of the peak, and at this many halvings of that.
const HALVINGS: u32 = 10;

/// A recipe, and the places where a stretch of it could usefully start.
pub(super) struct Offer {
    pub(super) recipe: SplitRecipe,
    pub(super) starts: Vec<OfferedStart>,
}

pub(super) struct OfferedStart {
    pub(super) first: Value,
    pub(super) estimate: SplitEstimate,
}

/// The splits that an allowance covers, and that would lower the live bytes at some node. They come
/// in the order of their last nodes.
pub(super) fn find_offers(
    context: &Context<'_>,
    baseline: &Baseline,
    allowance: Cost,
) -> Vec<Offer> {
    let peak = baseline.peak();
    let halvings = (0..=HALVINGS).map(|halvings| (peak / 3) >> halvings);
    let sizes: Vec<usize> = halvings.filter(|&bytes| bytes > 0).collect();
    let halos: &[Halo] = if context.asked.allows(Move::Recompute) {
        &[Halo::Keep, Halo::Recompute]
    } else {
        &[Halo::Keep]
    };
    let ends = possible_ends(baseline);
    let recipe_count = ends.len() * sizes.len() * halos.len();
    let max_length = (MAX_ESTIMATED / recipe_count.max(1)).min(MAX_LENGTH);
    let finder = OfferFinder { context, baseline, peak, allowance, max_length };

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
                let mut estimator = Estimator::new(baseline, &context.asked, recipe);
                let starts = finder.useful_starts(&mut estimator, recipe);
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

/// Each node that a stretch could end at, with each axis that it can be cut along.
fn possible_ends(baseline: &Baseline) -> Vec<(Value, Along)> {
    let mut ends = Vec::new();
    for last in baseline.graph().values() {
        // Fetching in pieces saves nothing unless they are read in the same turns.
        if baseline.is_fixed_weight(last) || baseline.is_fetch(last) {
            continue;
        }
        let meaning = baseline.meaning(last);
        for along in (0..meaning.result.rank()).map(Along::Axis).chain([Along::Sum]) {
            if meaning.index_map.divisible(along, &meaning.result).is_some() {
                ends.push((last, along));
            }
        }
    }
    ends
}

struct OfferFinder<'a> {
    context: &'a Context<'a>,
    baseline: &'a Baseline,
    peak: usize,
    allowance: Cost,
    max_length: usize,
}

impl OfferFinder<'_> {
    /// Extends a stretch backwards for as long as that could pay, and notes each start at which it
    /// is expected to need less than its nodes do now.
    fn useful_starts(
        &self,
        estimator: &mut Estimator<'_>,
        recipe: SplitRecipe,
    ) -> Vec<OfferedStart> {
        let baseline = self.baseline;
        // Whatever is alive after the stretch is alive in its last turn too.
        let room_inside = self.peak.saturating_sub(baseline.carried_after(recipe.last)) as f64;
        let mut starts = Vec::new();
        let mut length = 0;
        let mut unsplit_peak = 0;
        for first in recipe.nodes_backwards() {
            let is_tiled = match estimator.extend(first) {
                AddedNode::Tiled(_) => true,
                // The last node sets the pace of the turns, so it must be cut.
                AddedNode::Whole if first != recipe.last => false,
                AddedNode::Whole | AddedNode::Impossible => break,
            };
            let estimate = estimator.estimate(first);
            let is_affordable = (self.allowance - estimate.cost).is_in_credit();
            if estimator.inner_bytes() > room_inside || !is_affordable {
                break;
            }
            length += usize::from(baseline.is_in_arena(first));
            if length > self.max_length {
                self.context.cut_short_by(SearchLimit::SplitLength);
                break;
            }

            unsplit_peak = unsplit_peak.max(baseline.live[first]);
            // Without a halo, the recipe that computes halos again is the same as that which keeps
            // them.
            let is_distinct = recipe.halo == Halo::Keep || estimator.has_halo();
            if is_tiled && is_distinct && estimate.peak(Sliding::Assumed) < unsplit_peak {
                starts.push(OfferedStart { first, estimate });
            }
        }
        starts
    }
}
