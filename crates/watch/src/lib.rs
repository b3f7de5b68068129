//! Notices changes to a set of files, however they are saved.
//!
//! A watch on a file is lost when an editor renames another over it. So a [`Watcher`] watches the
//! folders on each file's route instead, which also covers files and folders that don't exist yet,
//! and links that are pointed elsewhere.

mod route;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use notify::event::{AccessKind, AccessMode};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use route::Route;

/// A burst of changes is over after this long with none. One save is often several: a rename, a
/// creation and writes.
const QUIET: Duration = Duration::from_millis(20);
/// A burst is reported after this long, even if it goes on.
const LONGEST_BURST: Duration = Duration::from_millis(500);

/// What a burst of activity came to.
#[derive(Debug, Default)]
pub struct Changes {
    /// The files that may have changed, in order, spelt as they were given to [`Watcher::follow`].
    pub files: Vec<PathBuf>,
    /// The folders that the system has newly refused to watch. Changes in them go unnoticed.
    pub refused: Vec<(PathBuf, io::Error)>,
}

/// Follows files until it is dropped.
pub struct Watcher(Sender<Message>);

enum Message {
    Follow(BTreeSet<PathBuf>),
    Event(notify::Result<Event>),
    Stop,
}

impl Watcher {
    /// A watcher that follows nothing yet. It calls `report` on a thread of its own.
    pub fn new(report: impl FnMut(Changes) + Send + 'static) -> io::Result<Self> {
        let (sender, messages) = channel();
        let events = sender.clone();
        let system =
            notify::recommended_watcher(move |event| _ = events.send(Message::Event(event)));
        let state = State {
            system: system.map_err(io::Error::other)?,
            routes: BTreeMap::new(),
            folders: BTreeMap::new(),
            changed: BTreeSet::new(),
        };
        std::thread::Builder::new()
            .name("watcher".into())
            .spawn(move || state.run(&messages, report))?;
        Ok(Self(sender))
    }

    /// Follows these files, and no others.
    ///
    /// A file that is new to the set is reported once it is watched, since it may have changed
    /// after it was read.
    pub fn follow(&self, files: impl IntoIterator<Item = impl Into<PathBuf>>) {
        _ = self.0.send(Message::Follow(files.into_iter().map(Into::into).collect()));
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        _ = self.0.send(Message::Stop);
    }
}

struct State {
    system: RecommendedWatcher,
    routes: BTreeMap<PathBuf, Route>,
    /// The folders on those routes, and whether the refusal to watch each has been reported.
    folders: BTreeMap<PathBuf, bool>,
    /// The files that the present burst has touched.
    changed: BTreeSet<PathBuf>,
}

impl State {
    fn run(mut self, messages: &Receiver<Message>, mut report: impl FnMut(Changes)) {
        // When the present burst began, and when it was last added to.
        let mut burst: Option<(Instant, Instant)> = None;
        loop {
            let left = burst.map_or(Duration::MAX, |(first, last)| {
                (last + QUIET).min(first + LONGEST_BURST).saturating_duration_since(Instant::now())
            });
            if left.is_zero() {
                burst = None;
                let refused = self.watch_routes();
                report(Changes {
                    files: std::mem::take(&mut self.changed).into_iter().collect(),
                    refused,
                });
                continue;
            }
            let touched = match messages.recv_timeout(left) {
                Ok(Message::Follow(files)) => self.follow(files),
                Ok(Message::Event(event)) => self.touched_by(event.ok()),
                Err(RecvTimeoutError::Timeout) => continue,
                Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => return,
            };
            if !touched.is_empty() {
                self.changed.extend(touched);
                let now = Instant::now();
                burst = Some((burst.map_or(now, |(first, _)| first), now));
            }
        }
    }

    /// Gives the files that are new.
    fn follow(&mut self, mut files: BTreeSet<PathBuf>) -> Vec<PathBuf> {
        self.changed.retain(|file| files.contains(file));
        self.routes.retain(|file, _| files.remove(file));
        self.routes.extend(files.iter().map(|file| (file.clone(), Route::default())));
        files.into_iter().collect()
    }

    /// Where the system has lost events, any file may have changed.
    fn touched_by(&self, event: Option<Event>) -> Vec<PathBuf> {
        let touches = |route: &Route| match &event {
            Some(event) if !event.need_rescan() => match event.kind {
                EventKind::Access(access) if access != AccessKind::Close(AccessMode::Write) => {
                    false
                }
                _ => event.paths.iter().any(|path| route.passes(path)),
            },
            _ => true,
        };
        self.routes
            .iter()
            .filter(|(_, route)| touches(route))
            .map(|(file, _)| file.clone())
            .collect()
    }

    /// Watches the folders that now lead to the files, and gives the new refusals.
    fn watch_routes(&mut self) -> Vec<(PathBuf, io::Error)> {
        let mut refused = Vec::new();
        self.retrace();
        // A route may grow before its last folder is watched, as under `mkdir -p`, and then no
        // event tells of it.
        loop {
            let wanted: BTreeSet<&Path> = self.routes.values().flat_map(Route::folders).collect();
            for (folder, _) in
                self.folders.extract_if(.., |folder, _| !wanted.contains(folder.as_path()))
            {
                _ = self.system.unwatch(&folder);
            }
            // Each is asked for afresh, since another folder may have taken its name.
            for folder in wanted {
                let is_reported = self.folders.entry(folder.into()).or_default();
                let holds_file =
                    || self.routes.values().any(|route| route.folders().last() == Some(folder));
                if let Err(error) = self.system.watch(folder, RecursiveMode::NonRecursive)
                    && folder.is_dir()
                    && holds_file()
                    && !std::mem::replace(is_reported, true)
                {
                    refused.push((folder.into(), io::Error::other(error)));
                }
            }
            if !self.retrace() {
                return refused;
            }
        }
    }

    /// Whether any route is not what it was.
    fn retrace(&mut self) -> bool {
        let mut has_moved = false;
        for (file, route) in &mut self.routes {
            if std::mem::replace(route, Route::to(file)) != *route {
                self.changed.insert(file.clone());
                has_moved = true;
            }
        }
        has_moved
    }
}
