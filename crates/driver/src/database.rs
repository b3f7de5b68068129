//! The database, and the files that are its inputs.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use rustc_hash::FxHashMap;
use salsa::{Database as _, Setter};
use tuck_config::{BUILT_IN, Document, Files};
use tuck_ir::{Diagnostic, Graph, Name};
use tuck_ops::{Checked, Oracle};

/// What the database needs from the world.
pub trait Host: Send + Sync {
    /// The bytes of a file, or why there are none. Embedded files have paths under [`BUILT_IN`].
    ///
    /// The bytes must never change, so a host whose files are edited can't map them.
    fn read(&self, path: &str) -> Result<Bytes, String>;

    /// The paths of the embedded files, in order.
    fn built_in(&self) -> Vec<Name>;

    /// Hears how a long search is going.
    fn progress(&self, _message: &str) {}

    /// The names of the host's own engines. They, and what they do, must not change while the database lives.
    fn engines(&self) -> Vec<Name> {
        Vec::new()
    }

    /// Runs one of those engines. `options` is a JSON object.
    fn run_engine(&self, name: &str, _options: &str, _oracle: &dyn Oracle, _graph: &Graph) -> Checked<Graph> {
        Err(Diagnostic::bug(format!("the host has no engine called `{name}`")))
    }
}

#[salsa::input]
pub(crate) struct File {
    pub(crate) path: Name,
    content: Result<Bytes, String>,
}

#[salsa::db]
pub(crate) trait Db: salsa::Database {
    fn host(&self) -> &dyn Host;

    /// The input for a path, which is read the first time that it is asked for.
    fn file(&self, path: &Name) -> File;

    /// Unwinds to [`Database::cancellable`] if the work in hand is no longer wanted.
    fn poll(&self);
}

/// Everything that has been compiled, kept until a file that it came from changes.
///
/// A clone shares all of that, and may go to another thread. Changing a file cancels the work of every other clone,
/// and waits until they are dropped.
#[salsa::db]
#[derive(Clone)]
pub struct Database {
    storage: salsa::Storage<Self>,
    host: Arc<dyn Host>,
    files: Arc<Mutex<FxHashMap<Name, File>>>,
    canceller: Canceller,
}

/// Stops the work of one [`Database::fork`], from any thread and for good.
#[derive(Clone, Debug, Default)]
pub struct Canceller(Arc<AtomicBool>);

impl Canceller {
    /// Asks for the work to stop, and doesn't wait for it.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl Db for Database {
    fn host(&self) -> &dyn Host {
        &*self.host
    }

    fn file(&self, path: &Name) -> File {
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        *files.entry(path.clone()).or_insert_with(|| File::new(self, path.clone(), self.host.read(path)))
    }

    fn poll(&self) {
        // Salsa clears its own token after each outermost query, so it would lose a request made between two.
        if self.canceller.0.load(Ordering::Relaxed) {
            self.cancellation_token().cancel();
        }
        self.unwind_if_revision_cancelled();
    }
}

impl Database {
    /// An empty database.
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self { storage: salsa::Storage::new(None), host, files: Arc::default(), canceller: Canceller::default() }
    }

    /// An empty database that tells `observer` the name of each query that it runs.
    pub fn observed(host: Arc<dyn Host>, observer: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let on_event = move |event: salsa::Event| {
            if let salsa::EventKind::WillExecute { database_key } = event.kind {
                observer(format!("{database_key:?}").split('(').next().unwrap_or_default());
            }
        };
        Self { storage: salsa::Storage::new(Some(Box::new(on_event))), ..Self::new(host) }
    }

    /// Gives a file new contents, whatever the host has for it.
    pub fn set_file(&mut self, path: &str, content: impl Into<Bytes>) {
        self.set_content(self.file(&path.into()), Ok(content.into()));
    }

    /// Reads a file from the host again, and says whether it has changed. That it is missing is content like any other.
    ///
    /// Unchanged bytes cancel nothing, and a file that nothing has asked for is left unread.
    pub fn reload(&mut self, path: &str) -> bool {
        let known = self.files.lock().unwrap_or_else(PoisonError::into_inner).get(path).copied();
        known.is_some_and(|file| self.set_content(file, self.host.read(path)))
    }

    fn set_content(&mut self, file: File, content: Result<Bytes, String>) -> bool {
        let is_new = *file.content(self) != content;
        if is_new {
            _ = file.set_content(self).to(content);
        }
        is_new
    }

    /// A clone whose work can be stopped without disturbing that of the others.
    pub fn fork(&self) -> (Self, Canceller) {
        let canceller = Canceller::default();
        (Self { canceller: canceller.clone(), ..self.clone() }, canceller)
    }

    /// The result of `work`, or nothing if it was cut short: by a change to a file, or by this fork's [`Canceller`].
    /// The queries that it had finished are kept.
    pub fn cancellable<'db, T>(&'db self, work: impl FnOnce(&'db Self) -> T) -> Option<T> {
        salsa::Cancelled::catch(AssertUnwindSafe(|| {
            self.poll();
            work(self)
        }))
        .ok()
    }

    /// The files that have been read so far, but for the embedded ones.
    pub fn paths(&self) -> Vec<Name> {
        let files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        let mut paths: Vec<_> = files.keys().filter(|path| !path.starts_with(BUILT_IN)).cloned().collect();
        paths.sort();
        paths
    }

    /// The database's YAML files, parsed.
    pub fn yaml(&self) -> impl Files + '_ {
        Yaml(self)
    }
}

pub(crate) fn bytes(db: &dyn Db, file: File) -> Result<&Bytes, Diagnostic> {
    file.content(db).as_ref().map_err(|why| {
        Diagnostic::error("unreadable", format!("can't read `{}`: {why}", file.path(db)))
            .help("check the path; one written in a YAML file is relative to that file")
    })
}

pub(crate) fn text(db: &dyn Db, file: File) -> Result<&str, Diagnostic> {
    str::from_utf8(bytes(db, file)?).map_err(|why| {
        Diagnostic::error("unreadable", format!("`{}` is not UTF-8 text: {why}", file.path(db)))
            .help("save it with the encoding UTF-8")
    })
}

#[salsa::tracked]
fn document(db: &dyn Db, file: File) -> Result<Document, Diagnostic> {
    Document::parse(file.path(db), text(db, file)?)
}

pub(crate) struct Yaml<'db>(pub(crate) &'db dyn Db);

impl Files for Yaml<'_> {
    fn document(&self, path: &Name) -> Result<Document, Diagnostic> {
        document(self.0, self.0.file(path)).clone()
    }

    fn built_in(&self) -> Vec<Name> {
        self.0.host().built_in()
    }

    fn engines(&self) -> Vec<Name> {
        self.0.host().engines()
    }
}
