//! Quick orders, each in near-linear time.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use tuck_ir::{Operands, Value};

use super::{Steps, post_order};

/// How many of the ready steps are compared for each choice.
const COMPARED: usize = 16;

/// Finishes one branch before it starts another, the deepest first.
pub(super) fn depth_first(steps: &Steps<'_>) -> Vec<Value> {
    let (mut depth, mut is_last) = (vec![0; steps.before.len()], vec![true; steps.before.len()]);
    for &step in &steps.all {
        let before = &steps.before[step];
        depth[step] = before.iter().map(|earlier| depth[*earlier] + 1).max().unwrap_or(0);
        before.iter().for_each(|earlier| is_last[*earlier] = false);
    }
    post_order(
        steps.before.len(),
        steps.all.iter().copied().filter(|step| is_last[*step]),
        |step| {
            let mut before = steps.before[step].clone();
            before.sort_by_key(|earlier| Reverse(depth[*earlier]));
            before
        },
    )
}

/// Kahn's algorithm. `choose` takes one of the ready steps, which are sorted by `key`.
fn list<K: Ord + Copy>(
    steps: &Steps<'_>,
    key: impl Fn(Value) -> K,
    mut choose: impl FnMut(&BTreeSet<(K, Value)>) -> Option<Value>,
) -> Vec<Value> {
    let mut waiting: Vec<usize> = steps.before.iter().map(Operands::len).collect();
    let mut after = vec![Operands::new(); waiting.len()];
    for &step in &steps.all {
        steps.before[step].iter().for_each(|earlier| after[*earlier].push(step));
    }
    let mut ready: BTreeSet<_> = steps
        .all
        .iter()
        .filter(|&&step| waiting[step] == 0)
        .map(|&step| (key(step), step))
        .collect();
    let mut order = Vec::with_capacity(steps.all.len());
    while let Some(step) = choose(&ready) {
        ready.remove(&(key(step), step));
        order.push(step);
        for &later in &after[step] {
            waiting[later] -= 1;
            ready.extend((waiting[later] == 0).then(|| (key(later), later)));
        }
    }
    order
}

/// Takes a step that frees as much as it allocates when there is one, and otherwise keeps to the
/// plan's order.
pub(super) fn most_freeing(steps: &Steps<'_>) -> Vec<Value> {
    let (footprint, parts) = (steps.footprint, &steps.footprint.parts);
    let mut is_alive: Vec<bool> = parts.iter().map(|part| part.from_start).collect();
    let mut touches_left: Vec<usize> = parts.iter().map(|part| usize::from(part.to_end)).collect();
    steps
        .all
        .iter()
        .flat_map(|&step| footprint.touched(step))
        .for_each(|part| touches_left[part] += 1);
    list(
        steps,
        |_| (),
        |ready| {
            let change = |part: usize| {
                parts[part].bytes.len() as i64
                    * (i64::from(!is_alive[part]) - i64::from(touches_left[part] == 1))
            };
            let compared = ready
                .iter()
                .take(COMPARED)
                .chain(ready.iter().skip(COMPARED).rev().take(COMPARED))
                .map(|entry| entry.1);
            let step = compared
                .min_by_key(|&step| footprint.touched(step).map(change).sum::<i64>().min(1))?;
            for part in footprint.touched(step) {
                is_alive[part] = true;
                touches_left[part] -= 1;
            }
            Some(step)
        },
    )
}

/// The same order, but that steps of higher priority, and all that they need, come first.
pub(super) fn by_priority(steps: &Steps<'_>, order: Vec<Value>) -> Vec<Value> {
    if steps.priorities.iter().all(|&priority| priority == 0) {
        return order;
    }
    let (mut pull, mut position) = (steps.priorities.clone(), vec![0; steps.priorities.len()]);
    for (index, &step) in order.iter().enumerate().rev() {
        position[step] = index;
        let own = pull[step];
        steps.before[step]
            .iter()
            .filter(|_| own > 0)
            .for_each(|earlier| pull[*earlier] = pull[*earlier].max(own));
    }
    list(
        steps,
        |step| (Reverse(pull[step]), position[step]),
        |ready| ready.first().map(|entry| entry.1),
    )
}

/// The same order, but that each update runs as soon as it can, unless it was asked to be late.
pub(super) fn updates_first(steps: &Steps<'_>, order: Vec<Value>) -> Vec<Value> {
    if !steps.is_prompt.contains(&true) {
        return order;
    }
    let mut position = vec![0; steps.before.len()];
    order.iter().enumerate().for_each(|(index, step)| position[*step] = index);
    let waits = |step: Value| !steps.is_prompt[step] || steps.priorities[step] < 0;
    list(steps, |step| (waits(step), position[step]), |ready| ready.first().map(|entry| entry.1))
}
