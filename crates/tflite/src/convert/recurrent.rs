//! The layers of floats that keep state in variable tensors.

use tuck_ir::{Limit, Value};
use tuck_ops::Checked;

use crate::conversion::OpConversion;
use crate::errors::{malformed, unsupported};

/// The gates of an LSTM, in the order of each group of its inputs.
#[derive(Clone, Copy)]
enum Gate {
    Input,
    Forget,
    Cell,
    Output,
}

// The first input of each group.
const INPUT_WEIGHTS: usize = 1;
const RECURRENT_WEIGHTS: usize = 5;
const BIASES: usize = 12;

const HIDDEN_STATE: usize = 18;
const CELL_STATE: usize = 19;

/// `UNIDIRECTIONAL_SEQUENCE_LSTM`, with its steps unrolled.
pub(super) fn lstm(c: &mut OpConversion) -> Checked<Value> {
    check_plain_lstm(c)?;
    let x = c.input_of_rank(0, 3)?;
    let (time_axis, batch_axis) = if c.flag("time_major")? { (0, 1) } else { (1, 0) };
    let steps = x.ty.shape[time_axis];
    let batch = x.ty.shape[batch_axis];
    Limit::UNROLLED_STEPS.check(steps, "the sequence")?;
    let units = c.input_of_rank(RECURRENT_WEIGHTS + Gate::Output as usize, 2)?.ty.shape[0];
    let mut step_shape = [batch, batch, units];
    step_shape[time_axis] = 1;
    let cell_clip = f64::from(c.float("cell_clip")?);

    let mut hidden = c.reshape(c.input(HIDDEN_STATE)?.value, &[batch, units])?;
    let mut cell = c.reshape(c.input(CELL_STATE)?.value, &[batch, units])?;
    let mut results = Vec::new();
    for step in 0..steps {
        let features = c.slice(x.value, time_axis, step, step + 1)?;
        let features = c.reshape(features, &[batch, x.ty.shape[2]])?;

        let forget = gate(c, Gate::Forget, features, hidden)?;
        let kept = c.op("mul", &[forget, cell])?;
        let admit = gate(c, Gate::Input, features, hidden)?;
        let candidate = gate(c, Gate::Cell, features, hidden)?;
        let added = c.op("mul", &[admit, candidate])?;
        cell = c.op("add", &[kept, added])?;
        if cell_clip > 0.0 {
            cell = c.clip(cell, -cell_clip, cell_clip)?;
        }
        let show = gate(c, Gate::Output, features, hidden)?;
        let squashed = c.op("tanh", &[cell])?;
        hidden = c.op("mul", &[show, squashed])?;
        results.push(c.reshape(hidden, &step_shape)?);
    }
    c.update_variable(HIDDEN_STATE, hidden)?;
    c.update_variable(CELL_STATE, cell)?;
    c.concat(&results, time_axis)
}

/// Refuses the kinds of LSTM that TensorFlow Lite Micro doesn't run either.
pub(super) fn check_plain_lstm(c: &OpConversion) -> Checked<()> {
    let extras = [(9..12, "peepholes"), (16..18, "a projection"), (20..24, "layer normalization")];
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
        Gate::Cell => c.activate(sum),
        _ => c.op("sigmoid", &[sum]),
    }
}

/// Rows times weights of `[results, features]`, plus a third operand if there is one.
fn dense(c: &mut OpConversion, operands: &[Value]) -> Checked<Value> {
    c.builder.call("gemm", operands, [("trans_b", true.into())])
}

/// `SVDF`. Each filter reduces the features to one number, remembers its last few, and weighs
/// those over time. A unit is the sum of `rank` filters.
pub(super) fn svdf(c: &mut OpConversion) -> Checked<Value> {
    const MEMORY: usize = 4;

    let x = c.input_of_rank(0, 2)?;
    let feature_weights = c.input_of_rank(1, 2)?;
    let time_weights = c.input_of_rank(2, 2)?;
    let batch = x.ty.shape[0];
    let filters = time_weights.ty.shape[0];
    let length = time_weights.ty.shape[1];
    let rank = c.size("rank")?;
    if !filters.is_multiple_of(rank) {
        return Err(malformed(format!("its {filters} filters don't form groups of {rank}")));
    }

    let newest = dense(c, &[x.value, feature_weights.value])?;
    let newest = c.reshape(newest, &[batch, filters, 1])?;
    let memory = c.reshape(c.input(MEMORY)?.value, &[batch, filters, length])?;
    let earlier = c.slice(memory, 2, 1, length)?;
    let memory = c.concat(&[earlier, newest], 2)?;
    c.update_variable(MEMORY, memory)?;

    let units = filters / rank;
    let memory = c.reshape(memory, &[batch, units, rank * length])?;
    let time_weights = c.reshape(time_weights.value, &[units, rank * length])?;
    let weighed = c.op("mul", &[memory, time_weights])?;
    let sums = c.op_with("reduce_sum", weighed, "axes", vec![2])?;
    let mut y = c.reshape(sums, &[batch, units])?;
    if let Some(bias) = c.optional_input(3) {
        y = c.op("add", &[y, bias.value])?;
    }
    c.activate(y)
}
