//! Telling an optimiser's state from the other files of a folder.
//!
//! The state of a weight `w` is saved as `w.KIND`. A user's own file may have such a name too, and
//! must never be removed, so only known kinds count. Those of the built-in optimisers always do,
//! and a folder lists any others that were saved in it.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use tuck_files::ledger;
use tuck_ir::Name;

/// The kinds of state that the built-in optimisers keep.
const BUILT_IN: [&str; 3] = ["velocity", "mean", "variance"];
/// The state that counts the steps taken.
const STEPS: &str = "optimiser.steps";

/// The file that lists a folder's other kinds of state, one on each line.
pub(super) fn list_in(folder: &Path) -> PathBuf {
    folder.join(".tuck-state")
}

/// The kind of state that a name would be, if it extends that of one of the `weights`.
fn kind<'n>(name: &'n str, weights: &BTreeSet<Name>) -> Option<&'n str> {
    let dots = name.rmatch_indices('.').map(|(position, _)| position);
    dots.into_iter().find(|&dot| weights.contains(&name[..dot])).map(|dot| &name[dot + 1..])
}

/// The text of the list for a folder in which this `state` is saved. It is empty if none is needed.
pub(super) fn list_of<'n>(
    state: impl Iterator<Item = &'n Name>,
    weights: &BTreeSet<Name>,
) -> String {
    let kinds = state.filter(|name| ***name != *STEPS).filter_map(|name| kind(name, weights));
    let others: BTreeSet<&str> = kinds.filter(|kind| !BUILT_IN.contains(kind)).collect();
    others.into_iter().map(|kind| format!("{kind}\n")).collect()
}

/// The kinds of state that a folder may hold.
pub(super) struct Kinds(BTreeSet<String>);

impl Kinds {
    pub(super) fn of(folder: &Path) -> Self {
        let path = list_in(folder);
        // Every save writes the list anew.
        ledger::allow_replacing(&path);
        let list = tuck_files::open(&path).and_then(io::read_to_string);
        let list = list.unwrap_or_default();
        Self(list.lines().chain(BUILT_IN).map(String::from).collect())
    }

    /// Whether a name is that of some state of one of the `weights`.
    pub(super) fn include(&self, name: &str, weights: &BTreeSet<Name>) -> bool {
        name == STEPS || kind(name, weights).is_some_and(|kind| self.0.contains(kind))
    }
}
