//! Copies between patches of 4-byte elements. They keep every bit.

use super::map;
use super::vector::{Vector, bits};
use crate::patch::Patch;

/// The side of the squares that are transposed in registers.
const SQUARE: usize = 8;

/// Fills `to` from `from`, whatever their strides.
#[inline(always)]
pub(super) unsafe fn copy_words<V: Vector>(from: &Patch, to: &Patch) {
    let is_columnar = to.row_stride == 1 && to.rows > 1 && (to.col_stride != 1 || to.cols == 1);
    let (from, to) = if is_columnar { (from.transposed(), to.transposed()) } else { (*from, *to) };
    match (from.row_stride, from.col_stride) {
        _ if to.col_stride != 1 => to.assign(&from),
        (_, 0 | 1) => map::identity::<V>(&from, &to),
        (_, 2) => every_other::<V>(from, to),
        (1, _) => transpose::<V>(from, to),
        _ => to.assign(&from),
    }
}

#[inline(always)]
unsafe fn every_other<V: Vector>(from: Patch, to: Patch) {
    for row in 0..to.rows {
        for col in (0..to.cols).step_by(V::LANES) {
            let lanes = 0..V::LANES.min(to.cols - col);
            let values = V::gather::<2>(
                from.row(row).add(2 * col),
                2,
                V::spread::<2>(lanes.clone()),
                V::zero(),
            );
            values.store_some(to.row(row).add(col), bits(lanes));
        }
    }
}

#[inline(always)]
unsafe fn transpose<V: Vector>(from: Patch, to: Patch) {
    if to.rows.min(to.cols) < SQUARE {
        return to.assign(&from);
    }
    // The last square of each side overlaps the one before.
    for col in (0..to.cols).step_by(SQUARE).map(|col| col.min(to.cols - SQUARE)) {
        for row in (0..to.rows).step_by(SQUARE).map(|row| row.min(to.rows - SQUARE)) {
            let source = from.row(row).offset(col as isize * from.col_stride);
            V::transpose(source, from.col_stride, to.row(row).add(col), to.row_stride);
        }
    }
}
