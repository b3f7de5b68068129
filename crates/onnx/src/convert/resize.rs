//! Resampling, where ONNX gives either scales or sizes, for any of the axes.

use tuck_ir::{DType, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use crate::call::{Call, unsupported};
use crate::malformed;

/// The result's extent on one axis, and its ratio to the operand's before rounding.
#[derive(Clone, Copy)]
struct Target {
    size: usize,
    scale: f64,
}

impl Target {
    fn sized(extent: usize, size: usize) -> Self {
        Self { size, scale: if size == extent { 1.0 } else { size as f64 / extent as f64 } }
    }

    /// Scales are f32, so one that is as near to the extents' ratio as an f32 can be is taken for
    /// that ratio.
    fn scaled(extent: usize, scale: f64) -> Self {
        let exact = Self::sized(extent, (extent as f32 * scale as f32) as usize);
        if exact.scale as f32 == scale as f32 { exact } else { Self { scale, ..exact } }
    }
}

pub(super) fn resize(call: &mut Call) -> Checked<Value> {
    if call.source.opset < 11 {
        return upsample(call);
    }
    // These bear only on `tf_crop_and_resize`, which is refused.
    call.optional(1);
    call.ignore(&["extrapolation_value"]);
    match call.text("coordinate_transformation_mode")?.as_deref() {
        // Its positions are half a pixel further on, so rounding them down finds the nearest.
        Some("tf_half_pixel_for_nn") => {
            if !matches!(
                (call.text("mode")?.as_deref(), call.text("nearest_mode")?.as_deref()),
                (None | Some("nearest"), Some("floor"))
            ) {
                return Err(unsupported("`tf_half_pixel_for_nn` but with `nearest` and `floor`"));
            }
            call.set("nearest_mode", "round_prefer_ceil");
        }
        Some("tf_crop_and_resize") => return Err(unsupported("`tf_crop_and_resize`")),
        Some(other) => call.set("coordinate_transformation_mode", other),
        None => {}
    }
    let shape = call.input_type(0)?.shape;
    let axes = super::axes(call.ints("axes")?, shape.len())?;
    let extents: Vec<_> = axes.iter().map(|&axis| shape[axis]).collect();
    let policy = call.text("keep_aspect_ratio_policy")?;
    let targets = match (listed(call, 2, "scales")?, listed(call, 3, "sizes")?) {
        (scales, sizes) if sizes.is_empty() => by_scales(&extents, &scales)?,
        (scales, sizes) if scales.is_empty() => by_sizes(&extents, &sizes, policy.as_deref())?,
        _ => return Err(malformed("it has both `scales` and `sizes`")),
    };
    finish(call, &axes, &targets)
}

/// The older op, which always measures from the corner. It leaves open how `nearest` rounds, and
/// ONNX Runtime rounds down on an axis that grows, and up on one that shrinks.
pub(super) fn upsample(call: &mut Call) -> Checked<Value> {
    let shape = call.input_type(0)?.shape;
    let scales = match (call.number("height_scale")?, call.number("width_scale")?) {
        (Some(height), Some(width)) => vec![Scalar::Int(1), Scalar::Int(1), height, width],
        _ => call.numbers("scales")?.map_or_else(|| call.values(1, "scales"), Ok)?,
    };
    let is_nearest = super::legacy::spell_mode(call)?.is_none_or(|mode| &*mode == "nearest");
    let targets = by_scales(&shape, &scales)?;
    let mut axes: Vec<_> = (0..shape.len()).collect();
    let shrinks = |axis: &mut usize| is_nearest && targets[*axis].scale < 1.0;
    for axis in axes.extract_if(.., shrinks) {
        shrink(call, axis, targets[axis].size, scales[axis].as_f64() as f32)?;
    }
    call.set("coordinate_transformation_mode", "asymmetric");
    call.set("nearest_mode", "floor");
    let targets: Vec<_> = axes.iter().map(|&axis| targets[axis]).collect();
    finish(call, &axes, &targets)
}

/// Replaces the first input by `size` of its slices along an axis. Their positions are divided in
/// f32, as ONNX Runtime's are, since rounding up shows the last bit.
fn shrink(call: &mut Call, axis: usize, size: usize, scale: f32) -> Checked<()> {
    let x = call.input(0)?;
    let last = call.ty(x).shape[axis].saturating_sub(1);
    call.known.spend(size as u64)?;
    let position = |index: usize| {
        let nearest = (index as f32 / scale).ceil() as usize;
        Scalar::Int(nearest.min(last) as i128)
    };
    let positions = call.constant(Tensor::from_fn(Type::new(DType::I64, [size]), position))?;
    let shrunk = call.builder.call("gather", &[x, positions], [("axis", axis.into())])?;
    call.put(0, shrunk);
    Ok(())
}

/// An empty tensor stands for an input that is left out, and so need not be known.
fn listed(call: &mut Call, index: usize, role: &str) -> Checked<Vec<Scalar>> {
    if call.peek(index).is_some_and(|value| call.ty(value).elements() > 0) {
        return call.values(index, role);
    }
    call.optional(index);
    Ok(Vec::new())
}

fn by_scales(extents: &[usize], scales: &[Scalar]) -> Checked<Vec<Target>> {
    if scales.len() != extents.len() || !scales.iter().all(|scale| scale.as_f64() > 0.0) {
        return Err(malformed("`scales` needs a positive entry for each axis"));
    }
    Ok(extents
        .iter()
        .zip(scales)
        .map(|(&extent, scale)| Target::scaled(extent, scale.as_f64()))
        .collect())
}

fn by_sizes(extents: &[usize], sizes: &[Scalar], policy: Option<&str>) -> Checked<Vec<Target>> {
    let sizes: Option<Vec<_>> =
        sizes.iter().map(|size| usize::try_from(size.as_int()).ok()).collect();
    let sizes = sizes.filter(|sizes| sizes.len() == extents.len());
    let sizes = sizes.ok_or_else(|| malformed("`sizes` needs an extent for each axis"))?;
    let stretched = extents.iter().zip(sizes).map(|(&extent, size)| Target::sized(extent, size));
    let scale = match policy {
        None | Some("stretch") => return Ok(stretched.collect()),
        Some("not_larger") => stretched.map(|target| target.scale).fold(f64::INFINITY, f64::min),
        Some("not_smaller") => stretched.map(|target| target.scale).fold(0.0, f64::max),
        Some(other) => {
            return Err(malformed(format!("`keep_aspect_ratio_policy` can't be {other}")));
        }
    };
    Ok(extents
        .iter()
        .map(|&extent| Target { size: (extent as f64 * scale).round() as usize, scale })
        .collect())
}

fn finish(call: &mut Call, axes: &[usize], targets: &[Target]) -> Checked<Value> {
    let x = call.input(0)?;
    let shape = call.ty(x).shape;
    let mut all: Vec<_> = shape.iter().map(|&extent| Target::sized(extent, extent)).collect();
    axes.iter().zip(targets).for_each(|(&axis, &target)| all[axis] = target);
    call.set("sizes", all.iter().map(|target| target.size).collect::<Vec<_>>());
    if all
        .iter()
        .zip(shape.iter())
        .any(|(target, &extent)| target.scale != Target::sized(extent, target.size).scale)
    {
        call.set("scales", all.iter().map(|target| target.scale).collect::<Vec<_>>());
    }
    call.forward("resize", &[x])
}
