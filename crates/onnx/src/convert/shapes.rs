//! The operators that change a tensor's shape, by amounts that are known while compiling.

use tuck_import::needs_static_size;
use tuck_ir::{Attr, DType, Extent, Scalar, Value};
use tuck_ops::Checked;

use crate::axes::resolve_axis;
use crate::conversion::NodeConversion;
use crate::errors::{malformed, missing, unsupported};

/// A 0 in the shape keeps the operand's extent, unless the node has `allowzero`.
pub(super) fn reshape(cx: &mut NodeConversion) -> Checked<Value> {
    let old_shape = cx.input_type(0)?.extents();
    let zero_keeps_extent = !cx.flag("allowzero")?;
    let mut shape = cx.extents(1, "shape")?.ok_or_else(|| missing("shape"))?;
    if zero_keeps_extent {
        for (extent, old) in shape.iter_mut().zip(&old_shape) {
            if extent.constant() == Some(0) {
                *extent = old.clone();
            }
        }
        check_bounded_zeros(&shape, &old_shape)?;
    }
    cx.set("shape", shape);
    cx.emit_declared()
}

/// Refuses a bounded entry of a shape that is 0 at some size, and means another extent there.
///
/// If no other entry could make up for it, the model is simply at fault at that size: its result
/// would have elements, and its operand none.
fn check_bounded_zeros(shape: &[Extent], old_shape: &[Extent]) -> Checked<()> {
    let may_make_empty = |extent: &&Extent| extent.least() <= 0;
    if shape.iter().filter(may_make_empty).count() < 2 {
        return Ok(());
    }
    for (extent, old) in shape.iter().zip(old_shape) {
        if extent.is_bounded() && extent.least() <= 0 && !old.is_at_most(&(extent * old.at_bound()))
        {
            let error = needs_static_size("whether `shape` holds a 0", &extent.dimensions());
            return Err(error.help("give a range that starts at 1, or set the node's `allowzero`"));
        }
    }
    Ok(())
}

pub(super) fn slice(cx: &mut NodeConversion) -> Checked<Value> {
    let starts = cx.extents(1, "starts")?.ok_or_else(|| missing("starts"))?;
    let mut ends = cx.extents(2, "ends")?.ok_or_else(|| missing("ends"))?;
    let axes = cx.static_ints(3, "axes")?;
    let steps = cx.static_ints(4, "steps")?;
    // Exporters write the greatest integer for "to the end", whichever way the slice goes.
    for (end, &step) in ends.iter_mut().zip(steps.iter().flatten()) {
        if step < 0 && [Some(i32::MAX.into()), Some(i64::MAX)].contains(&end.constant()) {
            *end = i64::MIN.into();
        }
    }
    if let ([start], [end], Some(&[axis]), Some([-1])) =
        (&starts[..], &ends[..], axes.as_deref(), steps.as_deref())
        && let Some(reversed) = reverse_bounded_axis(cx, start, end, axis)?
    {
        return Ok(reversed);
    }
    if ends.iter().any(Extent::is_bounded) && steps.iter().flatten().all(|&step| step > 0) {
        drop_unreachable_rows(cx, &starts, &ends, axes.as_ref())?;
    }
    cx.set("starts", starts);
    cx.set("ends", ends);
    for (name, list) in [("axes", axes), ("steps", steps)] {
        if let Some(list) = list {
            cx.set(name, list);
        }
    }
    cx.emit_declared()
}

/// Cuts a table short at the greatest end of a forward slice. That cut is static, so it can be folded,
/// and the program then holds no more of the table than some run reads.
fn drop_unreachable_rows(
    cx: &mut NodeConversion,
    starts: &[Extent],
    ends: &[Extent],
    axes: Option<&Vec<i64>>,
) -> Checked<()> {
    let Some(table) = cx.peek(0) else { return Ok(()) };
    let dependence = cx.statics.dependence(cx.builder.graph(), table);
    let counts_from_end = starts.iter().chain(ends).any(|bound| bound.least() < 0);
    if dependence.on_input || dependence.on_size || dependence.on_weight || counts_from_end {
        return Ok(());
    }
    let greatest_ends = ends.iter().map(|end| *end.range().end());
    let mut bounds =
        vec![("starts", vec![0; ends.len()].into()), ("ends", greatest_ends.collect())];
    bounds.extend(axes.map(|axes| ("axes", Attr::from(axes.clone()))));
    cx.map_input(0, |cx, table| cx.builder.call("slice", &[table], bounds))
}

/// The input reversed, if a backward slice takes the whole of a bounded axis. No view could do that,
/// since each element's place depends on the run.
fn reverse_bounded_axis(
    cx: &mut NodeConversion,
    start: &Extent,
    end: &Extent,
    axis: i64,
) -> Checked<Option<Value>> {
    let ty = cx.input_type(0)?;
    let axis = resolve_axis(axis, ty.rank())?;
    let Some(extent) = ty.bounded(axis) else { return Ok(None) };
    let starts_at_last = start.constant().is_some_and(|it| it == -1 || it >= extent.at_bound() - 1);
    let ends_before_first = end.constant().is_some_and(|it| it < -extent.at_bound());
    if !(starts_at_last && ends_before_first) {
        return Ok(None);
    }
    let x = cx.input(0)?;
    let last = cx.scalar(DType::I64, Scalar::Int(-1))?;
    let indices = cx.builder.indices(extent)?;
    let from_end = cx.op("sub", &[last, indices])?;
    cx.gather(x, from_end, axis).map(Some)
}

pub(super) fn squeeze(cx: &mut NodeConversion) -> Checked<Value> {
    let ty = cx.input_type(0)?;
    let axes = cx.static_ints(1, "axes")?;
    if axes.as_ref().is_none_or(Vec::is_empty)
        && let Some((_, extent)) = ty.bounded_axes().find(|(_, it)| it.range().contains(&1))
    {
        let error = needs_static_size("which axes it removes", &extent.dimensions());
        return Err(error.help("give a range that starts at 2, or name the node's `axes`"));
    }
    if let Some(axes) = axes {
        if axes.is_empty() && ty.shape.contains(&1) {
            return Err(unsupported(
                "an empty list of axes, which some runtimes read as all and some as none",
            ));
        }
        cx.set("axes", axes);
    }
    cx.emit_declared()
}

/// Without sizes, there are as many equal parts as outputs.
pub(super) fn split(cx: &mut NodeConversion) -> Checked<Value> {
    let outputs = cx.node.outputs.len();
    let sizes = cx.extents(1, "split")?.unwrap_or_default();
    let count_fits = cx.int("num_outputs")?.is_none_or(|parts| parts == outputs as i64);
    let sizes_fit = sizes.is_empty() || sizes.len() == outputs;
    if !count_fits || !sizes_fit {
        return Err(malformed("it doesn't have one output for each part"));
    }
    if sizes.is_empty() {
        cx.set("num_outputs", outputs);
    } else {
        cx.set("split", sizes);
    }
    cx.emit_declared()
}
