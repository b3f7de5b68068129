//! The files that a run writes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tuck_ir::{Diagnostic, Graph, Name, Node, Type};
use tuck_ops::Checked;
use tuck_run::{Replicas, Weight};

use super::ports::widened;
use crate::job::Job;
use crate::replicas::ReplicaAxis;
use crate::saved::Saved;
use crate::staged::Staged;
use crate::{npy, weights};

/// What a run writes to one file.
enum Content<'g> {
    /// An output of this name and type.
    Result(&'g Name, &'g Type),
    /// The same, for one that goes into a weight.
    Update(&'g Name, &'g Type),
    Unchanged(&'g Node),
}

/// The files, in an order that doesn't depend on their folders.
pub(super) struct Files<'g>(Vec<(PathBuf, Content<'g>)>);

impl<'g> Files<'g> {
    /// A weight that was loaded is saved even if it is now frozen, so that the folder is whole.
    pub(super) fn new(
        graph: &'g Graph,
        outputs: &Path,
        save: Option<&Path>,
        saved: &Saved,
    ) -> Checked<Self> {
        let mut wanted = Vec::new();
        for output in graph.results() {
            wanted.push((
                outputs,
                &output.name,
                Content::Result(&output.name, &graph[output.value].ty),
            ));
        }
        if let Some(folder) = save {
            let updates: BTreeMap<_, _> =
                graph.updates().into_iter().map(|(at, weight)| (weight, at)).collect();
            if updates.is_empty() {
                return Err(Diagnostic::error(
                    "unwritable",
                    "no weight is updated, so there is nothing to save",
                )
                .help("add `--pipeline train`, or leave `--save` out"));
            }
            for (weight, node) in graph.weights() {
                let update = updates
                    .get(&weight)
                    .map(|&at| Content::Update(&graph.outputs[at].name, &node.ty));
                let content = update.or(saved.has(node).then_some(Content::Unchanged(node)));
                wanted.extend(content.map(|content| (folder, &node.name, content)));
            }
        }
        let (mut files, mut names) = (Vec::new(), BTreeMap::<PathBuf, &Name>::new());
        for (folder, name, content) in wanted {
            let path = npy::path_for(folder, name);
            // These systems' usual disks take `Y.npy` and `y.npy` for one file.
            let folds_case = cfg!(any(windows, target_os = "macos"));
            let file = if folds_case {
                path.to_string_lossy().to_lowercase().into()
            } else {
                path.clone()
            };
            match names.insert(file, name) {
                None => files.push((path, content)),
                Some(other) if other == name && matches!(content, Content::Result(..)) => {}
                Some(other) => {
                    let message = format!(
                        "the outputs `{other}` and `{name}` would both be written to `{}`",
                        path.display()
                    );
                    return Err(
                        Diagnostic::error("unwritable", message).help("rename one in the model")
                    );
                }
            }
        }
        Ok(Self(files))
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().map(|(path, _)| path.clone())
    }

    /// The outputs that are gathered, in order.
    pub(super) fn outputs(&self) -> Vec<(&Name, &Type)> {
        let output = |(_, content): &(_, Content<'g>)| match *content {
            Content::Result(name, ty) | Content::Update(name, ty) => Some((name, ty)),
            Content::Unchanged(_) => None,
        };
        self.0.iter().filter_map(output).collect()
    }

    /// Has the job's leader write all the files, or none.
    pub(super) fn write(
        &self,
        job: &mut Job,
        replicas: &Replicas,
        axis: ReplicaAxis,
        weight: &dyn Fn(usize, &Node) -> Checked<Weight>,
    ) -> Checked<()> {
        let mut staged = Staged::default();
        for (path, content) in &self.0 {
            let (ty, gathered) = match *content {
                Content::Result(name, ty) | Content::Update(name, ty) => {
                    (ty.whole(), job.gather(replicas, name)?)
                }
                Content::Unchanged(node) => (node.ty.whole(), Vec::new()),
            };
            if !job.leads() {
                continue;
            }
            let part = |replica: usize| match *content {
                Content::Result(name, _) | Content::Update(name, _) => widened(
                    replicas,
                    name,
                    replicas
                        .assemble(replica, name, |member| Ok(Cow::Borrowed(&**gathered[member])))?,
                    &ty,
                ),
                Content::Unchanged(node) => {
                    let whole = Node { ty: ty.clone(), ..node.clone() };
                    Ok(Cow::Owned(
                        weights::load(weight(replica, &whole)?, &whole)?.bytes().to_vec(),
                    ))
                }
            };
            // A weight that is the same on every replica is saved once, to suit any number of them.
            let (first, mut is_single) = (part(0)?, !matches!(content, Content::Result(..)));
            for replica in 1..axis.count() {
                is_single = is_single && part(replica)? == first;
            }
            let (ty, count) =
                if is_single { (ty.clone(), 1) } else { (axis.stacked(&ty), axis.count()) };
            let parts =
                [Ok(first)].into_iter().chain((1..count).map(part)).collect::<Checked<Vec<_>>>()?;
            staged.add(path, |file| npy::write(file, &ty, &parts))?;
        }
        staged.commit()
    }
}
