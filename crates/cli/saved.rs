//! Folders of trained weights and optimiser state, which `--save` writes and `--weights` reads.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use tuck_files::{is_same_file, ledger};
use tuck_ir::{Diagnostic, Graph, Name, Node, did_you_mean};
use tuck_ops::Checked;
use tuck_run::Weight;

use crate::npy;
use crate::replicas::ReplicaAxis;

/// The weights that a folder has values for.
#[derive(Default)]
pub(crate) struct Saved {
    folder: PathBuf,
    names: BTreeSet<Name>,
    /// A warning for each file that is neither a weight nor an optimiser's state.
    pub(crate) strays: Vec<Diagnostic>,
}

impl Saved {
    /// Looks in a folder for the weights of `graph`. It must have some.
    pub(crate) fn open(folder: &Path, graph: &Graph) -> Checked<Self> {
        let weights: BTreeSet<&str> = graph.weights().map(|(_, node)| &*node.name).collect();
        let mut saved = Self { folder: folder.into(), ..Self::default() };
        for name in npy::names_in(folder)? {
            // An optimiser's state is expected here even where the pipeline has no use for it.
            let is_state = name
                .rsplit_once('.')
                .is_some_and(|(own, _)| own == "optimiser" || weights.contains(own));
            if weights.contains(&*name) {
                saved.names.insert(name.into());
            } else if !is_state {
                let message = format!(
                    "`{}` is not read: there is no such weight",
                    npy::path_for(folder, &name).display()
                );
                saved.strays.push(
                    Diagnostic::warning("ignored-input", message)
                        .help(did_you_mean(&name, &weights)),
                );
            }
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
