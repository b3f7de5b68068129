//! The activations and normalizations that ONNX Runtime's optimizers fuse.

use tuck_ir::{Attr, DType, Scalar, Value};
use tuck_ops::Checked;

use crate::call::Call;
use crate::{malformed, steps};

/// The default of the skip and embedding normalizations, which is BERT's.
const EPSILON: Scalar = Scalar::Float(1e-12);

pub(super) fn fast_gelu(call: &mut Call) -> Checked<Value> {
    call.set("approximate", "tanh");
    call.declared()
}

pub(super) fn quick_gelu(call: &mut Call) -> Checked<Value> {
    call.default("alpha", 1.702);
    call.declared()
}

/// An activation of an `alpha` and a `beta`, as a node of its own.
pub(super) fn lone_activation(call: &mut Call) -> Checked<Value> {
    let mut parameter =
        |name: &str| call.number(name)?.ok_or_else(|| malformed(format!("it has no `{name}`")));
    let parameters = [parameter("alpha")?, parameter("beta")?];
    let node = call.source.node;
    call.set("activation", node.op.as_str());
    call.set("parameters", parameters.into_iter().collect::<Attr>());
    call.declared()
}

/// The first `N` results of a normalization over the last axis.
fn normalize<const N: usize>(call: &mut Call, op: &str, operands: &[Value]) -> Checked<[Value; N]> {
    let epsilon = call.number("epsilon")?.unwrap_or(EPSILON);
    let mut results = [operands[0]; N];
    for (index, result) in results.iter_mut().enumerate() {
        let attributes = [("epsilon", epsilon.into()), ("result", index.into())];
        *result = call.builder.call(op, operands, attributes)?;
    }
    Ok(results)
}

/// The sum is an op of its own, since the next layer may read it as its residual.
fn skip_sum(call: &mut Call, bias_index: usize) -> Checked<Value> {
    let mut operands = vec![call.input(0)?, call.input(1)?];
    operands.extend(call.optional(bias_index));
    call.op("ort_skip_sum", &operands)
}

/// The results are the normalized sum, its mean, the reciprocal of its deviation, and the sum.
pub(super) fn skip_normalization(call: &mut Call) -> Checked<Value> {
    let sum = skip_sum(call, 4)?;
    let mut operands = vec![sum, call.input(2)?];
    operands.extend(call.optional(3));
    let [y, mean, reciprocal] = normalize(call, "layer_normalization", &operands)?;
    Ok(call.together(vec![y, mean, reciprocal, sum]))
}

/// The results are those of [`skip_normalization`]. Nothing is centred, so the mean is 0.
pub(super) fn skip_simplified_normalization(call: &mut Call) -> Checked<Value> {
    let sum = skip_sum(call, 3)?;
    let operands = [sum, call.input(2)?];
    let [y, reciprocal] = normalize(call, "ort_simplified_layer_normalization", &operands)?;
    let ty = call.ty(reciprocal);
    let mean = steps::zeros(call.builder, &ty)?;
    Ok(call.together(vec![y, mean, reciprocal, sum]))
}

/// The results are the normalized sum of the embeddings, each sample's length, and the sum.
pub(super) fn embed_normalization(call: &mut Call) -> Checked<Value> {
    let word_ids = call.input(0)?;
    let ty = call.ty(word_ids);
    let &[batch, _] = &*ty.shape else {
        return Err(malformed(format!("its ids are {ty}, but need two axes")));
    };
    let position_ids = match call.optional(8) {
        Some(ids) => ids,
        None => call.op_with("iota", word_ids, "axis", 1)?,
    };
    let mut operands = vec![call.input(2)?, word_ids, call.input(3)?, position_ids];
    operands.extend(call.optional(4));
    operands.extend(call.optional(1));
    let sum = call.op("ort_embedding_sum", &operands)?;
    let operands = [sum, call.input(5)?, call.input(6)?];
    let [y] = normalize(call, "layer_normalization", &operands)?;

    // This only says whether the lengths are among the outputs.
    call.ignore(&["mask_index_type"]);
    let lengths = match call.shaped(7, &ty.shape)? {
        Some(mask) => {
            let is_token = call.op_by("equal", mask, Scalar::Int(1))?;
            let ones = call.cast(is_token, DType::I32)?;
            let attributes = [("axes", vec![1].into()), ("keepdims", false.into())];
            call.builder.call("reduce_sum", &[ones], attributes)?
        }
        None => steps::zeros(call.builder, &tuck_ir::Type::new(DType::I32, [batch]))?,
    };
    Ok(call.together(vec![y, lengths, sum]))
}

/// The three tables, the scale and the bias are quantized. Their five scales follow the mask, and
/// then their five zero points.
pub(super) fn quantized_embed_normalization(call: &mut Call) -> Checked<Value> {
    for index in 2..7 {
        let Some(data) = call.optional(index) else { continue };
        call.known.mark_quantized(data);
        let operands = [data, call.input(index + 6)?, call.input(index + 11)?];
        let floats = call.op("dequantize_linear", &operands)?;
        call.put(index, floats);
    }
    embed_normalization(call)
}
