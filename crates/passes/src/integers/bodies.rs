//! Whether an op means the same on narrower types.
//!
//! A body may ask for its operands' types, and compute something else on other ones. `rescale` rounds
//! an `i64` once and an `i32` twice. So it isn't enough that all the values fit.

use tuck_ops::{Checked, Meaning, Oracle, Primitive};

/// One step of a body, apart from its type.
#[derive(PartialEq)]
enum BodyStep {
    Constant(Vec<i128>),
    Op(String),
}

/// Whether two meanings of an op have the same steps, but for their casts.
pub(super) fn compute_alike(oracle: &dyn Oracle, a: &Meaning, b: &Meaning) -> Checked<bool> {
    let is_unchanged = a.op == b.op && a.operands == b.operands;
    Ok(is_unchanged || steps_of(oracle, a)? == steps_of(oracle, b)?)
}

/// It recurses only as deep as ops are defined.
fn steps_of(oracle: &dyn Oracle, meaning: &Meaning) -> Checked<Vec<BodyStep>> {
    if let Some(body) = meaning.body() {
        let mut steps = Vec::new();
        for value in body.values() {
            steps.extend(steps_of(oracle, &*oracle.meaning(body, value)?)?);
        }
        return Ok(steps);
    }
    if let Some(tensor) = meaning.op.constant() {
        let elements = tensor.iter().map(|element| element.as_int()).collect();
        return Ok(vec![BodyStep::Constant(elements)]);
    }
    if meaning.op.is_parameter() || matches!(meaning.primitive(), Some(Primitive::Cast(_))) {
        return Ok(Vec::new());
    }
    Ok(vec![BodyStep::Op(meaning.op.label())])
}
