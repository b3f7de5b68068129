//! The layers that keep state in variable tensors: their structure, and their arithmetic in floats.

use std::ops::Range;

use tuck_ir::{Limit, Value};
use tuck_ops::Checked;

use crate::conversion::{Activation, OpConversion};
use crate::errors::{malformed, unsupported};

/// The gates of an LSTM, in the order of each group of its inputs.
#[derive(Clone, Copy)]
pub(super) enum Gate {
    Input,
    Forget,
    Cell,
    Output,
}

// The inputs of an LSTM. Each of these three is the first of a group, which has one for each gate.
pub(super) const INPUT_WEIGHTS: usize = 1;
pub(super) const RECURRENT_WEIGHTS: usize = 5;
pub(super) const BIASES: usize = 12;

const PEEPHOLES: Range<usize> = 9..12;
const PROJECTION: Range<usize> = 16..18;
pub(super) const HIDDEN_STATE: usize = 18;
pub(super) const CELL_STATE: usize = 19;
const LAYER_NORMS: Range<usize> = 20..24;

// The inputs of an SVDF.
pub(super) const SVDF_FEATURE_WEIGHTS: usize = 1;
pub(super) const SVDF_TIME_WEIGHTS: usize = 2;
pub(super) const SVDF_BIAS: usize = 3;
pub(super) const SVDF_MEMORY: usize = 4;

/// What one step of an LSTM hands to the next. Each is `[batch, units]`.
#[derive(Clone, Copy)]
pub(super) struct LstmState {
    pub hidden: Value,
    pub cell: Value,
}

/// `UNIDIRECTIONAL_SEQUENCE_LSTM`.
pub(super) fn lstm(c: &mut OpConversion) -> Checked<Value> {
    check_plain_lstm(c)?;
    let cell_clip = f64::from(c.float("cell_clip")?);
    unroll_lstm(c, |c, features, LstmState { hidden, cell }| {
        let forget = gate(c, Gate::Forget, features, hidden)?;
        let kept = c.op("mul", &[forget, cell])?;
        let admit = gate(c, Gate::Input, features, hidden)?;
        let candidate = gate(c, Gate::Cell, features, hidden)?;
        let added = c.op("mul", &[admit, candidate])?;
        let mut cell = c.op("add", &[kept, added])?;
        if cell_clip > 0.0 {
            cell = c.clip(cell, -cell_clip, cell_clip)?;
        }
        let show = gate(c, Gate::Output, features, hidden)?;
        let squashed = c.op("tanh", &[cell])?;
        Ok(LstmState { hidden: c.op("mul", &[show, squashed])?, cell })
    })
}

/// The output of an LSTM, with its steps unrolled. `advance` takes the features of one step.
pub(super) fn unroll_lstm(
    c: &mut OpConversion,
    advance: impl Fn(&mut OpConversion, Value, LstmState) -> Checked<LstmState>,
) -> Checked<Value> {
    let x = c.input_of_rank(0, 3)?;
    let (time_axis, batch_axis) = if c.flag("time_major")? { (0, 1) } else { (1, 0) };
    let steps = x.ty.shape[time_axis];
    let batch = x.ty.shape[batch_axis];
    Limit::UNROLLED_STEPS.check(steps, "the sequence")?;
    let units = c.input_of_rank(RECURRENT_WEIGHTS + Gate::Output as usize, 2)?.ty.shape[0];
    let step_shape = if time_axis == 0 { [1, batch, units] } else { [batch, 1, units] };

    let mut state = LstmState {
        hidden: c.reshape(c.input(HIDDEN_STATE)?.value, &[batch, units])?,
        cell: c.reshape(c.input(CELL_STATE)?.value, &[batch, units])?,
    };
    let mut results = Vec::new();
    for step in 0..steps {
        let features = c.slice(x.value, time_axis, step..step + 1)?;
        let features = c.reshape(features, &[batch, x.ty.shape[2]])?;
        state = advance(c, features, state)?;
        results.push(c.reshape(state.hidden, &step_shape)?);
    }
    c.update_variable(HIDDEN_STATE, state.hidden)?;
    c.update_variable(CELL_STATE, state.cell)?;
    c.concat(&results, time_axis)
}

/// Refuses the kinds of LSTM that TensorFlow Lite Micro doesn't run either.
pub(super) fn check_plain_lstm(c: &OpConversion) -> Checked<()> {
    let extras = [
        (PEEPHOLES, "peepholes"),
        (PROJECTION, "a projection"),
        (LAYER_NORMS, "layer normalization"),
    ];
    for (mut inputs, extra) in extras {
        if inputs.any(|index| c.optional_input(index).is_some()) {
            return Err(unsupported(format_args!("an LSTM with {extra}")));
        }
    }
    if c.optional_input(INPUT_WEIGHTS + Gate::Input as usize).is_none() {
        return Err(unsupported("an LSTM with no input gate"));
    }
    if c.flag("diagonal_recurrent_tensors")? {
        return Err(unsupported("an LSTM with diagonal recurrent weights"));
    }
    Ok(())
}

fn gate(c: &mut OpConversion, gate: Gate, features: Value, hidden: Value) -> Checked<Value> {
    let input = |group: usize| c.input(group + gate as usize).map(|input| input.value);
    let input_weights = input(INPUT_WEIGHTS)?;
    let recurrent_weights = input(RECURRENT_WEIGHTS)?;
    let bias = input(BIASES)?;
    let of_features = dense(c, &[features, input_weights, bias])?;
    let sum = dense(c, &[hidden, recurrent_weights, of_features])?;
    match gate {
        Gate::Cell => activate(c, sum),
        _ => c.op("sigmoid", &[sum]),
    }
}

/// These layers may have a `tanh` as their activation, which others may not.
fn activate(c: &mut OpConversion, x: Value) -> Checked<Value> {
    if c.activation()? == Activation::Tanh { c.op("tanh", &[x]) } else { c.activate(x) }
}

/// Rows times weights of `[results, features]`, plus a third operand if there is one.
fn dense(c: &mut OpConversion, operands: &[Value]) -> Checked<Value> {
    c.builder.call("gemm", operands, [("trans_b", true.into())])
}

/// `SVDF`. Each filter reduces the features to one number, remembers its last few, and weighs
/// those over time. A unit is the sum of `rank` filters.
pub(super) fn svdf(c: &mut OpConversion) -> Checked<Value> {
    let x = c.input_of_rank(0, 2)?;
    let feature_weights = c.input_of_rank(SVDF_FEATURE_WEIGHTS, 2)?;
    let newest = dense(c, &[x.value, feature_weights.value])?;
    let SvdfTerms { remembered, weights, units } = remember(c, newest)?;

    let weighed = c.op("mul", &[remembered, weights])?;
    let sums = c.op_with("reduce_sum", weighed, "axes", vec![2])?;
    let mut y = c.reshape(sums, &[x.ty.shape[0], units])?;
    if let Some(bias) = c.optional_input(SVDF_BIAS) {
        y = c.op("add", &[y, bias.value])?;
    }
    activate(c, y)
}

/// What the units of an SVDF sum.
pub(super) struct SvdfTerms {
    /// Its axes are `[batch, units, terms]`.
    pub remembered: Value,
    /// Its axes are `[units, terms]`.
    pub weights: Value,
    pub units: usize,
}

/// Moves the newest number of each filter into an SVDF's memory, in place of the oldest.
pub(super) fn remember(c: &mut OpConversion, newest: Value) -> Checked<SvdfTerms> {
    let batch = c.ty(newest).shape[0];
    let time_weights = c.input_of_rank(SVDF_TIME_WEIGHTS, 2)?;
    let filters = time_weights.ty.shape[0];
    let length = time_weights.ty.shape[1];
    let rank = c.size("rank")?;
    if !filters.is_multiple_of(rank) {
        return Err(malformed(format!("its {filters} filters don't form groups of {rank}")));
    }

    let newest = c.reshape(newest, &[batch, filters, 1])?;
    let memory = c.reshape(c.input(SVDF_MEMORY)?.value, &[batch, filters, length])?;
    let earlier = c.slice(memory, 2, 1..length)?;
    let memory = c.concat(&[earlier, newest], 2)?;
    c.update_variable(SVDF_MEMORY, memory)?;

    let units = filters / rank;
    Ok(SvdfTerms {
        remembered: c.reshape(memory, &[batch, units, rank * length])?,
        weights: c.reshape(time_weights.value, &[units, rank * length])?,
        units,
    })
}
