//! Notices changes to a set of files, however they are saved.
//!
//! A watch on a file is lost when an editor renames another over it. So a [`Watcher`] watches the
//! folders on each file's route instead, which also covers files and folders that don't exist yet,
//! and links that are pointed elsewhere.

mod burst;
mod route;
mod thread;

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};

pub use thread::Changes;
use thread::{WatchMessage, WatchThread};

/// Follows files until it is dropped.
pub struct Watcher {
    to_thread: Sender<WatchMessage>,
}

impl Watcher {
    /// A watcher that follows nothing yet. It calls `report` on a thread of its own.
    pub fn new(report: impl FnMut(Changes) + Send + 'static) -> io::Result<Self> {
        // The system's events and the owner's requests share a channel, so one `recv` awaits both.
        let (to_thread, messages) = channel();
        let events = to_thread.clone();
        let forward = move |event| _ = events.send(WatchMessage::Event(event));
        let system = notify::recommended_watcher(forward).map_err(io::Error::other)?;

        let thread = WatchThread::new(system);
        std::thread::Builder::new()
            .name("watcher".into())
            .spawn(move || thread.run(&messages, report))?;
        Ok(Self { to_thread })
    }

    /// Follows these files, and no others.
    ///
    /// A file that is new to the set is reported once it is watched, since it may have changed
    /// after it was read.
    pub fn follow(&self, files: impl IntoIterator<Item = impl Into<PathBuf>>) {
        let files = files.into_iter().map(Into::into).collect();
        _ = self.to_thread.send(WatchMessage::Follow(files));
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // The thread holds a sender itself, for the system's events, so its channel never closes.
        _ = self.to_thread.send(WatchMessage::Stop);
    }
}
