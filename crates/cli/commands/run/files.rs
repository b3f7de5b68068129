//! The files that a run writes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use tuck_driver::Model;
use tuck_ir::{Diagnostic, Graph, Name, Node, Type};
use tuck_ops::Checked;
use tuck_run::{Replicas, Weight};

use super::ports::widened;
use crate::job::Job;
use crate::replicas::ReplicaAxis;
use crate::saved::Checkpoint;
use crate::staged::Staged;
use crate::{npy, weights};

/// What a run writes to one file.
enum Content<'g> {
    /// An output of this name and type.
    Result(&'g Name, &'g Type),
    /// The output of this name, which goes into this weight.
    Update(&'g Name, &'g Node),
    Unchanged(&'g Node),
}

pub(super) struct Files<'g> {
    /// In an order that doesn't depend on their folders.
    files: Vec<(PathBuf, Content<'g>)>,
    checkpoint: Option<Checkpoint>,
}

impl<'g> Files<'g> {
    /// A weight that no run updates is saved too if it `is_kept`, so that the folder is whole.
    pub(super) fn new(
        model: &Model,
        graph: &'g Graph,
        outputs: &Path,
        save: Option<&Path>,
        is_kept: &dyn Fn(&Node) -> bool,
    ) -> Checked<Self> {
        let mut checkpoint = None;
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
            let mut saved = BTreeSet::new();
            for (weight, node) in graph.weights() {
                let update =
                    updates.get(&weight).map(|&at| Content::Update(&graph.outputs[at].name, node));
                if let Some(content) = update.or(is_kept(node).then_some(Content::Unchanged(node)))
                {
                    wanted.push((folder, &node.name, content));
                    saved.insert(&node.name);
                }
            }
            checkpoint = Some(Checkpoint::new(folder, model, graph, &saved)?);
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
        Ok(Self { files, checkpoint })
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(|(path, _)| path.clone())
    }

    /// The files of an earlier checkpoint that are to be removed.
    pub(super) fn stale(&self) -> impl Iterator<Item = PathBuf> {
        self.checkpoint.iter().flat_map(Checkpoint::stale).cloned()
    }

    /// The outputs that are gathered, in order.
    pub(super) fn outputs(&self) -> Vec<(&Name, &Type)> {
        let output = |(_, content): &(_, Content<'g>)| match *content {
            Content::Result(name, ty) | Content::Update(name, Node { ty, .. }) => Some((name, ty)),
            Content::Unchanged(_) => None,
        };
        self.files.iter().filter_map(output).collect()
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
        for (path, content) in &self.files {
            let (ty, gathered) = match *content {
                Content::Result(name, ty) | Content::Update(name, Node { ty, .. }) => {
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
            if let (Content::Update(_, node) | Content::Unchanged(node), Some(checkpoint)) =
                (content, &self.checkpoint)
            {
                checkpoint.check_finite(&node.name, &ty, &parts)?;
            }
            staged.add(path, |file| npy::write(file, &ty, &parts))?;
        }
        if let Some(checkpoint) = self.checkpoint.as_ref().filter(|_| job.leads()) {
            checkpoint.clear(&mut staged)?;
        }
        staged.commit()
    }
}
