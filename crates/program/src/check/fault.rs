//! How the checker says what is wrong.

use std::fmt::Display;

use tuck_ir::{Diagnostic, Name};
use tuck_ops::Checked;

/// A fault of the value with this name. `what` is the rest of a sentence that starts with the name.
pub(super) fn fault(name: &Name, what: impl Display) -> Diagnostic {
    Diagnostic::error("unsafe", format!("`{name}` {what}")).at_value(name, "here")
}

/// Gives a [`fault`] unless a condition holds.
pub(super) fn require(condition: bool, name: &Name, otherwise: &str) -> Checked<()> {
    if condition { Ok(()) } else { Err(fault(name, otherwise)) }
}
