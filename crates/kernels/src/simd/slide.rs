//! A window that slides over planes of f32, each on its own: depthwise convolutions and pools.
//!
//! Lanes run along a row and are masked at its borders, so nothing is padded. Several planes advance together,
//! which hides the latency even when a piece is one short row.

use std::ops::Range;

use super::vector::{Vector, bits};
use crate::patch::Patch;
use crate::stencil::Blend;
use crate::window::{Segment, Window};

const WEIGHTED: u8 = 0;
const GREATEST: u8 = 1;
const MEAN: u8 = 2;

/// Some planes, and what to do with the taps of each window.
#[derive(Clone, Copy)]
pub(crate) struct Planes<'a> {
    pub(crate) window: &'a Window,
    pub(crate) blend: &'a Blend,
    /// One row for each plane, at its first element.
    pub(crate) starts: Patch,
    /// For a weighted blend, one contiguous row for each plane, with a column for each tap.
    pub(crate) weights: Patch,
}

/// Fills a row of `result` for each plane, with the windows at the row-major positions `cols`.
#[inline(always)]
pub(super) unsafe fn slide<V: Vector>(planes: &Planes<'_>, cols: Range<usize>, result: &Patch) {
    macro_rules! for_step {
        ($blend:ident) => {
            match planes.window.step() {
                1 => in_groups::<V, $blend, 1>(planes, cols, result),
                2 => in_groups::<V, $blend, 2>(planes, cols, result),
                _ => in_groups::<V, $blend, 0>(planes, cols, result),
            }
        };
    }
    match planes.blend {
        Blend::Weighted(_) => for_step!(WEIGHTED),
        Blend::Greatest => for_step!(GREATEST),
        Blend::Mean(_) => for_step!(MEAN),
    }
}

#[inline(always)]
unsafe fn in_groups<V: Vector, const BLEND: u8, const STEP: isize>(
    planes: &Planes<'_>,
    cols: Range<usize>,
    result: &Patch,
) {
    let mut plane = 0;
    while plane < result.rows {
        let is_group = STEP != 0 && result.rows - plane >= 8;
        for segment in planes.window.segments(cols.clone()) {
            match is_group {
                true => along::<V, BLEND, STEP, 8>(*planes, plane, &segment, *result),
                false => along::<V, BLEND, STEP, 1>(*planes, plane, &segment, *result),
            }
        }
        plane += if is_group { 8 } else { 1 };
    }
}

/// Computes one segment of `COUNT` planes.
#[inline(always)]
unsafe fn along<V: Vector, const BLEND: u8, const STEP: isize, const COUNT: usize>(
    Planes { window, blend, starts, weights }: Planes<'_>,
    plane: usize,
    segment: &Segment,
    result: Patch,
) {
    let fill = V::splat(if BLEND == GREATEST { f32::NEG_INFINITY } else { 0.0 });
    for first in segment.outputs.clone().step_by(V::LANES) {
        let outputs = first..segment.outputs.end.min(first + V::LANES);
        let mut totals = [fill; COUNT];
        for line in 0..window.lines() {
            let Some(line_offset) = window.line_offset(segment.row, line) else { continue };
            for tap in 0..window.width() {
                let lanes = window.inside(tap, &outputs);
                let from = starts.row(plane).wrapping_offset(line_offset + window.tap_offset(first, tap));
                let weight = weights.row(plane).wrapping_add(line * window.width() + tap);
                unrolled!(n < COUNT => {
                    let from = from.wrapping_offset(n as isize * starts.row_stride);
                    let weight = weight.wrapping_offset(n as isize * weights.row_stride);
                    let values = V::gather::<STEP>(from, window.step(), lanes.clone(), fill);
                    totals[n] = match BLEND {
                        WEIGHTED => values.mul_add(V::splat(weight.read_unaligned()), totals[n]),
                        GREATEST => totals[n].max(values),
                        _ => totals[n].add(values),
                    };
                });
            }
        }
        if let (MEAN, Blend::Mean(counted)) = (BLEND, blend) {
            let count = count::<V>(counted, segment.row, &outputs);
            unrolled!(n < COUNT => { totals[n] = totals[n].div(count) });
        }
        let col = segment.at + first - segment.outputs.start;
        unrolled!(n < COUNT => { totals[n].store_some(result.row(plane + n).add(col), bits(0..outputs.len())) });
    }
}

/// How many taps of each window lie inside the plane, but at least 1, so that the mean of none is 0.
#[inline(always)]
unsafe fn count<V: Vector>(window: &Window, row: usize, outputs: &Range<usize>) -> V {
    let lines = (0..window.lines()).filter(|&line| window.line_offset(row, line).is_some()).count();
    let (each, mut count) = ([lines as f32; 16], V::zero());
    for tap in 0..window.width() {
        count = count.add(V::load_some(each.as_ptr(), bits(window.inside(tap, outputs)), V::zero()));
    }
    count.greater(V::splat(1.0))
}
