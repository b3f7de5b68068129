//! The matrix product.

use tuck_ir::{DType, Type, broadcast};

use super::{FIX_SHAPES, Misfit, Part, Role, Semantics, Typed, product, require, zero_points};
use crate::{Along, IndexMap, Reach};

primitive! {
    /// The matrix product over the last two axes, as in NumPy: the others broadcast, and a vector
    /// is a row or a column.
    MatMul = "matmul" ("a, b") {
        /// If given, the operands are 8-bit and the result is i32. It has what to subtract from
        /// `a`, then from `b`: one number, or one for each column.
        zero_points: Vec<i64> as Ints = "[]",
        /// Whether each operand may be f16 or f32, and the result is f32.
        wide: bool as Bool = "false",
    }
}

/// The leading axes of an operand, which broadcast.
fn batch(operand: &Type) -> &[usize] {
    &operand.shape[..operand.rank().saturating_sub(2)]
}

fn depth(a: &Type) -> usize {
    a.shape[a.rank() - 1]
}

impl Semantics for MatMul {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let (a, b) = (&operands[0], &operands[1]);
        let columns = if b.rank() > 1 { b.shape[b.rank() - 1] } else { 1 };
        let dtype = zero_points::check(&mut self.zero_points, &mut self.wide, operands, columns)?;
        require(a.rank() > 0 && b.rank() > 0, "a scalar is no matrix", "use `mul` to scale")?;
        let rows = b.shape[b.rank().saturating_sub(2)];
        let why =
            format_args!("the first has {} columns, but the second has {rows} rows", depth(a));
        require(
            depth(a) == rows,
            why,
            "transpose or reshape an operand, so that the two are equal",
        )?;
        let mut shape = broadcast(batch(a), batch(b)).ok_or_else(|| Misfit {
            why: "the leading axes don't broadcast".into(),
            fix: FIX_SHAPES,
        })?;
        shape.extend((a.rank() > 1).then(|| a.shape[a.rank() - 2]));
        shape.extend((b.rank() > 1).then(|| b.shape[b.rank() - 1]));
        Ok(Type::new(dtype, shape))
    }

    fn role(&self) -> Role {
        Role::Head
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let (a, b) = (&operands[0], &operands[1]);
        let batches = batch(a).len().max(batch(b).len());
        let (mut left, mut right) =
            (Reach::broadcast(batch(a), batches), Reach::broadcast(batch(b), batches));
        left.extend((a.rank() > 1).then(|| Reach::same(Along::Axis(batches))));
        left.push(Reach::same(Along::Sum));
        right.push(Reach::same(Along::Sum));
        right.extend((b.rank() > 1).then(|| Reach::same(Along::Axis(result.rank() - 1))));
        IndexMap {
            sum: (result.dtype != DType::F16).then_some(depth(a)),
            ..IndexMap::new(vec![left, right], result)
        }
    }

    fn restrict(&mut self, part: &Part<'_>) {
        zero_points::restrict(&mut self.zero_points, part.result.rank() - 1, part);
    }

    fn flops(&self, operands: &[Type], result: &Type) -> u64 {
        product([2, result.elements(), depth(&operands[0])])
    }
}
