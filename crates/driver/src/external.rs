//! The files beside an ONNX model, which hold its external data.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::Metadata;
use std::path::Path;

use bytes::Bytes;
use tuck_ir::Name;
use tuck_ops::Checked;

use crate::database::Db;
use crate::files::bytes;

/// The folder that a model lies in.
pub(crate) struct ModelFolder<'a> {
    pub(crate) db: &'a dyn Db,
    pub(crate) model: &'a Path,
    read_files: RefCell<BTreeSet<Name>>,
}

impl<'a> ModelFolder<'a> {
    pub(crate) fn new(db: &'a dyn Db, model: &'a Path) -> Self {
        Self { db, model, read_files: RefCell::default() }
    }

    /// The paths of the files that the importer has asked for the bytes of.
    pub(crate) fn into_read_files(self) -> BTreeSet<Name> {
        self.read_files.into_inner()
    }

    /// The path by which the database knows the file at this location.
    pub(crate) fn path_of(&self, location: &str) -> Name {
        self.model.with_file_name(location).to_string_lossy().as_ref().into()
    }
}

impl tuck_import::Folder for ModelFolder<'_> {
    /// The model may be a link itself, as in a download cache. Its data may then lie beside either
    /// end of that link.
    fn leads_out(&self, location: &str) -> bool {
        let real = |path: &Path| self.db.host().real_path(path);
        let Some(file) = real(&self.model.with_file_name(location)) else { return false };
        let beside_link = real(&self.model.with_file_name("."));
        let beside_target = real(self.model).and_then(|model| Some(model.parent()?.into()));
        let mut folders = beside_link.into_iter().chain(beside_target);
        let is_out = !folders.any(|folder| file.starts_with(folder));
        if is_out {
            // No input records the link, so the refusal holds only until the next edit.
            self.db.report_untracked_read();
        }
        is_out
    }

    fn has_other_link(&self, location: &str) -> bool {
        let metadata = self.db.host().external_data(&self.model.with_file_name(location));
        let has_other = metadata.is_some_and(|file| file.is_file() && hard_links(&file) > 1);
        if has_other {
            // No input records this link either.
            self.db.report_untracked_read();
        }
        has_other
    }

    fn read(&self, location: &str) -> Checked<Bytes> {
        let path = self.path_of(location);
        let file = self.db.file(&path);
        self.read_files.borrow_mut().insert(path);
        bytes(self.db, file)
            .cloned()
            .map_err(|error| error.help("put the model's external data beside it"))
    }
}

#[cfg(unix)]
fn hard_links(file: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::nlink(file)
}

/// The standard library has no count on other systems.
#[cfg(not(unix))]
fn hard_links(_file: &Metadata) -> u64 {
    1
}
