//! `tuck test`.
//!
//! Each program of a project is lowered and compared with its snapshot. Where they differ, the new
//! snapshot is left beside the old as `.snap.new` for review, or with `--accept` replaces it.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;
use tuck_driver::Outcome;
use tuck_ir::{Diagnostic, counted, listed};
use tuck_ops::Checked;

use crate::cli::diff::Style;
use crate::cli::output::{deliver, deliver_styled, uses_colour};
use crate::cli::project::Project;
use crate::cli::project::snapshot::{self, Snapshot};
use crate::cli::staged::Staged;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The project: a folder with programs under `tests/`
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Take the new snapshots, and remove the stale ones
    #[arg(long)]
    accept: bool,
}

/// What became of a test, or of a snapshot that has none. The worst comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Ok,
    Accepted,
    Removed,
    New,
    Changed,
    Stale,
    Failed,
}

impl Verdict {
    fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Accepted => "accepted",
            Self::Removed => "removed",
            Self::New => "new",
            Self::Changed => "changed",
            Self::Stale => "stale",
            Self::Failed => "failed",
        }
    }

    /// What the user must do about it, if anything.
    fn help(self) -> Option<&'static str> {
        match self {
            Self::Ok | Self::Accepted | Self::Removed => None,
            Self::New | Self::Changed => Some(
                "take the new snapshots with `tuck test --accept`, or one by one with \
                 `cargo insta review`",
            ),
            Self::Stale => {
                Some("`tuck test --accept` removes stale snapshots, and takes any new ones")
            }
            Self::Failed => {
                Some("fix each test that failed; one that should be refused says `# expect: WORDS`")
            }
        }
    }
}

impl Arguments {
    pub(crate) fn run(&self) -> Outcome<()> {
        let project = Project::new(&self.dir);
        let tests = self.find_tests(&project)?;
        let mut run = TestRun {
            project: &project,
            is_accepting: self.accept,
            staged: Staged::default(),
            verdicts: Vec::new(),
            held_back: String::new(),
        };
        for test in &tests {
            run.test(test)?;
        }
        run.sweep_stale_snapshots(&tests)?;
        let mut verdicts = run.commit()?;
        verdicts.sort();

        let counts = verdicts.chunk_by(Verdict::eq);
        let tally = listed(counts.map(|alike| format!("{} {}", alike.len(), alike[0].word())));
        let mut summary = format!("{}: {tally}", counted(tests.len(), "test"));
        let mut help = verdicts.last().and_then(|worst| worst.help());

        let wrong_rules = test_rules(&project, &tests)?;
        if wrong_rules > 0 {
            summary += &format!("; {} failed", counted(wrong_rules, "rule"));
            help = Some("correct each rule that failed; `tuck check FILE` tests one file");
        }
        match help {
            Some(help) => Err(Diagnostic::error("tests", summary).help(help).into()),
            None => Ok(deliver(&(summary + "\n"))?),
        }
    }

    fn find_tests(&self, project: &Project) -> Checked<Vec<String>> {
        if self.dir.is_file() {
            let dir = self.dir.display();
            let message = format!("`{dir}` is a file, and `tuck test` takes a project's folder");
            let help = "name the folder that holds `tests/`";
            return Err(Diagnostic::error("no-tests", message).help(help));
        }
        let tests = project.files("tests", ".tuck")?;
        if tests.is_empty() {
            let message =
                format!("there is no `.tuck` program under `{}`", project.path("tests").display());
            let help = "name a project's folder, or make one with `tuck init`";
            return Err(Diagnostic::error("no-tests", message).help(help));
        }
        Ok(tests)
    }
}

/// The verdicts so far, and the changes to the snapshots that they call for.
struct TestRun<'a> {
    project: &'a Project,
    is_accepting: bool,
    staged: Staged,
    verdicts: Vec<Verdict>,
    /// Under `--accept`, the report waits here until the files are written. A later snapshot may be
    /// refused, and then none is accepted.
    held_back: String,
}

impl TestRun<'_> {
    fn test(&mut self, test: &str) -> Checked<()> {
        let file = snapshot::file_of(test);
        let path = self.project.path(&file);
        // A `.snap.new` file is left only where there is something to review now.
        let for_review = self.project.path(&format!("{file}.new"));
        self.staged.remove(&for_review)?;

        let new = match self.project.lower(test) {
            Ok(text) => Snapshot::new(test, text),
            Err(why) => return self.report(Verdict::Failed, &format!("{test}\n{why}")),
        };
        let old = Snapshot::read(&path)?;
        if old.as_ref().is_some_and(|old| old.text == new.text) {
            return self.report(Verdict::Ok, test);
        }

        let change = format!("{test}: {}", new.arena_since(old.as_ref()));
        if self.is_accepting {
            self.staged.add_text(&path, &new.contents())?;
            return self.report(Verdict::Accepted, &change);
        }
        self.staged.add_text(&for_review, &new.contents())?;
        self.report(if old.is_some() { Verdict::Changed } else { Verdict::New }, &change)?;
        let style = Style::marking(uses_colour(&std::io::stdout()));
        let diff = new.diff_since(old.as_ref(), style);
        deliver_styled(&(diff + "\n"))
    }

    /// Deals with the snapshots whose tests are gone.
    fn sweep_stale_snapshots(&mut self, tests: &[String]) -> Checked<()> {
        let wanted: HashSet<String> = tests.iter().map(|test| snapshot::file_of(test)).collect();
        let mut files = self.project.files("snapshots", ".snap")?;
        files.extend(self.project.files("snapshots", ".snap.new")?);
        for file in files {
            let path = self.project.path(&file);
            if wanted.contains(file.trim_end_matches(".new"))
                || Snapshot::read(&path)?.is_none_or(|snapshot| snapshot.is_foreign())
            {
                continue;
            }
            if file.ends_with(".new") {
                self.staged.remove(&path)?;
            } else if self.is_accepting {
                self.staged.remove(&path)?;
                self.report(Verdict::Removed, &file)?;
            } else {
                self.report(Verdict::Stale, &format!("{file}: its test is gone"))?;
            }
        }
        Ok(())
    }

    fn report(&mut self, verdict: Verdict, details: &str) -> Checked<()> {
        self.verdicts.push(verdict);
        let line = report_line(verdict.word(), details);
        if self.is_accepting {
            self.held_back += &line;
            return Ok(());
        }
        deliver(&line)
    }

    /// Writes the files, and gives the verdicts.
    fn commit(self) -> Checked<Vec<Verdict>> {
        self.staged.commit()?;
        deliver(&self.held_back)?;
        Ok(self.verdicts)
    }
}

/// Reports the project's rules that don't pass, and gives how many of them are wrong.
fn test_rules(project: &Project, tests: &[String]) -> Checked<usize> {
    let findings = project.test_rules(tests)?;
    for finding in &findings {
        let word = if finding.is_wrong { Verdict::Failed.word() } else { "untested" };
        deliver(&report_line(word, &finding.text))?;
    }
    Ok(findings.iter().filter(|finding| finding.is_wrong).count())
}

fn report_line(word: &str, details: &str) -> String {
    format!("{word:8} {details}\n")
}
