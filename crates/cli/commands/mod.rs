//! The commands. The doc comments on them and on their arguments are their help.

mod check;
mod compile;
mod completions;
mod examples;
mod explain;
mod init;
mod list;
mod lsp;
mod pack;
mod run;
mod show;
mod test;
mod tradeoff;
mod verify;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tuck_driver::Outcome;

use super::session::Session;

/// Compiles a tensor graph into a program that runs in the least memory, and proves that program
/// safe.
#[derive(Parser)]
#[command(name = "tuck", version, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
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
    examples::with_examples(Arguments::command())
}

impl Command {
    /// A request for the help or the version is an error too, as clap has it.
    pub(super) fn parse(words: &[OsString]) -> Result<Self, clap::Error> {
        let matches = command().try_get_matches_from(words)?;
        Ok(Arguments::from_arg_matches(&matches)?.command)
    }

    pub(super) fn run(&self, session: &mut Session) -> Outcome<()> {
        match self {
            Self::Compile(arguments) => arguments.run(session),
            Self::Run(arguments) => arguments.run(session),
            Self::Verify(arguments) => arguments.run(session),
            Self::Explain(arguments) => arguments.run(session),
            Self::Check(arguments) => arguments.run(session),
            Self::Init(arguments) => arguments.run(),
            Self::Test(arguments) => arguments.run(),
            Self::List(arguments) => arguments.run(session),
            Self::Show(arguments) => arguments.run(session),
            Self::Pack(arguments) => arguments.run(session),
            Self::Tradeoff(arguments) => arguments.run(session),
            Self::Lsp(arguments) => arguments.run(),
            Self::Completions(arguments) => arguments.run(command()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_and_they_parse() {
        let tuck = command();
        for example in examples::EXAMPLES {
            let words = std::iter::once("tuck").chain(example.arguments.split(' '));
            tuck.clone().try_get_matches_from(words).unwrap();
        }
        for command in tuck.get_subcommands() {
            let help = command.get_after_help().unwrap().to_string();
            assert!(help.contains("\n  tuck "), "{}", command.get_name());
        }
    }
}
