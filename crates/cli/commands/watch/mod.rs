//! `tuck compile --watch`.

mod outline;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use indicatif::ProgressBar;
use outline::Outline;
use tuck_driver::{Compilation, Database, Header, Host, Ir, Outcome, Request};
use tuck_ir::{Diagnostic, Name, counted, listed};
use tuck_ops::Checked;
use tuck_watch::{Changes, Watcher};

use super::Session;
use crate::disk::Disk;
use crate::output::{check_destination, deliver, tell};

/// As much as the main thread has, so that whatever compiles once also compiles here.
const STACK_BYTES: usize = 8 << 20;

/// Gives the text that was asked for, and the form of the model that it shows.
type Emitter<'a> =
    &'a (dyn Fn(&Session, &Request, &Compilation<'_>) -> Outcome<(String, Ir)> + Sync);

/// Compiles what `header` asks for, and again whenever a file that it reads changes. It returns
/// only if it can't go on.
pub(super) fn watch(
    session: &mut Session,
    header: impl Fn(&Database) -> Header,
    output: Option<&Path>,
    emit: Emitter<'_>,
) -> Outcome<()> {
    let ((passes, ran), (report, changes)) = (channel(), channel());
    let disk = Arc::new(Disk {
        spinner: Some(ProgressBar::new_spinner()),
        is_edited: true,
        passes: Some(passes),
    });
    session.db = Database::new(disk.clone());
    let watcher = Watcher::new(move |changes| _ = report.send(changes)).map_err(unwatchable)?;
    let mut reporter =
        Reporter { output, emit, ran, changed: BTreeSet::new(), outline: None, printed: None };
    loop {
        let header = &header(&session.db);
        let sources = session.db.sources(&header.request);
        // The model is among the sources, but an ONNX file has not been read yet.
        _ = session.db.text(&header.request.model);
        check_destination(output)?;
        watcher.follow(sources.iter().map(|path| &**path));
        // The compile runs on a clone, so that this thread is free to cancel it by changing a file.
        let changed = thread::scope(|scope| {
            let (clone, reporter, disk, followed) =
                (session.clone(), &mut reporter, &disk, sources.len());
            let compile = move || match clone.db.cancellable(|_| reporter.round(&clone, header)) {
                Some(()) => tell(format_args!("watching {}\n", counted(followed, "file"))),
                None => disk.progress(""),
            };
            let worker =
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, compile);
            let worker = worker.map_err(unwatchable)?;
            let changed = next_change(session, &changes, &sources);
            // A panic has been reported as a bug already, and the edit may well avoid it.
            _ = worker.join();
            changed
        })?;
        reporter.changed.extend(changed);
    }
}

fn unwatchable(why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("unwatchable", format!("can't watch for changes: {why}"))
        .help("raise the system's limit on watches, or leave `--watch` out")
}

/// Waits until some of the sources have new contents, and gives those.
fn next_change(
    session: &mut Session,
    changes: &Receiver<Changes>,
    sources: &BTreeSet<Name>,
) -> Checked<Vec<Name>> {
    loop {
        let Changes { files, refused } = changes.recv().map_err(Diagnostic::bug)?;
        if let Some((folder, why)) = refused.first() {
            return Err(unwatchable(format_args!("`{}`: {why}", folder.display())));
        }
        let touched =
            sources.iter().filter(|&source| files.iter().any(|file| file == Path::new(&**source)));
        let changed: Vec<_> = touched.filter(|source| session.db.reload(source)).cloned().collect();
        if !changed.is_empty() {
            // A file that was once included has not been watched since, and this edit may include
            // it again.
            let former = session.db.paths().into_iter().filter(|path| !sources.contains(path));
            former.for_each(|path| _ = session.db.reload(&path));
            return Ok(changed);
        }
    }
}

/// Delivers each result, and says how it differs from the last.
struct Reporter<'a> {
    output: Option<&'a Path>,
    emit: Emitter<'a>,
    /// The passes that have run, and the files that have changed, since the last report.
    ran: Receiver<(usize, Name)>,
    changed: BTreeSet<Name>,
    /// The last plan that compiled.
    outline: Option<Outline>,
    /// What standard output ends with, unless errors have been shown since.
    printed: Option<String>,
}

impl Reporter<'_> {
    fn round(&mut self, session: &Session, header: &Header) {
        if !self.changed.is_empty() {
            tell(format_args!("\n{} changed\n", listed(std::mem::take(&mut self.changed))));
        }
        let outcome = self.compile(session, header);
        let ran: BTreeSet<_> = self.ran.try_iter().collect();
        match outcome {
            Ok(outline) => {
                if let Some(before) = &self.outline {
                    tell(outline.since(before, ran.iter().map(|(_, pass)| pass)));
                }
                self.outline = Some(outline);
            }
            Err(diagnostics) => {
                session.show(&diagnostics);
                self.printed = None;
            }
        }
    }

    fn compile(&mut self, session: &Session, header: &Header) -> Outcome<Outline> {
        session.heed(header)?;
        let compilation = session.db.compile(&header.request)?;
        let (text, ir) = (self.emit)(session, &header.request, &compilation)?;
        let outline = Outline::of(compilation.oracle(), &ir)?;
        if self.printed.as_ref() != Some(&text) {
            deliver(self.output, &text)?;
            self.printed = self.output.is_none().then_some(text);
        }
        Ok(outline)
    }
}
