//! ONNX Runtime's attention operators. Each finds its queries, keys and values in its own way, and
//! is then the op `attention`.

use std::ops::Range;

use tuck_ir::{Attr, DType, Value};
use tuck_ops::Checked;

use super::dynamic::{self, Quantization};
use crate::call::{Call, unsupported};
use crate::{malformed, steps};

const LEAST_F16: f64 = -65504.0;
const UNFUSED: &str = "use the model as it was before ONNX Runtime's optimizer fused this node";

/// The operands of one attention.
struct Operands {
    /// `[batch, queries, heads * features]`.
    queries: Value,
    /// `[batch, heads, keys, features]`, with the past first.
    keys: Value,
    values: Value,
    past_length: usize,
    /// Integers, in any form of `ort_attention_mask`.
    mask: Option<Value>,
    /// Floats that are added to the scores.
    bias: Option<Value>,
}

struct Attended {
    output: Value,
    /// The scores before the softmax, unless a causal mask has made some infinite.
    scores: Option<Value>,
}

fn heads(call: &mut Call) -> Checked<usize> {
    let heads = call.int("num_heads")?.and_then(|heads| usize::try_from(heads).ok());
    heads.filter(|&heads| heads > 0).ok_or_else(|| malformed("it needs a positive `num_heads`"))
}

/// Refuses a flag that is set.
fn refuse_flag(call: &mut Call, name: &str) -> Checked<()> {
    match call.flag(name)? {
        true => Err(unsupported(format_args!("`{name}`")).help(UNFUSED)),
        false => Ok(()),
    }
}

/// Refuses an input that belongs to a cache of fixed size, which is updated in place.
fn refuse_shared_cache(call: &Call, index: usize, name: &str) -> Checked<()> {
    match call.peek(index) {
        Some(_) => Err(unsupported(format_args!("the input `{name}`"))
            .help("export the model with a past and a present that share no buffer")),
        None => Ok(()),
    }
}

/// The keys or the values, split into heads and put after their past.
fn with_past(call: &mut Call, new: Value, past: Option<Value>, heads: usize) -> Checked<Value> {
    let new = call.op_with("split_heads", new, "heads", heads)?;
    match past {
        Some(past) => call.builder.call("concat", &[past, new], [("axis", 2.into())]),
        None => Ok(new),
    }
}

/// All that is added to scores of this shape, from the mask and the bias.
fn addend(call: &mut Call, operands: &Operands, scores: [usize; 4]) -> Checked<Option<Value>> {
    let [batch, heads, queries, keys] = scores;
    let hidden = call.number("mask_filter_value")?;
    if let Some(ty) = operands.bias.map(|bias| call.ty(bias)) {
        let fits = matches!(*ty.shape, [b, h, q, k]
            if [1, batch].contains(&b) && [1, heads].contains(&h) && [q, k] == [queries, keys]);
        if !fits {
            return Err(malformed(format!("its bias is {ty}, but its scores are {scores:?}")));
        }
    }
    let Some(mask) = operands.mask else { return Ok(operands.bias) };
    let ty = call.ty(mask);
    let fits = match *ty.shape {
        [length] => length == batch || length == 2 * batch,
        [b, k] if [b, k] == [batch, keys] => true,
        // One flag for all the keys moves every score alike, which the softmax undoes.
        [b, 1] if [1, batch].contains(&b) => return Ok(operands.bias),
        [b, q, k] => [b, q, k] == [batch, queries, keys],
        _ => false,
    };
    if !fits || ty.dtype.is_float() {
        return Err(unsupported(format_args!("the mask {ty}")).help(format!(
            "give it integers of the shape [{batch}], [{}], [{batch}, {keys}] or \
             [{batch}, {queries}, {keys}]",
            2 * batch
        )));
    }
    // Exporters write the least f32, which as an f16 would be infinite.
    let least = if call.ty(operands.keys).dtype == DType::F16 { LEAST_F16 } else { f64::MIN };
    let attributes = hidden.map(|hidden| ("hidden", Attr::from(hidden.as_f64().max(least))));
    let mask = call.builder.call("ort_attention_mask", &[mask, operands.keys], attributes)?;
    match operands.bias {
        Some(bias) => call.op("add", &[bias, mask]).map(Some),
        None => Ok(Some(mask)),
    }
}

fn attend(call: &mut Call, operands: &Operands, heads: usize) -> Checked<Attended> {
    let of_queries = call.ty(operands.queries);
    let of_keys = call.ty(operands.keys);
    let (&[batch, queries, _], &[_, _, keys, _]) = (&*of_queries.shape, &*of_keys.shape) else {
        return Err(malformed("its queries need three axes, and its keys three or four"));
    };
    // A lone query comes after every key.
    let is_causal = call.flag("unidirectional")? && queries > 1;
    if is_causal && operands.past_length + queries != keys {
        let what = "`unidirectional` with unequal numbers of queries and new keys";
        return Err(unsupported(what).help("give the node a mask of three axes in its place"));
    }
    let mut attributes = vec![
        ("q_num_heads", Attr::from(heads)),
        ("is_causal", is_causal.into()),
        ("past_length", operands.past_length.into()),
    ];
    // A scale of 0 asks for the default.
    let scale = call.number("scale")?.filter(|scale| scale.as_f64() != 0.0);
    attributes.extend(scale.map(|scale| ("scale", scale.into())));

    let mut inputs = vec![operands.queries, operands.keys, operands.values];
    inputs.extend(addend(call, operands, [batch, heads, queries, keys])?);
    let output = call.builder.call("attention", &inputs, attributes.clone())?;
    let is_wanted = call.source.node.results().any(|(index, _)| index == 3);
    if is_causal || !is_wanted {
        return Ok(Attended { output, scores: None });
    }
    attributes.extend([("result", 1.into()), ("qk_matmul_output_mode", 2.into())]);
    let scores = call.builder.call("attention", &inputs, attributes)?;
    Ok(Attended { output, scores: Some(scores) })
}

/// The columns of the queries, the keys and the values, where they lie side by side.
fn side_by_side([queries, keys, values]: [usize; 3]) -> [Range<usize>; 3] {
    [0..queries, queries..queries + keys, queries + keys..queries + keys + values]
}

/// An attention that projects its own input, with one matrix for all three operands.
struct SelfAttention {
    input: Value,
    weights: Value,
    /// Of the input and of the weights, if they are integers.
    quantization: Option<[Quantization; 2]>,
    mask: Option<Value>,
    /// `[2, batch, heads, keys, features]`: the keys, and then the values.
    past: Option<Value>,
    bias: Option<Value>,
}

impl SelfAttention {
    /// The queries, the keys and the values. Each is its own product, so that each is freed alone.
    fn project(&self, call: &mut Call) -> Checked<[Value; 3]> {
        let ty = call.ty(self.weights);
        let &[_, width] = &*ty.shape else {
            return Err(malformed(format!("its weights are {ty}, but need two axes")));
        };
        let widths = match call.ints("qkv_hidden_sizes")?.as_deref() {
            None | Some([]) => Some([width / 3; 3]),
            Some(&[q, k, v]) if [q, k, v].iter().all(|it| (0..=width as i64).contains(it)) => {
                Some([q, k, v].map(|it| it as usize))
            }
            Some(_) => None,
        };
        let widths = widths.filter(|it| it.iter().sum::<usize>() == width).ok_or_else(|| {
            malformed(format!("its weights' {width} columns are not queries, keys and values"))
        })?;
        let biases = call.shaped(2, &[width])?;
        let mut project = |columns: Range<usize>| {
            let weights = steps::part(call.builder, self.weights, 1, columns.clone())?;
            let bias =
                biases.map(|all| steps::part(call.builder, all, 0, columns.clone())).transpose()?;
            if let Some([of_input, of_all]) = self.quantization {
                let of_weights = of_all.columns(call, columns, width)?;
                return dynamic::product(call, [self.input, weights], [of_input, of_weights], bias);
            }
            let product = call.op("matmul", &[self.input, weights])?;
            bias.map_or(Ok(product), |bias| call.op("add", &[product, bias]))
        };
        let [queries, keys, values] = side_by_side(widths);
        Ok([project(queries)?, project(keys)?, project(values)?])
    }

    /// The results are the attended values, and the next past.
    fn convert(self, call: &mut Call) -> Checked<Value> {
        refuse_flag(call, "do_rotary")?;
        refuse_flag(call, "past_present_share_buffer")?;
        // This bears only on `do_rotary`.
        call.ignore(&["rotary_embedding_dim"]);
        let heads = heads(call)?;
        let [queries, keys, values] = self.project(call)?;
        let past_length = match self.past.map(|past| call.ty(past)) {
            None => 0,
            Some(ty) if ty.rank() == 5 && ty.shape[0] == 2 => ty.shape[3],
            Some(ty) => {
                return Err(malformed(format!(
                    "its past is {ty}, but needs five axes, with 2 as the first"
                )));
            }
        };
        let mut present = |new: Value, index: usize| {
            let past = self.past.map(|both| steps::pick(call.builder, both, 0, index));
            with_past(call, new, past.transpose()?, heads)
        };
        let keys = present(keys, 0)?;
        let values = present(values, 1)?;
        let operands =
            Operands { queries, keys, values, past_length, mask: self.mask, bias: self.bias };
        let mut results = vec![attend(call, &operands, heads)?.output];
        // Keys and values of unequal widths can't be stacked, and have no present.
        let each = call.ty(keys);
        if each == call.ty(values) {
            results.push(steps::stack(call.builder, &[keys, values], &each, 0)?);
        }
        Ok(call.together(results))
    }
}

pub(super) fn attention(call: &mut Call) -> Checked<Value> {
    refuse_shared_cache(call, 6, "past_sequence_length")?;
    let attention = SelfAttention {
        input: call.input(0)?,
        weights: call.input(1)?,
        quantization: None,
        mask: call.optional(3),
        past: call.optional(4),
        bias: call.optional(5),
    };
    attention.convert(call)
}

pub(super) fn quantized_attention(call: &mut Call) -> Checked<Value> {
    let input = call.input(0)?;
    let weights = call.input(1)?;
    let of_input = Quantization::take(call, input, 3, 6)?;
    let of_weights = Quantization::take(call, weights, 4, 7)?;
    let attention = SelfAttention {
        input,
        weights,
        quantization: Some([of_input, of_weights]),
        mask: call.optional(5),
        past: call.optional(8),
        bias: None,
    };
    attention.convert(call)
}

/// The queries, the keys and the values of `MultiHeadAttention`, each with its bias added.
fn biased_operands(call: &mut Call, heads: usize) -> Checked<[Value; 3]> {
    let is_packed = |index: usize| call.peek(index).is_some_and(|it| call.ty(it).rank() == 5);
    if is_packed(0) || is_packed(1) {
        return Err(unsupported("queries, keys and values that are packed into five axes")
            .help("optimize the model without packed QKV or KV, which are for GPUs"));
    }
    let mut operands = [call.input(0)?, call.input(1)?, call.input(2)?];
    let mut widths = [0; 3];
    for (width, &operand) in widths.iter_mut().zip(&operands) {
        let ty = call.ty(operand);
        *width = match *ty.shape {
            [_, _, width] => width,
            [_, own, _, features] if own == heads => heads * features,
            _ => return Err(malformed(format!("{ty} is no sequence with {heads} heads"))),
        };
    }
    let Some(biases) = call.shaped(3, &[widths.iter().sum()])? else { return Ok(operands) };
    for (operand, columns) in operands.iter_mut().zip(side_by_side(widths)) {
        // Keys and values that come split into heads are a cache, which has its bias already.
        if call.ty(*operand).rank() == 3 {
            let bias = steps::part(call.builder, biases, 0, columns)?;
            *operand = call.op("add", &[*operand, bias])?;
        }
    }
    Ok(operands)
}

/// The results are the attended values, the keys and the values with their past, and the scores.
pub(super) fn multi_head_attention(call: &mut Call) -> Checked<Value> {
    refuse_shared_cache(call, 8, "past_sequence_length")?;
    refuse_shared_cache(call, 9, "cache_indirection")?;
    let heads = heads(call)?;
    let [queries, keys, values] = biased_operands(call, heads)?;
    let past_keys = call.optional(6);
    let past_values = call.optional(7);
    if past_keys.is_some() != past_values.is_some() {
        return Err(malformed("it needs both past keys and past values, or neither"));
    }
    let keys = with_past(call, keys, past_keys, heads)?;
    let values = with_past(call, values, past_values, heads)?;
    // The concat has shown that the past has four axes.
    let past_length = past_keys.map_or(0, |past| call.ty(past).shape[2]);
    let mask = call.optional(4);
    let bias = call.optional(5);
    let operands = Operands { queries, keys, values, past_length, mask, bias };
    let attended = attend(call, &operands, heads)?;
    let mut results = vec![attended.output, keys, values];
    results.extend(attended.scores);
    Ok(call.together(results))
}

pub(super) fn rotary_embedding(call: &mut Call) -> Checked<Value> {
    refuse_flag(call, "is_packed_batching")?;
    if call.number("scale")?.is_some_and(|scale| scale.as_f64() != 1.0) {
        return Err(unsupported("a `scale` other than 1, which ONNX Runtime doesn't apply")
            .help("remove the attribute, and put any scale into the tables of cosines and sines"));
    }
    call.declared()
}
