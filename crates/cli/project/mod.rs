//! A project: a folder with programs under `tests/`, and what they lower to under `snapshots/`.

mod rules;
pub(crate) mod snapshot;

use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use tuck_config::BUILT_IN;
use tuck_driver::{Database, Expectation, Header, Host, Outcome, Request, Unread};
use tuck_ir::syntax::Form;
use tuck_ir::{Diagnostic, Name, Severity};
use tuck_ops::Checked;

use crate::support::disk::{Disk, unreadable};
use crate::support::render::Renderer;

/// A folder of tests. Paths are relative to it, with `/` on every system.
pub struct Project {
    root: PathBuf,
    db: Database,
}

/// What came of compiling a test.
struct TestResult {
    /// The snapshot's heading and IR, unless the test was refused.
    listing: Option<String>,
    /// The errors of a refusal, or else the passes' decisions and warnings.
    diagnostics: Vec<Diagnostic>,
}

impl Project {
    /// The project in a folder.
    pub fn new(root: &Path) -> Self {
        let host = ProjectDisk { root: root.into(), disk: Disk::default() };
        Self { root: root.into(), db: Database::new(Arc::new(host)) }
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
        let mut files = Vec::new();
        let mut worklist = vec![folder.to_string()];
        while let Some(folder) = worklist.pop() {
            for entry in entries_of(&self.path(&folder))? {
                let file = format!("{folder}/{}", entry.file_name().to_string_lossy());
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    worklist.push(file);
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
        let header =
            self.header(test).map_err(|error| Renderer::plain(&self.db, None).all(&[error]))?;
        let renderer = Renderer::plain(&self.db, Some(&header.request.model));
        let TestResult { listing, diagnostics } = self
            .compile(&header)
            .unwrap_or_else(|errors| TestResult { listing: None, diagnostics: errors });

        let is_met = |expected: &Expectation| diagnostics.iter().any(|it| expected.is_met_by(it));
        if let Some(unmet) = header.expected.iter().find(|expected| !is_met(expected)) {
            // All that was said instead is shown, to compare with what was expected.
            let mut texts: Vec<String> = diagnostics.iter().map(|it| renderer.one(it)).collect();
            texts.push(renderer.one(&unmet.refusal()));
            return Err(texts.join("\n"));
        }

        // Decisions are many, so a snapshot has only those that its test asks about.
        let is_shown = |diagnostic: &&Diagnostic| {
            let is_expected = header.expected.iter().any(|it| it.is_met_by(diagnostic));
            diagnostic.severity > Severity::Note || is_expected
        };
        let kept: Vec<&Diagnostic> = diagnostics.iter().filter(is_shown).collect();
        let shown: String = kept.iter().map(|it| format!("\n{}", renderer.one(it))).collect();
        let listing = match listing {
            Some(listing) => listing,
            None if header.expected.is_empty() => {
                return Err(shown.trim_start_matches('\n').into());
            }
            None => snapshot::REFUSED.into(),
        };
        let unmet = unmet_requirements(&header, &listing, &kept);
        if !unmet.is_empty() {
            return Err(renderer.all(&unmet).trim_end().to_string() + "\n");
        }
        Ok(snapshot::tidy(&(listing + &shown)))
    }

    fn header(&self, test: &str) -> Checked<Header> {
        // If the file can't be read, compiling it says why.
        let request = Request { verify_each: true, ..Request::new(test, "default") };
        let mut header = Header::of_model(&self.db, request);
        if let Some(fault) = header.faults.first() {
            return Err(fault.clone());
        }
        if let Some(model) = &header.model {
            model.apply_to(&mut header.request);
        }
        Ok(header)
    }

    /// The listing has the arena of the whole pipeline, and the IR at the stage that the test
    /// names.
    fn compile(&self, header: &Header) -> Outcome<TestResult> {
        let compilation = self.db.compile(&header.request)?;
        let pipeline = compilation.pipeline();
        let passes_shown = header.passes_shown(pipeline)?;
        let all_passes = pipeline.passes.len();
        if let Some(model) = &header.model {
            model.check(&compilation)?;
        }

        let last = compilation.after(all_passes)?;
        let program = if last.form() == Form::Program || header.request.budget.is_some() {
            compilation.program()?
        } else {
            // A pipeline may stop early, and its result still has an arena to compare.
            last.lowered(compilation.oracle())?
        };
        let heading = snapshot::arena_heading(program.arena_bytes());
        let listing = format!("{heading}{}", compilation.after(passes_shown)?);
        let notes = compilation.notes(all_passes).map(|note| pipeline.with_includes(note.clone()));
        Ok(TestResult { listing: Some(listing), diagnostics: notes.collect() })
    }
}

/// The errors for the text that a header requires or forbids in a snapshot of these parts.
fn unmet_requirements(header: &Header, listing: &str, shown: &[&Diagnostic]) -> Vec<Diagnostic> {
    // Only a diagnostic's own words count. The lines that it quotes may be the header's.
    let mut lines = vec![listing];
    for diagnostic in shown {
        lines.push(&diagnostic.message);
        lines.extend(diagnostic.labels.iter().map(|label| label.text.as_str()));
        lines.extend(diagnostic.help.as_deref());
    }
    let result = lines.join("\n");
    header.required.iter().filter_map(|required| required.check(&result).err()).collect()
}

/// A folder that doesn't exist has no entries.
fn entries_of(folder: &Path) -> Checked<Vec<DirEntry>> {
    let entries: io::Result<Vec<DirEntry>> = fs::read_dir(folder).and_then(Iterator::collect);
    match entries {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries.map_err(|error| unreadable(folder, error)),
    }
}

/// The disk as seen from a project's folder, so that no snapshot says where the project lies.
struct ProjectDisk {
    root: PathBuf,
    disk: Disk,
}

impl Host for ProjectDisk {
    fn read(&self, path: &str) -> Result<Bytes, Unread> {
        if path.starts_with(BUILT_IN) {
            return self.disk.read(path);
        }
        self.disk.read(&self.root.join(path).to_string_lossy())
    }

    fn evict(&self, bytes: &[u8]) {
        self.disk.evict(bytes);
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.disk.real_path(&self.root.join(path))
    }

    fn protect(&self, path: &Path) {
        self.disk.protect(&self.root.join(path));
    }

    fn external_data(&self, path: &Path) -> Option<fs::Metadata> {
        self.disk.external_data(&self.root.join(path))
    }

    fn built_in(&self) -> Vec<Name> {
        self.disk.built_in()
    }
}
