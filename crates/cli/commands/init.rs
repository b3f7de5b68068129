//! `tuck init`.

use std::path::PathBuf;

use clap::Args;
use tuck_driver::Outcome;
use tuck_ir::Diagnostic;

use super::Session;
use crate::output::deliver;
use crate::project::Project;
use crate::project::snapshot::{Snapshot, file_of};
use crate::staged::Staged;

macro_rules! templates {
    ($($file:literal),*) => { &[$(($file, include_str!(concat!("../project/template/", $file)))),*] };
}

const SOURCES: &[(&str, &str)] = templates![
    "pipelines/main.yaml",
    "passes/algebra.yaml",
    "tests/negation.tuck",
    "tests/residual.tuck"
];

/// Files for other tools. A folder that has its own keeps them.
const SUPPORT: &[(&str, &str)] = &[
    ("Cargo.toml", include_str!("../project/template/manifest.toml")),
    (".gitignore", "*.snap.new\n/Cargo.lock\n"),
];

#[derive(Args)]
pub(crate) struct Arguments {
    /// The folder to write to. No file in it is ever overwritten
    dir: PathBuf,
}

impl Arguments {
    pub(crate) fn run(&self, _: &mut Session) -> Outcome<()> {
        let mut project = Project::new(&self.dir);
        SOURCES.iter().for_each(|(file, text)| project.set_file(file, text));
        let exists = |file: &str| project.path(file).symlink_metadata().is_ok();
        let tests = || SOURCES.iter().map(|source| source.0).filter(|file| file.ends_with(".tuck"));
        let mut needed =
            SOURCES.iter().map(|source| source.0.to_string()).chain(tests().map(file_of));
        if let Some(file) = needed.find(|file| exists(file)) {
            let message = format!("`{}` is there already", project.path(&file).display());
            return Err(Diagnostic::error("exists", message)
                .help("choose another folder; nothing was written")
                .into());
        }
        let (mut staged, mut written) = (Staged::default(), Vec::new());
        for (file, text) in SOURCES.iter().chain(SUPPORT).filter(|(file, _)| !exists(file)) {
            staged.add(&project.path(file), |to| to.write_all(text.as_bytes()))?;
            written.push(file.to_string());
        }
        // The snapshots are made here, not shipped, so that they are always this version's.
        for test in tests() {
            let snapshot = Snapshot::new(test, project.lower(test).map_err(Diagnostic::bug)?);
            staged.add(&project.path(&file_of(test)), |to| {
                to.write_all(snapshot.contents().as_bytes())
            })?;
            written.push(file_of(test));
        }
        staged.commit()?;
        let list: String = written.iter().map(|file| format!("  {file}\n")).collect();
        Ok(deliver(
            None,
            &format!("Wrote a project in {}:\n{list}Run `tuck test` there.\n", self.dir.display()),
        )?)
    }
}
