//! Gathers and scatters. A scatter writes the positions that the matching gather would read.

use tuck_ir::{Tensor, Type};
use tuck_ops::Checked;
use tuck_ops::primitive::{Binary, Combine, Gather, index_from_start};

use super::arithmetic::binary;
use super::index::{count, for_each_index, position};

/// Checks the indices, and counts negative ones from the start. Successive indices belong to
/// successive `extents`, over and over.
fn resolve(indices: &Tensor, extents: &[usize]) -> Checked<Vec<usize>> {
    indices
        .iter()
        .zip(extents.iter().cycle())
        .map(|(index, &extent)| index_from_start(index.as_int(), extent))
        .collect()
}

pub(super) fn gather(op: &Gather, x: &Tensor, indices: &Tensor, ty: Type) -> Checked<Tensor> {
    let extent = x.ty().shape[op.axis];
    let slice_size = count(&x.ty().shape[op.axis + 1..]);
    let indices = resolve(indices, &[extent])?;
    Ok(Tensor::from_fn(ty, |position| {
        let slice = position / slice_size;
        let outer = slice / indices.len();
        let index = indices[slice % indices.len()];
        x.get((outer * extent + index) * slice_size + position % slice_size)
    }))
}

/// The positions in `x` that `gather_elements` reads.
pub(super) fn element_positions(x: &Tensor, indices: &Tensor, axis: usize) -> Checked<Vec<usize>> {
    let shape = &x.ty().shape;
    let mut positions = resolve(indices, &[shape[axis]])?;
    for_each_index(&indices.ty().shape, |own, index| {
        let mut source = index.to_vec();
        source[axis] = positions[own];
        positions[own] = position(shape, &source);
    });
    Ok(positions)
}

/// The positions in `x` that `gather_nd` reads.
pub(super) fn slice_positions(
    x: &Tensor,
    indices: &Tensor,
    batch_axes: usize,
) -> Checked<Vec<usize>> {
    // Each row of `indices` indexes `depth` axes, and picks a slice of the axes after them.
    let (rows, last_axis) = indices.ty().shape.split_at(indices.ty().rank() - 1);
    let depth = last_axis[0];
    let (leading, slice) = x.ty().shape.split_at(batch_axes + depth);
    let indices = resolve(indices, &leading[batch_axes..])?;
    let mut positions = Vec::new();
    if count(slice) > 0 {
        for_each_index(rows, |row, index| {
            let source = [&index[..batch_axes], &indices[row * depth..][..depth]].concat();
            let start = position(leading, &source) * count(slice);
            positions.extend(start..start + count(slice));
        });
    }
    Ok(positions)
}

/// The elements of `x` at these positions.
pub(super) fn read(x: &Tensor, positions: &[usize], ty: Type) -> Tensor {
    Tensor::from_fn(ty, |own| x.get(positions[own]))
}

/// `x` with the updates combined into it at these positions, in order.
pub(super) fn scatter(
    x: &Tensor,
    positions: &[usize],
    updates: &Tensor,
    combine: Combine,
    ty: Type,
) -> Tensor {
    let mut result: Vec<_> = x.iter().collect();
    for (&position, update) in positions.iter().zip(updates.iter()) {
        result[position] = match combine {
            Combine::Replace => update,
            Combine::Add => binary(Binary::Add, result[position], update),
            Combine::Mul => binary(Binary::Mul, result[position], update),
            Combine::Max => binary(Binary::Max, result[position], update),
            Combine::Min => binary(Binary::Min, result[position], update),
        };
    }
    Tensor::from_fn(ty, |position| result[position])
}
