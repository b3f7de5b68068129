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
//! The first two only choose what runs again. [`rerun`] edits the graph for both.

mod checkpoint;
mod recompute;
mod rerun;
mod spill;

use tuck_config::options::Move;
use tuck_ops::{Checked, Oracle};
use tuck_program::RemoteUse;

use self::rerun::Recomputation;
use self::spill::Spill;
use super::baseline::Baseline;
use super::cost::Cost;
use super::problem::{Fitted, Fitting};

/// One edit of a baseline, which evicts one value or several.
pub(super) enum Eviction {
    Recompute(Recomputation),
    Spill(Vec<Spill>),
}

impl Eviction {
    /// What it is expected to add to a run.
    pub(super) fn cost(&self) -> Cost {
        match self {
            Self::Recompute(recomputation) => {
                Cost { flops: recomputation.flops, time: recomputation.flops }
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
            Self::Recompute(_) => Cost { flops, time: flops },
            Self::Spill(_) => Cost { flops, time: self.cost().time },
        }
    }

    /// The baseline's graph with this edit.
    pub(super) fn apply(&self, oracle: &dyn Oracle, baseline: &Baseline) -> Checked<Fitted> {
        match self {
            Self::Recompute(recomputation) => Ok(recomputation.apply(oracle, baseline)),
            Self::Spill(spills) => spill::apply(oracle, baseline, spills),
        }
    }
}

/// The evictions of values that are large beside an `arena` of this size.
pub(super) fn of_large_values(
    oracle: &dyn Oracle,
    baseline: &Baseline,
    asked: &Fitting<'_>,
    arena: usize,
    allowance: Cost,
) -> Checked<Vec<Eviction>> {
    let mut evictions = Vec::new();
    if asked.allows(Move::Recompute) {
        let recomputations = recompute::candidates(baseline, arena, allowance.flops);
        for batch in batches(&recomputations) {
            evictions.push(Eviction::Recompute(Recomputation::combined(batch)));
        }
    }
    if asked.allows(Move::Offload) {
        let used = RemoteUse::of(oracle, &baseline.plan)?.bytes;
        let room = asked.remote_memory.map_or(usize::MAX, |limit| limit.saturating_sub(used));
        // Steps that are a little below the arena count too, since they would be the next peak.
        let spills = spill::candidates(baseline, arena * 3 / 4, allowance.time, room);
        for batch in batches(&spills) {
            evictions.push(Eviction::Spill(batch.to_vec()));
        }
    }
    Ok(evictions)
}

/// The choices of checkpoints that come nearest to these `fractions` of an `arena`.
pub(super) fn by_checkpoints(
    baseline: &Baseline,
    asked: &Fitting<'_>,
    arena: usize,
    fractions: [f64; 3],
    allowance: Cost,
) -> Vec<Eviction> {
    if !asked.allows(Move::Recompute) {
        return Vec::new();
    }
    let targets = fractions.map(|fraction| (arena as f64 * fraction) as usize);
    let choices = checkpoint::choices(baseline, arena, &targets, allowance.flops);
    choices.into_iter().map(Eviction::Recompute).collect()
}

/// The first candidate alone, then the first half, then all. Measuring is too slow to try more.
fn batches<T>(candidates: &[T]) -> Vec<&[T]> {
    if candidates.is_empty() {
        return Vec::new();
    }
    let mut lengths = vec![1, candidates.len().div_ceil(2), candidates.len()];
    lengths.dedup();
    lengths.into_iter().map(|length| &candidates[..length]).collect()
}
