//! Taking a tensor apart along an axis and putting one together, which is how loops are unrolled.

use std::ops::Range;

use tuck_ir::{Attr, Limit, Scalar, Tensor, Type, Value};
use tuck_ops::{Builder, Checked};

use crate::malformed;

/// The count, unless it is too many steps to write out.
pub(crate) fn bounded(count: usize) -> Checked<usize> {
    Limit::UNROLLED_STEPS.check(count, "unrolling it").map(|()| count)
}

/// A range of an axis.
pub(crate) fn part(
    builder: &mut Builder,
    x: Value,
    axis: usize,
    range: Range<usize>,
) -> Checked<Value> {
    let bounds = [("starts", range.start), ("ends", range.end), ("axes", axis)];
    builder.call("slice", &[x], bounds.map(|(name, bound)| (name, Attr::from(vec![bound]))))
}

/// One index of an axis, without that axis.
pub(crate) fn pick(builder: &mut Builder, x: Value, axis: usize, index: usize) -> Checked<Value> {
    let (one, shape) =
        (part(builder, x, axis, index..index + 1)?, without(&builder[x].ty, axis).shape);
    builder.call("reshape", &[one], [("shape", shape.to_vec().into())])
}

/// The type of what [`pick`] gives.
pub(crate) fn without(ty: &Type, axis: usize) -> Type {
    ty.with_shape([&ty.shape[..axis], &ty.shape[axis + 1..]].concat())
}

/// A view of one zero.
pub(crate) fn zeros(builder: &mut Builder, ty: &Type) -> Checked<Value> {
    let zero = builder.add(&Tensor::scalar(ty.dtype, Scalar::Int(0)).into(), &[])?;
    builder.call("expand", &[zero], [("shape", ty.shape.to_vec().into())])
}

/// Any number of values of the type `each`, along a new axis.
pub(crate) fn stack(
    builder: &mut Builder,
    parts: &[Value],
    each: &Type,
    axis: usize,
) -> Checked<Value> {
    if let Some(&odd) = parts.iter().find(|&&part| builder[part].ty != *each) {
        return Err(malformed(format!("it stacks {each} and {}, which differ", builder[odd].ty)));
    }
    let shape = |count: usize| [&each.shape[..axis], &[count], &each.shape[axis..]].concat();
    if parts.is_empty() {
        return zeros(builder, &each.with_shape(shape(0)));
    }
    let lift = |&part: &Value| builder.call("reshape", &[part], [("shape", shape(1).into())]);
    match parts.iter().map(lift).collect::<Checked<Vec<_>>>()?[..] {
        [only] => Ok(only),
        ref lifted => builder.call("concat", lifted, [("axis", axis.into())]),
    }
}
