//! Convolutions that multiply each vector of the image as they load it.
//!
//! A **block** is one vector of outputs, for a few filters of one group. With few filters, each
//! sum would wait for its own last product. So a block also takes several planes at a time, and
//! keeps their sums apart until its end.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::strip::WriteMode;
use super::taps::{LocatedTap, MAX_TAPS, OutputVector};
use super::vector::{MAX_LANES, Vector};
use crate::patch::Patch;
use crate::ranges::chunks;
use crate::window::KernelWindow;

/// Some consecutive filters of a convolution, over the same few channels of each one's group.
#[derive(Clone, Copy)]
pub(crate) struct DirectProduct<'a> {
    pub(crate) window: &'a KernelWindow,
    /// It has a row for each of those channels in the first filter's group, at the plane's start.
    pub(crate) planes: Patch,
    /// How much further on the next group's planes lie.
    pub(crate) group_stride: isize,
    pub(crate) filters_per_group: usize,
    /// Where in its group the first filter is. Only the finest tiles start within a group.
    pub(crate) first_in_group: usize,
    /// It has a contiguous row for each filter, with the taps of each channel.
    pub(crate) weights: Patch,
    /// They are scratch, with a row for each filter that is padded to whole vectors.
    pub(crate) sums: Patch,
    pub(crate) mode: WriteMode,
}

/// Computes the sums of the outputs at these positions.
#[inline(always)]
pub(super) unsafe fn direct_products<V: Vector>(
    product: &DirectProduct<'_>,
    positions: Range<usize>,
) {
    for outputs in chunks(positions.clone(), V::LANES) {
        let sums = product.sums.shifted((outputs.start - positions.start) as isize);
        let product = DirectProduct { sums, ..*product };
        match product.window.step() {
            1 => all_filters::<V, 1>(product, outputs),
            _ => all_filters::<V, 2>(product, outputs),
        }
    }
}

/// Computes one vector of outputs. Its taps are located once, for all the groups.
#[inline(always)]
unsafe fn all_filters<V: Vector, const STEP: isize>(
    product: DirectProduct<'_>,
    outputs: Range<usize>,
) {
    let vector = OutputVector::locate::<V, STEP>(product.window, outputs);
    let mut room = [const { MaybeUninit::uninit() }; MAX_TAPS * MAX_LANES];
    let taps = vector.taps(vector.runs(), &mut room);
    let (first_run, later_runs) = taps.split_at(product.window.taps());

    let mut block = Block { product, first_run, later_runs, filter: 0 };
    let mut left_in_group = product.filters_per_group - product.first_in_group;
    while block.filter < product.sums.rows {
        let count = match left_in_group.min(product.sums.rows - block.filter) {
            8.. if V::HAS_MANY_REGISTERS => block.run::<V, STEP, 8, 2>(),
            4.. => block.run::<V, STEP, 4, 2>(),
            3 => block.run::<V, STEP, 3, 2>(),
            2 => block.run::<V, STEP, 2, 4>(),
            _ => block.run::<V, STEP, 1, 4>(),
        };
        block.filter += count;
        left_in_group -= count;
        if left_in_group == 0 {
            left_in_group = product.filters_per_group;
            block.product.planes = block.product.planes.shifted(product.group_stride);
        }
    }
}

struct Block<'a> {
    /// Its planes are those of the block's group.
    product: DirectProduct<'a>,
    first_run: &'a [LocatedTap],
    later_runs: &'a [LocatedTap],
    /// The row of its first filter.
    filter: usize,
}

impl Block<'_> {
    /// Computes `FILTERS` filters, and gives that number.
    #[inline(always)]
    unsafe fn run<V: Vector, const STEP: isize, const FILTERS: usize, const PLANES: usize>(
        &self,
    ) -> usize {
        let DirectProduct { planes, sums, mode, .. } = self.product;
        let mut totals = [[V::zero(); FILTERS]; PLANES];
        let together = planes.rows / PLANES * PLANES;
        for plane in (0..together).step_by(PLANES) {
            self.add_planes::<V, STEP, FILTERS, PLANES>(plane, &mut totals);
        }
        let mut total = [totals[0]];
        unrolled!(n < PLANES => { unrolled!(m < FILTERS => {
            if n > 0 {
                total[0][m] = total[0][m].add(totals[n][m]);
            }
        }); });
        for plane in together..planes.rows {
            self.add_planes::<V, STEP, FILTERS, 1>(plane, &mut total);
        }

        unrolled!(m < FILTERS => {
            let to = sums.row(self.filter + m);
            let sum = match mode {
                WriteMode::Overwrite => total[0][m],
                WriteMode::Accumulate => total[0][m].add(V::load(to)),
            };
            sum.store(to);
        });
        FILTERS
    }

    /// Adds every tap of `PLANES` planes, each to its own totals.
    #[inline(always)]
    unsafe fn add_planes<
        V: Vector,
        const STEP: isize,
        const FILTERS: usize,
        const PLANES: usize,
    >(
        &self,
        first_plane: usize,
        totals: &mut [[V; FILTERS]; PLANES],
    ) {
        let DirectProduct { planes, weights, .. } = self.product;
        let taps = self.first_run.len();
        for (tap, first) in self.first_run.iter().enumerate() {
            let mut values = [V::zero(); PLANES];
            unrolled!(n < PLANES => { values[n] = read::<V, STEP>(&planes, first_plane + n, first) });

            // Each run gives zeros in the lanes of the others.
            let mut next = tap;
            while let Some(later) = self.later_runs.get(next) {
                unrolled!(n < PLANES => {
                    values[n] = values[n].add(read::<V, STEP>(&planes, first_plane + n, later));
                });
                next += taps;
            }
            unrolled!(n < PLANES => { unrolled!(m < FILTERS => {
                let weight = weights.row(self.filter + m).add((first_plane + n) * taps + tap);
                let weight = V::splat(weight.read_unaligned());
                totals[n][m] = weight.add_product(values[n], totals[n][m]);
            }); });
        }
    }
}

#[inline(always)]
unsafe fn read<V: Vector, const STEP: isize>(planes: &Patch, plane: usize, tap: &LocatedTap) -> V {
    V::gather::<STEP>(planes.row(plane).wrapping_offset(tap.offset), STEP, tap.mask, V::zero())
}
