//! Convolutions with few filters in a group, which are summed straight from the image.
//!
//! Unfolding the image costs about as much as multiplying it by eight filters, so fewer don't repay
//! it. A tile has a row for each filter of some groups, and a column for each of some outputs.

use tuck_ir::DType;
use tuck_step::{Convolution, Product};

use crate::formula::Formula;
use crate::grid::{Grid, GridBlock, ToGrid};
use crate::image::WindowedImage;
use crate::job::{JobTile, TiledJob, Tiling};
use crate::place::Place;
use crate::ranges::{chunks, even_part};
use crate::simd::{DirectProduct, MAX_LANES, WriteMode, can_locate_taps};
use crate::window::outputs_per_plane;
use crate::workspace::{ScratchArea, ThreadWorkspace};

const MAX_FILTERS_PER_GROUP: usize = 8;
/// About the elements of a tile, which stays in the first cache until the epilogue has read it.
const TILE_ELEMENTS: usize = 6144;
const MAX_TILE_COLS: usize = 12 * MAX_LANES;
const MAX_TILE_ROWS: usize = 128;
/// How many channels are summed in registers. Longer sums would be less accurate.
const CHANNELS_AT_ONCE: usize = 32;

pub(super) struct DirectJob {
    image: WindowedImage,
    /// It has a row for each plane of the result.
    weights: Grid,
    filters_per_group: usize,
    channels_per_group: usize,
    epilogue: Formula,
    tiling: Tiling,
}

impl DirectJob {
    /// The job of a convolution that the method suits.
    pub(super) fn new(
        product: &Product<'_, Place>,
        convolution: &Convolution<'_, Place>,
        weights: &Grid,
        to_grid: ToGrid<'_>,
    ) -> Option<Self> {
        let [groups, filters_per_group, channels_per_group, ..] =
            convolution.weights.view().shape()[..]
        else {
            return None;
        };
        let image = WindowedImage::new(convolution.image, &convolution.window);
        let rows = groups * filters_per_group;

        let suits = (1..=MAX_FILTERS_PER_GROUP).contains(&filters_per_group)
            && channels_per_group > 0
            && image.window.taps() > 1
            && can_locate_taps(&image.window)
            && convolution.image.dtype() == DType::F32;
        if !suits {
            return None;
        }
        // The loop reads the weights where they lie, so they can be neither halves nor codes.
        let all_weights = GridBlock { rows: 0..rows, cols: 0..weights.cols.len() };
        weights.patch(&all_weights, DType::F32).filter(|patch| patch.has_dense_rows())?;

        let (batches, _) = convolution.image.axes()[0];
        let cols = outputs_per_plane(&convolution.window);
        let tile_cols = even_part(cols, MAX_TILE_COLS, MAX_LANES);
        let max_rows = (TILE_ELEMENTS / tile_cols).min(MAX_TILE_ROWS);
        let tile_rows = even_part(groups, max_rows / filters_per_group, 1) * filters_per_group;
        Some(Self {
            image,
            weights: weights.clone(),
            filters_per_group,
            channels_per_group,
            epilogue: Formula::epilogue(product, DType::F32, to_grid),
            tiling: Tiling { batches, rows, cols, tile_rows, tile_cols },
        })
    }
}

impl TiledJob for DirectJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        let Self { image, filters_per_group, channels_per_group, .. } = self;
        let block = &tile.block;
        let sums =
            workspace.matrix(ScratchArea::Tile, DType::F32, block.rows.len(), block.cols.len());
        // Groups count on through the batches, as the planes of the image and of the result do.
        let first_plane = block.rows.start / filters_per_group * channels_per_group;
        let taps = image.window.taps();

        for channels in chunks(0..*channels_per_group, CHANNELS_AT_ONCE) {
            let planes =
                image.planes.starts(first_plane + channels.start..first_plane + channels.end);
            let terms = block.with_cols(channels.start * taps..channels.end * taps);
            let product = DirectProduct {
                window: &image.window,
                planes,
                group_stride: planes.row_stride * *channels_per_group as isize,
                filters_per_group: *filters_per_group,
                first_in_group: block.rows.start % filters_per_group,
                weights: self.weights.dense_rows(&terms, DType::F32, workspace),
                sums,
                mode: WriteMode::starting_at(channels.start),
            };
            (workspace.routines.direct_products)(&product, block.cols.clone());
        }
        self.epilogue.run(block, Some(&sums), workspace);
    }
}
