//! Finding what each tap of a window reads, for one vector of outputs.
//!
//! A vector of outputs may span several rows, and so each tap reads it in several **runs** of lanes. Where
//! the image is as wide as the result, those follow each other in memory, and are one masked load.
//! The taps of a run are located once, and then serve every plane.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::vector::{MAX_LANES, Vector, lane_mask};
use crate::ranges::shifted;
use crate::window::{KernelWindow, OutputRun};

/// The most lines of a window, and the most taps of a line.
const MAX_SIDE: usize = 11;
pub(super) const MAX_TAPS: usize = MAX_SIDE * MAX_SIDE;

/// Whether [`OutputVector::locate`] takes this window.
pub(crate) fn can_locate_taps(window: &KernelWindow) -> bool {
    window.lines().max(window.taps_per_line()) <= MAX_SIDE && matches!(window.step(), 1 | 2)
}

/// Some lanes of a vector of outputs, for which each tap is one load.
#[derive(Clone, Copy)]
pub(super) struct LaneRun {
    /// Where the first tap of the first lane would read, even if that is not among them.
    offset: isize,
    /// For [`Vector::store_masked`].
    pub(super) lanes: u32,
    /// The same for [`Vector::gather`].
    mask: u32,
}

/// One tap of a run.
#[derive(Clone, Copy)]
pub(super) struct LocatedTap {
    /// Where it reads, from the start of a plane.
    pub(super) offset: isize,
    /// Which of the elements from there lie inside the plane, for [`Vector::gather`].
    pub(super) mask: u32,
}

/// One vector of outputs. A lane of a tap lies inside the plane if both its line and its place in
/// the line do.
pub(super) struct OutputVector<'a> {
    window: &'a KernelWindow,
    line_masks: [u32; MAX_SIDE],
    tap_masks: [u32; MAX_SIDE],
    runs: [LaneRun; MAX_LANES],
    run_count: usize,
}

impl<'a> OutputVector<'a> {
    /// The outputs at these positions of a plane. `STEP` is the window's.
    #[inline(always)]
    pub(super) fn locate<V: Vector, const STEP: isize>(
        window: &'a KernelWindow,
        positions: Range<usize>,
    ) -> Self {
        let mut line_masks = [0; MAX_SIDE];
        let mut tap_masks = [0; MAX_SIDE];
        let mut runs = [LaneRun { offset: 0, lanes: 0, mask: 0 }; MAX_LANES];
        let mut count = 0;
        for OutputRun { row, outputs, first_col } in window.runs(positions) {
            let own_lanes = first_col..first_col + outputs.len();
            let mask = V::gather_mask::<STEP>(own_lanes.clone());
            for (line, line_mask) in line_masks[..window.lines()].iter_mut().enumerate() {
                if window.line_offset(row, line).is_some() {
                    *line_mask |= mask;
                }
            }
            for (tap, tap_mask) in tap_masks[..window.taps_per_line()].iter_mut().enumerate() {
                let inside = shifted(&window.inside(tap, &outputs), first_col);
                *tap_mask |= V::gather_mask::<STEP>(inside);
            }

            let row_start = window.unbounded_line_offset(row, 0);
            let offset = row_start.wrapping_add(window.tap_offset(outputs.start, 0));
            let offset = offset.wrapping_sub(first_col as isize * STEP);
            if count == 0 || runs[count - 1].offset != offset {
                runs[count].offset = offset;
                count += 1;
            }
            runs[count - 1].lanes |= lane_mask(own_lanes);
            runs[count - 1].mask |= mask;
        }
        Self { window, line_masks, tap_masks, runs, run_count: count }
    }

    #[inline(always)]
    pub(super) fn runs(&self) -> &[LaneRun] {
        &self.runs[..self.run_count]
    }

    /// The taps of some of its runs, one run after another. They are written to `room`.
    #[inline(always)]
    pub(super) unsafe fn taps<'r>(
        &self,
        runs: &[LaneRun],
        room: &'r mut [MaybeUninit<LocatedTap>],
    ) -> &'r [LocatedTap] {
        let window = self.window;
        let first_line = window.unbounded_line_offset(0, 0);
        let to_next_tap = window.tap_offset(0, 1).wrapping_sub(window.tap_offset(0, 0));
        let mut found = 0;
        for run in runs {
            for (line, line_mask) in self.line_masks[..window.lines()].iter().enumerate() {
                let to_line = window.unbounded_line_offset(0, line).wrapping_sub(first_line);
                let mut offset = run.offset.wrapping_add(to_line);
                for tap_mask in &self.tap_masks[..window.taps_per_line()] {
                    let mask = run.mask & line_mask & tap_mask;
                    room[found].write(LocatedTap { offset, mask });
                    found += 1;
                    offset = offset.wrapping_add(to_next_tap);
                }
            }
        }
        std::slice::from_raw_parts(room.as_ptr().cast(), found)
    }
}
