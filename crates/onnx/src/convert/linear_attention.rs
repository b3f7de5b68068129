//! `LinearAttention`, unrolled.
//!
//! Its state is a matrix that maps keys to values. Each step decays the state, adds the outer
//! product of its key and its value, and reads the result with its query. With the delta rule, it
//! adds only a share of what the state doesn't recall already.
//!
//! Within a step, every operand has the axes `[batch, key heads, value heads of each, rows,
//! columns]`, so that shared heads broadcast.

use tuck_ir::{DType, Scalar, Type, Value};
use tuck_ops::Checked;

use crate::conversion::NodeConversion;
use crate::errors::malformed;
use crate::slices;

/// The node's inputs.
const QUERIES: usize = 0;
const KEYS: usize = 1;
const VALUES: usize = 2;
const PAST_STATE: usize = 3;
const DECAY: usize = 4;
const BETA: usize = 5;

const TIME_AXIS: usize = 1;

/// More heads than this are a damaged file, and could overflow the extents.
const MAX_HEADS: usize = 1 << 20;

/// The extents of one node.
#[derive(Clone, Copy)]
struct AttentionSizes {
    batch: usize,
    steps: usize,
    query_heads: usize,
    key_heads: usize,
    value_heads: usize,
    /// The features of one head of the queries or of the keys.
    key_size: usize,
    value_size: usize,
}

impl AttentionSizes {
    fn take(cx: &mut NodeConversion) -> Checked<Self> {
        let query_heads = head_count(cx, "q_num_heads")?;
        let key_heads = head_count(cx, "kv_num_heads")?;
        let value_heads = match head_count(cx, "v_num_heads")? {
            0 => key_heads,
            given => given,
        };
        let queries = cx.input_type(QUERIES)?;
        let values = cx.input_type(VALUES)?;
        if queries.rank() != 3 || values.rank() != 3 {
            return Err(malformed("its queries and values need three axes"));
        }
        // Several heads may share a key head, but those of the queries and the values can't both.
        let shares_keys = |heads: usize| heads > 0 && heads.is_multiple_of(key_heads);
        let fewest = query_heads.min(value_heads);
        if !shares_keys(query_heads) || !shares_keys(value_heads) || fewest != key_heads {
            return Err(malformed(
                "the keys' heads must divide those of either the queries or the values",
            ));
        }
        Ok(Self {
            batch: queries.shape[0],
            steps: queries.shape[TIME_AXIS],
            query_heads,
            key_heads,
            value_heads,
            key_size: queries.shape[2] / query_heads,
            value_size: values.shape[2] / value_heads,
        })
    }

    fn values_per_key(self) -> usize {
        self.value_heads / self.key_heads
    }

    /// Takes an input, with its last axis split into these four.
    fn split_input(
        self,
        cx: &mut NodeConversion,
        index: usize,
        axes: [usize; 4],
    ) -> Checked<Option<Value>> {
        let width = axes.into_iter().fold(1, usize::saturating_mul);
        let Some(input) = cx.shaped_input(index, &[self.batch, self.steps, width])? else {
            return Ok(None);
        };
        cx.reshape(input, &[&[self.batch, self.steps], &axes[..]].concat()).map(Some)
    }
}

fn head_count(cx: &mut NodeConversion, name: &str) -> Checked<usize> {
    match usize::try_from(cx.int(name)?.unwrap_or(0)) {
        Ok(count) if count <= MAX_HEADS => Ok(count),
        _ => Err(malformed(format!("`{name}` is out of range"))),
    }
}

fn check_update_rule(cx: &mut NodeConversion) -> Checked<()> {
    let rule = cx.text("update_rule")?;
    let rule = rule.as_deref().unwrap_or("gated_delta");
    if !matches!(rule, "linear" | "gated" | "delta" | "gated_delta") {
        return Err(malformed(format!("`update_rule` can't be {rule}")));
    }
    let uses_decay = matches!(rule, "gated" | "gated_delta");
    let uses_beta = matches!(rule, "delta" | "gated_delta");
    if uses_decay != cx.peek(DECAY).is_some() || uses_beta != cx.peek(BETA).is_some() {
        return Err(malformed(
            "`decay` and `beta` must be given just where `update_rule` uses them",
        ));
    }
    Ok(())
}

/// The operands of all the steps.
struct Sequences {
    sizes: AttentionSizes,
    queries: Value,
    keys: Value,
    values: Value,
    /// The logarithm of the share of the state that a step keeps.
    decay: Option<Value>,
    /// The rate of the delta rule.
    beta: Option<Value>,
}

/// What one step gives.
struct AttentionStep {
    state: Value,
    /// The state as the step's query reads it, before scaling.
    output: Value,
}

impl Sequences {
    fn take(cx: &mut NodeConversion, sizes: AttentionSizes) -> Checked<Self> {
        let AttentionSizes { query_heads, key_heads, value_heads, key_size, value_size, .. } =
            sizes;
        let repeats = sizes.values_per_key();
        let width = |index: usize| cx.peek_type(index)?.shape.last().copied();
        // A head has one decay, or one for each row of its state. All heads may share one rate.
        let decay_rows = if width(DECAY) == Some(value_heads) { 1 } else { key_size };
        let beta_axes = if width(BETA) == Some(1) { [1; 4] } else { [key_heads, repeats, 1, 1] };

        let decay = sizes.split_input(cx, DECAY, [key_heads, repeats, decay_rows, 1])?;
        let beta = sizes.split_input(cx, BETA, beta_axes)?;
        let query_axes = [key_heads, 1, query_heads / key_heads, key_size];
        let queries = sizes.split_input(cx, QUERIES, query_axes)?;
        let keys = sizes.split_input(cx, KEYS, [key_heads, 1, 1, key_size])?;
        let values = sizes.split_input(cx, VALUES, [key_heads, repeats, 1, value_size])?;
        let (Some(queries), Some(keys), Some(values)) = (queries, keys, values) else {
            return Err(malformed("its keys are left out"));
        };
        Ok(Self { sizes, queries, keys, values, decay, beta })
    }

    fn step(
        &self,
        cx: &mut NodeConversion,
        step: usize,
        mut state: Value,
    ) -> Checked<AttentionStep> {
        let query = at_step(cx, self.queries, step)?;
        let key = at_step(cx, self.keys, step)?;
        let mut value = at_step(cx, self.values, step)?;
        if let Some(decay) = self.decay {
            let decay = at_step(cx, decay, step)?;
            let kept_share = cx.op("exp", &[decay])?;
            state = cx.op("mul", &[state, kept_share])?;
        }
        if let Some(beta) = self.beta {
            let rate = at_step(cx, beta, step)?;
            let recalled = cx.op("matmul", &[key, state])?;
            let error = cx.op("sub", &[value, recalled])?;
            value = cx.op("mul", &[error, rate])?;
        }
        let AttentionSizes { batch, key_heads, key_size, .. } = self.sizes;
        let key_column = cx.reshape(key, &[batch, key_heads, 1, key_size, 1])?;
        let outer_product = cx.op("mul", &[key_column, value])?;
        let state = cx.op("add", &[state, outer_product])?;
        let output = cx.op("matmul", &[query, state])?;
        Ok(AttentionStep { state, output })
    }
}

/// One step of a sequence, as f32.
fn at_step(cx: &mut NodeConversion, sequence: Value, step: usize) -> Checked<Value> {
    let picked = slices::pick(cx.builder, sequence, TIME_AXIS, step)?;
    cx.cast(picked, DType::F32)
}

fn reshape_and_cast(cx: &mut NodeConversion, x: Value, ty: &Type) -> Checked<Value> {
    let x = cx.reshape(x, &ty.shape)?;
    cx.cast(x, ty.dtype)
}

/// The outputs are the attended values, the last state, and the state after each step.
pub(super) fn linear_attention(cx: &mut NodeConversion) -> Checked<Value> {
    cx.require_static_shapes()?;
    // This is a hint for kernels.
    cx.ignore(&["chunk_size"]);
    let sizes = AttentionSizes::take(cx)?;
    let AttentionSizes { batch, query_heads, key_heads, value_heads, key_size, value_size, .. } =
        sizes;
    check_update_rule(cx)?;
    // A scale of 0 asks for the default.
    let scale = cx.number("scale")?.filter(|scale| scale.as_f64() != 0.0);
    let scale = scale.unwrap_or(Scalar::Float((key_size as f64).sqrt().recip()));
    let query_type = cx.input_type(QUERIES)?;
    let output_type = query_type.with_shape([batch, query_heads.max(value_heads) * value_size]);
    let sequences = Sequences::take(cx, sizes)?;

    let state_shape = [batch, value_heads, key_size, value_size];
    let past = match cx.shaped_input(PAST_STATE, &state_shape)? {
        Some(past) => past,
        None => slices::zeros(cx.builder, &Type::new(query_type.dtype, state_shape))?,
    };
    let state_type = cx.ty(past);
    let working_shape = [batch, key_heads, sizes.values_per_key(), key_size, value_size];
    let mut state = reshape_and_cast(cx, past, &Type::new(DType::F32, working_shape))?;

    slices::check_unrollable(sizes.steps)?;
    let mut outputs = Vec::new();
    let mut states = Vec::new();
    for step in 0..sizes.steps {
        let next = sequences.step(cx, step, state)?;
        state = next.state;
        let scaled = cx.op_by_number("mul", next.output, scale)?;
        outputs.push(reshape_and_cast(cx, scaled, &output_type)?);
        states.push(reshape_and_cast(cx, state, &state_type)?);
    }
    let last_state = states.last().copied().unwrap_or(past);
    let outputs = slices::stack(cx.builder, &outputs, &output_type, TIME_AXIS)?;
    let states = slices::stack(cx.builder, &states, &state_type, TIME_AXIS)?;
    Ok(cx.with_all_outputs(vec![outputs, last_state, states]))
}
