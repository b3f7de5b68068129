//! Convolutions as products of their weights with an unfolded image, or as stencils where they are
//! depthwise.

use tuck_ir::{DType, View};
use tuck_ops::primitive::{Conv, ConvTranspose};

use crate::formula::Epilogue;
use crate::grid::Grid;
use crate::place::Axis;
use crate::product::{Product, Right};
use crate::stencil::{MAX_VECTOR_TAPS, Stencil};
use crate::window::{Image, Slide};
use crate::zeros::ZeroPoints;
use crate::{Place, Task};

/// What the forward convolutions that make up one op have in common.
struct Convolution<'a> {
    image: &'a Place,
    groups: usize,
    zeros: Option<ZeroPoints>,
    epilogue: &'a Epilogue<'a>,
    threads: usize,
}

impl Convolution<'_> {
    /// Adds the job for weights of the shape `[groups, results, channels, taps…]`, counted within
    /// each group.
    fn add(
        &self,
        task: &mut Task,
        weights: &Place,
        slides: &[Slide],
        arrange: &dyn Fn(&Place) -> Grid,
    ) {
        let (batches, (results, terms)) =
            (self.image.view.axes()[0].0, weights.view.axes().split_at(2));
        let rows = [(batches, 0)].into_iter().chain(results.iter().copied());
        let left = Grid::new(weights.origin(), rows, terms.iter().copied());
        let is_depthwise =
            (results[1].0, terms[0].0) == (1, 1) && left.cols.len() <= MAX_VECTOR_TAPS;
        if is_depthwise && [left.dtype(), self.image.dtype()] == [DType::F32; 2] {
            let epilogue = self.epilogue.formula(DType::F32, arrange);
            return task.add_tiled(Stencil::depthwise(self.image, slides, left, epilogue));
        }
        if let Some(zeros) = self.zeros.as_ref().filter(|_| is_depthwise)
            && let Some(stencil) = Stencil::depthwise_bytes(
                self.image,
                slides,
                &left,
                zeros,
                self.epilogue.formula(DType::I32, arrange),
            )
        {
            return task.add_tiled(stencil);
        }
        let right = match slides.iter().all(Slide::is_pointwise) {
            true => Right::Matrix(Grid::split(self.image, 2)),
            false => Right::Unfolded(Image::new(self.image, slides)),
        };
        let sizes = [batches * self.groups, slides.iter().map(|slide| slide.outputs).product()];
        task.add_tiled(Product::new(
            left,
            right,
            self.zeros.clone(),
            sizes,
            self.epilogue,
            arrange,
            self.threads,
        ));
    }
}

/// An axis as that of the groups, and that within a group.
fn grouped((extent, stride): Axis, groups: usize) -> [Axis; 2] {
    [(groups, stride * (extent / groups) as isize), (extent / groups, stride)]
}

pub(crate) fn forward(
    task: &mut Task,
    op: &Conv,
    image: &Place,
    w: &Place,
    epilogue: &Epilogue<'_>,
    threads: usize,
) {
    let slides = Slide::all(
        image,
        epilogue.result,
        &w.view.shape()[2..],
        [&op.strides, &op.dilations, &op.pads],
    );
    let axes =
        grouped(w.view.axes()[0], op.group).into_iter().chain(w.view.axes()[1..].iter().copied());
    let weights = w.with(View::new(w.view.offset(), axes));
    Convolution {
        image,
        groups: op.group,
        zeros: ZeroPoints::of_conv(&op.zero_points),
        epilogue,
        threads,
    }
    .add(task, &weights, &slides, &|place| Grid::split(place, 2));
}

/// The outputs of a transposed convolution that are one stride apart along an axis. They all use
/// the same taps, so they are a forward convolution.
struct Phase {
    first_output: usize,
    first_tap: usize,
    tap_step: usize,
    slide: Slide,
}

impl Phase {
    /// Tap `t` of index `i` reaches output `i * stride + t * dilation - pad`.
    fn new(
        op: &ConvTranspose,
        axis: usize,
        first_output: usize,
        input: Axis,
        taps: usize,
        outputs: usize,
    ) -> Self {
        let (stride, dilation) = (op.strides[axis], op.dilations[axis]);
        let distance =
            |tap: usize| first_output as isize + op.pads[axis] as isize - (tap * dilation) as isize;
        let mut reaching = (0..taps).filter(|&tap| distance(tap) % stride as isize == 0);
        let (first, second) = (reaching.next(), reaching.next());
        let first_tap = first.unwrap_or(0);
        let tap_step = second.map_or(0, |second| second - first_tap);
        let slide = Slide {
            input,
            outputs: (outputs - first_output).div_ceil(stride),
            taps: first.into_iter().chain(second).chain(reaching).count(),
            start: distance(first_tap) / stride as isize,
            stride: 1,
            dilation: -((tap_step * dilation / stride) as isize),
        };
        Self { first_output, first_tap, tap_step, slide }
    }
}

pub(crate) fn transposed(
    task: &mut Task,
    op: &ConvTranspose,
    image: &Place,
    w: &Place,
    epilogue: &Epilogue<'_>,
    threads: usize,
) {
    let (outputs, taps) = (&epilogue.kernel.domain[2..], &w.view.axes()[2..]);
    let [groups, channels] = grouped(w.view.axes()[0], op.group);
    let weights = View::new(
        w.view.offset(),
        [groups, w.view.axes()[1], channels].into_iter().chain(taps.iter().copied()),
    );
    let counts: Vec<usize> =
        op.strides.iter().zip(outputs).map(|(&stride, &extent)| stride.min(extent)).collect();
    for mut position in 0..counts.iter().product::<usize>() {
        let phase = |axis: usize| {
            let first_output = position % counts[axis];
            position /= counts[axis];
            Phase::new(
                op,
                axis,
                first_output,
                image.view.axes()[axis + 2],
                taps[axis].0,
                outputs[axis],
            )
        };
        let phases: Vec<Phase> = (0..counts.len()).map(phase).collect();
        let weights = phases.iter().enumerate().fold(weights.clone(), |view, (axis, phase)| {
            view.stepped(axis + 3, phase.first_tap, phase.slide.taps, phase.tap_step as isize)
        });
        let arrange = |place: &Place| {
            let view = phases.iter().enumerate().fold(place.view.clone(), |view, (axis, phase)| {
                view.stepped(
                    axis + 2,
                    phase.first_output,
                    phase.slide.outputs,
                    op.strides[axis] as isize,
                )
            });
            Grid::split(&place.with(view), 2)
        };
        let slides: Vec<Slide> = phases.iter().map(|phase| phase.slide).collect();
        Convolution {
            image,
            groups: op.group,
            zeros: ZeroPoints::of_conv(&op.zero_points),
            epilogue,
            threads,
        }
        .add(task, &w.with(weights), &slides, &arrange);
    }
}
