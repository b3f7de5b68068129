//! `tuck check`.

use clap::Args;
use tuck_driver::Outcome;
use tuck_ir::Diagnostic;

use super::Session;

#[derive(Args)]
pub(crate) struct Arguments {}

impl Arguments {
    pub(crate) fn run(&self, _: &mut Session) -> Outcome<()> {
        Err(Diagnostic::error("unsupported", "`tuck check` is not written yet").into())
    }
}
