//! The examples in each command's help.

use clap::Command;

/// What each example does, and its arguments. The first of each command is shown in tuck's own help
/// too.
const EXAMPLES: [(&str, &str); 22] = [
    ("Plan a model's memory", "compile model.onnx --dim batch=1"),
    ("Split ops until it fits", "compile model.onnx --pipeline smallest --budget 2MiB"),
    ("Draw the memory map", "compile model.onnx --emit html -o map.html"),
    ("Write C for firmware", "compile model.onnx --emit c --const-weights -o out"),
    ("Run it on in/NAME.npy", "run model.onnx --inputs in --outputs out"),
    (
        "Take 100 steps of training",
        "run model.onnx --pipeline train --inputs batch --outputs out --repeat 100 --save trained",
    ),
    ("Check a plan's answers", "verify model.onnx --pipeline smallest"),
    ("See what holds the peak up", "explain model.onnx"),
    ("See where one tensor lives", "explain model.onnx logits"),
    ("Test the rules of a pass", "check passes/mine.yaml"),
    ("Start a project", "init project"),
    ("Compare it with its snapshots", "test project"),
    ("Take the new snapshots", "test project --accept"),
    ("List the built-in pipelines", "list pipelines"),
    ("List ops, with a pipeline's own", "list ops --pipeline mine.yaml"),
    ("Print a pipeline in full", "show pipeline smallest"),
    ("Print an op's declaration", "show op softmax"),
    ("Pack buffers into 1 MiB", "pack buffers.csv --capacity 1048576 -o packed.csv"),
    ("Trade arithmetic for memory", "tradeoff model.onnx"),
    ("Serve the editor that starts it", "lsp"),
    ("Print completions for bash", "completions bash"),
    ("Print completions for zsh", "completions zsh"),
];
/// How many commands have an example in tuck's own help.
const FOREMOST: usize = 4;

/// The command line, with examples at the end of every help.
pub(crate) fn with_examples(tuck: Command) -> Command {
    let of = |command: &Command| -> Vec<_> {
        EXAMPLES
            .iter()
            .filter(|(_, line)| line.split(' ').next() == Some(command.get_name()))
            .collect()
    };
    let help = |examples: Vec<&(&str, &str)>| {
        examples.iter().fold("Examples:".to_string(), |help, (what, line)| {
            format!("{help}\n  # {what}\n  tuck {line}")
        })
    };
    let foremost = tuck.get_subcommands().take(FOREMOST).map(|command| of(command)[0]).collect();
    tuck.after_help(help(foremost)).mut_subcommands(|command| {
        let examples = of(&command);
        command.after_help(help(examples))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_and_they_parse() {
        let tuck = crate::cli::command();
        for (_, line) in EXAMPLES {
            tuck.clone().try_get_matches_from(["tuck"].into_iter().chain(line.split(' '))).unwrap();
        }
        for command in tuck.get_subcommands() {
            assert!(
                command.get_after_help().unwrap().to_string().contains("\n  tuck "),
                "{}",
                command.get_name()
            );
        }
    }
}
