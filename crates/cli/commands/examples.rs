//! The examples in each command's help.

use clap::Command;

/// tuck's own help shows the first example of this many commands.
const COMMANDS_IN_MAIN_HELP: usize = 4;

pub(super) struct Example {
    purpose: &'static str,
    /// What follows `tuck` on the command line.
    pub(super) arguments: &'static str,
}

const fn example(purpose: &'static str, arguments: &'static str) -> Example {
    Example { purpose, arguments }
}

pub(super) const EXAMPLES: &[Example] = &[
    example("Plan a model's memory", "compile model.onnx --dim batch=1"),
    example("Split ops until it fits", "compile model.onnx --pipeline smallest --budget 2MiB"),
    example("Draw the memory map", "compile model.onnx --emit html -o map.html"),
    example("Write C for firmware", "compile model.onnx --emit c --const-weights -o out"),
    example("Run it on in/NAME.npy", "run model.onnx --inputs in --outputs out"),
    example(
        "Take 100 steps of training",
        "run model.onnx --pipeline train --inputs batch --outputs out --repeat 100 --save trained",
    ),
    example("Check a plan's answers", "verify model.onnx --pipeline smallest"),
    example("See what holds the peak up", "explain model.onnx"),
    example("See where one tensor lives", "explain model.onnx logits"),
    example("Test the rules of a pass", "check passes/mine.yaml"),
    example("Start a project", "init project"),
    example("Compare it with its snapshots", "test project"),
    example("Take the new snapshots", "test project --accept"),
    example("List the built-in pipelines", "list pipelines"),
    example("List ops, with a pipeline's own", "list ops --pipeline mine.yaml"),
    example("Print a pipeline in full", "show pipeline smallest"),
    example("Print an op's declaration", "show op softmax"),
    example("Print the function for CMake", "show cmake"),
    example("Pack buffers into 1 MiB", "pack buffers.csv --capacity 1048576 -o packed.csv"),
    example("Trade arithmetic for memory", "tradeoff model.onnx"),
    example("Serve the editor that starts it", "lsp"),
    example("Print completions for bash", "completions bash"),
    example("Print completions for zsh", "completions zsh"),
];

/// The command line, with examples at the end of every help.
pub(super) fn with_examples(tuck: Command) -> Command {
    let main_commands = tuck.get_subcommands().take(COMMANDS_IN_MAIN_HELP);
    let main_help = help(main_commands.filter_map(|command| examples_of(command).next()));
    tuck.after_help(main_help).mut_subcommands(|command| {
        let help = help(examples_of(&command));
        command.after_help(help)
    })
}

fn examples_of(command: &Command) -> impl Iterator<Item = &'static Example> {
    let name = command.get_name();
    EXAMPLES.iter().filter(move |example| example.arguments.split(' ').next() == Some(name))
}

fn help(examples: impl Iterator<Item = &'static Example>) -> String {
    let mut help = "Examples:".to_string();
    for Example { purpose, arguments } in examples {
        help += &format!("\n  # {purpose}\n  tuck {arguments}");
    }
    help
}
