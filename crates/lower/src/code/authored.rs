//! The moves of code that a program asks for: their order, and whether they are enough.

use std::collections::BTreeMap;

use tuck_ir::{CodeSizes, Name};
use tuck_ops::{Checked, CodePlace};

use super::refusal;
use super::tree::{Item, Tree};

/// Refuses a load to a place where the code can't run.
pub(super) fn check_destinations(tree: &Tree) -> Checked<()> {
    for (&value, step) in tree.moves.iter().filter(|(_, step)| step.is_load()) {
        if let Some(to) = step.to.filter(|&to| to != CodePlace::RESIDENT) {
            let message =
                format!("{to} is not a supported destination for the code of `{}`", step.function);
            let help = "load it on the compute tiles, and copy it on with `internal_code_copy`";
            return Err(refusal(message, &tree.plan.graph[value].name, help));
        }
    }
    Ok(())
}

/// Puts each move as late as its calls allow. The moves of one function keep their order.
///
/// Those up to the last that makes the function resident go just before the first call that reaches
/// it. The rest follow the last such call. Without such a call, all go to the end.
pub(super) fn order(tree: &mut Tree) {
    for run in 0..tree.runs.len() {
        let (mut moves, mut ranked) = (BTreeMap::<&Name, Vec<Item>>::new(), Vec::new());
        let items = &tree.runs[run].items;
        for (position, &item) in items.iter().enumerate() {
            match tree.moved(item) {
                Some(step) => moves.entry(&step.function).or_default().push(item),
                None => ranked.push((3 * position + 1, item)),
            }
        }
        for (function, moves) in moves {
            let reaches = |item: &Item| matches!(*item, Item::Call(run) if tree.runs[run].reach.contains(function));
            let arrives = |&item: &Item| {
                tree.moved(item).is_some_and(|step| step.to == Some(CodePlace::RESIDENT))
            };
            let (early, late) =
                moves.split_at(moves.iter().rposition(arrives).map_or(0, |last| last + 1));
            let before = items.iter().position(reaches).map_or(usize::MAX, |first| 3 * first);
            let after = items.iter().rposition(reaches).map_or(usize::MAX, |last| 3 * last + 2);
            ranked.extend(
                early
                    .iter()
                    .map(|&item| (before, item))
                    .chain(late.iter().map(|&item| (after, item))),
            );
        }
        ranked.sort_by_key(|&(rank, _)| rank);
        tree.runs[run].items = ranked.into_iter().map(|(_, item)| item).collect();
    }
}

/// The most code that is ever resident, with just these moves. It refuses moves that can't be made,
/// or fall short.
pub(super) fn rehearse(tree: &Tree, sizes: CodeSizes) -> Checked<usize> {
    let mut places: BTreeMap<&Name, Vec<CodePlace>> =
        tree.moves.values().map(|step| (&step.function, Vec::new())).collect();
    let is_resident = |places: &BTreeMap<&Name, Vec<CodePlace>>, function: &Name| {
        places.get(function).is_none_or(|held| held.contains(&CodePlace::RESIDENT))
    };
    let resident = |places: &BTreeMap<&Name, Vec<CodePlace>>| {
        let functions = tree.steps.iter().filter(|(function, _)| is_resident(places, function));
        functions.map(|(_, &steps)| sizes.of(steps)).fold(0, usize::saturating_add)
    };
    let (order, mut most) = (tree.order(), resident(&places));
    // The second run starts with the code that the first has left.
    for &value in order.iter().chain(&order).filter(|&&value| tree.plan.does_work(value)) {
        let (name, within) = (&tree.plan.graph[value].name, &tree.plan[value].within);
        if let Some(frame) = within.iter().find(|frame| !is_resident(&places, &frame.function)) {
            let (function, caller) = (&frame.function, "in the graph that calls it");
            let message = format!("`{function}` is called while its code is not resident");
            let blamed = tree
                .moves
                .iter()
                .find(|(_, step)| step.function == *function)
                .map_or(value, |step| *step.0);
            let help = format!("load it with `remote_code_load(graph=\"{function}\")` {caller}");
            return Err(refusal(message, &tree.plan.graph[blamed].name, help));
        }
        let Some(step) = tree.moves.get(&value) else { continue };
        let (function, held) = (&step.function, places.entry(&step.function).or_default());
        if within.iter().any(|frame| frame.function == *function) {
            let message = format!("`{name}` moves the code of `{function}`, which is running");
            return Err(refusal(
                message,
                name,
                format!("move it in a graph that calls `{function}`"),
            ));
        }
        if let Some(source) = step.from.filter(|source| !held.contains(source)) {
            let message =
                format!("the code of `{function}` is copied from {source}, but is not there");
            return Err(refusal(
                message,
                name,
                "load it with `remote_code_load`, or copy it there, on an earlier line",
            ));
        }
        held.retain(|&place| place != step.to.unwrap_or(CodePlace::RESIDENT));
        held.extend(step.to);
        most = most.max(resident(&places));
    }
    Ok(most)
}
