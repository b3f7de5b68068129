//! Showing how a compilation is going.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::Sender;
use std::time::Duration;

use bytes::Bytes;
use indicatif::ProgressBar;
use tuck_driver::{Host, Unread};
use tuck_ir::Name;

use crate::support::disk::Disk;
use crate::support::terminal::escaped_name;

/// How often a spinner turns.
pub(crate) const SPINNER_TICK: Duration = Duration::from_millis(100);

/// A pass that ran, since no earlier result would do. These sort in the pipeline's order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PassRun {
    /// Its position in the pipeline.
    pub position: usize,
    /// Its name.
    pub name: Name,
}

/// How much of the passes' work was done anew. Each pass counts a segment for itself.
#[derive(Clone, Copy)]
pub(crate) struct SegmentCounts {
    /// How many answers for segments the passes that ran have asked for.
    pub(crate) needed: usize,
    /// How many of those were not remembered.
    pub(crate) planned: usize,
}

/// The disk, as a host that also reports the database's progress.
pub struct ReportingDisk {
    disk: Disk,
    spinner: Option<ProgressBar>,
    passes: Option<Sender<PassRun>>,
    segments_needed: AtomicUsize,
    segments_planned: AtomicUsize,
}

impl ReportingDisk {
    /// A host that reports nothing yet.
    pub fn new(disk: Disk) -> Self {
        Self {
            disk,
            spinner: None,
            passes: None,
            segments_needed: AtomicUsize::new(0),
            segments_planned: AtomicUsize::new(0),
        }
    }

    /// Shows how long searches are going. The spinner draws only on a terminal.
    pub(crate) fn with_spinner(self) -> Self {
        Self { spinner: Some(ProgressBar::new_spinner()), ..self }
    }

    /// Sends word of each pass that runs.
    pub fn sending_passes(self, passes: Sender<PassRun>) -> Self {
        Self { passes: Some(passes), ..self }
    }

    /// The counts since this was last called.
    pub(crate) fn take_segment_counts(&self) -> SegmentCounts {
        SegmentCounts {
            needed: self.segments_needed.swap(0, Ordering::Relaxed),
            planned: self.segments_planned.swap(0, Ordering::Relaxed),
        }
    }

    pub(crate) fn clear_spinner(&self) {
        if let Some(spinner) = &self.spinner {
            spinner.finish_and_clear();
        }
    }
}

impl Host for ReportingDisk {
    fn read(&self, path: &str) -> Result<Bytes, Unread> {
        self.disk.read(path)
    }

    fn evict(&self, bytes: &[u8]) {
        self.disk.evict(bytes);
    }

    fn protect(&self, path: &Path) {
        self.disk.protect(path);
    }

    fn built_in(&self) -> Vec<Name> {
        self.disk.built_in()
    }

    fn running(&self, position: usize, pass: &Name) {
        if let Some(passes) = &self.passes {
            _ = passes.send(PassRun { position, name: pass.clone() });
        }
    }

    fn segment_needed(&self) {
        self.segments_needed.fetch_add(1, Ordering::Relaxed);
    }

    fn segment_planned(&self) {
        self.segments_planned.fetch_add(1, Ordering::Relaxed);
    }

    fn progress(&self, message: &str) {
        // An empty message means that the search is over.
        if message.is_empty() {
            self.clear_spinner();
        } else if let Some(spinner) = &self.spinner {
            spinner.reset();
            spinner.set_message(escaped_name(message));
            spinner.enable_steady_tick(SPINNER_TICK);
        }
    }
}
