//! Loops over the taps of a window, for pools and for convolutions of few channels.

use tuck_ir::DType;
use tuck_step::{FIRST_SPATIAL_AXIS, WindowAxis};

use crate::array::{Array, LoopPoint};
use crate::code::{CCode, affine};
use crate::count::Count;
use crate::lanes::fills_lanes;
use crate::scalar::compute_type;

/// A window along one axis, with the extents that it has in a run.
#[derive(Clone)]
pub(super) struct Slide {
    /// The window at the bound.
    pub(super) axis: WindowAxis,
    /// The image's extent.
    pub(super) extent: Count,
    /// The result's extent.
    pub(super) outputs: Count,
}

impl Slide {
    /// Each axis of a window that takes an image to a result, given the extents of both.
    pub(super) fn all(window: &[WindowAxis], image: &[Count], result: &[Count]) -> Vec<Self> {
        let slide = |(spatial, &axis): (usize, &WindowAxis)| Self {
            axis,
            extent: image[FIRST_SPATIAL_AXIS + spatial].clone(),
            outputs: result[FIRST_SPATIAL_AXIS + spatial].clone(),
        };
        window.iter().enumerate().map(slide).collect()
    }

    /// See [`WindowAxis::reversed`].
    pub(super) fn reversed(&self) -> Self {
        let axis = self.axis.reversed();
        Self { axis, extent: self.outputs.clone(), outputs: self.extent.clone() }
    }
}

/// Where the loops over a window's taps are.
pub(super) struct TapPoint {
    /// The tap's index along each spatial axis.
    pub(super) indices: Vec<String>,
    /// The point of the image that it reads, in the output's own batch and channel.
    pub(super) image_point: LoopPoint,
}

/// Opens loops over those taps of an output that lie inside the image.
pub(super) fn loop_over_taps(code: &mut CCode, window: &[Slide], output: &LoopPoint) -> TapPoint {
    open_taps(code, window, output, CCode::open_loop)
}

fn open_taps(
    code: &mut CCode,
    window: &[Slide],
    output: &LoopPoint,
    open_loop: fn(&mut CCode, usize) -> String,
) -> TapPoint {
    let (plane, spatial) = output.indices.split_at(FIRST_SPATIAL_AXIS);
    let mut taps = Vec::new();
    let mut image_indices = plane.to_vec();
    for (slide, output_index) in window.iter().zip(spatial) {
        let axis = &slide.axis;
        let tap = open_loop(code, axis.taps);
        let terms = [(output_index.as_str(), axis.stride), (tap.as_str(), axis.dilation)];
        let index = affine(terms, axis.start);
        skip_padding(code, slide, &index);

        image_indices.push(match axis.divisor {
            1 => format!("({index})"),
            divisor => format!("(({index}) / {divisor})"),
        });
        taps.push(tap);
    }
    TapPoint { indices: taps, image_point: LoopPoint::from_indices(image_indices) }
}

/// Whether the outputs of a window can go in lanes along its last axis.
pub(super) fn slides_in_lanes(window: &[Slide]) -> bool {
    window.last().is_some_and(|last| last.axis.divisor == 1 && fills_lanes(&last.outputs))
}

/// Opens loops over the spatial axes of a result. The last is in lanes, and goes outermost, so that
/// the lanes which each tap has in the padding are found only once for a column of vectors.
pub(super) fn open_outputs_in_lanes(code: &mut CCode, output: &mut LoopPoint, shape: &[Count]) {
    let last_axis = shape.len() - 1;
    output.open_lanes(code, last_axis, &shape[last_axis]);
    output.open_loops(code, &output.separate_axes(FIRST_SPATIAL_AXIS..last_axis));
}

/// Where the loops over the taps of a vector of outputs are.
pub(super) struct TapLanes {
    /// The tap's index along each spatial axis.
    pub(super) indices: Vec<String>,
    /// What it reads for each output.
    pub(super) vector: String,
}

/// Opens loops over the taps of a window that [`slides_in_lanes`]. Along the last axis, a lane that
/// lies in the padding reads `padding`.
pub(super) fn loop_over_taps_in_lanes(
    code: &mut CCode,
    window: &[Slide],
    output: &LoopPoint,
    image: &Array,
    padding: &str,
) -> TapLanes {
    let (outer, last) = window.split_at(window.len() - 1);
    let Slide { axis, extent, .. } = &last[0];
    let TapPoint { mut indices, mut image_point } =
        open_taps(code, outer, output, CCode::open_unrolled);

    let tap = code.open_unrolled(axis.taps);
    let first_output = output.indices[output.indices.len() - 1].as_str();
    let stride = axis.stride;
    let index = affine([(first_output, stride), (&tap, axis.dilation)], axis.start);
    code.line(format_args!("const idx at = {index};"));
    indices.push(tap);
    image_point.indices.push("at".into());

    let low = match axis.span(0..axis.outputs).start {
        0.. => "0".into(),
        _ => format!("lanes_before(0, at, {stride})"),
    };
    let vector = format!(
        "load_between_{}({}, {}, {}, {low}, lanes_before({extent}, at, {stride}), {padding})",
        image.dtype,
        image.name,
        image.position(&image_point),
        stride * axis.image_stride,
    );
    TapLanes { indices, vector }
}

/// Opens an `if` for an index that is yet to be divided, with only the tests that can fail.
fn skip_padding(code: &mut CCode, slide: &Slide, index: &str) {
    let axis = &slide.axis;
    let span = axis.span(0..axis.outputs);
    let end = slide.extent.times(&axis.divisor.unsigned_abs().into());
    // A window that stays inside at the bound may overhang a shorter image.
    let may_overhang = match end.fixed() {
        Some(end) => span.end > end as isize,
        None => !axis.is_pointwise(),
    };

    let mut tests = Vec::new();
    if span.start < 0 {
        tests.push(format!("{index} >= 0"));
    }
    if may_overhang {
        tests.push(format!("{index} < {end}"));
    }
    if axis.divisor > 1 {
        tests.push(format!("({index}) % {} == 0", axis.divisor));
    }

    if !tests.is_empty() {
        code.open(format_args!("if ({})", tests.join(" && ")));
    }
}

/// The type in which the terms of a product are summed.
pub(super) fn sum_type(dtype: DType) -> DType {
    match dtype {
        _ if dtype.is_float() => compute_type(dtype),
        // Integer sums must wrap, and C promises that only for unsigned types.
        DType::I64 | DType::U64 => DType::U64,
        _ => DType::U32,
    }
}
