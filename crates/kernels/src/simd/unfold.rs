//! Unfolding an image of f32 into a panel, a whole vector at a time.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::taps::{LocatedTap, MAX_TAPS, OutputVector};
use super::vector::Vector;
use crate::patch::Patch;
use crate::ranges::chunks;
use crate::window::KernelWindow;

/// Fills a row of `panel` for each tap of each plane, with what it reads for these outputs.
/// `starts` has a row for each plane, at its first element.
///
/// The rows are written in whole vectors, with zeros for the padding and after the last output.
#[inline(always)]
pub(super) unsafe fn unfold_planes<V: Vector>(
    window: &KernelWindow,
    starts: &Patch,
    positions: Range<usize>,
    panel: &Patch,
) {
    for outputs in chunks(positions.clone(), V::LANES) {
        let to = panel.shifted((outputs.start - positions.start) as isize);
        match window.step() {
            1 => unfold_vector::<V, 1>(window, *starts, outputs, to),
            _ => unfold_vector::<V, 2>(window, *starts, outputs, to),
        }
    }
}

#[inline(always)]
unsafe fn unfold_vector<V: Vector, const STEP: isize>(
    window: &KernelWindow,
    starts: Patch,
    positions: Range<usize>,
    to: Patch,
) {
    let vector = OutputVector::locate::<V, STEP>(window, positions);
    let mut room = [const { MaybeUninit::uninit() }; MAX_TAPS];
    for (number, &run) in vector.runs().iter().enumerate() {
        let taps = vector.taps(&[run], &mut room);

        // Several planes at a time share the reading of each tap's mask.
        let lanes = (number > 0).then_some(run.lanes);
        let mut plane = 0;
        while plane < starts.rows {
            plane += match starts.rows - plane {
                4.. => copy_taps::<V, STEP, 4>(taps, &starts, plane, &to, lanes),
                _ => copy_taps::<V, STEP, 1>(taps, &starts, plane, &to, lanes),
            };
        }
    }
}

/// Copies one run from `PLANES` planes, and gives that number. It writes only `lanes`, if those
/// are given.
#[inline(always)]
unsafe fn copy_taps<V: Vector, const STEP: isize, const PLANES: usize>(
    taps: &[LocatedTap],
    starts: &Patch,
    first_plane: usize,
    panel: &Patch,
    lanes: Option<u32>,
) -> usize {
    for (number, tap) in taps.iter().enumerate() {
        unrolled!(n < PLANES => {
            let plane = first_plane + n;
            let from = starts.row(plane).wrapping_offset(tap.offset);
            let values = V::gather::<STEP>(from, STEP, tap.mask, V::zero());
            let to = panel.row(plane * taps.len() + number);
            match lanes {
                None => values.store(to),
                Some(lanes) => values.store_masked(to, lanes),
            }
        });
    }
    PLANES
}
