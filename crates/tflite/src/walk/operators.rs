//! Converting an operator that computes, and holding its results to what the file declares.

use tuck_ir::{Origin, Value};
use tuck_ops::Checked;

use super::{Frame, Slot, Walker, result_name};
use crate::conversion::OpConversion;
use crate::convert::{Numbers, Recipe};
use crate::errors::malformed;
use crate::file::Operator;
use crate::unsupported::Missing;

impl<'o, 'm> Walker<'o, 'm> {
    /// The operator's results. There are none if a fault has been noted instead.
    pub(super) fn convert(
        &mut self,
        operator: &'m Operator,
        frame: &mut Frame<'m>,
    ) -> Checked<Vec<Slot>> {
        let Some(recipe) = self.recipe(operator, frame) else { return Ok(Vec::new()) };
        let mut inputs = Vec::new();
        for &index in &operator.inputs {
            inputs.push(match index.map(|index| self.read(frame, index)) {
                None => None,
                Some(Slot::Tensor(value)) => Some(value),
                Some(Slot::Resource(_)) => return Err(malformed("it computes on a resource")),
                Some(Slot::Failed) => return Ok(Vec::new()),
            });
        }

        let tensors = &frame.subgraph.tensors;
        let is_resized = self.is_resized;
        let mut results = Vec::new();
        let mut updates = Vec::new();
        for (position, &index) in operator.outputs.iter().enumerate() {
            let name = self.value_name(&tensors[index]);
            let statics = &mut self.importer.statics;
            let value = self.importer.builder.define(&name, Origin::default(), |builder| {
                let inputs = &inputs;
                let updates = &mut updates;
                let mut conversion =
                    OpConversion { builder, statics, operator, tensors, inputs, position, updates };
                let value = recipe.convert(&mut conversion)?;
                as_declared(&mut conversion, value, is_resized)
            })?;
            results.push(Slot::Tensor(value));
        }
        for update in updates {
            self.write(frame, update.tensor, Slot::Tensor(update.value));
        }
        Ok(results)
    }

    /// How to convert an operator. One that has no recipe is noted as unsupported.
    fn recipe(&mut self, operator: &Operator, frame: &Frame) -> Option<Recipe<'o>> {
        let library = self.importer.builder.oracle().library();
        let code = &operator.code;
        let numbers = Numbers::of(operator, &frame.subgraph.tensors);
        let recipe = Recipe::find(library, code, numbers);
        if recipe.is_none() {
            let takes_floats = Recipe::find(library, code, Numbers::Plain).is_some();
            let numbers = if takes_floats { numbers } else { Numbers::Plain };
            let missing = Missing { code: code.clone(), numbers };
            self.unsupported.add(missing, result_name(operator, frame.subgraph));
        }
        recipe
    }
}

/// The result in the type that the file declares for it, or the refusal of one that differs.
fn as_declared(c: &mut OpConversion, value: Value, is_resized: bool) -> Checked<Value> {
    let output = c.output();
    let declared = output.ty()?;
    let actual = c.ty(value);
    if actual.dtype == declared.dtype {
        // A converter writes no axes at all for a tensor whose rank it doesn't know.
        if is_resized || declared.rank() == 0 {
            return Ok(value);
        }
        // Runtimes take a result's elements in the declared shape, whatever the operator's rule.
        if actual.elements() == declared.elements() {
            return c.reshape(value, &declared.shape);
        }
        if !output.open_axes.is_empty() {
            return Ok(value);
        }
    }
    Err(malformed(format!("its result is {actual}, but the file declares {declared}")))
}
