//! One step of an RNN, a GRU or an LSTM.

use tuck_ir::{Scalar, Value};
use tuck_ops::Checked;

use super::activation::GateActivation;
use super::gate::Gate;
use crate::conversion::NodeConversion;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CellKind {
    Plain,
    Gru,
    Lstm,
}

impl CellKind {
    pub(super) fn gate_count(self) -> usize {
        match self {
            Self::Plain => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }

    /// The first is that of the gates, the second that of the candidate state, and the third that
    /// of an LSTM's cell state.
    pub(super) fn default_activations(self) -> &'static [&'static str] {
        match self {
            Self::Plain => &["tanh"],
            Self::Gru => &["sigmoid", "tanh"],
            Self::Lstm => &["sigmoid", "tanh", "tanh"],
        }
    }
}

/// The attributes that change a cell's arithmetic.
#[derive(Clone, Copy)]
pub(super) struct CellOptions {
    /// The bound on the size of each gate's sum.
    clip: Option<Scalar>,
    /// Whether an LSTM forgets just as much as it takes in.
    input_forget: bool,
    /// Whether a GRU resets the hidden state's product, and not the hidden state.
    linear_before_reset: bool,
}

impl CellOptions {
    pub(super) fn take(cx: &mut NodeConversion, kind: CellKind) -> Checked<Self> {
        Ok(Self {
            clip: cx.number("clip")?,
            input_forget: kind == CellKind::Lstm && cx.flag("input_forget")?,
            linear_before_reset: kind == CellKind::Gru && cx.flag("linear_before_reset")?,
        })
    }
}

/// One direction of a layer.
pub(super) struct RecurrentCell<'a> {
    pub kind: CellKind,
    pub gates: Vec<Gate>,
    pub activations: &'a [GateActivation],
    pub options: CellOptions,
}

impl RecurrentCell<'_> {
    /// The next state. A state is the hidden state, and then for an LSTM the cell state.
    pub(super) fn step(
        &self,
        cx: &mut NodeConversion,
        x: Value,
        state: &[Value],
    ) -> Checked<Vec<Value>> {
        match self.kind {
            CellKind::Plain => Ok(vec![self.gate_value(cx, &self.gates[0], x, state)?]),
            CellKind::Gru => Ok(vec![self.gru_step(cx, x, state[0])?]),
            CellKind::Lstm => self.lstm_step(cx, x, state),
        }
    }

    fn gru_step(&self, cx: &mut NodeConversion, x: Value, hidden: Value) -> Checked<Value> {
        let [update_gate, reset_gate, candidate_gate] = [0, 1, 2].map(|at| &self.gates[at]);
        let reset = self.gate_value(cx, reset_gate, x, &[hidden])?;
        let candidate = if self.options.linear_before_reset {
            let from_hidden = candidate_gate.recurrence_term(cx, hidden)?;
            let kept = cx.op("mul", &[reset, from_hidden])?;
            let from_input = candidate_gate.input_term(cx, x)?;
            cx.op("add", &[kept, from_input])?
        } else {
            let kept = cx.op("mul", &[reset, hidden])?;
            candidate_gate.sum(cx, x, kept)?
        };
        let candidate = self.activate(cx, &self.activations[1], candidate)?;
        let update = self.gate_value(cx, update_gate, x, &[hidden])?;
        let rest = one_minus(cx, update)?;
        sum_of_products(cx, [rest, candidate], [update, hidden])
    }

    fn lstm_step(&self, cx: &mut NodeConversion, x: Value, state: &[Value]) -> Checked<Vec<Value>> {
        let [input_gate, output_gate, forget_gate, candidate_gate] =
            [0, 1, 2, 3].map(|at| &self.gates[at]);
        let hidden = state[0];
        let cell_state = state[1];
        let input = self.gate_value(cx, input_gate, x, state)?;
        let candidate = candidate_gate.sum(cx, x, hidden)?;
        let candidate = self.activate(cx, &self.activations[1], candidate)?;
        let forget = if self.options.input_forget {
            one_minus(cx, input)?
        } else {
            self.gate_value(cx, forget_gate, x, state)?
        };
        let next_cell_state = sum_of_products(cx, [forget, cell_state], [input, candidate])?;
        // The output gate's peephole sees the new cell state.
        let output = self.gate_value(cx, output_gate, x, &[hidden, next_cell_state])?;
        // `clip` bounds the gates' sums, and not the cell state.
        let squashed = self.activations[2].apply(cx, next_cell_state)?;
        let next_hidden = cx.op("mul", &[output, squashed])?;
        Ok(vec![next_hidden, next_cell_state])
    }

    /// A gate under the first activation. A peephole sees the cell state, which is last in `state`.
    fn gate_value(
        &self,
        cx: &mut NodeConversion,
        gate: &Gate,
        x: Value,
        state: &[Value],
    ) -> Checked<Value> {
        let mut sum = gate.sum(cx, x, state[0])?;
        if let Some(peephole) = gate.peephole {
            let seen = cx.op("mul", &[state[state.len() - 1], peephole])?;
            sum = cx.op("add", &[sum, seen])?;
        }
        self.activate(cx, &self.activations[0], sum)
    }

    fn activate(
        &self,
        cx: &mut NodeConversion,
        activation: &GateActivation,
        mut sum: Value,
    ) -> Checked<Value> {
        if let Some(bound) = self.options.clip {
            sum = cx.op_by_number("max", sum, Scalar::Float(-bound.as_f64()))?;
            sum = cx.op_by_number("min", sum, bound)?;
        }
        activation.apply(cx, sum)
    }
}

fn one_minus(cx: &mut NodeConversion, x: Value) -> Checked<Value> {
    let one = cx.scalar(cx.ty(x).dtype, Scalar::Int(1))?;
    cx.op("sub", &[one, x])
}

fn sum_of_products(
    cx: &mut NodeConversion,
    first: [Value; 2],
    second: [Value; 2],
) -> Checked<Value> {
    let first = cx.op("mul", &first)?;
    let second = cx.op("mul", &second)?;
    cx.op("add", &[first, second])
}
