//! The expression inside a fused op.

use crate::{Graph, Op, Tensor, Value};

/// A small expression whose last step is its result.
///
/// Every mention of an outside value is an operand of its own, numbered in order. So each operand
/// is read in one way, and equal expressions are equal bodies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Body {
    steps: Vec<BodyStep>,
}

/// One op of a [`Body`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BodyStep {
    /// The op.
    pub op: Op,
    /// What it reads.
    pub operands: Vec<BodyOperand>,
}

/// What a step of a [`Body`] reads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum BodyOperand {
    /// An operand of the fused op.
    Outer(usize),
    /// An earlier step.
    Step(usize),
    /// A constant of rank 0.
    Literal(Tensor),
}

impl Body {
    /// The most steps in a body.
    pub const MAX_STEPS: usize = 48;

    /// The body that computes `result` from the nodes that are `inside`, and the values that it
    /// reads.
    ///
    /// There is none where that takes more than [`Body::MAX_STEPS`] steps.
    pub fn carve(
        graph: &Graph,
        result: Value,
        inside: impl Fn(Value) -> bool,
    ) -> Option<(Self, Vec<Value>)> {
        let literal =
            |value: Value| graph[value].op.constant().filter(|tensor| tensor.ty().rank() == 0);
        let mut order: Vec<Value> = Vec::new();
        let mut pending = vec![result];
        while let Some(&value) = pending.last() {
            let is_due = |operand: &&Value| inside(**operand) && !graph[**operand].op.is_source();
            match graph[value]
                .operands
                .iter()
                .filter(is_due)
                .find(|operand| !order.contains(operand))
            {
                Some(&operand) => pending.push(operand),
                None => order.extend(pending.pop()),
            }
            if order.len() + pending.len() > Self::MAX_STEPS {
                return None;
            }
        }
        let mut outer = Vec::new();
        let mut operand =
            |value: Value| match (order.iter().position(|&step| step == value), literal(value)) {
                (Some(step), _) => BodyOperand::Step(step),
                (None, Some(tensor)) => BodyOperand::Literal(tensor.clone()),
                (None, None) => {
                    outer.push(value);
                    BodyOperand::Outer(outer.len() - 1)
                }
            };
        let step = |&value: &Value| BodyStep {
            op: graph[value].op.clone(),
            operands: graph[value].operands.iter().map(|&value| operand(value)).collect(),
        };
        let steps = order.iter().map(step).collect();
        Some((Self { steps }, outer))
    }

    /// The steps, each after those that it reads.
    pub fn steps(&self) -> &[BodyStep] {
        &self.steps
    }

    /// The number of operands that the fused op takes.
    pub fn arity(&self) -> usize {
        self.steps
            .iter()
            .flat_map(|step| &step.operands)
            .filter(|read| matches!(read, BodyOperand::Outer(_)))
            .count()
    }
}
