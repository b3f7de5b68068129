//! Taking a tensor apart along an axis and putting one together, which is how loops are unrolled.

use std::ops::Range;

use tuck_import::needs_static_size;
use tuck_ir::{Attr, Extent, Limit, Scalar, Tensor, Type, Value};
use tuck_ops::{Builder, Checked};

use crate::errors::malformed;

/// Refuses to unroll this many steps, if they are too many to write out.
pub(crate) fn check_unrollable(steps: usize) -> Checked<()> {
    Limit::UNROLLED_STEPS.check(steps, "unrolling it")
}

/// The extent of an axis, which must be static since it is `subject`.
pub(crate) fn static_extent(ty: &Type, axis: usize, subject: &str) -> Checked<usize> {
    match ty.bounded(axis) {
        Some(extent) => Err(needs_static_size(subject, &extent.dimensions())),
        None => Ok(ty.shape[axis]),
    }
}

/// The number of steps that it takes to unroll an axis.
pub(crate) fn steps_along(ty: &Type, axis: usize) -> Checked<usize> {
    let steps = static_extent(ty, axis, "the number of steps")?;
    check_unrollable(steps)?;
    Ok(steps)
}

/// A range of an axis.
pub(crate) fn slice(
    builder: &mut Builder,
    x: Value,
    axis: usize,
    range: Range<usize>,
) -> Checked<Value> {
    let attributes = [
        ("starts", Attr::from(vec![range.start])),
        ("ends", Attr::from(vec![range.end])),
        ("axes", Attr::from(vec![axis])),
    ];
    builder.call("slice", &[x], attributes)
}

/// One index of an axis, without that axis.
pub(crate) fn pick(builder: &mut Builder, x: Value, axis: usize, index: usize) -> Checked<Value> {
    let picked = slice(builder, x, axis, index..index + 1)?;
    let shape = without_axis(&builder[x].ty, axis).extents();
    builder.call("reshape", &[picked], [("shape", shape.into())])
}

/// The type of what [`pick`] gives.
pub(crate) fn without_axis(ty: &Type, axis: usize) -> Type {
    let mut extents = ty.extents();
    extents.remove(axis);
    Type::of_extents(ty.dtype, extents)
}

/// Zeros of this type. They are a view of one element, and so take no memory.
pub(crate) fn zeros(builder: &mut Builder, ty: &Type) -> Checked<Value> {
    let zero = builder.add(&Tensor::scalar(ty.dtype, Scalar::Int(0)).into(), &[])?;
    builder.call("expand", &[zero], [("shape", ty.extents().into())])
}

/// Stacks any number of values of the type `item_type` along a new axis.
pub(crate) fn stack(
    builder: &mut Builder,
    items: &[Value],
    item_type: &Type,
    axis: usize,
) -> Checked<Value> {
    if let Some(&odd) = items.iter().find(|&&item| builder[item].ty != *item_type) {
        let odd_type = &builder[odd].ty;
        return Err(malformed(format!("it stacks {item_type} and {odd_type}, which differ")));
    }
    let extents = item_type.extents();
    let (outer, inner) = extents.split_at(axis);
    let stack_shape = |count: usize| [outer, &[Extent::from(count)], inner].concat();
    if items.is_empty() {
        return zeros(builder, &Type::of_extents(item_type.dtype, stack_shape(0)));
    }
    let mut layers = Vec::with_capacity(items.len());
    for &item in items {
        layers.push(builder.call("reshape", &[item], [("shape", stack_shape(1).into())])?);
    }
    match layers[..] {
        [only] => Ok(only),
        _ => builder.call("concat", &layers, [("axis", axis.into())]),
    }
}
