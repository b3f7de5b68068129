//! Max pools of bytes, over padded planes. Those are staged as u8, so padding with 0 changes no
//! maximum.

use tuck_ir::DType;
use tuck_step::{FIRST_SPATIAL_AXIS, Pool, Pooling};

use super::planes::{PaddedPlanes, in_quads};
use super::segments::SegmentList;
use crate::grid::{Grid, GridBlock};
use crate::job::{JobTile, TiledJob, Tiling};
use crate::patch::Patch;
use crate::place::Place;
use crate::ranges::within;
use crate::simd::{MAX_LANES, QUAD, TapBytes};
use crate::workspace::{ScratchArea, ThreadWorkspace};

pub(crate) struct BytePoolJob {
    planes: PaddedPlanes,
    tap_quads: Box<[[u32; QUAD]]>,
    result: Grid,
    tiling: Tiling,
}

impl BytePoolJob {
    /// There is none for another pool, or if the window or the image is too large.
    pub(crate) fn new(pool: &Pool<'_, Place>) -> Option<Self> {
        if !pool.image.dtype().is_byte() || !matches!(pool.pooling, Pooling::Max) {
            return None;
        }
        let (planes, tiling) = PaddedPlanes::for_stencil(pool.image, &pool.window)?;
        let tap_quads = in_quads(planes.tap_offsets().to_vec());
        let result = Grid::split(pool.result, FIRST_SPATIAL_AXIS);
        Some(Self { planes, tap_quads, result, tiling })
    }

    pub(in crate::jobs) fn dtype(&self) -> DType {
        self.result.dtype()
    }

    /// Computes a block of any size. `starts` has the first element of each of the block's planes,
    /// which a chain may hold in the tile's area.
    pub(in crate::jobs) unsafe fn run_on(
        &self,
        block: &GridBlock,
        starts: &Patch,
        workspace: &mut ThreadWorkspace,
    ) {
        for part in self.tiling.parts_of(block) {
            let starts = starts.part(within(&part.rows, &block.rows), 0..1);
            self.pool(&part, &starts, workspace);
        }
    }

    unsafe fn pool(&self, block: &GridBlock, starts: &Patch, workspace: &mut ThreadWorkspace) {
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
        let store = |own: &Patch, maxima: &Patch| (routines.copy_bytes)(maxima, own);
        self.result.for_each_patch(block, &maxima, store);
    }
}

impl TiledJob for BytePoolJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        self.pool(&tile.block, &self.planes.unpadded.starts(tile.block.rows.clone()), workspace);
    }
}
