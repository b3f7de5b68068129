//! A window that slides over planes of f32, each on its own: depthwise convolutions and pools.
//!
//! Lanes run along a row and are masked at its borders, so nothing is padded. Several planes
//! advance together, which hides the latency even when a piece is one short row.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::vector::{Vector, bits};
use crate::patch::Patch;
use crate::stencil::{Blend, MAX_VECTOR_TAPS};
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

/// One tap of a vector of windows, which is the same for every plane.
struct Tap {
    offset: isize,
    /// Which of the elements from there lie inside the plane, for [`Vector::gather`].
    lanes: u32,
    /// The column of its weight.
    weight: u32,
}

/// Fills a row of `result` for each plane, with the windows at the row-major positions `cols`.
#[inline(always)]
pub(super) unsafe fn slide<V: Vector>(planes: &Planes<'_>, cols: Range<usize>, result: &Patch) {
    macro_rules! for_step {
        ($blend:ident) => {
            match planes.window.step() {
                1 => by_vectors::<V, $blend, 1>(planes, cols, result),
                2 => by_vectors::<V, $blend, 2>(planes, cols, result),
                _ => by_vectors::<V, $blend, 0>(planes, cols, result),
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
unsafe fn by_vectors<V: Vector, const BLEND: u8, const STEP: isize>(
    planes: &Planes<'_>,
    cols: Range<usize>,
    result: &Patch,
) {
    let Planes { window, blend, .. } = *planes;
    let mut taps = [const { MaybeUninit::uninit() }; MAX_VECTOR_TAPS];
    for Segment { row, outputs: all, at } in window.segments(cols) {
        for first in all.clone().step_by(V::LANES) {
            let (outputs, mut found) = (first..all.end.min(first + V::LANES), 0);
            for line in 0..window.lines() {
                let Some(start) = window.line_offset(row, line) else { continue };
                for tap in 0..window.width() {
                    let (offset, lanes) = (
                        start + window.tap_offset(first, tap),
                        V::spread::<STEP>(window.inside(tap, &outputs)),
                    );
                    taps[found].write(Tap {
                        offset,
                        lanes,
                        weight: (line * window.width() + tap) as u32,
                    });
                    found += 1;
                }
            }
            let taps = taps[..found].assume_init_ref();
            let count = if let Blend::Mean(counted) = blend {
                count(counted, row, &outputs)
            } else {
                V::zero()
            };
            let (result, mut plane) = (
                result.part(0..result.rows, at + first - all.start..at + outputs.end - all.start),
                0,
            );
            while plane < result.rows {
                plane += match result.rows - plane {
                    8.. if STEP != 0 => {
                        group::<V, BLEND, STEP, 8>(*planes, plane, taps, count, result)
                    }
                    _ => group::<V, BLEND, STEP, 1>(*planes, plane, taps, count, result),
                };
            }
        }
    }
}

/// Computes one vector of each of `COUNT` planes.
#[inline(always)]
unsafe fn group<V: Vector, const BLEND: u8, const STEP: isize, const COUNT: usize>(
    Planes { window, starts, weights, .. }: Planes<'_>,
    plane: usize,
    taps: &[Tap],
    count: V,
    result: Patch,
) -> usize {
    let fill = V::splat(if BLEND == GREATEST { f32::NEG_INFINITY } else { 0.0 });
    let mut totals = [fill; COUNT];
    for tap in taps {
        unrolled!(n < COUNT => {
            let values = V::gather::<STEP>(starts.row(plane + n).wrapping_offset(tap.offset), window.step(), tap.lanes, fill);
            let weight = weights.row(plane + n).wrapping_add(tap.weight as usize);
            totals[n] = match BLEND {
                WEIGHTED => values.mul_add(V::splat(weight.read_unaligned()), totals[n]),
                GREATEST => totals[n].max(values),
                _ => totals[n].add(values),
            };
        });
    }
    unrolled!(n < COUNT => {
        if BLEND == MEAN { totals[n].div(count) } else { totals[n] }.store_some(result.row(plane + n), bits(0..result.cols));
    });
    COUNT
}

/// How many taps of each window lie inside the plane, but at least 1, so that the mean of none is
/// 0.
#[inline(always)]
unsafe fn count<V: Vector>(window: &Window, row: usize, outputs: &Range<usize>) -> V {
    let lines = (0..window.lines()).filter(|&line| window.line_offset(row, line).is_some()).count();
    let (each, mut count) = ([lines as f32; 16], V::zero());
    for tap in 0..window.width() {
        count =
            count.add(V::load_some(each.as_ptr(), bits(window.inside(tap, outputs)), V::zero()));
    }
    count.greater(V::splat(1.0))
}
