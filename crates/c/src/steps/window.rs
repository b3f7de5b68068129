//! Plain loops over the taps of a window, for pools and for convolutions of few channels.

use tuck_ir::DType;
use tuck_step::{FIRST_SPATIAL_AXIS, WindowAxis};

use crate::array::LoopPoint;
use crate::code::{CCode, affine};
use crate::scalar::compute_type;

/// Where the loops over a window's taps are.
pub(super) struct TapPoint {
    /// The tap's index along each spatial axis.
    pub(super) indices: Vec<String>,
    /// The point of the image that it reads, in the output's own batch and channel.
    pub(super) image_point: LoopPoint,
}

/// Opens loops over those taps of an output that lie inside the image.
pub(super) fn loop_over_taps(
    code: &mut CCode,
    window: &[WindowAxis],
    output: &LoopPoint,
) -> TapPoint {
    let (plane, spatial) = output.indices.split_at(FIRST_SPATIAL_AXIS);
    let mut taps = Vec::new();
    let mut image_indices = plane.to_vec();
    for (axis, output_index) in window.iter().zip(spatial) {
        let tap = code.open_loop(axis.taps);
        let terms = [(output_index.as_str(), axis.stride), (tap.as_str(), axis.dilation)];
        let index = affine(terms, axis.start);
        skip_padding(code, axis, &index);

        image_indices.push(match axis.divisor {
            1 => format!("({index})"),
            divisor => format!("(({index}) / {divisor})"),
        });
        taps.push(tap);
    }
    TapPoint { indices: taps, image_point: LoopPoint::from_indices(image_indices) }
}

/// Opens an `if` for an index that is yet to be divided, with only the tests that can fail.
fn skip_padding(code: &mut CCode, axis: &WindowAxis, index: &str) {
    let span = axis.span(0..axis.outputs);
    let end = axis.extent as isize * axis.divisor;

    let mut tests = Vec::new();
    if span.start < 0 {
        tests.push(format!("{index} >= 0"));
    }
    if span.end > end {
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
