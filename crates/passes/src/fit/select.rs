//! Choosing the splits that keep every node within a target, for the least time.
//!
//! Splits are stretches of one schedule, so the best set is a shortest path through it.

use tuck_config::options::Move;
use tuck_ir::{StorageKind, Value};
use tuck_ops::{Along, Oracle};

use super::Fitting;
use super::base::Base;
use super::estimate::{Halo, Price, Recipe, Split, Sweep};

/// The most nodes in a stretch, and the most that all sweeps take together.
const MAX_LENGTH: usize = 192;
const MAX_SWEPT: usize = 6_000_000;
/// Pieces are tried at a third of the peak, and at this many halvings of that.
const HALVINGS: u32 = 10;
/// Added arithmetic counts this many times over, besides its time.
pub(super) const ARITHMETIC_WEIGHT: f64 = 3.0;

/// Whether the packer is expected to slide results into the bytes that finished operands leave.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sliding {
    Assumed,
    Doubted,
}

/// The arithmetic and the time that splits may add.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub(super) flops: f64,
    pub(super) time: f64,
}

/// The splits that would lower some node's peak.
pub(super) struct Menu<'a> {
    oracle: &'a dyn Oracle,
    base: &'a Base,
    /// In the order of their last nodes.
    offers: Vec<(Recipe, Vec<(Value, Price)>)>,
}

fn recipes<'a>(
    base: &'a Base,
    asked: &'a Fitting<'_>,
    peak: usize,
) -> impl Iterator<Item = Recipe> + 'a {
    let halos: &[Halo] = if asked.options.moves.contains(&Move::Recompute) {
        &[Halo::Keep, Halo::Recompute]
    } else {
        &[Halo::Keep]
    };
    // Fetching in pieces saves nothing unless they are read in the same turns.
    let may_end = |&last: &Value| {
        (base.plan.kind(last) != StorageKind::Weights || base.plan.is_update(last))
            && !base.meaning(last).fetches(0)
    };
    base.graph().values().filter(may_end).flat_map(move |last| {
        let meaning = base.meaning(last);
        let axes = (0..meaning.result.rank())
            .map(Along::Axis)
            .chain([Along::Sum])
            .filter(|&along| meaning.index_map.divisible(along, &meaning.result).is_some());
        let sizes = move |along| {
            (0..=HALVINGS)
                .map(move |halvings| (along, (peak / 3) >> halvings))
                .filter(|size| size.1 > 0)
        };
        axes.flat_map(sizes).flat_map(move |(along, piece_bytes)| {
            halos.iter().map(move |&halo| Recipe { last, along, piece_bytes, halo })
        })
    })
}

impl<'a> Menu<'a> {
    pub(super) fn of(oracle: &'a dyn Oracle, base: &'a Base, asked: &Fitting<'_>) -> Self {
        let peak = base.live.iter().copied().max().unwrap_or(0);
        let length = (MAX_SWEPT / recipes(base, asked, peak).count().max(1)).min(MAX_LENGTH);
        let most_flops = base.flops() * asked.options.extra_flops as f64 / 100.0;
        let offer = |recipe: Recipe| {
            oracle.poll();
            let (mut sweep, mut starts, mut highest) =
                (Sweep::new(base, asked, recipe), Vec::new(), 0);
            let nodes = (0..=recipe.last.index()).rev().map(Value::at);
            let mut taken = 0;
            for first in nodes {
                let Ok(stride) = sweep.take(first) else { break };
                let price = sweep.price(first);
                taken += usize::from(base.plan.kind(first) == StorageKind::Arena);
                highest = highest.max(base.live[first]);
                if taken > length
                    || sweep.floor() > peak as f64
                    || price.flops > most_flops
                    || stride.is_none() && first == recipe.last
                {
                    break;
                }
                // Without a halo to compute again, the two recipes are one.
                let is_distinct = recipe.halo == Halo::Keep || sweep.has_halo;
                starts.extend(
                    (stride.is_some() && is_distinct && price.peaks[0] < highest)
                        .then_some((first, price)),
                );
            }
            (!starts.is_empty()).then_some((recipe, starts))
        };
        Self {
            oracle,
            base,
            offers: recipes(base, asked, peak)
                .filter(|_| length > 0 && asked.options.moves.contains(&Move::Split))
                .filter_map(offer)
                .collect(),
        }
    }

    /// The lowest target, to within a percent, that some set of splits is expected to meet.
    pub(super) fn lowest_target(&self, sliding: Sliding, allowance: Allowance) -> usize {
        let (mut missed, mut met) = (0, self.base.live.iter().copied().max().unwrap_or(0));
        while met - missed > 1 + met / 100 {
            let middle = missed.midpoint(met);
            *(if self.select(middle, sliding, allowance).is_some() {
                &mut met
            } else {
                &mut missed
            }) = middle;
        }
        met
    }

    /// The cheapest splits that are expected to keep every node within `target`, if the allowance
    /// covers them.
    pub(super) fn select(
        &self,
        target: usize,
        sliding: Sliding,
        allowance: Allowance,
    ) -> Option<Vec<Split>> {
        self.cheapest(target, sliding, allowance).map(|(splits, _)| splits)
    }

    /// As [`Menu::select`], with what the splits cost.
    pub(super) fn cheapest(
        &self,
        target: usize,
        sliding: Sliding,
        allowance: Allowance,
    ) -> Option<(Vec<Split>, f64)> {
        // For each number of nodes done: the least cost, and the split that ends there.
        let mut best: Vec<(f64, Option<(Split, &Price)>)> = vec![(0.0, None)];
        let mut offers = self.offers.iter().peekable();
        for value in self.base.graph().values() {
            self.oracle.poll();
            // A node that does no work holds no more than the splits on either side of it count.
            let fits = self.base.live[value] <= target
                || !self.base.plan.does_work(value)
                    && self.base.carried[value.index() + 1] <= target;
            let mut here = (if fits { best[value].0 } else { f64::INFINITY }, None);
            while let Some((recipe, starts)) = offers.next_if(|offer| offer.0.last == value) {
                for (first, price) in
                    starts.iter().filter(|start| start.1.peaks[sliding as usize] <= target)
                {
                    let cost = best[*first].0 + price.time + ARITHMETIC_WEIGHT * price.flops;
                    if cost < here.0 {
                        here = (cost, Some((Split { first: *first, recipe: *recipe }, price)));
                    }
                }
            }
            best.push(here);
        }
        let (mut done, mut splits, mut left) = (best.len() - 1, Vec::new(), allowance);
        let is_met = best[done].0.is_finite();
        while is_met && done > 0 {
            done = best[done].1.map_or(done - 1, |(split, price)| {
                left = Allowance { flops: left.flops - price.flops, time: left.time - price.time };
                splits.push(split);
                split.first.index()
            });
        }
        splits.reverse();
        (is_met && left.flops >= 0.0 && left.time >= 0.0)
            .then_some((splits, best[best.len() - 1].0))
    }
}
