//! Unfolding an image of f32 into a panel, a whole vector at a time.
//!
//! A vector of outputs may span several rows, and so each tap reads it in several **pieces**. Where
//! the image is as wide as the result, those follow each other in memory, and are one masked load.
//! The taps of a piece are located once, and then serve every plane.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::vector::{MAX_LANES, Vector, lane_mask};
use crate::patch::Patch;
use crate::ranges::{chunks, shifted};
use crate::window::{KernelWindow, OutputRun};

/// The most lines of a window, and the most taps of a line.
const MAX_SIDE: usize = 11;

/// Whether [`unfold_planes`] has a loop for this window.
pub(crate) fn can_unfold_planes(window: &KernelWindow) -> bool {
    window.lines().max(window.taps_per_line()) <= MAX_SIDE && matches!(window.step(), 1 | 2)
}

/// Some lanes of a vector of outputs, for which each tap is one load.
#[derive(Clone, Copy)]
struct Piece {
    /// Where the first tap of the first lane would read, even if that is not among them.
    offset: isize,
    /// For [`Vector::store_masked`].
    lanes: u32,
    /// The same for [`Vector::gather`].
    mask: u32,
}

/// One tap of a piece.
#[derive(Clone, Copy)]
struct LocatedTap {
    offset: isize,
    /// Which of the elements from there lie inside the plane, for [`Vector::gather`].
    mask: u32,
}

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
    let lines = window.lines();
    let taps_per_line = window.taps_per_line();

    // A lane of a tap lies inside the plane if both its line and its place in the line do.
    let mut line_masks = [0; MAX_SIDE];
    let mut tap_masks = [0; MAX_SIDE];
    let mut pieces = [Piece { offset: 0, lanes: 0, mask: 0 }; MAX_LANES];
    let mut count = 0;
    for OutputRun { row, outputs, first_col } in window.runs(positions) {
        let own_lanes = first_col..first_col + outputs.len();
        let mask = V::gather_mask::<STEP>(own_lanes.clone());
        for (line, line_mask) in line_masks[..lines].iter_mut().enumerate() {
            if window.line_offset(row, line).is_some() {
                *line_mask |= mask;
            }
        }
        for (tap, tap_mask) in tap_masks[..taps_per_line].iter_mut().enumerate() {
            *tap_mask |= V::gather_mask::<STEP>(shifted(&window.inside(tap, &outputs), first_col));
        }

        let row_start = window.unbounded_line_offset(row, 0);
        let offset = row_start.wrapping_add(window.tap_offset(outputs.start, 0));
        let offset = offset.wrapping_sub(first_col as isize * STEP);
        if count == 0 || pieces[count - 1].offset != offset {
            pieces[count].offset = offset;
            count += 1;
        }
        pieces[count - 1].lanes |= lane_mask(own_lanes);
        pieces[count - 1].mask |= mask;
    }

    let first_line = window.unbounded_line_offset(0, 0);
    let to_next_tap = window.tap_offset(0, 1).wrapping_sub(window.tap_offset(0, 0));
    let mut room = [const { MaybeUninit::<LocatedTap>::uninit() }; MAX_SIDE * MAX_SIDE];
    for (number, piece) in pieces[..count].iter().enumerate() {
        let mut found = 0;
        for (line, line_mask) in line_masks[..lines].iter().enumerate() {
            let to_line = window.unbounded_line_offset(0, line).wrapping_sub(first_line);
            let mut offset = piece.offset.wrapping_add(to_line);
            for tap_mask in &tap_masks[..taps_per_line] {
                room[found].write(LocatedTap { offset, mask: piece.mask & line_mask & tap_mask });
                found += 1;
                offset = offset.wrapping_add(to_next_tap);
            }
        }

        // Several planes at a time share the reading of each tap's mask.
        let taps = std::slice::from_raw_parts(room.as_ptr().cast::<LocatedTap>(), found);
        let lanes = (number > 0).then_some(piece.lanes);
        let mut plane = 0;
        while plane < starts.rows {
            plane += match starts.rows - plane {
                4.. => copy_taps::<V, STEP, 4>(taps, &starts, plane, &to, lanes),
                _ => copy_taps::<V, STEP, 1>(taps, &starts, plane, &to, lanes),
            };
        }
    }
}

/// Copies one piece from `PLANES` planes, and gives that number. It writes only `lanes`, if those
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
