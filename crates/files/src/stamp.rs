//! Telling files apart, and the versions of one file.

use std::fs::{self, Metadata};
use std::path::Path;
use std::time::SystemTime;

/// What all the names of one file have in common.
#[cfg(unix)]
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Identity {
    device: u64,
    inode: u64,
}

/// What all the spellings of one file's name have in common. Hard links differ.
#[cfg(not(unix))]
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Identity {
    real_path: std::path::PathBuf,
}

impl Identity {
    #[cfg(unix)]
    pub(crate) fn new(_path: &Path, metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self { device: metadata.dev(), inode: metadata.ino() }
    }

    #[cfg(not(unix))]
    pub(crate) fn new(path: &Path, _metadata: &Metadata) -> Self {
        Self { real_path: path.canonicalize().unwrap_or_else(|_| path.into()) }
    }

    /// That of the file which a path leads to now.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        Some(Self::new(path, &fs::metadata(path).ok()?))
    }
}

/// Whether two paths lead to one file or folder, which exists.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    Identity::at(a).is_some_and(|identity| Some(identity) == Identity::at(b))
}

/// One version of one file.
#[derive(Clone, Debug)]
pub(crate) struct Stamp {
    pub(crate) identity: Identity,
    metadata: Metadata,
}

impl Stamp {
    pub(crate) fn new(path: &Path, metadata: &Metadata) -> Self {
        Self { identity: Identity::new(path, metadata), metadata: metadata.clone() }
    }

    pub(crate) fn length(&self) -> u64 {
        self.metadata.len()
    }

    fn modified(&self) -> Option<SystemTime> {
        self.metadata.modified().ok()
    }

    /// Whether the file was written between this stamp and a later one of it. It was at `path`.
    pub(crate) fn was_written_before(&self, later: &Self, path: &Path) -> bool {
        self.length() != later.length()
            || self.modified() != later.modified()
            || self.was_backdated_before(later, path)
    }

    /// `cp -p` sets the time of modification back, but nothing can set back that of the last change
    /// of status. That also moves when a file is renamed, linked or given away, which do no harm.
    #[cfg(unix)]
    fn was_backdated_before(&self, later: &Self, path: &Path) -> bool {
        use std::os::unix::fs::MetadataExt;
        let changed_at = |status: &Metadata| [status.ctime(), status.ctime_nsec()];
        let standing = |status: &Metadata| {
            [status.nlink(), status.mode().into(), status.uid().into(), status.gid().into()]
        };
        changed_at(&self.metadata) != changed_at(&later.metadata)
            && standing(&self.metadata) == standing(&later.metadata)
            && Identity::at(path).as_ref() == Some(&self.identity)
    }

    #[cfg(not(unix))]
    fn was_backdated_before(&self, _later: &Self, _path: &Path) -> bool {
        false
    }
}
