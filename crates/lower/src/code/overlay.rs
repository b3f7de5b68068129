//! Overlays: sharing a code memory that is too small for all the graphs.
//!
//! A graph stays resident while its callees run. Where a function fits together with all that it
//! reaches, its caller loads them all. Any other function is a **loader**, as `main` is: it starts
//! with only its callers resident, loads what its own calls need, and evicts it all before it
//! returns. So every call of it, and every run, starts alike.
//!
//! The whole schedule is known, so a loader that needs room follows Belady's rule: it evicts the
//! code whose next use is furthest ahead.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{CodeSizes, Diagnostic, Name, Size, counted};
use tuck_ops::{Checked, CodeMove, CodePlace, Oracle};
use typed_index_collections::TiVec;

use super::tree::{Action, Activation, ActivationId, CallTree, ROOT};

/// Adds the loads and evictions that keep the resident code within `memory`, and gives a note for
/// each function that is loaded.
pub(super) fn insert_moves(
    oracle: &dyn Oracle,
    tree: &mut CallTree,
    sizes: CodeSizes,
    memory: usize,
) -> Checked<Vec<Diagnostic>> {
    let mut overlays = Overlays::new(tree, sizes);
    overlays.measure_room(tree, memory)?;
    overlays.choose_loaders(tree);

    let mut load_counts: BTreeMap<Name, usize> = BTreeMap::new();
    for activation in tree.activations.keys() {
        if !overlays.loaders.contains(&tree.activations[activation].function) {
            continue;
        }
        let mut actions = Vec::new();
        for step in overlays.loader_steps(tree, &tree.activations[activation])? {
            actions.push(match step {
                LoaderStep::Keep(action) => action,
                LoaderStep::Load(function) => {
                    *load_counts.entry(function.clone()).or_default() += 1;
                    let op = CodeMove::load(&function);
                    tree.add_node(oracle, activation, &op, format!("{function}.load"))?
                }
                LoaderStep::Evict(function) => {
                    let op = CodeMove::evict(&function);
                    tree.add_node(oracle, activation, &op, format!("{function}.evict"))?
                }
            });
        }
        tree.activations[activation].actions = actions;
    }

    let mut notes = Vec::new();
    for (function, count) in load_counts {
        let message = format!(
            "the {} of `{function}` are loaded {} in a run, since {} of code memory can't hold \
             all the graphs",
            Size(overlays.size(&function)),
            counted(count, "time"),
            Size(memory)
        );
        notes.push(Diagnostic::note("code-loading", message));
    }
    Ok(notes)
}

/// One thing that a loader does.
enum LoaderStep {
    /// Something that it did before.
    Keep(Action),
    Load(Name),
    Evict(Name),
}

/// What an action asks of the code memory.
#[derive(Default)]
struct CodeDemand {
    /// The functions that must be resident before it.
    needs: BTreeSet<Name>,
    /// The function that it makes resident by itself.
    brings: Option<Name>,
    /// Whether nothing else may be resident, since it calls a loader.
    is_exclusive: bool,
}

impl CodeDemand {
    /// The functions that must have room while it runs.
    fn wanted(&self) -> BTreeSet<Name> {
        self.needs.iter().chain(&self.brings).cloned().collect()
    }
}

/// For each function, the positions of the actions that need it, in order.
struct CodeUses<'a> {
    positions: BTreeMap<&'a Name, Vec<usize>>,
}

impl<'a> CodeUses<'a> {
    fn of(demands: &'a [CodeDemand]) -> Self {
        let mut positions: BTreeMap<&Name, Vec<usize>> = BTreeMap::new();
        for (position, demand) in demands.iter().enumerate() {
            for function in &demand.needs {
                positions.entry(function).or_default().push(position);
            }
        }
        Self { positions }
    }

    /// The first position after `now` that needs a function, or `usize::MAX` if none does.
    fn next(&self, function: &Name, now: usize) -> usize {
        let Some(positions) = self.positions.get(function) else { return usize::MAX };
        let past = positions.partition_point(|&position| position <= now);
        positions.get(past).copied().unwrap_or(usize::MAX)
    }
}

struct Overlays {
    /// The size of each graph's code.
    bytes: BTreeMap<Name, usize>,
    /// For each graph, the memory that is left beside it and its callers, in the call that leaves
    /// the least.
    room: BTreeMap<Name, usize>,
    loaders: BTreeSet<Name>,
}

impl Overlays {
    fn new(tree: &CallTree, sizes: CodeSizes) -> Self {
        let mut bytes = BTreeMap::new();
        for (function, &steps) in &tree.step_counts {
            bytes.insert(function.clone(), sizes.of(steps));
        }
        Self { bytes, room: BTreeMap::new(), loaders: BTreeSet::new() }
    }

    /// A function that never runs has no code.
    fn size(&self, function: &Name) -> usize {
        self.bytes.get(function).copied().unwrap_or(0)
    }

    fn total_size<'a>(&self, functions: impl Iterator<Item = &'a Name>) -> usize {
        functions.map(|function| self.size(function)).fold(0, usize::saturating_add)
    }

    /// Finds the room beside each graph, and refuses a graph that doesn't fit beside its callers.
    fn measure_room(&mut self, tree: &CallTree, memory: usize) -> Checked<()> {
        // Callers come first, so each has set this for its callees by the time they are reached.
        let mut left_by_callers: TiVec<ActivationId, usize> =
            vec![memory; tree.activations.len()].into();
        for (id, activation) in tree.activations.iter_enumerated() {
            let function = &activation.function;
            let size = self.size(function);
            let available = left_by_callers[id];
            let Some(room) = available.checked_sub(size) else {
                let state = if id == ROOT { "exist" } else { "are left beside its callers" };
                return Err(too_large(function, size, available, state));
            };

            let least = self.room.entry(function.clone()).or_insert(room);
            *least = room.min(*least);
            for &action in &activation.actions {
                if let Action::Call(callee) = action {
                    left_by_callers[callee] = room;
                }
            }
        }
        Ok(())
    }

    fn choose_loaders(&mut self, tree: &CallTree) {
        // Callees come later, so going backwards settles them first.
        for (id, activation) in tree.activations.iter_enumerated().rev() {
            let Activation { function, actions, reached, .. } = activation;
            let callees = || reached.iter().filter(|&callee| callee != function);
            let is_loader = id == ROOT
                || self.total_size(callees()) > self.room[function]
                || callees().any(|callee| self.loaders.contains(callee))
                || actions.iter().any(|&action| tree.requested_move(action).is_some());
            if is_loader {
                self.loaders.insert(function.clone());
            }
        }
    }

    fn demand(&self, tree: &CallTree, action: Action) -> CodeDemand {
        if let Action::Call(callee) = action {
            let callee = &tree.activations[callee];
            let is_loader = self.loaders.contains(&callee.function);
            let needs = if is_loader {
                BTreeSet::from([callee.function.clone()])
            } else {
                callee.reached.clone()
            };
            return CodeDemand { needs, brings: None, is_exclusive: is_loader };
        }

        let mut demand = CodeDemand::default();
        if let Some(code_move) = tree.requested_move(action) {
            if code_move.from == Some(CodePlace::RESIDENT) {
                demand.needs.insert(code_move.function.clone());
            }
            if code_move.to == Some(CodePlace::RESIDENT) {
                demand.brings = Some(code_move.function.clone());
            }
        }
        demand
    }

    /// The actions of a loader, with the loads and evictions that they need.
    fn loader_steps(&self, tree: &CallTree, loader: &Activation) -> Checked<Vec<LoaderStep>> {
        let room = self.room[&loader.function];
        let demands: Vec<_> =
            loader.actions.iter().map(|&action| self.demand(tree, action)).collect();
        let uses = CodeUses::of(&demands);
        let last_demand = demands.iter().rposition(|demand| !demand.wanted().is_empty());

        let mut steps = Vec::new();
        let mut resident: BTreeSet<Name> = BTreeSet::new();
        for (now, (&action, demand)) in loader.actions.iter().zip(&demands).enumerate() {
            let wanted = demand.wanted();
            if let Some(function) = wanted.first() {
                if self.total_size(wanted.iter()) > room {
                    let size = self.size(function);
                    return Err(too_large(function, size, room, "are left where it is moved"));
                }
                while demand.is_exclusive || self.total_size(resident.union(&wanted)) > room {
                    let spare = resident.difference(&wanted);
                    let furthest = spare.min_by_key(|function| Reverse(uses.next(function, now)));
                    let Some(victim) = furthest.cloned() else { break };
                    resident.remove(&victim);
                    steps.push(LoaderStep::Evict(victim));
                }
            }

            steps.extend(demand.needs.difference(&resident).cloned().map(LoaderStep::Load));
            resident.extend(wanted);
            steps.push(LoaderStep::Keep(action));

            // The program may evict code by itself.
            if let Some(code_move) = tree.requested_move(action)
                && code_move.to.is_none()
            {
                resident.remove(&code_move.function);
            }
            if Some(now) == last_demand {
                steps.extend(std::mem::take(&mut resident).into_iter().map(LoaderStep::Evict));
            }
        }
        Ok(steps)
    }
}

/// The refusal of a function that needs more than `room`. `state` says what that room is.
fn too_large(function: &Name, size: usize, room: usize, state: &str) -> Diagnostic {
    let message = format!(
        "the code of `{function}` takes {}, but only {} of code memory {state}",
        Size(size),
        Size(room)
    );
    Diagnostic::error("code-memory", message).help(format!(
        "raise the target's `code_memory` by {} bytes, or divide `{function}` into graphs that it \
         calls in turn; the pass `outline` does that where it repeats itself",
        size - room
    ))
}
