//! Converting a node to one op of the library.
//!
//! The op's declaration says which operands and attributes it has. So a converter need only take
//! and set what differs from ONNX, and the rest of the node carries over by position and by name.

use tuck_config::{AttrType, AttributeSlot};
use tuck_ir::{Attr, DType, Diagnostic, Scalar, Value};
use tuck_ops::{Checked, Declaration};

use super::inputs::missing_input;
use super::{NodeConversion, OpAttribute};
use crate::attributes::NamedAttribute;
use crate::errors::{malformed, unsupported};
use crate::tensors::{self, UNDEFINED_DTYPE};

/// Whether two names differ only in their case and underscores, as `transA` and `trans_a` do.
pub(crate) fn is_same_word(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

impl<'o> NodeConversion<'_, 'o, '_> {
    /// Sets an attribute of the op.
    pub(crate) fn set(&mut self, name: &str, value: impl Into<Attr>) {
        self.op_attributes.push(OpAttribute { name: name.into(), value: value.into() });
    }

    /// Sets an attribute of the op, unless the node has one of that name.
    pub(crate) fn set_default(&mut self, name: &str, value: impl Into<Attr>) {
        if self.attributes.get(name).is_none() {
            self.set(name, value);
        }
    }

    /// Tells an op with several results to give the wanted one.
    pub(crate) fn select_result(&mut self) {
        let position = self.output_position();
        self.set("result", position);
    }

    /// Turns a static input, if the node has it, into an attribute of the op.
    pub(crate) fn input_to_attribute(&mut self, index: usize, name: &str) -> Checked<()> {
        use AttrType::{Axes, Floats, Ints, Sizes};

        if self.peek(index).is_none() {
            return Ok(());
        }
        let elements = self.attribute_elements(index, name)?;
        let is_list = matches!(self.slot(name)?.kind, Ints | Sizes | Axes | Floats);
        match &elements[..] {
            [only] if !is_list => self.set(name, only.clone()),
            _ => self.set(name, elements),
        }
        Ok(())
    }

    /// Takes an input, and gives its elements as the op's attribute of this name holds them.
    fn attribute_elements(&mut self, index: usize, name: &str) -> Checked<Vec<Attr>> {
        use AttrType::{Float, Floats, Number};

        if let Some(extents) = self.bounded_input(index, name)? {
            return Ok(extents.into_iter().map(Attr::from).collect());
        }
        let mut elements = self.static_input(index, name)?;
        if !matches!(self.slot(name)?.kind, Float | Floats | Number) {
            // ONNX may hold a count in a float tensor. One that isn't whole is refused by the op.
            let as_integer = |element: Scalar| element.literal_of(DType::I64).unwrap_or(element);
            elements = elements.into_iter().map(as_integer).collect();
        }
        Ok(elements.into_iter().map(Attr::from).collect())
    }

    /// Adds the op that the library declares for the node's operator, with all the inputs and
    /// attributes that are left.
    pub(crate) fn emit_declared(&mut self) -> Checked<Value> {
        let Some(declaration) = self.declaration else {
            return Err(Diagnostic::bug("a converter needs an op that is not declared"));
        };
        let operands = self.take_operands(declaration)?;
        if declaration.yaml().is_some_and(|op| op.outputs.is_some()) {
            self.select_result();
        }
        self.emit_on(&declaration.header().name, &operands)
    }

    /// Adds the op of this name, with all the inputs and attributes that are left.
    pub(crate) fn emit(&mut self, op: &str) -> Checked<Value> {
        let operands = self.all_inputs()?;
        self.emit_on(op, &operands)
    }

    /// Adds the op of this name on these operands, with all the attributes that are left.
    pub(crate) fn emit_on(&mut self, op: &str, operands: &[Value]) -> Checked<Value> {
        self.declaration = Some(self.builder.oracle().library().get(op)?);
        let attributes = std::mem::take(&mut self.attributes);
        for attribute in attributes.iter() {
            self.carry_over(attribute)?;
        }
        let attributes = self.op_attributes.iter().map(|it| (&*it.name, it.value.clone()));
        self.builder.call(op, operands, attributes)
    }

    /// Whether the op that gave this value has no result, and runs only for its side effect.
    pub(crate) fn has_no_result(&self, value: Value) -> Checked<bool> {
        let meaning = self.builder.oracle().meaning(self.builder.graph(), value)?;
        Ok(meaning.outputs == 0)
    }

    /// Sets the op's attribute that goes by the same word as one of the node's.
    fn carry_over(&mut self, attribute: NamedAttribute) -> Checked<()> {
        let name = attribute.name;
        let slot = self.slot(name)?;
        let Some(value) = attribute.value.to_attr() else {
            return Err(unsupported(format_args!("a tensor or graph as `{name}`")));
        };
        if self.op_attributes.iter().any(|earlier| earlier.name == slot.name) {
            return Err(malformed(format!("`{name}` is given twice")));
        }
        // ONNX writes element types and flags as integers.
        match (slot.kind, value.as_int()) {
            (AttrType::Dtype, Some(UNDEFINED_DTYPE)) => {}
            (AttrType::Dtype, Some(code)) => self.set(&slot.name, tensors::dtype(code)?),
            (AttrType::Bool, Some(flag)) => self.set(&slot.name, flag != 0),
            _ => self.set(&slot.name, value),
        }
        Ok(())
    }

    /// The declaration of the op's attribute that has this name, or else that goes by this word.
    fn slot(&self, name: &str) -> Checked<&'o AttributeSlot> {
        let slots: &'o [AttributeSlot] = match self.declaration {
            Some(declaration) => &declaration.header().attributes,
            None => &[],
        };
        let exact = slots.iter().find(|slot| *slot.name == *name);
        let slot = exact.or_else(|| slots.iter().find(|slot| is_same_word(&slot.name, name)));
        slot.ok_or_else(|| {
            unsupported(format_args!("the attribute `{name}`")).help(
                "export the model without it, or add it to the op's `attributes:` if the op is \
                 your own",
            )
        })
    }

    /// Takes the inputs, in the order in which the op has them.
    fn take_operands(&mut self, declaration: &Declaration) -> Checked<Vec<Value>> {
        let onnx = declaration.yaml().and_then(|op| op.onnx.as_ref());
        let mut operands = match onnx.and_then(|onnx| onnx.inputs.as_ref()) {
            None => std::mem::take(&mut self.inputs),
            // The declaration names the node's inputs. Each is an operand or an attribute.
            Some(input_names) => {
                let declared = &declaration.header().inputs;
                let mut operands = vec![None; declared.len()];
                for (index, name) in input_names.iter().enumerate() {
                    match declared.iter().position(|input| input.name == *name) {
                        Some(position) => operands[position] = self.optional_input(index),
                        None => self.input_to_attribute(index, name)?,
                    }
                }
                operands
            }
        };
        // An op can lack only its last operands.
        while operands.last() == Some(&None) {
            operands.pop();
        }
        let required =
            |(index, operand): (usize, Option<Value>)| operand.ok_or_else(|| missing_input(index));
        operands.into_iter().enumerate().map(required).collect()
    }
}
