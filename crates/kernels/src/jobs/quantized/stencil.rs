//! Depthwise convolutions and max pools of bytes, over padded planes.
//!
//! A tile has a row for each of some planes, and a column for each of some outputs.

use tuck_ir::DType;
use tuck_ops::primitive::Binary;
use tuck_step::{Convolution, FIRST_SPATIAL_AXIS, Pool, Pooling, Product, WindowAxis, ZeroPoints};

use super::factors::{QuadRows, load_bytes};
use super::planes::{MAX_OUTPUTS, PaddedPlanes, SegmentList, in_quads};
use super::weight_rows;
use super::zero_points::CopiedZeros;
use crate::formula::Formula;
use crate::grid::{Grid, GridBlock, ToGrid};
use crate::job::{JobTile, TiledJob, Tiling};
use crate::patch::Patch;
use crate::place::Place;
use crate::ranges::{chunks, shifted};
use crate::simd::{MAX_LANES, QUAD, QuadStencil, TapBytes};
use crate::window::outputs_per_plane;
use crate::workspace::{ScratchArea, ThreadWorkspace};

/// About the elements of a tile, which stays in the first cache until the epilogue has read it.
const TILE_ELEMENTS: usize = 4096;
const MAX_TILE_ROWS: usize = 64;
/// The most taps for which the strip's area holds the weights of a tile.
const MAX_TAPS: usize = 4096;

enum ByteStencil {
    Depthwise(Box<Depthwise>),
    /// It has the grid of the result.
    MaxPool(Box<Grid>),
}

struct Depthwise {
    /// It has a row for each plane.
    weights: Grid,
    zero_points: ZeroPoints,
    epilogue: Formula,
}

pub(crate) struct ByteStencilJob {
    stencil: ByteStencil,
    planes: PaddedPlanes,
    tap_quads: Box<[[u32; QUAD]]>,
    tiling: Tiling,
}

impl ByteStencilJob {
    /// There is none if the window or the image is too large for padded planes.
    fn new(stencil: ByteStencil, image: &Place, window: &[WindowAxis]) -> Option<Self> {
        let (batches, _) = image.axes()[0];
        let (channels, _) = image.axes()[1];
        let cols = outputs_per_plane(window);

        // Tiles end with a line of outputs where they can, so that no vector is cut in two.
        let width = window.last()?.outputs;
        let max_cols = if width > MAX_OUTPUTS { MAX_OUTPUTS } else { MAX_OUTPUTS / width * width };
        let tile_cols = cols.min(max_cols);

        let max_bytes = ScratchArea::Panel.bytes() - MAX_LANES;
        let planes = PaddedPlanes::new(image, window, tile_cols, MAX_TAPS, max_bytes)?;
        let planes_that_fit = max_bytes / planes.plane_bytes();
        let tile_rows = (TILE_ELEMENTS / tile_cols).min(MAX_TILE_ROWS).min(planes_that_fit);

        let tap_quads = in_quads(planes.tap_offsets().to_vec());
        let tiling = Tiling { batches, rows: channels, cols, tile_rows, tile_cols };
        Some(Self { stencil, planes, tap_quads, tiling })
    }

    /// A convolution with one group for each channel.
    pub(super) fn depthwise(
        product: &Product<'_, Place>,
        zero_points: &ZeroPoints,
        convolution: &Convolution<'_, Place>,
        to_grid: ToGrid<'_>,
    ) -> Option<Self> {
        let depthwise = Depthwise {
            weights: weight_rows(convolution),
            zero_points: zero_points.clone(),
            epilogue: Formula::epilogue(product, DType::I32, to_grid),
        };
        Self::new(
            ByteStencil::Depthwise(Box::new(depthwise)),
            convolution.image,
            &convolution.window,
        )
    }

    /// The job of a pool, if that takes the greatest of some bytes.
    pub(crate) fn pool(pool: &Pool<'_, Place>) -> Option<Self> {
        if !pool.image.dtype().is_byte() || !matches!(pool.pooling, Pooling::Max) {
            return None;
        }
        let result = Grid::split(pool.result, FIRST_SPATIAL_AXIS);
        Self::new(ByteStencil::MaxPool(Box::new(result)), pool.image, &pool.window)
    }

    /// Pools a block of any size from planes that a chain holds in the tile's area. `starts` has the
    /// first element of each of the block's planes.
    pub(in crate::jobs) unsafe fn run_on(
        &self,
        block: &GridBlock,
        starts: &Patch,
        workspace: &mut ThreadWorkspace,
    ) {
        let ByteStencil::MaxPool(result) = &self.stencil else { return };
        for planes in chunks(0..block.rows.len(), self.tiling.tile_rows) {
            let rows = shifted(&planes, block.rows.start);
            let starts = starts.part(planes, 0..1);
            for cols in chunks(block.cols.clone(), self.tiling.tile_cols) {
                self.max_pool(result, &GridBlock { rows: rows.clone(), cols }, &starts, workspace);
            }
        }
    }

    unsafe fn convolve(
        &self,
        depthwise: &Depthwise,
        block: &GridBlock,
        workspace: &mut ThreadWorkspace,
    ) {
        let Depthwise { weights, zero_points, epilogue } = depthwise;
        let routines = workspace.routines;
        let quads = &routines.quads;
        let weight_zeros = CopiedZeros::new(&zero_points.left, weights.dtype(), DType::I8);
        let image_zeros = CopiedZeros::new(&zero_points.right, self.planes.dtype(), quads.bytes);

        let staged = workspace.start(ScratchArea::Panel, quads.bytes);
        let starts = self.planes.starts(block.rows.clone());
        self.planes.stage(&starts, &block.cols, image_zeros.padding(), staged, routines);
        let mut segments = SegmentList::contiguous(quads.lanes);
        self.planes.list_segments(block.cols.clone(), &mut segments);
        let segments = segments.as_slice();
        let taps = TapBytes { start: staged.address, quads: &self.tap_quads, segments };

        let planes = block.rows.len();
        let tap_count = self.planes.tap_offsets().len();
        let filters = QuadRows::new(workspace, ScratchArea::Strip, planes, tap_count);
        let bytes = filters.bytes(DType::I8);
        let room = block.cols.len() + MAX_LANES;
        let all_sums = workspace.matrix(ScratchArea::Tile, DType::I32, 2 * planes, room);

        // Sums the filters over the image less its zero point.
        let apply_filters = |sums: Patch| {
            let mut offsets = [0; MAX_TILE_ROWS];
            if !image_zeros.is_zero() {
                for (plane, offset) in offsets[..planes].iter_mut().enumerate() {
                    let weights = (0..tap_count).map(|tap| bytes.at(plane, tap).read::<i8>());
                    *offset = -image_zeros.at(0) * weights.map(i32::from).sum::<i32>();
                }
            }
            let plane_stride = self.planes.plane_bytes();
            let weights = filters.words;
            let stencil = QuadStencil { taps, plane_stride, weights, offsets: &offsets, sums };
            (quads.depthwise_quads)(&stencil);
        };

        let sums = all_sums.part(0..planes, 0..block.cols.len());
        load_bytes(weights, &block.with_cols(0..tap_count), &bytes, routines);
        apply_filters(sums);

        // What the weights' zero points add is the sum of filters that hold nothing else.
        if !weight_zeros.is_zero() {
            for (plane, row) in block.rows.clone().enumerate() {
                bytes.at(plane, 0).address.write_bytes(weight_zeros.at(row) as u8, tap_count);
            }
            let excess = all_sums.part(planes..2 * planes, 0..block.cols.len());
            apply_filters(excess);
            (routines.typed_binary)(Binary::Sub, &sums, &excess, &sums);
        }
        epilogue.run(block, Some(&sums), workspace);
    }

    /// The planes are staged as u8, so padding with 0 changes no maximum.
    unsafe fn max_pool(
        &self,
        result: &Grid,
        block: &GridBlock,
        starts: &Patch,
        workspace: &mut ThreadWorkspace,
    ) {
        let routines = workspace.routines;
        let staged = workspace.start(ScratchArea::Panel, DType::U8);
        self.planes.stage(starts, &block.cols, 0, staged, routines);
        let mut segments = SegmentList::contiguous(MAX_LANES);
        self.planes.list_segments(block.cols.clone(), &mut segments);

        let room = block.cols.len() + MAX_LANES;
        let maxima = workspace.matrix(ScratchArea::Strip, DType::U8, block.rows.len(), room);
        for plane in 0..maxima.rows {
            let start = staged.address.add(plane * self.planes.plane_bytes());
            let taps = TapBytes { start, quads: &self.tap_quads, segments: segments.as_slice() };
            (routines.greatest_bytes)(&taps, maxima.at(plane, 0).address);
        }
        result.for_each_patch(block, &maxima, |own, maxima| (routines.copy_bytes)(maxima, own));
    }
}

impl TiledJob for ByteStencilJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        match &self.stencil {
            ByteStencil::Depthwise(depthwise) => self.convolve(depthwise, &tile.block, workspace),
            ByteStencil::MaxPool(result) => {
                let starts = self.planes.starts(tile.block.rows.clone());
                self.max_pool(result, &tile.block, &starts, workspace);
            }
        }
    }
}
