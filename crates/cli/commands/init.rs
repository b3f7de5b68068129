//! `tuck init`.

use std::path::PathBuf;

use clap::Args;
use tuck_driver::Outcome;
use tuck_ir::Diagnostic;

use crate::cli::output::deliver;
use crate::cli::project::Project;
use crate::cli::project::snapshot::{self, Snapshot};
use crate::cli::staged::Staged;

struct Template {
    file: &'static str,
    text: &'static str,
}

macro_rules! template {
    ($file:literal) => {
        Template { file: $file, text: include_str!(concat!("../project/template/", $file)) }
    };
}

const SOURCES: &[Template] = &[
    template!("pipelines/main.yaml"),
    template!("passes/algebra.yaml"),
    template!("tests/negation.tuck"),
    template!("tests/residual.tuck"),
];

/// Files for other tools. A folder that has its own keeps them.
const SUPPORT: &[Template] = &[
    Template { file: "Cargo.toml", text: include_str!("../project/template/manifest.toml") },
    Template { file: ".gitignore", text: "*.snap.new\n/Cargo.lock\n" },
];

#[derive(Args)]
pub(crate) struct Arguments {
    /// The folder to write to. No file in it is ever overwritten
    dir: PathBuf,
}

impl Arguments {
    pub(crate) fn run(&self) -> Outcome<()> {
        let mut project = Project::new(&self.dir);
        for source in SOURCES {
            project.set_file(source.file, source.text);
        }
        // A broken link counts too, since writing would replace it.
        let exists = |file: &str| project.path(file).symlink_metadata().is_ok();
        let sources = SOURCES.iter().map(|source| source.file);
        let tests: Vec<&str> = sources.clone().filter(|file| file.ends_with(".tuck")).collect();

        let snapshots = tests.iter().map(|test| snapshot::file_of(test));
        if let Some(file) = sources.map(String::from).chain(snapshots).find(|file| exists(file)) {
            let message = format!("`{}` is there already", project.path(&file).display());
            let help = "choose another folder; nothing was written";
            return Err(Diagnostic::error("exists", message).help(help).into());
        }

        let mut staged = Staged::default();
        let mut report = format!("Wrote a project in {}:\n", self.dir.display());
        let mut write = |file: &str, text: &str| {
            report += &format!("  {file}\n");
            staged.add_text(&project.path(file), text)
        };
        for template in SOURCES.iter().chain(SUPPORT) {
            if !exists(template.file) {
                write(template.file, template.text)?;
            }
        }
        // The snapshots are made here, not shipped, so that they are always this version's.
        for test in tests {
            let lowered = project.lower(test).map_err(Diagnostic::bug)?;
            write(&snapshot::file_of(test), &Snapshot::new(test, lowered).contents())?;
        }
        staged.commit()?;
        report += "Run `tuck test` there.\n";
        Ok(deliver(&report)?)
    }
}
