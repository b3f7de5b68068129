//! `Resize` and `Upsample`.
//!
//! ONNX gives either scales or sizes, for any of the axes. tuck's op takes a size for every axis,
//! and scales only where they are not the ratios of the extents.
//!
//! Scales and sizes are worked out at the bound. That holds for every size only if each bounded
//! axis is scaled by a whole number.

use tuck_import::needs_static_size;
use tuck_ir::{DType, Extent, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use super::legacy::upgrade_mode;
use crate::axes::resolve_axes;
use crate::conversion::NodeConversion;
use crate::errors::{malformed, unsupported};
use crate::slices;

/// What becomes of one axis.
#[derive(Clone, Copy)]
struct AxisTarget {
    /// The result's extent.
    size: usize,
    /// The ratio of that extent to the operand's, before it was rounded.
    scale: f64,
}

impl AxisTarget {
    fn to_size(extent: usize, size: usize) -> Self {
        // The test keeps an empty axis from having a scale of 0 / 0.
        let scale = if size == extent { 1.0 } else { size as f64 / extent as f64 };
        Self { size, scale }
    }

    fn by_scale(extent: usize, scale: f64) -> Self {
        let exact = Self::to_size(extent, (extent as f32 * scale as f32) as usize);
        // Scales are f32, so the one nearest to the ratio of the extents stands for that ratio.
        if exact.scale as f32 == scale as f32 { exact } else { Self { scale, ..exact } }
    }
}

pub(super) fn resize(cx: &mut NodeConversion) -> Checked<Value> {
    if cx.opset < 11 {
        return upsample(cx);
    }
    // The region of interest and this attribute bear only on `tf_crop_and_resize`.
    cx.ignore_input(1);
    cx.ignore(&["extrapolation_value"]);
    set_coordinate_mode(cx)?;

    let shape = cx.input_type(0)?.shape;
    let axes = resolve_axes(cx.ints("axes")?, shape.len())?;
    let extents: Vec<usize> = axes.iter().map(|&axis| shape[axis]).collect();
    let policy = cx.text("keep_aspect_ratio_policy")?;
    let scales = static_list(cx, 2, "scales")?;
    let sizes = sizes_at_bound(cx, &axes, policy.as_deref())?;
    let resized = if sizes.is_empty() {
        by_scales(&extents, &scales)?
    } else if scales.is_empty() {
        by_sizes(&extents, &sizes, policy.as_deref())?
    } else {
        return Err(malformed("it has both `scales` and `sizes`"));
    };
    emit_resize(cx, &axes, &resized)
}

/// The input `sizes`, at the bound. Each must be a constant multiple of a bounded axis's extent, and
/// a constant for a static axis.
fn sizes_at_bound(
    cx: &mut NodeConversion,
    axes: &[usize],
    policy: Option<&str>,
) -> Checked<Vec<Scalar>> {
    let ty = cx.input_type(0)?;
    let sizes: Vec<Extent> = match cx.bounded_input(3, "sizes")? {
        Some(sizes) => sizes,
        None if ty.is_bounded() => {
            let sizes = static_list(cx, 3, "sizes")?;
            sizes.iter().map(|size| Extent::from(size.as_int() as i64)).collect()
        }
        None => return static_list(cx, 3, "sizes"),
    };
    let is_stretched = policy.is_none_or(|policy| policy == "stretch");
    for (size, &axis) in sizes.iter().zip(axes) {
        let is_in_proportion = match ty.bounded(axis) {
            Some(extent) => {
                is_stretched && size.exact_div(extent).is_some_and(|it| !it.is_bounded())
            }
            None => !size.is_bounded(),
        };
        if !is_in_proportion {
            let mut dimensions = size.dimensions();
            dimensions.extend(ty.extent(axis).dimensions());
            return Err(needs_static_size("its scale", &dimensions));
        }
    }
    Ok(sizes.iter().map(|size| Scalar::Int(size.at_bound().into())).collect())
}

fn set_coordinate_mode(cx: &mut NodeConversion) -> Checked<()> {
    match cx.text("coordinate_transformation_mode")?.as_deref() {
        Some("tf_half_pixel_for_nn") => {
            let is_nearest = cx.text("mode")?.is_none_or(|mode| &*mode == "nearest");
            let rounds_down = cx.text("nearest_mode")?.as_deref() == Some("floor");
            if !(is_nearest && rounds_down) {
                return Err(unsupported("`tf_half_pixel_for_nn` but with `nearest` and `floor`"));
            }
            // Its positions are those of the default mode plus a half. Rounding those down is
            // rounding the default's to the nearest.
            cx.set("nearest_mode", "round_prefer_ceil");
        }
        Some("tf_crop_and_resize") => return Err(unsupported("`tf_crop_and_resize`")),
        Some(other) => cx.set("coordinate_transformation_mode", other),
        None => {}
    }
    Ok(())
}

/// The older operator, which always measures from the corner.
pub(super) fn upsample(cx: &mut NodeConversion) -> Checked<Value> {
    let shape = cx.input_type(0)?.shape;
    let scales = upsample_scales(cx)?;
    let is_nearest = upgrade_mode(cx)?.is_none_or(|mode| &*mode == "nearest");
    let all_resized = by_scales(&shape, &scales)?;

    // The specification leaves open how `nearest` rounds. ONNX Runtime rounds down on an axis that
    // grows, and up on one that shrinks. The op rounds one way only, so shrinking is a gather.
    let mut other_axes = Vec::new();
    for (axis, resized) in all_resized.iter().enumerate() {
        if is_nearest && resized.scale < 1.0 {
            shrink(cx, axis, resized.size, scales[axis].as_f64() as f32)?;
        } else {
            other_axes.push(axis);
        }
    }
    cx.set("coordinate_transformation_mode", "asymmetric");
    cx.set("nearest_mode", "floor");
    let resized: Vec<AxisTarget> = other_axes.iter().map(|&axis| all_resized[axis]).collect();
    emit_resize(cx, &other_axes, &resized)
}

/// The scales were two attributes at first, then one, and then an input.
fn upsample_scales(cx: &mut NodeConversion) -> Checked<Vec<Scalar>> {
    let height = cx.number("height_scale")?;
    let width = cx.number("width_scale")?;
    if let (Some(height), Some(width)) = (height, width) {
        return Ok(vec![Scalar::Int(1), Scalar::Int(1), height, width]);
    }
    match cx.numbers("scales")? {
        Some(scales) => Ok(scales),
        None => cx.static_input(1, "scales"),
    }
}

/// Replaces the first input by `size` of its slices along an axis.
fn shrink(cx: &mut NodeConversion, axis: usize, size: usize, scale: f32) -> Checked<()> {
    let extent = slices::static_extent(&cx.input_type(0)?, axis, "the axis that it shrinks")?;
    let last = extent.saturating_sub(1);
    cx.statics.spend(size as u64)?;
    let source_of = |index: usize| {
        // This divides in f32, as ONNX Runtime does, since rounding up shows the last bit.
        let nearest = (index as f32 / scale).ceil() as usize;
        Scalar::Int(nearest.min(last) as i128)
    };
    let sources = cx.constant(Tensor::from_fn(Type::new(DType::I64, [size]), source_of))?;
    cx.map_input(0, |cx, x| cx.gather(x, sources, axis))
}

/// The elements of a static input. An empty tensor stands for an input that is left out, and so
/// need not be static.
fn static_list(cx: &mut NodeConversion, index: usize, name: &str) -> Checked<Vec<Scalar>> {
    if cx.peek_type(index).is_some_and(|ty| ty.elements() > 0) {
        return cx.static_input(index, name);
    }
    cx.ignore_input(index);
    Ok(Vec::new())
}

fn by_scales(extents: &[usize], scales: &[Scalar]) -> Checked<Vec<AxisTarget>> {
    if scales.len() != extents.len() || !scales.iter().all(|scale| scale.as_f64() > 0.0) {
        return Err(malformed("`scales` needs a positive entry for each axis"));
    }
    let axes = extents.iter().zip(scales);
    Ok(axes.map(|(&extent, scale)| AxisTarget::by_scale(extent, scale.as_f64())).collect())
}

fn by_sizes(extents: &[usize], sizes: &[Scalar], policy: Option<&str>) -> Checked<Vec<AxisTarget>> {
    let sizes: Option<Vec<usize>> = sizes.iter().map(|it| it.as_int().try_into().ok()).collect();
    let Some(sizes) = sizes.filter(|sizes| sizes.len() == extents.len()) else {
        return Err(malformed("`sizes` needs an extent for each axis"));
    };
    let stretched =
        extents.iter().zip(sizes).map(|(&extent, size)| AxisTarget::to_size(extent, size));
    // To keep the aspect ratio, every axis gets the same scale.
    let scale = match policy {
        None | Some("stretch") => return Ok(stretched.collect()),
        Some("not_larger") => stretched.map(|axis| axis.scale).fold(f64::INFINITY, f64::min),
        Some("not_smaller") => stretched.map(|axis| axis.scale).fold(0.0, f64::max),
        Some(other) => {
            return Err(malformed(format!("`keep_aspect_ratio_policy` can't be {other}")));
        }
    };
    let scaled =
        |&extent: &usize| AxisTarget { size: (extent as f64 * scale).round() as usize, scale };
    Ok(extents.iter().map(scaled).collect())
}

/// Adds the op that resizes these axes, and leaves the others as they are.
fn emit_resize(cx: &mut NodeConversion, axes: &[usize], resized: &[AxisTarget]) -> Checked<Value> {
    let x = cx.input(0)?;
    let ty = cx.ty(x);
    let shape = &ty.shape;
    let mut all: Vec<AxisTarget> =
        shape.iter().map(|&extent| AxisTarget::to_size(extent, extent)).collect();
    for (&axis, &new) in axes.iter().zip(resized) {
        all[axis] = new;
    }
    let mut sizes: Vec<Extent> = all.iter().map(|axis| axis.size.into()).collect();
    for (axis, extent) in ty.bounded_axes() {
        let scale = all[axis].scale;
        if scale.fract() != 0.0 {
            let subject = format!("the rounding of a scale of {scale}");
            return Err(needs_static_size(subject, &extent.dimensions()));
        }
        sizes[axis] = extent * scale as i64;
    }
    cx.set("sizes", sizes);
    let is_ratio = |(axis, &extent): (&AxisTarget, &usize)| {
        axis.scale == AxisTarget::to_size(extent, axis.size).scale
    };
    if !all.iter().zip(shape.iter()).all(is_ratio) {
        cx.set("scales", all.iter().map(|axis| axis.scale).collect::<Vec<_>>());
    }
    cx.emit_on("resize", &[x])
}
