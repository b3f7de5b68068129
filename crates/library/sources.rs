//! The files that a compiled program still depends on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tuck_files::Source;
use tuck_ops::Checked;

/// An ONNX file and its external data, as they were when it was compiled.
#[derive(Default)]
pub(crate) struct Sources {
    list: Mutex<Vec<Arc<Source>>>,
}

impl Sources {
    fn list(&self) -> MutexGuard<'_, Vec<Arc<Source>>> {
        self.list.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a file, unless an earlier compilation has. That one's version is the one that counts.
    pub(crate) fn add(&self, source: Arc<Source>) {
        let mut list = self.list();
        if !list.iter().any(|known| known.path() == source.path()) {
            list.push(source);
        }
    }

    /// Refuses to go on if a path now gives other bytes. The program knows its weights only by
    /// their offsets in the files that it was compiled from.
    pub(crate) fn check(&self) -> Checked<()> {
        self.list().iter().try_for_each(|source| source.check_path())
    }
}
