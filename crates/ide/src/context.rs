//! What a question is asked of.

use tuck_driver::Database;
use tuck_ir::{Name, Site};

use crate::answers::Location;
use crate::paths::FileType;
use crate::settings::Settings;

/// The file that a question is about, and everything that its answer may depend on.
#[derive(Clone, Copy)]
pub struct FileContext<'a> {
    /// Every file, with unsaved changes.
    pub db: &'a Database,
    /// What the user has chosen.
    pub settings: &'a Settings,
    /// The paths of the workspace's `.tuck` and YAML files, open or not, in order.
    pub workspace: &'a [Name],
    /// The file's path. That of an unsaved file names nothing on disk, but ends in the right
    /// extension.
    pub path: &'a Name,
    /// Its text, as `db` holds it, with any byte order mark and carriage returns.
    pub text: &'a str,
}

impl<'a> FileContext<'a> {
    /// The workspace's files of one type.
    pub(crate) fn files(self, wanted: FileType) -> impl Iterator<Item = &'a Name> {
        self.workspace.iter().filter(move |path| FileType::of(path) == Some(wanted))
    }

    /// The bytes of a file that a site stands for.
    pub(crate) fn locate(self, site: &Site) -> Option<Location> {
        let found = self.db.locate(site, None)?;
        Some(Location { file: found.file, span: found.span })
    }

    /// The start of a file, if it can be read.
    pub(crate) fn top_of(self, file: Name) -> Option<Location> {
        self.db.text(&file)?;
        Some(Location { file, span: 0..0 })
    }
}
