//! The database, and the files that are its inputs.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use rustc_hash::FxHashMap;
use salsa::{Database as _, Setter};
use tuck_config::{BUILT_IN, Document, Files};
use tuck_ir::syntax::Parser;
use tuck_ir::{Diagnostic, Graph, Limit, Name, Site};
use tuck_ops::{Checked, Oracle};

use crate::growth::Growth;
use crate::model::is_onnx;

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
    /// The bytes of a file, or why there are none. Embedded files have paths under [`BUILT_IN`].
    ///
    /// The bytes must never change, so a host whose files are edited can't map them.
    fn read(&self, path: &str) -> Result<Bytes, Unread>;

    /// Where a file or a folder really is, after every link. There is nothing if it doesn't exist.
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize().ok()
    }

    /// Hears that a model keeps external data at this path, though compiling may never read it.
    /// Gives the file's metadata, if it exists.
    fn external_data(&self, path: &Path) -> Option<Metadata> {
        path.metadata().ok()
    }

    /// The paths of the embedded files, in order.
    fn built_in(&self) -> Vec<Name>;

    /// Hears how a long search is going.
    fn progress(&self, _message: &str) {}

    /// Hears that the pass at this position of a pipeline is about to run, since no earlier result
    /// will do.
    fn running(&self, _position: usize, _pass: &Name) {}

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

#[salsa::input]
pub(crate) struct File {
    pub(crate) path: Name,
    content: Result<Bytes, Unread>,
    /// It is never set, and no result depends on what it remembers.
    parser: Mutex<Parser>,
}

impl File {
    fn holding(db: &Database, path: &Name, content: Result<Bytes, Unread>) -> Self {
        Self::new(db, path.clone(), content, Mutex::default())
    }

    /// The parser that has read this file's earlier versions.
    pub(crate) fn lock_parser(self, db: &dyn Db) -> MutexGuard<'_, Parser> {
        lock(self.parser(db))
    }
}

#[salsa::db]
pub(crate) trait Db: salsa::Database {
    fn host(&self) -> &dyn Host;

    /// The input for a path, which is read the first time that it is asked for.
    fn file(&self, path: &Name) -> File;

    /// Unwinds to [`Database::cancellable`] if the work in hand is no longer wanted.
    fn poll(&self);

    fn growth(&self) -> MutexGuard<'_, Growth>;
}

/// Everything that has been compiled, kept until a file that it came from changes.
///
/// A clone shares all of that, and may go to another thread. Changing a file cancels the work of
/// every other clone, and waits until they are dropped.
#[salsa::db]
#[derive(Clone)]
pub struct Database {
    storage: salsa::Storage<Self>,
    host: Arc<dyn Host>,
    observer: Option<Observer>,
    files: Arc<Mutex<FxHashMap<Name, File>>>,
    growth: Arc<Mutex<Growth>>,
    canceller: Canceller,
}

type Observer = Arc<dyn Fn(&str) + Send + Sync>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
        let mut files = lock(&self.files);
        *files
            .entry(path.clone())
            .or_insert_with(|| File::holding(self, path, self.host.read(path)))
    }

    fn poll(&self) {
        // Salsa clears its own token after each outermost query, so it would lose a request made
        // between two.
        if self.canceller.0.load(Ordering::Relaxed) {
            self.cancellation_token().cancel();
        }
        self.unwind_if_revision_cancelled();
    }

    fn growth(&self) -> MutexGuard<'_, Growth> {
        lock(&self.growth)
    }
}

impl Database {
    /// An empty database.
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self::empty(host, None)
    }

    /// An empty database that tells `observer` the name of each query that it runs.
    pub fn observed(host: Arc<dyn Host>, observer: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self::empty(host, Some(Arc::new(observer)))
    }

    fn empty(host: Arc<dyn Host>, observer: Option<Observer>) -> Self {
        let on_event = observer.clone().map(|observer| {
            Box::new(move |event: salsa::Event| {
                if let salsa::EventKind::WillExecute { database_key } = event.kind {
                    observer(format!("{database_key:?}").split('(').next().unwrap_or_default());
                }
            }) as _
        });
        let (files, growth, canceller) = Default::default();
        Self { storage: salsa::Storage::new(on_event), host, observer, files, growth, canceller }
    }

    /// Gives a file new contents, whatever the host has for it.
    pub fn set_file(&mut self, path: &str, content: impl Into<Bytes>) {
        self.set_content(self.file(&path.into()), Ok(content.into()));
    }

    /// Reads a file from the host again, and says whether it has changed. That it is missing is
    /// content like any other.
    ///
    /// Unchanged bytes cancel nothing, and a file that nothing has asked for is left unread.
    pub fn reload(&mut self, path: &str) -> bool {
        let known = lock(&self.files).get(path).copied();
        known.is_some_and(|file| self.set_content(file, self.host.read(path)))
    }

    fn set_content(&mut self, file: File, content: Result<Bytes, Unread>) -> bool {
        let is_new = *file.content(self) != content;
        if is_new {
            _ = file.set_content(self).to(content);
            if self.growth().end_revision() {
                *self = self.renewed();
            }
        }
        is_new
    }

    /// A database that has these files, and has compiled nothing.
    fn renewed(&self) -> Self {
        let new = Self {
            canceller: self.canceller.clone(),
            ..Self::empty(self.host.clone(), self.observer.clone())
        };
        for (path, file) in lock(&self.files).iter() {
            lock(&new.files)
                .insert(path.clone(), File::holding(&new, path, file.content(self).clone()));
        }
        new
    }

    /// A clone whose work can be stopped without disturbing that of the others.
    pub fn fork(&self) -> (Self, Canceller) {
        let canceller = Canceller::default();
        (Self { canceller: canceller.clone(), ..self.clone() }, canceller)
    }

    /// The result of `work`, or nothing if it was cut short: by a change to a file, or by this
    /// fork's [`Canceller`]. The queries that it had finished are kept.
    pub fn cancellable<'db, T>(&'db self, work: impl FnOnce(&'db Self) -> T) -> Option<T> {
        salsa::Cancelled::catch(AssertUnwindSafe(|| {
            self.poll();
            work(self)
        }))
        .ok()
    }

    /// The files that have been read so far, but for the embedded ones.
    pub fn paths(&self) -> Vec<Name> {
        let files = lock(&self.files);
        let mut paths: Vec<_> =
            files.keys().filter(|path| !path.starts_with(BUILT_IN)).cloned().collect();
        paths.sort();
        paths
    }

    /// The database's YAML files, parsed.
    pub fn yaml(&self) -> impl Files + '_ {
        Yaml::new(self)
    }
}

pub(crate) fn bytes(db: &dyn Db, file: File) -> Result<&Bytes, Diagnostic> {
    file.content(db).as_ref().map_err(|why| {
        let path = file.path(db);
        let why = match why {
            Unread::Past(limit) => return limit.refusal(format_args!("`{path}`")),
            Unread::Because(why) => why,
        };
        let help = match is_onnx(path) {
            Ok(_) => "check the path",
            Err(_) => "check the path; one written in a file is relative to that file",
        };
        Diagnostic::error("unreadable", format!("can't read `{path}`: {why}")).help(help)
    })
}

pub(crate) fn text(db: &dyn Db, file: File) -> Result<&str, Diagnostic> {
    let bytes = bytes(db, file)?;
    Limit::TEXT_BYTES.check(bytes.len(), format_args!("`{}`", file.path(db)))?;
    str::from_utf8(bytes).map_err(|why| {
        Diagnostic::error("unreadable", format!("`{}` is not UTF-8 text: {why}", file.path(db)))
            .help("save it with the encoding UTF-8")
    })
}

#[salsa::tracked]
fn document(db: &dyn Db, file: File) -> Result<Document, Diagnostic> {
    Document::parse(file.path(db), text(db, file)?)
}

/// Makes the running query depend on how a YAML file words its expressions.
///
/// Expressions compare without their text and spans, so that spacing one anew runs no pass. A query
/// calls this for each site at which its result quotes one, or it would go on pointing at where the
/// words used to be.
pub(crate) fn quote(db: &dyn Db, site: &Site) {
    if let Site::Yaml { file, .. } = site {
        _ = document(db, db.file(file));
    }
}

/// Calls [`quote`] for all that an error points at.
pub(crate) fn quoting(db: &dyn Db, error: Diagnostic) -> Diagnostic {
    error.labels.iter().for_each(|label| quote(db, &label.site));
    error
}

/// The YAML files of a database, and the paths of those that have been asked for.
pub(crate) struct Yaml<'db> {
    db: &'db dyn Db,
    pub(crate) asked: RefCell<BTreeSet<Name>>,
}

impl<'db> Yaml<'db> {
    pub(crate) fn new(db: &'db dyn Db) -> Self {
        Self { db, asked: RefCell::default() }
    }
}

impl Files for Yaml<'_> {
    fn document(&self, path: &Name) -> Result<Document, Diagnostic> {
        self.asked.borrow_mut().insert(path.clone());
        document(self.db, self.db.file(path)).clone()
    }

    fn built_in(&self) -> Vec<Name> {
        self.db.host().built_in()
    }

    fn engines(&self) -> Vec<Name> {
        self.db.host().engines()
    }
}
