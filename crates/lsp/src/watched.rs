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

use crate::server::Event;

type Content = Result<Bytes, Unread>;

/// A host that sends [`Event::Saved`] when a file that it has given out changes.
pub(crate) struct Watched {
    disk: Arc<dyn Host>,
    held: Mutex<BTreeMap<String, Content>>,
    watcher: Option<Watcher>,
}

impl Watched {
    pub(crate) fn new(disk: Arc<dyn Host>, events: Sender<Event>) -> Arc<Self> {
        Arc::new_cyclic(|host: &Weak<Self>| {
            let (host, reports) = (host.clone(), events.clone());
            let watcher = Watcher::new(move |Changes { files, refused }| {
                for (folder, why) in refused {
                    _ = reports.send(Event::Unwatched(format!("`{}`: {why}", folder.display())));
                }
                let Some(host) = host.upgrade() else { return };
                let changed =
                    files.iter().filter_map(|file| file.to_str()).filter(|path| host.refresh(path));
                _ = reports.send(Event::Saved(changed.map(Name::from).collect()));
            });
            let watcher = watcher
                .map_err(|why| _ = events.send(Event::Unwatched(format!("any folder: {why}"))))
                .ok();
            Self { disk, held: Mutex::default(), watcher }
        })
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
    fn held(&self) -> MutexGuard<'_, BTreeMap<String, Content>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Host for Watched {
    fn read(&self, path: &str) -> Content {
        if path.starts_with(BUILT_IN) {
            return self.disk.read(path);
        }
        if let Some(content) = self.held().get(path) {
            return content.clone();
        }
        let read = self.disk.read(path);
        let mut held = self.held();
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
