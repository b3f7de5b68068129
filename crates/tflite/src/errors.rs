//! The refusals that many modules share.

use std::fmt::Display;

use tuck_ir::{Cause, Diagnostic, Name, Site};

/// The refusal of a model that breaks the format's own rules.
pub(crate) fn malformed(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("bad-tflite", message)
        .help("check that the file is complete, or convert the model again")
}

/// The refusal of something that the format allows and tuck can't import.
pub(crate) fn limitation(message: String) -> Diagnostic {
    Diagnostic::error("unsupported-op", message).because(Cause::Unsupported)
}

/// The refusal of one feature of an operator or a tensor.
pub(crate) fn unsupported(feature: impl Display) -> Diagnostic {
    limitation(format!("tuck doesn't support {feature}")).help("convert the model without it")
}

/// Says where an error arose: in the operator or tensor `place`, which defines the value `name`.
pub(crate) fn within(error: Diagnostic, place: &str, name: &Name) -> Diagnostic {
    let message = format!("in {place}: {error}");
    Diagnostic { message, ..error }.first_at(Site::Value(name.clone()), "here")
}
