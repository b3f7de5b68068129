//! Jobs on 8-bit integers: products with zero points, and max pools.
//!
//! Both factors of a product are copied to the workspace, a part at a time, and stay bytes there.
//! The copy gives each the sign that the processor's dot product wants, which moves its zero point
//! too. Zero points are never subtracted from the bytes: `zero_points` takes them off the sums.
//!
//! A convolution takes the form that suits its layout:
//!
//! | Layout | Left factor | Right factor |
//! |---|---|---|
//! | Planes | The weights | The image, with a column for each output, from `planes` |
//! | Channels last, or any other | The image, with a row for each output, from `pixels` | The weights |
//!
//! A `depthwise` convolution and a `max_pool` slide over the same padded planes.

mod depthwise;
mod factors;
mod max_pool;
mod panel;
mod pixels;
mod planes;
mod product;
mod segments;
mod zero_points;

use tuck_step::{
    Convolution, FIRST_SPATIAL_AXIS, FIRST_TAP_AXIS, MatrixProduct, Product, StridedAxis,
    WindowAxis, ZeroPoints,
};

use self::depthwise::ByteDepthwiseJob;
use self::factors::{LeftBytes, RightBytes};
pub(crate) use self::max_pool::BytePoolJob;
use self::pixels::PixelWindows;
pub(super) use self::product::ByteProductJob;
use self::product::{ByteFactors, MAX_TILE_COLS};
use super::convolution::weight_rows;
use super::matrices::StackedMatrices;
use crate::grid::Grid;
use crate::job::TiledJob;
use crate::place::Place;
use crate::window::outputs_per_plane;

/// The job of a matmul with zero points.
pub(crate) fn quantized_matmul(
    product: &Product<'_, Place>,
    zero_points: &ZeroPoints,
    matrices: &MatrixProduct<Place>,
    threads: usize,
) -> Box<dyn TiledJob> {
    let StackedMatrices { left, right, batches, rows, depth, cols } =
        StackedMatrices::of(product, matrices);
    let factors = ByteFactors {
        left: LeftBytes::Matrix(left),
        right: RightBytes::matrix(right),
        zero_points: zero_points.clone(),
        batches,
        rows,
        depth,
        cols,
    };
    let to_grid = |place: &Place| Grid::split(place, matrices.column_axis());
    Box::new(ByteProductJob::new(product, factors, &to_grid, threads))
}

/// The job of a convolution with zero points, whose window has no divisor. `outputs` gives the part
/// that it computes, of any place that has the result's shape.
pub(super) fn quantized_convolution(
    product: &Product<'_, Place>,
    zero_points: &ZeroPoints,
    convolution: &Convolution<'_, Place>,
    outputs: &dyn Fn(&Place) -> Place,
    threads: usize,
) -> Box<dyn TiledJob> {
    let by_planes = |place: &Place| Grid::split(&outputs(place), FIRST_SPATIAL_AXIS);
    if convolution.is_depthwise()
        && let Some(job) = ByteDepthwiseJob::new(product, zero_points, convolution, &by_planes)
    {
        return Box::new(job);
    }
    Box::new(convolution_product(product, zero_points, convolution, outputs, threads))
}

/// The same convolution as a matrix product.
pub(super) fn convolution_product(
    product: &Product<'_, Place>,
    zero_points: &ZeroPoints,
    convolution: &Convolution<'_, Place>,
    outputs: &dyn Fn(&Place) -> Place,
    threads: usize,
) -> ByteProductJob {
    let is_channels_last = |place: &Place| matches!(place.axes()[1], (2.., 1));
    if !is_channels_last(convolution.image)
        && !is_channels_last(product.result)
        && let Some(factors) = planar_factors(zero_points, convolution)
    {
        let by_planes = |place: &Place| Grid::split(&outputs(place), FIRST_SPATIAL_AXIS);
        return ByteProductJob::new(product, factors, &by_planes, threads);
    }

    let (groups, _) = convolution.weights.axes()[0];
    let (results, _) = convolution.weights.axes()[1];
    let by_pixels = |place: &Place| {
        let place = outputs(place);
        let (outer, spatial) = place.axes().split_at(FIRST_SPATIAL_AXIS);
        let (_, channel_stride) = outer[1];
        let group_axis = (groups, channel_stride * results as isize);
        let rows = [outer[0], group_axis].into_iter().chain(spatial.iter().copied());
        Grid::new(place.origin(), rows, [(results, channel_stride)])
    };
    let factors = pixel_factors(zero_points, convolution);
    ByteProductJob::new(product, factors, &by_pixels, threads)
}

/// The factors whose terms are the taps of each channel in turn, if the workspace holds the planes.
fn planar_factors(
    zero_points: &ZeroPoints,
    convolution: &Convolution<'_, Place>,
) -> Option<ByteFactors> {
    let Convolution { image, weights, window } = convolution;
    let (batches, _) = image.axes()[0];
    let (groups, _) = weights.axes()[0];
    let (results, _) = weights.axes()[1];

    let right = if window.iter().all(WindowAxis::is_pointwise) {
        RightBytes::matrix(Grid::split(image, FIRST_SPATIAL_AXIS))
    } else {
        RightBytes::windows(image, window, MAX_TILE_COLS)?
    };
    let left = weight_rows(convolution);
    Some(ByteFactors {
        depth: left.cols.len(),
        left: LeftBytes::Matrix(left),
        right,
        zero_points: zero_points.clone(),
        batches: batches * groups,
        rows: results,
        cols: outputs_per_plane(window),
    })
}

/// The factors whose terms are the channels of each tap in turn.
fn pixel_factors(zero_points: &ZeroPoints, convolution: &Convolution<'_, Place>) -> ByteFactors {
    let Convolution { image, weights, window } = convolution;
    let (batches, _) = image.axes()[0];
    let (outer_axes, tap_axes) = weights.axes().split_at(FIRST_TAP_AXIS);
    let group_axis @ (groups, _) = outer_axes[0];
    let result_axis @ (results, _) = outer_axes[1];
    let channel_axis = outer_axes[2];

    let term_axes: Vec<StridedAxis> = tap_axes.iter().copied().chain([channel_axis]).collect();
    let rows = [(batches, 0), group_axis].into_iter().chain(term_axes.iter().copied());
    ByteFactors {
        left: LeftBytes::Windows(PixelWindows::new(image, groups, window)),
        right: RightBytes::matrix(Grid::new(weights.origin(), rows, [result_axis])),
        zero_points: ZeroPoints {
            left: zero_points.right.clone(),
            right: zero_points.left.clone(),
        },
        batches: batches * groups,
        rows: outputs_per_plane(window),
        depth: term_axes.iter().map(|&(extent, _)| extent).product(),
        cols: results,
    }
}
