//! The offsets that a window reads as it slides over one plane of an image.
//!
//! Loops run along the last axis, so it is set apart. A **row** is the outputs that differ only
//! along that axis, and a **line** is the taps that do. A 3 × 5 window has 3 lines of 5 taps. For a
//! row of outputs, a line lies either wholly in the padding or in one row of the image.

use std::ops::Range;

use tuck_step::WindowAxis;

/// Outputs that are adjacent within a row.
pub(crate) struct OutputRun {
    pub(crate) row: usize,
    /// Their indices along the last axis.
    pub(crate) outputs: Range<usize>,
    /// How many of the outputs that were asked for come before them.
    pub(crate) first_col: usize,
}

/// A window over one axis or more, none of which has a divisor.
#[derive(Clone, Debug)]
pub(crate) struct KernelWindow {
    /// There is at least one.
    outer: Box<[WindowAxis]>,
    last: WindowAxis,
    lines: usize,
    /// For each tap of a line, the outputs for which it lies inside the image.
    inside: Box<[Range<usize>]>,
}

impl KernelWindow {
    pub(crate) fn new(axes: &[WindowAxis]) -> Self {
        // A window over one axis has a single row.
        let single_row = [WindowAxis::pointwise(1, 0)];
        let outer = if axes.len() == 1 { &single_row } else { &axes[..axes.len() - 1] };
        let last = axes[axes.len() - 1];
        // Nothing bounds a pool's taps by the size of a tensor, so their product may overflow.
        let lines = outer.iter().fold(1, |lines, axis| axis.taps.saturating_mul(lines));
        let inside = (0..last.taps).map(|tap| outputs_inside(&last, tap)).collect();
        Self { outer: outer.into(), last, lines, inside }
    }

    #[inline(always)]
    pub(crate) fn lines(&self) -> usize {
        self.lines
    }

    #[inline(always)]
    pub(crate) fn taps_per_line(&self) -> usize {
        self.inside.len()
    }

    /// The axis that counts the rows, if the window has at most two.
    #[inline(always)]
    pub(crate) fn vertical(&self) -> Option<&WindowAxis> {
        if let [only] = &*self.outer { Some(only) } else { None }
    }

    #[inline(always)]
    pub(crate) fn outputs_per_row(&self) -> usize {
        self.last.outputs
    }

    /// How many lines lie inside the image, for a row of outputs.
    #[inline(always)]
    pub(crate) fn lines_inside(&self, row: usize) -> usize {
        (0..self.lines).filter(|&line| self.line_offset(row, line).is_some()).count()
    }

    pub(crate) fn taps(&self) -> usize {
        self.lines.saturating_mul(self.taps_per_line())
    }

    /// How far apart the elements are that one tap reads for adjacent outputs.
    #[inline(always)]
    pub(crate) fn step(&self) -> isize {
        self.last.stride * self.last.image_stride
    }

    /// The outputs at these row-major positions, row by row.
    #[inline(always)]
    pub(crate) fn runs(&self, positions: Range<usize>) -> impl Iterator<Item = OutputRun> + use<> {
        let width = self.last.outputs;
        let rows = positions.start / width..positions.end.div_ceil(width);
        rows.map(move |row| {
            let row_start = row * width;
            let start = positions.start.max(row_start);
            let end = positions.end.min(row_start + width);
            let outputs = start - row_start..end - row_start;
            OutputRun { row, outputs, first_col: start - positions.start }
        })
    }

    /// The start of the image's row that a line reads for a row of outputs, unless that is padding.
    #[inline(always)]
    pub(crate) fn line_offset(&self, mut row: usize, mut line: usize) -> Option<isize> {
        let mut offset = 0;
        for axis in self.outer[1..].iter().rev() {
            offset += offset_along(axis, row % axis.outputs, line % axis.taps)?;
            row /= axis.outputs;
            line /= axis.taps;
        }
        // The first axis needs no division, so a window over two axes has none.
        Some(offset + offset_along(&self.outer[0], row, line)?)
    }

    /// The same, as if the image had no borders.
    #[inline(always)]
    pub(crate) fn unbounded_line_offset(&self, mut row: usize, mut line: usize) -> isize {
        let along = |axis: &WindowAxis, output: usize, tap: usize| {
            axis.index(output, tap).wrapping_mul(axis.image_stride)
        };
        let mut offset: isize = 0;
        for axis in self.outer[1..].iter().rev() {
            offset = offset.wrapping_add(along(axis, row % axis.outputs, line % axis.taps));
            row /= axis.outputs;
            line /= axis.taps;
        }
        offset.wrapping_add(along(&self.outer[0], row, line))
    }

    /// Where in that row a tap reads for an output. It means something only inside the image.
    #[inline(always)]
    pub(crate) fn tap_offset(&self, output: usize, tap: usize) -> isize {
        self.last.index(output, tap).wrapping_mul(self.last.image_stride)
    }

    /// Those of `outputs` for which a tap lies inside the image, counted from their start.
    #[inline(always)]
    pub(crate) fn inside(&self, tap: usize, outputs: &Range<usize>) -> Range<usize> {
        let within = |output: usize| output.min(outputs.end).saturating_sub(outputs.start);
        within(self.inside[tap].start)..within(self.inside[tap].end)
    }

    /// The offsets of those taps of one output that lie inside the image.
    pub(crate) fn offsets(&self, row: usize, output: usize) -> impl Iterator<Item = isize> {
        let taps = (0..self.taps_per_line()).filter(move |&tap| self.inside[tap].contains(&output));
        let within_line = taps.map(move |tap| self.tap_offset(output, tap));
        let line_starts = (0..self.lines).filter_map(move |line| self.line_offset(row, line));
        line_starts.flat_map(move |start| within_line.clone().map(move |offset| start + offset))
    }
}

/// Where along an axis a tap of an output reads, unless that is padding.
#[inline(always)]
fn offset_along(axis: &WindowAxis, output: usize, tap: usize) -> Option<isize> {
    let index = axis.index(output, tap);
    if (0..axis.extent as isize).contains(&index) { Some(index * axis.image_stride) } else { None }
}

/// The outputs for which a tap lies inside the image. The range may go past the last output.
fn outputs_inside(axis: &WindowAxis, tap: usize) -> Range<usize> {
    let first_to_reach = |index: isize| {
        let distance = (index - axis.index(0, tap)).max(0) as usize;
        distance.div_ceil(axis.stride as usize)
    };
    first_to_reach(0)..first_to_reach(axis.extent as isize)
}

/// How many outputs a window has in each plane.
pub(crate) fn outputs_per_plane(axes: &[WindowAxis]) -> usize {
    axes.iter().map(|axis| axis.outputs).product()
}
