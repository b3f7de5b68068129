//! One result of one node, on its way into the graph.
//!
//! A converter takes the node's inputs and attributes as it uses them. Whatever is left at the end
//! is refused, so nothing that could change the meaning is ever dropped by oversight.

use tuck_config::{AttrType, AttributeSlot};
use tuck_ir::{Attr, DType, Diagnostic, Name, Scalar, Tensor, Type, Value};
use tuck_ops::{Builder, Checked, Declaration};

use crate::convert::{Recipe, upgrade};
use crate::known::Known;
use crate::{malformed, proto, schema, steps, stored};

/// Attributes under the names that their node has for them.
pub(crate) type Attributes<'m> = Vec<(&'m str, &'m proto::Attribute)>;

/// What a call converts.
#[derive(Clone, Copy)]
pub(crate) struct Source<'c> {
    pub node: &'c proto::Node,
    /// The position of the wanted output, and its name in tuck's graph.
    pub result: usize,
    pub name: &'c Name,
    pub opset: i64,
}

pub(crate) struct Call<'c, 'o, 'm> {
    pub builder: &'c mut Builder<'o>,
    pub known: &'c mut Known<'m>,
    pub source: Source<'c>,
    /// The inputs and attributes that have not been taken yet.
    inputs: Vec<Option<Value>>,
    attributes: Attributes<'m>,
    /// Attributes that the converter has worked out for the declared op.
    settings: Vec<(Name, Attr)>,
    declaration: Option<&'o Declaration>,
    is_result_taken: bool,
    /// All the results, from a converter that makes them together.
    results: Vec<Value>,
}

/// Whether two names differ only in their case and underscores, as `transA` and `trans_a` do.
pub(crate) fn is_same_word(a: &str, b: &str) -> bool {
    let letters = |byte: u8| (byte != b'_').then_some(byte.to_ascii_lowercase());
    a.bytes().filter_map(letters).eq(b.bytes().filter_map(letters))
}

/// A refusal of something that ONNX allows.
pub(crate) fn unsupported(what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("unsupported-op", format!("tuck doesn't support {what}"))
        .help("export the model without it")
}

impl<'c, 'o, 'm> Call<'c, 'o, 'm> {
    pub(crate) fn new(
        builder: &'c mut Builder<'o>,
        known: &'c mut Known<'m>,
        source: Source<'c>,
        inputs: &[Option<Value>],
        attributes: Attributes<'m>,
    ) -> Self {
        let (inputs, settings, results) = (inputs.into(), Vec::new(), Vec::new());
        Self {
            builder,
            known,
            source,
            inputs,
            attributes,
            settings,
            declaration: None,
            is_result_taken: false,
            results,
        }
    }

    /// The result, which is always a new node so that it can have its own name, and any that were
    /// made with it.
    pub(crate) fn run(mut self, recipe: Recipe<'o>) -> Checked<(Value, Vec<Value>)> {
        let (first_new, node) = (self.builder.graph().nodes.len(), self.source.node);
        self.declaration = recipe.declaration;
        if proto::domain(&node.domain).is_empty() && schema::is_standard(&node.op) {
            upgrade(&mut self)?;
        }
        let value = (recipe.convert)(&mut self)?;
        self.finish()?;
        let value = if value.index() < first_new { self.op("identity", &[value])? } else { value };
        Ok((value, self.results))
    }

    /// Refuses whatever has not been taken.
    pub(crate) fn finish(&self) -> Checked<()> {
        if let Some((name, _)) = self.attributes.first() {
            Err(unsupported(format_args!("the attribute `{name}`")))
        } else if let Some(index) = self.inputs.iter().position(Option::is_some) {
            Err(unsupported(format_args!("its input `{}`", self.source.node.inputs[index])))
        } else if self.source.result > 0 && !self.is_result_taken {
            Err(unsupported(format_args!("its output `{}`", self.source.name)))
        } else {
            Ok(())
        }
    }

    /// Gives the first of all the node's results, and keeps the others, so that it is converted
    /// only once.
    pub(crate) fn together(&mut self, results: Vec<Value>) -> Value {
        self.results = results;
        self.results[0]
    }

    /// The position of the wanted output. Only converters that ask can give any but the first.
    pub(crate) fn result(&mut self) -> usize {
        self.is_result_taken = true;
        self.source.result
    }

    /// An input, without taking it.
    pub(crate) fn peek(&self, index: usize) -> Option<Value> {
        self.inputs.get(index).copied().flatten()
    }

    /// The type of a required input, without taking it.
    pub(crate) fn input_type(&self, index: usize) -> Checked<Type> {
        self.peek(index).map(|value| self.ty(value)).ok_or_else(|| missing_input(index))
    }

    pub(crate) fn optional(&mut self, index: usize) -> Option<Value> {
        self.inputs.get_mut(index)?.take()
    }

    pub(crate) fn input(&mut self, index: usize) -> Checked<Value> {
        self.optional(index).ok_or_else(|| missing_input(index))
    }

    /// An optional input, which must have this shape.
    pub(crate) fn shaped(&mut self, index: usize, shape: &[usize]) -> Checked<Option<Value>> {
        match self.optional(index) {
            Some(value) if *self.ty(value).shape != *shape => Err(malformed(format!(
                "input {index} is {}, but needs the shape {shape:?}",
                self.ty(value)
            ))),
            value => Ok(value),
        }
    }

    /// Puts zeros for a bias that is left out before a later input. It has one for each row of the
    /// second input.
    pub(crate) fn fill_bias(&mut self, index: usize) -> Checked<()> {
        if self.peek(index).is_none() && self.peek(index + 1).is_some() {
            let w = self.input_type(1)?;
            let zeros = steps::zeros(self.builder, &w.with_shape(&w.shape[..w.rank().min(1)]))?;
            self.put(index, zeros);
        }
        Ok(())
    }

    /// All the inputs, of which there is at least one.
    pub(crate) fn inputs(&mut self) -> Checked<Vec<Value>> {
        (0..self.inputs.len().max(1)).map(|index| self.input(index)).collect()
    }

    /// Puts a value in the place of an input that the node has, or has left empty.
    pub(crate) fn put(&mut self, index: usize, value: Value) {
        self.inputs[index] = Some(value);
    }

    /// The elements of an optional input, which must be known while compiling.
    pub(crate) fn optional_values(
        &mut self,
        index: usize,
        role: &str,
    ) -> Checked<Option<Vec<Scalar>>> {
        let Some(value) = self.optional(index) else { return Ok(None) };
        let tensor = self.known.value(self.builder, value, role)?;
        self.known.spend(tensor.ty().elements() as u64)?;
        let exact = |element: Scalar| match tensor.ty().dtype {
            DType::F32 => Scalar::Float(proto::decimal(element.as_f64() as f32)),
            _ => element,
        };
        Ok(Some(tensor.iter().map(exact).collect()))
    }

    pub(crate) fn values(&mut self, index: usize, role: &str) -> Checked<Vec<Scalar>> {
        self.optional_values(index, role)?.ok_or_else(|| missing_input(index))
    }

    /// Integers that are an input, or an attribute as they were in older opsets.
    pub(crate) fn ints_at(&mut self, index: usize, name: &str) -> Checked<Option<Vec<i64>>> {
        let Some(values) = self.optional_values(index, name)? else { return self.ints(name) };
        let ints: Option<_> = values.into_iter().map(|value| Attr::from(value).as_int()).collect();
        ints.map(Some).ok_or_else(|| malformed(format!("`{name}` are not integers")))
    }

    /// One integer that is an input, or an attribute as it was in older opsets.
    pub(crate) fn int_at(&mut self, index: usize, name: &str) -> Checked<Option<i64>> {
        let Some(values) = self.optional_values(index, name)? else { return self.int(name) };
        let only = if let [only] = values[..] { Attr::from(only).as_int() } else { None };
        only.map(Some).ok_or_else(|| malformed(format!("`{name}` is not one integer")))
    }

    pub(crate) fn raw_attribute(&mut self, name: &str) -> Option<&'m proto::Attribute> {
        let position = self.attributes.iter().position(|attribute| attribute.0 == name)?;
        Some(self.attributes.remove(position).1)
    }

    /// Takes attributes that make no difference to the result.
    pub(crate) fn ignore(&mut self, names: &[&str]) {
        self.attributes.retain(|attribute| !names.contains(&attribute.0));
    }

    fn attribute<T>(
        &mut self,
        name: &str,
        wanted: &str,
        read: impl Fn(&Attr) -> Option<T>,
    ) -> Checked<Option<T>> {
        let Some(attribute) = self.raw_attribute(name) else { return Ok(None) };
        let value = attribute.plain().as_ref().and_then(read);
        value.map(Some).ok_or_else(|| malformed(format!("the attribute `{name}` is not {wanted}")))
    }

    pub(crate) fn int(&mut self, name: &str) -> Checked<Option<i64>> {
        self.attribute(name, "an integer", Attr::as_int)
    }

    pub(crate) fn flag(&mut self, name: &str) -> Checked<bool> {
        Ok(self.int(name)?.is_some_and(|flag| flag != 0))
    }

    pub(crate) fn number(&mut self, name: &str) -> Checked<Option<Scalar>> {
        self.attribute(name, "a number", Attr::as_scalar)
    }

    pub(crate) fn numbers(&mut self, name: &str) -> Checked<Option<Vec<Scalar>>> {
        self.attribute(name, "a list of numbers", |list| {
            list.as_list()?.iter().map(Attr::as_scalar).collect()
        })
    }

    pub(crate) fn ints(&mut self, name: &str) -> Checked<Option<Vec<i64>>> {
        self.attribute(name, "a list of integers", |list| {
            list.as_list()?.iter().map(Attr::as_int).collect()
        })
    }

    pub(crate) fn text(&mut self, name: &str) -> Checked<Option<Name>> {
        self.attribute(name, "a string", as_text)
    }

    pub(crate) fn texts(&mut self, name: &str) -> Checked<Option<Vec<Name>>> {
        self.attribute(name, "a list of strings", |list| {
            list.as_list()?.iter().map(as_text).collect()
        })
    }

    /// Sets an attribute of the declared op, unless the node does.
    pub(crate) fn default(&mut self, name: &str, value: impl Into<Attr>) {
        if self.attributes.iter().all(|attribute| attribute.0 != name) {
            self.set(name, value);
        }
    }

    /// Sets an attribute of the declared op.
    pub(crate) fn set(&mut self, name: &str, value: impl Into<Attr>) {
        self.settings.push((name.into(), value.into()));
    }

    /// Turns an input, if it is there, into an attribute of the declared op.
    pub(crate) fn lift(&mut self, index: usize, name: &str) -> Checked<()> {
        let Some(values) = self.optional_values(index, name)? else { return Ok(()) };
        let kind = self.slot(name)?.kind;
        let is_real = matches!(kind, AttrType::Float | AttrType::Floats | AttrType::Number);
        let number = |value: Scalar| {
            if is_real { value } else { value.literal_of(DType::I64).unwrap_or(value) }
        };
        match (kind, &values[..]) {
            (AttrType::Ints | AttrType::Sizes | AttrType::Axes | AttrType::Floats, _)
            | (_, [] | [_, _, ..]) => {
                self.set(name, values.into_iter().map(number).collect::<Attr>());
            }
            (_, &[only]) => self.set(name, number(only)),
        }
        Ok(())
    }

    fn declaration(&self) -> Checked<&'o Declaration> {
        self.declaration
            .ok_or_else(|| Diagnostic::bug("a converter needs an op that is not declared"))
    }

    fn slot(&self, name: &str) -> Checked<&'o AttributeSlot> {
        let slots = || {
            self.declaration.into_iter().flat_map(|declaration| &declaration.header().attributes)
        };
        let slot = slots()
            .find(|slot| *slot.name == *name)
            .or_else(|| slots().find(|s| is_same_word(&s.name, name)));
        slot.ok_or_else(|| {
            unsupported(format_args!("the attribute `{name}`"))
                .help("export the model without it, or add it to the op's `attributes:` if the op is your own")
        })
    }

    /// The op that the library declares for this node, on all the inputs and attributes that are
    /// left.
    pub(crate) fn declared(&mut self) -> Checked<Value> {
        let declaration = self.declaration()?;
        let operands = self.operands(declaration)?;
        if declaration.yaml().is_some_and(|op| op.outputs.is_some()) {
            let result = self.result();
            self.set("result", result);
        }
        self.forward(&declaration.header().name, &operands)
    }

    /// The op of this name, on all the attributes that are left.
    pub(crate) fn forward(&mut self, op: &str, operands: &[Value]) -> Checked<Value> {
        self.declaration = Some(self.builder.oracle().library().get(op)?);
        for (name, attribute) in std::mem::take(&mut self.attributes) {
            let slot = self.slot(name)?;
            let value = attribute
                .plain()
                .ok_or_else(|| unsupported(format_args!("a tensor or graph as `{name}`")))?;
            if self.settings.iter().any(|setting| setting.0 == slot.name) {
                return Err(malformed(format!("`{name}` is given twice")));
            }
            match (slot.kind, value.as_int()) {
                // ONNX writes an element type that is left to its default as 0.
                (AttrType::Dtype, Some(0)) => {}
                (AttrType::Dtype, Some(code)) => self.set(&slot.name, stored::dtype(code)?),
                (AttrType::Bool, Some(flag)) => self.set(&slot.name, flag != 0),
                _ => self.set(&slot.name, value),
            }
        }
        let settings = self.settings.iter().map(|(name, value)| (&**name, value.clone()));
        self.builder.call(op, operands, settings)
    }

    /// Takes the inputs in the declared op's order, and lifts those that it has as attributes.
    fn operands(&mut self, declaration: &Declaration) -> Checked<Vec<Value>> {
        let mut operands = match declaration.yaml().and_then(|op| op.onnx.as_ref()?.inputs.as_ref())
        {
            None => std::mem::take(&mut self.inputs),
            Some(names) => {
                let declared = &declaration.header().inputs;
                let mut operands = vec![None; declared.len()];
                for (index, name) in names.iter().enumerate() {
                    match declared.iter().position(|input| input.name == *name) {
                        Some(position) => operands[position] = self.optional(index),
                        None => self.lift(index, name)?,
                    }
                }
                operands
            }
        };
        while operands.pop_if(|last| last.is_none()).is_some() {}
        operands
            .into_iter()
            .enumerate()
            .map(|(index, operand)| operand.ok_or_else(|| missing_input(index)))
            .collect()
    }

    pub(crate) fn ty(&self, value: Value) -> Type {
        self.builder[value].ty.clone()
    }

    /// Adds an op that needs no attribute.
    pub(crate) fn op(&mut self, name: &str, operands: &[Value]) -> Checked<Value> {
        self.builder.call(name, operands, [])
    }

    /// Adds an op of one operand and one attribute.
    pub(crate) fn op_with(
        &mut self,
        name: &str,
        x: Value,
        key: &str,
        value: impl Into<Attr>,
    ) -> Checked<Value> {
        self.builder.call(name, &[x], [(key, value.into())])
    }

    /// Adds an op of a value and a number, which takes the value's element type.
    pub(crate) fn op_by(&mut self, name: &str, x: Value, number: Scalar) -> Checked<Value> {
        let number = self.scalar(self.ty(x).dtype, number)?;
        self.op(name, &[x, number])
    }

    pub(crate) fn constant(&mut self, tensor: Tensor) -> Checked<Value> {
        self.builder.add(&tensor.into(), &[])
    }

    pub(crate) fn scalar(&mut self, dtype: DType, value: Scalar) -> Checked<Value> {
        self.constant(Tensor::scalar(dtype, value))
    }

    /// The value in this element type, with no op if it has it already.
    pub(crate) fn cast(&mut self, x: Value, dtype: DType) -> Checked<Value> {
        self.builder.cast(x, dtype)
    }

    /// The value in the type that it is computed in, which for f16 is f32.
    pub(crate) fn widened(&mut self, x: Value) -> Checked<Value> {
        if self.builder[x].ty.dtype == DType::F16 { self.cast(x, DType::F32) } else { Ok(x) }
    }

    /// A matrix product, which is f32 if either operand is f16.
    pub(crate) fn wide_matmul(&mut self, operands: [Value; 2]) -> Checked<Value> {
        let is_wide = operands.iter().any(|&operand| self.ty(operand).dtype == DType::F16);
        self.builder.call("matmul", &operands, [("wide", is_wide.into())])
    }

    /// The value in this shape, with no op if it has it already.
    pub(crate) fn reshape(&mut self, x: Value, shape: &[usize]) -> Checked<Value> {
        if *self.builder[x].ty.shape == *shape {
            Ok(x)
        } else {
            self.op_with("reshape", x, "shape", shape.to_vec())
        }
    }
}

fn as_text(attr: &Attr) -> Option<Name> {
    if let Attr::Text(text) = attr { Some(text.clone()) } else { None }
}

fn missing_input(index: usize) -> Diagnostic {
    malformed(format!("input {index} is left out, but is needed"))
}
