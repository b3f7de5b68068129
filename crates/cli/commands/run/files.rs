//! The files that a run writes: its results, and with `--save` a checkpoint.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use tuck_driver::Model;
use tuck_ir::{Diagnostic, Graph, Name, Node, Type};
use tuck_ops::Checked;
use tuck_run::{Replicas, Weight};

use crate::cli::job::{Fact, RunJob};
use crate::cli::npy;
use crate::cli::ports::widened;
use crate::cli::saved::{Checkpoint, SavedWeights};
use crate::cli::staged::{Staged, check_replaceable};
use crate::support::replicas::ReplicaAxis;
use crate::support::weights;

pub(super) struct OutputFiles<'g> {
    /// In an order that doesn't depend on their folders, which may differ among ranks.
    files: Vec<OutputFile<'g>>,
    checkpoint: Option<Checkpoint>,
}

struct OutputFile<'g> {
    path: PathBuf,
    /// The name of the tensor, as the user knows it.
    name: &'g Name,
    ty: &'g Type,
    content: FileContent<'g>,
}

#[derive(Clone, Copy)]
enum FileContent<'g> {
    /// The output of this name.
    Result(&'g Name),
    /// A weight, which the output of this name updates.
    UpdatedWeight(&'g Name),
    UnchangedWeight(&'g Node),
}

impl<'g> OutputFiles<'g> {
    pub(super) fn new(
        model: &Model,
        graph: &'g Graph,
        outputs: &Path,
        save: Option<&Path>,
        weights: &SavedWeights<'_>,
    ) -> Checked<Self> {
        let mut files = Vec::new();
        for output in graph.results() {
            let name = &output.name;
            let ty = &graph[output.value].ty;
            files.push(OutputFile::new(outputs, name, ty, FileContent::Result(name)));
        }
        let mut checkpoint = None;
        if let Some(folder) = save {
            let weight_files = checkpoint_files(graph, folder, weights)?;
            let saved: BTreeSet<&Name> = weight_files.iter().map(|file| file.name).collect();
            checkpoint = Some(Checkpoint::new(folder, model, graph, &saved, weights)?);
            files.extend(weight_files);
        }
        Ok(Self { files: without_repeats(files)?, checkpoint })
    }

    /// These files, and one in `folder` for each state.
    pub(super) fn with_state(mut self, graph: &'g Graph, folder: &Path) -> Checked<Self> {
        for state in graph.states() {
            let content = FileContent::Result(&graph.outputs[state.position].name);
            let ty = &graph[state.next].ty;
            self.files.push(OutputFile::new(folder, &graph[state.input].name, ty, content));
        }
        Ok(Self { files: without_repeats(self.files)?, ..self })
    }

    pub(super) fn weight_count(&self) -> usize {
        self.files.iter().filter(|file| file.is_weight()).count()
    }

    /// Refuses now any file that could not be written or removed after the run.
    pub(super) fn check_replaceable(&self) -> Checked<()> {
        let written = self.files.iter().map(|file| &file.path);
        let others = self.checkpoint.iter().flat_map(Checkpoint::replaced);
        written.chain(others).try_for_each(|path| check_replaceable(path))
    }

    /// The outputs that are gathered, on whose order and sizes the ranks must agree.
    pub(super) fn fact(&self) -> Fact {
        let gathered: Vec<_> =
            self.files.iter().filter_map(|file| Some((file.output()?, file.ty))).collect();
        Fact::option("what is saved", gathered)
    }

    /// Has the job's leader write all the files, or none.
    pub(super) fn write(
        &self,
        job: &mut RunJob,
        replicas: &Replicas,
        axis: ReplicaAxis,
        weight: &dyn Fn(usize, &Node) -> Checked<Weight>,
    ) -> Checked<()> {
        let mut staged = Staged::default();
        for file in &self.files {
            let gathered = match file.output() {
                Some(output) => job.gather(replicas, output)?,
                None => Vec::new(),
            };
            if !job.is_leader() {
                continue;
            }
            let ty = match file.output() {
                Some(output) => replicas[0].output_type(output, file.ty),
                None => file.ty.whole(),
            };
            let bytes_for = |replica: usize| match file.content {
                FileContent::Result(output) | FileContent::UpdatedWeight(output) => {
                    let bytes_on = |member: usize| Ok(Cow::Borrowed(&**gathered[member]));
                    widened(replicas, output, replicas.assemble(replica, output, bytes_on)?, &ty)
                }
                FileContent::UnchangedWeight(node) => {
                    let whole = Node { ty: ty.clone(), ..node.clone() };
                    let tensor = weights::load(weight(replica, &whole)?, &whole)?;
                    Ok(Cow::Owned(tensor.bytes().to_vec()))
                }
            };
            self.stage(&mut staged, file, ty.clone(), axis, bytes_for)?;
        }
        if let Some(checkpoint) = &self.checkpoint
            && job.is_leader()
        {
            checkpoint.stage_rest(&mut staged)?;
        }
        staged.commit()
    }

    /// Stages one file, given the type and the bytes of its tensor for each replica.
    fn stage<'a>(
        &self,
        staged: &mut Staged,
        file: &OutputFile<'_>,
        mut ty: Type,
        axis: ReplicaAxis,
        bytes_for: impl Fn(usize) -> Checked<Cow<'a, [u8]>>,
    ) -> Checked<()> {
        let first = bytes_for(0)?;
        // A weight that is the same on every replica is saved once, to suit any number of them.
        let mut is_saved_once = file.is_weight();
        for replica in 1..axis.count() {
            is_saved_once = is_saved_once && bytes_for(replica)? == first;
        }
        let mut parts = vec![first];
        if !is_saved_once {
            ty = axis.stacked(&ty);
            for replica in 1..axis.count() {
                parts.push(bytes_for(replica)?);
            }
        }
        if let Some(checkpoint) = &self.checkpoint
            && file.is_weight()
        {
            checkpoint.check_finite(file.name, &ty, &parts)?;
        }
        staged.add(&file.path, |writer| npy::write(writer, &ty, &parts))
    }
}

impl<'g> OutputFile<'g> {
    fn new(folder: &Path, name: &'g Name, ty: &'g Type, content: FileContent<'g>) -> Self {
        Self { path: npy::path_for(folder, name), name, ty, content }
    }

    fn is_weight(&self) -> bool {
        !matches!(self.content, FileContent::Result(_))
    }

    /// The output of the program that the file's bytes come from.
    fn output(&self) -> Option<&'g Name> {
        match self.content {
            FileContent::Result(output) | FileContent::UpdatedWeight(output) => Some(output),
            FileContent::UnchangedWeight(_) => None,
        }
    }
}

/// A file for each weight that is updated, and for each other that the checkpoint needs.
fn checkpoint_files<'g>(
    graph: &'g Graph,
    folder: &Path,
    weights: &SavedWeights<'_>,
) -> Checked<Vec<OutputFile<'g>>> {
    let mut updated_by = BTreeMap::new();
    for (position, weight) in graph.updates() {
        updated_by.insert(weight, &graph.outputs[position].name);
    }
    if updated_by.is_empty() {
        let message = "no weight is updated, so there is nothing to save";
        return Err(Diagnostic::error("unwritable", message)
            .help("add `--pipeline train`, or leave `--save` out"));
    }
    let mut files = Vec::new();
    for (weight, node) in graph.weights() {
        let content = match updated_by.get(&weight) {
            Some(&output) => FileContent::UpdatedWeight(output),
            None if weights.must_be_saved(node) => FileContent::UnchangedWeight(node),
            None => continue,
        };
        files.push(OutputFile::new(folder, &node.name, &node.ty, content));
    }
    Ok(files)
}

/// Drops the second file of a result that is returned twice, and refuses any other clash of paths.
fn without_repeats(files: Vec<OutputFile<'_>>) -> Checked<Vec<OutputFile<'_>>> {
    let mut kept = Vec::new();
    let mut names_by_path = BTreeMap::new();
    for file in files {
        let name = file.name;
        match names_by_path.insert(as_the_disk_compares(&file.path), name) {
            None => kept.push(file),
            Some(other) if other == name && !file.is_weight() => {}
            Some(other) => {
                let path = file.path.display();
                let message =
                    format!("the outputs `{other}` and `{name}` would both be written to `{path}`");
                return Err(
                    Diagnostic::error("unwritable", message).help("rename one in the model")
                );
            }
        }
    }
    Ok(kept)
}

/// The usual disks of Windows and macOS take `Y.npy` and `y.npy` for one file.
fn as_the_disk_compares(path: &Path) -> PathBuf {
    if cfg!(any(windows, target_os = "macos")) {
        path.to_string_lossy().to_lowercase().into()
    } else {
        path.into()
    }
}
