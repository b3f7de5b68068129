//! Refusing to train a model with a number that may or may not be a parameter.
//!
//! An exporter stores a learnt scalar just as it stores a constant such as an epsilon. A wrong
//! guess would silently train the wrong model, so the user must say which it is.

use tuck_config::options::Autodiff;
use tuck_ir::{Diagnostic, Graph, Name, Role, Roles, listed};
use tuck_ops::Checked;

use super::uses::UseTracer;
use crate::pattern::matches_any;

/// How many of them the message names. The options that its help offers name them all.
const MAX_NAMED: usize = 3;

/// Refuses the undecided constants that a gradient could reach, unless the options settle them.
pub(super) fn check(
    tracer: &mut UseTracer<'_>,
    graph: &Graph,
    roles: &Roles,
    options: &Autodiff,
) -> Checked<()> {
    // A pass may yet choose any result as the loss.
    let results: Vec<_> = graph.results().map(|output| output.value).collect();
    let uses = tracer.towards(graph, &results)?;

    let mut undecided = Vec::new();
    for (value, node) in graph.iter() {
        let name = &node.name;
        if uses[value].in_arithmetic
            && roles.get(name) == Some(&Role::Undecided)
            && !matches_any(&options.constants, name)
            && !matches_any(&options.frozen, name)
        {
            undecided.push(name);
        }
    }
    if undecided.is_empty() { Ok(()) } else { Err(refusal(&undecided, options)) }
}

fn refusal(undecided: &[&Name], options: &Autodiff) -> Diagnostic {
    let mut names = listed(undecided.iter().take(MAX_NAMED).map(|name| format!("`{name}`")));
    if undecided.len() > MAX_NAMED {
        names += &format!(" and {} more", undecided.len() - MAX_NAMED);
    }
    let message = match undecided.len() {
        1 => format!("the file doesn't show whether {names} is a parameter or a constant"),
        _ => format!("the file doesn't show whether {names} are parameters or constants"),
    };
    let help = format!(
        "to train, add `--set {}`; to leave alone, add `--set {}`",
        setting("autodiff.constants", &options.constants, undecided),
        setting("autodiff.frozen", &options.frozen, undecided),
    );
    Diagnostic::error("undecided-parameter", message)
        .at_value(undecided[0], "an initializer of one element")
        .help(help)
}

/// The argument of `--set` that adds names to a list. It is quoted for YAML, and then for a shell.
fn setting(option: &str, present: &[String], added: &[&Name]) -> String {
    let mut names: Vec<&str> = present.iter().map(String::as_str).collect();
    names.extend(added.iter().map(|&name| &**name));

    let for_yaml =
        |&name: &&str| if needs_quotes(name) { format!("{name:?}") } else { name.to_string() };
    let items: Vec<String> = names.iter().map(for_yaml).collect();
    let text = format!("{option}=[{}]", items.join(","));
    if names.into_iter().any(needs_quotes) {
        format!("'{}'", text.replace('\'', r"'\''"))
    } else {
        text
    }
}

/// Whether YAML or a shell might read this as anything but plain text.
fn needs_quotes(name: &str) -> bool {
    let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_./".contains(letter));
    let is_keyword = ["true", "false", "null"].iter().any(|word| name.eq_ignore_ascii_case(word));
    !is_word || is_keyword
}
