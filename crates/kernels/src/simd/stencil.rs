//! A window that slides over planes of f32, each on its own: depthwise convolutions and pools.
//!
//! Lanes run along a row of outputs and are masked at its borders, so nothing is padded. The taps
//! of one vector of outputs are located once, and then serve every plane. Several planes advance
//! together, which hides the latency even when a piece is one short row.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::vector::{ANY_STEP, MAX_LANES, Vector, lane_mask};
use crate::patch::Patch;
use crate::window::{KernelWindow, OutputRun};

/// The most taps that are summed in f32, one after another.
pub(crate) const MAX_VECTOR_TAPS: usize = 1024;
/// How many planes advance together.
pub(crate) const PLANES_AT_ONCE: usize = 8;

/// Some planes, and what to do with the taps of each window.
#[derive(Clone, Copy)]
pub(crate) struct StencilPlanes<'a> {
    pub(crate) window: &'a KernelWindow,
    /// One row for each plane, at its first element.
    pub(crate) starts: Patch,
    pub(crate) reduction: TapReduction<'a>,
}

/// How the taps of a window become one element.
#[derive(Clone, Copy)]
pub(crate) enum TapReduction<'a> {
    /// A sum, with a contiguous row of weights for each plane.
    Weighted(Patch),
    Max,
    /// The sum, over the number of taps that lie inside this other window's image.
    Mean(&'a KernelWindow),
}

// The same three as constants, since a generic parameter can't be an enum.
pub(super) const WEIGHTED: u8 = 0;
pub(super) const MAX: u8 = 1;
pub(super) const MEAN: u8 = 2;

/// One tap of a vector of outputs, which is the same for every plane.
struct VectorTap {
    offset: isize,
    /// Which of the elements from there lie inside the plane, for [`Vector::gather`].
    mask: u32,
    /// The column of its weight.
    weight: u32,
}

/// All that one vector of outputs needs, in every plane.
#[derive(Clone, Copy)]
struct OutputVector<'a, V> {
    taps: &'a [VectorTap],
    /// How far apart the elements are that the lanes read.
    step: isize,
    starts: Patch,
    /// Only a weighted sum reads them.
    weights: Patch,
    /// What a mean divides each lane by.
    counts: V,
    result: Patch,
}

/// Fills a row of `result` for each plane, with the outputs at these row-major positions.
#[inline(always)]
pub(super) unsafe fn stencil<V: Vector>(
    planes: &StencilPlanes<'_>,
    positions: Range<usize>,
    result: &Patch,
) {
    match planes.reduction {
        TapReduction::Weighted(_) => by_step::<V, WEIGHTED>(planes, positions, result),
        TapReduction::Max => by_step::<V, MAX>(planes, positions, result),
        TapReduction::Mean(_) => by_step::<V, MEAN>(planes, positions, result),
    }
}

#[inline(always)]
unsafe fn by_step<V: Vector, const REDUCTION: u8>(
    planes: &StencilPlanes<'_>,
    positions: Range<usize>,
    result: &Patch,
) {
    match planes.window.step() {
        1 => slide::<V, REDUCTION, 1>(planes, positions, result),
        2 => slide::<V, REDUCTION, 2>(planes, positions, result),
        _ => slide::<V, REDUCTION, ANY_STEP>(planes, positions, result),
    }
}

#[inline(always)]
unsafe fn slide<V: Vector, const REDUCTION: u8, const STEP: isize>(
    planes: &StencilPlanes<'_>,
    positions: Range<usize>,
    result: &Patch,
) {
    let StencilPlanes { window, starts, reduction } = *planes;
    let step = window.step();
    let weights = if let TapReduction::Weighted(weights) = reduction { weights } else { starts };

    let mut room = [const { MaybeUninit::uninit() }; MAX_VECTOR_TAPS];
    for OutputRun { row, outputs: run, first_col } in window.runs(positions) {
        for first in run.clone().step_by(V::LANES) {
            let outputs = first..run.end.min(first + V::LANES);
            let taps = locate_taps::<V, STEP>(window, row, &outputs, &mut room);
            let counts: V = match reduction {
                TapReduction::Mean(counted) => count_taps(counted, row, &outputs),
                _ => V::zero(),
            };
            let col = first_col + first - run.start;
            let result = result.part(0..result.rows, col..col + outputs.len());
            let vector = OutputVector { taps, step, starts, weights, counts, result };

            let mut plane = 0;
            while plane < result.rows {
                // Other steps read lane by lane, so there is no latency to hide.
                plane += if STEP != ANY_STEP && result.rows - plane >= PLANES_AT_ONCE {
                    reduce_taps::<V, REDUCTION, STEP, PLANES_AT_ONCE>(vector, plane)
                } else {
                    reduce_taps::<V, REDUCTION, STEP, 1>(vector, plane)
                };
            }
        }
    }
}

/// The taps of at most a vector of outputs, without the lines that lie in the padding.
#[inline(always)]
unsafe fn locate_taps<'a, V: Vector, const STEP: isize>(
    window: &KernelWindow,
    row: usize,
    outputs: &Range<usize>,
    room: &'a mut [MaybeUninit<VectorTap>; MAX_VECTOR_TAPS],
) -> &'a [VectorTap] {
    let mut found = 0;
    for line in 0..window.lines() {
        let Some(line_start) = window.line_offset(row, line) else { continue };
        for tap in 0..window.taps_per_line() {
            let offset = line_start + window.tap_offset(outputs.start, tap);
            let mask = V::gather_mask::<STEP>(window.inside(tap, outputs));
            let weight = (line * window.taps_per_line() + tap) as u32;
            room[found].write(VectorTap { offset, mask, weight });
            found += 1;
        }
    }
    room[..found].assume_init_ref()
}

/// How many taps of each window lie inside the plane, but at least 1, so that the mean of none is
/// 0.
#[inline(always)]
unsafe fn count_taps<V: Vector>(window: &KernelWindow, row: usize, outputs: &Range<usize>) -> V {
    let lines = V::splat(window.lines_inside(row) as f32);
    count_taps_in_line::<V>(window, outputs).mul(lines).greater(V::splat(1.0))
}

/// How many taps of one line of each window lie inside the plane.
#[inline(always)]
pub(super) unsafe fn count_taps_in_line<V: Vector>(
    window: &KernelWindow,
    outputs: &Range<usize>,
) -> V {
    let ones = [1.0; MAX_LANES];
    let mut counts = V::zero();
    for tap in 0..window.taps_per_line() {
        let inside = lane_mask(window.inside(tap, outputs));
        counts = counts.add(V::load_masked(ones.as_ptr(), inside, V::zero()));
    }
    counts
}

/// Computes one vector in each of `PLANES` planes, and gives that number.
#[inline(always)]
unsafe fn reduce_taps<V: Vector, const REDUCTION: u8, const STEP: isize, const PLANES: usize>(
    vector: OutputVector<'_, V>,
    first_plane: usize,
) -> usize {
    let OutputVector { taps, step, starts, weights, counts, result } = vector;

    // Lanes in the padding read this, which changes no total.
    let identity = V::splat(if REDUCTION == MAX { f32::NEG_INFINITY } else { 0.0 });
    let mut totals = [identity; PLANES];
    for tap in taps {
        unrolled!(n < PLANES => {
            let from = starts.row(first_plane + n).wrapping_offset(tap.offset);
            let values = V::gather::<STEP>(from, step, tap.mask, identity);
            let weight = weights.row(first_plane + n).wrapping_add(tap.weight as usize);
            totals[n] = match REDUCTION {
                WEIGHTED => values.mul_add(V::splat(weight.read_unaligned()), totals[n]),
                MAX => totals[n].max(values),
                _ => totals[n].add(values),
            };
        });
    }

    let lanes = lane_mask(0..result.cols);
    unrolled!(n < PLANES => {
        let values = if REDUCTION == MEAN { totals[n].div(counts) } else { totals[n] };
        values.store_masked(result.row(first_plane + n), lanes);
    });
    PLANES
}
