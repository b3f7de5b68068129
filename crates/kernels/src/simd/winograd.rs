//! The three transforms of Winograd's F(4 × 4, 3 × 3).
//!
//! Along one axis, 3 taps and 6 elements of the image are each taken to 6 **points**. Their 6
//! products give 4 outputs, which would otherwise take 12. Doing so along both axes gives a
//! **square** of 16 outputs from 36 products, and not 144.
//!
//! The points stand for 0, ±√½, ±√2 and infinity. Those round several times less than the usual ±1
//! and ±2. The factors that the method puts on the weights are put on the outputs here.
//!
//! Lanes run along the channels, so no size of image leaves any idle. Tensors have their channels
//! first, and so are transposed in registers on the way in and out.

use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};
use std::mem::MaybeUninit;
use std::ops::Range;

use super::vector::{MAX_LANES, Vector, lane_mask};
use crate::patch::Patch;
use crate::ranges::chunks;

/// The outputs of a square along one axis.
pub(crate) const SQUARE_SIDE: usize = 4;
/// The taps of a filter along one axis.
pub(crate) const FILTER_SIDE: usize = 3;
/// The points along one axis, and the elements of the image that a square reads.
const SIDE: usize = SQUARE_SIDE + FILTER_SIDE - 1;
/// The points of a square.
pub(crate) const POINTS: usize = SIDE * SIDE;
/// The most squares side by side. What they read of a row then fills four of the widest vectors.
pub(crate) const MAX_SQUARES_ACROSS: usize = 15;
const MAX_ROW: usize = 4 * MAX_LANES;

const NEAR: f32 = FRAC_1_SQRT_2;
const FAR: f32 = SQRT_2;
const NEAR_SQUARED: f32 = 0.5;
const FAR_SQUARED: f32 = 2.0;
/// One over the product of a point's distances from the other finite ones.
const NEAR_FACTOR: f32 = -2.0 / 3.0;
const FAR_FACTOR: f32 = 1.0 / 6.0;

/// A matrix for each point, whose rows have room for whole vectors.
#[derive(Clone, Copy)]
pub(crate) struct PointMatrices {
    pub(crate) first: Patch,
    /// How many elements apart they lie.
    pub(crate) stride: isize,
}

impl PointMatrices {
    #[inline(always)]
    pub(crate) fn of_point(&self, point: usize) -> Patch {
        self.first.shifted(point as isize * self.stride)
    }

    /// The same block of each.
    pub(crate) fn part(&self, rows: Range<usize>, cols: Range<usize>) -> Self {
        Self { first: self.first.part(rows, cols), ..*self }
    }
}

/// A rectangle of squares, over some planes of an image.
pub(crate) struct ImageSquares {
    /// The first plane. Its rows are contiguous.
    pub(crate) plane: Patch,
    pub(crate) plane_stride: isize,
    /// The first row and column that are read. Padding may make them negative.
    pub(crate) top: isize,
    pub(crate) left: isize,
    /// How many squares there are each way.
    pub(crate) down: usize,
    pub(crate) across: usize,
}

impl ImageSquares {
    /// What the squares read of one plane.
    pub(crate) fn elements_read(&self, plane: usize) -> Patch {
        let inside = |start: isize, squares: usize, extent: usize| {
            let end = start + (squares * SQUARE_SIDE + FILTER_SIDE - 1) as isize;
            start.clamp(0, extent as isize) as usize..end.clamp(0, extent as isize) as usize
        };
        let rows = inside(self.top, self.down, self.plane.rows);
        let cols = inside(self.left, self.across, self.plane.cols);
        self.plane.part(rows, cols).shifted(plane as isize * self.plane_stride)
    }
}

#[inline(always)]
unsafe fn image_to_points<V: Vector>(x: [V; SIDE]) -> [V; SIDE] {
    let near_even = x[2].mul_add(V::splat(-FAR_SQUARED), x[4]);
    let near_odd = x[1].mul_add(V::splat(-FAR_SQUARED), x[3]);
    let far_even = x[2].mul_add(V::splat(-NEAR_SQUARED), x[4]);
    let far_odd = x[1].mul_add(V::splat(-NEAR_SQUARED), x[3]);
    let both = V::splat(-NEAR_SQUARED - FAR_SQUARED);
    [
        x[2].mul_add(both, x[0].add(x[4])),
        near_odd.mul_add(V::splat(NEAR), near_even),
        near_odd.mul_add(V::splat(-NEAR), near_even),
        far_odd.mul_add(V::splat(FAR), far_even),
        far_odd.mul_add(V::splat(-FAR), far_even),
        x[3].mul_add(both, x[1].add(x[5])),
    ]
}

/// The taps are the coefficients of a polynomial, and these are its values.
#[inline(always)]
unsafe fn taps_to_points<V: Vector>(w: [V; FILTER_SIDE]) -> [V; SIDE] {
    let near_even = w[2].mul_add(V::splat(NEAR_SQUARED), w[0]);
    let far_even = w[2].mul_add(V::splat(FAR_SQUARED), w[0]);
    [
        w[0],
        w[1].mul_add(V::splat(NEAR), near_even),
        w[1].mul_add(V::splat(-NEAR), near_even),
        w[1].mul_add(V::splat(FAR), far_even),
        w[1].mul_add(V::splat(-FAR), far_even),
        w[2],
    ]
}

#[inline(always)]
unsafe fn points_to_outputs<V: Vector>(p: [V; SIDE]) -> [V; SQUARE_SIDE] {
    let near_even = p[1].add(p[2]).mul(V::splat(NEAR_FACTOR));
    let near_odd = p[1].sub(p[2]).mul(V::splat(NEAR_FACTOR * NEAR));
    let far_even = p[3].add(p[4]).mul(V::splat(FAR_FACTOR));
    let far_odd = p[3].sub(p[4]).mul(V::splat(FAR_FACTOR * FAR));
    let near = V::splat(NEAR_SQUARED);
    let far = V::splat(FAR_SQUARED);
    [
        near_even.add(far_even).add(p[0]),
        near_odd.add(far_odd),
        near_even.mul_add(near, far_even.mul(far)),
        near_odd.mul_add(near, far_odd.mul_add(far, p[5])),
    ]
}

/// Transposes as many vectors as each has lanes.
#[inline(always)]
unsafe fn transposed<V: Vector>(mut rows: [V; MAX_LANES]) -> [V; MAX_LANES] {
    // Each round rotates the bits of an element's position by one.
    unrolled!(_round < V::LANES.ilog2() as usize => {
        let before = rows;
        unrolled!(n < V::LANES / 2 => {
            rows[n] = before[2 * n].evens(before[2 * n + 1]);
            rows[n + V::LANES / 2] = before[2 * n].odds(before[2 * n + 1]);
        });
    });
    rows
}

/// Stores each column of a patch as a vector, from `to` on, and some zeros after the last. The
/// patch has contiguous rows, and at most one for each lane.
#[inline(always)]
unsafe fn columns_to_vectors<V: Vector>(from: Patch, to: *mut V) {
    for cols in chunks(0..from.cols, V::LANES) {
        let lanes = lane_mask(0..cols.len());
        let mut rows = [V::zero(); MAX_LANES];
        let mut source = from.row(0).wrapping_add(cols.start);
        for (row, vector) in rows.iter_mut().enumerate().take(V::LANES) {
            if row < from.rows {
                *vector = V::load_masked(source, lanes, V::zero());
            }
            source = source.wrapping_offset(from.row_stride);
        }
        let columns = transposed(rows);
        for (col, &vector) in columns.iter().enumerate().take(V::LANES) {
            to.add(cols.start + col).write(vector);
        }
    }
}

/// Transforms each column along its own axis, and stores the points column by column.
macro_rules! store_points {
    ($transform:ident($columns:ident), $to:expr, $stride:expr) => {
        unrolled!(col < SIDE => {
            let values = $transform($columns[col]);
            unrolled!(row < SIDE => {
                values[row].store($to.offset((col * SIDE + row) as isize * $stride));
            });
        });
    };
}

/// Fills matrices that have a row for each square, and a column for each plane.
#[inline(always)]
pub(super) unsafe fn transform_image<V: Vector>(squares: &ImageSquares, points: &PointMatrices) {
    let ImageSquares { plane, plane_stride, top, left, down, across } = *squares;
    let points = *points;
    let width = across * SQUARE_SIDE + FILTER_SIDE - 1;
    let from_left = |index: isize| (index - left).clamp(0, width as isize) as usize;
    let inside = from_left(0)..from_left(plane.cols as isize);

    // The latest rows of the image, with their padding. Each takes the place of the sixth before.
    let mut room = MaybeUninit::<[[V; MAX_ROW + MAX_LANES]; SIDE]>::uninit();
    let room = room.as_mut_ptr().cast::<[V; MAX_ROW + MAX_LANES]>();
    let held = |row: usize| room.add(row % SIDE).cast::<V>();

    for planes in chunks(0..points.first.cols, V::LANES) {
        let mut rows_held = 0;
        for square_row in 0..down {
            let first_row = square_row * SQUARE_SIDE;
            for row in rows_held..first_row + SIDE {
                let index = top + row as isize;
                let mut filled = 0..0;
                if (0..plane.rows as isize).contains(&index) && !inside.is_empty() {
                    let first_col = (left + inside.start as isize) as usize;
                    let first = plane.at(index as usize, first_col);
                    let first = first.offset(planes.start as isize * plane_stride);
                    let from = Patch::new(first, (planes.len(), plane_stride), (inside.len(), 1));
                    columns_to_vectors(from, held(row).add(inside.start));
                    filled = inside.clone();
                }
                for col in (0..filled.start).chain(filled.end..width) {
                    held(row).add(col).write(V::zero());
                }
            }
            rows_held = first_row + SIDE;

            let rows: [*mut V; SIDE] = std::array::from_fn(|row| held(first_row + row));
            for square in 0..across {
                let mut half_done = [[V::zero(); SIDE]; SIDE];
                unrolled!(row < SIDE => {
                    let elements = rows[row].add(square * SQUARE_SIDE).cast::<[V; SIDE]>().read();
                    let values = image_to_points(elements);
                    unrolled!(col < SIDE => { half_done[col][row] = values[col] });
                });
                let to = points.first.row(square_row * across + square).add(planes.start);
                store_points!(image_to_points(half_done), to, points.stride);
            }
        }
    }
}

/// Fills matrices that have a row for each channel, and a column for each filter. `weights` has a
/// contiguous row for each filter, with the taps of each channel in turn.
#[inline(always)]
pub(super) unsafe fn transform_weights<V: Vector>(weights: &Patch, points: &PointMatrices) {
    const TAPS: usize = FILTER_SIDE * FILTER_SIDE;
    let points = *points;
    let mut room = MaybeUninit::<[V; TAPS * MAX_LANES]>::uninit();
    let room = room.as_mut_ptr().cast::<V>();

    for filters in chunks(0..weights.rows, V::LANES) {
        for channels in chunks(0..points.first.rows, V::LANES) {
            let cols = channels.start * TAPS..channels.end * TAPS;
            columns_to_vectors(weights.part(filters.clone(), cols), room);

            for channel in channels.clone() {
                let taps = room.add((channel - channels.start) * TAPS);
                let mut half_done = [[V::zero(); FILTER_SIDE]; SIDE];
                unrolled!(row < FILTER_SIDE => {
                    let line = taps.add(row * FILTER_SIDE).cast::<[V; FILTER_SIDE]>().read();
                    let values = taps_to_points(line);
                    unrolled!(col < SIDE => { half_done[col][row] = values[col] });
                });
                let to = points.first.row(channel).add(filters.start);
                store_points!(taps_to_points(half_done), to, points.stride);
            }
        }
    }
}

/// Gives the outputs of squares that lie side by side, from matrices that have a row for each
/// square and a column for each filter. `result` has a row for each filter. That holds the rows of
/// outputs one after another, each cut to `width`, and has room for whole vectors.
#[inline(always)]
pub(super) unsafe fn transform_sums<V: Vector>(
    points: &PointMatrices,
    width: usize,
    result: &Patch,
) {
    let points = *points;
    let result = *result;
    let mut room = MaybeUninit::<[V; SQUARE_SIDE * MAX_ROW]>::uninit();
    let room = room.as_mut_ptr().cast::<V>();

    for filters in chunks(0..result.rows, V::LANES) {
        // What a square has beyond the width falls on the next row, whose first square then comes
        // later and overwrites it.
        for square in (0..points.first.rows).rev() {
            let first = points.first.row(square).add(filters.start);
            let mut half_done = [[V::zero(); SIDE]; SQUARE_SIDE];
            unrolled!(col < SIDE => {
                let mut column = [V::zero(); SIDE];
                unrolled!(row < SIDE => {
                    let from = first.offset((col * SIDE + row) as isize * points.stride);
                    column[row] = V::load_masked(from, lane_mask(0..filters.len()), V::zero());
                });
                let values = points_to_outputs(column);
                unrolled!(row < SQUARE_SIDE => { half_done[row][col] = values[row] });
            });
            unrolled!(row < SQUARE_SIDE => {
                let to = room.add(row * width + square * SQUARE_SIDE);
                to.cast::<[V; SQUARE_SIDE]>().write(points_to_outputs(half_done[row]));
            });
        }

        for cols in chunks(0..result.cols, V::LANES) {
            let mut columns = [V::zero(); MAX_LANES];
            for (col, vector) in columns.iter_mut().enumerate().take(V::LANES) {
                if col < cols.len() {
                    *vector = room.add(cols.start + col).read();
                }
            }
            let rows = transposed(columns);
            for (row, vector) in rows.iter().enumerate().take(V::LANES) {
                if row < filters.len() {
                    vector.store(result.row(filters.start + row).add(cols.start));
                }
            }
        }
    }
}
