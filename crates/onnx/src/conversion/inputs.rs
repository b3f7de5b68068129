//! Taking a node's inputs, as values of the graph or as static elements.

use tuck_import::needs_static_size;
use tuck_ir::{Attr, DType, Diagnostic, Extent, Scalar, Type, Value, listed};
use tuck_ops::{Checked, Primitive};

use super::{NodeConversion, as_extents};
use crate::errors::malformed;
use crate::{proto, slices};

/// How many ops [`NodeConversion::mark_quantized`] looks through.
const MAX_OPS_TO_TABLE: usize = 8;

pub(super) fn missing_input(index: usize) -> Diagnostic {
    malformed(format!("input {index} is left out, but is needed"))
}

impl<'m> NodeConversion<'_, '_, 'm> {
    /// An input, without taking it.
    pub(crate) fn peek(&self, index: usize) -> Option<Value> {
        self.inputs.get(index).copied().flatten()
    }

    /// The type of an optional input, without taking it.
    pub(crate) fn peek_type(&self, index: usize) -> Option<Type> {
        self.peek(index).map(|value| self.ty(value))
    }

    /// The type of a required input, without taking it.
    pub(crate) fn input_type(&self, index: usize) -> Checked<Type> {
        self.peek_type(index).ok_or_else(|| missing_input(index))
    }

    /// The name of the first input that has not been taken.
    pub(crate) fn untaken_input(&self) -> Option<&'m str> {
        let index = self.inputs.iter().position(Option::is_some)?;
        Some(&self.node.inputs[index])
    }

    pub(crate) fn optional_input(&mut self, index: usize) -> Option<Value> {
        self.inputs.get_mut(index)?.take()
    }

    pub(crate) fn input(&mut self, index: usize) -> Checked<Value> {
        self.optional_input(index).ok_or_else(|| missing_input(index))
    }

    /// Takes an input that makes no difference to the result.
    pub(crate) fn ignore_input(&mut self, index: usize) {
        self.optional_input(index);
    }

    /// Takes all the inputs, of which there must be at least one.
    pub(crate) fn all_inputs(&mut self) -> Checked<Vec<Value>> {
        (0..self.inputs.len().max(1)).map(|index| self.input(index)).collect()
    }

    /// Takes an optional input, which must have this shape.
    pub(crate) fn shaped_input(&mut self, index: usize, shape: &[usize]) -> Checked<Option<Value>> {
        self.input_of_extents(index, &as_extents(shape))
    }

    /// As [`Self::shaped_input`], for axes that may be bounded.
    pub(crate) fn input_of_extents(
        &mut self,
        index: usize,
        extents: &[Extent],
    ) -> Checked<Option<Value>> {
        let Some(value) = self.optional_input(index) else { return Ok(None) };
        let ty = self.ty(value);
        if ty.extents() != extents {
            let shape = listed(extents);
            return Err(malformed(format!("input {index} is {ty}, but needs the shape [{shape}]")));
        }
        Ok(Some(value))
    }

    /// Refuses the node if an input that has not been taken has a bounded axis.
    pub(crate) fn require_static_shapes(&self) -> Checked<()> {
        let mut types = self.inputs.iter().flatten().map(|&input| &self.builder[input].ty);
        match types.find(|ty| ty.is_bounded()) {
            Some(ty) => Err(needs_static_size(format_args!("the shape {ty}"), &ty.dimensions())),
            None => Ok(()),
        }
    }

    /// Takes an input if its elements depend on the sizes of a run, and gives them. The operator
    /// calls it `name`.
    pub(crate) fn bounded_input(
        &mut self,
        index: usize,
        name: &str,
    ) -> Checked<Option<Vec<Extent>>> {
        let Some(value) = self.peek(index) else { return Ok(None) };
        let elements = self.statics.bounded_elements(self.builder, value, name)?;
        if elements.is_some() {
            self.ignore_input(index);
        }
        Ok(elements)
    }

    /// As [`Self::static_ints`], for integers that may depend on the sizes of a run.
    pub(crate) fn extents(&mut self, index: usize, name: &str) -> Checked<Option<Vec<Extent>>> {
        if let Some(extents) = self.bounded_input(index, name)? {
            return Ok(Some(extents));
        }
        let ints = self.static_ints(index, name)?;
        Ok(ints.map(|ints| ints.into_iter().map(Extent::from).collect()))
    }

    /// Puts a value in the place of an input, as if the node had it and it were not taken yet. The
    /// node must have that place, though it may have left it empty.
    pub(crate) fn put_input(&mut self, index: usize, value: Value) {
        self.inputs[index] = Some(value);
    }

    /// Replaces a required input by what `change` makes of it.
    pub(crate) fn map_input(
        &mut self,
        index: usize,
        change: impl FnOnce(&mut Self, Value) -> Checked<Value>,
    ) -> Checked<()> {
        let input = self.input(index)?;
        let changed = change(self, input)?;
        self.put_input(index, changed);
        Ok(())
    }

    /// Puts zeros in the place of a bias that is left out before a later input, since an op of tuck
    /// can lack only its last operands. There is one zero for each row of the weights, input 1.
    pub(crate) fn fill_bias(&mut self, index: usize) -> Checked<()> {
        if self.peek(index).is_none() && self.peek(index + 1).is_some() {
            let weights = self.input_type(1)?;
            let rows = &weights.shape[..weights.rank().min(1)];
            let zeros = slices::zeros(self.builder, &weights.with_shape(rows))?;
            self.put_input(index, zeros);
        }
        Ok(())
    }

    /// Notes that a quantized op reads this value as its data, so that it can be a weight. So can a
    /// table that it is a view of, or is gathered from.
    pub(crate) fn mark_quantized(&mut self, data: Value) {
        let mut value = data;
        for _ in 0..=MAX_OPS_TO_TABLE {
            self.statics.stored.mark_quantized(value);
            let meaning = self.builder.oracle().meaning(self.builder.graph(), value);
            let only_moves = meaning.is_ok_and(|meaning| {
                meaning.is_view() || matches!(meaning.primitive(), Some(Primitive::Gather(_)))
            });
            match self.builder[value].operands.first() {
                Some(&operand) if only_moves => value = operand,
                _ => return,
            }
        }
    }

    /// Takes an optional input that must be static, and gives its elements. The operator calls it
    /// `name`.
    pub(crate) fn optional_static_input(
        &mut self,
        index: usize,
        name: &str,
    ) -> Checked<Option<Vec<Scalar>>> {
        let Some(value) = self.optional_input(index) else { return Ok(None) };
        let tensor = self.statics.evaluate(self.builder, value, name)?;
        self.statics.spend(tensor.ty().elements() as u64)?;
        // An f32 reads the same whether the node gives it as an input or as an attribute.
        let as_written = |element: Scalar| match tensor.ty().dtype {
            DType::F32 => Scalar::Float(proto::as_written(element.as_f64() as f32)),
            _ => element,
        };
        Ok(Some(tensor.iter().map(as_written).collect()))
    }

    pub(crate) fn static_input(&mut self, index: usize, name: &str) -> Checked<Vec<Scalar>> {
        self.optional_static_input(index, name)?.ok_or_else(|| missing_input(index))
    }

    /// Takes integers that are a static input, or that older opsets had as the attribute `name`.
    pub(crate) fn static_ints(&mut self, index: usize, name: &str) -> Checked<Option<Vec<i64>>> {
        let Some(elements) = self.optional_static_input(index, name)? else {
            return self.ints(name);
        };
        match elements.into_iter().map(as_int).collect() {
            Some(ints) => Ok(Some(ints)),
            None => Err(malformed(format!("`{name}` are not integers"))),
        }
    }

    /// Takes one integer that is a static input, or that older opsets had as the attribute `name`.
    pub(crate) fn static_int(&mut self, index: usize, name: &str) -> Checked<Option<i64>> {
        let Some(elements) = self.optional_static_input(index, name)? else {
            return self.int(name);
        };
        if let [only] = elements[..]
            && let Some(int) = as_int(only)
        {
            return Ok(Some(int));
        }
        Err(malformed(format!("`{name}` is not one integer")))
    }
}

fn as_int(element: Scalar) -> Option<i64> {
    Attr::from(element).as_int()
}
