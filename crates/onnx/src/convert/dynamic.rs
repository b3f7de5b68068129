//! What ONNX Runtime's dynamic quantization writes: products of integers whose results are floats.

use std::ops::Range;

use tuck_ir::{Scalar, Value};
use tuck_ops::Checked;

use super::recurrent::{self, Cell};
use crate::call::Call;
use crate::{malformed, steps};

/// What the integers of a tensor stand for. Each part is one number, or one for each column.
#[derive(Clone, Copy)]
pub(super) struct Quantization {
    pub scale: Value,
    pub zero_point: Value,
}

impl Quantization {
    /// That of the node's input `data`, from these two inputs. A zero point that is left out is 0.
    pub(super) fn take(
        call: &mut Call,
        data: Value,
        scale: usize,
        zero_point: usize,
    ) -> Checked<Self> {
        call.known.mark_quantized(data);
        let zero_point = match call.optional(zero_point) {
            Some(given) => given,
            None => call.scalar(call.ty(data).dtype, Scalar::Int(0))?,
        };
        Ok(Self { scale: call.input(scale)?, zero_point })
    }

    /// The one that spans the range of these floats.
    fn spanning(call: &mut Call, floats: Value) -> Checked<Self> {
        Ok(Self {
            scale: call.op_with("dynamic_quantize_linear", floats, "result", 1)?,
            zero_point: call.op_with("dynamic_quantize_linear", floats, "result", 2)?,
        })
    }

    fn quantize(self, call: &mut Call, floats: Value) -> Checked<Value> {
        call.op("quantize_linear", &[floats, self.scale, self.zero_point])
    }

    fn map(self, mut change: impl FnMut(Value) -> Checked<Value>) -> Checked<Self> {
        Ok(Self { scale: change(self.scale)?, zero_point: change(self.zero_point)? })
    }

    /// That of some of a matrix's columns, of which there are `width` in all.
    pub(super) fn columns(
        self,
        call: &mut Call,
        columns: Range<usize>,
        width: usize,
    ) -> Checked<Self> {
        self.map(|all| match call.ty(all) {
            ty if ty.elements() == 1 => call.reshape(all, &[]),
            ty if *ty.shape == [width] => steps::part(call.builder, all, 0, columns.clone()),
            ty => Err(malformed(format!(
                "a scale or zero point is {ty}, but needs one number or one for each of {width} \
                 columns"
            ))),
        })
    }
}

/// The product of two quantized matrices, as floats.
pub(super) fn product(
    call: &mut Call,
    [a, b]: [Value; 2],
    [of_a, of_b]: [Quantization; 2],
    bias: Option<Value>,
) -> Checked<Value> {
    // The product is an op of its own, so that the rules give it a kernel that reads bytes.
    let sums = call.op("matmul_integer", &[a, b, of_a.zero_point, of_b.zero_point])?;
    let mut operands = vec![sums, of_a.scale, of_b.scale];
    operands.extend(bias);
    call.op("ort_integer_to_float", &operands)
}

pub(super) fn matmul_to_float(call: &mut Call) -> Checked<Value> {
    let a = call.input(0)?;
    let b = call.input(1)?;
    let of_a = Quantization::take(call, a, 2, 4)?;
    let of_b = Quantization::take(call, b, 3, 5)?;
    let bias = call.optional(6);
    product(call, [a, b], [of_a, of_b], bias)
}

pub(super) fn matmul(call: &mut Call) -> Checked<Value> {
    let a = call.input(0)?;
    let b = call.input(1)?;
    let of_b = Quantization::take(call, b, 2, 3)?;
    let of_a = Quantization::spanning(call, a)?;
    let integers = of_a.quantize(call, a)?;
    let bias = call.optional(4);
    product(call, [integers, b], [of_a, of_b], bias)
}

/// How an LSTM, or one of its gates, is quantized.
///
/// As in ONNX Runtime, the input is quantized over the range of the whole sequence, and the hidden
/// state over its own range at each step.
#[derive(Clone, Copy)]
pub(super) struct QuantizedCell {
    input: Quantization,
    /// Of the input's weights, and of the hidden state's.
    weights: [Quantization; 2],
}

impl QuantizedCell {
    /// The share of one of the four gates of one direction.
    pub(super) fn gate(
        mut self,
        call: &mut Call,
        direction: usize,
        gate: usize,
        hidden: usize,
    ) -> Checked<Self> {
        for weights in &mut self.weights {
            let own = weights.map(|all| steps::pick(call.builder, all, 0, direction))?;
            *weights = own.columns(call, gate * hidden..(gate + 1) * hidden, 4 * hidden)?;
        }
        Ok(self)
    }

    /// The input (side 0) or the hidden state (side 1) times a gate's quantized matrix.
    pub(super) fn product(
        self,
        call: &mut Call,
        side: usize,
        floats: Value,
        matrix: Value,
    ) -> Checked<Value> {
        let of_floats = if side == 0 { self.input } else { Quantization::spanning(call, floats)? };
        let integers = of_floats.quantize(call, floats)?;
        product(call, [integers, matrix], [of_floats, self.weights[side]], None)
    }
}

pub(super) fn lstm(call: &mut Call) -> Checked<Value> {
    let weights = [lstm_weights(call, 1, 8)?, lstm_weights(call, 2, 10)?];
    let x = call.input(0)?;
    call.put(0, x);
    let input = Quantization::spanning(call, x)?;
    recurrent::unroll(call, Cell::Lstm, Some(QuantizedCell { input, weights }))
}

/// Turns the weights at `index` to the order of ONNX's `LSTM`, and gives their quantization.
fn lstm_weights(call: &mut Call, index: usize, scale: usize) -> Checked<Quantization> {
    let weights = call.input(index)?;
    let quantization = Quantization::take(call, weights, scale, scale + 1)?;
    let turned = call.op_with("transpose", weights, "perm", vec![0, 2, 1])?;
    call.put(index, turned);
    let directions = call.ty(weights).shape[0];
    quantization.map(|part| match call.ty(part) {
        ty if ty.shape.first() == Some(&directions) => Ok(part),
        ty => Err(malformed(format!(
            "a scale or zero point is {ty}, but needs a first axis of {directions} directions"
        ))),
    })
}
