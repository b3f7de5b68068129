//! Rematerialising one large value for its late readers.
//!
//! The value is dropped for the longest gap between two of its readers. One that many layers read,
//! as they may a bias or a mask, is dropped for every gap if it is cheap. To compute it again, some
//! earlier values must stay alive in its place. So that pays only if those are alive anyway, or are
//! much smaller.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use tuck_ir::{Diagnostic, Size, Value};

use super::rerun::{Recomputation, Rerun};
use super::statistics::LongNorm;
use crate::fit::baseline::Baseline;

/// The most ops that run again for one value.
const MAX_OPS: usize = 6;
/// A value is worth considering if it is larger than the arena divided by this.
const ARENA_DIVISOR: usize = 4;
/// A gap between readers is long if it has at least this many steps.
const LONG_GAP: usize = 3;

/// A recomputation for each large value, from the largest, as far as `spare_flops` cover them.
pub(super) fn candidates(
    baseline: &Baseline,
    arena: usize,
    mut spare_flops: f64,
) -> Vec<Recomputation> {
    let mut candidates = Vec::new();
    for value in large_values(baseline, arena).filter(|&value| !baseline.is_output(value)) {
        let in_every_gap =
            recomputation_for(baseline, value, &readers_after_long_gaps(baseline, value));
        let in_longest_gap =
            || recomputation_for(baseline, value, &[reader_after_longest_gap(baseline, value)?]);
        // One value must not use up what all of them may spend.
        let is_cheap = |all: &Recomputation| all.reruns.len() > 1 && all.flops <= spare_flops / 2.0;
        if let Some(candidate) = in_every_gap.filter(is_cheap).or_else(in_longest_gap)
            && candidate.flops <= spare_flops
        {
            spare_flops -= candidate.flops;
            candidates.push(candidate);
        }
    }
    candidates
}

/// The edit that takes every large norm over a long axis apart. As far as `spare_flops` go, it also
/// computes each one's data again after the statistics.
pub(super) fn of_long_norms(
    baseline: &Baseline,
    arena: usize,
    mut spare_flops: f64,
) -> Option<Recomputation> {
    let mut edits = Vec::new();
    for norm in large_values(baseline, arena).filter_map(|value| LongNorm::at(baseline, value)) {
        let rerun = recomputation_for(baseline, norm.data, &[norm.node])
            .filter(|rerun| !baseline.outlives(norm.data, norm.node) && rerun.flops <= spare_flops);
        let mut edit = rerun.unwrap_or_default();
        spare_flops -= edit.flops;
        edit.notes.push(norm.describe(baseline));
        edit.norms.push(norm);
        edits.push(edit);
    }
    (!edits.is_empty()).then(|| Recomputation::combined(&edits))
}

/// The values that are large beside an `arena` of this size, from the largest.
fn large_values(baseline: &Baseline, arena: usize) -> impl Iterator<Item = Value> {
    let is_large = |&value: &Value| baseline.bytes(value) > arena / ARENA_DIVISOR;
    let mut large: Vec<Value> = baseline.graph().values().filter(is_large).collect();
    large.sort_by_key(|&value| Reverse(baseline.bytes(value)));
    large.into_iter()
}

/// The edit that computes a value again for each of these readers.
fn recomputation_for(
    baseline: &Baseline,
    value: Value,
    readers: &[Value],
) -> Option<Recomputation> {
    let mut edit = Recomputation::default();
    for &reader in readers {
        let ops = ops_to_rerun(baseline, value, reader).filter(|ops| ops.contains(&value))?;
        for &op in &ops {
            edit.flops += baseline.meaning(op).flops as f64;
            edit.time += baseline.compute_time_of(op);
        }
        edit.reruns.push(Rerun { reader, ops, replaced: vec![value] });
        edit.notes.push(describe(baseline, value, reader));
    }
    Some(edit)
}

fn readers_after_long_gaps(baseline: &Baseline, value: Value) -> Vec<Value> {
    // Both readers are among the steps from the one to the other.
    let is_long = |pair: &&[Value]| baseline.steps_of(pair[0], pair[1]).len() >= LONG_GAP + 2;
    baseline.users[value].windows(2).filter(is_long).map(|pair| pair[1]).collect()
}

/// The reader that ends a value's longest gap between readers. A gap counts only if some step runs
/// in it.
fn reader_after_longest_gap(baseline: &Baseline, value: Value) -> Option<Value> {
    let gaps = baseline.users[value].windows(2).map(|pair| pair[0].index() + 1..pair[1].index());
    let does_work = |time: usize| baseline.does_work(Value::at(time));
    let longest = gaps.filter(|gap| gap.clone().any(does_work)).max_by_key(|gap| gap.len())?;
    Some(Value::at(longest.end))
}

/// The ops that compute `value` again just before `reader`, in order.
///
/// `kept` holds the values that would have to stay alive just for this. The largest of them is
/// replaced by its own operands, until together they are at most half as large as `value`.
fn ops_to_rerun(baseline: &Baseline, value: Value, reader: Value) -> Option<Vec<Value>> {
    // What was fetched is never kept, since it can be fetched again without any arithmetic.
    let is_fetched = |other: Value| baseline.can_fetch_again(baseline.root(other));
    let is_worth_keeping = |kept: &BTreeSet<Value>| {
        let bytes: usize = kept.iter().map(|&other| baseline.bytes(other)).sum();
        bytes <= baseline.bytes(value) / 2 && !kept.iter().copied().any(is_fetched)
    };

    let mut ops = BTreeSet::new();
    let mut kept = BTreeSet::from([value]);
    while !is_worth_keeping(&kept) {
        let next =
            kept.iter().copied().max_by_key(|&other| (is_fetched(other), baseline.bytes(other)))?;
        let node = &baseline.graph()[next];
        if !is_fetched(next) {
            let is_full = ops.iter().filter(|&&op| !is_fetched(op)).count() == MAX_OPS;
            if is_full || node.op.is_source() || !baseline.meaning(next).is_repeatable() {
                return None;
            }
        }

        kept.remove(&next);
        ops.insert(next);
        for &operand in &node.operands {
            let is_alive_anyway =
                !baseline.is_in_arena(operand) || !baseline.is_dead_before(operand, reader);
            if !is_alive_anyway && !ops.contains(&operand) {
                kept.insert(operand);
            }
        }
    }
    Some(ops.into_iter().collect())
}

fn describe(baseline: &Baseline, value: Value, reader: Value) -> Diagnostic {
    let name = &baseline.graph()[value].name;
    let reader = &baseline.graph()[reader].name;
    let saved = Size(baseline.bytes(value));
    let message = format!(
        "`{name}` is computed again for `{reader}`, so that its {saved} needn't be kept until then"
    );
    Diagnostic::note("recompute", message)
        .at_value(name, "computed twice")
        .at_value(reader, "its late reader")
}
