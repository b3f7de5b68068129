//! The operators that move elements, where a body in YAML can't say how.

use tuck_ir::{DType, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use crate::conversion::{Activation, OpConversion, SliceBounds};
use crate::errors::{malformed, unsupported};

/// `RESHAPE`. A file may give the shape in three places, and they need not agree.
pub(super) fn reshape(c: &mut OpConversion) -> Checked<Value> {
    let x = c.input(0)?;
    // TensorFlow Lite Micro goes by the output alone. That fits unless the batch is another, or
    // the converter didn't know the shape.
    let declared = c.output().ty()?;
    if declared.elements() == x.ty.elements() && declared.rank() > 0 && !x.ty.is_bounded() {
        return c.reshape(x.value, &declared.shape);
    }
    let shape = match c.optional_input(1) {
        Some(shape) => match c.statics.bounded_elements(c.builder, shape.value, "shape")? {
            Some(extents) => return c.op_with("reshape", x.value, "shape", extents),
            None => c.static_ints(1, "shape")?,
        },
        None => c.ints("new_shape")?,
    };
    // Old converters wrote the shape of a scalar as `[0]`.
    let shape = if shape == [0] && x.ty.elements() == 1 { Vec::new() } else { shape };
    c.op_with("reshape", x.value, "shape", shape)
}

pub(super) fn shape(c: &mut OpConversion) -> Checked<Value> {
    let extents = c.input(0)?.ty.extents();
    let shape = c.statics.add_shape(c.builder, &extents)?;
    c.cast(shape, c.output().dtype()?)
}

pub(super) fn concatenation(c: &mut OpConversion) -> Checked<Value> {
    let parts = c.all_inputs()?;
    if c.output().is_quantized() {
        let quantization = c.output().quantization()?;
        for part in &parts {
            if part.info.quantization()? != quantization {
                return Err(unsupported("joining tensors whose scales or zero points differ"));
            }
        }
        if c.activation()? != Activation::None {
            return Err(unsupported("an activation on a quantized concatenation"));
        }
    }
    let axis = c.axis(parts[0].ty.rank())?;
    let values: Vec<Value> = parts.iter().map(|part| part.value).collect();
    let joined = c.concat(&values, axis)?;
    c.activate(joined)
}

/// `PACK`, which stacks its inputs along a new axis.
pub(super) fn pack(c: &mut OpConversion) -> Checked<Value> {
    let parts = c.all_inputs()?;
    let axis = c.axis(parts[0].ty.rank() + 1)?;
    let mut layers = Vec::new();
    for part in parts {
        layers.push(c.op_with("unsqueeze", part.value, "axes", vec![axis])?);
    }
    c.concat(&layers, axis)
}

pub(super) fn mirror_pad(c: &mut OpConversion) -> Checked<Value> {
    let x = c.input(0)?;
    let paddings = c.static_sizes(1, "paddings")?;
    if paddings.len() != 2 * x.ty.rank() {
        return Err(malformed("`paddings` needs two numbers for each axis"));
    }
    // A symmetric border starts with the outermost element, and a reflected one with the next.
    let skipped = usize::from(&*c.text("mode")? == "REFLECT");
    let mut y = x.value;
    for (axis, &[before, after]) in paddings.as_chunks().0.iter().enumerate() {
        let extent = x.ty.shape[axis];
        if before.max(after) > extent.saturating_sub(skipped) {
            return Err(malformed(format!("axis {axis} is too short to mirror that far")));
        }
        let mut parts = Vec::new();
        if before > 0 {
            parts.push(reversed_part(c, y, axis, skipped, before)?);
        }
        parts.push(y);
        if after > 0 {
            parts.push(reversed_part(c, y, axis, extent - skipped - after, after)?);
        }
        y = c.concat(&parts, axis)?;
    }
    Ok(y)
}

/// The `count` elements from `start` on along an axis, last first.
fn reversed_part(
    c: &mut OpConversion,
    x: Value,
    axis: usize,
    start: usize,
    count: usize,
) -> Checked<Value> {
    let part = c.slice(x, axis, start..start + count)?;
    c.strided_slice(part, axis, SliceBounds::REVERSED)
}

/// `RESIZE_NEAREST_NEIGHBOR`.
pub(super) fn resize_nearest(c: &mut OpConversion) -> Checked<Value> {
    let x = c.input_of_rank(0, 4)?;
    let [height, width] = c.resized_extents()?;
    c.statics.spend((height + width) as u64)?;
    let rows = nearest_sources(c, x.ty.shape[1], height)?;
    let columns = nearest_sources(c, x.ty.shape[2], width)?;

    // Unlike a gather, a resize tells the planner which rows each part of its result reads.
    if is_repetition(&rows, x.ty.shape[1]) && is_repetition(&columns, x.ty.shape[2]) {
        let attributes = [
            ("sizes", vec![x.ty.shape[0], height, width, x.ty.shape[3]].into()),
            ("coordinate_transformation_mode", "asymmetric".into()),
            ("nearest_mode", "floor".into()),
        ];
        return c.builder.call("resize", &[x.value], attributes);
    }
    let mut y = x.value;
    for (axis, sources) in [(1, rows), (2, columns)] {
        let ty = Type::new(DType::I32, [sources.len()]);
        let indices = c.constant(Tensor::from_fn(ty, |at| Scalar::Int(sources[at] as i128)))?;
        y = c.builder.call("gather", &[y, indices], [("axis", axis.into())])?;
    }
    Ok(y)
}

/// The index that each of `to` results reads, on an axis of extent `from`. TensorFlow Lite works
/// them out in f32, whose rounding decides the ties.
fn nearest_sources(c: &OpConversion, from: usize, to: usize) -> Checked<Vec<usize>> {
    let Some(last) = from.checked_sub(1) else { return Err(malformed("its image is empty")) };
    let aligns_corners = c.flag("align_corners")?;
    let offset = if c.flag("half_pixel_centers")? { 0.5 } else { 0.0 };
    let scale = if aligns_corners && to > 1 {
        last as f32 / (to - 1) as f32
    } else {
        from as f32 / to as f32
    };
    let source = |index: usize| {
        let position = (index as f32 + offset) * scale;
        let nearest = if aligns_corners { position.round() } else { position.floor() };
        (nearest as usize).min(last)
    };
    Ok((0..to).map(source).collect())
}

/// Whether these indices give each of `extent` elements in turn, equally often.
fn is_repetition(sources: &[usize], extent: usize) -> bool {
    let times = sources.len() / extent;
    sources.len().is_multiple_of(extent)
        && sources.iter().enumerate().all(|(index, &source)| source == index / times)
}

/// `EMBEDDING_LOOKUP`. The rows of a quantized table may be wanted as floats.
pub(super) fn embedding_lookup(c: &mut OpConversion) -> Checked<Value> {
    let indices = c.input_of_rank(0, 1)?;
    let table = c.input(1)?;
    let rows = c.op("gather", &[table.value, indices.value])?;
    if c.output().dtype()? == table.ty.dtype {
        return Ok(rows);
    }
    // The table's zero point is not used, as in TensorFlow Lite.
    let scale = table.info.quantization()?.scale;
    let scale = c.scalar(DType::F32, Scalar::Float(scale.into()))?;
    let rows = c.cast(rows, DType::F32)?;
    c.op("mul", &[rows, scale])
}

/// `DYNAMIC_UPDATE_SLICE`. Each start is moved so far that the whole update fits.
pub(super) fn dynamic_update_slice(c: &mut OpConversion) -> Checked<Value> {
    let x = c.input(0)?;
    let rank = x.ty.rank();
    let update = c.input_of_rank(1, rank)?;
    let starts = c.reshape(c.input(2)?.value, &[rank])?;
    let room: Option<Vec<usize>> =
        (0..rank).map(|axis| x.ty.shape[axis].checked_sub(update.ty.shape[axis])).collect();
    let room = room.ok_or_else(|| malformed("the update is larger than the operand"))?;
    let dtype = c.ty(starts).dtype;
    let zero = c.scalar(dtype, Scalar::Int(0))?;
    let room_ty = Type::new(dtype, [rank]);
    let room_left = c.constant(Tensor::from_fn(room_ty, |axis| Scalar::Int(room[axis] as i128)))?;
    let starts = c.op("clip", &[starts, zero, room_left])?;

    // The axes after the last one with any room are replaced whole, and need no index.
    let Some(last) = room.iter().rposition(|&room| room > 0) else { return Ok(update.value) };
    let indexed = &update.ty.shape[..=last];
    let count: usize = indexed.iter().product();
    c.statics.spend((count * indexed.len()) as u64)?;
    let positions = Tensor::from_fn(Type::new(DType::I64, indexed), |at| Scalar::Int(at as i128));
    let positions = c.constant(positions)?;
    let offsets = c.op_with("unravel", positions, "shape", indexed.to_vec())?;
    let offsets = c.cast(offsets, dtype)?;
    let starts = c.slice(starts, 0, 0..indexed.len())?;
    let indices = c.op("add", &[offsets, starts])?;
    c.op("scatter_nd", &[x.value, indices, update.value])
}
