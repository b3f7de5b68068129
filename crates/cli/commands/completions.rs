//! `tuck completions`.

use clap::{Args, Command};
use clap_complete::{Shell, generate};
use tuck_driver::Outcome;

use crate::cli::output::deliver;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The shell
    shell: Shell,
}

impl Arguments {
    pub(crate) fn run(&self, mut tuck: Command) -> Outcome<()> {
        let mut script = Vec::new();
        generate(self.shell, &mut tuck, "tuck", &mut script);
        Ok(deliver(&String::from_utf8_lossy(&script))?)
    }
}
