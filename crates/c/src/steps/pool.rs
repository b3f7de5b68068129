//! Pools, and the gradient of a max pool.

use tuck_ops::primitive::{AveragePool, Binary, MaxPool, MaxPoolGradient, Unary};

use super::window::{Slide, outputs, sum_type, taps};
use crate::array::Point;
use crate::code::affine;
use crate::function::Draft;
use crate::memory::Place;
use crate::scalar::{binary, cast, identity, lane, loaded, storage, stored, unary};

pub(super) fn greatest(op: &MaxPool, x: &Place, result: &Place) -> Draft {
    Draft::unary(x, result, |code, x, y| {
        let slides = Slide::all(
            &x.view,
            &y.view.shape(),
            &op.kernel_shape,
            [&op.strides, &op.dilations, &op.pads],
        );
        let output = outputs(code, &y.view.shape());
        code.line(format_args!("{} most = {};", lane(x.dtype), identity(Binary::Max, x.dtype)));
        code.scope(|code| {
            let (_, read) = taps(code, &slides, &output);
            code.line(format_args!(
                "most = {};",
                binary(Binary::Max, x.dtype, "most", &x.load(&read))
            ));
        });
        code.line(y.store(&output, "most"));
    })
}

pub(super) fn mean(op: &AveragePool, x: &Place, result: &Place) -> Draft {
    Draft::unary(x, result, |code, x, y| {
        let slides = Slide::all(
            &x.view,
            &y.view.shape(),
            &op.kernel_shape,
            [&op.strides, &op.dilations, &op.pads],
        );
        let (output, sum) =
            (outputs(code, &y.view.shape()), sum_type(x.dtype, op.kernel_shape.iter().product()));
        code.line(format_args!("{sum} sum = 0, count = 1;"));
        for (axis, Slide { taps, extent, start, stride, dilation, .. }) in slides.iter().enumerate()
        {
            let first = affine([(&*output.indices[axis + 2], *stride)], *start);
            let before =
                |index: usize| format!("taps_before({index}, {first}, {dilation}, {taps})");
            code.line(match op.count_include_pad {
                true => {
                    format!("count *= ({sum}){};", before(extent + op.pads[axis + slides.len()]))
                }
                false => format!("count *= ({sum})({} - {});", before(*extent), before(0)),
            });
        }
        code.scope(|code| {
            let (_, read) = taps(code, &slides, &output);
            code.line(format_args!("sum += {};", x.load(&read)));
        });
        code.line(y.store(&output, &cast(sum, lane(y.dtype), "(count > 0 ? sum / count : 0)")));
    })
}

pub(super) fn unpool(op: &MaxPoolGradient, x: &Place, upstream: &Place, result: &Place) -> Draft {
    let mut draft = Draft::default();
    let (y, x, upstream, code) =
        (draft.writes(result), draft.reads(x), draft.reads(upstream), &mut draft.code);
    let (pooled, dtype) = (upstream.view.shape(), x.dtype);
    code.scope(|code| {
        let point = Point::all(code, &[&y]);
        code.line(format_args!("{} = 0;", y.at(&point)));
    });
    let slides =
        Slide::all(&x.view, &pooled, &op.kernel_shape, [&op.strides, &op.dilations, &op.pads]);
    let output = outputs(code, &pooled);
    code.line(format_args!("{} most = 0;", lane(dtype)));
    code.line(format_args!("{} *winner = NULL;", storage(dtype)));
    code.scope(|code| {
        let (_, read) = taps(code, &slides, &output);
        code.line(format_args!("const {} element = {};", lane(dtype), x.load(&read)));
        let is_nan = |name: &str| unary(Unary::IsNan, dtype, name);
        code.open(format_args!(
            "if (!winner || element > most || ({} && !{}))",
            is_nan("element"),
            is_nan("most")
        ));
        code.line("most = element;");
        code.line(format_args!("winner = &{};", y.at(&read)));
    });
    let sum = format!("{} + {}", loaded(dtype, "*winner"), upstream.load(&output));
    code.line(format_args!("if (winner) *winner = {};", stored(dtype, &sum)));
    draft
}
