//! Ops whose window stays within one plane: pools and depthwise convolutions.

use tuck_ir::{DType, Scalar};
use tuck_ops::primitive::{AveragePool, Binary, MaxPool};

use crate::formula::Formula;
use crate::grid::{Block, Grid, Tiling};
use crate::patch::Patch;
use crate::simd::Planes;
use crate::task::TiledJob;
use crate::widened::{MAX_EXACT_TAPS, Widened};
use crate::window::{Image, Slide, Window};
use crate::workspace::{Area, Workspace};
use crate::zeros::ZeroPoints;
use crate::{Place, scalar};

/// The most taps that are summed in f32, one after another.
pub(crate) const MAX_VECTOR_TAPS: usize = 1024;
/// About the elements of a tile, which stays in the first cache until the epilogue has read it.
const TILE: usize = 4096;

/// How the taps of a window become one element.
pub(crate) enum Blend {
    /// A sum, with a row of weights for each plane.
    Weighted(Grid),
    Greatest,
    /// The sum, over the number of taps that lie inside this other window's image.
    Mean(Window),
}

pub(crate) struct Stencil {
    image: Image,
    /// How an 8-bit image is read, and what to subtract from the weights of one.
    widened: Option<Widened>,
    zeros: Option<ZeroPoints>,
    blend: Blend,
    epilogue: Formula,
    tiling: Tiling,
}

impl Stencil {
    fn new(image: &Place, slides: &[Slide], blend: Blend, epilogue: Formula) -> Self {
        let (axes, cols) =
            (image.view.axes(), slides.iter().map(|slide| slide.outputs).product::<usize>());
        // Tiles end with a row where they can, so that no vector is cut in two.
        let (most, width) = (TILE / 8, slides[slides.len() - 1].outputs);
        let tile_cols = cols.min(if width > most { most } else { most / width * width });
        let tile_rows = (TILE / tile_cols).min(64) / 8 * 8;
        let tiling = Tiling { batches: axes[0].0, rows: axes[1].0, cols, tile_rows, tile_cols };
        Self {
            image: Image::new(image, slides),
            widened: None,
            zeros: None,
            blend,
            epilogue,
            tiling,
        }
    }

    /// A convolution of f32 with one group for each channel, and at most [`MAX_VECTOR_TAPS`] taps.
    pub(crate) fn depthwise(
        image: &Place,
        slides: &[Slide],
        weights: Grid,
        epilogue: Formula,
    ) -> Self {
        Self::new(image, slides, Blend::Weighted(weights), epilogue)
    }

    /// The same of 8-bit operands, with i32 sums. There is none if the window or the image is too
    /// large.
    pub(crate) fn depthwise_bytes(
        image: &Place,
        slides: &[Slide],
        weights: &Grid,
        zeros: &ZeroPoints,
        epilogue: Formula,
    ) -> Option<Self> {
        let mut stencil = Self::depthwise(image, slides, weights.clone(), epilogue);
        let widened = Widened::new(image, zeros.cols_from(0).at(0), slides, &mut stencil.tiling)?;
        (weights.cols.len() <= MAX_EXACT_TAPS).then(|| Self {
            widened: Some(widened),
            zeros: Some(zeros.clone()),
            ..stencil
        })
    }

    pub(crate) fn max_pool(op: &MaxPool, image: &Place, result: &Place) -> Self {
        let slides =
            Slide::all(image, result, &op.kernel_shape, [&op.strides, &op.dilations, &op.pads]);
        let mut stencil =
            Self::new(image, &slides, Blend::Greatest, Formula::storing(Grid::split(result, 2)));
        stencil.widened = Widened::new(image, 0, &slides, &mut stencil.tiling)
            .filter(|it| it.window.taps() <= MAX_VECTOR_TAPS);
        stencil
    }

    pub(crate) fn average_pool(op: &AveragePool, image: &Place, result: &Place) -> Self {
        let slides =
            Slide::all(image, result, &op.kernel_shape, [&op.strides, &op.dilations, &op.pads]);
        let mut counted = slides.clone();
        for (axis, slide) in counted.iter_mut().enumerate().filter(|_| op.count_include_pad) {
            (slide.start, slide.input) =
                (0, (op.pads[axis] + slide.input.0 + op.pads[axis + slides.len()], 0));
        }
        Self::new(
            image,
            &slides,
            Blend::Mean(Window::new(&counted)),
            Formula::storing(Grid::split(result, 2)),
        )
    }

    /// Pools one element at a time, for any type and any window.
    unsafe fn pool(&self, starts: &Patch, block: &Block, tile: &Patch) {
        let op = if matches!(self.blend, Blend::Greatest) { Binary::Max } else { Binary::Add };
        for segment in self.image.window.segments(block.cols.clone()) {
            tile.part(0..tile.rows, 0..segment.outputs.len()).each(|plane, col| {
                let output = segment.outputs.start + col;
                let taps = self
                    .image
                    .window
                    .offsets(segment.row, output)
                    .map(|tap| starts.at(plane, 0).offset(tap).get());
                let total = taps
                    .fold(op.identity(tile.dtype()), |total, tap| scalar::binary(op, total, tap));
                tile.at(plane, segment.at + col).set(match &self.blend {
                    Blend::Mean(counted) => Scalar::Float(
                        total.as_f64() / counted.offsets(segment.row, output).count().max(1) as f64,
                    ),
                    _ => total,
                });
            });
        }
    }
}

impl TiledJob for Stencil {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, batch: usize, block: &Block, workspace: &mut Workspace) {
        let block = block.below(batch * self.tiling.rows);
        let (window, starts) = match &self.widened {
            Some(widened) => (&widened.window, widened.load(&block, workspace)),
            None => (&self.image.window, self.image.starts(block.rows.clone())),
        };
        let mut tile =
            workspace.matrix(Area::Tile, starts.dtype(), block.rows.len(), block.cols.len());
        if starts.dtype() == DType::F32 && window.taps() <= MAX_VECTOR_TAPS {
            let weights = match &self.blend {
                Blend::Weighted(grid) => grid.dense_rows(
                    &Block { rows: block.rows.clone(), cols: 0..window.taps() },
                    DType::F32,
                    workspace,
                ),
                _ => starts,
            };
            if let Some(zeros) = self.zeros.as_ref().map(|zeros| zeros.rows_from(block.rows.start))
            {
                weights
                    .each(|plane, tap| *weights.row(plane).add(tap) -= f32::from(zeros.at(plane)));
            }
            (workspace.routines.slide)(
                &Planes { window, blend: &self.blend, starts, weights },
                block.cols.clone(),
                &tile,
            );
        } else {
            self.pool(&starts, &block, &tile);
        }
        if self.zeros.is_some() {
            let sums = workspace.matrix(Area::Panel, DType::I32, tile.rows, tile.cols);
            workspace.routines.copy(&tile, &sums);
            tile = sums;
        }
        self.epilogue.run(&block, Some(&tile), workspace);
    }
}
