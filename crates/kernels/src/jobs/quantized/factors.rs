//! The factors of a product of bytes, and how parts of them become strips and panels of quads.

use tuck_ir::DType;
use tuck_step::WindowAxis;

use super::pixels::PixelWindows;
use super::planes::{PaddedPlanes, in_quads};
use super::product::{MAX_PANEL_DEPTH, MAX_TILE_COLS};
use super::segments::SegmentList;
use crate::grid::{Grid, GridBlock};
use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::ranges::{chunks, shifted};
use crate::simd::{BLOCK_COLS, MAX_LANES, QUAD, Routines, TapBytes, block_stride};
use crate::workspace::{ScratchArea, ThreadWorkspace, pitch};

/// About how many bytes are staged at a time, so that they stay in the first cache.
const STAGE_AT_ONCE_BYTES: usize = 16 << 10;

/// Staging and strips keep to this much of the strip's area.
pub(super) const STAGING_AREA_BYTES: usize = ScratchArea::Strip.bytes() / 2;

/// It has a row for each row of each batch's result, and a column for each term.
pub(super) enum LeftBytes {
    Matrix(Grid),
    Windows(PixelWindows),
}

impl LeftBytes {
    pub(super) fn dtype(&self) -> DType {
        match self {
            Self::Matrix(grid) => grid.dtype(),
            Self::Windows(windows) => windows.dtype(),
        }
    }

    /// A block as rows of quads of i8. Taps in an image's padding get `padding`.
    pub(super) unsafe fn strip(
        &self,
        block: &GridBlock,
        padding: u8,
        workspace: &mut ThreadWorkspace,
    ) -> Patch {
        let strip =
            QuadRows::new(workspace, ScratchArea::Strip, block.rows.len(), block.cols.len());
        let bytes = strip.bytes(DType::I8);
        match self {
            Self::Matrix(grid) => load_bytes(grid, block, &bytes, workspace.routines),
            Self::Windows(windows) => windows.unfold(block, padding, &bytes, workspace.routines),
        }
        strip.words
    }

    /// A block where it lies, if it has contiguous rows there.
    pub(super) fn dense_patch(&self, block: &GridBlock) -> Option<Patch> {
        let Self::Matrix(grid) = self else { return None };
        grid.patch(block, grid.dtype()).filter(Patch::has_dense_rows)
    }
}

/// It has a row for each term of each batch's sums.
pub(super) enum RightBytes {
    /// A matrix whose columns are contiguous, so that its quads are there already.
    Columns(Grid),
    /// Any other, whose rows are staged, and then interleaved in fours.
    Rows(Grid, StagedTerms),
    /// An image, which is staged as padded planes. A term is a tap of a plane.
    Windows(PaddedPlanes, StagedTerms),
}

/// Where the bytes of each term lie, among those that are staged at one time.
pub(super) struct StagedTerms {
    offsets: Box<[[u32; QUAD]]>,
}

impl StagedTerms {
    /// Those of some planes that lie `stride` apart, and have taps at these offsets.
    fn new(taps: &[u32], stride: usize) -> Self {
        // The planes come in fours, so that their taps are whole quads.
        let wanted = (STAGE_AT_ONCE_BYTES / stride).min(MAX_PANEL_DEPTH / taps.len());
        let planes = (wanted / QUAD).max(1) * QUAD;
        let starts = (0..planes).map(|plane| (plane * stride) as u32);
        let offsets = starts.flat_map(|start| taps.iter().map(move |tap| start + tap));
        Self { offsets: in_quads(offsets.collect()) }
    }

    fn len(&self) -> usize {
        self.offsets.len() * QUAD
    }
}

impl RightBytes {
    pub(super) fn matrix(grid: Grid) -> Self {
        if matches!(grid.rows.innermost(), (_, 1)) {
            return Self::Columns(grid);
        }
        let terms = StagedTerms::new(&[0], staged_pitch(&grid));
        Self::Rows(grid, terms)
    }

    /// There is none if the workspace can't hold what `outputs` outputs read of four planes.
    pub(super) fn windows(image: &Place, window: &[WindowAxis], outputs: usize) -> Option<Self> {
        let max_bytes = STAGING_AREA_BYTES / (QUAD + 1);
        let planes = PaddedPlanes::new(image, window, outputs, MAX_PANEL_DEPTH / QUAD, max_bytes)?;
        let terms = StagedTerms::new(planes.tap_offsets(), planes.plane_bytes());
        Some(Self::Windows(planes, terms))
    }

    pub(super) fn dtype(&self) -> DType {
        match self {
            Self::Columns(grid) | Self::Rows(grid, _) => grid.dtype(),
            Self::Windows(planes, _) => planes.dtype(),
        }
    }

    /// A panel must start at a multiple of this many terms.
    pub(super) fn term_grain(&self) -> usize {
        match self {
            Self::Columns(_) | Self::Rows(..) => QUAD * MAX_LANES,
            Self::Windows(planes, _) => QUAD * planes.tap_offsets().len(),
        }
    }

    /// The factor as a matrix, unless it is an image.
    pub(super) fn grid(&self) -> Option<&Grid> {
        match self {
            Self::Columns(grid) | Self::Rows(grid, _) => Some(grid),
            Self::Windows(..) => None,
        }
    }

    /// A block as the blocks of a panel. Taps in an image's padding get `padding`.
    pub(super) unsafe fn panel_blocks(
        &self,
        block: &GridBlock,
        padding: u8,
        workspace: &mut ThreadWorkspace,
    ) -> Patch {
        let routines = workspace.routines;
        let quads = block.rows.len().div_ceil(QUAD);
        let stride = block_stride(quads);
        let start = workspace.start(ScratchArea::Panel, DType::I32);
        let panel = Patch::new(start, (quads, BLOCK_COLS as isize), (BLOCK_COLS, 1));

        let staged = workspace.start(ScratchArea::Strip, routines.quads.bytes);
        let mut segments = SegmentList::new(routines.quads.lanes, BLOCK_COLS, stride);
        match self {
            Self::Columns(grid) => {
                for (number, cols) in chunks(block.cols.clone(), BLOCK_COLS).enumerate() {
                    let part = block.with_cols(cols);
                    let columns = columns_of(grid, &part, ScratchArea::Strip, workspace);
                    let target = Patch { cols: columns.cols, ..panel };
                    routines.copy(&columns, &target.shifted((number * stride) as isize));
                }
            }
            Self::Rows(grid, terms) => {
                segments.push_run(0, 0..block.cols.len());
                let pitch = staged_pitch(grid) as isize;
                interleave(block, terms, &segments, staged, &panel, routines, |part| {
                    let rows = Patch::new(staged, (part.rows.len(), pitch), (part.cols.len(), 1));
                    load_bytes(grid, part, &rows, routines);
                });
            }
            Self::Windows(planes, terms) => {
                planes.list_segments(block.cols.clone(), &mut segments);
                let taps = planes.tap_offsets().len();
                interleave(block, terms, &segments, staged, &panel, routines, |part| {
                    let starts =
                        planes.unpadded.starts(part.rows.start / taps..part.rows.end / taps);
                    planes.stage(&starts, &part.cols, padding, staged, routines);
                });
            }
        }
        panel
    }
}

/// How many bytes apart the staged rows of a matrix lie.
fn staged_pitch(grid: &Grid) -> usize {
    pitch(grid.cols.len().min(MAX_TILE_COLS).div_ceil(QUAD)) * QUAD
}

/// Fills a panel, with as many terms at a time as `stage` copies to `staged`.
unsafe fn interleave(
    block: &GridBlock,
    terms: &StagedTerms,
    segments: &SegmentList,
    staged: Pointer,
    panel: &Patch,
    routines: &Routines,
    stage: impl Fn(&GridBlock),
) {
    for part in chunks(0..block.rows.len(), terms.len()) {
        stage(&block.with_rows(shifted(&part, block.rows.start)));
        let quads = &terms.offsets[..part.len().div_ceil(QUAD)];
        let taps = TapBytes { start: staged.address, quads, segments: segments.as_slice() };
        (routines.interleave)(&taps, panel.row(part.start / QUAD));
    }
}

/// A block of a right factor, as contiguous columns of quads.
pub(super) unsafe fn columns_of(
    grid: &Grid,
    block: &GridBlock,
    area: ScratchArea,
    workspace: &mut ThreadWorkspace,
) -> Patch {
    let routines = workspace.routines;
    let columns = QuadRows::new(workspace, area, block.cols.len(), block.rows.len());
    load_bytes(grid, block, &columns.bytes(routines.quads.bytes).transposed(), routines);
    columns.words.transposed()
}

/// Copies a block of a grid of bytes, and moves them by 128 if `target` has the other sign.
unsafe fn load_bytes(grid: &Grid, block: &GridBlock, target: &Patch, routines: &Routines) {
    grid.for_each_patch(block, target, |own, target| (routines.copy_bytes)(own, target));
}

/// Contiguous rows of terms in the workspace, which are padded with zeros to whole vectors.
struct QuadRows {
    words: Patch,
    terms: usize,
}

impl QuadRows {
    unsafe fn new(
        workspace: &mut ThreadWorkspace,
        area: ScratchArea,
        rows: usize,
        terms: usize,
    ) -> Self {
        let words = workspace.matrix(area, DType::I32, rows, terms.div_ceil(QUAD));
        if !terms.is_multiple_of(QUAD * MAX_LANES) {
            let last_vector = terms / QUAD / MAX_LANES * MAX_LANES;
            for row in 0..rows {
                words.row(row).add(last_vector).cast::<[i32; MAX_LANES]>().write([0; MAX_LANES]);
            }
        }
        Self { words, terms }
    }

    /// The terms, as bytes of this type.
    fn bytes(&self, dtype: DType) -> Patch {
        let Patch { origin, rows, row_stride, .. } = self.words;
        Patch::new(Pointer { dtype, ..origin }, (rows, row_stride * QUAD as isize), (self.terms, 1))
    }
}
