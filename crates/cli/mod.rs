//! The command line. It is public only so that the binary and the tests can reach it.
//!
//! | Module | Job |
//! |---|---|
//! | `commands` | One module for each command, with its arguments |
//! | `options`, `session` | The options that commands share, and the database that they work in |
//! | `output`, `staged`, `diff`, `progress` | Printing, writing files safely, diffs, and the spinner |
//! | `npy`, `ports`, `saved` | Tensors in files: inputs, outputs and checkpoints |
//! | `job` | Running replicas as the ranks of MPI |
//! | `problem` | Packing problems as CSV |
//! | `project` | Folders of snapshot tests |
//! | `catalogue`, `reference` | Describing the passes, ops and targets that tuck knows |

mod catalogue;
mod commands;
mod diff;
mod job;
mod npy;
mod options;
mod output;
mod ports;
mod problem;
mod progress;
mod project;
mod reference;
mod saved;
mod session;
mod staged;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::path::Path;
use std::sync::Arc;

pub use commands::command;
pub use diff::Style as DiffStyle;
pub use npy::Npy;
pub use problem::PackingProblem;
pub use progress::{PassRun, ReportingDisk};
pub use project::Project;
use tuck_driver::Database;
use tuck_files::ledger;
use tuck_ir::Diagnostic;

use self::commands::Command;
use self::output::{tell, uses_colour};
use self::session::Session;
use self::staged::unwritable;
pub use crate::support::disk::Disk;
pub use crate::support::render::Renderer;
use crate::support::terminal::escaped;

/// The status of a command that is done.
const SUCCESS: u8 = 0;
/// The status of a refusal. That of bad usage is 2.
const FAILURE: u8 = 1;

/// Runs a command line, whose first word is the program's name, and gives its exit status. The
/// process should then end.
pub fn main(words: &[OsString]) -> u8 {
    survive_file_size_limit();
    let command = match Command::parse(words) {
        Ok(command) => command,
        Err(usage) => return show_usage(&usage, words),
    };
    ledger::start();
    let host = ReportingDisk::new(Disk::default()).with_spinner();
    let mut session = Session::new(Database::new(Arc::new(host)), uses_colour(&io::stderr()));

    panic::set_hook(Box::new(report_panic));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| command.run(&mut session)));
    // The hook has reported a panic already, so nothing is left to show of it.
    let status = match outcome.unwrap_or(Err(Vec::new())) {
        Ok(()) => SUCCESS,
        Err(diagnostics) => {
            // A mapped file that changed is the cause of whatever else went wrong.
            match ledger::check_mapped() {
                Ok(()) => session.show(&diagnostics),
                Err(changed) => session.show(&[changed]),
            }
            FAILURE
        }
    };
    // Freeing a large database takes a noticeable time, and the process is about to end.
    std::mem::forget(session);
    status
}

/// Makes a write past the file size limit fail, so that it is reported, and not end the process.
fn survive_file_size_limit() {
    // SAFETY: ignoring a signal installs no handler.
    #[cfg(unix)]
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };
}

fn report_panic(panic: &PanicHookInfo<'_>) {
    // If a mapped file changed under a reader, the panic is no bug, and `main` reports the change.
    if ledger::check_mapped().is_ok() {
        let bug = Diagnostic::bug(panic);
        tell(format!("  × {bug}\n  help: please report it, with the model and the pipeline\n"));
    }
}

/// Prints the help, the version or a usage error. clap's own way out would succeed even if nothing
/// could be written.
fn show_usage(usage: &clap::Error, words: &[OsString]) -> u8 {
    let status = usage.exit_code() as u8;
    // clap repeats an argument as it was given, and a shell's `*` can give any file's name.
    let needs_escaping = words.iter().any(|argument| {
        let argument = argument.to_string_lossy();
        escaped(&argument) != argument
    });
    if usage.use_stderr() && needs_escaping {
        tell(usage.render());
        return status;
    }
    match usage.print() {
        Err(error) if !usage.use_stderr() && error.kind() != ErrorKind::BrokenPipe => {
            let refusal = unwritable(Path::new("standard output"), &error);
            tell(format!("  × {refusal}\n"));
            FAILURE
        }
        _ => status,
    }
}
