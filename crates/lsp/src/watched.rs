//! The disk as both databases see it: each file is read once, and then followed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use bytes::Bytes;
use crossbeam_channel::Sender;
use tuck_config::BUILT_IN;
use tuck_driver::{Host, Unread};
use tuck_ir::{Graph, Name};
use tuck_ops::{Checked, Oracle};
use tuck_watch::{Changes, Watcher};

use crate::event::Event;

type ReadOutcome = Result<Bytes, Unread>;

/// A host that sends [`Event::Saved`] when a file that it has given out changes.
pub(crate) struct WatchedDisk {
    disk: Arc<dyn Host>,
    /// What each file held when it was last read. Both databases are given this, so they agree.
    held: Mutex<BTreeMap<String, ReadOutcome>>,
    watcher: Option<Watcher>,
}

impl WatchedDisk {
    pub(crate) fn new(disk: Arc<dyn Host>, events: Sender<Event>) -> Arc<Self> {
        // The host owns the watcher, which calls back into the host, so that link is weak.
        Arc::new_cyclic(|host: &Weak<Self>| {
            let host = host.clone();
            let reports = events.clone();
            let watcher = Watcher::new(move |changes| {
                if let Some(host) = host.upgrade() {
                    host.report(changes, &reports);
                }
            });
            if let Err(why) = &watcher {
                _ = events.send(Event::Unwatched(format!("any folder: {why}")));
            }
            Self { disk, held: Mutex::default(), watcher: watcher.ok() }
        })
    }

    /// Tells the main loop of those files whose contents have really changed.
    fn report(&self, changes: Changes, events: &Sender<Event>) {
        for (folder, why) in changes.refused {
            _ = events.send(Event::Unwatched(format!("`{}`: {why}", folder.display())));
        }
        let paths = changes.files.iter().filter_map(|file| file.to_str());
        let changed = paths.filter(|path| self.refresh(path)).map(Name::from).collect();
        _ = events.send(Event::Saved(changed));
    }

    /// Reads a file again if it has been given out, and says whether it has changed.
    pub(crate) fn refresh(&self, path: &str) -> bool {
        let Some(old) = self.held().get(path).cloned() else { return false };
        let new = self.disk.read(path);
        let has_changed = new != old;
        if has_changed {
            self.held().insert(path.into(), new);
        }
        has_changed
    }

    /// The lock is never held over a read, since a model may be gigabytes long.
    fn held(&self) -> MutexGuard<'_, BTreeMap<String, ReadOutcome>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Host for WatchedDisk {
    fn read(&self, path: &str) -> ReadOutcome {
        if path.starts_with(BUILT_IN) {
            return self.disk.read(path);
        }
        if let Some(content) = self.held().get(path) {
            return content.clone();
        }
        let read = self.disk.read(path);
        let mut held = self.held();
        // If the other thread has read it meanwhile, its reading stands.
        let content = held.entry(path.into()).or_insert(read).clone();
        if let Some(watcher) = &self.watcher {
            watcher.follow(held.keys());
        }
        content
    }

    fn built_in(&self) -> Vec<Name> {
        self.disk.built_in()
    }

    fn engines(&self) -> Vec<Name> {
        self.disk.engines()
    }

    fn run_engine(
        &self,
        name: &str,
        options: &str,
        oracle: &dyn Oracle,
        graph: &Graph,
    ) -> Checked<Graph> {
        self.disk.run_engine(name, options, oracle, graph)
    }
}
