//! Choosing which of a value's many readers writes over it.
//!
//! A write follows every other reader. If its own result is needed early, theirs must all wait in
//! memory, and banning it only passes the write on to the next reader. So the plan is scheduled
//! with none of these writes, and each then goes to the reader that came last.

use tuck_ir::{Value, Variant};
use tuck_ops::Checked;
use tuck_plan::Refusal;

use super::extract::{Extraction, Extractor};

/// The extraction in which only last readers write, if a write of this one follows several readers.
pub(super) fn last_readers<'s>(
    extractor: &Extractor<'_>,
    from: &Extraction<'s>,
) -> Checked<Option<Extraction<'s>>> {
    let plan = &from.plan;
    let is_open = |(value, variant): &(Value, &Variant)| {
        matches!(variant, Variant::Over(_))
            && !plan.is_update(*value)
            && extractor.priorities.forced(&plan.graph[*value], variant).is_none()
    };
    let waiting = plan.graph.values().filter(|&value| plan[value].after.len() > 1);
    let winners: Vec<_> =
        waiting.map(|value| (value, &plan[value].variant)).filter(is_open).collect();
    if winners.is_empty() {
        return Ok(None);
    }
    let losers = from
        .refused
        .iter()
        .filter(|(.., why)| matches!(why, Refusal::Cycle { .. } | Refusal::ReadLater { .. }));
    let contested =
        losers.map(|(value, variant, _)| (*value, variant)).filter(is_open).chain(winners);
    let mut stance = from.stance.clone();
    stance.banned.extend(
        contested.filter_map(|(value, variant)| Some((from.classes[value]?, variant.clone()))),
    );

    let Extraction { mut stance, plan, classes, refused, .. } = extractor.extract(stance)?;
    let users = plan.graph.users();
    for (value, variant, _) in refused {
        if let (Some(class), Variant::Over(position)) = (classes[value], &variant)
            && users[plan.graph[value].operands[*position]].last() == Some(&value)
        {
            stance.banned.remove(&(class, variant));
        }
    }
    extractor.extract(stance).map(Some)
}
