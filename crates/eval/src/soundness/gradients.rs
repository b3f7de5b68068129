//! Testing the gradient that an op declares against finite differences.

use tuck_config::{Arity, OpDeclaration};
use tuck_ir::{Attr, DType, Diagnostic, Name, Op, Scalar, Site, Tensor, Type};
use tuck_ops::{Backward, Builder, Checked, Gradient, Oracle, prune};

use super::arithmetic::first_opaque;
use super::choose::{Chooser, Scale};
use super::instance::{Binding, Instance, abridged};
use super::ops::{attribute_variable, call_of, search_for};
use super::values::Values;
use crate::{Slopes, apply, compare_slopes, evaluate};

/// How many instances are tested for each number of operands.
const INSTANCES: usize = 24;
/// The most elements in the operands of an instance. Each costs two evaluations.
const MAX_ELEMENTS: usize = 96;

/// Refuses an op whose declared gradient is ill-typed, or differs from finite differences. It gives
/// a warning where an input's gradient could not be compared.
pub fn test_gradient(oracle: &dyn Oracle, op: &OpDeclaration) -> Checked<Option<Diagnostic>> {
    let (name, inputs) = (&op.header.name, &op.header.inputs);
    let mut untested: Vec<_> = op.gradient.inputs.iter().collect();
    let is_required =
        |site: &Site| op.require.iter().any(|requirement| requirement.that.site == *site);
    let required = inputs.iter().filter(|input| input.arity == Arity::One).count();
    for count in (required..=inputs.len()).filter(|_| !op.gradient.inputs.is_empty()) {
        let call = call_of(op, count)?;
        let mut chooser = Chooser::new(0, Scale::Varied, Vec::new());
        let small = search_for(oracle, &call).filter(|it| it.size().0 <= MAX_ELEMENTS);
        let cases = small.enumerate().filter_map(|(round, instance)| {
            Case::new(
                oracle,
                op,
                &instance,
                &mut chooser,
                [Values::Fractions, Values::Positive][round % 2],
            )
        });
        for case in cases.take(INSTANCES) {
            for (input, code) in op.gradient.inputs.iter().filter(|declared| declared.0 < count) {
                let slopes = match case.compare(oracle, *input) {
                    // The gradient calls the op, which refuses these attributes in its own words.
                    Err(error) if error.labels.iter().any(|label| is_required(&label.site)) => {
                        continue;
                    }
                    slopes => slopes?,
                };
                match slopes {
                    Slopes::Agree(0) => {}
                    Slopes::Agree(_) => untested.retain(|declared| declared.0 != *input),
                    wrong => {
                        let (input, case) = (&inputs[*input].name, case.describe(op));
                        let message = format!(
                            "the gradient of `{name}` for `{input}` is wrong: {wrong}\n{case}"
                        );
                        return Err(Diagnostic::error("wrong-gradient", message)
                            .at(code.site.clone(), "declared here")
                            .help("correct it, or remove it so that it follows from the body"));
                    }
                }
            }
        }
    }
    Ok(untested.first().map(|(input, code)| {
        let message = format!("the gradient of `{name}` for `{}` is untested", inputs[*input].name);
        Diagnostic::warning("untested-gradient", message)
            .at(code.site.clone(), "declared here")
            .help(
                "finite differences need a `body`, and small float operands on which it is smooth",
            )
    }))
}

/// An op with its operands, and a gradient for its result.
struct Case {
    op: Op,
    operands: Vec<Tensor>,
    upstream: Tensor,
}

impl Case {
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
        let attributes = declaration.header.attributes.iter();
        let op = Op::named(
            &declaration.header.name,
            attributes.filter_map(|slot| Some((&*slot.name, attribute(&slot.name)?))),
        );
        [DType::F64, DType::F32].into_iter().find_map(|dtype| {
            let refilled = instance.mapped(|operand| match operand.tensor.ty().dtype.is_float() {
                true => chooser.tensor(&operand.tensor.ty().with_dtype(dtype), values),
                false => operand.tensor.clone(),
            });
            let operands: Vec<_> =
                refilled.operands().map(|operand| operand.tensor.clone()).collect();
            let types: Vec<Type> = operands.iter().map(|operand| operand.ty().clone()).collect();
            let meaning =
                oracle.shape(&op, &types).ok().filter(|meaning| meaning.result.dtype == dtype)?;
            apply(oracle, &op, &operands).ok()?;
            Some(Self {
                op: meaning.op.clone(),
                operands,
                upstream: chooser.tensor(&meaning.result, Values::Fractions),
            })
        })
    }

    fn compare(&self, oracle: &dyn Oracle, position: usize) -> Checked<Slopes> {
        let point = &self.operands[position];
        if !point.ty().dtype.is_float() {
            return Ok(Slopes::Agree(0));
        }
        let mut builder = Builder::new(oracle);
        let operands = self.operands.iter().map(|tensor| builder.add(&tensor.clone().into(), &[]));
        let operands = operands.collect::<Checked<Vec<_>>>()?;
        let (result, gradient) =
            (builder.add(&self.op, &operands)?, builder.add(&self.upstream.clone().into(), &[])?);
        let meaning = oracle.meaning(builder.graph(), result)?;
        let backward = Backward { meaning: &meaning, operands: &operands, result, gradient };
        let claimed = match backward.declared(&mut builder, position)? {
            Gradient::Value(value) => {
                let graph = builder.finish([("gradient".into(), value)]);
                if first_opaque(oracle, &prune(oracle, &graph).graph).is_some() {
                    return Ok(Slopes::Agree(0));
                }
                let mut parameter = |_: &_| Err(Diagnostic::bug("a case has no parameters"));
                evaluate(oracle, &graph, &mut parameter)?.swap_remove(0)
            }
            Gradient::Zero => Tensor::from_fn(point.ty().clone(), |_| Scalar::Float(0.0)),
            Gradient::Undeclared => return Ok(Slopes::Agree(0)),
        };
        compare_slopes(&claimed, point, &|moved| {
            let mut operands = self.operands.clone();
            operands[position] = moved.clone();
            let result = apply(oracle, &self.op, &operands)?;
            Ok(result.iter().zip(self.upstream.iter()).map(|(a, b)| a.as_f64() * b.as_f64()).sum())
        })
    }

    fn describe(&self, declaration: &OpDeclaration) -> String {
        let operands = declaration.header.inputs.iter().zip(&self.operands);
        let operands =
            operands.map(|(input, tensor)| format!("  {} = {}\n", input.name, abridged(tensor)));
        let attributes =
            self.op.attributes().iter().map(|it| format!("  {} = {}\n", it.name, it.value));
        operands
            .chain(attributes)
            .chain([format!("  grad = {}", abridged(&self.upstream))])
            .collect()
    }
}
