//! What the search minimises.

use std::cmp::Reverse;

use tuck_ir::{Value, Variant};
use tuck_ops::OpCost;
use tuck_plan::AliasModel;

use super::offers::VariantOffer;

/// How good a plan is. Lower is better, and the fields are compared in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Score {
    /// The size of its arena.
    pub(super) arena: usize,
    pub(super) tie_break: TieBreak,
}

/// What decides between plans with equal arenas. Lower is better, and the fields are compared in
/// order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TieBreak {
    /// How many twins it has.
    pub(super) twins: Reverse<usize>,
    /// What its steps cost to run.
    pub(super) cost: OpCost,
}

/// What a model's steps cost at the least, if it may yet take the `open` variants.
///
/// A step with no cost of its own only moves elements, and costs one for each that it writes.
pub(super) fn least_cost(model: &AliasModel<'_>, open: &[VariantOffer]) -> OpCost {
    let plan = model.plan();
    let mut cost = OpCost::ZERO;
    for value in plan.graph.values().filter(|&value| plan.does_work(value)) {
        let written = plan.graph[value].ty.elements() - spared(model, value, &plan[value].variant);
        cost += step_cost(model, value, written);
    }
    for VariantOffer { value, variant, .. } in open.iter().filter(|it| it.is_open(model)) {
        let elements = spared(model, *value, variant);
        if elements > 0 {
            cost -= step_cost(model, *value, elements);
        }
    }
    cost
}

fn step_cost(model: &AliasModel<'_>, value: Value, written: usize) -> OpCost {
    match model.meaning(value).cost() {
        OpCost::ZERO => OpCost::of_arithmetic(written as u64),
        cost => cost,
    }
}

/// How many elements of its result a node needn't write in a variant.
fn spared(model: &AliasModel<'_>, value: Value, variant: &Variant) -> usize {
    let meaning = model.meaning(value);
    match variant {
        Variant::View => meaning.result.elements(),
        Variant::Holds(held) => held.iter().map(|&it| meaning.operands[it].elements()).sum(),
        _ => 0,
    }
}
