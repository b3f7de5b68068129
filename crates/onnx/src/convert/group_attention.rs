//! ONNX Runtime's `GroupQueryAttention`: a causal attention with its own cache and rotation.
//!
//! The node is told how long each sample is so far, and writes the sample's new keys and values at
//! that place in the cache. The cache either grows by the new steps, or has a fixed size with room
//! for them. In both cases the write can be made in place.

use tuck_ir::{Attr, DType, Extent, Scalar, Value};
use tuck_ops::Checked;

use super::attention::POSITION_AXIS;
use crate::conversion::NodeConversion;
use crate::errors::{malformed, unsupported};
use crate::slices;

/// The node's inputs.
const QUERIES: usize = 0;
const KEYS: usize = 1;
const VALUES: usize = 2;
const PAST_KEYS: usize = 3;
const PAST_VALUES: usize = 4;
const LAST_POSITIONS: usize = 5;
const TOTAL_LENGTH: usize = 6;
const COSINES: usize = 7;
const SINES: usize = 8;
const POSITIONS: usize = 9;
const SCORE_BIAS: usize = 10;

#[derive(Clone, Copy)]
struct HeadCounts {
    queries: usize,
    keys: usize,
}

/// Where the new steps go.
struct Placement {
    /// The first new position of each sample, as i64.
    starts: Value,
    steps: Extent,
    /// The length of the longest sample, with its new steps.
    total: Extent,
}

/// The outputs are the attended values, and the keys and the values with their past.
pub(super) fn group_query_attention(cx: &mut NodeConversion) -> Checked<Value> {
    for name in ["smooth_softmax", "qk_output"] {
        // Exporters write -1 or 0 for a feature that is off.
        if cx.int(name)?.is_some_and(|setting| setting > 0) {
            return Err(unsupported(format_args!("`{name}`")));
        }
    }
    let heads =
        HeadCounts { queries: head_count(cx, "num_heads")?, keys: head_count(cx, "kv_num_heads")? };
    let [mut queries, mut keys, values] = new_operands(cx, heads)?;
    let placement = Placement::take(cx, queries)?;

    let is_interleaved = cx.flag("rotary_interleaved")?;
    if cx.flag("do_rotary")? {
        let rotation = Rotation::take(cx, &placement, queries, is_interleaved)?;
        queries = rotation.apply(cx, queries, heads.queries)?;
        keys = rotation.apply(cx, keys, heads.keys)?;
    }
    for unused in [COSINES, SINES, POSITIONS] {
        cx.ignore_input(unused);
    }

    if cx.peek(PAST_KEYS).is_some() != cx.peek(PAST_VALUES).is_some() {
        return Err(malformed("it needs both past keys and past values, or neither"));
    }
    let keys = placement.with_past(cx, keys, PAST_KEYS, heads.keys)?;
    let values = placement.with_past(cx, values, PAST_VALUES, heads.keys)?;

    // An op can lack only its last operands, so a mask that hides nothing stands for no bias.
    let mask = match cx.optional_input(SCORE_BIAS) {
        Some(bias) => bias,
        None => cx.scalar(DType::Bool, Scalar::Bool(true))?,
    };
    let lengths = cx.op("ort_lengths_with_steps", &[placement.starts, queries])?;
    let attributes = attention_attributes(cx, heads)?;
    let output =
        cx.builder.call("attention", &[queries, keys, values, mask, lengths], attributes)?;
    Ok(cx.with_all_outputs(vec![output, keys, values]))
}

fn head_count(cx: &mut NodeConversion, name: &str) -> Checked<usize> {
    let heads = cx.int(name)?.and_then(|heads| u32::try_from(heads).ok());
    let heads = heads.filter(|&heads| heads > 0).map(|heads| heads as usize);
    heads.ok_or_else(|| malformed(format!("it needs a positive `{name}`")))
}

fn attention_attributes(
    cx: &mut NodeConversion,
    heads: HeadCounts,
) -> Checked<Vec<(&'static str, Attr)>> {
    let mut attributes = vec![("q_num_heads", heads.queries.into()), ("is_causal", true.into())];
    // For both of these, 0 asks for the default.
    for name in ["scale", "softcap"] {
        if let Some(number) = cx.number(name)?.filter(|number| number.as_f64() != 0.0) {
            attributes.push((name, number.into()));
        }
    }
    // The node's window counts the query's own position.
    match cx.int("local_window_size")? {
        Some(0) => {
            return Err(unsupported("a `local_window_size` of 0, which hides every key")
                .help("give -1 for no window"));
        }
        Some(window @ 1..) => attributes.push(("left_window_size", (window - 1).into())),
        _ => {}
    }
    Ok(attributes)
}

/// The queries, keys and values of the new steps, each `[batch, steps, heads * features]`. The first
/// input may have all three, side by side.
fn new_operands(cx: &mut NodeConversion, heads: HeadCounts) -> Checked<[Value; 3]> {
    let first = cx.input(QUERIES)?;
    let ty = cx.ty(first);
    let [_, _, width] = *ty.shape else {
        return Err(malformed(format!("its queries are {ty}, but need three axes")));
    };
    if cx.peek(KEYS).is_some() {
        return Ok([first, cx.input(KEYS)?, cx.input(VALUES)?]);
    }

    let all_heads = heads.queries + 2 * heads.keys;
    if !width.is_multiple_of(all_heads) {
        return Err(malformed(format!("its packed operands are {ty}, but need {all_heads} heads")));
    }
    let features = width / all_heads;
    let keys_start = heads.queries * features;
    let values_start = keys_start + heads.keys * features;
    Ok([
        slices::slice(cx.builder, first, 2, 0..keys_start)?,
        slices::slice(cx.builder, first, 2, keys_start..values_start)?,
        slices::slice(cx.builder, first, 2, values_start..width)?,
    ])
}

impl Placement {
    fn take(cx: &mut NodeConversion, queries: Value) -> Checked<Self> {
        let last_positions = cx.input(LAST_POSITIONS)?;
        let starts = cx.op("ort_first_new_positions", &[last_positions, queries])?;
        let total = cx.extents(TOTAL_LENGTH, "total_sequence_length").map_err(|error| {
            error.help(
                "compute it from the shape of the attention mask, as ONNX Runtime's own exports \
                 do, or for a cache of a fixed size, give it that size with `--fix`",
            )
        });
        let total = total?.unwrap_or_default();
        let [total] = &total[..] else {
            return Err(malformed("`total_sequence_length` is not one integer"));
        };
        Ok(Self { starts, steps: cx.ty(queries).extent(1), total: total.clone() })
    }

    /// The keys or the values, split into heads and written into their past.
    fn with_past(
        &self,
        cx: &mut NodeConversion,
        new: Value,
        past_index: usize,
        heads: usize,
    ) -> Checked<Value> {
        let Self { starts, steps, total } = self;
        let new = cx.op_with("split_heads", new, "heads", heads)?;
        let past = cx.optional_input(past_index);
        let past_length = match past.map(|past| cx.ty(past)) {
            None => Extent::default(),
            Some(ty) if ty.rank() == 4 => ty.extent(POSITION_AXIS),
            Some(ty) => return Err(malformed(format!("its past is {ty}, but needs four axes"))),
        };

        let grows = &past_length + steps == *total;
        let cache = match past {
            None if grows => return Ok(new),
            Some(past) if grows => cx.concat(&[past, new], POSITION_AXIS)?,
            Some(past) if total.is_at_most(&past_length) => past,
            _ => {
                let lengths = format!(
                    "a `total_sequence_length` of `{total}`, with a past of `{past_length}` and \
                     `{steps}` new steps"
                );
                return Err(unsupported(lengths).help(
                    "set the dimensions so that the total is the sum of those two, or is at most \
                     the past's length",
                ));
            }
        };
        // Even a cache that grows needs this, since a sample may be shorter than the longest.
        cx.op("tensor_scatter", &[cache, new, *starts])
    }
}

/// The rotation of the queries and the new keys.
struct Rotation {
    positions: Value,
    cosines: Value,
    sines: Value,
    is_interleaved: bool,
}

impl Rotation {
    fn take(
        cx: &mut NodeConversion,
        placement: &Placement,
        queries: Value,
        is_interleaved: bool,
    ) -> Checked<Self> {
        let positions = match cx.optional_input(POSITIONS) {
            Some(given) => cx.op("ort_given_positions", &[given, placement.starts, queries])?,
            None => cx.op("ort_new_positions", &[placement.starts, queries])?,
        };
        Ok(Self { positions, cosines: cx.input(COSINES)?, sines: cx.input(SINES)?, is_interleaved })
    }

    fn apply(&self, cx: &mut NodeConversion, x: Value, heads: usize) -> Checked<Value> {
        let pairs = cx.ty(self.cosines).shape.last().copied().unwrap_or(0);
        let attributes = [
            ("interleaved", Attr::from(self.is_interleaved)),
            ("num_heads", heads.into()),
            ("rotary_embedding_dim", (2 * pairs).into()),
        ];
        let operands = [x, self.positions, self.cosines, self.sines];
        cx.builder.call("ort_rotary_embedding", &operands, attributes)
    }
}
