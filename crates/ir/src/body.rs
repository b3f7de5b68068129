//! The expression inside a fused op.

use crate::{Graph, Op, Sizes, Tensor, Value};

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
        let order = post_order(graph, result, inside)?;
        let mut outer = Vec::new();
        let mut body_operand = |&read: &Value| {
            if let Some(step) = order.iter().position(|&step| step == read) {
                BodyOperand::Step(step)
            } else if let Some(tensor) = graph[read].op.constant()
                && tensor.ty().rank() == 0
            {
                BodyOperand::Literal(tensor.clone())
            } else {
                outer.push(read);
                BodyOperand::Outer(outer.len() - 1)
            }
        };

        let mut steps = Vec::with_capacity(order.len());
        for &value in &order {
            let node = &graph[value];
            let operands = node.operands.iter().map(&mut body_operand).collect();
            steps.push(BodyStep { op: node.op.clone(), operands });
        }
        Some((Self { steps }, outer))
    }

    /// The steps, each after those that it reads.
    pub fn steps(&self) -> &[BodyStep] {
        &self.steps
    }

    /// The body with the attributes that its ops have in a run of these sizes.
    pub(crate) fn at(&self, sizes: &Sizes) -> Self {
        let step_at = |step: &BodyStep| BodyStep { op: step.op.at(sizes), ..step.clone() };
        Self { steps: self.steps.iter().map(step_at).collect() }
    }

    /// The number of operands that the fused op takes.
    pub fn arity(&self) -> usize {
        let reads = self.steps.iter().flat_map(|step| &step.operands);
        reads.filter(|read| matches!(read, BodyOperand::Outer(_))).count()
    }
}

/// The ops `inside` that `result` depends on, each after its operands, unless there are too many.
///
/// The order follows from the expression, and not from the graph's, so that equal expressions give
/// equal bodies.
fn post_order(graph: &Graph, result: Value, inside: impl Fn(Value) -> bool) -> Option<Vec<Value>> {
    let mut order: Vec<Value> = Vec::new();
    let mut stack = vec![result];
    while let Some(&value) = stack.last() {
        let is_due = |&operand: &Value| {
            inside(operand) && !graph[operand].op.is_source() && !order.contains(&operand)
        };
        match graph[value].operands.iter().copied().find(is_due) {
            Some(operand) => stack.push(operand),
            None => order.extend(stack.pop()),
        }
        if order.len() + stack.len() > Body::MAX_STEPS {
            return None;
        }
    }
    Some(order)
}
