//! Converting an operator to one op of the library.
//!
//! The op's declaration says which operands and attributes it has. An attribute takes its value
//! from the first of these that has its name:
//!
//! 1. An input of the operator, as the op's `tflite:` key names them.
//! 2. An option of the operator.
//! 3. A fact about the wanted output: its `output_type`, its `zero_point`, or which `result` it is.

use tuck_config::{AttrType, AttributeSlot};
use tuck_ir::{Attr, Name, Op, Value};
use tuck_ops::{Checked, Declaration};

use super::OpConversion;
use super::options::ACTIVATION;
use crate::errors::{malformed, unsupported};

impl OpConversion<'_, '_, '_> {
    /// Adds this op, and then the operator's fused activation unless the op takes that itself.
    pub(crate) fn emit_declared(&mut self, declaration: &Declaration) -> Checked<Value> {
        if self.operator.options.has_unknown {
            return Err(unsupported("this operator's options"));
        }
        let header = declaration.header();
        let key = declaration.yaml().and_then(|op| op.tflite.as_ref());
        let input_names = key.and_then(|key| key.inputs.as_deref());
        let operands = self.operands(declaration, input_names)?;
        let mut attributes = Vec::new();
        for slot in &header.attributes {
            let value = self.attribute(slot, input_names.unwrap_or_default())?;
            attributes.extend(value.map(|value| (&*slot.name, value)));
        }
        let activates_itself = attributes.iter().any(|(name, _)| *name == ACTIVATION);

        let op = Op::named(&header.name, attributes);
        let is_translation = key.is_some() && !self.operator.code.is_custom;
        let result = if is_translation {
            self.add_body(&op, &operands)?
        } else {
            self.builder.add(&op, &operands)?
        };
        if activates_itself { Ok(result) } else { self.activate(result) }
    }

    /// Adds the body of an op that only translates a builtin operator. Rules then find the same ops
    /// in a model of any format.
    fn add_body(&mut self, op: &Op, operands: &[Value]) -> Checked<Value> {
        let meaning = self.builder.oracle().shape(op, &self.builder.types(operands))?;
        let must_stay = meaning.is_pinned || meaning.target_kernel.is_some();
        let Some(body) = meaning.body().filter(|_| !must_stay) else {
            return self.builder.add(op, operands);
        };
        let results =
            self.builder.splice(body, operands, |to, op, operands| to.add(op, operands))?;
        Ok(results[0])
    }

    /// The inputs that are operands, in the order in which the op has them.
    fn operands(&self, declaration: &Declaration, names: Option<&[Name]>) -> Checked<Vec<Value>> {
        let mut operands = match names {
            None => self.inputs.to_vec(),
            Some(names) if self.inputs.len() > names.len() => {
                return Err(malformed(format!("it has more than {} inputs", names.len())));
            }
            Some(names) => {
                let declared = declaration.header().inputs.iter();
                let positions = declared.map(|it| names.iter().position(|name| *name == it.name));
                positions.map(|position| *self.inputs.get(position?)?).collect()
            }
        };
        // An op can lack only its last operands.
        while operands.last() == Some(&None) {
            operands.pop();
        }
        let operands: Option<Vec<Value>> = operands.into_iter().collect();
        operands.ok_or_else(|| malformed("it lacks an input"))
    }

    /// The value of an attribute, unless it is left to its default.
    fn attribute(&mut self, slot: &AttributeSlot, input_names: &[Name]) -> Checked<Option<Attr>> {
        if let Some(index) = input_names.iter().position(|name| *name == slot.name)
            && self.optional_input(index).is_some()
        {
            use AttrType::{Axes, Floats, Ints, Sizes};

            let tensor = self.static_input(index, &slot.name)?;
            let is_list = matches!(slot.kind, Ints | Sizes | Axes | Floats);
            return Ok(Some(match tensor.only() {
                Some(only) if !is_list => only.into(),
                _ => tensor.iter().collect(),
            }));
        }
        if let Some(option) = self.operator.options.get(&slot.name) {
            return Ok(Some(option.clone()));
        }
        Ok(match &*slot.name {
            "output_type" => Some(self.output().dtype()?.into()),
            "zero_point" => Some(self.output().zero_point()?.into()),
            "result" => Some(self.position.into()),
            _ => None,
        })
    }
}
