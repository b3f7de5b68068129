//! One gate of a recurrent cell, and its share of the layer's weights.
//!
//! Each gate is a product of its own. A state that was a part of one wider product would keep that
//! buffer alive, and so could not be written straight into the stack of all the steps.

use std::ops::Range;

use tuck_ir::Value;
use tuck_ops::Checked;

use crate::conversion::NodeConversion;
use crate::convert::quantized::{QuantizedValue, ScaleAndZero};
use crate::slices;

/// Only the first three gates of an LSTM have peepholes.
pub(super) const GATES_WITH_PEEPHOLES: usize = 3;

/// The weights of all the gates, whose rows lie one gate after the other. The weights of a whole
/// layer have one axis more, for its directions.
#[derive(Clone, Copy)]
pub(super) struct CellWeights {
    /// `[gates * hidden, features]`, which ONNX calls `W`.
    pub input: Value,
    /// `[gates * hidden, hidden]`, which ONNX calls `R`.
    pub recurrence: Value,
    /// `[2 * gates * hidden]`: those that go with `W`, and then those that go with `R`.
    pub biases: Option<Value>,
    pub peepholes: Option<Value>,
}

impl CellWeights {
    pub(super) fn of_direction(self, cx: &mut NodeConversion, direction: usize) -> Checked<Self> {
        let mut pick = |all: Value| slices::pick(cx.builder, all, 0, direction);
        Ok(Self {
            input: pick(self.input)?,
            recurrence: pick(self.recurrence)?,
            biases: self.biases.map(&mut pick).transpose()?,
            peepholes: self.peepholes.map(&mut pick).transpose()?,
        })
    }
}

/// How an LSTM, or one of its gates, is quantized.
///
/// As in ONNX Runtime, the input is quantized over the range of the whole sequence, and the hidden
/// state over its own range at each step.
#[derive(Clone, Copy)]
pub(super) struct CellQuantization {
    pub input: ScaleAndZero,
    pub input_weights: ScaleAndZero,
    pub recurrence_weights: ScaleAndZero,
}

impl CellQuantization {
    /// The share of the gate that has these of the `width` outputs of one direction.
    pub(super) fn of_gate(
        self,
        cx: &mut NodeConversion,
        direction: usize,
        outputs: Range<usize>,
        width: usize,
    ) -> Checked<Self> {
        let mut share = |all: ScaleAndZero| {
            let of_direction = all.map(|all| slices::pick(cx.builder, all, 0, direction))?;
            of_direction.of_columns(cx, outputs.clone(), width)
        };
        Ok(Self {
            input: self.input,
            input_weights: share(self.input_weights)?,
            recurrence_weights: share(self.recurrence_weights)?,
        })
    }
}

pub(super) struct Gate {
    input_matrix: Value,
    recurrence_matrix: Value,
    input_bias: Option<Value>,
    recurrence_bias: Option<Value>,
    pub peephole: Option<Value>,
    /// What the matrices stand for, if they are integers.
    quantization: Option<CellQuantization>,
}

impl Gate {
    /// The gate at `index`, from the weights of one direction.
    pub(super) fn new(
        cx: &mut NodeConversion,
        index: usize,
        weights: CellWeights,
        quantization: Option<CellQuantization>,
    ) -> Checked<Self> {
        let shape = cx.ty(weights.recurrence).shape;
        let all_rows = shape[0];
        let hidden = shape[1];
        let mut own_rows = |all: Value, offset: usize| {
            let start = offset + index * hidden;
            slices::slice(cx.builder, all, 0, start..start + hidden)
        };
        let input_bias = weights.biases.map(|all| own_rows(all, 0)).transpose()?;
        let recurrence_bias = weights.biases.map(|all| own_rows(all, all_rows)).transpose()?;
        let peephole = match weights.peepholes {
            Some(all) if index < GATES_WITH_PEEPHOLES => Some(own_rows(all, 0)?),
            _ => None,
        };
        let input_rows = own_rows(weights.input, 0)?;
        let recurrence_rows = own_rows(weights.recurrence, 0)?;
        Ok(Self {
            input_matrix: cx.op("transpose", &[input_rows])?,
            recurrence_matrix: cx.op("transpose", &[recurrence_rows])?,
            input_bias,
            recurrence_bias,
            peephole,
            quantization,
        })
    }

    /// What the input adds to the gate.
    pub(super) fn input_term(&self, cx: &mut NodeConversion, x: Value) -> Checked<Value> {
        let product = match self.quantization {
            None => cx.wide_matmul(x, self.input_matrix)?,
            Some(CellQuantization { input, input_weights: encoding, .. }) => {
                let matrix = QuantizedValue { integers: self.input_matrix, encoding };
                input.quantize(cx, x)?.matmul(cx, matrix, None)?
            }
        };
        add_bias(cx, product, self.input_bias)
    }

    /// What the hidden state adds to the gate.
    pub(super) fn recurrence_term(&self, cx: &mut NodeConversion, hidden: Value) -> Checked<Value> {
        let product = match self.quantization {
            None => cx.wide_matmul(hidden, self.recurrence_matrix)?,
            Some(CellQuantization { recurrence_weights: encoding, .. }) => {
                let matrix = QuantizedValue { integers: self.recurrence_matrix, encoding };
                let hidden = ScaleAndZero::spanning(cx, hidden)?.quantize(cx, hidden)?;
                hidden.matmul(cx, matrix, None)?
            }
        };
        add_bias(cx, product, self.recurrence_bias)
    }

    /// The gate before its activation, and without its peephole.
    pub(super) fn sum(&self, cx: &mut NodeConversion, x: Value, hidden: Value) -> Checked<Value> {
        let from_input = self.input_term(cx, x)?;
        let from_hidden = self.recurrence_term(cx, hidden)?;
        cx.op("add", &[from_input, from_hidden])
    }
}

fn add_bias(cx: &mut NodeConversion, product: Value, bias: Option<Value>) -> Checked<Value> {
    match bias {
        Some(bias) => cx.op("add", &[product, bias]),
        None => Ok(product),
    }
}
