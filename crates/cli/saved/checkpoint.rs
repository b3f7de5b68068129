//! Replacing the checkpoint in a folder: no part of the old one stays, no other file goes, and a
//! run that has diverged replaces nothing.
//!
//! A run may leave out a part of the model. What `--weights` gave for that part passes unchanged
//! into the new checkpoint.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use tuck_driver::Model;
use tuck_files::is_same_file;
use tuck_ir::{DType, Diagnostic, Graph, Name, Tensor, Type};
use tuck_ops::Checked;

use super::contents::{SavedNames, kind_list_path, port_names};
use super::load::SavedWeights;
use crate::cli::npy::{self, Npy, NpyEntry};
use crate::cli::staged::Staged;
use crate::support::disk::unreadable;

/// The folder that `--save` names.
pub(crate) struct Checkpoint {
    folder: PathBuf,
    /// The files that `--weights` would take for the model, and that this run doesn't write.
    stale: Vec<PathBuf>,
    /// The files of the part that the run leaves out, unless they are in place already.
    copies: Vec<FileCopy>,
    /// Whether the folder already holds weights or state of the model.
    is_occupied: bool,
    /// The kinds of state that the folder must list.
    kind_list: String,
}

struct FileCopy {
    from: PathBuf,
    to: PathBuf,
}

impl Checkpoint {
    /// Looks at what is in `folder`, where the weights called `saved` are to be written. `graph` is
    /// the one that runs.
    pub(crate) fn new(
        folder: &Path,
        model: &Model,
        graph: &Graph,
        saved: &BTreeSet<&Name>,
        loaded: &SavedWeights<'_>,
    ) -> Checked<Self> {
        let names = SavedNames::new(folder, model);
        let ports = port_names(graph);
        let files = if folder.is_dir() { npy::files_in(folder)? } else { Vec::new() };

        let mut stale = Vec::new();
        let mut is_occupied = false;
        for NpyEntry { name, path, .. } in files {
            let is_of_model = names.is_of_model(&name) || !names.formerly_called(&name).is_empty();
            if saved.contains(&name) || loaded.left_out.contains_key(&name) {
                is_occupied = true;
            } else if is_of_model && !ports.contains(&*name) {
                is_occupied = true;
                stale.push(path);
            }
        }
        let mut copies = Vec::new();
        for (name, from) in &loaded.left_out {
            let to = npy::path_for(folder, name);
            if !is_same_file(from, &to) {
                copies.push(FileCopy { from: from.clone(), to });
            }
        }
        let kind_list = names.kind_list(saved.iter().copied().chain(loaded.left_out.keys()));
        Ok(Self { folder: folder.into(), stale, copies, is_occupied, kind_list })
    }

    /// The files that [`Self::stage_rest`] removes or writes over.
    pub(crate) fn replaced(&self) -> impl Iterator<Item = &PathBuf> {
        self.stale.iter().chain(self.copies.iter().map(|copy| &copy.to))
    }

    /// Refuses to put values that are not finite in place of a checkpoint. `parts` are the bytes of
    /// a tensor of type `ty`, end to end.
    ///
    /// An element that the old file holds too, such as the infinity of a mask, loses nothing.
    pub(crate) fn check_finite(
        &self,
        name: &Name,
        ty: &Type,
        parts: &[impl AsRef<[u8]>],
    ) -> Checked<()> {
        if !self.is_occupied {
            return Ok(());
        }
        let width = ty.dtype.bytes();
        let elements = parts.iter().flat_map(|part| part.as_ref().chunks_exact(width));
        let mut non_finite =
            elements.enumerate().filter(|(_, element)| !is_finite(ty.dtype, element)).peekable();
        if non_finite.peek().is_none() {
            return Ok(());
        }
        if let Ok(old) = self.read_old(name, ty)
            && non_finite.all(|(position, new)| old.bytes()[position * width..][..width] == *new)
        {
            return Ok(());
        }
        let message = format!(
            "`{name}` is not finite after this run, so the checkpoint in `{}` is kept",
            self.folder.display()
        );
        Err(Diagnostic::error("not-finite", message).at_value(name, "this weight").help(
            "lower the learning rate, or look for NaN in the inputs; nothing was written, and \
             `--save` to a new folder keeps these values",
        ))
    }

    fn read_old(&self, name: &Name, ty: &Type) -> Checked<Tensor> {
        let file = Npy::find(&self.folder, name)?;
        file.check_type(name, ty)?;
        file.read()
    }

    /// Stages all but the run's own tensors: the copies, the removal of the stale files, and the
    /// new list of the kinds of state.
    pub(crate) fn stage_rest(&self, staged: &mut Staged) -> Checked<()> {
        for FileCopy { from, to } in &self.copies {
            let mut file = tuck_files::open(from).map_err(|error| unreadable(from, error))?;
            staged.add(to, |writer| io::copy(&mut file, writer).map(drop))?;
        }
        for path in &self.stale {
            staged.remove(path)?;
        }
        let list_path = kind_list_path(&self.folder);
        if self.kind_list.is_empty() {
            staged.remove(&list_path)
        } else {
            staged.add_text(&list_path, &self.kind_list)
        }
    }
}

fn is_finite(dtype: DType, element: &[u8]) -> bool {
    match dtype {
        DType::F16 => bytemuck::pod_read_unaligned::<half::f16>(element).is_finite(),
        DType::BF16 => bytemuck::pod_read_unaligned::<half::bf16>(element).is_finite(),
        DType::F32 => bytemuck::pod_read_unaligned::<f32>(element).is_finite(),
        DType::F64 => bytemuck::pod_read_unaligned::<f64>(element).is_finite(),
        _ => true,
    }
}
