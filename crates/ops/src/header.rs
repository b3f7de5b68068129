//! Checking a call against an op's header, before anything is known of its operands.

use tuck_config::{Arity, AttributeSlot, OpHeader};
use tuck_ir::{Diagnostic, counted, did_you_mean, listed};

use crate::Checked;

/// How an op is called, as in `conv(x, w, bias?)`.
pub(crate) fn usage(header: &OpHeader) -> String {
    let inputs = header.inputs.iter().map(|input| match input.arity {
        Arity::One => input.name.to_string(),
        Arity::Optional => format!("{}?", input.name),
        Arity::Many => format!("{}...", input.name),
    });
    let required = header.attributes.iter().filter(|slot| slot.default.is_none());
    let attributes = required.map(|slot| format!("{}=…", slot.name));
    format!("{}({})", header.name, listed(inputs.chain(attributes)))
}

/// Refuses a call with too few or too many operands.
pub(crate) fn check_arity(header: &OpHeader, given: usize) -> Checked<()> {
    let least = header.inputs.iter().filter(|input| input.arity != Arity::Optional).count();
    let is_variadic = header.inputs.iter().any(|input| input.arity == Arity::Many);
    if given >= least && (is_variadic || given <= header.inputs.len()) {
        return Ok(());
    }
    let message = format!("`{}` can't take {}", header.name, counted(given, "operand"));
    Err(Diagnostic::error("arity", message).help(format!("call it as `{}`", usage(header))))
}

/// The declaration of the attribute that a call names.
pub(crate) fn slot<'a>(header: &'a OpHeader, name: &str) -> Checked<&'a AttributeSlot> {
    header.attributes.iter().find(|slot| &*slot.name == name).ok_or_else(|| {
        let message = format!("`{}` has no attribute `{name}`", header.name);
        let known = header.attributes.iter().map(|slot| &slot.name);
        Diagnostic::error("unknown-attribute", message).help(did_you_mean(name, known))
    })
}
