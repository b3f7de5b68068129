//! Telling files apart, and the versions of one file.

use std::fs::{self, Metadata};
use std::path::Path;
use std::time::SystemTime;

/// What all the names of one file have in common.
#[cfg(unix)]
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileIdentity {
    device: u64,
    inode: u64,
}

/// What all the spellings of one file's name have in common. Hard links differ.
#[cfg(not(unix))]
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileIdentity {
    real_path: std::path::PathBuf,
}

impl FileIdentity {
    #[cfg(unix)]
    pub(crate) fn new(_path: &Path, metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self { device: metadata.dev(), inode: metadata.ino() }
    }

    #[cfg(not(unix))]
    pub(crate) fn new(path: &Path, _metadata: &Metadata) -> Self {
        Self { real_path: path.canonicalize().unwrap_or_else(|_| path.into()) }
    }

    /// The identity of the file that a path leads to now.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        Some(Self::new(path, &fs::metadata(path).ok()?))
    }
}

/// Whether two paths lead to one file or folder, which exists.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    FileIdentity::at(a).is_some_and(|identity| Some(identity) == FileIdentity::at(b))
}

/// One version of one file.
#[derive(Clone, Debug)]
pub(crate) struct Stamp {
    pub(crate) identity: FileIdentity,
    metadata: Metadata,
}

impl Stamp {
    pub(crate) fn new(path: &Path, metadata: &Metadata) -> Self {
        Self { identity: FileIdentity::new(path, metadata), metadata: metadata.clone() }
    }

    pub(crate) fn length(&self) -> u64 {
        self.metadata.len()
    }

    fn modified(&self) -> Option<SystemTime> {
        self.metadata.modified().ok()
    }

    /// Whether the file, which was opened at `path`, has been written since an earlier stamp of it.
    pub(crate) fn was_written_since(&self, earlier: &Self, path: &Path) -> bool {
        self.length() != earlier.length()
            || self.modified() != earlier.modified()
            || self.was_backdated_since(earlier, path)
    }

    /// Catches a write after which the time of modification was set back, as by `cp -p`.
    ///
    /// Nothing can set back the time of the last change of status. But that also moves when a file
    /// is linked, renamed, or given another mode or owner, so those harmless changes are ruled out.
    #[cfg(unix)]
    fn was_backdated_since(&self, earlier: &Self, path: &Path) -> bool {
        use std::os::unix::fs::MetadataExt;
        let now = &self.metadata;
        let then = &earlier.metadata;
        let has_new_status = now.ctime() != then.ctime() || now.ctime_nsec() != then.ctime_nsec();
        let has_same_links = now.nlink() == then.nlink();
        let has_same_access =
            now.mode() == then.mode() && now.uid() == then.uid() && now.gid() == then.gid();
        let has_same_name = || FileIdentity::at(path).as_ref() == Some(&earlier.identity);
        has_new_status && has_same_links && has_same_access && has_same_name()
    }

    #[cfg(not(unix))]
    fn was_backdated_since(&self, _earlier: &Self, _path: &Path) -> bool {
        false
    }
}
