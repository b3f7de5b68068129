//! Evictions: ways not to keep a value in the arena while it waits for a late reader.
//!
//! A register allocator has the same two choices. It can rematerialise the value, which the options
//! call `recompute`, or it can spill it, which they call `offload`.
//!
//! - [`recompute`] rematerialises a few large values, each judged alone.
//! - [`checkpoint`] rematerialises many values that are all alive across one point, as the
//!   activations of a training step are.
//! - [`spill`] stores a few large values in remote memory.
//!
//! The first two only choose what runs again. [`rerun`] edits the graph for both. It also computes
//! the [`statistics`] of a long norm apart, so that the norm's data needn't wait for them.

mod checkpoint;
mod recompute;
mod rerun;
mod spill;
mod statistics;

use tuck_config::options::Move;
use tuck_ops::{Checked, Oracle};
use tuck_program::RemoteUse;

pub(super) use self::checkpoint::Checkpointing;
use self::rerun::Recomputation;
use self::spill::Spill;
use super::baseline::Baseline;
use super::context::Context;
use super::cost::Cost;
use super::problem::Fitted;

/// One edit of a baseline, which evicts one value or several.
#[derive(PartialEq)]
pub(super) enum Eviction {
    Recompute(Recomputation),
    Spill(Vec<Spill>),
}

impl Eviction {
    /// What it is expected to add to a run.
    pub(super) fn cost(&self) -> Cost {
        match self {
            Self::Recompute(recomputation) => {
                Cost { flops: recomputation.flops, time: recomputation.time }
            }
            Self::Spill(spills) => {
                Cost { flops: 0.0, time: spills.iter().map(|spill| spill.time).sum() }
            }
        }
    }

    /// What it has really added, given the baselines `before` and `after` it. That can be less than
    /// expected, since a first computation goes if nothing reads it any longer.
    pub(super) fn measured_cost(&self, before: &Baseline, after: &Baseline) -> Cost {
        let flops = after.flops() - before.flops();
        match self {
            Self::Recompute(_) => {
                Cost { flops, time: after.compute_time() - before.compute_time() }
            }
            Self::Spill(_) => Cost { flops, time: self.cost().time },
        }
    }

    /// The baseline's graph with this edit.
    pub(super) fn apply(&self, oracle: &dyn Oracle, baseline: &Baseline) -> Checked<Fitted> {
        match self {
            Self::Recompute(recomputation) => recomputation.apply(oracle, baseline),
            Self::Spill(spills) => spill::apply(oracle, baseline, spills),
        }
    }
}

/// The evictions of values that are large beside an `arena` of this size. They come in series, each
/// of which goes from evicting the most to the least.
pub(super) fn of_large_values(
    context: &Context<'_>,
    baseline: &Baseline,
    arena: usize,
    allowance: Cost,
) -> Checked<Vec<Vec<Eviction>>> {
    let Context { oracle, asked, .. } = context;
    let mut series = Vec::new();
    // With less than nothing to spare, not even an op without arithmetic runs again.
    let spare_flops = if asked.allows(Move::Recompute) { allowance.flops } else { -1.0 };
    if asked.allows(Move::Recompute) {
        let recomputations = recompute::candidates(baseline, arena, spare_flops);
        let combined = batches(&recomputations).map(Recomputation::combined);
        series.push(combined.map(Eviction::Recompute).collect());
    }
    if asked.allows(Move::Split)
        && let Some(norms) = recompute::of_long_norms(baseline, arena, spare_flops)
    {
        let mut edits = recompute::candidates(baseline, arena, spare_flops - norms.flops);
        edits.push(norms.clone());
        let mut edits = vec![Recomputation::combined(&edits), norms];
        edits.dedup();
        series.push(edits.into_iter().map(Eviction::Recompute).collect());
    }
    if asked.allows(Move::Offload) {
        let used = RemoteUse::of(oracle, &baseline.plan)?.bytes;
        let room = asked.remote_memory.map_or(usize::MAX, |limit| limit.saturating_sub(used));
        // Steps that are a little below the arena count too, since they would be the next peak.
        let spills = spill::candidates(baseline, arena * 3 / 4, allowance.time, room);
        series.push(batches(&spills).map(|batch| Eviction::Spill(batch.to_vec())).collect());
    }
    Ok(series)
}

/// The search for checkpoints, if they could matter beside an `arena` of this size.
pub(super) fn checkpointing<'a>(
    context: &'a Context<'a>,
    baseline: &'a Baseline,
    arena: usize,
    allowance: Cost,
) -> Option<Checkpointing<'a>> {
    if !context.asked.allows(Move::Recompute) {
        return None;
    }
    let checkpointing = Checkpointing::of(context, baseline, allowance.flops);
    checkpointing.could_lower(arena).then_some(checkpointing)
}

/// All the candidates, then the first half, then the first alone. Measuring is too slow to try more.
fn batches<T>(candidates: &[T]) -> impl Iterator<Item = &[T]> {
    let count = candidates.len();
    let mut lengths = vec![count, count.div_ceil(2), count.min(1)];
    lengths.dedup();
    lengths.into_iter().filter(|&length| length > 0).map(|length| &candidates[..length])
}
