//! The commonest stencils, several rows of outputs at a time.
//!
//! Windows that lie one below another share most of their rows. So a **block** is one vector in
//! each of several rows of outputs, and each vector that it loads serves all that read it. With
//! 3 × 3 taps, seven vectors of outputs take 27 loads, and not 63.

use std::ops::Range;

use tuck_ir::DType;

use super::finish::{Activation, activate};
use super::stencil::{MAX, MEAN, StencilPlanes, TapReduction, WEIGHTED, count_taps_in_line};
use super::vector::{GatherLoop, Vector, lane_mask};
use crate::patch::Patch;
use crate::ranges::chunks;
use crate::window::KernelWindow;

/// The rows of a block. The heights of most images are multiples of it.
pub(crate) const SLIDING_ROWS: usize = 7;
/// The most taps of a line, and the most lines.
const MAX_SIDE: usize = 7;
/// How many vectors of a row have their taps located at a time.
const VECTORS_AT_ONCE: usize = 16;

/// Whether [`slide_rows`] has a loop for this window.
pub(crate) fn can_slide_rows(window: &KernelWindow, is_weighted: bool) -> bool {
    let Some(down) = window.vertical() else { return false };
    let heights: &[usize] = if is_weighted { &[3, 5, 7] } else { &[2, 3, 5] };
    heights.contains(&down.taps)
        && window.taps_per_line() <= MAX_SIDE
        && down.dilation == 1
        && matches!(down.stride, 1 | 2)
        && down.stride == window.step()
}

/// What becomes of the outputs of some planes.
#[derive(Clone, Copy)]
pub(crate) struct PlaneFinish {
    /// It has one element for each plane, which is added to every output.
    pub(crate) bias: Patch,
    pub(crate) activation: Activation,
    /// It has the first row of outputs of each plane, which is contiguous.
    pub(crate) first_rows: Patch,
    /// How far apart the rows of a plane lie.
    pub(crate) row_stride: isize,
}

impl PlaneFinish {
    /// It only stores the outputs, in a contiguous row of `target` for each plane.
    pub(crate) fn storing(target: &Patch, width: usize) -> Self {
        Self {
            bias: Patch::zero(DType::F32),
            activation: Activation::Identity,
            first_rows: target.part(0..target.rows, 0..width),
            row_stride: width as isize,
        }
    }
}

/// One vector of each row of outputs.
#[derive(Clone, Copy)]
struct Column<V> {
    /// Where in a row of the image each tap of a line reads.
    offsets: [isize; MAX_SIDE],
    /// Which of the elements from there lie inside the row, for [`Vector::gather`].
    masks: [u32; MAX_SIDE],
    /// How many taps of a line a mean counts.
    counts: V,
    first_output: usize,
    lanes: u32,
}

/// Computes these whole rows of outputs in each plane.
#[inline(always)]
pub(super) unsafe fn slide_rows<V: Vector>(
    planes: &StencilPlanes<'_>,
    rows: Range<usize>,
    finish: &PlaneFinish,
) {
    macro_rules! slide {
        ($reduction:ident, $lines:literal) => {
            V::out_of_line(
                #[inline(always)]
                move || match planes.window.step() {
                    1 => slide::<V, $reduction, $lines, 1>(planes, rows, *finish),
                    _ => slide::<V, $reduction, $lines, 2>(planes, rows, *finish),
                },
            )
        };
    }
    match (planes.reduction, planes.window.lines()) {
        (TapReduction::Weighted(_), 3) => slide!(WEIGHTED, 3),
        (TapReduction::Weighted(_), 5) => slide!(WEIGHTED, 5),
        (TapReduction::Weighted(_), _) => slide!(WEIGHTED, 7),
        (TapReduction::Max, 2) => slide!(MAX, 2),
        (TapReduction::Max, 3) => slide!(MAX, 3),
        (TapReduction::Max, _) => slide!(MAX, 5),
        (TapReduction::Mean(_), 2) => slide!(MEAN, 2),
        (TapReduction::Mean(_), 3) => slide!(MEAN, 3),
        (TapReduction::Mean(_), _) => slide!(MEAN, 5),
    }
}

#[inline(always)]
unsafe fn slide<V: Vector, const REDUCTION: u8, const LINES: usize, const STEP: isize>(
    planes: &StencilPlanes<'_>,
    rows: Range<usize>,
    finish: PlaneFinish,
) {
    let StencilPlanes { window, starts, reduction } = *planes;
    let Some(&down) = window.vertical() else { return };
    let weights = if let TapReduction::Weighted(weights) = reduction { weights } else { starts };
    let width = window.outputs_per_row();
    let taps = window.taps_per_line();
    let PlaneFinish { bias, activation, first_rows, row_stride } = finish;
    let (low, high) = match activation {
        Activation::Clamp { low, high } => (V::splat(low), V::splat(high)),
        _ => (V::splat(f32::NEG_INFINITY), V::splat(f32::INFINITY)),
    };

    for outputs in chunks(0..width, VECTORS_AT_ONCE * V::LANES) {
        let mut room = [const { std::mem::MaybeUninit::uninit() }; VECTORS_AT_ONCE];
        let mut count = 0;
        for outputs in chunks(outputs, V::LANES) {
            room[count].write(locate_column::<V, STEP>(planes, outputs));
            count += 1;
        }
        let columns = std::slice::from_raw_parts(room.as_ptr().cast::<Column<V>>(), count);

        for plane in 0..first_rows.rows {
            let bias = V::splat(bias.row(plane).read_unaligned());
            for block_rows in chunks(rows.clone(), SLIDING_ROWS) {
                // A chain holds only the rows of the image that these outputs read.
                let top = down.index(block_rows.start, 0);
                let bottom = down.index(block_rows.end - 1, LINES);
                let from_top = |index: isize| (index.clamp(top, bottom) - top) as usize;
                let block = Block {
                    top: starts.row(plane).wrapping_offset(top.wrapping_mul(down.image_stride)),
                    row_stride: down.image_stride,
                    rows_inside: lane_mask(from_top(0)..from_top(down.extent as isize)),
                    weights: weights.row(plane),
                    taps,
                };

                let first = first_rows
                    .row(plane)
                    .offset((block_rows.start - rows.start) as isize * row_stride);
                for column in columns {
                    if count > 1 {
                        block.prefetch_below::<V, STEP>(column);
                    }
                    let totals = block.reduce::<V, REDUCTION, LINES, STEP>(column);
                    unrolled!(m < SLIDING_ROWS => {
                        if m < block_rows.len() {
                            let mut values = totals[m];
                            if let (MEAN, TapReduction::Mean(counted)) = (REDUCTION, reduction) {
                                let lines = counted.lines_inside(block_rows.start + m);
                                let counts = column.counts.mul(V::splat(lines as f32));
                                values = values.div(counts.greater(V::splat(1.0)));
                            }
                            if REDUCTION == WEIGHTED {
                                values = values.add(bias).clamp(low, high);
                            }
                            let to = first.offset(m as isize * row_stride).add(column.first_output);
                            values.store_masked(to, column.lanes);
                        }
                    });
                }
            }
        }
    }

    // Rows that follow each other fill whole vectors.
    if row_stride == width as isize {
        activate::<V>(activation, &Patch { cols: rows.len() * width, ..first_rows });
        return;
    }
    for row in 0..rows.len() {
        activate::<V>(activation, &first_rows.shifted(row as isize * row_stride));
    }
}

#[inline(always)]
unsafe fn locate_column<V: Vector, const STEP: isize>(
    planes: &StencilPlanes<'_>,
    outputs: Range<usize>,
) -> Column<V> {
    let window = planes.window;
    let mut offsets = [0; MAX_SIDE];
    let mut masks = [0; MAX_SIDE];
    for tap in 0..window.taps_per_line() {
        offsets[tap] = window.tap_offset(outputs.start, tap);
        masks[tap] = V::gather_mask::<STEP>(window.inside(tap, &outputs));
    }
    let counts = match planes.reduction {
        TapReduction::Mean(counted) => count_taps_in_line(counted, &outputs),
        _ => V::zero(),
    };
    let lanes = lane_mask(0..outputs.len());
    Column { offsets, masks, counts, first_output: outputs.start, lanes }
}

/// The rows of one plane that a block reads.
struct Block {
    /// The start of the first, which may lie in the padding.
    top: *const f32,
    row_stride: isize,
    /// A bit for each that lies inside the image.
    rows_inside: u32,
    /// Only a weighted sum reads them.
    weights: *const f32,
    /// The taps of a line.
    taps: usize,
}

impl Block {
    #[inline(always)]
    unsafe fn reduce<V: Vector, const REDUCTION: u8, const LINES: usize, const STEP: isize>(
        &self,
        column: &Column<V>,
    ) -> [V; SLIDING_ROWS] {
        // Lanes in the padding read this, which changes no total.
        let identity = V::splat(if REDUCTION == MAX { f32::NEG_INFINITY } else { 0.0 });
        let mut totals = [identity; SLIDING_ROWS];
        for tap in 0..self.taps.min(MAX_SIDE) {
            let mut weights = [identity; LINES];
            if REDUCTION == WEIGHTED {
                unrolled!(line < LINES => {
                    let weight = self.weights.add(line * self.taps + tap);
                    weights[line] = V::splat(weight.read_unaligned());
                });
            }

            let top = self.top.wrapping_offset(column.offsets[tap]);
            let totals = &mut totals;
            let work = TapLoop::<V, REDUCTION, LINES, STEP> { block: self, top, weights, totals };
            V::with_gather::<STEP>(column.masks[tap], identity, work);
        }
        totals
    }

    /// Asks for what the next block down will read. The processor can't foresee a walk that goes
    /// down each column in turn.
    #[inline(always)]
    unsafe fn prefetch_below<V: Vector, const STEP: isize>(&self, column: &Column<V>) {
        // With three lines, this block has read the next one's first two rows already.
        let rows = SLIDING_ROWS as isize * STEP;
        for row in rows + 2..2 * rows + 2 {
            let from = self.top.wrapping_offset(row * self.row_stride + column.offsets[0]);
            unrolled!(n < STEP as usize => { V::prefetch(from.wrapping_add(n * V::LANES)) });
        }
    }
}

/// Takes one tap of each line into the totals of a block.
struct TapLoop<'a, V, const REDUCTION: u8, const LINES: usize, const STEP: isize> {
    block: &'a Block,
    /// Where the tap reads in the block's first row.
    top: *const f32,
    weights: [V; LINES],
    totals: &'a mut [V; SLIDING_ROWS],
}

impl<V: Vector, const REDUCTION: u8, const LINES: usize, const STEP: isize> GatherLoop<V>
    for TapLoop<'_, V, REDUCTION, LINES, STEP>
{
    #[inline(always)]
    unsafe fn run(self, gather: impl Fn(*const f32) -> V) {
        let Self { block, top, weights, totals } = self;
        let stride = STEP as usize;
        let rows_read = (SLIDING_ROWS - 1) * stride + LINES;

        // The rows are counted in eights, since no longer loop can be unrolled.
        unrolled!(eights < 3 => { unrolled!(units < 8 => {
            let row = 8 * eights + units;
            if row < rows_read && block.rows_inside >> row & 1 == 1 {
                let values = gather(top.wrapping_offset(row as isize * block.row_stride));
                for (m, total) in totals.iter_mut().enumerate() {
                    let line = row.wrapping_sub(m * stride);
                    if line < LINES {
                        *total = match REDUCTION {
                            WEIGHTED => values.mul_add(weights[line], *total),
                            MAX => total.max(values),
                            _ => total.add(values),
                        };
                    }
                }
            }
        }); });
    }
}
