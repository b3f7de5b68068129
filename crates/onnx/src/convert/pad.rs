//! `Pad`. tuck's op only adds borders, so any cropping is a slice before it.

use tuck_import::needs_static_size;
use tuck_ir::{Attr, Extent, Value};
use tuck_ops::Checked;

use crate::axes::resolve_axes;
use crate::conversion::NodeConversion;
use crate::errors::{malformed, unsupported};

/// An amount for each end of one axis.
#[derive(Clone, Default, PartialEq)]
struct AxisPads {
    before: Extent,
    after: Extent,
}

impl AxisPads {
    /// Each amount times `sign`, or 0 where that is negative.
    fn positive_part(&self, sign: i64) -> Checked<Self> {
        let part = |amount: &Extent| {
            let part = (amount * sign).greater(&Extent::default());
            part.ok_or_else(|| needs_static_size("whether it crops", &amount.dimensions()))
        };
        Ok(Self { before: part(&self.before)?, after: part(&self.after)? })
    }
}

pub(super) fn pad(cx: &mut NodeConversion) -> Checked<Value> {
    let extents = cx.input_type(0)?.extents();
    let pads = take_pads(cx, extents.len())?;
    let mode = cx.text("mode")?.unwrap_or_else(|| "constant".into());
    cx.set("mode", &*mode);

    let mut is_cropped = false;
    let mut starts = Vec::new();
    let mut ends = Vec::new();
    let mut borders = Vec::new();
    for (pads, extent) in pads.iter().zip(&extents) {
        let crop = pads.positive_part(-1)?;
        is_cropped |= crop != AxisPads::default();
        let end = extent - &crop.after;
        borders.push(borders_after_crop(pads, &(&end - &crop.before), &mode)?);
        ends.push(if end.least() < 0 { Extent::default() } else { end });
        starts.push(crop.before);
    }
    if is_cropped {
        let bounds = [("starts", starts.into()), ("ends", ends.into())];
        cx.map_input(0, |cx, x| cx.builder.call("slice", &[x], bounds))?;
    }
    let befores = borders.iter().map(|border| border.before.clone());
    let afters = borders.iter().map(|border| border.after.clone());
    cx.set("pads", befores.chain(afters).collect::<Attr>());

    // Exporters write an empty tensor for a constant that is left out.
    if cx.peek_type(2).is_some_and(|ty| ty.elements() == 0) {
        cx.ignore_input(2);
    }
    cx.input_to_attribute(2, "value")?;
    cx.emit_declared()
}

/// The pads of every axis, of which a negative one crops. The node lists those before its axes, and
/// then those after them.
fn take_pads(cx: &mut NodeConversion, rank: usize) -> Checked<Vec<AxisPads>> {
    let axes = resolve_axes(cx.static_ints(3, "axes")?, rank)?;
    let Some(given) = cx.extents(1, "pads")?.filter(|pads| pads.len() == 2 * axes.len()) else {
        return Err(malformed("`pads` needs two entries for each axis"));
    };
    let mut pads = vec![AxisPads::default(); rank];
    for (index, &axis) in axes.iter().enumerate() {
        let before = given[index].clone();
        let after = given[index + axes.len()].clone();
        pads[axis] = AxisPads { before, after };
    }
    Ok(pads)
}

/// The borders that are left to add to an axis, of which `remaining` elements survive the crop.
fn borders_after_crop(pads: &AxisPads, remaining: &Extent, mode: &str) -> Checked<AxisPads> {
    let borders = pads.positive_part(1)?;
    if remaining.least() >= 0 {
        return Ok(borders);
    }
    // A crop beyond the operand goes on into the border on its other side. Only a constant border
    // can do without the elements that are cropped.
    let border = &(remaining + &borders.before) + &borders.after;
    if remaining.is_bounded() {
        return Err(needs_static_size("whether it crops all there is", &remaining.dimensions()));
    }
    if border.least() < 0 || mode != "constant" {
        return Err(unsupported("pads that crop more than there is"));
    }
    Ok(AxisPads { before: Extent::default(), after: border })
}
