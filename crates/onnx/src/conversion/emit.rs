//! Short ways to add the ops that converters often need. None of them takes anything from the node.

use tuck_ir::{Attr, DType, Extent, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use super::NodeConversion;

/// The type in which elements of this type are computed. That of f16 is f32.
pub(crate) fn compute_dtype(dtype: DType) -> DType {
    if dtype.is_half() { DType::F32 } else { dtype }
}

/// A tensor of one axis, with these elements.
pub(crate) fn vector(dtype: DType, elements: &[Scalar]) -> Tensor {
    Tensor::from_fn(Type::new(dtype, [elements.len()]), |position| elements[position])
}

/// A static shape, as extents.
pub(crate) fn as_extents(shape: &[usize]) -> Vec<Extent> {
    shape.iter().map(|&extent| extent.into()).collect()
}

impl NodeConversion<'_, '_, '_> {
    /// Adds an op that needs no attribute.
    pub(crate) fn op(&mut self, name: &str, operands: &[Value]) -> Checked<Value> {
        self.builder.call(name, operands, [])
    }

    /// Adds an op of one operand and one attribute.
    pub(crate) fn op_with(
        &mut self,
        name: &str,
        x: Value,
        attribute: &str,
        value: impl Into<Attr>,
    ) -> Checked<Value> {
        self.builder.call(name, &[x], [(attribute, value.into())])
    }

    /// Adds an op of a value and a number, which takes the value's element type.
    pub(crate) fn op_by_number(&mut self, name: &str, x: Value, number: Scalar) -> Checked<Value> {
        let number = self.scalar(self.ty(x).dtype, number)?;
        self.op(name, &[x, number])
    }

    pub(crate) fn constant(&mut self, tensor: Tensor) -> Checked<Value> {
        self.builder.add(&tensor.into(), &[])
    }

    pub(crate) fn scalar(&mut self, dtype: DType, value: Scalar) -> Checked<Value> {
        self.constant(Tensor::scalar(dtype, value))
    }

    /// The value in this element type, with no op if it has that already.
    pub(crate) fn cast(&mut self, x: Value, dtype: DType) -> Checked<Value> {
        self.builder.cast(x, dtype)
    }

    /// The value in its [`compute_dtype`].
    pub(crate) fn widen(&mut self, x: Value) -> Checked<Value> {
        self.cast(x, compute_dtype(self.builder[x].ty.dtype))
    }

    /// A matrix product, which is f32 if either operand is f16.
    pub(crate) fn wide_matmul(&mut self, a: Value, b: Value) -> Checked<Value> {
        let is_wide = self.ty(a).dtype.is_half() || self.ty(b).dtype.is_half();
        self.builder.call("matmul", &[a, b], [("wide", is_wide.into())])
    }

    /// The value in this shape, with no op if it has that already.
    pub(crate) fn reshape(&mut self, x: Value, shape: &[usize]) -> Checked<Value> {
        self.reshape_to(x, &as_extents(shape))
    }

    /// As [`Self::reshape`], for axes that may be bounded.
    pub(crate) fn reshape_to(&mut self, x: Value, extents: &[Extent]) -> Checked<Value> {
        if self.builder[x].ty.extents() == extents {
            return Ok(x);
        }
        self.op_with("reshape", x, "shape", extents.to_vec())
    }

    /// The value broadcast to this shape.
    pub(crate) fn expand(&mut self, x: Value, extents: &[Extent]) -> Checked<Value> {
        self.op_with("expand", x, "shape", extents.to_vec())
    }

    pub(crate) fn transpose(&mut self, x: Value, permutation: &[usize]) -> Checked<Value> {
        self.op_with("transpose", x, "perm", permutation.to_vec())
    }

    pub(crate) fn concat(&mut self, operands: &[Value], axis: usize) -> Checked<Value> {
        self.builder.call("concat", operands, [("axis", axis.into())])
    }

    pub(crate) fn gather(&mut self, x: Value, indices: Value, axis: usize) -> Checked<Value> {
        self.builder.call("gather", &[x, indices], [("axis", axis.into())])
    }
}
