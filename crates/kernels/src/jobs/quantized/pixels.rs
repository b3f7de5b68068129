//! An image as the left factor of a convolution, with a row for each output of each group.
//!
//! The terms of a row are the channels of each tap in turn. Where the channels lie last in memory,
//! each tap is one contiguous copy. Any other strides and any window work too.

use tuck_ir::DType;
use tuck_step::WindowAxis;

use crate::grid::GridBlock;
use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::ranges::shifted;
use crate::simd::Routines;
use crate::walk::AxisWalk;
use crate::window::{KernelWindow, OutputRun, outputs_per_plane};

pub(super) struct PixelWindows {
    origin: Pointer,
    /// It finds each group of each batch.
    groups: AxisWalk,
    /// The channels of a group.
    channels: usize,
    channel_stride: isize,
    /// The outputs of a group.
    outputs: usize,
    window: KernelWindow,
}

impl PixelWindows {
    pub(super) fn new(image: &Place, groups: usize, window: &[WindowAxis]) -> Self {
        let (all_channels, channel_stride) = image.axes()[1];
        let channels = all_channels / groups;
        Self {
            origin: image.origin(),
            groups: AxisWalk::new([image.axes()[0], (groups, channel_stride * channels as isize)]),
            channels,
            channel_stride,
            outputs: outputs_per_plane(window),
            window: KernelWindow::new(window),
        }
    }

    pub(super) fn dtype(&self) -> DType {
        self.origin.dtype
    }

    /// Copies a block within one group to `target`, as bytes of its type. Its rows must be
    /// contiguous. Taps in the padding get `padding`.
    pub(super) unsafe fn unfold(
        &self,
        block: &GridBlock,
        padding: u8,
        target: &Patch,
        routines: &Routines,
    ) {
        let Self { window, channels, .. } = self;
        let terms = &block.cols;
        if terms.is_empty() {
            return;
        }
        let group = self.origin.offset(self.groups.offset(block.rows.start / self.outputs));
        let first = block.rows.start % self.outputs;

        for tap in terms.start / channels..terms.end.div_ceil(*channels) {
            let start = terms.start.max(tap * channels);
            let end = terms.end.min((tap + 1) * channels);
            let cols = start - terms.start..end - terms.start;
            let source = group.offset((start - tap * channels) as isize * self.channel_stride);
            let line = tap / window.taps_per_line();
            let tap = tap % window.taps_per_line();

            for OutputRun { row, outputs, first_col } in window.runs(first..first + target.rows) {
                let mut inside = 0..0;
                if let Some(line_start) = window.line_offset(row, line) {
                    inside = window.inside(tap, &outputs);
                    let offset = line_start + window.tap_offset(outputs.start + inside.start, tap);
                    let pixels = (inside.len(), window.step());
                    let from = Patch::new(
                        source.offset(offset),
                        pixels,
                        (cols.len(), self.channel_stride),
                    );
                    let to = target.part(shifted(&inside, first_col), cols.clone());
                    (routines.copy_bytes)(&from, &to);
                }
                for output in (0..inside.start).chain(inside.end..outputs.len()) {
                    let to = target.at(first_col + output, cols.start);
                    to.address.write_bytes(padding, cols.len());
                }
            }
        }
    }
}
