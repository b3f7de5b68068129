//! Rematerialising one large value for its late readers.
//!
//! The value is dropped for the longest gap between two of its readers. To compute it again, some
//! earlier values must stay alive in its place. So that pays only if those are alive anyway, or are
//! much smaller.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use tuck_ir::{Diagnostic, Size, Value};

use super::rerun::{Recomputation, Rerun};
use crate::fit::baseline::Baseline;

/// The most ops that run again for one value.
const MAX_OPS: usize = 6;
/// A value is worth considering if it is larger than the arena divided by this.
const ARENA_DIVISOR: usize = 4;

/// A recomputation for each large value, from the largest, as far as `spare_flops` cover them.
pub(super) fn candidates(
    baseline: &Baseline,
    arena: usize,
    mut spare_flops: f64,
) -> Vec<Recomputation> {
    let is_large = |&value: &Value| baseline.bytes(value) > arena / ARENA_DIVISOR;
    let mut large: Vec<Value> = baseline.graph().values().filter(is_large).collect();
    large.sort_by_key(|&value| Reverse(baseline.bytes(value)));

    let mut candidates = Vec::new();
    for value in large {
        if let Some(candidate) = recomputation_of(baseline, value)
            && candidate.flops <= spare_flops
        {
            spare_flops -= candidate.flops;
            candidates.push(candidate);
        }
    }
    candidates
}

fn recomputation_of(baseline: &Baseline, value: Value) -> Option<Recomputation> {
    if baseline.is_output(value) {
        return None;
    }
    let reader = reader_after_longest_gap(baseline, value)?;
    let ops = ops_to_rerun(baseline, value, reader)?;
    Some(Recomputation {
        flops: ops.iter().map(|&op| baseline.meaning(op).flops as f64).sum(),
        time: ops.iter().map(|&op| baseline.meaning(op).cost().as_f64()).sum(),
        reruns: vec![Rerun { reader, ops, replaced: vec![value] }],
        notes: vec![describe(baseline, value, reader)],
    })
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
    let is_fetched = |other: Value| baseline.is_fetch(baseline.root(other));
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
