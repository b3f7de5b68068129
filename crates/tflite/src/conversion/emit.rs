//! Short ways to add the ops that converters often need.

use std::ops::Range;

use tuck_ir::{Attr, DType, Scalar, Tensor, Value};
use tuck_ops::Checked;

use super::OpConversion;

/// What a slice takes of one axis, as `start:end:step` does in NumPy.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct SliceBounds {
    pub start: i64,
    pub end: i64,
    pub step: i64,
}

impl SliceBounds {
    /// All of an axis, last first.
    pub(crate) const REVERSED: Self = Self { start: -1, end: i64::MIN, step: -1 };
}

impl OpConversion<'_, '_, '_> {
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

    /// The value in this shape, with no op if it has that already. A bounded batch stays first.
    pub(crate) fn reshape(&mut self, x: Value, shape: &[usize]) -> Checked<Value> {
        if *self.builder[x].ty.shape == *shape {
            return Ok(x);
        }
        let mut shape: Vec<i64> = shape.iter().map(|&extent| extent as i64).collect();
        if self.builder[x].ty.is_bounded()
            && let Some(batch) = shape.first_mut()
        {
            *batch = -1;
        }
        self.op_with("reshape", x, "shape", shape)
    }

    pub(crate) fn transpose(&mut self, x: Value, permutation: &[usize]) -> Checked<Value> {
        self.op_with("transpose", x, "perm", permutation.to_vec())
    }

    pub(crate) fn concat(&mut self, operands: &[Value], axis: usize) -> Checked<Value> {
        match operands {
            [only] => Ok(*only),
            _ => self.builder.call("concat", operands, [("axis", axis.into())]),
        }
    }

    /// A range of one axis of a value.
    pub(crate) fn slice(&mut self, x: Value, axis: usize, range: Range<usize>) -> Checked<Value> {
        let bounds = SliceBounds { start: range.start as i64, end: range.end as i64, step: 1 };
        self.strided_slice(x, axis, bounds)
    }

    pub(crate) fn strided_slice(
        &mut self,
        x: Value,
        axis: usize,
        bounds: SliceBounds,
    ) -> Checked<Value> {
        let SliceBounds { start, end, step } = bounds;
        let attributes = [("axes", axis as i64), ("starts", start), ("ends", end), ("steps", step)];
        self.builder.call("slice", &[x], attributes.map(|(name, it)| (name, vec![it].into())))
    }

    /// The value held between two numbers.
    pub(crate) fn clip(&mut self, x: Value, low: f64, high: f64) -> Checked<Value> {
        let dtype = self.ty(x).dtype;
        let low = self.scalar(dtype, Scalar::Float(low))?;
        let high = self.scalar(dtype, Scalar::Float(high))?;
        self.op("clip", &[x, low, high])
    }
}
