//! The moves of code that a program asks for: their order, and whether they are enough.

use std::collections::BTreeMap;

use tuck_ir::{CodeSizes, Diagnostic, Help, Name, Plan, Value};
use tuck_ops::{Checked, CodeMove, CodePlace};

use super::tree::{Action, CallTree};

/// A refusal of the way that a program moves its code.
fn refusal(message: String, node: &Name, help: impl Into<Help>) -> Diagnostic {
    Diagnostic::misuse("code-loading", message).at_value(node, "here").help(help)
}

/// Refuses a node that reads a move, which has no result and may be put anywhere.
pub(super) fn check_unread(plan: &Plan, moves: &BTreeMap<Value, CodeMove>) -> Checked<()> {
    for node in &plan.graph.nodes {
        if node.operands.iter().any(|operand| moves.contains_key(operand)) {
            let message = format!("`{}` reads the result of an op that only moves code", node.name);
            let help = "put that op on a line of its own, without a name";
            return Err(refusal(message, &node.name, help));
        }
    }
    Ok(())
}

/// Refuses a load to a place where the code can't run.
pub(super) fn check_destinations(plan: &Plan, moves: &BTreeMap<Value, CodeMove>) -> Checked<()> {
    for (&value, code_move) in moves {
        if code_move.is_load()
            && let Some(place) = code_move.to
            && place != CodePlace::RESIDENT
        {
            let function = &code_move.function;
            let message =
                format!("{place} is not a supported destination for the code of `{function}`");
            let help = "load it on the compute tiles, and copy it on with `internal_code_copy`";
            return Err(refusal(message, &plan.graph[value].name, help));
        }
    }
    Ok(())
}

/// Puts each move as late as its calls allow. The moves of one function keep their order.
///
/// Those up to the last that makes the function resident go just before the first call that reaches
/// it. The rest follow the last such call. Without such a call, all go to the end.
pub(super) fn order_moves(tree: &mut CallTree) {
    for activation in tree.activations.keys() {
        let actions = with_moves_in_order(tree, &tree.activations[activation].actions);
        tree.activations[activation].actions = actions;
    }
}

fn with_moves_in_order(tree: &CallTree, actions: &[Action]) -> Vec<Action> {
    let mut moves_of: BTreeMap<&Name, Vec<Action>> = BTreeMap::new();
    for &action in actions {
        if let Some(code_move) = tree.requested_move(action) {
            moves_of.entry(&code_move.function).or_default().push(action);
        }
    }

    // The moves that go before and after the action at each position, and those that go last.
    let mut before: BTreeMap<usize, Vec<Action>> = BTreeMap::new();
    let mut after: BTreeMap<usize, Vec<Action>> = BTreeMap::new();
    let mut at_end = Vec::new();
    for (function, moves) in moves_of {
        let reaches_function = |action: &Action| match *action {
            Action::Call(callee) => tree.activations[callee].reached.contains(function),
            Action::Node(_) => false,
        };
        let makes_resident = |action: &Action| {
            tree.requested_move(*action).is_some_and(|it| it.to == Some(CodePlace::RESIDENT))
        };
        let first_call = actions.iter().position(reaches_function);
        let last_call = actions.iter().rposition(reaches_function);
        let (Some(first_call), Some(last_call)) = (first_call, last_call) else {
            at_end.extend(moves);
            continue;
        };

        let early_count = moves.iter().rposition(makes_resident).map_or(0, |last| last + 1);
        let (early, late) = moves.split_at(early_count);
        before.entry(first_call).or_default().extend(early);
        after.entry(last_call).or_default().extend(late);
    }

    let mut ordered = Vec::with_capacity(actions.len());
    for (position, &action) in actions.iter().enumerate() {
        if tree.requested_move(action).is_none() {
            ordered.extend(before.remove(&position).unwrap_or_default());
            ordered.push(action);
            ordered.extend(after.remove(&position).unwrap_or_default());
        }
    }
    ordered.extend(at_end);
    ordered
}

/// The most code that is ever resident, with just the requested moves. It refuses a move that can't
/// be made, and a call whose code is not resident.
pub(super) fn peak_resident_bytes(tree: &CallTree, sizes: CodeSizes) -> Checked<usize> {
    let places = tree.moves.values().map(|it| (&it.function, Vec::new())).collect();
    let mut code = CodeWhereabouts { tree, places };
    let mut peak = code.resident_bytes(sizes);

    // Two runs are played, since the second starts with the code that the first has left.
    let order = tree.order();
    for &step in order.iter().chain(&order) {
        if !tree.plan.does_work(step) {
            continue;
        }
        code.check_resident(step)?;
        if let Some(code_move) = tree.moves.get(&step) {
            code.apply(step, code_move)?;
            peak = peak.max(code.resident_bytes(sizes));
        }
    }
    Ok(peak)
}

/// Where the code of each function is, at one point of a run.
struct CodeWhereabouts<'a> {
    tree: &'a CallTree,
    /// For the functions that the program moves. Any other is always resident.
    places: BTreeMap<&'a Name, Vec<CodePlace>>,
}

impl<'a> CodeWhereabouts<'a> {
    fn is_resident(&self, function: &Name) -> bool {
        self.places.get(function).is_none_or(|places| places.contains(&CodePlace::RESIDENT))
    }

    fn resident_bytes(&self, sizes: CodeSizes) -> usize {
        let mut bytes: usize = 0;
        for (function, &steps) in &self.tree.step_counts {
            if self.is_resident(function) {
                bytes = bytes.saturating_add(sizes.of(steps));
            }
        }
        bytes
    }

    /// Refuses a step that is a part of a function whose code is not resident.
    fn check_resident(&self, step: Value) -> Checked<()> {
        let CallTree { plan, moves, .. } = self.tree;
        let mut running = plan[step].within.iter().map(|frame| &frame.function);
        let Some(function) = running.find(|function| !self.is_resident(function)) else {
            return Ok(());
        };

        // The user wrote the function's moves, but not the step as it is named here.
        let first_move = moves.iter().find(|(_, code_move)| code_move.function == *function);
        let blamed = first_move.map_or(step, |(&value, _)| value);
        let message = format!("`{function}` is called while its code is not resident");
        let help = format!(
            "load it with `remote_code_load(graph=\"{function}\")` in the graph that calls it"
        );
        Err(refusal(message, &plan.graph[blamed].name, help))
    }

    fn apply(&mut self, step: Value, code_move: &'a CodeMove) -> Checked<()> {
        let plan = &self.tree.plan;
        let name = &plan.graph[step].name;
        let function = &code_move.function;
        if plan[step].within.iter().any(|frame| frame.function == *function) {
            let message = format!("`{name}` moves the code of `{function}`, which is running");
            let help = format!("move it in a graph that calls `{function}`");
            return Err(refusal(message, name, help));
        }

        let places = self.places.entry(function).or_default();
        if let Some(source) = code_move.from
            && !places.contains(&source)
        {
            let message =
                format!("the code of `{function}` is copied from {source}, but is not there");
            let help = "load it with `remote_code_load`, or copy it there, on an earlier line";
            return Err(refusal(message, name, help));
        }

        match code_move.to {
            Some(place) if places.contains(&place) => {}
            Some(place) => places.push(place),
            None => places.retain(|&place| place != CodePlace::RESIDENT),
        }
        Ok(())
    }
}
