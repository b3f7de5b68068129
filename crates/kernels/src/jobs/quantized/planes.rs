//! Planes of bytes, staged so that every tap of a window reads adjacent bytes for adjacent outputs.
//!
//! A plane is one channel of one batch. The lines that some outputs read are copied with their
//! padding, so no loop needs a mask. Under a stride, a line is dealt into **phases**, each of which
//! has the indices that leave one remainder:
//!
//! ```text
//! a b c d e f g, with 1 of padding and a stride of 2:    0 b d f 0 | a c e g .
//! the offsets of 3 taps:                                 0, 5 and 1
//! ```

use std::ops::Range;

use tuck_ir::DType;
use tuck_step::WindowAxis;

use super::segments::{MAX_OUTPUTS, SegmentList};
use crate::grid::GridBlock;
use crate::image::Planes;
use crate::job::Tiling;
use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::simd::{MAX_LANES, QUAD, Routines};
use crate::window::outputs_per_plane;
use crate::workspace::ScratchArea;

/// About the elements of a stencil's tile, which stays in the first cache for its epilogue.
const STENCIL_ELEMENTS: usize = 8192;
pub(super) const MAX_STENCIL_PLANES: usize = 64;
const MAX_STENCIL_TAPS: usize = 4096;

pub(super) struct PaddedPlanes {
    /// The planes as they lie in the image.
    pub(super) unpadded: Planes,
    /// The window along the axis that counts the lines, and along a line.
    down: WindowAxis,
    across: WindowAxis,
    /// The remainder of each phase that some tap reads.
    phases: Box<[usize]>,
    /// How many bytes of a phase lie beyond those of its outputs.
    halo: usize,
    phase_bytes: usize,
    line_bytes: usize,
    plane_bytes: usize,
    tap_offsets: Box<[u32]>,
}

impl PaddedPlanes {
    /// For tiles of at most `outputs` outputs. There is none if the window has over two axes, no
    /// tap or too many, or if a plane would take over `max_bytes`.
    pub(super) fn new(
        image: &Place,
        window: &[WindowAxis],
        outputs: usize,
        max_taps: usize,
        max_bytes: usize,
    ) -> Option<Self> {
        let (down, across) = match *window {
            [across] => (WindowAxis::pointwise(1, 0), across),
            [down, across] => (down, across),
            _ => return None,
        };
        if !(1..=max_taps).contains(&down.taps.checked_mul(across.taps)?) {
            return None;
        }

        let stride = across.stride as usize;
        let mut phases: Vec<usize> = reaches(&across).map(|reach| reach % stride).collect();
        phases.sort_unstable();
        phases.dedup();

        // A tile may start within a line of the result, and so reach into one more.
        let output_lines = (outputs.div_ceil(across.outputs) + 1).min(down.outputs);
        let width = if output_lines == 1 { across.outputs.min(outputs) } else { across.outputs };
        let halo = reaches(&across).max()? / stride;
        let phase_bytes = width.checked_add(halo)?;
        let line_bytes = phase_bytes.checked_mul(phases.len())?;
        let plane_bytes = line_bytes.checked_mul(down.span(0..output_lines).len())?;
        if plane_bytes > max_bytes {
            return None;
        }

        let mut tap_offsets = Vec::new();
        for line in reaches(&down) {
            for reach in reaches(&across) {
                let phase = phases.partition_point(|&phase| phase < reach % stride);
                tap_offsets.push((line * line_bytes + phase * phase_bytes + reach / stride) as u32);
            }
        }

        Some(Self {
            unpadded: Planes::of(image),
            down,
            across,
            phases: phases.into(),
            halo,
            phase_bytes,
            line_bytes,
            plane_bytes,
            tap_offsets: tap_offsets.into(),
        })
    }

    pub(super) fn dtype(&self) -> DType {
        self.unpadded.dtype()
    }

    /// The planes of a depthwise convolution or a pool, and its tiling. A tile has a row for each
    /// of some planes, which fit the panel's area, and a column for each of some outputs.
    pub(super) fn for_stencil(image: &Place, window: &[WindowAxis]) -> Option<(Self, Tiling)> {
        let (batches, _) = image.axes()[0];
        let (channels, _) = image.axes()[1];
        let cols = outputs_per_plane(window);

        // Tiles end with a line of outputs where they can, so that no vector is cut in two.
        let width = window.last()?.outputs;
        let max_cols = if width > MAX_OUTPUTS { MAX_OUTPUTS } else { MAX_OUTPUTS / width * width };
        let tile_cols = cols.min(max_cols);

        // The last segment may overrun the last plane.
        let max_bytes = ScratchArea::Panel.bytes() - 2 * MAX_LANES;
        let planes = Self::new(image, window, tile_cols, MAX_STENCIL_TAPS, max_bytes)?;
        let planes_that_fit = max_bytes / planes.plane_bytes;
        let tile_rows = (STENCIL_ELEMENTS / tile_cols).min(MAX_STENCIL_PLANES).min(planes_that_fit);
        Some((planes, Tiling { batches, rows: channels, cols, tile_rows, tile_cols }))
    }

    /// How far apart the staged planes lie.
    pub(super) fn plane_bytes(&self) -> usize {
        self.plane_bytes
    }

    /// Where in a staged plane each tap reads, for the first output of the rectangle.
    pub(super) fn tap_offsets(&self) -> &[u32] {
        &self.tap_offsets
    }

    /// The rectangle of the result that has these row-major positions. What it reads is staged.
    fn covering(&self, outputs: &Range<usize>) -> GridBlock {
        let width = self.across.outputs;
        let rows = outputs.start / width..outputs.end.div_ceil(width);
        let before = rows.start * width;
        let cols =
            if rows.len() == 1 { outputs.start - before..outputs.end - before } else { 0..width };
        GridBlock { rows, cols }
    }

    /// Adds the segments of the outputs at these row-major positions.
    pub(super) fn list_segments(&self, outputs: Range<usize>, segments: &mut SegmentList) {
        let covered = self.covering(&outputs);
        let width = self.across.outputs;
        for (number, line) in covered.rows.enumerate() {
            let start = outputs.start.max(line * width);
            let end = outputs.end.min((line + 1) * width);
            let line_start = number * self.down.stride as usize * self.line_bytes;
            let from = line_start + (start - line * width - covered.cols.start);
            segments.push_run(from, start - outputs.start..end - outputs.start);
        }
    }

    /// Copies the parts of some planes that these outputs read to `target`, as bytes of its type.
    /// `starts` has the first element of each plane.
    pub(super) unsafe fn stage(
        &self,
        starts: &Patch,
        outputs: &Range<usize>,
        padding: u8,
        target: Pointer,
        routines: &Routines,
    ) {
        let Self { down, across, .. } = self;
        let planes = starts.rows;
        target.address.write_bytes(padding, planes * self.plane_bytes);

        let covered = self.covering(outputs);
        let read = down.span(covered.rows);
        let lines = inside(read.start, 1, read.len(), down.extent);
        let first_line = read.start + lines.start as isize;
        let source = starts.origin.offset(first_line * down.image_stride);

        for (number, &phase) in self.phases.iter().enumerate() {
            let start = across.span(covered.cols.clone()).start + phase as isize;
            let stride = across.stride as usize;
            let cols = inside(start, stride, covered.cols.len() + self.halo, across.extent);
            let from =
                source.offset((start + (cols.start * stride) as isize) * across.image_stride);
            let to = lines.start * self.line_bytes + number * self.phase_bytes + cols.start;
            let to = target.offset(to as isize);

            // Each call takes all the lines of a plane or all the planes of a line, whichever are
            // more.
            let mut outer = Repeat::new(planes, starts.row_stride, self.plane_bytes);
            let mut inner = Repeat::new(lines.len(), down.image_stride, self.line_bytes);
            if outer.count > inner.count {
                std::mem::swap(&mut outer, &mut inner);
            }
            let step = across.stride * across.image_stride;
            let mut from = Patch::new(from, (inner.count, inner.source_stride), (cols.len(), step));
            let mut to = Patch::new(to, (inner.count, inner.target_stride), (cols.len(), 1));
            for _ in 0..outer.count {
                (routines.copy_bytes)(&from, &to);
                from.origin = from.origin.offset(outer.source_stride);
                to.origin = to.origin.offset(outer.target_stride);
            }
        }
    }
}

/// One loop of a copy.
struct Repeat {
    count: usize,
    source_stride: isize,
    target_stride: isize,
}

impl Repeat {
    fn new(count: usize, source_stride: isize, target_stride: usize) -> Self {
        Self { count, source_stride, target_stride: target_stride as isize }
    }
}

/// How far each tap lies past the least index that its window reads.
fn reaches(axis: &WindowAxis) -> impl Iterator<Item = usize> {
    let least = axis.span(0..1).start;
    (0..axis.taps).map(move |tap| (axis.index(0, tap) - least) as usize)
}

/// Which of `count` indices, from `start` on and `stride` apart, lie within an axis of `extent`.
fn inside(start: isize, stride: usize, count: usize, extent: usize) -> Range<usize> {
    let first_to_reach =
        |index: isize| ((index - start).max(0) as usize).div_ceil(stride).min(count);
    first_to_reach(0)..first_to_reach(extent as isize)
}

/// Offsets in fours. The last four are filled up with the last offset.
pub(super) fn in_quads(offsets: Vec<u32>) -> Box<[[u32; QUAD]]> {
    let quad = |taps: &[u32]| std::array::from_fn(|tap| taps[tap.min(taps.len() - 1)]);
    offsets.chunks(QUAD).map(quad).collect()
}
