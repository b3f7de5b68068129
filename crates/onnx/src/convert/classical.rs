//! The linear models of `ai.onnx.ml`. Their numbers are attributes, which become constants.

use tuck_ir::{DType, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use crate::conversion::{NodeConversion, vector};
use crate::errors::{malformed, unsupported};

pub(super) fn scaler(cx: &mut NodeConversion) -> Checked<Value> {
    let x = cx.input(0)?;
    let offset = per_feature(cx, "offset", 0.0)?;
    let scale = per_feature(cx, "scale", 1.0)?;
    cx.emit_on("ml_scaler", &[x, offset, scale])
}

/// An attribute that has one number for each feature, or one for all of them.
fn per_feature(cx: &mut NodeConversion, name: &str, default: f64) -> Checked<Value> {
    let numbers = cx.numbers(name)?.unwrap_or_default();
    match numbers[..] {
        [] => cx.scalar(DType::F32, Scalar::Float(default)),
        [only] => cx.scalar(DType::F32, only),
        _ => cx.constant(vector(DType::F32, &numbers)),
    }
}

/// The numbers of a linear model, which gives one score for each target.
struct LinearModel {
    targets: usize,
    /// `[targets, features]`.
    coefficients: Value,
    intercepts: Option<Value>,
}

impl LinearModel {
    fn take(cx: &mut NodeConversion) -> Checked<Self> {
        let features = cx.input_type(0)?.shape.last().copied().unwrap_or(0);
        let numbers = cx.numbers("coefficients")?.unwrap_or_default();
        let count = numbers.len();
        if count == 0 || !count.is_multiple_of(features) {
            return Err(malformed(format!("it has {count} coefficients for {features} features")));
        }
        let targets = count / features;
        let ty = Type::new(DType::F32, [targets, features]);
        let coefficients = cx.constant(Tensor::from_fn(ty, |position| numbers[position]))?;

        let numbers = cx.numbers("intercepts")?.unwrap_or_default();
        let intercepts = match numbers.len() {
            0 => None,
            count if count == targets => Some(cx.constant(vector(DType::F32, &numbers))?),
            count => {
                return Err(malformed(format!(
                    "it has {count} intercepts for {targets} rows of coefficients"
                )));
            }
        };
        Ok(Self { targets, coefficients, intercepts })
    }

    /// Passes `post_transform` on. For a single score, ONNX Runtime and the specification agree
    /// only on `NONE` and on the transform `agreed`.
    fn set_post_transform(&self, cx: &mut NodeConversion, agreed: &str) -> Checked<()> {
        let Some(transform) = cx.text("post_transform")? else { return Ok(()) };
        if self.targets == 1 && !["NONE", agreed].contains(&&*transform) {
            let feature = format!("`{transform}` of a single score, on which runtimes differ");
            let help =
                "set `post_transform` to NONE, and follow the node with the op that you want";
            return Err(unsupported(feature).help(help));
        }
        cx.set("post_transform", &*transform);
        Ok(())
    }
}

pub(super) fn regressor(cx: &mut NodeConversion) -> Checked<Value> {
    let model = LinearModel::take(cx)?;
    let targets = cx.int("targets")?.unwrap_or(1);
    if usize::try_from(targets) != Ok(model.targets) {
        let rows = model.targets;
        return Err(malformed(format!(
            "`targets` is {targets}, but it has coefficients for {rows}"
        )));
    }
    model.set_post_transform(cx, "PROBIT")?;
    let mut operands = vec![cx.input(0)?, model.coefficients];
    operands.extend(model.intercepts);
    cx.emit_on("ml_linear_regressor", &operands)
}

/// The outputs are each sample's label, and its scores.
pub(super) fn classifier(cx: &mut NodeConversion) -> Checked<Value> {
    if cx.texts("classlabels_strings")?.is_some_and(|labels| !labels.is_empty()) {
        return Err(unsupported("strings as class labels").help(
            "fit the model on integers, as scikit-learn's `LabelEncoder` gives, and convert that",
        ));
    }
    // This says how the model was fitted. `post_transform` says all that follows from that.
    cx.ignore(&["multi_class"]);
    let labels = cx.ints("classlabels_ints")?.unwrap_or_default();
    let labels: Vec<Scalar> = labels.into_iter().map(|label| Scalar::Int(label.into())).collect();
    let labels = cx.constant(vector(DType::I64, &labels))?;
    let model = LinearModel::take(cx)?;
    model.set_post_transform(cx, "LOGISTIC")?;
    let mut operands = vec![cx.input(0)?, labels, model.coefficients];
    operands.extend(model.intercepts);
    cx.select_result();
    cx.emit_on("ml_linear_classifier", &operands)
}
