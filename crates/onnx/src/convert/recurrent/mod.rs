//! Recurrent layers, unrolled: `RNN`, `GRU` and `LSTM`.
//!
//! Each step multiplies its own input, so no gate is held for the whole sequence. The gates and the
//! state of an f16 layer are f32.
//!
//! A sequence of a bounded length is padded to its bound. Every step then runs, and those beyond
//! the run's length leave the state as it is.

mod activation;
mod cell;
mod gate;

use tuck_ir::{DType, Extent, Scalar, Type, Value};
use tuck_ops::Checked;

use self::activation::GateActivation;
pub(super) use self::cell::CellKind;
use self::cell::{CellOptions, RecurrentCell};
use self::gate::{CellQuantization, CellWeights, GATES_WITH_PEEPHOLES, Gate};
use super::quantized::{QuantizedValue, ScaleAndZero};
use crate::conversion::NodeConversion;
use crate::errors::malformed;
use crate::slices;

/// The node's inputs.
const SEQUENCE: usize = 0;
const INPUT_WEIGHTS: usize = 1;
const RECURRENCE_WEIGHTS: usize = 2;
const BIASES: usize = 3;
const LENGTHS: usize = 4;
const INITIAL_HIDDEN: usize = 5;
const INITIAL_CELL: usize = 6;
const PEEPHOLES: usize = 7;

/// The outputs are the hidden state of every step, then the last hidden state, and for an LSTM the
/// last cell state.
pub(super) fn unroll(cx: &mut NodeConversion, kind: CellKind) -> Checked<Value> {
    RecurrentLayer::take(cx, kind, None)?.unroll(cx)
}

/// ONNX Runtime's `DynamicQuantizeLSTM`, whose weights are integers.
pub(super) fn quantized_lstm(cx: &mut NodeConversion) -> Checked<Value> {
    let input_weights = take_weight_encoding(cx, INPUT_WEIGHTS, 8)?;
    let recurrence_weights = take_weight_encoding(cx, RECURRENCE_WEIGHTS, 10)?;
    // The layer takes the sequence again.
    let sequence = cx.input(SEQUENCE)?;
    cx.put_input(SEQUENCE, sequence);
    let input = ScaleAndZero::spanning(cx, sequence)?;
    let quantization = CellQuantization { input, input_weights, recurrence_weights };
    RecurrentLayer::take(cx, CellKind::Lstm, Some(quantization))?.unroll(cx)
}

/// Takes the scale and the zero point of the weights at `index`, and transposes those weights to
/// the order that `LSTM` has.
fn take_weight_encoding(
    cx: &mut NodeConversion,
    index: usize,
    scale_index: usize,
) -> Checked<ScaleAndZero> {
    let weights = cx.input(index)?;
    let encoding = QuantizedValue::take(cx, weights, scale_index, scale_index + 1)?.encoding;
    let transposed = cx.transpose(weights, &[0, 2, 1])?;
    cx.put_input(index, transposed);
    let directions = cx.ty(weights).shape[0];
    encoding.map(|value| match cx.ty(value) {
        ty if ty.shape.first() == Some(&directions) => Ok(value),
        ty => Err(malformed(format!(
            "a scale or zero point is {ty}, but needs a first axis of {directions} directions"
        ))),
    })
}

#[derive(Clone, Copy, PartialEq)]
enum TimeDirection {
    Forward,
    Reverse,
}

fn take_directions(cx: &mut NodeConversion) -> Checked<&'static [TimeDirection]> {
    match cx.text("direction")?.as_deref() {
        None | Some("forward") => Ok(&[TimeDirection::Forward]),
        Some("reverse") => Ok(&[TimeDirection::Reverse]),
        Some("bidirectional") => Ok(&[TimeDirection::Forward, TimeDirection::Reverse]),
        Some(other) => Err(malformed(format!("`direction` can't be {other}"))),
    }
}

/// A node's inputs and attributes, checked against each other.
struct RecurrentLayer {
    kind: CellKind,
    directions: &'static [TimeDirection],
    sequence: Value,
    /// The sequence's axis of time, which is also a state's axis of direction. It is 0, or 1 if the
    /// batch comes first.
    time_axis: usize,
    /// The number of steps at the bound.
    steps: usize,
    /// The number of steps in a run, if that is bounded.
    bounded_steps: Option<Extent>,
    hidden_size: usize,
    /// `[batch, hidden]`: the type of one direction's state.
    state_type: Type,
    weights: CellWeights,
    quantization: Option<CellQuantization>,
    /// `[batch, 1]`: how many steps each sample has, unless they all have every step.
    lengths: Option<Value>,
    /// Each part of the state before the first step. One that is left out is zeros.
    initial_state: Vec<Option<Value>>,
    activations: Vec<GateActivation>,
    options: CellOptions,
}

/// What one direction of a layer gives.
struct DirectionOutputs {
    /// The hidden state of every step.
    sequence: Value,
    final_state: Vec<Value>,
}

impl RecurrentLayer {
    fn take(
        cx: &mut NodeConversion,
        kind: CellKind,
        quantization: Option<CellQuantization>,
    ) -> Checked<Self> {
        let directions = take_directions(cx)?;
        let is_batch_first = cx.flag("layout")?;
        let time_axis = usize::from(is_batch_first);
        let sequence = cx.input(SEQUENCE)?;
        let ty = cx.ty(sequence);
        let recurrence = cx.input_type(RECURRENCE_WEIGHTS)?;
        if ty.rank() != 3 || recurrence.rank() != 3 {
            return Err(malformed("its input and its weights need three axes"));
        }
        let hidden_size = recurrence.shape[2];
        if cx.int("hidden_size")?.is_some_and(|size| size != hidden_size as i64) {
            let message = format!("`hidden_size` is not that of the weights, {recurrence}");
            return Err(malformed(message));
        }
        let steps = ty.shape[time_axis];
        let batch = ty.extent(1 - time_axis);
        slices::check_unrollable(steps)?;

        let weights = take_weights(cx, kind, directions.len(), ty.shape[2], hidden_size)?;
        let lengths = cx.input_of_extents(LENGTHS, std::slice::from_ref(&batch))?;
        let column = [batch.clone(), 1_usize.into()];
        let lengths = lengths.map(|lengths| cx.reshape_to(lengths, &column)).transpose()?;
        let mut state_shape = [directions.len().into(), batch.clone(), hidden_size.into()];
        state_shape.swap(0, time_axis);
        let mut initial_state = vec![cx.input_of_extents(INITIAL_HIDDEN, &state_shape)?];
        if kind == CellKind::Lstm {
            initial_state.push(cx.input_of_extents(INITIAL_CELL, &state_shape)?);
        }
        // This only says whether the first output may be left out.
        cx.ignore(&["output_sequence"]);
        Ok(Self {
            kind,
            directions,
            sequence: padded_to_bound(cx, sequence, time_axis)?,
            time_axis,
            steps,
            bounded_steps: ty.bounded(time_axis).cloned(),
            hidden_size,
            state_type: Type::of_extents(ty.dtype, [batch, hidden_size.into()]),
            weights,
            quantization,
            lengths,
            initial_state,
            activations: GateActivation::take_all(
                cx,
                kind.default_activations(),
                directions.len(),
            )?,
            options: CellOptions::take(cx, kind)?,
        })
    }

    fn unroll(&self, cx: &mut NodeConversion) -> Checked<Value> {
        let zeros = slices::zeros(cx.builder, &self.state_type)?;
        let lengths = self.lengths_in_run(cx)?;
        let mut by_direction = Vec::new();
        for direction in 0..self.directions.len() {
            by_direction.push(self.unroll_direction(cx, direction, zeros, lengths)?);
        }

        let sequences: Vec<Value> = by_direction.iter().map(|it| it.sequence).collect();
        let sequence_type = cx.ty(sequences[0]);
        let mut stacked =
            slices::stack(cx.builder, &sequences, &sequence_type, self.time_axis + 1)?;
        if let Some(steps) = &self.bounded_steps {
            let bounds = [
                ("starts", vec![0].into()),
                ("ends", vec![steps.clone()].into()),
                ("axes", vec![self.time_axis].into()),
            ];
            stacked = cx.builder.call("slice", &[stacked], bounds)?;
        }
        let mut outputs = vec![stacked];
        for part in 0..self.initial_state.len() {
            let finals: Vec<Value> = by_direction.iter().map(|it| it.final_state[part]).collect();
            outputs.push(slices::stack(cx.builder, &finals, &self.state_type, self.time_axis)?);
        }
        Ok(cx.with_all_outputs(outputs))
    }

    /// How many steps each sample has in a run, unless they all have every step.
    fn lengths_in_run(&self, cx: &mut NodeConversion) -> Checked<Option<Value>> {
        let Some(steps) = &self.bounded_steps else { return Ok(self.lengths) };
        let dtype = self.lengths.map_or(DType::I32, |lengths| cx.ty(lengths).dtype);
        let steps = cx.builder.number(steps, dtype)?;
        self.lengths.map_or(Ok(steps), |lengths| cx.op("min", &[lengths, steps])).map(Some)
    }

    fn unroll_direction(
        &self,
        cx: &mut NodeConversion,
        direction: usize,
        zeros: Value,
        lengths: Option<Value>,
    ) -> Checked<DirectionOutputs> {
        let cell = self.cell(cx, direction)?;
        let mut state = self.first_state(cx, direction, zeros)?;
        let mut outputs = vec![zeros; self.steps];
        for turn in 0..self.steps {
            let step = match self.directions[direction] {
                TimeDirection::Forward => turn,
                TimeDirection::Reverse => self.steps - 1 - turn,
            };
            let x = slices::pick(cx.builder, self.sequence, self.time_axis, step)?;
            let mut next = cell.step(cx, x, &state)?;
            outputs[step] = cx.cast(next[0], self.state_type.dtype)?;
            // Beyond its length, a sample gives zeros and keeps its state.
            if let Some(lengths) = lengths {
                let has_step = reaches_step(cx, lengths, step)?;
                outputs[step] = cx.op("where", &[has_step, outputs[step], zeros])?;
                for (new, &old) in next.iter_mut().zip(&state) {
                    *new = cx.op("where", &[has_step, *new, old])?;
                }
            }
            state = next;
        }

        let sequence = slices::stack(cx.builder, &outputs, &self.state_type, self.time_axis)?;
        for part in &mut state {
            *part = cx.cast(*part, self.state_type.dtype)?;
            // An empty sequence ends in zeros, whatever it started from.
            if let Some(lengths) = self.lengths {
                let has_run = reaches_step(cx, lengths, 0)?;
                *part = cx.op("where", &[has_run, *part, zeros])?;
            }
        }
        Ok(DirectionOutputs { sequence, final_state: state })
    }

    fn cell(&self, cx: &mut NodeConversion, direction: usize) -> Checked<RecurrentCell<'_>> {
        let weights = self.weights.of_direction(cx, direction)?;
        let width = self.kind.gate_count() * self.hidden_size;
        let mut gates = Vec::new();
        for index in 0..self.kind.gate_count() {
            let outputs = index * self.hidden_size..(index + 1) * self.hidden_size;
            let quantization = match self.quantization {
                Some(all) => Some(all.of_gate(cx, direction, outputs, width)?),
                None => None,
            };
            gates.push(Gate::new(cx, index, weights, quantization)?);
        }
        let per_direction = self.kind.default_activations().len();
        let activations = &self.activations[direction * per_direction..][..per_direction];
        Ok(RecurrentCell { kind: self.kind, gates, activations, options: self.options })
    }

    fn first_state(
        &self,
        cx: &mut NodeConversion,
        direction: usize,
        zeros: Value,
    ) -> Checked<Vec<Value>> {
        let mut state = Vec::new();
        for &given in &self.initial_state {
            state.push(match given {
                Some(all) => slices::pick(cx.builder, all, self.time_axis, direction)?,
                None => zeros,
            });
        }
        state.into_iter().map(|part| cx.widen(part)).collect()
    }
}

/// A sequence with zeros after its last step, so that its axis of time is static.
fn padded_to_bound(cx: &mut NodeConversion, sequence: Value, time_axis: usize) -> Checked<Value> {
    let ty = cx.ty(sequence);
    let Some(steps) = ty.bounded(time_axis) else { return Ok(sequence) };
    let mut pads = vec![Extent::default(); 2 * ty.rank()];
    pads[ty.rank() + time_axis] = &Extent::from(ty.shape[time_axis]) - steps;
    cx.op_with("pad", sequence, "pads", pads)
}

fn take_weights(
    cx: &mut NodeConversion,
    kind: CellKind,
    directions: usize,
    features: usize,
    hidden_size: usize,
) -> Checked<CellWeights> {
    let rows = kind.gate_count() * hidden_size;
    let input = cx.shaped_input(INPUT_WEIGHTS, &[directions, rows, features])?;
    let recurrence = cx.shaped_input(RECURRENCE_WEIGHTS, &[directions, rows, hidden_size])?;
    let (Some(input), Some(recurrence)) = (input, recurrence) else {
        return Err(malformed("its weights are left out"));
    };
    let biases = cx.shaped_input(BIASES, &[directions, 2 * rows])?;
    let peepholes =
        cx.shaped_input(PEEPHOLES, &[directions, GATES_WITH_PEEPHOLES * hidden_size])?;
    let biases = biases.map(|biases| cx.widen(biases)).transpose()?;
    let peepholes = peepholes.map(|peepholes| cx.widen(peepholes)).transpose()?;
    Ok(CellWeights { input, recurrence, biases, peepholes })
}

/// For each sample, whether its sequence has this step.
fn reaches_step(cx: &mut NodeConversion, lengths: Value, step: usize) -> Checked<Value> {
    cx.op_by_number("greater", lengths, Scalar::Int(step as i128))
}
