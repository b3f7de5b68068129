//! Following files in a real folder.

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use tempfile::TempDir;
use tuck_watch::{Changes, Watcher};

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

struct Trial {
    root: TempDir,
    watcher: Watcher,
    reports: Receiver<Changes>,
}

impl Trial {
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

    fn next(&self) -> Vec<PathBuf> {
        self.reports.recv_timeout(PATIENCE).expect("a report").files
    }

    fn follow(&self, name: &str) {
        self.watcher.follow([self.path(name)]);
        assert_eq!(self.next(), [self.path(name)]);
    }

    /// Reads the file at each report of it, as a client would, until it holds `text`.
    fn sees(&self, name: &str, text: Option<&str>) {
        while self.next() != [self.path(name)]
            || fs::read_to_string(self.path(name)).ok().as_deref() != text
        {}
    }
}

#[test]
fn a_file_is_followed_through_writes_renames_and_deletion() {
    let trial = Trial::new();
    trial.follow("a");
    for text in ["1", "2", "3"] {
        trial.write("a.new", text);
        trial.rename("a.new", "a");
        trial.sees("a", Some(text));
    }
    fs::remove_file(trial.path("a")).unwrap();
    trial.sees("a", None);
    for text in ["4", "5"] {
        trial.write("a", text);
        trial.sees("a", Some(text));
    }
}

#[test]
fn folders_may_come_go_and_be_swapped() {
    let trial = Trial::new();
    trial.follow("x/y/a");
    for text in ["1", "2"] {
        trial.write("x/y/a", text);
        trial.sees("x/y/a", Some(text));
        fs::remove_dir_all(trial.path("x")).unwrap();
        trial.sees("x/y/a", None);
    }
    for (text, old) in [("3", "old"), ("4", "older")] {
        trial.write("x/y/a", "before");
        trial.sees("x/y/a", Some("before"));
        trial.write("new/y/a", text);
        trial.rename("x", old);
        trial.rename("new", "x");
        trial.sees("x/y/a", Some(text));
    }
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_to_wherever_it_points() {
    let trial = Trial::new();
    let point = |target: &str| {
        std::os::unix::fs::symlink(target, trial.path("new")).unwrap();
        trial.rename("new", "link");
    };
    point("link");
    trial.follow("link");
    for target in ["x/a", "x/../y/a"] {
        trial.write(target, target);
        point(target);
        trial.sees("link", Some(target));
        trial.write(target, "edited");
        trial.sees("link", Some("edited"));
    }
}

#[test]
fn reading_and_other_files_are_not_reported() {
    let trial = Trial::new();
    trial.write("read", "");
    trial.watcher.follow(["dropped", "read", "written"].map(|name| trial.path(name)));
    assert_eq!(trial.next().len(), 3);
    trial.watcher.follow(["read", "written"].map(|name| trial.path(name)));
    fs::read(trial.path("read")).unwrap();
    ["dropped", "other", "written"].into_iter().for_each(|name| trial.write(name, "1"));
    assert_eq!(trial.next(), [trial.path("written")]);
}
