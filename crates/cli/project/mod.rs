//! A project: a folder with programs under `tests/`, and what they lower to under `snapshots/`.

mod rules;
pub(crate) mod snapshot;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use tuck_config::BUILT_IN;
use tuck_driver::{Database, Header, Host, Outcome, Request, Unread};
use tuck_ir::syntax::Form;
use tuck_ir::{Diagnostic, Name, Severity};
use tuck_ops::Checked;

use crate::disk::{Disk, unreadable};
use crate::render::Renderer;

/// The disk as seen from a project's folder, so that no snapshot says where the project lies.
struct Rooted(PathBuf);

impl Host for Rooted {
    fn read(&self, path: &str) -> Result<Bytes, Unread> {
        let path = if path.starts_with(BUILT_IN) { path.into() } else { self.0.join(path) };
        Disk::default().read(&path.to_string_lossy())
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        Disk::default().real_path(&self.0.join(path))
    }

    fn external_data(&self, path: &Path) -> Option<fs::Metadata> {
        Disk::default().external_data(&self.0.join(path))
    }

    fn built_in(&self) -> Vec<Name> {
        Disk::default().built_in()
    }
}

/// A folder of tests. Paths are relative to it, with `/` on every system.
pub struct Project {
    root: PathBuf,
    db: Database,
}

impl Project {
    /// The project in a folder.
    pub fn new(root: &Path) -> Self {
        Self { root: root.into(), db: Database::new(Arc::new(Rooted(root.into()))) }
    }

    /// Gives a file its text, though it is not on disk yet.
    pub(crate) fn set_file(&mut self, file: &str, text: &'static str) {
        self.db.set_file(file, text);
    }

    /// Where a file of the project lies.
    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    /// The files at any depth under a folder whose names end in `suffix`, in order. Links to
    /// folders are skipped.
    pub(crate) fn files(&self, folder: &str, suffix: &str) -> Checked<Vec<String>> {
        let (mut files, mut folders) = (Vec::new(), vec![folder.to_string()]);
        while let Some(folder) = folders.pop() {
            let path = self.path(&folder);
            let entries = match fs::read_dir(&path).and_then(Iterator::collect::<Result<Vec<_>, _>>)
            {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                entries => entries.map_err(|error| unreadable(&path, error))?,
            };
            for entry in entries {
                let file = format!("{folder}/{}", entry.file_name().to_string_lossy());
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push(file);
                } else if file.ends_with(suffix) {
                    files.push(file);
                }
            }
        }
        files.sort();
        Ok(files)
    }

    /// What the snapshot of a test should hold, or why the test fails whatever its snapshot holds.
    pub fn lower(&self, test: &str) -> Result<String, String> {
        let test = Name::from(test);
        let renderer =
            Renderer { db: &self.db, model: Some(&test), graph: tuck_ops::MAIN, colour: false };
        let header = self.header(&test).map_err(|error| renderer.all(&[error]))?;
        let (lowered, said) = match self.compile(&header) {
            Ok((lowered, notes)) => (Some(lowered), notes),
            Err(errors) => (None, errors),
        };
        let said: Vec<_> =
            said.iter().map(|diagnostic| (diagnostic, renderer.one(diagnostic))).collect();
        let is_expected = |diagnostic: &Diagnostic| {
            header.expected.iter().any(|given| given.is_met_by(diagnostic))
        };
        let shown = said.iter().filter(|(diagnostic, _)| {
            diagnostic.severity > Severity::Note || is_expected(diagnostic)
        });
        let shown: String = shown.map(|(_, text)| format!("\n{text}")).collect();
        if let Some(unmet) =
            header.expected.iter().find(|given| !said.iter().any(|said| given.is_met_by(said.0)))
        {
            let instead = said.iter().map(|(_, text)| text.as_str());
            return Err(instead
                .chain([&*renderer.one(&unmet.refusal())])
                .collect::<Vec<_>>()
                .join("\n"));
        }
        match lowered {
            None if header.expected.is_empty() => Err(shown.trim_start_matches('\n').into()),
            lowered => {
                Ok(snapshot::tidy(&(lowered.unwrap_or_else(|| snapshot::heading(None)) + &shown)))
            }
        }
    }

    fn header(&self, test: &str) -> Checked<Header> {
        // Compiling says why a file can't be read.
        let text = self.db.text(&test.into()).unwrap_or_default();
        let header = Header::read(
            &self.db,
            text,
            Request { verify_each: true, ..Request::new(test, "default") },
        );
        header.faults.first().cloned().map_or(Ok(header), Err)
    }

    /// The arena of the whole pipeline and the form at the test's stage, with the decisions and
    /// warnings.
    fn compile(&self, header: &Header) -> Outcome<(String, Vec<Diagnostic>)> {
        let compilation = self.db.compile(&header.request)?;
        let pipeline = compilation.pipeline();
        let (stage, count) = (header.passes_shown(pipeline)?, pipeline.passes.len());
        let last = compilation.after(count)?;
        let program = if last.form() == Form::Program || header.request.budget.is_some() {
            compilation.program()?
        } else {
            last.lowered(compilation.oracle())?
        };
        let text =
            snapshot::heading(Some(program.arena_bytes())) + &compilation.after(stage)?.to_string();
        Ok((
            text,
            compilation.notes(count).map(|note| pipeline.with_includes(note.clone())).collect(),
        ))
    }
}
