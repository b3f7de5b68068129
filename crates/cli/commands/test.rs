//! `tuck test`.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;
use tuck_driver::Outcome;
use tuck_ir::{Diagnostic, counted, listed};
use tuck_ops::Checked;

use super::Session;
use crate::cli::uses_colour;
use crate::output::{deliver, deliver_styled};
use crate::project::Project;
use crate::project::snapshot::{Snapshot, file_of};
use crate::staged::Staged;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The project: a folder with programs under `tests/`
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Take the new snapshots, and remove the stale ones
    #[arg(long)]
    accept: bool,
}

/// What became of a test, or of a snapshot that has none.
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
        ["ok", "accepted", "removed", "new", "changed", "stale", "failed"][self as usize]
    }

    fn report(self, details: &str) -> Checked<Self> {
        deliver(None, &format!("{:8} {details}\n", self.word())).map(|()| self)
    }
}

impl Arguments {
    pub(crate) fn run(&self, _: &mut Session) -> Outcome<()> {
        if self.dir.is_file() {
            let message = format!(
                "`{}` is a file, and `tuck test` takes a project's folder",
                self.dir.display()
            );
            return Err(Diagnostic::error("no-tests", message)
                .help("name the folder that holds `tests/`")
                .into());
        }
        let project = Project::new(&self.dir);
        let tests = project.files("tests", ".tuck")?;
        if tests.is_empty() {
            let message =
                format!("there is no `.tuck` program under `{}`", project.path("tests").display());
            let help = "name a project's folder, or make one with `tuck init`";
            return Err(Diagnostic::error("no-tests", message).help(help).into());
        }
        let mut staged = Staged::default();
        let verdicts = tests.iter().map(|test| self.test(&project, test, &mut staged));
        let mut verdicts = verdicts.collect::<Checked<Vec<_>>>()?;
        verdicts.extend(self.sweep(&project, &tests, &mut staged)?);
        staged.commit()?;
        verdicts.sort();
        let tally = listed(
            verdicts.chunk_by(Verdict::eq).map(|like| format!("{} {}", like.len(), like[0].word())),
        );
        let mut summary = format!("{}: {tally}", counted(tests.len(), "test"));
        let wrong_rules = test_rules(&project, &tests)?;
        if wrong_rules > 0 {
            summary += &format!("; {} failed", counted(wrong_rules, "rule"));
        }
        let help = match verdicts.last() {
            _ if wrong_rules > 0 => {
                "correct each rule that failed; `tuck check FILE` tests one file"
            }
            Some(Verdict::Failed) => {
                "fix each test that failed; one that should be refused says `# expect: WORDS`"
            }
            Some(Verdict::Stale) => {
                "`tuck test --accept` removes stale snapshots, and takes any new ones"
            }
            Some(Verdict::New | Verdict::Changed) => {
                "take the new snapshots with `tuck test --accept`, or one by one with `cargo insta review`"
            }
            _ => return Ok(deliver(None, &(summary + "\n"))?),
        };
        Err(Diagnostic::error("tests", summary).help(help).into())
    }

    /// Runs a test. A `.snap.new` file is left just where there is something to review.
    fn test(&self, project: &Project, test: &str, staged: &mut Staged) -> Checked<Verdict> {
        let (path, pending) =
            (project.path(&file_of(test)), project.path(&(file_of(test) + ".new")));
        staged.remove(&pending)?;
        let new = match project.lower(test) {
            Ok(text) => Snapshot::new(test, text),
            Err(why) => return Verdict::Failed.report(&format!("{test}\n{why}")),
        };
        let old = Snapshot::read(&path)?;
        if old.as_ref().is_some_and(|old| old.text == new.text) {
            return Verdict::Ok.report(test);
        }
        let change = format!("{test}: {}", new.arena_since(old.as_ref()));
        let place = if self.accept { &path } else { &pending };
        staged.add(place, |file| file.write_all(new.contents().as_bytes()))?;
        if self.accept {
            return Verdict::Accepted.report(&change);
        }
        let diff = new.diff_since(old.as_ref(), uses_colour(&std::io::stdout()));
        let verdict = if old.is_some() { Verdict::Changed } else { Verdict::New };
        verdict.report(&change)?;
        deliver_styled(&(diff + "\n")).map(|()| verdict)
    }

    /// Deals with the snapshots whose tests are gone.
    fn sweep(
        &self,
        project: &Project,
        tests: &[String],
        staged: &mut Staged,
    ) -> Checked<Vec<Verdict>> {
        let wanted: HashSet<_> = tests.iter().map(|test| file_of(test)).collect();
        let mut verdicts = Vec::new();
        for file in [project.files("snapshots", ".snap")?, project.files("snapshots", ".snap.new")?]
            .concat()
        {
            let path = project.path(&file);
            if wanted.contains(file.trim_end_matches(".new"))
                || Snapshot::read(&path)?.is_none_or(|it| it.is_foreign())
            {
                continue;
            }
            if file.ends_with(".new") {
                staged.remove(&path)?;
            } else if self.accept {
                staged.remove(&path)?;
                verdicts.push(Verdict::Removed.report(&file)?);
            } else {
                verdicts.push(Verdict::Stale.report(&format!("{file}: its test is gone"))?);
            }
        }
        Ok(verdicts)
    }
}

/// Reports the project's rules that don't pass, and gives how many of them are wrong.
fn test_rules(project: &Project, tests: &[String]) -> Checked<usize> {
    let findings = project.test_rules(tests)?;
    for finding in &findings {
        let word = if finding.is_wrong { Verdict::Failed.word() } else { "untested" };
        deliver(None, &format!("{word:8} {}\n", finding.text))?;
    }
    Ok(findings.iter().filter(|finding| finding.is_wrong).count())
}
