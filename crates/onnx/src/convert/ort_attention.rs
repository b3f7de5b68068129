//! ONNX Runtime's attention operators. Each finds its queries, keys and values in its own way, and
//! is then the op `attention`.
//!
//! Where those are computed from f16, by a projection or with a bias, they are held in f32. Only
//! the node's outputs are rounded.

use std::ops::Range;

use tuck_ir::{Attr, DType, Extent, Value, listed};
use tuck_ops::Checked;

use super::attention::POSITION_AXIS;
use super::quantized::{QuantizedValue, ScaleAndZero};
use crate::conversion::NodeConversion;
use crate::errors::{malformed, unsupported};
use crate::slices;

const LEAST_F16: f64 = -65504.0;
const LEAST_BF16: f64 = f32::from_bits(0xff7f_0000) as f64;

/// The position of `MultiHeadAttention`'s output `qk`.
const SCORES_OUTPUT: usize = 3;

/// The operands of one attention.
struct AttentionOperands {
    heads: usize,
    /// `[batch, queries, heads * features]`.
    queries: Value,
    /// `[batch, heads, keys, features]`, with the past first.
    keys: Value,
    values: Value,
    past_length: Extent,
    /// Integers, in any form that `ort_attention_mask` takes.
    mask: Option<Value>,
    /// Floats that are added to the scores.
    score_bias: Option<Value>,
}

/// The extents of an attention's scores.
struct ScoreShape {
    batch: Extent,
    heads: Extent,
    queries: Extent,
    keys: Extent,
}

struct Attended {
    output: Value,
    /// The scores before the softmax, if the node asks for them and no causal mask has made some
    /// infinite.
    scores: Option<Value>,
}

impl AttentionOperands {
    fn attend(&self, cx: &mut NodeConversion) -> Checked<Attended> {
        let shape = self.score_shape(cx)?;
        // A lone query comes after every key, so a causal mask would hide nothing from it.
        let is_causal = cx.flag("unidirectional")? && shape.queries.at_bound() > 1;
        if is_causal && &self.past_length + &shape.queries != shape.keys {
            let feature = "`unidirectional` with unequal numbers of queries and new keys";
            return Err(
                unsupported(feature).help("give the node a mask of three axes in its place")
            );
        }
        let mut attributes = vec![
            ("q_num_heads", Attr::from(self.heads)),
            ("is_causal", is_causal.into()),
            ("past_length", self.past_length.clone().into()),
        ];
        // A scale of 0 asks for the default.
        if let Some(scale) = cx.number("scale")?.filter(|scale| scale.as_f64() != 0.0) {
            attributes.push(("scale", scale.into()));
        }

        let mut operands = vec![self.queries, self.keys, self.values];
        operands.extend(self.score_addend(cx, &shape)?);
        let output = cx.builder.call("attention", &operands, attributes.clone())?;
        let wants_scores = cx.node.named_outputs().any(|it| it.position == SCORES_OUTPUT);
        if is_causal || !wants_scores {
            return Ok(Attended { output, scores: None });
        }
        attributes.extend([("result", 1.into()), ("qk_matmul_output_mode", 2.into())]);
        let scores = cx.builder.call("attention", &operands, attributes)?;
        Ok(Attended { output, scores: Some(scores) })
    }

    fn score_shape(&self, cx: &NodeConversion) -> Checked<ScoreShape> {
        let queries = cx.ty(self.queries);
        let keys = cx.ty(self.keys);
        if queries.rank() != 3 || keys.rank() != 4 {
            return Err(malformed("its queries need three axes, and its keys three or four"));
        }
        Ok(ScoreShape {
            batch: queries.extent(0),
            heads: self.heads.into(),
            queries: queries.extent(1),
            keys: keys.extent(POSITION_AXIS),
        })
    }

    /// All that is added to the scores, from the mask and the bias.
    fn score_addend(&self, cx: &mut NodeConversion, shape: &ScoreShape) -> Checked<Option<Value>> {
        let hidden_score = cx.number("mask_filter_value")?;
        if let Some(bias) = self.score_bias {
            check_score_bias(cx, bias, shape)?;
        }
        let Some(mask) = self.mask else { return Ok(self.score_bias) };
        // One flag for all the keys moves every score alike, which the softmax undoes.
        if let [samples, flags] = &cx.ty(mask).extents()[..]
            && flags.constant() == Some(1)
            && broadcasts_to(samples, &shape.batch)
            && [samples, flags] != [&shape.batch, &shape.keys]
        {
            return Ok(self.score_bias);
        }
        check_mask(cx, mask, shape)?;
        // Exporters write the least f32, which as a half would be infinite.
        let least = match cx.ty(self.keys).dtype {
            DType::F16 => LEAST_F16,
            DType::BF16 => LEAST_BF16,
            _ => f64::MIN,
        };
        let hidden = hidden_score.map(|score| ("hidden", Attr::from(score.as_f64().max(least))));
        let mask = cx.builder.call("ort_attention_mask", &[mask, self.keys], hidden)?;
        match self.score_bias {
            Some(bias) => wide_add(cx, bias, mask).map(Some),
            None => Ok(Some(mask)),
        }
    }
}

/// A sum that is not rounded to f16.
fn wide_add(cx: &mut NodeConversion, a: Value, b: Value) -> Checked<Value> {
    let operands = [cx.widen(a)?, cx.widen(b)?];
    cx.op("add", &operands)
}

/// Gives the node these outputs, rounded to its element type.
fn with_rounded_outputs(
    cx: &mut NodeConversion,
    outputs: &[Value],
    dtype: DType,
) -> Checked<Value> {
    let rounded = outputs.iter().map(|&output| cx.cast(output, dtype)).collect::<Checked<_>>()?;
    Ok(cx.with_all_outputs(rounded))
}

fn broadcasts_to(extent: &Extent, wanted: &Extent) -> bool {
    extent == wanted || extent.constant() == Some(1)
}

/// A bias may broadcast over the batch and the heads, and over no other axis.
fn check_score_bias(cx: &NodeConversion, bias: Value, shape: &ScoreShape) -> Checked<()> {
    let ScoreShape { batch, heads, queries, keys } = shape;
    let ty = cx.ty(bias);
    let fits = ty.rank() == 4
        && broadcasts_to(&ty.extent(0), batch)
        && broadcasts_to(&ty.extent(1), heads)
        && ty.extent(2) == *queries
        && ty.extent(3) == *keys;
    if fits {
        return Ok(());
    }
    let scores = listed([batch, heads, queries, keys]);
    Err(malformed(format!("its bias is {ty}, but its scores are [{scores}]")))
}

/// A mask gives where each sample ends, or where each ends and starts, or a flag for each key, or
/// one for each query and key.
fn check_mask(cx: &NodeConversion, mask: Value, shape: &ScoreShape) -> Checked<()> {
    let ScoreShape { batch, queries, keys, .. } = shape;
    let ty = cx.ty(mask);
    let twice_batch = batch * 2;
    let forms = [vec![batch], vec![&twice_batch], vec![batch, keys], vec![batch, queries, keys]];
    let extents = ty.extents();
    if forms.contains(&extents.iter().collect()) && !ty.dtype.is_float() {
        return Ok(());
    }
    let [ends, bounds, by_key, by_pair] = forms.map(listed);
    Err(unsupported(format_args!("the mask {ty}")).help(format!(
        "give it integers of the shape [{ends}], [{bounds}], [{by_key}] or [{by_pair}]"
    )))
}

fn head_count(cx: &mut NodeConversion) -> Checked<usize> {
    let heads = cx.int("num_heads")?.and_then(|heads| usize::try_from(heads).ok());
    heads.filter(|&heads| heads > 0).ok_or_else(|| malformed("it needs a positive `num_heads`"))
}

/// Refuses a flag that is set.
fn refuse_flag(cx: &mut NodeConversion, name: &str) -> Checked<()> {
    if cx.flag(name)? {
        let help = "use the model as it was before ONNX Runtime's optimizer fused this node";
        return Err(unsupported(format_args!("`{name}`")).help(help));
    }
    Ok(())
}

/// Refuses an input that belongs to a cache of fixed size, which is updated in place.
fn refuse_shared_cache(cx: &NodeConversion, index: usize, name: &str) -> Checked<()> {
    if cx.peek(index).is_some() {
        let help = "export the model with a past and a present that share no buffer";
        return Err(unsupported(format_args!("the input `{name}`")).help(help));
    }
    Ok(())
}

/// The keys or the values, split into heads and put after their past.
fn with_past(
    cx: &mut NodeConversion,
    new: Value,
    past: Option<Value>,
    heads: usize,
) -> Checked<Value> {
    let new = cx.op_with("split_heads", new, "heads", heads)?;
    let Some(mut past) = past else { return Ok(new) };
    if !cx.ty(new).dtype.is_half() {
        past = cx.widen(past)?;
    }
    cx.concat(&[past, new], POSITION_AXIS)
}

/// The columns of the queries, the keys and the values, where they lie side by side with these
/// widths.
fn column_ranges([queries, keys, values]: [usize; 3]) -> [Range<usize>; 3] {
    let values_start = queries + keys;
    [0..queries, queries..values_start, values_start..values_start + values]
}

/// An attention that projects its own input, with one matrix for all three operands.
struct SelfAttention {
    input: Value,
    weights: Value,
    /// It is there if the input and the weights are integers.
    quantization: Option<ProjectionQuantization>,
    mask: Option<Value>,
    /// `[2, batch, heads, keys, features]`: the keys, and then the values.
    past: Option<Value>,
    score_bias: Option<Value>,
}

#[derive(Clone, Copy)]
struct ProjectionQuantization {
    input: QuantizedValue,
    weights: ScaleAndZero,
}

impl SelfAttention {
    /// The outputs are the attended values, and the next past.
    fn convert(self, cx: &mut NodeConversion) -> Checked<Value> {
        refuse_flag(cx, "do_rotary")?;
        refuse_flag(cx, "past_present_share_buffer")?;
        // This bears only on `do_rotary`.
        cx.ignore(&["rotary_embedding_dim"]);
        let heads = head_count(cx)?;
        let [queries, keys, values] = self.project(cx)?;
        let past_length = self.past_length(cx)?;
        let past_keys = self.past_half(cx, 0)?;
        let keys = with_past(cx, keys, past_keys, heads)?;
        let past_values = self.past_half(cx, 1)?;
        let values = with_past(cx, values, past_values, heads)?;

        let Self { mask, score_bias, .. } = self;
        let operands =
            AttentionOperands { heads, queries, keys, values, past_length, mask, score_bias };
        let mut outputs = vec![operands.attend(cx)?.output];
        // Keys and values of unequal widths can't be stacked, and so have no next past.
        let key_type = cx.ty(keys);
        if key_type == cx.ty(values) {
            outputs.push(slices::stack(cx.builder, &[keys, values], &key_type, 0)?);
        }
        let floats = self.quantization.map_or(self.input, |it| it.weights.scale);
        with_rounded_outputs(cx, &outputs, cx.ty(floats).dtype)
    }

    fn past_length(&self, cx: &NodeConversion) -> Checked<Extent> {
        let Some(past) = self.past else { return Ok(Extent::default()) };
        let ty = cx.ty(past);
        match *ty.shape {
            [2, _, _, _, _] => Ok(ty.extent(1 + POSITION_AXIS)),
            _ => Err(malformed(format!(
                "its past is {ty}, but needs five axes, with 2 as the first"
            ))),
        }
    }

    fn past_half(&self, cx: &mut NodeConversion, index: usize) -> Checked<Option<Value>> {
        self.past.map(|both| slices::pick(cx.builder, both, 0, index)).transpose()
    }

    /// The queries, the keys and the values. Each is its own product, so that each is freed alone.
    fn project(&self, cx: &mut NodeConversion) -> Checked<[Value; 3]> {
        let ty = cx.ty(self.weights);
        let [_, width] = *ty.shape else {
            return Err(malformed(format!("its weights are {ty}, but need two axes")));
        };
        let [queries, keys, values] = column_ranges(projection_widths(cx, width)?);
        let biases = cx.shaped_input(2, &[width])?;
        Ok([
            self.project_columns(cx, queries, biases)?,
            self.project_columns(cx, keys, biases)?,
            self.project_columns(cx, values, biases)?,
        ])
    }

    fn project_columns(
        &self,
        cx: &mut NodeConversion,
        columns: Range<usize>,
        biases: Option<Value>,
    ) -> Checked<Value> {
        let weights = slices::slice(cx.builder, self.weights, 1, columns.clone())?;
        let bias =
            biases.map(|all| slices::slice(cx.builder, all, 0, columns.clone())).transpose()?;
        let bias = bias.map(|bias| cx.widen(bias)).transpose()?;
        if let Some(quantization) = self.quantization {
            let width = cx.ty(self.weights).shape[1];
            let encoding = quantization.weights.of_columns(cx, columns, width)?;
            let weights = QuantizedValue { integers: weights, encoding }.widened(cx)?;
            return quantization.input.widened(cx)?.matmul(cx, weights, bias);
        }
        let product = cx.wide_matmul(self.input, weights)?;
        match bias {
            Some(bias) => cx.op("add", &[product, bias]),
            None => Ok(product),
        }
    }
}

/// How many of the weights' `width` columns give the queries, the keys and the values.
fn projection_widths(cx: &mut NodeConversion, width: usize) -> Checked<[usize; 3]> {
    let misfit =
        || malformed(format!("its weights' {width} columns are not queries, keys and values"));
    let is_in_range = |size: &i64| (0..=width as i64).contains(size);
    let widths = match cx.ints("qkv_hidden_sizes")?.as_deref() {
        None | Some([]) => [width / 3; 3],
        Some(sizes @ &[queries, keys, values]) if sizes.iter().all(is_in_range) => {
            [queries, keys, values].map(|size| size as usize)
        }
        Some(_) => return Err(misfit()),
    };
    if widths.iter().sum::<usize>() == width { Ok(widths) } else { Err(misfit()) }
}

pub(super) fn attention(cx: &mut NodeConversion) -> Checked<Value> {
    refuse_shared_cache(cx, 6, "past_sequence_length")?;
    let attention = SelfAttention {
        input: cx.input(0)?,
        weights: cx.input(1)?,
        quantization: None,
        mask: cx.optional_input(3),
        past: cx.optional_input(4),
        score_bias: cx.optional_input(5),
    };
    attention.convert(cx)
}

pub(super) fn quantized_attention(cx: &mut NodeConversion) -> Checked<Value> {
    let input = cx.input(0)?;
    let weights = cx.input(1)?;
    let quantization = ProjectionQuantization {
        input: QuantizedValue::take(cx, input, 3, 6)?,
        weights: QuantizedValue::take(cx, weights, 4, 7)?.encoding,
    };
    let attention = SelfAttention {
        input,
        weights,
        quantization: Some(quantization),
        mask: cx.optional_input(5),
        past: cx.optional_input(8),
        score_bias: None,
    };
    attention.convert(cx)
}

/// The outputs are the attended values, the keys and the values with their past, and the scores.
pub(super) fn multi_head_attention(cx: &mut NodeConversion) -> Checked<Value> {
    refuse_shared_cache(cx, 8, "past_sequence_length")?;
    refuse_shared_cache(cx, 9, "cache_indirection")?;
    let heads = head_count(cx)?;
    let dtype = cx.input_type(0)?.dtype;
    let [queries, keys, values] = biased_operands(cx, heads)?;
    let past_keys = cx.optional_input(6);
    let past_values = cx.optional_input(7);
    if past_keys.is_some() != past_values.is_some() {
        return Err(malformed("it needs both past keys and past values, or neither"));
    }
    let keys = with_past(cx, keys, past_keys, heads)?;
    let values = with_past(cx, values, past_values, heads)?;
    // The concat has shown that the past has four axes.
    let past_length = past_keys.map(|past| cx.ty(past).extent(POSITION_AXIS)).unwrap_or_default();
    let mask = cx.optional_input(4);
    let score_bias = cx.optional_input(5);
    let operands =
        AttentionOperands { heads, queries, keys, values, past_length, mask, score_bias };
    let attended = operands.attend(cx)?;
    let mut outputs = vec![attended.output, keys, values];
    outputs.extend(attended.scores);
    with_rounded_outputs(cx, &outputs, dtype)
}

/// The queries, the keys and the values of `MultiHeadAttention`, each with its bias added.
fn biased_operands(cx: &mut NodeConversion, heads: usize) -> Checked<[Value; 3]> {
    let is_packed = |index: usize| cx.peek_type(index).is_some_and(|ty| ty.rank() == 5);
    if is_packed(0) || is_packed(1) {
        return Err(unsupported("queries, keys and values that are packed into five axes")
            .help("optimize the model without packed QKV or KV, which are for GPUs"));
    }
    let mut operands = [cx.input(0)?, cx.input(1)?, cx.input(2)?];
    let mut widths = [0; 3];
    for (width, &operand) in widths.iter_mut().zip(&operands) {
        let ty = cx.ty(operand);
        *width = match *ty.shape {
            [_, _, width] => width,
            [_, own_heads, _, features] if own_heads == heads => heads * features,
            _ => return Err(malformed(format!("{ty} is not a sequence with {heads} heads"))),
        };
    }
    let Some(biases) = cx.shaped_input(3, &[widths.iter().sum()])? else { return Ok(operands) };
    for (operand, columns) in operands.iter_mut().zip(column_ranges(widths)) {
        *operand = cx.widen(*operand)?;
        // Keys and values that come split into heads are a cache, which has its bias already.
        if cx.ty(*operand).rank() == 3 {
            let bias = slices::slice(cx.builder, biases, 0, columns)?;
            *operand = wide_add(cx, *operand, bias)?;
        }
    }
    Ok(operands)
}

pub(super) fn rotary_embedding(cx: &mut NodeConversion) -> Checked<Value> {
    refuse_flag(cx, "is_packed_batching")?;
    if cx.number("scale")?.is_some_and(|scale| scale.as_f64() != 1.0) {
        return Err(unsupported("a `scale` other than 1, which ONNX Runtime doesn't apply")
            .help("remove the attribute, and put any scale into the tables of cosines and sines"));
    }
    cx.emit_declared()
}
