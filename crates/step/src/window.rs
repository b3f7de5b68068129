//! The geometry of a window that slides over the spatial axes of an image.
//!
//! An image has the axes `[batch, channel, spatial…]`. Each position of the window gives one
//! **output**, and each element that it reads there is a **tap**. The spatial axes are independent,
//! so a window is one [`WindowAxis`] for each.

use std::ops::Range;

use tuck_ir::View;
use tuck_ops::primitive::ConvTranspose;

/// The axes of an image before this one are its batch and its channels.
pub const FIRST_SPATIAL_AXIS: usize = 2;

/// A window along one axis. Tap `t` of output `o` reads the image at the index
/// `(start + o * stride + t * dilation) / divisor`, if that is whole and lies inside the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowAxis {
    /// The image's extent along this axis.
    pub extent: usize,
    /// How many elements apart the image's indices lie in memory.
    pub image_stride: isize,
    /// The result's extent along this axis.
    pub outputs: usize,
    /// The window's extent.
    pub taps: usize,
    /// Where the first window starts. Padding makes it negative.
    pub start: isize,
    /// How far the window moves from one output to the next.
    pub stride: isize,
    /// How far apart the taps are. It is negative in a transposed convolution.
    pub dilation: isize,
    /// The stride of a transposed convolution, and otherwise 1.
    pub divisor: isize,
}

/// The attributes that a convolution and the pools have in common, with an entry for each spatial
/// axis. `pads` starts with what comes before each.
pub(crate) struct WindowAttributes<'a> {
    pub(crate) taps: &'a [usize],
    pub(crate) strides: &'a [usize],
    pub(crate) dilations: &'a [usize],
    pub(crate) pads: &'a [usize],
}

impl WindowAttributes<'_> {
    /// The window that takes `image` to a result of this shape.
    pub(crate) fn window(&self, image: &View, result: &[usize]) -> Vec<WindowAxis> {
        let along = |axis: usize| {
            let (extent, image_stride) = image.axes()[FIRST_SPATIAL_AXIS + axis];
            WindowAxis {
                extent,
                image_stride,
                outputs: result[FIRST_SPATIAL_AXIS + axis],
                taps: self.taps[axis],
                start: -(self.pads[axis] as isize),
                stride: self.strides[axis] as isize,
                dilation: self.dilations[axis] as isize,
                divisor: 1,
            }
        };
        (0..self.taps.len()).map(along).collect()
    }
}

/// The window of a transposed convolution.
///
/// The op is defined from the image's side: tap `t` of index `i` adds to the output
/// `i * stride + t * dilation - pad`. This is that equation, solved for `i`.
pub(crate) fn transposed_window(
    op: &ConvTranspose,
    taps: &[usize],
    image: &View,
    result: &[usize],
) -> Vec<WindowAxis> {
    let along = |axis: usize| {
        let (extent, image_stride) = image.axes()[FIRST_SPATIAL_AXIS + axis];
        WindowAxis {
            extent,
            image_stride,
            outputs: result[FIRST_SPATIAL_AXIS + axis],
            taps: taps[axis],
            start: op.pads[axis] as isize,
            stride: 1,
            dilation: -(op.dilations[axis] as isize),
            divisor: op.strides[axis] as isize,
        }
    };
    (0..taps.len()).map(along).collect()
}

/// The outputs of an axis that lie `divisor` apart. For all of them the same taps give a whole
/// index, so on their own they have a window with no divisor.
#[derive(Clone, Copy, Debug)]
pub struct Phase {
    /// The first of the outputs.
    pub first_output: usize,
    /// How far apart the outputs are.
    pub output_step: usize,
    /// The first of the taps that they use.
    pub first_tap: usize,
    /// How far apart those taps are.
    pub tap_step: usize,
    /// The window of just those outputs and taps.
    pub axis: WindowAxis,
}

impl WindowAxis {
    /// The window of one tap that reads each index of an axis in turn.
    pub fn pointwise(extent: usize, image_stride: isize) -> Self {
        Self {
            extent,
            image_stride,
            outputs: extent,
            taps: 1,
            start: 0,
            stride: 1,
            dilation: 1,
            divisor: 1,
        }
    }

    /// Whether each output reads just the same index of the image.
    pub fn is_pointwise(&self) -> bool {
        self.taps == 1
            && self.start == 0
            && self.stride == 1
            && self.divisor == 1
            && self.outputs == self.extent
    }

    /// The index that a tap of an output reads, before it is divided. It may lie in the padding.
    #[inline(always)]
    pub fn index(&self, output: usize, tap: usize) -> isize {
        self.start + output as isize * self.stride + tap as isize * self.dilation
    }

    /// From the least [index](Self::index) that these outputs read, to just past the greatest.
    /// There must be at least one output.
    #[inline]
    pub fn span(&self, outputs: Range<usize>) -> Range<isize> {
        let to_last_tap = self.taps.saturating_sub(1) as isize * self.dilation;
        let least = self.index(outputs.start, 0) + to_last_tap.min(0);
        let greatest = self.index(outputs.end - 1, 0) + to_last_tap.max(0);
        least..greatest + 1
    }

    /// The window that gives, for each index of the image, the outputs that read it. Its own image
    /// is those outputs, and has no strides. This window must have no divisor.
    pub fn reversed(&self) -> Self {
        Self {
            extent: self.outputs,
            image_stride: 0,
            outputs: self.extent,
            taps: self.taps,
            start: -self.start,
            stride: 1,
            dilation: -self.dilation,
            divisor: self.stride,
        }
    }

    /// How many phases the outputs form. An axis with no divisor is its own only phase.
    pub fn phases(&self) -> usize {
        self.outputs.min(self.divisor as usize)
    }

    /// The phase that starts at this output.
    pub fn phase(&self, first_output: usize) -> Phase {
        let output_step = self.divisor as usize;
        if self.divisor == 1 {
            return Phase { first_output, output_step, first_tap: 0, tap_step: 1, axis: *self };
        }

        let is_whole = |tap: &usize| self.index(first_output, *tap) % self.divisor == 0;
        let whole_taps = || (0..self.taps).filter(is_whole);
        // With a stride beyond the window, some outputs have no tap at all.
        let first_tap = whole_taps().next().unwrap_or(0);
        let tap_step = whole_taps().nth(1).map_or(0, |second_tap| second_tap - first_tap);

        let axis = Self {
            outputs: (self.outputs - first_output).div_ceil(output_step),
            taps: whole_taps().count(),
            start: self.index(first_output, first_tap) / self.divisor,
            dilation: tap_step as isize * self.dilation / self.divisor,
            divisor: 1,
            ..*self
        };
        Phase { first_output, output_step, first_tap, tap_step, axis }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// The index that each tap of each output reads, where that is whole.
    fn reads(axis: &WindowAxis) -> BTreeMap<[usize; 2], isize> {
        let mut reads = BTreeMap::new();
        for output in 0..axis.outputs {
            for tap in 0..axis.taps {
                let index = axis.index(output, tap);
                if index % axis.divisor == 0 {
                    reads.insert([output, tap], index / axis.divisor);
                }
            }
        }
        reads
    }

    fn reads_by_phases(axis: &WindowAxis) -> BTreeMap<[usize; 2], isize> {
        let mut all = BTreeMap::new();
        for first_output in 0..axis.phases() {
            let phase = axis.phase(first_output);
            for ([output, tap], index) in reads(&phase.axis) {
                let output = phase.first_output + output * phase.output_step;
                let tap = phase.first_tap + tap * phase.tap_step;
                assert_eq!(all.insert([output, tap], index), None);
            }
        }
        all
    }

    #[test]
    fn the_phases_read_what_their_axis_reads() {
        let plain = WindowAxis::pointwise(7, 1);
        for divisor in 1..=9 {
            for dilation in -4..=-1 {
                for start in -2..=2 {
                    for taps in 1..=5 {
                        let axis = WindowAxis { taps, start, dilation, divisor, ..plain };
                        assert_eq!(reads_by_phases(&axis), reads(&axis), "{axis:?}");
                    }
                }
            }
        }
    }

    #[test]
    fn a_span_takes_in_the_padding_and_taps_that_run_backwards() {
        let padded = WindowAxis { taps: 3, start: -1, ..WindowAxis::pointwise(5, 1) };
        assert_eq!(padded.span(0..5), -1..6);

        let backwards = WindowAxis { dilation: -2, ..padded };
        assert_eq!(backwards.span(2..4), -3..3);
    }
}
