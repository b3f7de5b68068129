//! Finding the exchanges of a plan.

use tuck_ir::{Plan, Value};
use tuck_ops::{Checked, Exchange, Oracle, Resource};

use crate::calls::FirstCalls;

/// A step that transfers something.
pub(super) struct ExchangeStep {
    pub(super) value: Value,
    pub(super) exchange: Exchange,
    /// The same step in the first call of its function, whose code it shares. Outside a call, the
    /// step itself.
    pub(super) in_first_call: Value,
}

impl ExchangeStep {
    /// The remote buffer that the step loads or stores a row of, if it does.
    pub(super) fn remote_buffer(&self) -> Option<usize> {
        match self.exchange.resource {
            Resource::Buffer(id) => Some(id),
            _ => None,
        }
    }
}

/// A plan's exchanges, in order.
pub(super) fn exchange_steps(oracle: &dyn Oracle, plan: &Plan) -> Checked<Vec<ExchangeStep>> {
    let mut steps = Vec::new();
    let mut first_calls = FirstCalls::default();
    for (value, meaning) in oracle.meanings(&plan.graph)?.iter_enumerated() {
        if let Some(exchange) = meaning.exchange()
            && plan.does_work(value)
        {
            let in_first_call = first_calls.counterpart(value, &plan[value].within);
            steps.push(ExchangeStep { value, exchange, in_first_call });
        }
    }
    Ok(steps)
}
