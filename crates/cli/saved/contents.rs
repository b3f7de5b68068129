//! Telling apart the files of a folder: weights, an optimiser's state, inputs and outputs.
//!
//! The state of a weight `w` is saved as `w.KIND`. A user's own file may have such a name too, and
//! must never be removed, so only known kinds count. Those of the built-in optimisers always do,
//! and a folder lists any others that were saved in it.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use tuck_files::ledger;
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

/// The kinds of state that a folder may hold.
pub(super) struct StateKinds {
    kinds: BTreeSet<String>,
}

impl StateKinds {
    pub(super) fn of(folder: &Path) -> Self {
        let path = kind_list_path(folder);
        // Every save writes the list anew.
        ledger::allow_replacing(&path);
        let list = tuck_files::open(&path).and_then(io::read_to_string).unwrap_or_default();
        Self { kinds: list.lines().chain(BUILT_IN_KINDS).map(String::from).collect() }
    }

    /// Whether a name is that of some state of one of the `weights`.
    pub(super) fn is_state(&self, name: &str, weights: &BTreeSet<Name>) -> bool {
        name == STEP_COUNT || kind_of(name, weights).is_some_and(|kind| self.kinds.contains(kind))
    }
}

/// The file that lists a folder's other kinds of state, one on each line.
pub(super) fn kind_list_path(folder: &Path) -> PathBuf {
    folder.join(".tuck-state")
}

/// The text of that list, for a folder in which the tensors called `saved` are written. It is empty
/// if no list is needed.
pub(super) fn kind_list(saved: &BTreeSet<&Name>, weights: &BTreeSet<Name>) -> String {
    let mut kinds = BTreeSet::new();
    for &name in saved {
        if !weights.contains(name) && **name != *STEP_COUNT {
            kinds.extend(kind_of(name, weights));
        }
    }
    kinds.retain(|kind| !BUILT_IN_KINDS.contains(kind));
    kinds.into_iter().map(|kind| format!("{kind}\n")).collect()
}

/// The kind of state that a name would be, if it extends that of one of the `weights`.
fn kind_of<'n>(name: &'n str, weights: &BTreeSet<Name>) -> Option<&'n str> {
    // Weights have dots in their own names too, so the longest that fits is taken.
    let mut dots = name.rmatch_indices('.').map(|(position, _)| position);
    let dot = dots.find(|&dot| weights.contains(&name[..dot]))?;
    Some(&name[dot + 1..])
}
