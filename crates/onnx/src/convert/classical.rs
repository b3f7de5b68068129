//! The linear models of `ai.onnx.ml`, whose numbers are attributes. They become constants.

use tuck_ir::{DType, Diagnostic, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use crate::call::{Call, unsupported};
use crate::malformed;

/// A constant of these numbers, of which there are as many as the shape holds.
fn floats(call: &mut Call, numbers: &[Scalar], shape: &[usize]) -> Checked<Value> {
    let ty = Type::new(DType::F32, shape.to_vec());
    call.constant(Tensor::from_fn(ty, |position| numbers[position]))
}

pub(super) fn scaler(call: &mut Call) -> Checked<Value> {
    let mut operands = vec![call.input(0)?];
    for (name, neutral) in [("offset", 0.0), ("scale", 1.0)] {
        let numbers = call.numbers(name)?.unwrap_or_default();
        operands.push(match numbers[..] {
            [] => call.scalar(DType::F32, Scalar::Float(neutral))?,
            [only] => call.scalar(DType::F32, only)?,
            _ => floats(call, &numbers, &[numbers.len()])?,
        });
    }
    call.forward("ml_scaler", &operands)
}

/// The coefficients as `[targets, features]`, and then any intercepts.
fn weights(call: &mut Call) -> Checked<Vec<Value>> {
    let features = call.input_type(0)?.shape.last().copied().unwrap_or(0);
    let coefficients = call.numbers("coefficients")?.unwrap_or_default();
    let count = coefficients.len();
    if count == 0 || !count.is_multiple_of(features) {
        return Err(malformed(format!("it has {count} coefficients for {features} features")));
    }
    let targets = count / features;
    let mut weights = vec![floats(call, &coefficients, &[targets, features])?];
    let intercepts = call.numbers("intercepts")?.unwrap_or_default();
    match intercepts.len() {
        0 => {}
        given if given == targets => weights.push(floats(call, &intercepts, &[targets])?),
        given => {
            return Err(malformed(format!(
                "it has {given} intercepts for {targets} rows of coefficients"
            )));
        }
    }
    Ok(weights)
}

/// Passes `post_transform` on. Of a lone score, ONNX Runtime and the specification agree only on
/// `NONE` and on `agreed`.
fn post_transform(call: &mut Call, targets: usize, agreed: &str) -> Checked<()> {
    let Some(transform) = call.text("post_transform")? else { return Ok(()) };
    if targets == 1 && !["NONE", agreed].contains(&&*transform) {
        let what = format!("`{transform}` of a single score, on which runtimes differ");
        return Err(unsupported(what)
            .help("set `post_transform` to NONE, and follow the node with the op that you want"));
    }
    call.set("post_transform", &*transform);
    Ok(())
}

pub(super) fn regressor(call: &mut Call) -> Checked<Value> {
    let weights = weights(call)?;
    let rows = call.ty(weights[0]).shape[0];
    let targets = call.int("targets")?.unwrap_or(1);
    if usize::try_from(targets) != Ok(rows) {
        return Err(malformed(format!(
            "`targets` is {targets}, but it has coefficients for {rows}"
        )));
    }
    post_transform(call, rows, "PROBIT")?;
    let operands = [vec![call.input(0)?], weights].concat();
    call.forward("ml_linear_regressor", &operands)
}

fn string_labels() -> Diagnostic {
    unsupported("strings as class labels")
        .help("fit the model on integers, as scikit-learn's `LabelEncoder` gives, and convert that")
}

/// The results are each sample's label, and its scores.
pub(super) fn classifier(call: &mut Call) -> Checked<Value> {
    if call.texts("classlabels_strings")?.is_some_and(|labels| !labels.is_empty()) {
        return Err(string_labels());
    }
    // This says how the model was fitted. `post_transform` says all that follows from that.
    call.ignore(&["multi_class"]);
    let labels = call.ints("classlabels_ints")?.unwrap_or_default();
    let ty = Type::new(DType::I64, [labels.len()]);
    let labels = call.constant(Tensor::from_fn(ty, |at| Scalar::Int(labels[at].into())))?;
    let weights = weights(call)?;
    let rows = call.ty(weights[0]).shape[0];
    post_transform(call, rows, "LOGISTIC")?;
    let operands = [vec![call.input(0)?, labels], weights].concat();
    let result = call.result();
    call.set("result", result);
    call.forward("ml_linear_classifier", &operands)
}
