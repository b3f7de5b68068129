//! `tuck lsp`.

use std::sync::Arc;

use clap::Args;
use tuck_driver::Outcome;
use tuck_ir::Diagnostic;
use tuck_lsp::Ending;

use crate::support::disk::Disk;

#[derive(Args)]
pub(crate) struct Arguments {
    /// Use standard input and output. There is no other way, but some editors always say so
    #[arg(long)]
    stdio: bool,
}

impl Arguments {
    pub(crate) fn run(&self) -> Outcome<()> {
        match tuck_lsp::serve(Arc::new(Disk::edited())) {
            Ending::Orderly => Ok(()),
            Ending::Abrupt => {
                let message = "the editor said `exit` without `shutdown` before it";
                Err(Diagnostic::error("protocol", message).into())
            }
        }
    }
}
