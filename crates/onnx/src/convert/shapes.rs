//! The operators that change a tensor's shape, by amounts that are static inputs.

use tuck_ir::{Attr, Value};
use tuck_ops::Checked;

use crate::axes::resolve_axes;
use crate::conversion::NodeConversion;
use crate::errors::{malformed, missing, unsupported};

/// A 0 in the shape keeps the operand's extent, unless the node has `allowzero`.
pub(super) fn reshape(cx: &mut NodeConversion) -> Checked<Value> {
    let old_shape = cx.input_type(0)?.shape;
    let zero_keeps_extent = !cx.flag("allowzero")?;
    let shape = cx.static_ints(1, "shape")?.ok_or_else(|| missing("shape"))?;
    let resolve = |(axis, extent): (usize, i64)| match old_shape.get(axis) {
        Some(&old) if extent == 0 && zero_keeps_extent => Attr::from(old),
        _ => Attr::from(extent),
    };
    cx.set("shape", shape.into_iter().enumerate().map(resolve).collect::<Attr>());
    cx.emit_declared()
}

pub(super) fn slice(cx: &mut NodeConversion) -> Checked<Value> {
    let steps = cx.static_ints(4, "steps")?;
    if let Some(mut ends) = cx.static_ints(2, "ends")? {
        // Exporters write the greatest integer for "to the end", whichever way the slice goes.
        for (end, &step) in ends.iter_mut().zip(steps.iter().flatten()) {
            if step < 0 && [i32::MAX.into(), i64::MAX].contains(end) {
                *end = i64::MIN;
            }
        }
        cx.set("ends", ends);
    }
    if let Some(steps) = steps {
        cx.set("steps", steps);
    }
    cx.input_to_attribute(1, "starts")?;
    cx.input_to_attribute(3, "axes")?;
    cx.emit_declared()
}

pub(super) fn squeeze(cx: &mut NodeConversion) -> Checked<Value> {
    if let Some(axes) = cx.static_ints(1, "axes")? {
        if axes.is_empty() && cx.input_type(0)?.shape.contains(&1) {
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
    let sizes = cx.static_ints(1, "split")?.unwrap_or_default();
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

/// The pads of one axis. A negative one crops.
#[derive(Clone, Copy, Default)]
struct AxisPads {
    before: i64,
    after: i64,
}

/// tuck's op only adds borders, so any cropping is a slice before it.
pub(super) fn pad(cx: &mut NodeConversion) -> Checked<Value> {
    let shape = cx.input_type(0)?.shape;
    let mut pads = take_pads(cx, shape.len())?;
    let mode = cx.text("mode")?.unwrap_or_else(|| "constant".into());
    cx.set("mode", &*mode);

    if pads.iter().any(|pads| pads.before < 0 || pads.after < 0) {
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        for (pads, &extent) in pads.iter_mut().zip(shape.iter()) {
            starts.push(pads.before.saturating_neg().max(0));
            ends.push((extent as i64 + pads.after.min(0)).max(0));
            *pads = borders_after_crop(*pads, extent, &mode)?;
        }
        let bounds = [("starts", starts.into()), ("ends", ends.into())];
        cx.map_input(0, |cx, x| cx.builder.call("slice", &[x], bounds))?;
    }
    let befores = pads.iter().map(|pads| pads.before);
    let afters = pads.iter().map(|pads| pads.after);
    cx.set("pads", befores.chain(afters).collect::<Attr>());

    // Exporters write an empty tensor for a constant that is left out.
    if cx.peek_type(2).is_some_and(|ty| ty.elements() == 0) {
        cx.ignore_input(2);
    }
    cx.input_to_attribute(2, "value")?;
    cx.emit_declared()
}

/// The pads of every axis. The node lists those before its axes, and then those after them.
fn take_pads(cx: &mut NodeConversion, rank: usize) -> Checked<Vec<AxisPads>> {
    let axes = resolve_axes(cx.static_ints(3, "axes")?, rank)?;
    let Some(given) = cx.static_ints(1, "pads")?.filter(|pads| pads.len() == 2 * axes.len()) else {
        return Err(malformed("`pads` needs two entries for each axis"));
    };
    let mut pads = vec![AxisPads::default(); rank];
    for (index, &axis) in axes.iter().enumerate() {
        pads[axis] = AxisPads { before: given[index], after: given[index + axes.len()] };
    }
    Ok(pads)
}

/// The borders that are left to add to an axis, once it has been cropped.
fn borders_after_crop(pads: AxisPads, extent: usize, mode: &str) -> Checked<AxisPads> {
    let before = i128::from(pads.before);
    let after = i128::from(pads.after);
    let remaining = extent as i128 + before.min(0) + after.min(0);
    if remaining >= 0 {
        return Ok(AxisPads { before: pads.before.max(0), after: pads.after.max(0) });
    }
    // A crop beyond the operand goes on into the border on its other side. Only a constant border
    // can do without the elements that are cropped.
    match i64::try_from(remaining + before.max(after).max(0)) {
        Ok(border) if border >= 0 && mode == "constant" => {
            Ok(AxisPads { before: 0, after: border })
        }
        _ => Err(unsupported("pads that crop more than there is")),
    }
}
