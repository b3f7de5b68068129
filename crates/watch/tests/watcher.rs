//! Following files in a real folder.

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use tempfile::TempDir;
use tuck_watch::{Changes, Watcher};

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// A temporary folder, a watcher, and what the watcher reports.
struct WatchedFolder {
    root: TempDir,
    watcher: Watcher,
    reports: Receiver<Changes>,
}

impl WatchedFolder {
    fn new() -> Self {
        let (sender, reports) = channel();
        let watcher = Watcher::new(move |changes| _ = sender.send(changes)).unwrap();
        Self { root: TempDir::new().unwrap(), watcher, reports }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn next_report(&self) -> Vec<PathBuf> {
        self.reports.recv_timeout(PATIENCE).expect("a report").files
    }

    fn follow(&self, name: &str) {
        self.watcher.follow([self.path(name)]);
        assert_eq!(self.next_report(), [self.path(name)]);
    }

    /// Reads the file at each report of it, as a client would, until it holds `text`.
    fn sees(&self, name: &str, text: Option<&str>) {
        let path = self.path(name);
        loop {
            let is_reported = self.next_report() == [path.as_path()];
            if is_reported && fs::read_to_string(&path).ok().as_deref() == text {
                return;
            }
        }
    }
}

#[test]
fn a_file_is_followed_through_writes_renames_and_deletion() {
    let folder = WatchedFolder::new();
    folder.follow("a");
    for text in ["1", "2", "3"] {
        folder.write("a.new", text);
        folder.rename("a.new", "a");
        folder.sees("a", Some(text));
    }
    fs::remove_file(folder.path("a")).unwrap();
    folder.sees("a", None);
    for text in ["4", "5"] {
        folder.write("a", text);
        folder.sees("a", Some(text));
    }
}

#[test]
fn folders_may_come_go_and_be_swapped() {
    let folder = WatchedFolder::new();
    folder.follow("x/y/a");
    for text in ["1", "2"] {
        folder.write("x/y/a", text);
        folder.sees("x/y/a", Some(text));
        fs::remove_dir_all(folder.path("x")).unwrap();
        folder.sees("x/y/a", None);
    }
    for (text, old) in [("3", "old"), ("4", "older")] {
        folder.write("x/y/a", "before");
        folder.sees("x/y/a", Some("before"));
        folder.write("new/y/a", text);
        folder.rename("x", old);
        folder.rename("new", "x");
        folder.sees("x/y/a", Some(text));
    }
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_to_wherever_it_points() {
    let folder = WatchedFolder::new();
    let point = |target: &str| {
        std::os::unix::fs::symlink(target, folder.path("new")).unwrap();
        folder.rename("new", "link");
    };
    point("link");
    folder.follow("link");
    for target in ["x/a", "x/../y/a"] {
        folder.write(target, target);
        point(target);
        folder.sees("link", Some(target));
        folder.write(target, "edited");
        folder.sees("link", Some("edited"));
    }
}

#[test]
fn reading_and_other_files_are_not_reported() {
    let folder = WatchedFolder::new();
    folder.write("read", "");
    folder.watcher.follow(["dropped", "read", "written"].map(|name| folder.path(name)));
    assert_eq!(folder.next_report().len(), 3);
    folder.watcher.follow(["read", "written"].map(|name| folder.path(name)));
    fs::read(folder.path("read")).unwrap();
    for name in ["dropped", "other", "written"] {
        folder.write(name, "1");
    }
    assert_eq!(folder.next_report(), [folder.path("written")]);
}
