//! Choosing which of a value's many readers writes over it.
//!
//! Only the last reader of a value can overwrite it, so a write that is accepted is made to follow
//! every other reader. If its own result is needed early, all of theirs must wait in memory.
//! Banning that write doesn't help, since the next reader just takes its turn.
//!
//! So the plan is scheduled with none of these writes, and each then goes to the reader that runs
//! last anyway.

use tuck_ir::{Value, Variant};
use tuck_ops::Checked;

use super::trial::{Trial, TrialRunner};

/// The trial in which only the readers that run last anyway write in place. There is none unless
/// some write of `from` waits for several readers.
pub(super) fn try_last_readers<'s>(
    runner: &TrialRunner<'_>,
    from: &Trial<'s>,
) -> Checked<Option<Trial<'s>>> {
    let plan = &from.plan;
    let is_optional_write = |value: Value, variant: &Variant| {
        matches!(variant, Variant::Over(_)) && !plan.is_update(value)
    };

    // The contested writes are those that wait for several readers, and those that lost to one.
    let mut contested = Vec::new();
    for (value, storage) in plan.storage.iter_enumerated() {
        if storage.after.len() > 1 && is_optional_write(value, &storage.variant) {
            contested.push((value, &storage.variant));
        }
    }
    if contested.is_empty() {
        return Ok(None);
    }
    for refused in &from.refused {
        if refused.reason.is_due_to_reader() && is_optional_write(refused.value, &refused.variant) {
            contested.push((refused.value, &refused.variant));
        }
    }

    let mut strategy = from.strategy.clone();
    for (value, variant) in contested {
        if let Some(class) = from.classes[value] {
            strategy.banned.insert(class, variant);
        }
    }
    let mut unconstrained = runner.run(strategy)?;
    allow_last_readers(&mut unconstrained);
    runner.run(unconstrained.strategy).map(Some)
}

/// Lifts the ban on each write whose node is, in this trial's order, the last to read the operand.
fn allow_last_readers(trial: &mut Trial<'_>) {
    let graph = &trial.plan.graph;
    let users = graph.users();
    for refused in &trial.refused {
        let Variant::Over(position) = refused.variant else { continue };
        let Some(class) = trial.classes[refused.value] else { continue };
        let operand = graph[refused.value].operands[position];
        if users[operand].last() == Some(&refused.value) {
            trial.strategy.banned.remove(class, &refused.variant);
        }
    }
}
