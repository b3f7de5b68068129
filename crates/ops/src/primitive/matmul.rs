//! The matrix product.

use tuck_ir::{Type, broadcast};

use super::{
    FIX_SHAPES, KernelRole, Misfit, PieceBounds, Semantics, Typed, product, require, zero_points,
};
use crate::{Along, IndexMap, Reach};

primitive! {
    /// The matrix product over the last two axes, as in NumPy: the others broadcast, and a vector
    /// is a row or a column.
    MatMul = "matmul" ("a, b") {
        /// If given, the operands are 8-bit and the result is i32. It has what to subtract from
        /// `a`, then from `b`: one number, or one for each column.
        zero_points: Vec<i64> as Ints = "[]",
        /// Whether the operands may be any mix of f16, bf16 and f32, which gives f32, or of signed
        /// integers, which gives i64.
        wide: bool as Bool = "false",
    }
}

/// The leading axes of an operand, which broadcast.
fn batch(operand: &Type) -> &[usize] {
    &operand.shape[..operand.rank().saturating_sub(2)]
}

/// The rows of the result. There is no such axis if `a` is a vector.
fn rows(a: &Type) -> Option<usize> {
    a.rank().checked_sub(2).map(|axis| a.shape[axis])
}

/// The columns of the result. There is no such axis if `b` is a vector.
fn columns(b: &Type) -> Option<usize> {
    b.shape.last().copied().filter(|_| b.rank() > 1)
}

/// How many products each element of the result sums.
fn depth(a: &Type) -> usize {
    a.shape[a.rank() - 1]
}

impl Semantics for MatMul {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let a = &operands[0];
        let b = &operands[1];
        let channels = columns(b).unwrap_or(1);
        let dtype = zero_points::check(&mut self.zero_points, &mut self.wide, operands, channels)?;
        require(a.rank() > 0 && b.rank() > 0, "an operand is a scalar", "use `mul` to scale")?;

        let b_rows = b.shape[b.rank().saturating_sub(2)];
        require(
            depth(a) == b_rows,
            format_args!("the first has {} columns, but the second has {b_rows} rows", depth(a)),
            "transpose or reshape an operand, so that the two are equal",
        )?;
        let Some(mut shape) = broadcast(batch(a), batch(b)) else {
            return Err(Misfit { why: "the leading axes don't broadcast".into(), fix: FIX_SHAPES });
        };
        shape.extend(rows(a));
        shape.extend(columns(b));
        Ok(Type::new(dtype, shape))
    }

    fn role(&self) -> KernelRole {
        KernelRole::Head
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let a = &operands[0];
        let b = &operands[1];
        let batch_axes = batch(a).len().max(batch(b).len());

        let mut left = Reach::broadcast(batch(a), batch_axes);
        if rows(a).is_some() {
            left.push(Reach::same(Along::Axis(batch_axes)));
        }
        left.push(Reach::same(Along::Sum));

        let mut right = Reach::broadcast(batch(b), batch_axes);
        right.push(Reach::same(Along::Sum));
        if columns(b).is_some() {
            right.push(Reach::same(Along::Axis(result.rank() - 1)));
        }

        // An f16 result would be rounded after each part of its sum.
        let sum = (!result.dtype.is_half()).then_some(depth(a));
        IndexMap { sum, ..IndexMap::new(vec![left, right], result) }
    }

    fn restrict(&mut self, piece: &PieceBounds<'_>) {
        zero_points::restrict(&mut self.zero_points, piece.result.rank() - 1, piece);
    }

    fn flops(&self, operands: &[Type], result: &Type) -> u64 {
        product([2, result.elements(), depth(&operands[0])])
    }
}
