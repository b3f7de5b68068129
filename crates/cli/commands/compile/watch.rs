//! `tuck compile --watch`.
//!
//! Each round compiles on a worker thread, with a clone of the database, while the main thread
//! waits for a file to change. Loading the change cancels the worker if it is still at work, and
//! the next round reuses whatever the edit has not touched.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use tuck_driver::{Compilation, Database, Header, Ir, Outcome};
use tuck_ir::{Diagnostic, Name, counted, listed};
use tuck_ops::Checked;
use tuck_watch::{Changes, Watcher};

use super::outline::{PlanOutline, Work};
use crate::cli::diff::Style;
use crate::cli::options::ModelOptions;
use crate::cli::output::{check_destination, deliver_styled_to, tell, tell_styled, uses_colour};
use crate::cli::progress::{PassRun, ReportingDisk};
use crate::cli::session::Session;
use crate::support::disk::Disk;
use crate::support::runnable::COMPILER_STACK_BYTES;

/// The text that was asked for, and the form of the model that it shows.
pub(super) struct Emission {
    /// It is escaped, and may have colours.
    pub(super) text: String,
    pub(super) ir: Ir,
}

type Emitter<'a> = &'a (dyn Fn(&Session, &Compilation<'_>) -> Outcome<Emission> + Sync);

/// Compiles a model, and again whenever a file that it reads changes. It returns only if it can't
/// go on.
pub(super) fn watch(
    session: &mut Session,
    options: &ModelOptions,
    output: Option<&Path>,
    emit: Emitter<'_>,
) -> Outcome<()> {
    let from_flags = options.request_from_flags(session)?;
    let (pass_sender, passes_run) = channel();
    let host = ReportingDisk::new(Disk::edited()).with_spinner().sending_passes(pass_sender);
    let host = Arc::new(host);
    session.db = Database::new(host.clone());

    let (change_sender, changes) = channel();
    let watcher =
        Watcher::new(move |changes| _ = change_sender.send(changes)).map_err(unwatchable)?;
    let mut reporter = RoundReporter {
        output,
        emit,
        host: &host,
        passes_run,
        changed_files: BTreeSet::new(),
        last_outline: None,
        last_printed: None,
    };
    loop {
        // An edit may change the header, and with it the pipeline and the files that are read.
        let header = options.header(&session.db, &from_flags);
        session.model = Some(header.request.model.clone());
        let mut sources = session.db.sources(&header.request);
        // The header may name another file as the model, and is watched all the same.
        sources.insert(from_flags.model.clone());
        // An ONNX file has not been read yet, and must count as read before the output is checked.
        _ = session.db.text(&header.request.model);
        check_destination(output)?;
        watcher.follow(sources.iter().map(|path| &**path));

        let worker_session = session.clone();
        let compile = || {
            // The clone must be dropped with the worker, since changing a file waits for that.
            let session = worker_session;
            let finished = session.db.cancellable(|_| {
                reporter.round(&session, &header);
                // Only compiling shows which files of external data hold constants.
                session.db.external_sources(&header.request)
            });
            let Some(external) = finished else { return host.clear_spinner() };
            let followed: BTreeSet<&Name> = sources.iter().chain(&external).collect();
            watcher.follow(followed.iter().map(|path| &***path));
            tell(format!("watching {}\n", counted(followed.len(), "file")));
        };
        let changed = thread::scope(|scope| {
            let builder = thread::Builder::new().stack_size(COMPILER_STACK_BYTES);
            let worker = builder.spawn_scoped(scope, compile).map_err(unwatchable)?;
            let changed = wait_for_change(&mut session.db, &changes, &sources);
            // A panic has been reported as a bug already, and the edit may well avoid it.
            _ = worker.join();
            changed
        })?;
        reporter.changed_files.extend(changed);
    }
}

fn unwatchable(why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("unwatchable", format!("can't watch for changes: {why}"))
        .help("raise the system's limit on watches, or leave `--watch` out")
}

/// Waits until some of the followed files have new contents, loads them, and gives their paths.
fn wait_for_change(
    db: &mut Database,
    changes: &Receiver<Changes>,
    sources: &BTreeSet<Name>,
) -> Checked<Vec<Name>> {
    let mut changed = Vec::new();
    // A file may be saved with the same contents, which is no change.
    while changed.is_empty() {
        let Changes { files, refused } = changes.recv().map_err(Diagnostic::bug)?;
        if let Some((folder, why)) = refused.first() {
            return Err(unwatchable(format_args!("`{}`: {why}", folder.display())));
        }
        for path in db.paths() {
            let is_touched = files.iter().any(|file| file == Path::new(&*path));
            if is_touched && db.reload(&path) {
                changed.push(path);
            }
        }
    }
    // A file that was once included has not been watched since, and this edit may include it again.
    for path in db.paths() {
        if !sources.contains(&path) {
            db.reload(&path);
        }
    }
    Ok(changed)
}

/// Delivers each result, and says how it differs from the last.
struct RoundReporter<'a> {
    output: Option<&'a Path>,
    emit: Emitter<'a>,
    host: &'a ReportingDisk,
    /// The passes that have run since the last report.
    passes_run: Receiver<PassRun>,
    /// The files that have changed since the last report.
    changed_files: BTreeSet<Name>,
    /// The last plan that compiled.
    last_outline: Option<PlanOutline>,
    /// What standard output ends with, unless errors have been shown since.
    last_printed: Option<String>,
}

impl RoundReporter<'_> {
    fn round(&mut self, session: &Session, header: &Header) {
        if !self.changed_files.is_empty() {
            tell(format!("\n{} changed\n", listed(std::mem::take(&mut self.changed_files))));
        }
        // A cancelled round has counted segments that this one will ask for again.
        self.host.take_segment_counts();
        let outcome = self.compile(session, header);
        // A cancelled round may have run the same pass already.
        let passes_run: BTreeSet<PassRun> = self.passes_run.try_iter().collect();
        let work = Work {
            passes: passes_run.into_iter().map(|pass| pass.name).collect(),
            segments: self.host.take_segment_counts(),
        };
        match outcome {
            Ok(outline) => {
                if let Some(before) = &self.last_outline {
                    let style = Style::marking(uses_colour(&std::io::stderr()));
                    tell_styled(&outline.since(before, &work, style));
                }
                self.last_outline = Some(outline);
            }
            Err(diagnostics) => {
                session.show(&diagnostics);
                self.last_printed = None;
            }
        }
    }

    fn compile(&mut self, session: &Session, header: &Header) -> Outcome<PlanOutline> {
        session.check_header(header)?;
        let compilation = session.db.compile(&header.request)?;
        let Emission { text, ir } = (self.emit)(session, &compilation)?;
        let outline = PlanOutline::of(compilation.oracle(), &ir)?;
        if self.last_printed.as_ref() != Some(&text) {
            deliver_styled_to(self.output, &text)?;
            // A file is written every time, in case it has been removed.
            if self.output.is_none() {
                self.last_printed = Some(text);
            }
        }
        Ok(outline)
    }
}
