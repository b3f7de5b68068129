//! Convolutions with 3 × 3 taps by Winograd's method, which takes a quarter of the products.
//!
//! The outputs are cut into **squares** of 4 × 4. Each square of the image, and each filter, is
//! transformed to 36 **points**. The sums over the channels are then a matrix product for each
//! point. A tile is some filters, and a rectangle of squares:
//!
//! ```text
//! for some channels:
//!     transform the image
//!     for some filters:
//!         transform their weights
//!         for each point:  sums[squares, filters] += image[squares, channels] × weights
//! transform the sums to outputs, and run the epilogue
//! ```
//!
//! Transformed weights would take four times the memory, so none is kept. Each tile transforms
//! them again, and has enough squares to repay that.
//!
//! The sums round a little more than plain ones, so the pipeline must allow changes of rounding.

mod plain;

use std::ops::Range;

use tuck_ir::DType;
use tuck_step::{Convolution, Product, WindowAxis};

use super::convolution::convolution_factors;
use crate::formula::Formula;
use crate::grid::{Grid, GridBlock, ToGrid};
use crate::image::WindowedImage;
use crate::job::{JobTile, TiledJob, Tiling};
use crate::patch::Patch;
use crate::place::Place;
use crate::ranges::{chunks, even_part, shifted, within};
use crate::simd::{
    FILTER_SIDE, Finish, ImageSquares, MAX_LANES, MAX_SQUARES_ACROSS, PANEL_COLS, POINTS,
    PanelProduct, PointMatrices, SQUARE_SIDE,
};
use crate::workspace::{ScratchArea, ThreadWorkspace, pitch};

const TAPS: usize = FILTER_SIDE * FILTER_SIDE;
/// How many channels are transformed at a time.
const CHANNELS: usize = 32;
/// The most elements of one point's sums, less the vector that may lie between two points.
const MAX_SUMS: usize = ScratchArea::Tile.bytes() / size_of::<f32>() / POINTS - MAX_LANES;
/// The most squares of a tile.
const MAX_SQUARES: usize = MAX_SUMS / PANEL_COLS;

// About what each part costs, on a processor that does two vectors of products in a cycle.
/// The products of one square, for one channel and a vector of filters.
const PRODUCT_CYCLES: usize = 22;
/// Transforming their weights.
const WEIGHT_CYCLES: usize = 170;
/// Transforming one square, for a vector of channels or of filters.
const SQUARE_CYCLES: usize = 200;

pub(super) struct WinogradJob {
    image: WindowedImage,
    down: WindowAxis,
    across: WindowAxis,
    /// It has a row for each plane of the result.
    weights: Grid,
    /// Those that each filter reads.
    channels: usize,
    epilogue: Formula,
    /// The outputs of a whole tile each way, which are whole squares.
    tile_height: usize,
    tile_width: usize,
    /// It has a row for each filter, and a column for each rectangle of squares.
    tiling: Tiling,
}

/// Some rows and columns of outputs.
struct Rectangle {
    rows: Range<usize>,
    cols: Range<usize>,
}

impl WinogradJob {
    /// The job of a convolution that the method suits, and for which it is the faster.
    pub(super) fn new(
        product: &Product<'_, Place>,
        convolution: &Convolution<'_, Place>,
        to_grid: ToGrid<'_>,
        threads: usize,
    ) -> Option<Self> {
        let [down, across] = convolution.window[..] else { return None };
        let factors = convolution_factors(convolution);
        let weights = factors.left;
        let shape = convolution.weights.view().shape();
        let filters = shape[1];
        let channels = shape[2];

        let suits = |axis: WindowAxis| (axis.taps, axis.stride, axis.dilation) == (3, 1, 1);
        let is_dense = across.image_stride == 1 && weights.cols.innermost() == (channels * TAPS, 1);
        // The transforms read the weights where they lie, so they can be neither halves nor codes.
        let is_f32 = weights.dtype() == DType::F32 && convolution.image.dtype() == DType::F32;
        let is_wide = filters >= MAX_LANES && channels >= MAX_LANES;
        if !(suits(down) && suits(across) && is_dense && is_f32 && is_wide) {
            return None;
        }

        let squares_down = down.outputs.div_ceil(SQUARE_SIDE);
        let squares_across = across.outputs.div_ceil(SQUARE_SIDE);
        let tile_across = even_part(squares_across, MAX_SQUARES_ACROSS, 1);
        let tile_down = even_part(squares_down, MAX_SQUARES / tile_across, 1);
        let rectangles = squares_down.div_ceil(tile_down) * squares_across.div_ceil(tile_across);

        // Both estimates are for one channel and a vector of filters. An image's transform is shared
        // by the filters, and that of the sums by the channels.
        let transforms = SQUARE_CYCLES / channels + SQUARE_CYCLES / filters.min(PANEL_COLS);
        let squares = squares_down * squares_across;
        let cycles = squares * (PRODUCT_CYCLES + transforms) + rectangles * WEIGHT_CYCLES;
        let plain_cycles = factors.cols * TAPS / 2;
        if cycles >= plain_cycles {
            return None;
        }

        let batches = factors.batches;
        let filters_that_fit = MAX_SUMS / (tile_down * tile_across) / PANEL_COLS * PANEL_COLS;
        let share = filters.div_ceil(threads.div_ceil(batches * rectangles));
        let grain = if share >= PANEL_COLS { PANEL_COLS } else { MAX_LANES };
        let tile_rows = even_part(filters, filters_that_fit.min(share), grain);
        Some(Self {
            image: WindowedImage::new(convolution.image, &convolution.window),
            down,
            across,
            weights,
            channels,
            epilogue: Formula::epilogue(product, DType::F32, to_grid),
            tile_height: tile_down * SQUARE_SIDE,
            tile_width: tile_across * SQUARE_SIDE,
            tiling: Tiling { batches, rows: filters, cols: rectangles, tile_rows, tile_cols: 1 },
        })
    }

    /// The outputs of a column of the tiling. After the last comes the first again.
    fn rectangle(&self, position: usize) -> Rectangle {
        let position = position % self.tiling.cols;
        let per_row = self.across.outputs.div_ceil(self.tile_width);
        let top = position / per_row * self.tile_height;
        let left = position % per_row * self.tile_width;
        Rectangle {
            rows: top..self.down.outputs.min(top + self.tile_height),
            cols: left..self.across.outputs.min(left + self.tile_width),
        }
    }

    /// The squares of a rectangle, over the planes from one channel on.
    fn squares(&self, batch: usize, channel: usize, outputs: &Rectangle) -> ImageSquares {
        let Self { down, across, .. } = self;
        let plane = batch * self.channels + channel;
        let starts = self.image.planes.starts(plane..plane + 1);
        ImageSquares {
            plane: Patch::new(starts.origin, (down.extent, down.image_stride), (across.extent, 1)),
            plane_stride: starts.row_stride,
            top: down.index(outputs.rows.start, 0),
            left: across.index(outputs.cols.start, 0),
            down: outputs.rows.len().div_ceil(SQUARE_SIDE),
            across: outputs.cols.len().div_ceil(SQUARE_SIDE),
        }
    }

    /// Some channels of some filters, which lie within one group.
    fn weights(&self, filters: Range<usize>, channels: &Range<usize>) -> Patch {
        let block = GridBlock { rows: filters, cols: channels.start * TAPS..channels.end * TAPS };
        self.weights.patch(&block, DType::F32).expect("the weights of each filter are contiguous")
    }

    /// The channels that follow some others. After the last come the first again.
    fn channels_after(&self, channels: &Range<usize>) -> Range<usize> {
        let start = channels.end % self.channels;
        start..self.channels.min(start + CHANNELS)
    }

    /// Adds what some channels give to the sums of a tile.
    unsafe fn add_channels(
        &self,
        tile: &JobTile,
        channels: Range<usize>,
        sums: &PointMatrices,
        workspace: &mut ThreadWorkspace,
    ) {
        let routines = workspace.routines;
        let position = tile.block.cols.start;
        let squares = self.squares(tile.batch, channels.start, &self.rectangle(position));
        let image = point_matrices(workspace, ScratchArea::Strip, sums.first.rows, channels.len());
        (routines.transform_image)(&squares, &image);

        // Most likely, this thread goes on to the next rectangle when this one is done.
        let next_channels = self.channels_after(&channels);
        let next_outputs = self.rectangle(position + usize::from(next_channels.start == 0));
        let next_squares = self.squares(tile.batch, next_channels.start, &next_outputs);

        let all_filters = &tile.block.rows;
        for filters in chunks(all_filters.clone(), PANEL_COLS) {
            let weights =
                point_matrices(workspace, ScratchArea::Panel, channels.len(), filters.len());
            (routines.transform_weights)(&self.weights(filters.clone(), &channels), &weights);

            let is_last = filters.end == all_filters.end;
            let first_next = if is_last { all_filters.start } else { filters.end };
            let next_filters = first_next..all_filters.end.min(first_next + PANEL_COLS);
            let next_weights =
                self.weights(next_filters, if is_last { &next_channels } else { &channels });

            let own_filters = within(&filters, all_filters);
            let sums = sums.part(0..sums.first.rows, own_filters);
            for point in 0..POINTS {
                // Each point fetches its share of the next weights, and one of the next planes.
                let share = |point: usize| point * next_weights.rows / POINTS;
                let prefetch = [
                    next_weights.part(share(point)..share(point + 1), 0..next_weights.cols),
                    next_squares.elements_read(point),
                ];
                let has_plane = is_last && point < next_channels.len();
                (routines.panel_products)(&PanelProduct {
                    left: image.of_point(point),
                    right: weights.of_point(point),
                    earlier: (channels.start > 0).then_some(sums.of_point(point)),
                    finish: &Finish::storing(sums.of_point(point)),
                    dots: None,
                    prefetch: &prefetch[..1 + usize::from(has_plane)],
                });
            }
        }
    }

    /// Takes the sums of one row of squares to the result.
    unsafe fn write_outputs(
        &self,
        batch: usize,
        filters: Range<usize>,
        outputs: &Rectangle,
        sums: &PointMatrices,
        workspace: &mut ThreadWorkspace,
    ) {
        let width = outputs.cols.len();
        let elements = outputs.rows.len() * width;
        let values = workspace.matrix(ScratchArea::Panel, DType::F32, filters.len(), elements);
        (workspace.routines.transform_sums)(sums, width, &values);
        self.mend(batch, filters.clone(), outputs, &values);

        // Whole rows follow each other in the result too.
        let length = if width == self.across.outputs { elements } else { width };
        for (row, cols) in outputs.rows.clone().zip(chunks(0..elements, length)) {
            let first = row * self.across.outputs + outputs.cols.start;
            let block = GridBlock { rows: filters.clone(), cols: first..first + length };
            self.epilogue.run(&block, Some(&values.part(0..values.rows, cols)), workspace);
        }
    }
}

/// A matrix for each point, at the start of an area.
fn point_matrices(
    workspace: &mut ThreadWorkspace,
    area: ScratchArea,
    rows: usize,
    cols: usize,
) -> PointMatrices {
    let row_stride = cols.next_multiple_of(MAX_LANES);
    let all = workspace.matrix(area, DType::F32, POINTS, rows * row_stride);
    let first = Patch::new(all.origin, (rows, row_stride as isize), (cols, 1));
    PointMatrices { first, stride: pitch(all.cols) as isize }
}

impl TiledJob for WinogradJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        let filters = &tile.block.rows;
        let Rectangle { rows, cols } = self.rectangle(tile.block.cols.start);
        let across = cols.len().div_ceil(SQUARE_SIDE);
        let squares = rows.len().div_ceil(SQUARE_SIDE) * across;

        let sums = point_matrices(workspace, ScratchArea::Tile, squares, filters.len());
        for channels in chunks(0..self.channels, CHANNELS) {
            self.add_channels(tile, channels, &sums, workspace);
        }

        for own_filters in chunks(0..filters.len(), MAX_LANES) {
            for (rows, squares) in chunks(rows.clone(), SQUARE_SIDE).zip(chunks(0..squares, across))
            {
                let outputs = Rectangle { rows, cols: cols.clone() };
                let sums = sums.part(squares, own_filters.clone());
                self.write_outputs(
                    tile.batch,
                    shifted(&own_filters, filters.start),
                    &outputs,
                    &sums,
                    workspace,
                );
            }
        }
    }
}
