//! Telling apart the files of a folder: weights, an optimiser's state, inputs and outputs.
//!
//! The state of a weight `w` is saved as `w.KIND`. A user's own file may have such a name too, and
//! must never be removed, so only known kinds count. Those of the built-in optimisers always do,
//! and a folder lists any others that were saved in it.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use tuck_driver::Model;
use tuck_files::ledger;
use tuck_import::Inventory;
use tuck_ir::{Graph, Name};

/// The kinds of state that the built-in optimisers keep.
const BUILT_IN_KINDS: [&str; 3] = ["velocity", "mean", "variance"];
/// The state that counts the steps taken, which belongs to no one weight.
const STEP_COUNT: &str = "optimiser.steps";

/// The names of a graph's inputs and outputs, whose files may share a folder with its weights.
pub(super) fn port_names(graph: &Graph) -> BTreeSet<&str> {
    let inputs = graph.inputs().map(|(_, input)| &*input.name);
    let outputs = graph.results().map(|output| &*output.name);
    inputs.chain(outputs).collect()
}

/// What the names of a folder's files mean for a model.
pub(super) struct SavedNames<'a> {
    inventory: &'a Inventory,
    /// The weights of the part of the model that was imported.
    imported: BTreeSet<Name>,
    /// Those of the whole model.
    weights: BTreeSet<Name>,
    /// The kinds of state that the folder may hold.
    kinds: BTreeSet<String>,
}

impl<'a> SavedNames<'a> {
    pub(super) fn new(folder: &Path, model: &'a Model) -> Self {
        let path = kind_list_path(folder);
        // Every save writes the list anew.
        ledger::allow_replacing(&path);
        let list = tuck_files::open(&path).and_then(io::read_to_string).unwrap_or_default();
        let kinds = list.lines().chain(BUILT_IN_KINDS).map(String::from).collect();
        let inventory = &model.inventory;
        let imported = model.replaceable();
        let weights = imported.union(&inventory.weights).cloned().collect();
        Self { inventory, imported, weights, kinds }
    }

    /// Whether a name is that of a weight in the part of the model that was imported.
    pub(super) fn is_imported(&self, name: &str) -> bool {
        self.imported.contains(name)
    }

    /// Whether a name is that of some state of a weight.
    pub(super) fn is_state(&self, name: &str) -> bool {
        name == STEP_COUNT || self.as_state(name).is_some_and(|it| self.kinds.contains(it.kind))
    }

    /// Whether a name is that of a weight or of some state, in any part of the model.
    pub(super) fn is_of_model(&self, name: &str) -> bool {
        self.weights.contains(name) || self.is_state(name)
    }

    /// Whether a name is that of a weight that was not imported, or of its state.
    pub(super) fn is_left_out(&self, name: &str) -> bool {
        let weight = self.as_state(name).map_or(name, |state| state.weight);
        name != STEP_COUNT && self.is_of_model(name) && !self.is_imported(weight)
    }

    /// The weights or the state that an older checkpoint may mean by this name. There are none if
    /// it is no former name.
    pub(super) fn formerly_called(&self, name: &str) -> Vec<Name> {
        if self.is_of_model(name) {
            return Vec::new();
        }
        // The weight's name is all of it, or else ends at a dot.
        let dots = name.rmatch_indices('.').map(|(position, _)| position);
        for end in std::iter::once(name.len()).chain(dots) {
            let (former, suffix) = name.split_at(end);
            if let Some(weights) = self.inventory.former_names.get(former) {
                let names = weights.iter().map(|weight| Name::from(format!("{weight}{suffix}")));
                return names.filter(|name| self.is_of_model(name)).collect();
            }
        }
        Vec::new()
    }

    /// The text of the list of kinds, for a folder that holds the tensors called `saved`. It is
    /// empty if no list is needed.
    pub(super) fn kind_list<'n>(&self, saved: impl Iterator<Item = &'n Name>) -> String {
        let states = saved.filter_map(|name| self.as_state(name));
        let mut kinds: BTreeSet<&str> = states.map(|state| state.kind).collect();
        kinds.retain(|kind| !BUILT_IN_KINDS.contains(kind));
        kinds.into_iter().map(|kind| format!("{kind}\n")).collect()
    }

    /// The state that a name would be, if it is no weight's but extends one's.
    fn as_state<'n>(&self, name: &'n str) -> Option<StateName<'n>> {
        if name == STEP_COUNT || self.weights.contains(name) {
            return None;
        }
        // Weights have dots in their own names too, so the longest that fits is taken.
        let mut dots = name.rmatch_indices('.').map(|(position, _)| position);
        let dot = dots.find(|&dot| self.weights.contains(&name[..dot]))?;
        Some(StateName { weight: &name[..dot], kind: &name[dot + 1..] })
    }
}

/// The two parts of `w.KIND`.
struct StateName<'n> {
    weight: &'n str,
    kind: &'n str,
}

/// The file that lists a folder's other kinds of state, one on each line.
pub(super) fn kind_list_path(folder: &Path) -> PathBuf {
    folder.join(".tuck-state")
}
