//! Checking the definition of an op by finding operands that it takes.

use std::ops::RangeInclusive;

use tuck_config::{Arity, Code, OpDeclaration};
use tuck_ir::{Diagnostic, Name, Severity, listed};
use tuck_ops::language::names_in;
use tuck_ops::{Checked, Oracle};

use super::choose::{Chooser, Scale};
use super::conditions::conjuncts_of;
use super::search::{Search, TRIES};

/// The numbers of operands that an op can be called with.
pub(super) fn operand_counts(op: &OpDeclaration) -> RangeInclusive<usize> {
    let inputs = &op.header.inputs;
    let required = inputs.iter().filter(|input| input.arity == Arity::One).count();
    required..=inputs.len()
}

/// The pattern of a call with this many operands, in which they and the attributes are variables.
/// Each operand has the name of its input.
pub(super) fn call_of(op: &OpDeclaration, count: usize) -> Checked<Code> {
    let operands = op.header.inputs[..count].iter().map(|input| input.name.to_string());
    let slots = op.header.attributes.iter();
    let attributes = slots.map(|slot| format!("{}={}", slot.name, attribute_variable(&slot.name)));
    let call = format!("{}({})", op.header.name, listed(operands.chain(attributes)));
    Code::expression(&call, op.site.clone())
}

/// The search for instances of such a call. What the op requires of its operands alone guides it.
pub(super) fn search_for<'a>(
    oracle: &'a dyn Oracle,
    op: &OpDeclaration,
    call: &'a Code,
) -> Search<'a> {
    let variables = names_in(&call.tree);
    let mut guides: Vec<Code> = op.require.iter().flat_map(|it| conjuncts_of(&it.that)).collect();
    guides.retain(|guide| names_in(&guide.tree).iter().all(|name| variables.contains(name)));
    let chooser = Chooser::new(0, Scale::Varied, Vec::new());
    Search::new(oracle, std::slice::from_ref(call), &guides, chooser, TRIES / 4)
}

/// The variable that stands for an attribute in [`call_of`].
pub(super) fn attribute_variable(attribute: &str) -> Name {
    format!("attribute_{attribute}").into()
}

/// A type error in an op's definition.
struct DefinitionError {
    operand_count: usize,
    error: Diagnostic,
}

/// Refuses an op whose definition is ill-typed for every operand tried. It gives a warning where
/// that is so only for some number of operands, or where nothing was found that meets the op's
/// requirements.
pub fn test_op(oracle: &dyn Oracle, op: &OpDeclaration) -> Checked<Option<Diagnostic>> {
    let mut was_well_typed = false;
    let mut first_error = None;
    for operand_count in operand_counts(op) {
        let call = call_of(op, operand_count)?;
        let mut search = search_for(oracle, op, &call);
        if search.next().is_some() {
            was_well_typed = true;
        } else if first_error.is_none() {
            let error = search.refusals.into_iter().find(|error| is_in_definition(op, error));
            first_error = error.map(|error| DefinitionError { operand_count, error });
        }
    }

    let name = &op.header.name;
    match first_error {
        None if was_well_typed => Ok(None),
        None => {
            let message = format!("`{name}` is untested: no operands were found that it takes");
            let warning = Diagnostic::warning("untested-op", message)
                .at(op.site.field("op"), "here")
                .help("make sure that its requirements can hold, and check a call to it");
            Ok(Some(warning))
        }
        Some(DefinitionError { operand_count, error }) if was_well_typed => {
            let message = format!(
                "`{name}` is ill-typed in every call that was tried with {operand_count} of its \
                 inputs\n{error}"
            );
            Ok(Some(Diagnostic { severity: Severity::Warning, message, ..error }))
        }
        Some(DefinitionError { error, .. }) => {
            let message =
                format!("`{name}` is ill-typed for every operand that was tried\n{error}");
            Err(Diagnostic { code: "bad-op", message, ..error })
        }
    }
}

/// Whether an error points into the op's definition. One that points at a requirement only says
/// that the operands were unsuitable.
fn is_in_definition(op: &OpDeclaration, error: &Diagnostic) -> bool {
    let Some(label) = error.labels.first() else { return false };
    op.require.iter().all(|requirement| requirement.that.site != label.site)
}
