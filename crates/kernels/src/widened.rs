//! An 8-bit image as f32, a tile at a time, so that the same loops slide over it. Small sums are
//! exact in f32.

use std::ops::Range;

use tuck_ir::DType;
use tuck_ops::primitive::Binary;

use crate::Place;
use crate::grid::{Block, Grid, Tiling};
use crate::patch::Patch;
use crate::place::Pointer;
use crate::window::{Slide, Window};
use crate::workspace::{Area, Workspace};

/// The most products of two 9-bit numbers whose sum stays below 2^24.
pub(crate) const MAX_EXACT_TAPS: usize = 256;

/// A **band** is the elements of a plane that have one index on its first axis.
pub(crate) struct Widened {
    /// It has a row for each plane.
    source: Grid,
    zero: f32,
    first: Slide,
    /// The elements of a band of the image, and of one of the result.
    band: usize,
    result_band: usize,
    /// The window, on planes that are dense.
    pub(crate) window: Window,
}

impl Widened {
    /// The image less `zero`, if it is 8-bit and the workspace holds what a tile reads. It may make
    /// the tiles lower.
    pub(crate) fn new(
        image: &Place,
        zero: i16,
        slides: &[Slide],
        tiling: &mut Tiling,
    ) -> Option<Self> {
        let (mut dense, mut stride) = (slides.to_vec(), 1);
        for slide in dense.iter_mut().rev() {
            slide.input.1 = stride as isize;
            stride *= slide.input.0;
        }
        let (first, band) = (dense[0], dense[0].input.1 as usize);
        let result_band: usize = slides[1..].iter().map(|slide| slide.outputs).product();
        let span = first.taps.saturating_sub(1) * first.dilation.unsigned_abs() + 1;
        let bands = (tiling.tile_cols.div_ceil(result_band) * first.stride as usize + span)
            .min(first.input.0);
        let most_rows = Workspace::most_rows(DType::F32, bands * band);
        if !image.dtype().is_byte() || most_rows == 0 || stride == 0 {
            return None;
        }
        tiling.tile_rows = tiling.tile_rows.min(most_rows);
        let (source, window) = (Grid::split(image, 2), Window::new(&dense));
        Some(Self { source, zero: zero.into(), first, band, result_band, window })
    }

    /// Copies what a block of the result reads to the panel. It gives a column of where each plane
    /// would start.
    pub(crate) unsafe fn load(&self, block: &Block, workspace: &mut Workspace) -> Patch {
        let bands = self
            .first
            .reach(block.cols.start / self.result_band..block.cols.end.div_ceil(self.result_band));
        let cols: Range<usize> = bands.start * self.band..bands.end * self.band;
        let planes = workspace.matrix(Area::Panel, DType::F32, block.rows.len(), cols.len());
        let origin = planes.origin.offset(-(cols.start as isize));
        self.source.load(&Block { rows: block.rows.clone(), cols }, &planes, workspace.routines);
        if self.zero != 0.0 {
            let zero = Pointer {
                address: std::ptr::from_ref(&self.zero).cast_mut().cast(),
                dtype: DType::F32,
            };
            (workspace.routines.binary)(Binary::Sub, &planes, &Patch::uniform(zero), &planes);
        }
        Patch { origin, cols: 1, ..planes }
    }
}
