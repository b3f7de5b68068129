//! The database's window on the world, which its owner implements.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tuck_ir::{Diagnostic, Graph, Limit, Name};
use tuck_ops::{Checked, Oracle};

/// Why a host has no bytes for a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unread {
    /// Its size is past this limit.
    Past(Limit),
    /// Any other reason, in words.
    Because(String),
}

impl From<&str> for Unread {
    fn from(why: &str) -> Self {
        Self::Because(why.into())
    }
}

impl From<io::Error> for Unread {
    fn from(error: io::Error) -> Self {
        Self::Because(error.to_string())
    }
}

/// What the database needs from the world.
pub trait Host: Send + Sync {
    /// The bytes of a file, or why there are none. Embedded files have paths under
    /// [`BUILT_IN`](tuck_config::BUILT_IN).
    ///
    /// The bytes must never change, so a host must not memory-map a file that may be edited.
    fn read(&self, path: &str) -> Result<Bytes, Unread>;

    /// Is told that this part of a file's bytes won't be read again soon. A host that has mapped
    /// the file may give those pages back.
    fn evict(&self, _bytes: &[u8]) {}

    /// Where a file or a folder really is, after every link. There is nothing if it doesn't exist.
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize().ok()
    }

    /// The metadata of a file in which a model keeps external data, if it exists. It is asked for
    /// each file that holds an imported tensor, even one that compiling never reads.
    fn external_data(&self, path: &Path) -> Option<Metadata> {
        path.metadata().ok()
    }

    /// Is told of each file that a model names, even in a part that is not imported. No result may
    /// replace such a file.
    fn protect(&self, _path: &Path) {}

    /// The paths of the embedded files, in order.
    fn built_in(&self) -> Vec<Name>;

    /// Is told how a long search is going.
    fn progress(&self, _message: &str) {}

    /// Is told that the pass at this position of a pipeline is about to run, because no memoised
    /// result is still valid.
    fn running(&self, _position: usize, _pass: &Name) {}

    /// Is told each time that a running pass asks for the answer for a segment.
    fn segment_needed(&self) {}

    /// Is told each time that such an answer is worked out, because none is remembered.
    fn segment_planned(&self) {}

    /// The names of the host's own engines. They, and what they do, must not change while the
    /// database lives.
    fn engines(&self) -> Vec<Name> {
        Vec::new()
    }

    /// Runs one of those engines. `options` is a JSON object.
    fn run_engine(
        &self,
        name: &str,
        _options: &str,
        _oracle: &dyn Oracle,
        _graph: &Graph,
    ) -> Checked<Graph> {
        Err(Diagnostic::bug(format!("the host has no engine called `{name}`")))
    }
}
