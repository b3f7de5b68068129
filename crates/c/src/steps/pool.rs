//! Pools, and the gradient of a max pool.

use tuck_ir::DType;
use tuck_ops::primitive::{Binary, Unary};
use tuck_step::{FIRST_SPATIAL_AXIS, Pool, Pooling, Unpool, WindowAxis};

use super::total::Total;
use super::window::{
    Slide, loop_over_taps, loop_over_taps_in_lanes, open_outputs_in_lanes, slides_in_lanes,
};
use crate::array::{Array, LoopPoint};
use crate::code::{CCode, affine};
use crate::count::Count;
use crate::function::FunctionDraft;
use crate::lanes::{self, is_float_in_lanes};
use crate::memory::FixedPlace;
use crate::scalar::{
    binary, cast, compute_type, exact_sum_type, identity, loaded, storage_type, stored, unary,
};
use crate::stack::StackRoom;

pub(super) fn pool(pool: &Pool<'_, FixedPlace>, room: StackRoom) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let result = draft.writes(pool.result);
    let image = draft.reads(pool.image);
    let code = &mut draft.code;

    let window = Slide::all(&pool.window, &image.extents, &result.extents);
    let is_max_of_bytes = image.dtype.is_byte() && matches!(pool.pooling, Pooling::Max);
    let fits_lanes = is_float_in_lanes(image.dtype) || is_max_of_bytes;
    if room == StackRoom::Vectors && fits_lanes && slides_in_lanes(&window) {
        pool_in_lanes(code, &image, &window, &result, pool.pooling);
        return draft;
    }
    let output = LoopPoint::loop_over_each_axis(code, &result.extents);
    let value = match pool.pooling {
        Pooling::Max => greatest_tap(code, &image, &window, &output),
        Pooling::Mean { counted_padding } => {
            mean_of_taps(code, &image, &window, &output, counted_padding)
        }
    };
    code.line(result.store(&output, &value));
    draft
}

fn pool_in_lanes(
    code: &mut CCode,
    image: &Array,
    window: &[Slide],
    result: &Array,
    pooling: Pooling<'_>,
) {
    let mut output = LoopPoint::origin(&result.extents);
    output.open_loops(code, &output.separate_axes(0..FIRST_SPATIAL_AXIS));
    open_outputs_in_lanes(code, &mut output, &result.extents);

    let op = if matches!(pooling, Pooling::Max) { Binary::Max } else { Binary::Add };
    let taps = window.iter().map(|slide| slide.axis.taps).product();
    let total = Total::in_lanes(code, "total", op, taps);
    code.scope(|code| {
        let tap = loop_over_taps_in_lanes(code, window, &output, image, &identity(op, DType::F32));
        code.line(total.take(&tap.vector));
    });
    if let Pooling::Mean { counted_padding } = pooling {
        code.line("f32 count = 1;");
        count_taps(code, DType::F32, &window[..window.len() - 1], &output, counted_padding);
        count_last_taps_in_lanes(code, window, &output, counted_padding);
        code.line("total = choose(counts > 0.0f, total / counts, splat(0));");
    }
    if result.dtype.is_byte() {
        // A window that lies wholly on the padding has left -inf.
        code.line(format_args!("total = {};", lanes::cast(DType::F32, result.dtype, "total")));
    }
    code.line(result.store_lanes(&output, "total"));
}

/// Defines `counts`, which is `count` times the taps that each lane counts along the last axis.
fn count_last_taps_in_lanes(
    code: &mut CCode,
    window: &[Slide],
    output: &LoopPoint,
    counted_padding: Option<&[usize]>,
) {
    let position = window.len() - 1;
    let Slide { axis, extent, .. } = &window[position];
    let stride = axis.stride;
    code.line("f32v counts = splat(0);");
    code.scope(|code| {
        let tap = code.open_unrolled(axis.taps);
        let first_output = output.indices[FIRST_SPATIAL_AXIS + position].as_str();
        let index = affine([(first_output, stride), (&tap, axis.dilation)], axis.start);
        let lanes_before = |end: &Count| format!("lanes_before({end}, {index}, {stride})");
        let counted = match counted_padding {
            Some(padding) => {
                format!("0, {}", lanes_before(&extent.plus(&padding[position].into())))
            }
            None => format!("{}, {}", lanes_before(&Count::from(0)), lanes_before(extent)),
        };
        code.line(format_args!("counts += choose(lane_mask({counted}), splat(count), splat(0));"));
    });
}

fn greatest_tap(code: &mut CCode, image: &Array, window: &[Slide], output: &LoopPoint) -> String {
    let dtype = image.dtype;
    code.line(format_args!("{} most = {};", compute_type(dtype), identity(Binary::Max, dtype)));
    code.scope(|code| {
        let tap = loop_over_taps(code, window, output);
        let greater = binary(Binary::Max, dtype, "most", &image.load(&tap.image_point));
        code.line(format_args!("most = {greater};"));
    });
    "most".into()
}

fn mean_of_taps(
    code: &mut CCode,
    image: &Array,
    window: &[Slide],
    output: &LoopPoint,
    counted_padding: Option<&[usize]>,
) -> String {
    let dtype = image.dtype;
    let taps = window.iter().map(|slide| slide.axis.taps).product();
    let sum = if dtype.is_float() { compute_type(dtype) } else { exact_sum_type(dtype, taps) };
    let total = Total::declare(code, "sum", Binary::Add, sum, taps);
    code.line(format_args!("{sum} count = 1;"));
    count_taps(code, sum, window, output, counted_padding);

    code.scope(|code| {
        let tap = loop_over_taps(code, window, output);
        code.line(total.take(&image.load(&tap.image_point)));
    });
    let mean = if dtype.is_float() {
        "sum / count".into()
    } else {
        format!("nearest_quotient_{sum}(sum, count)")
    };
    cast(sum, compute_type(dtype), &format!("(count > 0 ? {mean} : 0)"))
}

/// Multiplies `count`, which has the type `sum`, by the number of taps that an output's mean counts.
pub(super) fn count_taps(
    code: &mut CCode,
    sum: DType,
    window: &[Slide],
    output: &LoopPoint,
    counted_padding: Option<&[usize]>,
) {
    // The taps that count form a box, so their number is a product over the axes.
    for (position, Slide { axis, extent, .. }) in window.iter().enumerate() {
        let WindowAxis { taps, dilation, .. } = *axis;
        let output_index = output.indices[FIRST_SPATIAL_AXIS + position].as_str();
        let first = affine([(output_index, axis.stride)], axis.start);
        let taps_before = |end: &Count| format!("taps_before({end}, {first}, {dilation}, {taps})");
        let counted = match counted_padding {
            Some(padding) => taps_before(&extent.plus(&padding[position].into())),
            None => format!("({} - {})", taps_before(extent), taps_before(&Count::from(0))),
        };
        code.line(format_args!("count *= ({sum}){counted};"));
    }
}

pub(super) fn unpool(unpool: &Unpool<'_, FixedPlace>) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let result = draft.writes(unpool.result);
    let image = draft.reads(unpool.image);
    let upstream = draft.reads(unpool.upstream);
    let code = &mut draft.code;
    let dtype = image.dtype;

    code.scope(|code| {
        let point = LoopPoint::loop_over_elements(code, &result);
        code.line(format_args!("{} = 0;", result.at(&point)));
    });

    let window = Slide::all(&unpool.window, &image.extents, &upstream.extents);
    let output = LoopPoint::loop_over_each_axis(code, &upstream.extents);
    code.line(format_args!("{} most = 0;", compute_type(dtype)));
    code.line(format_args!("{} *winner = NULL;", storage_type(dtype)));
    code.scope(|code| {
        let point = loop_over_taps(code, &window, &output).image_point;
        code.line(format_args!("const {} element = {};", compute_type(dtype), image.load(&point)));

        // The pool gives NaN for a window that holds one, so the first NaN wins.
        let is_nan = |name: &str| unary(Unary::IsNan, dtype, name);
        let is_first_nan = format!("{} && !{}", is_nan("element"), is_nan("most"));
        code.open(format_args!("if (!winner || element > most || ({is_first_nan}))"));
        code.line("most = element;");
        code.line(format_args!("winner = &{};", result.at(&point)));
    });

    // Windows may overlap, and one that lies wholly on the padding has no winner.
    let sum = format!("{} + {}", loaded(dtype, "*winner"), upstream.load(&output));
    code.line(format_args!("if (winner) *winner = {};", stored(dtype, &sum)));
    draft
}
