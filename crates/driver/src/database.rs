//! The database: its files, its clones, and how their work is cancelled.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use rustc_hash::FxHashMap;
use salsa::{Database as _, Durability, Setter};
use tuck_config::BUILT_IN;
use tuck_ir::Name;

use crate::derived::DerivedPieces;
use crate::format::ModelFormat;
use crate::host::{Host, Unread};
use crate::keys::{self, Keys};
use crate::leftovers::Leftovers;
use crate::text_cache::TextCache;

/// A file that some query has asked for. All that the database knows comes from these.
#[salsa::input]
pub(crate) struct File {
    pub(crate) path: Name,
    pub(crate) content: Result<Bytes, Unread>,
}

/// Most edits are to a model. After one, salsa trusts a memo that rests on no model without looking
/// at what it read.
fn durability(path: &str) -> Durability {
    if ModelFormat::of(path).is_ok() { Durability::LOW } else { Durability::HIGH }
}

/// What queries can ask of the database.
#[salsa::db]
pub(crate) trait Db: salsa::Database {
    fn host(&self) -> &dyn Host;

    /// The input for a path, which is read the first time that it is asked for.
    fn file(&self, path: &Name) -> File;

    /// What is remembered of the earlier versions of a `.tuck` file. It is no input.
    fn text_cache(&self, path: &Name) -> Arc<TextCache>;

    /// Unwinds to [`Database::cancellable`] if the work in hand is no longer wanted.
    fn poll(&self);

    /// The keys that have been interned.
    fn keys(&self) -> MutexGuard<'_, Keys>;

    /// The stages that are freed apart from their memos.
    fn leftovers(&self) -> MutexGuard<'_, Leftovers>;

    /// The meanings that `fit` has worked out already. They are no input.
    fn derived_pieces(&self) -> MutexGuard<'_, DerivedPieces>;
}

/// Everything that has been compiled, kept while it is in use and its files are unchanged.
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
    text_caches: Arc<Mutex<FxHashMap<Name, Arc<TextCache>>>>,
    keys: Arc<Mutex<Keys>>,
    leftovers: Arc<Mutex<Leftovers>>,
    derived_pieces: Arc<Mutex<DerivedPieces>>,
    canceller: Canceller,
}

/// Is told the name of each query that runs.
type Observer = Arc<dyn Fn(&str) + Send + Sync>;

/// Locks a mutex even if it is poisoned, which is no fault here, since cancelling a query unwinds.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stops the work of one [`Database::fork`], from any thread and for good.
#[derive(Clone, Debug, Default)]
pub struct Canceller {
    is_cancelled: Arc<AtomicBool>,
}

impl Canceller {
    /// Asks for the work to stop, and doesn't wait for it.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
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
        let read = || {
            File::builder(path.clone(), self.host.read(path)).durability(durability(path)).new(self)
        };
        *files.entry(path.clone()).or_insert_with(read)
    }

    fn text_cache(&self, path: &Name) -> Arc<TextCache> {
        lock(&self.text_caches).entry(path.clone()).or_default().clone()
    }

    fn poll(&self) {
        // Salsa clears its own token after each outermost query, so it would lose a request made
        // between two.
        if self.canceller.is_cancelled.load(Ordering::Relaxed) {
            self.cancellation_token().cancel();
        }
        self.unwind_if_revision_cancelled();
    }

    fn keys(&self) -> MutexGuard<'_, Keys> {
        lock(&self.keys)
    }

    fn leftovers(&self) -> MutexGuard<'_, Leftovers> {
        lock(&self.leftovers)
    }

    fn derived_pieces(&self) -> MutexGuard<'_, DerivedPieces> {
        lock(&self.derived_pieces)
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
            Box::new(move |event: salsa::Event| report_query(&observer, &event)) as _
        });
        let db = Self {
            storage: salsa::Storage::new(on_event),
            host,
            observer,
            files: Arc::default(),
            text_caches: Arc::default(),
            keys: Arc::default(),
            leftovers: Arc::default(),
            derived_pieces: Arc::default(),
            canceller: Canceller::default(),
        };
        keys::start(&db);
        db
    }

    /// An empty database with the same host. The two have their own files and cancel nothing of
    /// each other's, but a text that one has parsed and typed costs the other next to nothing.
    pub fn sibling(&self) -> Self {
        let empty = Self::empty(self.host.clone(), self.observer.clone());
        Self { text_caches: self.text_caches.clone(), ..empty }
    }

    /// Gives a file new contents, whatever the host has for it.
    pub fn set_file(&mut self, path: &str, content: impl Into<Bytes>) {
        self.set_content(self.file(&path.into()), Ok(content.into()));
    }

    /// Reads a file from the host again, and says whether it has changed. A file that has
    /// gone missing has changed too.
    ///
    /// Unchanged bytes cancel nothing, and a file that nothing has asked for is left unread.
    pub fn reload(&mut self, path: &str) -> bool {
        let known = lock(&self.files).get(path).copied();
        known.is_some_and(|file| self.set_content(file, self.host.read(path)))
    }

    fn set_content(&mut self, file: File, content: Result<Bytes, Unread>) -> bool {
        if *file.content(self) == content {
            return false;
        }
        _ = file.set_content(self).to(content);
        keys::after_edit(self);
        self.leftovers().free_unused();
        true
    }

    /// A clone whose work can be stopped without disturbing that of the others.
    pub fn fork(&self) -> (Self, Canceller) {
        let canceller = Canceller::default();
        (Self { canceller: canceller.clone(), ..self.clone() }, canceller)
    }

    /// The result of `work`, or nothing if it was cut short: by a change to a file, or by this
    /// fork's [`Canceller`]. The queries that it had finished are kept.
    pub fn cancellable<'db, T>(&'db self, work: impl FnOnce(&'db Self) -> T) -> Option<T> {
        let unless_cancelled = AssertUnwindSafe(|| {
            self.poll();
            work(self)
        });
        salsa::Cancelled::catch(unless_cancelled).ok()
    }

    /// The files that have been read so far, except the embedded ones.
    pub fn paths(&self) -> Vec<Name> {
        let files = lock(&self.files);
        let mut paths: Vec<_> =
            files.keys().filter(|path| !path.starts_with(BUILT_IN)).cloned().collect();
        paths.sort();
        paths
    }
}

/// Tells an observer the name of the query, if this event is that one runs.
fn report_query(observer: &Observer, event: &salsa::Event) {
    if let salsa::EventKind::WillExecute { database_key } = &event.kind {
        // Salsa shows the name only in the debug form of a key, which is like `stage(Id(7))`.
        let key = format!("{database_key:?}");
        observer(key.split('(').next().unwrap_or_default());
    }
}
