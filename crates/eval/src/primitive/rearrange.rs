//! Ops that only move elements.

use tuck_ir::{Tensor, Type};
use tuck_ops::primitive::{Cut, Pad, PadMode, Slice, Transpose, UpdateSlice};

use super::index::{at, tabulate};

/// Fills the result from `x`. `redirect` gets each index of the result and a copy of it, and turns
/// the copy into the index to read.
fn redirected(x: &Tensor, ty: Type, redirect: impl Fn(&[usize], &mut [usize])) -> Tensor {
    let mut source = vec![0; ty.rank()];
    tabulate(ty, |index| {
        source.copy_from_slice(index);
        redirect(index, &mut source);
        at(x, &source)
    })
}

pub(super) fn transpose(op: &Transpose, x: &Tensor, ty: Type) -> Tensor {
    redirected(x, ty, |index, source| {
        for (&axis, &i) in op.perm.iter().zip(index) {
            source[axis] = i;
        }
    })
}

/// In normal form, each start is the first index taken.
pub(super) fn slice(op: &Slice, x: &Tensor, ty: Type) -> Tensor {
    redirected(x, ty, |index, source| {
        for (i, &axis) in op.axes.iter().enumerate() {
            source[axis] = (op.starts[i] + index[axis] as i64 * op.steps[i]) as usize;
        }
    })
}

pub(super) fn update_slice(op: &UpdateSlice, x: &Tensor, updates: &Tensor, ty: Type) -> Tensor {
    let mut source = vec![0; ty.rank()];
    tabulate(ty, |index| {
        source.copy_from_slice(index);
        for (i, &axis) in op.axes.iter().enumerate() {
            let distance = index[axis] as i64 - op.starts[i];
            let own = distance / op.steps[i];
            let count = updates.ty().shape[axis] as i64;
            if distance % op.steps[i] != 0 || !(0..count).contains(&own) {
                return at(x, index);
            }
            source[axis] = own as usize;
        }
        at(updates, &source)
    })
}

pub(super) fn cut(op: &Cut, x: &Tensor, ty: Type) -> Tensor {
    redirected(x, ty, |_, source| source[op.axis] += op.start)
}

pub(super) fn concat(axis: usize, parts: &[Tensor], ty: Type) -> Tensor {
    // For each index along the axis: the operand that it lies in, and its index there.
    let owners: Vec<_> =
        parts.iter().flat_map(|part| (0..part.ty().shape[axis]).map(move |i| (part, i))).collect();
    let mut source = vec![0; ty.rank()];
    tabulate(ty, |index| {
        let (part, own) = owners[index[axis]];
        source.copy_from_slice(index);
        source[axis] = own;
        at(part, &source)
    })
}

pub(super) fn pad(op: &Pad, x: &Tensor, ty: Type) -> Tensor {
    let mut source = vec![0; ty.rank()];
    tabulate(ty, |index| {
        for (axis, &extent) in x.ty().shape.iter().enumerate() {
            let i = index[axis] as i64 - op.pads[axis] as i64;
            let extent = extent as i64;
            source[axis] = match op.mode {
                _ if (0..extent).contains(&i) => i,
                PadMode::Constant => return op.value,
                PadMode::Edge => i.clamp(0, extent - 1),
                PadMode::Wrap => i.rem_euclid(extent),
                PadMode::Reflect => {
                    let period = (2 * extent - 2).max(1);
                    i.rem_euclid(period).min((-i).rem_euclid(period))
                }
            } as usize;
        }
        at(x, &source)
    })
}
