//! The activations and normalizations that ONNX Runtime's optimizers fuse.

use tuck_ir::{Attr, DType, Extent, Scalar, Type, Value};
use tuck_ops::Checked;

use super::sliding;
use crate::conversion::NodeConversion;
use crate::errors::{malformed, missing};
use crate::slices;

/// The default of the skip and embedding normalizations, which is BERT's.
const DEFAULT_EPSILON: Scalar = Scalar::Float(1e-12);

/// A conv, with an activation and an optional addend after its bias.
pub(super) fn conv(cx: &mut NodeConversion) -> Checked<Value> {
    cx.fill_bias(2)?;
    sliding::conv(cx)
}

pub(super) fn fast_gelu(cx: &mut NodeConversion) -> Checked<Value> {
    cx.set("approximate", "tanh");
    cx.emit_declared()
}

pub(super) fn quick_gelu(cx: &mut NodeConversion) -> Checked<Value> {
    cx.set_default("alpha", 1.702);
    cx.emit_declared()
}

/// An activation that has an `alpha` and a `beta`, as a node of its own.
pub(super) fn lone_activation(cx: &mut NodeConversion) -> Checked<Value> {
    let alpha = cx.number("alpha")?.ok_or_else(|| missing("alpha"))?;
    let beta = cx.number("beta")?.ok_or_else(|| missing("beta"))?;
    let activation = cx.node.op.as_str();
    cx.set("activation", activation);
    cx.set("parameters", [alpha, beta].into_iter().collect::<Attr>());
    cx.emit_declared()
}

/// The first `N` results of a normalization over the last axis. The operands are a [`wide_sum`], a
/// scale, and perhaps a bias. The first result has the scale's element type.
fn normalize<const N: usize>(
    cx: &mut NodeConversion,
    op: &str,
    operands: &[Value],
) -> Checked<[Value; N]> {
    let epsilon = cx.number("epsilon")?.unwrap_or(DEFAULT_EPSILON);
    let dtype = cx.ty(operands[1]).dtype;
    let operands: Vec<Value> = operands.iter().map(|&it| cx.widen(it)).collect::<Checked<_>>()?;
    // The first operand only holds the places until they are filled.
    let mut results = [operands[0]; N];
    for (index, result) in results.iter_mut().enumerate() {
        let attributes = [("epsilon", epsilon.into()), ("result", index.into())];
        *result = cx.builder.call(op, &operands, attributes)?;
    }
    results[0] = cx.cast(results[0], dtype)?;
    Ok(results)
}

/// The sum that `op` makes, which is f32 for f16. It may be out of f16's range, though its
/// normalization is not.
fn wide_sum(cx: &mut NodeConversion, op: &str, operands: &[Value]) -> Checked<Value> {
    let is_wide = cx.ty(operands[0]).dtype.is_half();
    cx.builder.call(op, operands, [("wide", is_wide.into())])
}

/// The sum is an op of its own, since the next layer may read it as its residual.
fn skip_sum(cx: &mut NodeConversion, bias_index: usize) -> Checked<Value> {
    let mut operands = vec![cx.input(0)?, cx.input(1)?];
    operands.extend(cx.optional_input(bias_index));
    wide_sum(cx, "ort_skip_sum", &operands)
}

/// The outputs are the normalized sum, its mean, the reciprocal of its deviation, and the sum.
pub(super) fn skip_normalization(cx: &mut NodeConversion) -> Checked<Value> {
    let dtype = cx.input_type(0)?.dtype;
    let sum = skip_sum(cx, 4)?;
    let scale = cx.input(2)?;
    let mut operands = vec![sum, scale];
    operands.extend(cx.optional_input(3));
    let [y, mean, reciprocal] = normalize(cx, "layer_normalization", &operands)?;
    let sum = cx.cast(sum, dtype)?;
    Ok(cx.with_all_outputs(vec![y, mean, reciprocal, sum]))
}

/// The outputs are those of [`skip_normalization`]. Nothing is centred, so the mean is 0.
pub(super) fn skip_simplified_normalization(cx: &mut NodeConversion) -> Checked<Value> {
    let dtype = cx.input_type(0)?.dtype;
    let sum = skip_sum(cx, 3)?;
    let scale = cx.input(2)?;
    let [y, reciprocal] = normalize(cx, "ort_simplified_layer_normalization", &[sum, scale])?;
    let statistics_type = cx.ty(reciprocal);
    let mean = slices::zeros(cx.builder, &statistics_type)?;
    let sum = cx.cast(sum, dtype)?;
    Ok(cx.with_all_outputs(vec![y, mean, reciprocal, sum]))
}

/// The outputs are the normalized sum of the embeddings, each sample's length, and the sum.
pub(super) fn embed_normalization(cx: &mut NodeConversion) -> Checked<Value> {
    let word_ids = cx.input(0)?;
    let ids_type = cx.ty(word_ids);
    if ids_type.rank() != 2 {
        return Err(malformed(format!("its ids are {ids_type}, but need two axes")));
    }
    let position_ids = match cx.optional_input(8) {
        Some(ids) => ids,
        None => cx.op_with("iota", word_ids, "axis", 1)?,
    };
    let word_table = cx.input(2)?;
    let position_table = cx.input(3)?;
    let segment_table = cx.optional_input(4);
    let segment_ids = cx.optional_input(1);
    let mut operands = vec![word_table, word_ids, position_table, position_ids];
    operands.extend(segment_table);
    operands.extend(segment_ids);
    let sum = wide_sum(cx, "ort_embedding_sum", &operands)?;

    let scale = cx.input(5)?;
    let bias = cx.input(6)?;
    let [y] = normalize(cx, "layer_normalization", &[sum, scale, bias])?;
    let lengths = sample_lengths(cx, &ids_type.extents())?;
    let sum = cx.cast(sum, cx.ty(word_table).dtype)?;
    Ok(cx.with_all_outputs(vec![y, lengths, sum]))
}

/// How many tokens the mask gives each sample. Without a mask, ONNX Runtime gives zeros.
fn sample_lengths(cx: &mut NodeConversion, ids_shape: &[Extent]) -> Checked<Value> {
    // This only says whether the lengths are among the outputs.
    cx.ignore(&["mask_index_type"]);
    let Some(mask) = cx.input_of_extents(7, ids_shape)? else {
        return slices::zeros(cx.builder, &Type::of_extents(DType::I32, &ids_shape[..1]));
    };
    let is_token = cx.op_by_number("equal", mask, Scalar::Int(1))?;
    let ones = cx.cast(is_token, DType::I32)?;
    let attributes = [("axes", vec![1].into()), ("keepdims", false.into())];
    cx.builder.call("reduce_sum", &[ones], attributes)
}

/// Here the three tables, the scale and the bias are quantized, which are inputs 2 to 6. Their five
/// scales are inputs 8 to 12, and their five zero points 13 to 17.
pub(super) fn quantized_embed_normalization(cx: &mut NodeConversion) -> Checked<Value> {
    for index in 2..=6 {
        let Some(data) = cx.optional_input(index) else { continue };
        cx.mark_quantized(data);
        let scale = cx.input(index + 6)?;
        let zero_point = cx.input(index + 11)?;
        let floats = cx.op("dequantize_linear", &[data, scale, zero_point])?;
        cx.put_input(index, floats);
    }
    embed_normalization(cx)
}
