//! Choosing the method of a convolution. It takes the first of these that suits it:
//!
//! 1. One product, for a transposed convolution whose windows tile its result.
//! 2. Integer sums, for bytes.
//! 3. Winograd's method.
//! 4. A stencil, if it is depthwise.
//! 5. Direct sums, if a group has few filters.
//! 6. A product of its weights with its unfolded image.
//!
//! In a transposed convolution of stride 2, the even outputs use some taps and the odd outputs use
//! the others. Each such [`Phase`] is a forward convolution on its own, and gets a job. A forward
//! convolution is its own only phase.

use tuck_ir::DType;
use tuck_step::{
    Convolution, FIRST_SPATIAL_AXIS, FIRST_TAP_AXIS, Phase, Placed, Product, WindowAxis,
};

use super::direct::DirectJob;
use super::product::{ProductFactors, ProductJob, RightFactor};
use super::quantized::quantized_convolution;
use super::stencil::StencilJob;
use super::winograd::WinogradJob;
use crate::decoding::Decoding;
use crate::formula::Formula;
use crate::grid::{Grid, ToGrid};
use crate::image::WindowedImage;
use crate::job::TiledJob;
use crate::place::Place;
use crate::simd::MAX_VECTOR_TAPS;
use crate::window::outputs_per_plane;

/// A job for each way to take one phase of each spatial axis.
pub(crate) fn convolution_jobs(
    product: &Product<'_, Place>,
    convolution: &Convolution<'_, Place>,
    threads: usize,
    may_round: bool,
) -> Vec<Box<dyn TiledJob>> {
    if product.zero_points.is_none() && convolution.window.iter().all(tiles_the_result) {
        return vec![Box::new(upsampling_job(product, convolution, threads))];
    }

    let combinations: usize = convolution.window.iter().map(WindowAxis::phases).product();
    let mut jobs: Vec<Box<dyn TiledJob>> = Vec::new();
    for number in 0..combinations {
        let phases = nth_phases(&convolution.window, number);
        let forward = Convolution {
            image: convolution.image,
            weights: taps_of(&phases, &convolution.weights),
            window: phases.iter().map(|phase| phase.axis).collect(),
        };
        if let Some(zero_points) = product.integer_zero_points() {
            let outputs = |place: &Place| outputs_of(&phases, place);
            jobs.push(quantized_convolution(product, zero_points, &forward, &outputs, threads));
            continue;
        }
        let to_grid = |place: &Place| Grid::split(&outputs_of(&phases, place), FIRST_SPATIAL_AXIS);
        if may_round && let Some(job) = WinogradJob::new(product, &forward, &to_grid, threads) {
            jobs.push(Box::new(job));
            continue;
        }
        jobs.push(forward_job(product, &forward, &to_grid, threads));
    }
    jobs
}

/// Whether this is a transposed window that gives each index of the image a block of outputs.
fn tiles_the_result(axis: &WindowAxis) -> bool {
    axis.divisor > 1
        && axis.taps as isize == axis.divisor
        && axis.dilation == -1
        && axis.start == 0
        && axis.outputs == axis.extent * axis.taps
}

/// A transposed convolution whose windows tile its result. All its phases read the same image, so
/// they are one product, with a row for each tap of each plane of the result.
fn upsampling_job(
    product: &Product<'_, Place>,
    convolution: &Convolution<'_, Place>,
    threads: usize,
) -> ProductJob {
    let Convolution { image, weights, window } = convolution;
    let (batches, _) = image.axes()[0];
    let (groups, _) = weights.axes()[0];
    let channel_axis = weights.axes()[2];
    let rows = [&[(batches, 0)], &weights.axes()[..2], &weights.axes()[FIRST_TAP_AXIS..]].concat();
    let factors = ProductFactors {
        left: Grid::new(weights.origin(), rows, [channel_axis]),
        right: RightFactor::Matrix(Grid::split(image, FIRST_SPATIAL_AXIS)),
        batches: batches * groups,
        cols: window.iter().map(|axis| axis.extent).product(),
    };

    let to_grid = |place: &Place| {
        let (plane_axes, spatial_axes) = place.axes().split_at(FIRST_SPATIAL_AXIS);
        let mut rows = plane_axes.to_vec();
        let mut cols = Vec::new();
        for (axis, &(_, stride)) in window.iter().zip(spatial_axes) {
            rows.push((axis.taps, stride));
            cols.push((axis.extent, stride * axis.divisor));
        }
        Grid::new(place.origin(), rows, cols)
    };
    ProductJob::new(product, factors, &to_grid, threads)
}

/// One combination of phases, by its number. The first axis changes fastest.
fn nth_phases(window: &[WindowAxis], mut number: usize) -> Vec<Phase> {
    let mut phases = Vec::new();
    for axis in window {
        phases.push(axis.phase(number % axis.phases()));
        number /= axis.phases();
    }
    phases
}

/// The part of the weights that these phases use.
fn taps_of(phases: &[Phase], weights: &Place) -> Place {
    let mut view = weights.view().clone();
    for (axis, phase) in (FIRST_TAP_AXIS..).zip(phases) {
        view = view.stepped(axis, phase.first_tap, phase.axis.taps, phase.tap_step as isize);
    }
    weights.with_view(view)
}

/// The part that these phases compute, of a place that has the result's shape.
fn outputs_of(phases: &[Phase], place: &Place) -> Place {
    let mut view = place.view().clone();
    for (axis, phase) in (FIRST_SPATIAL_AXIS..).zip(phases) {
        let step = phase.output_step as isize;
        view = view.stepped(axis, phase.first_output, phase.axis.outputs, step);
    }
    place.with_view(view)
}

/// The job of a convolution whose window has no divisor.
fn forward_job(
    product: &Product<'_, Place>,
    convolution: &Convolution<'_, Place>,
    to_grid: ToGrid<'_>,
    threads: usize,
) -> Box<dyn TiledJob> {
    let mut factors = convolution_factors(convolution);
    if let Some(decoding) = Decoding::of(product) {
        factors.left = factors.left.decoded_by(decoding);
    }
    if convolution.is_depthwise()
        && let Some(stencil) = depthwise_job(product, convolution, &factors.left, to_grid)
    {
        return Box::new(stencil);
    }
    if let Some(direct) = DirectJob::new(product, convolution, &factors.left, to_grid) {
        return Box::new(direct);
    }
    Box::new(ProductJob::new(product, factors, to_grid, threads))
}

/// A convolution whose window has no divisor, as a product of its weights with its unfolded image.
pub(super) fn convolution_factors(convolution: &Convolution<'_, Place>) -> ProductFactors {
    let Convolution { image, weights, window } = convolution;
    let (batches, _) = image.axes()[0];
    let (groups, _) = weights.axes()[0];

    // A 1 × 1 convolution needs no unfolding.
    let right = if window.iter().all(WindowAxis::is_pointwise) {
        RightFactor::Matrix(Grid::split(image, FIRST_SPATIAL_AXIS))
    } else {
        RightFactor::Unfolded(WindowedImage::new(image, window))
    };
    let left = weight_rows(convolution);
    ProductFactors { left, right, batches: batches * groups, cols: outputs_per_plane(window) }
}

/// The weights, with a row for each plane of the result. So they repeat for each batch.
pub(super) fn weight_rows(convolution: &Convolution<'_, Place>) -> Grid {
    let (batches, _) = convolution.image.axes()[0];
    let (filter_axes, term_axes) = convolution.weights.axes().split_at(2);
    let rows = std::iter::once((batches, 0)).chain(filter_axes.iter().copied());
    Grid::new(convolution.weights.origin(), rows, term_axes.iter().copied())
}

/// A depthwise convolution of an image of f32, with at most [`MAX_VECTOR_TAPS`] taps.
pub(super) fn depthwise_of_f32(
    product: &Product<'_, Place>,
    convolution: &Convolution<'_, Place>,
    weights: &Grid,
    to_grid: ToGrid<'_>,
) -> StencilJob {
    let epilogue = Formula::epilogue(product, DType::F32, to_grid);
    StencilJob::depthwise(convolution.image, &convolution.window, weights, epilogue)
}

/// A depthwise convolution as a stencil, if there is one for its types and its window.
fn depthwise_job(
    product: &Product<'_, Place>,
    convolution: &Convolution<'_, Place>,
    weights: &Grid,
    to_grid: ToGrid<'_>,
) -> Option<StencilJob> {
    // The weights are widened as they are read, whatever their type.
    let is_f32 = convolution.image.dtype() == DType::F32;
    let has_stencil = is_f32 && weights.cols.len() <= MAX_VECTOR_TAPS;
    has_stencil.then(|| depthwise_of_f32(product, convolution, weights, to_grid))
}
