//! The quantized layers that keep state in variable tensors.

use tuck_ir::{DType, Value};
use tuck_ops::Checked;

use super::activations::{curve_scale_of_power, power_of_two};
use super::arithmetic::product_factor;
use super::encoding::{Encoding, Quantized, UNBOUNDED};
use super::factor::FactorExt;
use super::products::{DenseLayer, bias_or_zeros, sum_type, zeros};
use crate::conversion::{Activation, OpConversion};
use crate::convert::recurrent::{
    BIASES, CELL_STATE, Gate, HIDDEN_STATE, INPUT_WEIGHTS, LstmState, RECURRENT_WEIGHTS, SVDF_BIAS,
    SVDF_FEATURE_WEIGHTS, SVDF_MEMORY, SVDF_TIME_WEIGHTS, SvdfTerms, check_plain_lstm, remember,
    unroll_lstm,
};
use crate::errors::{malformed, unsupported};

/// The encoding of what goes into a gate's sigmoid or tanh.
const GATE_SUM: Encoding = Encoding { dtype: DType::I16, scale: 1.0 / 4096.0, zero: 0 };
/// The encoding of what comes out.
const SQUASHED: Encoding = Encoding { dtype: DType::I16, scale: 1.0 / 32_768.0, zero: 0 };

/// The two layers of a gate. Each is rounded to an i16 before they are added.
struct GateLayers {
    of_features: DenseLayer,
    of_hidden: DenseLayer,
    squash: &'static str,
}

impl GateLayers {
    fn new(c: &mut OpConversion, gate: Gate, x: Encoding, hidden: Encoding) -> Checked<Self> {
        let input_weights = c.input_of_rank(INPUT_WEIGHTS + gate as usize, 2)?;
        let recurrent_weights = c.input_of_rank(RECURRENT_WEIGHTS + gate as usize, 2)?;
        let units = input_weights.ty.shape[0];
        let bias = bias_or_zeros(c, BIASES + gate as usize, units, sum_type(x))?;
        let no_bias = zeros(c, units, sum_type(x))?;
        Ok(Self {
            of_features: DenseLayer::new(c, x, &input_weights, bias, GATE_SUM)?,
            of_hidden: DenseLayer::new(c, hidden, &recurrent_weights, no_bias, GATE_SUM)?,
            squash: if matches!(gate, Gate::Cell) { "fixed_tanh_i16" } else { "fixed_sigmoid_i16" },
        })
    }

    fn apply(&self, c: &mut OpConversion, features: Value, hidden: Value) -> Checked<Value> {
        let first = self.of_features.apply(c, features, GATE_SUM.as_result(&UNBOUNDED))?;
        let second = self.of_hidden.apply(c, hidden, GATE_SUM.as_result(&UNBOUNDED))?;
        let sum = c.op("saturating_add", &[first, second])?;
        c.op(self.squash, &[sum])
    }
}

/// One step of an LSTM.
struct LstmCell {
    input: GateLayers,
    forget: GateLayers,
    candidate: GateLayers,
    output: GateLayers,
    hidden: Encoding,
    cell: Encoding,
    /// The power of two that the cell's scale is.
    cell_power: i32,
    /// The greatest magnitude of the cell, if it has a clip.
    cell_clip: Option<i64>,
}

impl LstmCell {
    fn new(c: &mut OpConversion, x: Encoding) -> Checked<Self> {
        if c.activation()? != Activation::Tanh {
            return Err(unsupported("a quantized LSTM whose activation is not TANH"));
        }
        let hidden = c.quantized_input(HIDDEN_STATE)?.encoding;
        let cell = c.quantized_input(CELL_STATE)?.encoding.of_types(&[DType::I16])?;
        let Some(cell_power) = power_of_two(cell.scale).filter(|it| (-43..=0).contains(it)) else {
            let scale = cell.scale;
            return Err(malformed(format!("its cell's scale is {scale}, and not 1 over 2^N")));
        };
        let clip = f64::from(c.float("cell_clip")?);
        Ok(Self {
            input: GateLayers::new(c, Gate::Input, x, hidden)?,
            forget: GateLayers::new(c, Gate::Forget, x, hidden)?,
            candidate: GateLayers::new(c, Gate::Cell, x, hidden)?,
            output: GateLayers::new(c, Gate::Output, x, hidden)?,
            hidden,
            cell: Encoding { zero: 0, ..cell },
            cell_power,
            cell_clip: (clip > 0.0).then(|| i64::from((clip / cell.scale) as i16)),
        })
    }

    fn step(&self, c: &mut OpConversion, features: Value, state: LstmState) -> Checked<LstmState> {
        let forget = self.forget.apply(c, features, state.hidden)?;
        let kept = gated(c, forget, state.cell, self.cell, self.cell)?;
        let admit = self.input.apply(c, features, state.hidden)?;
        let candidate = self.candidate.apply(c, features, state.hidden)?;
        let added = gated(c, admit, candidate, SQUASHED, self.cell)?;
        let bounds =
            self.cell_clip.map(|most| vec![("low", (-most).into()), ("high", most.into())]);
        let cell = c.call("saturating_add", &[kept, added], [bounds.unwrap_or_default()])?;

        let show = self.output.apply(c, features, state.hidden)?;
        let squashed =
            c.call("fixed_tanh_i16", &[cell], [curve_scale_of_power(self.cell_power)])?;
        let hidden = gated(c, show, squashed, SQUASHED, self.hidden)?;
        Ok(LstmState { hidden, cell })
    }
}

/// A gate times `x`, which has this `encoding`.
fn gated(
    c: &mut OpConversion,
    gate: Value,
    x: Value,
    encoding: Encoding,
    result: Encoding,
) -> Checked<Value> {
    let factor = product_factor(SQUASHED, encoding, result)?;
    c.call("fixed_mul", &[gate, x], [factor.attributes(), result.as_result(&UNBOUNDED)])
}

/// `UNIDIRECTIONAL_SEQUENCE_LSTM`.
pub(super) fn lstm(c: &mut OpConversion) -> Checked<Value> {
    let x = Quantized::of(c.input_of_rank(0, 3)?)?;
    check_plain_lstm(c)?;
    let cell = LstmCell::new(c, x.encoding)?;
    unroll_lstm(c, |c, features, state| cell.step(c, features, state))
}

/// `SVDF`, to which TensorFlow Lite Micro applies no fused activation if it is quantized.
pub(super) fn svdf(c: &mut OpConversion) -> Checked<Value> {
    let x = Quantized::of(c.input_of_rank(0, 2)?)?;
    let feature_weights = c.input_of_rank(SVDF_FEATURE_WEIGHTS, 2)?;
    let time_weights = c.quantized_input(SVDF_TIME_WEIGHTS)?.encoding;
    let memory = c.quantized_input(SVDF_MEMORY)?.encoding;
    let result = c.output_encoding()?;

    let no_bias = zeros(c, feature_weights.ty.shape[0], DType::I32)?;
    let filters = DenseLayer::new(c, x.encoding, &feature_weights, no_bias, memory)?;
    let newest = filters.apply(c, x.value, memory.as_result(&UNBOUNDED))?;
    let SvdfTerms { remembered, weights, units } = remember(c, newest)?;

    let bias = bias_or_zeros(c, SVDF_BIAS, units, DType::I32)?;
    let bias = c.reshape(bias, &[units, 1])?;
    let factor = product_factor(memory, time_weights, result)?;
    let attributes = vec![
        ("x_zero", memory.zero.into()),
        ("to", result.dtype.into()),
        ("zero", result.zero.into()),
    ];
    let y = c.call("fixed_dot", &[remembered, weights, bias], [attributes, factor.attributes()])?;
    c.reshape(y, &[x.ty.shape[0], units])
}
