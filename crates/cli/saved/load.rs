//! Reading the folder that `--weights` names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use tuck_driver::{Ir, LOSS, Model, Request};
use tuck_files::{is_same_file, ledger};
use tuck_ir::{Diagnostic, Graph, Name, Node, counted, did_you_mean, listed};
use tuck_ops::Checked;

use super::contents::{SavedNames, port_names};
use crate::cli::npy::{self, NpyEntry, NpyFolder};
use crate::support::replicas::ReplicaAxis;
use crate::support::weights::{ModelWeights, WeightLookup};

/// Has whatever the folder holds values for compiled as a weight, so that no pass folds it.
pub(crate) fn bind_weights(request: &mut Request, folder: Option<&Path>) -> Checked<()> {
    if let Some(folder) = folder {
        request.replaced = npy::files_in(folder)?.into_iter().map(|file| file.name).collect();
    }
    Ok(())
}

/// Lets a run save over the files that it loads from the folder `loaded`. Call it before they are
/// read, and after the model and the inputs are, which stay protected.
pub(crate) fn allow_saving_over(loaded: &Path, save: &Path) {
    // A folder that can't be read is reported when its weights are loaded.
    let Ok(entries) = fs::read_dir(loaded) else { return };
    for entry in entries.flatten() {
        if is_same_file(&entry.path(), &save.join(entry.file_name())) {
            ledger::allow_replacing(&entry.path());
        }
    }
}

/// A model's weights, with those of a folder in place of its own.
pub(crate) struct SavedWeights<'a> {
    in_model: ModelWeights<'a>,
    folder: Option<NpyFolder<'a>>,
    /// The weights that the folder has values for, and the name that it has for each.
    in_folder: BTreeMap<Name, Name>,
    /// The folder's files for the part of the model that was not imported.
    pub(super) left_out: BTreeMap<Name, PathBuf>,
    /// A warning for each file that might have been meant to be read, and is not.
    pub(crate) warnings: Vec<Diagnostic>,
}

impl<'a> SavedWeights<'a> {
    /// Looks in a folder, if one is given, for the weights of `graph`, which is what the passes
    /// have made of the model of `request`. The folder must have some.
    pub(crate) fn open(
        folder: Option<&'a Path>,
        request: &'a Request,
        model: &'a Model,
        graph: &Graph,
        axis: ReplicaAxis,
    ) -> Checked<Self> {
        let mut saved = Self {
            in_model: ModelWeights::new(model, Path::new(&*request.model)),
            folder: folder.map(|path| NpyFolder { path, axis }),
            in_folder: BTreeMap::new(),
            left_out: BTreeMap::new(),
            warnings: Vec::new(),
        };
        if let Some(folder) = folder {
            saved.scan(folder, model, graph)?;
        }
        Ok(saved)
    }

    fn scan(&mut self, folder: &Path, model: &Model, graph: &Graph) -> Checked<()> {
        let weights: BTreeSet<&str> = graph.weights().map(|(_, weight)| &*weight.name).collect();
        let is_planned = !matches!(model.ir, Ir::Graph(_));
        let ports = port_names(graph);
        let names = SavedNames::new(folder, model);
        let files = npy::files_in(folder)?;
        let saved: BTreeSet<Name> = files.iter().map(|file| file.name.clone()).collect();

        let mut unused_state = Vec::new();
        for file in files {
            let name = current_name(&file, &names, &saved)?;
            let NpyEntry { name: saved_as, path, .. } = file;
            let shown = path.display();
            if weights.contains(&*name) {
                self.in_folder.insert(name, saved_as);
            } else if ports.contains(&*name) || &*name == LOSS {
                // The outputs of training may be written beside its weights.
            } else if is_planned && names.is_imported(&name) {
                let message = format!(
                    "`{shown}` can't replace `{name}`, which is already planned as no weight"
                );
                return Err(Diagnostic::error("not-replaceable", message)
                    .at_value(&name, "here")
                    .help("give `--weights` the model that this was compiled from"));
            } else if is_left_out(&name, &names) {
                self.left_out.insert(name, path);
            } else if names.is_state(&name) {
                unused_state.push(path);
            } else {
                let message = format!("`{shown}` is not read: there is no such weight");
                let warning = Diagnostic::warning("ignored-input", message);
                self.warnings.push(warning.help(did_you_mean(&name, &weights)));
            }
        }
        // Inference has no use for an optimiser's state, so only training is warned of it.
        if !graph.updates().is_empty() {
            self.warnings.extend(unused_state_warning(&unused_state));
        }
        if self.in_folder.is_empty() && !self.left_out.is_empty() {
            let message = format!(
                "`{}` holds only weights of a part of the model that is left out here",
                folder.display()
            );
            let help = "check which branch is taken, and which values are returned";
            self.warnings.push(Diagnostic::warning("ignored-input", message).help(help));
        } else if self.in_folder.is_empty() {
            let message = format!("`{}` holds no weight of this model", folder.display());
            return Err(Diagnostic::error("missing-input", message)
                .help("name a folder that `tuck run --save` wrote for it"));
        }
        Ok(())
    }

    /// One replica's value of a weight.
    pub(crate) fn find(&self, weight: &Node, replica: usize) -> Checked<WeightLookup> {
        self.in_model.find(weight, |node| match (self.folder, self.in_folder.get(&node.name)) {
            (Some(folder), Some(saved_as)) => {
                folder.weight(&Node { name: saved_as.clone(), ..node.clone() }, replica).map(Some)
            }
            _ => Ok(None),
        })
    }

    /// Whether a checkpoint needs this weight even if no run updates it, since the model alone
    /// would give it other values.
    pub(crate) fn must_be_saved(&self, weight: &Node) -> bool {
        self.in_folder.contains_key(&weight.name) || self.in_model.is_copy(weight)
    }
}

/// The name that the model has for a file's tensor. `saved` names all the folder's files.
fn current_name(file: &NpyEntry, names: &SavedNames<'_>, saved: &BTreeSet<Name>) -> Checked<Name> {
    let meanings = names.formerly_called(&file.name);
    match &meanings[..] {
        // A file of the current name is the newer one.
        [only] if !saved.contains(only) => Ok(only.clone()),
        [_, _, ..] if !is_left_out(&file.name, names) => Err(unknown_branch(file, &meanings)),
        _ => Ok(file.name.clone()),
    }
}

/// Whether all that a name may stand for lies in the part of the model that was not imported.
fn is_left_out(name: &str, names: &SavedNames<'_>) -> bool {
    let meanings = names.formerly_called(name);
    match meanings.len() {
        0 | 1 => names.is_left_out(name),
        _ => meanings.iter().all(|meaning| names.is_left_out(meaning)),
    }
}

fn unknown_branch(file: &NpyEntry, meanings: &[Name]) -> Diagnostic {
    let message = format!(
        "`{}` doesn't say which branch it was saved from, and several have such a weight",
        file.path.display()
    );
    let file_for = |name: &Name| format!("`{}`", npy::path_for(Path::new(""), name).display());
    let choices = listed(meanings.iter().map(file_for));
    Diagnostic::error("ambiguous-weight", message)
        .help(format!("rename it to the right one of {choices}, and its state likewise"))
}

fn unused_state_warning(files: &[PathBuf]) -> Option<Diagnostic> {
    let message = format!(
        "this run has no use for {} of state, such as `{}`",
        counted(files.len(), "file"),
        files.first()?.display()
    );
    let help = "to go on where training stopped, use the same optimiser and frozen weights";
    Some(Diagnostic::warning("ignored-input", message).help(help))
}
