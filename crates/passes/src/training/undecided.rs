//! Refusing to train a model that has a number which may or may not be a parameter.

use tuck_config::options::Autodiff;
use tuck_ir::{Diagnostic, Graph, Name, Role, Roles, listed};
use tuck_ops::Checked;

use super::uses::Tracer;
use crate::autodiff::matches;

/// How many of them the message names. The options that it offers name them all.
const NAMED: usize = 3;

/// Refuses the undecided constants that a gradient could reach, unless the options settle them.
pub(super) fn check(
    tracer: &mut Tracer<'_>,
    graph: &Graph,
    roles: &Roles,
    options: &Autodiff,
) -> Checked<()> {
    // A pass may yet choose any result as the loss.
    let uses = tracer.towards(graph, graph.results().map(|output| output.value).collect())?;
    let is_settled = |name: &Name| {
        options.constants.iter().chain(&options.frozen).any(|pattern| matches(pattern, name))
    };
    let undecided: Vec<&Name> = graph
        .iter()
        .filter(|(value, _)| uses[*value].in_arithmetic)
        .map(|(_, node)| &node.name)
        .filter(|name| roles.get(*name) == Some(&Role::Undecided) && !is_settled(name))
        .collect();
    let Some(&first) = undecided.first() else { return Ok(()) };

    let mut names = listed(undecided.iter().take(NAMED).map(|name| format!("`{name}`")));
    if undecided.len() > NAMED {
        names += &format!(" and {} more", undecided.len() - NAMED);
    }
    let message = match undecided.len() {
        1 => format!("the file doesn't show whether {names} is a parameter or a constant"),
        _ => format!("the file doesn't show whether {names} are parameters or constants"),
    };
    let help = format!(
        "to train, add `--set {}`; to leave alone, add `--set {}`",
        setting("autodiff.constants", &options.constants, &undecided),
        setting("autodiff.frozen", &options.frozen, &undecided),
    );
    Err(Diagnostic::error("undecided-parameter", message)
        .at_value(first, "an initializer of one element")
        .help(help))
}

/// The argument of `--set` that adds names to a list, quoted as YAML and then a shell need.
fn setting(option: &str, present: &[String], added: &[&Name]) -> String {
    let is_plain = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_./".contains(letter))
            && !["true", "false", "null"].contains(&&*name.to_ascii_lowercase())
    };
    let names = present.iter().map(String::as_str).chain(added.iter().map(|name| &***name));
    let item = |name: &str| if is_plain(name) { name.to_string() } else { format!("{name:?}") };
    let text = format!("{option}=[{}]", names.clone().map(item).collect::<Vec<_>>().join(","));
    if names.clone().all(is_plain) { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
