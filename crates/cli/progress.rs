//! Showing how a compilation is going.

use std::path::Path;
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

/// The disk, as a host that also reports the database's progress.
pub struct ReportingDisk {
    disk: Disk,
    spinner: Option<ProgressBar>,
    passes: Option<Sender<PassRun>>,
}

impl ReportingDisk {
    /// A host that reports nothing yet.
    pub fn new(disk: Disk) -> Self {
        Self { disk, spinner: None, passes: None }
    }

    /// Shows how long searches are going. The spinner draws only on a terminal.
    pub(crate) fn with_spinner(self) -> Self {
        Self { spinner: Some(ProgressBar::new_spinner()), ..self }
    }

    /// Sends word of each pass that runs.
    pub fn sending_passes(self, passes: Sender<PassRun>) -> Self {
        Self { passes: Some(passes), ..self }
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
