//! Folders of trained weights and optimiser state, which `--save` writes and `--weights` reads.

mod checkpoint;
mod state;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

pub(crate) use checkpoint::Checkpoint;
use state::Kinds;
use tuck_driver::{Ir, Model, Request};
use tuck_files::{is_same_file, ledger};
use tuck_ir::{Diagnostic, Graph, Name, Node, counted, did_you_mean};
use tuck_ops::Checked;
use tuck_run::Weight;

use crate::npy;
use crate::replicas::ReplicaAxis;

/// The weights that a folder has values for.
#[derive(Default)]
pub(crate) struct Saved {
    folder: PathBuf,
    names: BTreeSet<Name>,
    /// A warning for each file that might have been meant to be read, and is not.
    pub(crate) strays: Vec<Diagnostic>,
}

/// Has whatever the folder holds values for compiled as a weight, so that no pass folds it.
pub(crate) fn bind_weights(request: &mut Request, folder: Option<&Path>) -> Checked<()> {
    if let Some(folder) = folder {
        request.replaced = npy::files_in(folder)?.into_iter().map(|file| file.name).collect();
    }
    Ok(())
}

/// The names of a graph's inputs and outputs, whose files may share a folder with its weights.
fn port_names(graph: &Graph) -> BTreeSet<&str> {
    let inputs = graph.inputs().map(|(_, node)| &*node.name);
    inputs.chain(graph.results().map(|output| &*output.name)).collect()
}

impl Saved {
    /// Looks in a folder, if one is given, for the weights of `graph`, which is what the passes
    /// have made of `model`. The folder must have some.
    pub(crate) fn open(folder: Option<&Path>, model: &Model, graph: &Graph) -> Checked<Self> {
        let Some(folder) = folder else { return Ok(Self::default()) };
        let weights: BTreeSet<&str> = graph.weights().map(|(_, node)| &*node.name).collect();
        let replaceable = model.replaceable();
        let ports = port_names(graph);
        let kinds = Kinds::of(folder);
        let is_training = !graph.updates().is_empty();
        let mut saved = Self { folder: folder.into(), ..Self::default() };
        let mut unread_state = Vec::new();
        for npy::Listed { name, path } in npy::files_in(folder)? {
            if weights.contains(&*name) {
                saved.names.insert(name);
            } else if ports.contains(&*name) || &*name == "loss" {
                // The outputs of training may be written beside its weights.
            } else if replaceable.contains(&name) && !matches!(model.ir, Ir::Graph(_)) {
                let message = format!(
                    "`{}` can't replace `{name}`, which is already planned as no weight",
                    path.display()
                );
                return Err(Diagnostic::error("not-replaceable", message)
                    .at_value(&name, "here")
                    .help("give `--weights` the model that this was compiled from"));
            } else if kinds.include(&name, &replaceable) {
                // Inference has no use for an optimiser's state.
                unread_state.extend(is_training.then_some(path));
            } else {
                let message = format!("`{}` is not read: there is no such weight", path.display());
                let stray = Diagnostic::warning("ignored-input", message);
                saved.strays.push(stray.help(did_you_mean(&name, &weights)));
            }
        }
        if let Some(first) = unread_state.first() {
            let message = format!(
                "this run has no use for {} of state, such as `{}`",
                counted(unread_state.len(), "file"),
                first.display()
            );
            saved.strays.push(Diagnostic::warning("ignored-input", message).help(
                "to go on where training stopped, use the same optimiser and frozen weights",
            ));
        }
        if saved.names.is_empty() {
            return Err(Diagnostic::error(
                "missing-input",
                format!("`{}` holds no weight of this model", folder.display()),
            )
            .help("name a folder that `tuck run --save` wrote for it"));
        }
        Ok(saved)
    }

    pub(crate) fn has(&self, node: &Node) -> bool {
        self.names.contains(&node.name)
    }

    /// One replica's value of a weight, if the folder has it.
    pub(crate) fn weight(
        &self,
        axis: ReplicaAxis,
        node: &Node,
        replica: usize,
    ) -> Checked<Option<Weight>> {
        self.has(node).then(|| axis.weight(&self.folder, node, replica)).transpose()
    }
}

/// Lets a run save over the files that it loads from the folder `loaded`. Call it before they are
/// read, and after the model and the inputs are, which stay protected.
pub(crate) fn allow_saving_over(loaded: &Path, save: &Path) {
    for entry in fs::read_dir(loaded).into_iter().flatten().flatten() {
        if is_same_file(&entry.path(), &save.join(entry.file_name())) {
            ledger::allow_replacing(&entry.path());
        }
    }
}
