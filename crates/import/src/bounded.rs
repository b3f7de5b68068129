//! The refusal of a model that a bounded dimension makes impossible to plan, and the advice for it.

use std::collections::BTreeSet;
use std::fmt;

use tuck_ir::{Cause, Diagnostic, Dimension, Type, listed};
use tuck_ops::{BOUND, option_text};

/// The refusal of a `subject`, such as "the number of steps", that these dimensions decide.
pub fn needs_static_size(
    subject: impl fmt::Display,
    dimensions: &BTreeSet<Dimension>,
) -> Diagnostic {
    let message = format!(
        "{subject} depends on {}, and tuck can't make one plan for all its values",
        described(dimensions)
    );
    bound_refusal(message).help(advice_to_size(dimensions))
}

/// The refusal of an op on these operands. If two of their dimensions have the same range, the user
/// most likely meant them to be one, and its help says how.
pub fn with_advice_to_tie(mut error: Diagnostic, operands: &[Type]) -> Diagnostic {
    let dimensions: BTreeSet<Dimension> = operands.iter().flat_map(Type::dimensions).collect();
    let pairs = dimensions.iter().flat_map(|a| dimensions.iter().map(move |b| (a, b)));
    let twins = pairs.filter(|(a, b)| a.name < b.name && a.low == b.low && a.high == b.high);
    // Two axes of one operand, such as its height and width, are the less likely to have clashed.
    let share_an_operand = |(a, b): &(&Dimension, &Dimension)| {
        operands.iter().map(Type::dimensions).any(|own| own.contains(*a) && own.contains(*b))
    };
    if let Some((a, b)) = twins.min_by_key(share_an_operand)
        && operands.len() > 1
        && let Some(help) = &mut error.help
    {
        let option = option_text("--dim", &format!("{}={}", b.name, a.name));
        *help += &format!("; or if `{}` is always `{}`, use `{option}`", b.name, a.name);
    }
    error
}

pub(crate) fn bound_refusal(message: String) -> Diagnostic {
    Diagnostic { cause: Cause::Unsupported, ..Diagnostic::error(BOUND, message) }
}

/// As in "the bounded dimension `n`".
pub(crate) fn described(dimensions: &BTreeSet<Dimension>) -> String {
    let names = listed(dimensions.iter().map(|dimension| format!("`{}`", dimension.name)));
    let plural = if dimensions.len() == 1 { "" } else { "s" };
    format!("the bounded dimension{plural} {names}")
}

pub(crate) fn advice_to_size(dimensions: &BTreeSet<Dimension>) -> String {
    let option = |it: &Dimension| option_text("--dim", &format!("{}={}", it.name, it.high));
    let options: Vec<String> = dimensions.iter().map(option).collect();
    format!("compile for one size, as with `{}`", options.join(" "))
}
