//! Replacing the checkpoint in a folder: no part of the old one stays, no other file goes, and a
//! run that has diverged replaces nothing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tuck_driver::Model;
use tuck_ir::{DType, Diagnostic, Graph, Name, Type};
use tuck_ops::Checked;

use super::state::{self, Kinds};
use crate::npy::{self, Npy};
use crate::staged::Staged;

/// The folder that `--save` names.
pub(crate) struct Checkpoint {
    folder: PathBuf,
    /// The files that `--weights` would take for the model, and that this run doesn't write.
    stale: Vec<PathBuf>,
    /// Whether the folder already holds weights or state of the model.
    is_occupied: bool,
    /// The kinds of state that the folder must list.
    list: String,
}

impl Checkpoint {
    /// Looks at what is in `folder`, where the weights called `saved` are to be written. `graph` is
    /// the one that runs.
    pub(crate) fn new(
        folder: &Path,
        model: &Model,
        graph: &Graph,
        saved: &BTreeSet<&Name>,
    ) -> Checked<Self> {
        let weights = model.replaceable();
        let ports = super::port_names(graph);
        let kinds = Kinds::of(folder);
        let mut checkpoint = Self {
            folder: folder.into(),
            stale: Vec::new(),
            is_occupied: false,
            list: state::list_of(
                saved.iter().copied().filter(|name| !weights.contains(*name)),
                &weights,
            ),
        };
        let files = if folder.is_dir() { npy::files_in(folder)? } else { Vec::new() };
        for npy::Listed { name, path } in files {
            let is_saved = saved.contains(&name);
            let is_of_model = weights.contains(&name) || kinds.include(&name, &weights);
            if !is_saved && (!is_of_model || ports.contains(&*name)) {
                continue;
            }
            checkpoint.is_occupied = true;
            if !is_saved {
                checkpoint.stale.push(path);
            }
        }
        Ok(checkpoint)
    }

    pub(crate) fn stale(&self) -> &[PathBuf] {
        &self.stale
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
        let width = ty.dtype.bytes();
        let elements = parts.iter().flat_map(|part| part.as_ref().chunks_exact(width));
        let mut doubtful =
            elements.enumerate().filter(|(_, element)| !is_finite(ty.dtype, element)).peekable();
        if !self.is_occupied || doubtful.peek().is_none() {
            return Ok(());
        }
        let old = Npy::find(&self.folder, name).and_then(|file| file.expect(name, ty)?.read());
        let is_unchanged = |(position, element): (usize, &[u8])| {
            old.as_ref().is_ok_and(|old| old.bytes()[position * width..][..width] == *element)
        };
        if doubtful.all(is_unchanged) {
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

    /// Has the rest of the old checkpoint go when the new one takes its place.
    pub(crate) fn clear(&self, staged: &mut Staged) -> Checked<()> {
        self.stale.iter().try_for_each(|path| staged.remove(path))?;
        let list = state::list_in(&self.folder);
        if self.list.is_empty() {
            staged.remove(&list)
        } else {
            staged.add(&list, |file| file.write_all(self.list.as_bytes()))
        }
    }
}

fn is_finite(dtype: DType, element: &[u8]) -> bool {
    match dtype {
        DType::F16 => bytemuck::pod_read_unaligned::<half::f16>(element).is_finite(),
        DType::F32 => bytemuck::pod_read_unaligned::<f32>(element).is_finite(),
        DType::F64 => bytemuck::pod_read_unaligned::<f64>(element).is_finite(),
        _ => true,
    }
}
