//! The proof that a value which is planned as a view has the elements that its op would give.

use tuck_ir::{Variant, View};
use tuck_ops::{Meaning, Primitive};

/// Whether `result` is what an op makes of the view `operand`. Each must have its value's shape.
pub(super) fn is_view_of(meaning: &Meaning, operand: &View, result: &View) -> bool {
    match meaning.primitive() {
        Some(Primitive::Reshape(_)) => have_one_order(operand, result),
        Some(primitive) => match rearranged(primitive, operand, &result.shape()) {
            // The offset and the strides of an empty view mean nothing.
            Some(derived) => result.elements() == 0 || derived == *result,
            None => false,
        },
        // `claims` checks the declaration against the op's body, if it has one.
        None => meaning.declared(&Variant::View).is_some() && have_one_order(operand, result),
    }
}

/// Whether two views, of any shapes, reach the same elements in the same row-major order.
pub(super) fn have_one_order(a: &View, b: &View) -> bool {
    a.elements() == b.elements() && (a.elements() == 0 || a.coalesced() == b.coalesced())
}

/// The view of this shape that a primitive takes of `operand`, if it only picks and orders axes and
/// indices.
pub(super) fn rearranged(primitive: &Primitive, operand: &View, shape: &[usize]) -> Option<View> {
    let mut offset = operand.offset();
    let mut strides: Vec<isize> = operand.axes().iter().map(|&(_, stride)| stride).collect();
    match primitive {
        Primitive::Identity(_) | Primitive::Move(_) => {}
        Primitive::Transpose(transpose) => {
            strides = transpose.perm.iter().map(|&axis| strides[axis]).collect();
        }
        Primitive::Slice(slice) => {
            for (entry, &axis) in slice.axes.iter().enumerate() {
                offset += strides[axis] * slice.starts[entry] as isize;
                strides[axis] *= slice.steps[entry] as isize;
            }
        }
        Primitive::Cut(cut) => offset += strides[cut.axis] * cut.start as isize,
        Primitive::Expand(_) => {
            // The axes that grow had an extent of 1, and so have a stride of 0 already.
            let new_axes = shape.len() - strides.len();
            strides.splice(..0, std::iter::repeat_n(0, new_axes));
        }
        _ => return None,
    }
    Some(View::new(offset, shape.iter().copied().zip(strides)))
}
