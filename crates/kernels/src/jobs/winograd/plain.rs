//! Plain sums, for the outputs that Winograd's method doesn't find finite.
//!
//! An infinity or a NaN in the image spreads over every square that reads it, and so reaches outputs
//! whose windows don't. A transform may also overflow where no plain sum would. Either way the output
//! is not finite, so it is enough to compute such outputs again.

use std::ops::Range;

use tuck_step::WindowAxis;

use super::{Rectangle, TAPS, WinogradJob};
use crate::patch::Patch;
use crate::simd::FILTER_SIDE;

/// One output of one filter.
#[derive(Clone, Copy)]
struct Output {
    batch: usize,
    filter: usize,
    row: usize,
    col: usize,
}

impl WinogradJob {
    /// Computes again each of the `values` that is not finite. They have a row for each filter.
    pub(super) unsafe fn mend(
        &self,
        batch: usize,
        filters: Range<usize>,
        outputs: &Rectangle,
        values: &Patch,
    ) {
        let width = outputs.cols.len();
        for (position, filter) in filters.enumerate() {
            let values = std::slice::from_raw_parts_mut(values.row(position), values.cols);
            // Unlike `all`, this has no early exit, so the compiler makes a vector loop of it.
            if values.iter().fold(true, |all, value| all & value.is_finite()) {
                continue;
            }
            for (index, value) in values.iter_mut().enumerate() {
                if !value.is_finite() {
                    let row = outputs.rows.start + index / width;
                    let col = outputs.cols.start + index % width;
                    *value = self.plain_sum(Output { batch, filter, row, col });
                }
            }
        }
    }

    #[cold]
    unsafe fn plain_sum(&self, Output { batch, filter, row, col }: Output) -> f32 {
        let weights = self.weights(filter..filter + 1, &(0..self.channels));
        let first_plane = batch * self.channels;
        let planes = self.image.planes.starts(first_plane..first_plane + self.channels);

        let mut sum = 0.0;
        for channel in 0..self.channels {
            for tap in 0..TAPS {
                let Some(down) = offset(&self.down, row, tap / FILTER_SIDE) else { continue };
                let Some(across) = offset(&self.across, col, tap % FILTER_SIDE) else { continue };
                let element: f32 = planes.at(channel, 0).offset(down + across).read();
                let weight: f32 = weights.at(0, channel * TAPS + tap).read();
                sum += f64::from(element) * f64::from(weight);
            }
            // Nothing that is added can change a NaN, so an image that is full of them costs little.
            if sum.is_nan() {
                break;
            }
        }
        sum as f32
    }
}

/// How far along a plane a tap of an output reads, unless it lies in the padding.
fn offset(axis: &WindowAxis, output: usize, tap: usize) -> Option<isize> {
    let index = axis.index(output, tap);
    (0..axis.extent as isize).contains(&index).then_some(index * axis.image_stride)
}
