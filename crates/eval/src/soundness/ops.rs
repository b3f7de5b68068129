//! Checking the definition of an op by finding operands that it takes.

use tuck_config::{Arity, Code, OpDeclaration};
use tuck_ir::{Diagnostic, Name, listed};
use tuck_ops::{Checked, Oracle};

use super::TRIES;
use super::choose::{Chooser, Scale};
use super::search::Search;

/// The pattern of a call with this many operands, in which they and the attributes are variables.
pub(super) fn call_of(op: &OpDeclaration, count: usize) -> Checked<Code> {
    let operands = (0..count).map(|position| format!("x{position}"));
    let attributes = op
        .header
        .attributes
        .iter()
        .map(|slot| format!("{}={}", slot.name, attribute_variable(&slot.name)));
    Code::expression(
        &format!("{}({})", op.header.name, listed(operands.chain(attributes))),
        op.site.clone(),
    )
}

/// The search for instances of such a call.
pub(super) fn search_for<'a>(oracle: &'a dyn Oracle, call: &'a Code) -> Search<'a> {
    Search::new(oracle, call, &[], Chooser::new(0, Scale::Varied, Vec::new()), TRIES / 4)
}

pub(super) fn attribute_variable(attribute: &str) -> Name {
    format!("a_{attribute}").into()
}

/// Refuses an op whose definition is ill-typed for every operand tried. It gives a warning where
/// that is so only for some number of operands, or where nothing was found that meets the op's
/// requirements.
pub fn test_op(oracle: &dyn Oracle, op: &OpDeclaration) -> Checked<Option<Diagnostic>> {
    let (name, inputs) = (&op.header.name, &op.header.inputs);
    let required = inputs.iter().filter(|input| input.arity == Arity::One).count();
    let (mut is_typed, mut fault) = (false, None);
    for count in required..=inputs.len() {
        let call = call_of(op, count)?;
        let mut search = search_for(oracle, &call);
        if search.next().is_some() {
            is_typed = true;
            continue;
        }
        let is_in_definition = |refusal: &Diagnostic| {
            refusal
                .labels
                .first()
                .is_some_and(|label| op.require.iter().all(|it| it.that.site != label.site))
        };
        fault = fault.or(search
            .refusals
            .into_iter()
            .find(is_in_definition)
            .map(|refusal| (count, refusal)));
    }
    match (is_typed, fault) {
        (true, None) => Ok(None),
        (true, Some((count, refusal))) => Ok(Some(Diagnostic {
            severity: tuck_ir::Severity::Warning,
            message: format!(
                "`{name}` is ill-typed on all that was tried with {count} of its inputs\n{refusal}"
            ),
            ..refusal
        })),
        (false, Some((_, refusal))) => Err(Diagnostic {
            code: "bad-op",
            message: format!("`{name}` is ill-typed for every operand that was tried\n{refusal}"),
            ..refusal
        }),
        (false, None) => Ok(Some(
            Diagnostic::warning(
                "untested-op",
                format!("`{name}` is untested: no operands were found that it takes"),
            )
            .at(op.site.field("op"), "here")
            .help("see that its requirements can hold together, and check a program that calls it"),
        )),
    }
}
