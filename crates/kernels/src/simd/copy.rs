//! Copies between patches of 4-byte elements. They keep every bit.

use super::map;
use super::vector::{Vector, lane_mask};
use crate::patch::Patch;

/// The side of the squares that are transposed in registers.
const SQUARE: usize = 8;

/// Fills `to` from `from`, whatever their strides.
#[inline(always)]
pub(super) unsafe fn copy_words<V: Vector>(from: &Patch, to: &Patch) {
    let mut from = *from;
    let mut to = *to;

    // The loops store along rows, so a target that is contiguous down its columns is turned.
    let has_dense_cols = to.row_stride == 1 && to.rows > 1;
    if has_dense_cols && (to.col_stride != 1 || to.cols == 1) {
        from = from.transposed();
        to = to.transposed();
    }

    match from.col_stride {
        _ if to.col_stride != 1 => to.assign(&from),
        0 | 1 => map::identity::<V>(&from, &to),
        2 => every_other::<V>(from, to),
        _ if from.row_stride == 1 => transpose::<V>(from, to),
        _ => to.assign(&from),
    }
}

/// Copies from elements that are 2 apart, as the unfolding of a strided convolution does.
#[inline(always)]
unsafe fn every_other<V: Vector>(from: Patch, to: Patch) {
    for row in 0..to.rows {
        for col in (0..to.cols).step_by(V::LANES) {
            let lanes = 0..V::LANES.min(to.cols - col);
            let mask = V::gather_mask::<2>(lanes.clone());
            let values = V::gather::<2>(from.row(row).add(2 * col), 2, mask, V::zero());
            values.store_masked(to.row(row).add(col), lane_mask(lanes));
        }
    }
}

/// Copies from contiguous columns to contiguous rows.
#[inline(always)]
unsafe fn transpose<V: Vector>(from: Patch, to: Patch) {
    if to.rows.min(to.cols) < SQUARE {
        return to.assign(&from);
    }

    // The last square of each side overlaps the one before, so that none is cut short.
    for col in (0..to.cols).step_by(SQUARE) {
        let col = col.min(to.cols - SQUARE);
        for row in (0..to.rows).step_by(SQUARE) {
            let row = row.min(to.rows - SQUARE);
            let source = from.row(row).offset(col as isize * from.col_stride);
            V::transpose(source, from.col_stride, to.row(row).add(col), to.row_stride);
        }
    }
}
