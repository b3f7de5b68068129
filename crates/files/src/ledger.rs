//! The files that a command has read, so that it replaces none of them.
//!
//! There is one ledger for the process, since a command reads from many layers and none may be left
//! out. Only the command line keeps it. The library writes no file, and outlives many versions of
//! those that it reads.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tuck_ir::Diagnostic;

use crate::Source;
use crate::stamp::{FileIdentity, Stamp};

#[derive(Default)]
struct Ledger {
    /// The path by which each file was read.
    paths: BTreeMap<FileIdentity, PathBuf>,
    /// The version that each path first gave.
    versions: BTreeMap<PathBuf, Stamp>,
    /// The files that are read in order to be replaced.
    replaceable: BTreeSet<FileIdentity>,
    /// The files that have been mapped, whose bytes may change under their readers.
    mapped: Vec<Arc<Source>>,
}

static LEDGER: OnceLock<Mutex<Ledger>> = OnceLock::new();

/// Starts to keep the ledger, for the rest of the process.
pub fn start() {
    LEDGER.get_or_init(Mutex::default);
}

/// Gives `None`, and does nothing, unless the ledger has been started.
fn with_ledger<T>(work: impl FnOnce(&mut Ledger) -> T) -> Option<T> {
    let mut ledger = LEDGER.get()?.lock().unwrap_or_else(PoisonError::into_inner);
    Some(work(&mut ledger))
}

/// Counts the file at `path` as read, though it may never be opened.
pub fn enter(path: &Path, metadata: &Metadata) {
    with_ledger(|ledger| ledger.paths.insert(FileIdentity::new(path, metadata), path.into()));
}

/// As [`enter`], but refuses a file that has changed since this path was first opened. What was
/// learnt from it then, such as where a weight lies, would no longer hold.
pub(crate) fn enter_unchanged(path: &Path, metadata: &Metadata) -> io::Result<()> {
    enter(path, metadata);
    let now = Stamp::new(path, metadata);
    let has_changed = with_ledger(|ledger| {
        let first = ledger.versions.entry(path.into()).or_insert_with(|| now.clone());
        first.identity != now.identity || now.was_written_since(first, path)
    });
    if has_changed == Some(true) {
        return Err(io::Error::other("it was changed while tuck was using it"));
    }
    Ok(())
}

pub(crate) fn enter_mapped(source: &Arc<Source>) {
    with_ledger(|ledger| ledger.mapped.push(source.clone()));
}

/// Lets the command replace a file that it is about to read, as training does with a checkpoint. A
/// file that it has read already was read for some other purpose, and stays protected.
pub fn allow_replacing(path: &Path) {
    if let Some(identity) = FileIdentity::at(path)
        && read_as(path).is_none()
    {
        with_ledger(|ledger| ledger.replaceable.insert(identity));
    }
}

/// Whether `path` leads to a file that the command reads and may not replace. If so, this gives the
/// path by which that file was read.
pub fn read_as(path: &Path) -> Option<PathBuf> {
    let identity = FileIdentity::at(path)?;
    let read = with_ledger(|ledger| {
        if ledger.replaceable.contains(&identity) {
            return None;
        }
        ledger.paths.get(&identity).cloned()
    });
    // Once an editor has replaced a file, the system may give its identity to a new one.
    read.flatten().filter(|read| FileIdentity::at(read) == Some(identity))
}

/// The path of every file that the command has read so far, in order.
pub fn paths() -> Vec<PathBuf> {
    let paths = with_ledger(|ledger| ledger.paths.values().cloned().collect::<BTreeSet<_>>());
    paths.into_iter().flatten().collect()
}

/// Refuses to go on if any file that the command has mapped was written since.
pub fn check_mapped() -> Result<(), Diagnostic> {
    let checked = with_ledger(|ledger| ledger.mapped.iter().try_for_each(|source| source.check()));
    checked.unwrap_or(Ok(()))
}
