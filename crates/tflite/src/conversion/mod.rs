//! One output of one operator, on its way into the graph.
//!
//! An op of tuck has one result, so an operator is converted once for each of its outputs.

mod declared;
mod emit;
mod options;
mod window;

use tuck_import::StaticValues;
use tuck_ir::{Tensor, Type, Value};
use tuck_ops::{Builder, Checked};

pub(crate) use self::emit::SliceBounds;
pub(crate) use self::options::Activation;
use crate::errors::malformed;
use crate::file::{Operator, TensorInfo};

/// A function that converts an operator, and gives the wanted output.
pub(crate) type Converter = fn(&mut OpConversion) -> Checked<Value>;

/// An input of the operator.
#[derive(Clone)]
pub(crate) struct Operand<'m> {
    pub value: Value,
    pub ty: Type,
    /// What the file says of it. Its shape there may be that of another batch.
    pub info: &'m TensorInfo,
}

/// The next value of a variable tensor.
pub(crate) struct VariableUpdate {
    /// The tensor's index in its subgraph.
    pub tensor: usize,
    pub value: Value,
}

/// The state of a converter. `'o` is the lifetime of the oracle, and `'m` that of the model.
pub(crate) struct OpConversion<'c, 'o, 'm> {
    pub builder: &'c mut Builder<'o>,
    pub statics: &'c mut StaticValues<'m>,
    pub operator: &'m Operator,
    /// The tensors of the operator's subgraph.
    pub tensors: &'m [TensorInfo],
    /// The values of its inputs. Those that are left out are `None`.
    pub inputs: &'c [Option<Value>],
    /// The position of the wanted output.
    pub position: usize,
    pub updates: &'c mut Vec<VariableUpdate>,
}

impl<'m> OpConversion<'_, '_, 'm> {
    /// The operator's name, as in `CONV_2D`.
    pub(crate) fn name(&self) -> &'m str {
        &self.operator.code.name
    }

    pub(crate) fn optional_input(&self, index: usize) -> Option<Operand<'m>> {
        let value = (*self.inputs.get(index)?)?;
        let info = &self.tensors[self.operator.inputs[index]?];
        Some(Operand { value, ty: self.ty(value), info })
    }

    pub(crate) fn input(&self, index: usize) -> Checked<Operand<'m>> {
        self.optional_input(index).ok_or_else(|| malformed(format!("it has no input {index}")))
    }

    /// An input that must have this many axes.
    pub(crate) fn input_of_rank(&self, index: usize, rank: usize) -> Checked<Operand<'m>> {
        let input = self.input(index)?;
        if input.ty.rank() != rank {
            let ty = input.ty;
            return Err(malformed(format!("its input {index} is {ty}, and needs {rank} axes")));
        }
        Ok(input)
    }

    /// All the inputs, of which there must be at least one.
    pub(crate) fn all_inputs(&self) -> Checked<Vec<Operand<'m>>> {
        (0..self.inputs.len().max(1)).map(|index| self.input(index)).collect()
    }

    /// The elements of an input that must be known while compiling. `purpose` is what the operator
    /// calls it. A stored tensor becomes a constant by this.
    pub(crate) fn static_input(&mut self, index: usize, purpose: &str) -> Checked<Tensor> {
        let value = self.input(index)?.value;
        self.statics.spend(self.ty(value).elements() as u64)?;
        self.statics.evaluate(self.builder, value, purpose)
    }

    /// As [`OpConversion::static_input`], for an input of integers.
    pub(crate) fn static_ints(&mut self, index: usize, purpose: &str) -> Checked<Vec<i64>> {
        let tensor = self.static_input(index, purpose)?;
        if !tensor.ty().dtype.is_integer() {
            return Err(malformed(format!("`{purpose}` is {}, and not integers", tensor.ty())));
        }
        Ok(tensor.iter().map(|element| element.as_int() as i64).collect())
    }

    /// As [`OpConversion::static_input`], for an input of extents or counts.
    pub(crate) fn static_sizes(&mut self, index: usize, purpose: &str) -> Checked<Vec<usize>> {
        let size = |int: i64| {
            // The format's extents are i32, so sums and products of a few can't overflow.
            let size = i32::try_from(int).ok().and_then(|int| int.try_into().ok());
            size.ok_or_else(|| malformed(format!("`{purpose}` holds {int}, which is no size")))
        };
        self.static_ints(index, purpose)?.into_iter().map(size).collect()
    }

    /// The height and the width that a resize gives an image. They are its second input.
    pub(crate) fn resized_extents(&mut self) -> Checked<[usize; 2]> {
        let size = self.static_sizes(1, "size")?;
        size.try_into().map_err(|_| malformed("`size` needs a height and a width"))
    }

    /// What the file says of the wanted output.
    pub(crate) fn output(&self) -> &'m TensorInfo {
        &self.tensors[self.operator.outputs[self.position]]
    }

    /// Gives the variable tensor that is this input its next value, in any shape of as many
    /// elements.
    pub(crate) fn update_variable(&mut self, index: usize, value: Value) -> Checked<()> {
        let variable = self.input(index)?;
        let tensor = self.operator.inputs[index].filter(|_| variable.info.is_variable);
        let Some(tensor) = tensor else {
            return Err(malformed(format!("its input {index} is state, but is not a variable")));
        };
        let value = self.reshape(value, &variable.ty.shape)?;
        self.updates.push(VariableUpdate { tensor, value });
        Ok(())
    }

    pub(crate) fn ty(&self, value: Value) -> Type {
        self.builder[value].ty.clone()
    }
}

/// An index among `count` things, where a negative one counts from the end.
pub(crate) fn from_front(index: i64, count: usize) -> Option<usize> {
    let count = count as i64;
    (-count..count).contains(&index).then(|| index.rem_euclid(count) as usize)
}
