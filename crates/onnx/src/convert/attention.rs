//! The standard's `Attention`. The op `attention` does the arithmetic, and this adds the cache of
//! keys and values round it.

use tuck_ir::{DType, Scalar, Value};
use tuck_ops::Checked;

use crate::conversion::NodeConversion;
use crate::errors::malformed;

/// The node's inputs.
const QUERIES: usize = 0;
const KEYS: usize = 1;
const VALUES: usize = 2;
const MASK: usize = 3;
const PAST_KEYS: usize = 4;
const PAST_VALUES: usize = 5;
const KEY_LENGTHS: usize = 6;

/// The axis along which a cache of `[batch, heads, positions, features]` grows.
pub(super) const POSITION_AXIS: usize = 2;

/// The outputs are the result, the keys and the values with their past, and the scores.
pub(super) fn attention(cx: &mut NodeConversion) -> Checked<Value> {
    let needs_f64 = cx.dtype("softmax_precision")? == Some(DType::F64);
    let past_type = cx.peek_type(PAST_KEYS).filter(|ty| ty.rank() > POSITION_AXIS);
    let past_length = past_type.map(|ty| ty.extent(POSITION_AXIS));
    let lacks_one_past = cx.peek(PAST_KEYS).is_some() != cx.peek(PAST_VALUES).is_some();
    if lacks_one_past || (past_length.is_some() && cx.peek(KEY_LENGTHS).is_some()) {
        return Err(malformed(
            "it needs both past keys and past values or neither, and not with `nonpad_kv_seqlen`",
        ));
    }
    let heads = cx.int("kv_num_heads")?.unwrap_or(0);
    let keys = with_past(cx, KEYS, PAST_KEYS, heads)?;
    let values = with_past(cx, VALUES, PAST_VALUES, heads)?;
    let queries = cx.input(QUERIES)?;
    let dtype = cx.ty(queries).dtype;

    let mut operands = vec![queries, keys, values];
    if needs_f64 {
        for operand in &mut operands {
            *operand = cx.cast(*operand, DType::F64)?;
        }
    }
    let mask = cx.optional_input(MASK);
    operands.extend(mask);
    if let Some(lengths) = cx.optional_input(KEY_LENGTHS) {
        // An op can lack only its last operands, so a mask that hides nothing fills the gap.
        if mask.is_none() {
            operands.push(cx.scalar(DType::Bool, Scalar::Bool(true))?);
        }
        operands.push(lengths);
    }

    let position = cx.output_position();
    cx.set("past_length", past_length.unwrap_or_default());
    // The op has just two results, which are the node's first output and its last.
    cx.set("result", position.saturating_sub(2));
    // It is added for every output, since that is what takes and checks the attributes.
    let attended = cx.emit_on("attention", &operands)?;
    match position {
        1 => Ok(keys),
        2 => Ok(values),
        _ => cx.cast(attended, dtype),
    }
}

/// The keys or the values, split into heads and put after their past.
fn with_past(
    cx: &mut NodeConversion,
    index: usize,
    past_index: usize,
    heads: i64,
) -> Checked<Value> {
    let mut new = cx.input(index)?;
    if cx.ty(new).rank() != 4 {
        new = cx.op_with("split_heads", new, "heads", heads)?;
    }
    match cx.optional_input(past_index) {
        Some(past) => cx.concat(&[past, new], POSITION_AXIS),
        None => Ok(new),
    }
}
