//! Folders of trained weights and optimiser state, which `--save` writes and `--weights` reads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tuck_driver::Model;
use tuck_ir::{Diagnostic, Graph, Name, Node, did_you_mean};
use tuck_ops::Checked;
use tuck_run::Weight;

use crate::replicas::ReplicaAxis;
use crate::{npy, weights};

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

/// Refuses to write any of `paths` that is the model's file, or holds one of its own weights.
pub(crate) fn spare_model(
    model: &Model,
    path: &Path,
    inputs: Option<&Path>,
    paths: impl IntoIterator<Item = PathBuf>,
) -> Checked<()> {
    let paths: Vec<_> = paths.into_iter().filter(|path| path.exists()).collect();
    if paths.is_empty() {
        return Ok(());
    }
    let stored = weights::Stored::of(model, path);
    let holder = |(_, node): (_, &Node)| match stored.get(node) {
        Some(Weight::File { path, .. }) => Some(path),
        Some(_) => None,
        None => npy::Npy::find(inputs?, &node.name).ok().map(|file| file.path),
    };
    let own: BTreeSet<PathBuf> =
        model.ir.graph().weights().filter_map(holder).chain([path.into()]).collect();
    let own: BTreeSet<PathBuf> = own.iter().filter_map(|path| path.canonicalize().ok()).collect();
    match paths.into_iter().find(|path| path.canonicalize().is_ok_and(|path| own.contains(&path))) {
        Some(path) => Err(Diagnostic::error(
            "unwritable",
            format!("`{}` is one of the model's own files", path.display()),
        )
        .help("choose another place; `--weights` reads saved weights from anywhere")),
        None => Ok(()),
    }
}
