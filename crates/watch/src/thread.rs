//! The watcher's thread, which turns the system's events on folders into reports of files.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use notify::event::{AccessKind, AccessMode};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

use crate::burst::Burst;
use crate::route::FileRoute;

/// What a burst of activity came to.
#[derive(Debug, Default)]
pub struct Changes {
    /// The files that may have changed, in order, spelt as they were given to
    /// [`Watcher::follow`](crate::Watcher::follow).
    pub files: Vec<PathBuf>,
    /// The folders that the system has newly refused to watch. Changes in them go unnoticed.
    pub refused: Vec<(PathBuf, io::Error)>,
}

pub(crate) enum WatchMessage {
    /// Follow these files, and no others.
    Follow(BTreeSet<PathBuf>),
    Event(notify::Result<Event>),
    Stop,
}

pub(crate) struct WatchThread {
    system: RecommendedWatcher,
    /// The files that are followed, and the route to each.
    routes: BTreeMap<PathBuf, FileRoute>,
    /// The folders on those routes, which the system has been asked to watch.
    folders: BTreeSet<PathBuf>,
    /// Those of them whose refusal has been reported.
    refused: BTreeSet<PathBuf>,
    /// The files that the present burst has touched.
    changed: BTreeSet<PathBuf>,
}

impl WatchThread {
    pub(crate) fn new(system: RecommendedWatcher) -> Self {
        Self {
            system,
            routes: BTreeMap::new(),
            folders: BTreeSet::new(),
            refused: BTreeSet::new(),
            changed: BTreeSet::new(),
        }
    }

    /// Calls `report` after each burst of changes, until it is told to stop.
    pub(crate) fn run(
        mut self,
        messages: &Receiver<WatchMessage>,
        mut report: impl FnMut(Changes),
    ) {
        let mut burst: Option<Burst> = None;
        loop {
            let time_left = burst.as_ref().map_or(Duration::MAX, Burst::time_left);
            if time_left.is_zero() {
                burst = None;
                // Watching comes before reporting, so that no change falls between the client's
                // read and the watch.
                let refused = self.watch_routes();
                let files = std::mem::take(&mut self.changed).into_iter().collect();
                report(Changes { files, refused });
                continue;
            }

            let touched = match messages.recv_timeout(time_left) {
                Ok(WatchMessage::Follow(files)) => self.follow(files),
                Ok(WatchMessage::Event(event)) => self.touched_by(&event),
                Err(RecvTimeoutError::Timeout) => continue,
                Ok(WatchMessage::Stop) | Err(RecvTimeoutError::Disconnected) => return,
            };
            if !touched.is_empty() {
                self.changed.extend(touched);
                burst.get_or_insert_with(Burst::starting_now).prolong();
            }
        }
    }

    /// Follows these files and no others, and gives those that are new.
    fn follow(&mut self, files: BTreeSet<PathBuf>) -> Vec<PathBuf> {
        self.changed.retain(|file| files.contains(file));
        self.routes.retain(|file, _| files.contains(file));

        let new: Vec<_> =
            files.into_iter().filter(|file| !self.routes.contains_key(file)).collect();
        for file in &new {
            // Its route is traced when the burst ends.
            self.routes.insert(file.clone(), FileRoute::default());
        }
        new
    }

    /// The files that an event may have changed.
    fn touched_by(&self, event: &notify::Result<Event>) -> Vec<PathBuf> {
        let event = match event {
            Ok(event) if !event.need_rescan() => event,
            // The system has lost events, so any file may have changed.
            _ => return self.routes.keys().cloned().collect(),
        };
        if is_read(event) {
            return Vec::new();
        }

        let mut touched = Vec::new();
        for (file, route) in &self.routes {
            if event.paths.iter().any(|path| route.passes(path)) {
                touched.push(file.clone());
            }
        }
        touched
    }

    /// Watches the folders that now lead to the files, and gives the new refusals.
    fn watch_routes(&mut self) -> Vec<(PathBuf, io::Error)> {
        let mut refusals = Vec::new();
        self.retrace();
        // A route may grow before its last folder is watched, as under `mkdir -p`, and then no
        // event tells of it. So this goes on until the routes hold still.
        loop {
            let wanted: BTreeSet<PathBuf> =
                self.routes.values().flat_map(FileRoute::folders).map(PathBuf::from).collect();
            for folder in self.folders.difference(&wanted) {
                _ = self.system.unwatch(folder);
                self.refused.remove(folder);
            }

            // Each is asked for afresh, since another folder may have taken its name.
            for folder in &wanted {
                if let Err(error) = self.system.watch(folder, RecursiveMode::NonRecursive)
                    && self.holds_file(folder)
                    && self.refused.insert(folder.clone())
                {
                    refusals.push((folder.clone(), io::Error::other(error)));
                }
            }
            self.folders = wanted;

            if !self.retrace() {
                return refusals;
            }
        }
    }

    /// Whether a folder is the last on some route. Those above it are often not ours to watch, and
    /// seldom change, so their refusal is not worth a warning.
    fn holds_file(&self, folder: &Path) -> bool {
        folder.is_dir() && self.routes.values().any(|route| route.folders().last() == Some(folder))
    }

    /// Traces every route again, and says whether any is not what it was.
    fn retrace(&mut self) -> bool {
        let mut has_moved = false;
        for (file, route) in &mut self.routes {
            let current = FileRoute::to(file);
            if current != *route {
                *route = current;
                self.changed.insert(file.clone());
                has_moved = true;
            }
        }
        has_moved
    }
}

/// Whether an event only opens, reads or closes a file. The client's own reads raise these.
fn is_read(event: &Event) -> bool {
    match event.kind {
        EventKind::Access(access) => access != AccessKind::Close(AccessMode::Write),
        _ => false,
    }
}
