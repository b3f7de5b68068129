//! The refusals that many modules share.

use std::fmt::Display;

use tuck_ir::{Cause, Diagnostic, Name, Site};

/// The refusal of a model that breaks ONNX's own rules.
pub(crate) fn malformed(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("bad-onnx", message)
        .help("export the model again, and test it with `onnx.checker`")
}

/// The refusal of a node that lacks a required attribute or input of this name.
pub(crate) fn missing(name: &str) -> Diagnostic {
    malformed(format!("it has no `{name}`"))
}

/// The refusal of something that ONNX allows and tuck can't import.
pub(crate) fn limitation(code: &'static str, message: String) -> Diagnostic {
    Diagnostic { cause: Cause::Unsupported, ..Diagnostic::error(code, message) }
}

/// The refusal of one feature of an operator.
pub(crate) fn unsupported(feature: impl Display) -> Diagnostic {
    limitation("unsupported-op", format!("tuck doesn't support {feature}"))
        .help("export the model without it")
}

pub(crate) fn training_mode() -> Diagnostic {
    unsupported("training mode").help("export the model for inference, as after `model.eval()`")
}

/// Says where an error arose: in the node or initializer `place`, which defines the value `name`.
pub(crate) fn within(error: Diagnostic, place: &str, name: &Name) -> Diagnostic {
    let message = format!("in {place}: {error}");
    Diagnostic { message, ..error }.first_at(Site::Value(name.clone()), "here")
}
