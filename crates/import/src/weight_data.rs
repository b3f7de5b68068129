//! Where the bytes of a stored tensor lie, and reading them when they are needed.

use std::path::{Component, Path};

use bytes::Bytes;
use rustc_hash::FxHashSet;
use tuck_ir::{DType, Diagnostic, Tensor, Type};
use tuck_ops::Checked;

/// Where a weight's dense, little-endian elements are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WeightData {
    /// In the model's own file.
    Inline {
        /// Where they start.
        offset: u64,
    },
    /// In another file.
    External {
        /// Its path from the model's directory, which it never leaves.
        location: String,
        /// Where they start.
        offset: u64,
    },
    /// Here, since the file holds them in another encoding.
    Decoded(Tensor),
}

/// The files beside a model, which hold its external data. A `location` is a relative path with no
/// `..` in it.
pub trait Folder {
    /// Whether a symbolic link takes this location out of the folder.
    fn leads_out(&self, location: &str) -> bool;

    /// Whether the file at this location has another hard link, which may lie anywhere.
    fn has_other_link(&self, location: &str) -> bool;

    /// The bytes of a file. The importer asks only for the files that hold a constant.
    fn read(&self, location: &str) -> Checked<Bytes>;
}

/// The tensor that has these dense, little-endian elements, if there are just enough of them.
pub fn tensor_from_bytes(ty: &Type, bytes: Vec<u8>) -> Option<Tensor> {
    let tensor = Tensor::from_bytes(ty.clone(), bytes)?;
    if ty.dtype == DType::Bool {
        // A file may have any byte for `true`, but kernels take a bool to be exactly 0 or 1.
        return Some(Tensor::from_fn(ty.clone(), |position| tensor.get(position)));
    }
    Some(tensor)
}

/// A model's own file, and those beside it.
pub(crate) struct ModelFiles<'m> {
    model: Bytes,
    folder: &'m dyn Folder,
    /// The locations that are known to lie within the folder.
    checked_locations: FxHashSet<String>,
    error_code: &'static str,
}

impl<'m> ModelFiles<'m> {
    pub(crate) fn new(model: Bytes, folder: &'m dyn Folder, error_code: &'static str) -> Self {
        Self { model, folder, checked_locations: FxHashSet::default(), error_code }
    }

    /// Refuses external data that may lie outside the model's directory. A model from a stranger
    /// could otherwise make any file of the user's one of its weights.
    pub(crate) fn check_location(&mut self, data: &WeightData) -> Checked<()> {
        let WeightData::External { location, .. } = data else { return Ok(()) };
        if self.checked_locations.contains(location) {
            return Ok(());
        }
        if !only_descends(location) || self.folder.leads_out(location) {
            let message =
                format!("its data is in `{location}`, which leads outside the model's directory");
            return Err(Diagnostic::error(self.error_code, message).help(
                "keep the data beside the model, and name it by a relative path with no `..` and \
                 no link that leads out",
            ));
        }
        if self.folder.has_other_link(location) {
            let message = format!(
                "its data is in `{location}`, which has another hard link, and so may be a file \
                 from outside the model's directory"
            );
            return Err(Diagnostic::error(self.error_code, message)
                .help("if it is the model's own data, replace it with a copy of itself"));
        }
        self.checked_locations.insert(location.clone());
        Ok(())
    }

    /// Reads the elements of a tensor, whose location has been checked.
    pub(crate) fn load(&self, data: &WeightData, ty: &Type) -> Checked<Tensor> {
        match data {
            WeightData::Decoded(tensor) => Ok(tensor.clone()),
            WeightData::Inline { offset } => self.copy_out(&self.model, "the model", *offset, ty),
            WeightData::External { location, offset } => {
                let file = self.folder.read(location)?;
                self.copy_out(&file, location, *offset, ty)
            }
        }
    }

    fn copy_out(&self, file: &[u8], file_name: &str, offset: u64, ty: &Type) -> Checked<Tensor> {
        let rest = usize::try_from(offset).ok().and_then(|offset| file.get(offset..));
        let bytes = rest.and_then(|rest| rest.get(..ty.bytes()));
        bytes.and_then(|bytes| tensor_from_bytes(ty, bytes.into())).ok_or_else(|| {
            let message = format!("`{file_name}` ends before the {ty} at its byte {offset} does");
            Diagnostic::error(self.error_code, message).help(
                "check that the file is complete, and is the one that was saved with the model",
            )
        })
    }
}

/// Whether a path is relative, and has no `..`.
fn only_descends(location: &str) -> bool {
    let mut components = Path::new(location).components();
    components.all(|component| matches!(component, Component::Normal(_) | Component::CurDir))
}
