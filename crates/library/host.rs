//! How the library's compilations read files and run engines.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use serde_json::Value as Json;
use tuck_driver::{Host, Unread};
use tuck_files::Source;
use tuck_ir::{Diagnostic, Name};
use tuck_ops::{Checked, Oracle};

use crate::sources::Sources;
use crate::support::disk::Disk;
use crate::{BoxError, Graph};

pub(crate) type CustomEngine =
    Arc<dyn Fn(&mut Graph<'_>, &Json) -> Result<(), BoxError> + Send + Sync>;

/// The disk, with the caller's files in front of it, and the caller's engines.
pub(crate) struct LibraryHost {
    /// The caller's files, and those that have been read whole. So every plan of a model is made
    /// from the same YAML, whatever happens on the disk.
    files: Mutex<BTreeMap<String, Bytes>>,
    engines: BTreeMap<Name, CustomEngine>,
    /// The files that are mapped, and too large to keep.
    pub(crate) sources: Sources,
}

impl LibraryHost {
    pub(crate) fn new(
        files: &BTreeMap<String, String>,
        engines: &BTreeMap<Name, CustomEngine>,
    ) -> Self {
        let files = files.iter().map(|(path, text)| (path.clone(), text.clone().into())).collect();
        Self { files: Mutex::new(files), engines: engines.clone(), sources: Sources::default() }
    }
}

impl Host for LibraryHost {
    fn read(&self, path: &str) -> Result<Bytes, Unread> {
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        let key = path.trim_start_matches("./");
        if let Some(bytes) = files.get(key) {
            return Ok(bytes.clone());
        }
        let contents = Disk::default().read_contents(path)?;
        if let Some(source) = contents.mapped_from {
            self.sources.add(source);
        } else {
            files.insert(key.into(), contents.bytes.clone());
        }
        Ok(contents.bytes)
    }

    fn evict(&self, bytes: &[u8]) {
        tuck_files::evict(bytes);
    }

    fn external_data(&self, path: &Path) -> Option<Metadata> {
        // Compiling may never read this file, but it does record the weights' offsets in it.
        if let Ok(source) = tuck_files::open(path).and_then(|file| Source::new(path, &file)) {
            self.sources.add(source);
        }
        path.metadata().ok()
    }

    fn built_in(&self) -> Vec<Name> {
        Disk::default().built_in()
    }

    fn engines(&self) -> Vec<Name> {
        self.engines.keys().cloned().collect()
    }

    fn run_engine(
        &self,
        name: &str,
        options: &str,
        oracle: &dyn Oracle,
        graph: &tuck_ir::Graph,
    ) -> Checked<tuck_ir::Graph> {
        let Some(engine) = self.engines.get(name) else {
            return Err(Diagnostic::bug("an engine is missing"));
        };
        let options: Json = serde_json::from_str(options).map_err(Diagnostic::bug)?;
        let mut graph = Graph::new(oracle, graph);
        if let Err(why) = engine(&mut graph, &options) {
            let message = format!("the engine `{name}` failed: {why}");
            return Err(Diagnostic::error("engine", message)
                .help("correct the pass's options, or the engine"));
        }
        Ok(graph.finish(&name.into())?.graph)
    }
}
