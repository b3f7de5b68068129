//! The command line. It is public only so that the binary and the tests can reach it.

use std::io::{ErrorKind, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use indicatif::ProgressBar;
use tuck_driver::Database;
use tuck_files::ledger;
use tuck_ir::Diagnostic;

use crate::commands::{
    Session, check, compile, completions, explain, init, list, lsp, pack, run, show, test,
    tradeoff, verify,
};
pub use crate::disk::Disk;
pub use crate::npy::Npy;
use crate::output::tell;
pub use crate::problem::Problem;
pub use crate::project::Project;
pub use crate::render::Renderer;
use crate::staged::unwritable;
use crate::terminal::escaped;

/// Compiles a tensor graph into a program that runs in the least memory, and proves that program
/// safe.
#[derive(Parser)]
#[command(name = "tuck", version, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Plan a model's memory, and print the plan
    Compile(compile::Arguments),
    /// Run a model on `.npy` inputs
    Run(run::Arguments),
    /// Compare the lowered program with the reference evaluator
    Verify(verify::Arguments),
    /// Say why the peak is what it is, or where one tensor lives and why
    Explain(explain::Arguments),
    /// Check YAML files and programs, and test rules for soundness
    Check(check::Arguments),
    /// Write a small project to start from
    Init(init::Arguments),
    /// Lower a project's programs, and compare them with their snapshots
    Test(test::Arguments),
    /// List the passes, ops, pipelines or targets
    List(list::Arguments),
    /// Print a pipeline fully expanded, a pass, an op, a target or a schema
    Show(show::Arguments),
    /// Give offsets to the buffers of a CSV file
    Pack(pack::Arguments),
    /// Print what each smaller arena costs in arithmetic and steps, through the pipeline `smallest`
    Tradeoff(tradeoff::Arguments),
    /// Serve an editor, through the Language Server Protocol on standard input and output
    Lsp(lsp::Arguments),
    /// Print a script that completes tuck's commands in a shell
    Completions(completions::Arguments),
}

/// The commands and their options.
pub fn command() -> clap::Command {
    crate::examples::with_examples(Arguments::command())
}

/// Runs the command that the process was given. The status is 0 when done, 1 on a refusal and 2 on
/// bad usage.
pub fn main() -> ExitCode {
    // SAFETY: no handler is installed. A write past the file size limit then fails, and is
    // reported.
    #[cfg(unix)]
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };
    let command =
        match command().try_get_matches().and_then(|matches| Arguments::from_arg_matches(&matches))
        {
            Ok(arguments) => arguments.command,
            Err(usage) => return show_usage(&usage),
        };
    ledger::start();
    let mut session = Session::new(
        Database::new(Arc::new(Disk {
            spinner: Some(ProgressBar::new_spinner()),
            ..Disk::default()
        })),
        uses_colour(&std::io::stderr()),
    );
    std::panic::set_hook(Box::new(|panic| {
        if ledger::check_mapped().is_err() {
            return;
        }
        tell(format_args!(
            "  × {}\n  help: please report it, with the model and the pipeline\n",
            Diagnostic::bug(panic)
        ))
    }));
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| match &command {
        Command::Compile(arguments) => arguments.run(&mut session),
        Command::Run(arguments) => arguments.run(&mut session),
        Command::Verify(arguments) => arguments.run(&mut session),
        Command::Explain(arguments) => arguments.run(&mut session),
        Command::Check(arguments) => arguments.run(&mut session),
        Command::Init(arguments) => arguments.run(&mut session),
        Command::Test(arguments) => arguments.run(&mut session),
        Command::List(arguments) => arguments.run(&mut session),
        Command::Show(arguments) => arguments.run(&mut session),
        Command::Pack(arguments) => arguments.run(&mut session),
        Command::Tradeoff(arguments) => arguments.run(&mut session),
        Command::Lsp(arguments) => arguments.run(),
        Command::Completions(arguments) => arguments.run(),
    }));
    let status = match outcome {
        Ok(Ok(())) => ExitCode::SUCCESS,
        failure => {
            // A mapped file that changed is the cause of whatever else went wrong.
            match (ledger::check_mapped(), failure) {
                (Err(changed), _) => session.show(&[changed]),
                (Ok(()), Ok(Err(diagnostics))) => session.show(&diagnostics),
                (Ok(()), _) => {}
            }
            ExitCode::FAILURE
        }
    };
    // Freeing a large database takes a noticeable time, and the process is about to end.
    std::mem::forget(session);
    status
}

/// Prints the help, the version or a usage error. clap's own way out would succeed even if nothing
/// could be written.
fn show_usage(usage: &clap::Error) -> ExitCode {
    // clap repeats an argument as it was given, and a shell's `*` can give any file's name.
    let is_plain = |argument: &str| escaped(argument) == argument;
    if usage.use_stderr() && !std::env::args_os().all(|it| is_plain(&it.to_string_lossy())) {
        tell(usage.render());
        return ExitCode::from(usage.exit_code() as u8);
    }
    match usage.print() {
        Err(error) if !usage.use_stderr() && error.kind() != ErrorKind::BrokenPipe => {
            tell(format_args!(
                "  × {}\n",
                unwritable(Path::new("standard output"), &error).message
            ));
            ExitCode::FAILURE
        }
        _ => ExitCode::from(usage.exit_code() as u8),
    }
}

pub(crate) fn uses_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty())
}
