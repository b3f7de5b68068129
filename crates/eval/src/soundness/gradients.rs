//! Testing the gradient that an op declares against finite differences.

use tuck_config::{InputGradient, OpDeclaration};
use tuck_ir::{Attr, DType, Diagnostic, Name, Op, Scalar, Site, Tensor, Type};
use tuck_ops::{Backward, Builder, Checked, Gradient, Oracle, prune};

use super::arithmetic::first_opaque;
use super::choose::{Chooser, Scale};
use super::instance::{Binding, Instance, abridged};
use super::ops::{attribute_variable, call_of, operand_counts, search_for};
use super::values::{Filler, Values};
use crate::evaluate::apply;
use crate::replicas::evaluate;
use crate::slope::{Slopes, compare_slopes};

/// How many instances are tested for each number of operands.
const INSTANCES: usize = 24;
/// The most elements in the operands of an instance. Each costs two evaluations.
const MAX_ELEMENTS: usize = 96;

/// Refuses an op whose declared gradient is ill-typed, or differs from finite differences. It gives
/// a warning where an input's gradient could not be compared.
pub fn test_gradient(oracle: &dyn Oracle, op: &OpDeclaration) -> Checked<Option<Diagnostic>> {
    if op.gradient.inputs.is_empty() {
        return Ok(None);
    }
    let mut untested: Vec<&InputGradient> = op.gradient.inputs.iter().collect();
    for count in operand_counts(op) {
        let call = call_of(op, count)?;
        let mut chooser = Chooser::new(0, Scale::Varied, Vec::new());
        let small = search_for(oracle, op, &call).filter(|it| it.elements() <= MAX_ELEMENTS);
        let cases = small.enumerate().filter_map(|(round, instance)| {
            // Positive operands are the only ones on which roots and logarithms have slopes.
            let values = if round % 2 == 0 { Values::Fractions } else { Values::Positive };
            GradientCase::new(oracle, op, &instance, &mut chooser, values)
        });
        for case in cases.take(INSTANCES) {
            for declared in op.gradient.inputs.iter().filter(|declared| declared.input < count) {
                match case.compare(oracle, declared.input) {
                    // The gradient calls the op, which refuses these attributes in its own words.
                    Err(error) if breaks_a_requirement(op, &error) => {}
                    Err(error) => return Err(error),
                    Ok(Slopes::Agree(0)) => {}
                    Ok(Slopes::Agree(_)) => untested.retain(|it| it.input != declared.input),
                    Ok(slopes) => return Err(wrong_gradient(op, declared, slopes, &case)),
                }
            }
        }
    }
    Ok(untested.first().map(|declared| untested_gradient(op, declared)))
}

fn breaks_a_requirement(op: &OpDeclaration, error: &Diagnostic) -> bool {
    let is_requirement = |site: &Site| op.require.iter().any(|it| it.that.site == *site);
    error.labels.iter().any(|label| is_requirement(&label.site))
}

fn wrong_gradient(
    op: &OpDeclaration,
    declared: &InputGradient,
    slopes: Slopes,
    case: &GradientCase,
) -> Diagnostic {
    let name = &op.header.name;
    let input = &op.header.inputs[declared.input].name;
    let case = case.describe(op);
    let message = format!("the gradient of `{name}` for `{input}` is wrong: {slopes}\n{case}");
    Diagnostic::error("wrong-gradient", message)
        .at(declared.code.site.clone(), "declared here")
        .help("correct it, or remove it so that it follows from the body")
}

fn untested_gradient(op: &OpDeclaration, declared: &InputGradient) -> Diagnostic {
    let name = &op.header.name;
    let input = &op.header.inputs[declared.input].name;
    let message = format!("the gradient of `{name}` for `{input}` is untested");
    Diagnostic::warning("untested-gradient", message)
        .at(declared.code.site.clone(), "declared here")
        .help("finite differences need a `body`, and small float operands on which it is smooth")
}

/// An op with its operands, and a gradient for its result.
struct GradientCase {
    op: Op,
    operands: Vec<Tensor>,
    upstream: Tensor,
}

impl GradientCase {
    /// The instance with new floats, in the widest type that the op takes.
    fn new(
        oracle: &dyn Oracle,
        declaration: &OpDeclaration,
        instance: &Instance,
        chooser: &mut Chooser,
        values: Values,
    ) -> Option<Self> {
        let attribute = |name: &Name| -> Option<Attr> {
            match instance.get(&attribute_variable(name))? {
                Binding::Attr(value) => Some(value.clone()),
                _ => None,
            }
        };
        let slots = declaration.header.attributes.iter();
        let attributes = slots.filter_map(|slot| Some((&*slot.name, attribute(&slot.name)?)));
        let op = Op::named(&declaration.header.name, attributes);

        let mut filler = Filler::new(chooser);
        for dtype in [DType::F64, DType::F32] {
            let mut operands = Vec::new();
            for operand in instance.operands() {
                let ty = operand.tensor.ty();
                operands.push(if ty.dtype.is_float() {
                    filler.tensor(&ty.with_dtype(dtype), values)
                } else {
                    operand.tensor.clone()
                });
            }
            let types: Vec<Type> = operands.iter().map(|operand| operand.ty().clone()).collect();
            let Ok(meaning) = oracle.shape(&op, &types) else { continue };
            if meaning.result.dtype == dtype && apply(oracle, &op, &operands).is_ok() {
                let upstream = filler.tensor(&meaning.result, Values::Fractions);
                return Some(Self { op: meaning.op.clone(), operands, upstream });
            }
        }
        None
    }

    /// Compares the declared gradient of one operand with finite differences.
    fn compare(&self, oracle: &dyn Oracle, position: usize) -> Checked<Slopes> {
        let point = &self.operands[position];
        if !point.ty().dtype.is_float() {
            return Ok(Slopes::Agree(0));
        }
        let Some(claimed) = self.declared_gradient(oracle, position)? else {
            return Ok(Slopes::Agree(0));
        };
        // The gradient is that of the result's dot product with `upstream`.
        compare_slopes(&claimed, point, &|moved| {
            let mut operands = self.operands.clone();
            operands[position] = moved.clone();
            let result = apply(oracle, &self.op, &operands)?;
            Ok(result.iter().zip(self.upstream.iter()).map(|(a, b)| a.as_f64() * b.as_f64()).sum())
        })
    }

    /// The value of an operand's declared gradient, if there is one that can be computed.
    fn declared_gradient(&self, oracle: &dyn Oracle, position: usize) -> Checked<Option<Tensor>> {
        let mut builder = Builder::new(oracle);
        let operands = self.operands.iter().map(|tensor| builder.add(&tensor.clone().into(), &[]));
        let operands = operands.collect::<Checked<Vec<_>>>()?;
        let result = builder.add(&self.op, &operands)?;
        let gradient = builder.add(&self.upstream.clone().into(), &[])?;
        let meaning = oracle.meaning(builder.graph(), result)?;
        let backward = Backward { meaning: &meaning, operands: &operands, result, gradient };
        match backward.declared(&mut builder, position)? {
            Gradient::Value(value) => {
                let graph = builder.finish([("gradient".into(), value)]);
                if first_opaque(oracle, &prune(oracle, &graph).graph).is_some() {
                    return Ok(None);
                }
                let mut parameter = |_: &_| Err(Diagnostic::bug("a case has no parameters"));
                Ok(Some(evaluate(oracle, &graph, &mut parameter)?.swap_remove(0)))
            }
            Gradient::Zero => {
                let ty = self.operands[position].ty().clone();
                Ok(Some(Tensor::from_fn(ty, |_| Scalar::Float(0.0))))
            }
            Gradient::Undeclared => Ok(None),
        }
    }

    fn describe(&self, declaration: &OpDeclaration) -> String {
        let mut text = String::new();
        for (input, tensor) in declaration.header.inputs.iter().zip(&self.operands) {
            text += &format!("  {} = {}\n", input.name, abridged(tensor));
        }
        for attribute in self.op.attributes() {
            text += &format!("  {} = {}\n", attribute.name, attribute.value);
        }
        text + &format!("  grad = {}", abridged(&self.upstream))
    }
}
