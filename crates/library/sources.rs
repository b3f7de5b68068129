//! The files that a compiled program still depends on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tuck_files::Source;
use tuck_ops::Checked;

/// An ONNX file and its external data, as they were when it was compiled. Clones share one list.
#[derive(Clone, Default)]
pub(crate) struct Sources {
    list: Arc<Mutex<Vec<Arc<Source>>>>,
}

impl Sources {
    fn list(&self) -> MutexGuard<'_, Vec<Arc<Source>>> {
        self.list.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn add(&self, source: Arc<Source>) {
        self.list().push(source);
    }

    /// Refuses to go on if a path now gives other bytes. The program knows its weights only by
    /// their offsets in the files that it was compiled from.
    pub(crate) fn check(&self) -> Checked<()> {
        self.list().iter().try_for_each(|source| source.check_path())
    }
}
