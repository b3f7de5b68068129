//! `tuck completions`.

use clap::Args;
use clap_complete::{Shell, generate};
use tuck_driver::Outcome;

use crate::output::deliver;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The shell
    shell: Shell,
}

impl Arguments {
    pub(crate) fn run(&self) -> Outcome<()> {
        let mut script = Vec::new();
        generate(self.shell, &mut crate::cli::command(), "tuck", &mut script);
        Ok(deliver(None, &String::from_utf8_lossy(&script))?)
    }
}
