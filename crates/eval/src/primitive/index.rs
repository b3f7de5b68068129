//! Indices, which have one entry for each axis, and the row-major positions that they stand for.

use tuck_ir::{Scalar, Tensor, Type};

/// The number of elements in a shape.
pub(super) fn count(shape: &[usize]) -> usize {
    shape.iter().product()
}

/// The position of an index. The shape broadcasts: it may have fewer axes, or an extent of 1.
pub(super) fn position(shape: &[usize], index: &[usize]) -> usize {
    let own = &index[index.len() - shape.len()..];
    let mut position = 0;
    for (&extent, &i) in shape.iter().zip(own) {
        position = position * extent + if extent == 1 { 0 } else { i };
    }
    position
}

/// The element at an index, with broadcasting.
pub(super) fn at(tensor: &Tensor, index: &[usize]) -> Scalar {
    tensor.get(position(&tensor.ty().shape, index))
}

/// Moves an index on to the next in row-major order.
fn advance(index: &mut [usize], shape: &[usize]) {
    for (i, &extent) in index.iter_mut().zip(shape).rev() {
        *i += 1;
        if *i < extent {
            return;
        }
        *i = 0;
    }
}

/// Visits each position of a shape in order, with its index.
pub(super) fn for_each_index(shape: &[usize], mut visit: impl FnMut(usize, &[usize])) {
    let mut index = vec![0; shape.len()];
    for position in 0..count(shape) {
        visit(position, &index);
        advance(&mut index, shape);
    }
}

/// The tensor whose element at each index is `element` of it.
pub(super) fn tabulate(ty: Type, mut element: impl FnMut(&[usize]) -> Scalar) -> Tensor {
    let mut index = vec![0; ty.rank()];
    Tensor::from_fn(ty.clone(), |_| {
        let value = element(&index);
        advance(&mut index, &ty.shape);
        value
    })
}
