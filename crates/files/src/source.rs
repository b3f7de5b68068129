//! A file that goes on being read long after it was opened.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use tuck_ir::Diagnostic;

use crate::stamp::{FileIdentity, Stamp};

/// A model may have a file for each of thousands of weights, and a process may be allowed as few as
/// 256 descriptors. So only this many sources hold one, and the rest are looked up by their paths.
const MAX_HELD_OPEN: usize = 64;
static HELD_OPEN: AtomicUsize = AtomicUsize::new(0);

/// The version of a file that was opened. What was read from it counts only once [`Source::check`]
/// has passed afterwards.
#[derive(Debug)]
pub struct Source {
    /// The path as the user wrote it.
    shown: PathBuf,
    /// The same from the root, since the working directory may change.
    absolute: PathBuf,
    stamp: Stamp,
    /// A descriptor, which leads to the file even after that is renamed.
    held: Option<File>,
    /// Whether a mapped page could not be read, and zeros were read in its place.
    pub(crate) has_faulted: AtomicBool,
}

impl Source {
    /// The present version of `file`, which was opened at `path`.
    pub fn new(path: &Path, file: &File) -> io::Result<Arc<Self>> {
        let stamp = Stamp::new(path, &file.metadata()?);
        let absolute = std::path::absolute(path)?;
        let mut held = None;
        if HELD_OPEN.load(Ordering::Relaxed) < MAX_HELD_OPEN {
            held = Some(file.try_clone()?);
            HELD_OPEN.fetch_add(1, Ordering::Relaxed);
        }
        let has_faulted = AtomicBool::new(false);
        Ok(Arc::new(Self { shown: path.into(), absolute, stamp, held, has_faulted }))
    }

    /// Its path, as the user wrote it.
    pub fn path(&self) -> &Path {
        &self.shown
    }

    /// How many bytes the file had.
    pub fn length(&self) -> u64 {
        self.stamp.length()
    }

    /// Refuses a file that has been written since it was opened. One that was removed, or whose
    /// name now belongs to another file, still has its bytes for those who had opened it.
    pub fn check(&self) -> Result<(), Diagnostic> {
        if let Some(now) = self.current_stamp() {
            if now.length() < self.length() {
                return Err(self.refusal("was cut short"));
            }
            if now.was_written_since(&self.stamp, &self.absolute) {
                return Err(self.refusal("was changed"));
            }
        }
        if self.has_faulted.load(Ordering::Acquire) {
            return Err(self.refusal("became unreadable"));
        }
        Ok(())
    }

    /// The present version of the same file, if it can still be reached.
    fn current_stamp(&self) -> Option<Stamp> {
        let metadata = match &self.held {
            Some(file) => file.metadata(),
            None => fs::metadata(&self.absolute),
        };
        let now = Stamp::new(&self.absolute, &metadata.ok()?);
        (now.identity == self.stamp.identity).then_some(now)
    }

    /// As [`Source::check`], for a caller that will open the path again. So the path must not lead
    /// to another file now.
    pub fn check_path(&self) -> Result<(), Diagnostic> {
        match FileIdentity::at(&self.absolute) {
            Some(other) if other != self.stamp.identity => Err(self.refusal("was replaced")),
            _ => self.check(),
        }
    }

    fn refusal(&self, event: &str) -> Diagnostic {
        let message = format!("`{}` {event} while tuck was using it", self.shown.display());
        Diagnostic::error("changed-file", message)
            .help("wait until the file is whole, and start again from compiling the model")
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        if self.held.is_some() {
            HELD_OPEN.fetch_sub(1, Ordering::Relaxed);
        }
    }
}
