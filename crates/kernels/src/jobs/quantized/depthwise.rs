//! Depthwise convolutions of bytes, over padded planes.
//!
//! Taps that read adjacent bytes share a quad, which one shuffle then makes for a whole segment. A
//! 3 × 3 window has a quad for each line, and the fourth byte of each weighs 0.

use tuck_ir::DType;
use tuck_ops::primitive::Binary;
use tuck_step::{Convolution, Product, ZeroPoints};

use super::planes::{MAX_STENCIL_PLANES, PaddedPlanes};
use super::segments::SegmentList;
use super::zero_points::CopiedZeros;
use crate::formula::Formula;
use crate::grid::ToGrid;
use crate::job::{JobTile, TiledJob, Tiling};
use crate::jobs::convolution::weight_rows;
use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::simd::{MAX_LANES, QUAD, QuadStencil, SLIDING_BYTES};
use crate::walk::AxisWalk;
use crate::workspace::{ScratchArea, ThreadWorkspace};

pub(super) struct ByteDepthwiseJob {
    planes: PaddedPlanes,
    weights: Pointer,
    /// It finds the filter of each plane.
    filters: AxisWalk,
    taps: Box<[FilterTap]>,
    /// Where each quad starts in a staged plane.
    quads: Box<[u32]>,
    /// The most outputs for which the taps of every quad lie within one shuffle's bytes.
    max_segment: usize,
    zero_points: ZeroPoints,
    epilogue: Formula,
    tiling: Tiling,
}

struct FilterTap {
    /// Where its weight lies in a filter.
    weight: isize,
    /// Which byte of a row of quads it is.
    slot: usize,
}

impl ByteDepthwiseJob {
    /// A convolution with one group for each channel. There is none if the window or the image is
    /// too large for padded planes.
    pub(super) fn new(
        product: &Product<'_, Place>,
        zero_points: &ZeroPoints,
        convolution: &Convolution<'_, Place>,
        to_grid: ToGrid<'_>,
    ) -> Option<Self> {
        let (planes, mut tiling) =
            PaddedPlanes::for_stencil(convolution.image, &convolution.window)?;
        let weights = weight_rows(convolution);

        let offsets = planes.tap_offsets();
        let mut in_memory_order: Vec<usize> = (0..offsets.len()).collect();
        in_memory_order.sort_by_key(|&tap| offsets[tap]);

        let mut quads: Vec<u32> = Vec::new();
        let mut taps = Vec::new();
        for tap in in_memory_order {
            if quads.last().is_none_or(|&start| offsets[tap] >= start + QUAD as u32) {
                quads.push(offsets[tap]);
            }
            let quad = quads.len() - 1;
            let slot = quad * QUAD + (offsets[tap] - quads[quad]) as usize;
            taps.push(FilterTap { weight: weights.cols.offset(tap), slot });
        }

        let filters_that_fit = ScratchArea::Strip.max_rows(DType::I32, quads.len());
        tiling.tile_rows = tiling.tile_rows.min(filters_that_fit);
        Some(Self {
            planes,
            weights: convolution.weights.origin(),
            filters: weights.rows,
            max_segment: SLIDING_BYTES - taps.iter().map(|tap| tap.slot % QUAD).max()?,
            taps: taps.into(),
            quads: quads.into(),
            zero_points: zero_points.clone(),
            epilogue: Formula::epilogue(product, DType::I32, to_grid),
            tiling,
        })
    }

    /// Fills a row of quads with the weight of each tap, and gives their sum.
    #[inline(always)]
    unsafe fn spread(&self, row: *mut f32, weight: impl Fn(&FilterTap) -> i8) -> i32 {
        let mut sum = 0;
        for tap in &self.taps {
            let weight = weight(tap);
            row.cast::<i8>().add(tap.slot).write(weight);
            sum += i32::from(weight);
        }
        sum
    }
}

impl TiledJob for ByteDepthwiseJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        let Self { planes, zero_points, .. } = self;
        let block = &tile.block;
        let routines = workspace.routines;
        let weight_zeros = CopiedZeros::new(&zero_points.left, self.weights.dtype, DType::I8);
        let image_zeros =
            CopiedZeros::new(&zero_points.right, planes.dtype(), routines.quads.bytes);

        let staged = workspace.start(ScratchArea::Panel, routines.quads.bytes);
        let starts = planes.unpadded.starts(block.rows.clone());
        planes.stage(&starts, &block.cols, image_zeros.padding(), staged, routines);
        let mut segments = SegmentList::contiguous(routines.quads.lanes.min(self.max_segment));
        planes.list_segments(block.cols.clone(), &mut segments);

        let rows = block.rows.len();
        let weights = workspace.matrix(ScratchArea::Strip, DType::I32, rows, self.quads.len());
        weights.row(0).write_bytes(0, rows * weights.row_stride as usize);
        let convolve = |offsets: &[i32], sums: Patch| {
            (routines.quads.depthwise_quads)(&QuadStencil {
                start: staged.address,
                quads: &self.quads,
                segments: segments.as_slice(),
                plane_stride: planes.plane_bytes(),
                weights,
                offsets,
                sums,
            });
        };

        // The image's zero point takes a multiple of each filter's total from its sums.
        let mut offsets = [0; MAX_STENCIL_PLANES];
        // Flipping the top bit makes a u8 weight the i8 that is 128 less.
        let flip = if self.weights.dtype == DType::I8 { 0 } else { i8::MIN };
        for (row, plane) in block.rows.clone().enumerate() {
            let filter = self.weights.offset(self.filters.offset(plane)).address.cast::<i8>();
            let total =
                self.spread(weights.row(row), |tap| filter.offset(tap.weight).read() ^ flip);
            offsets[row] = -image_zeros.at(0) * total;
        }
        let room = block.cols.len() + MAX_LANES;
        let all_sums = workspace.matrix(ScratchArea::Tile, DType::I32, 2 * rows, room);
        let sums = all_sums.part(0..rows, 0..block.cols.len());
        convolve(&offsets, sums);

        // The weights' zero point is still in the sums. It has added just what a filter would give
        // whose weights were all that zero point.
        if !weight_zeros.is_zero() {
            for (row, plane) in block.rows.clone().enumerate() {
                let zero = weight_zeros.at(plane) as i8;
                offsets[row] = -image_zeros.at(0) * self.spread(weights.row(row), |_| zero);
            }
            let excess = all_sums.part(rows..2 * rows, 0..block.cols.len());
            convolve(&offsets, excess);
            (routines.typed_binary)(Binary::Sub, &sums, &excess, &sums);
        }
        self.epilogue.run(block, Some(&sums), workspace);
    }
}
