//! Choosing what to shard.
//!
//! A value can be sharded only if every replica of a group has the same one. A weight that is
//! updated is, as long as its update is. That update is computed on shards, from as far back as its
//! ops treat every element alike.

use std::sync::Arc;

use tuck_ir::{Diagnostic, Graph, Node, Plan, Size, Type, Value, ValueMap, Variant};
use tuck_ops::primitive::Operator;
use tuck_ops::{Checked, Collective, Communication, Grouping, Meaning, Oracle};

/// What becomes of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// It stays as it is.
    Whole,
    /// A weight that never changes, whose shard is derived from it when the program is loaded.
    Divided,
    /// A weight that is updated, and becomes a shard itself.
    Stored,
    /// An all-reduce that becomes a reduce-scatter.
    Scattered(Operator),
    /// An op that runs on the shards of its operands.
    Parallel,
}

pub(super) struct Choice {
    pub(super) forms: Vec<Form>,
    pub(super) notes: Vec<Diagnostic>,
}

/// Shards the weights of `least` bytes or more.
pub(super) fn choose(
    oracle: &dyn Oracle,
    plan: &Plan,
    grouping: Grouping,
    least: usize,
) -> Checked<Choice> {
    let (graph, meanings, updated) =
        (&plan.graph, oracle.meanings(&plan.graph)?, plan.graph.updated());
    let is_alike = alike(graph, &meanings, grouping, oracle.library().replicas());
    let (mut is_read, mut is_fetched) = (updated.clone(), vec![false; meanings.len()]);
    for step in graph.values().filter(|&value| plan.does_work(value)) {
        for (position, &operand) in graph[step].operands.iter().enumerate() {
            is_read[plan[operand].buffer] = true;
            is_fetched[plan[operand].buffer] |= meanings[step].fetches(position);
        }
    }
    let mut choice = Choice { forms: vec![Form::Whole; meanings.len()], notes: Vec::new() };
    for (value, Node { name, op, ty, .. }) in graph.iter().filter(|(value, _)| is_read[*value]) {
        let (at, is_weight) =
            (value.index(), op.is_static_source() || plan[value].variant == Variant::Lazy);
        if !is_weight || ty.is_shard() || ty.elements() < 2 || ty.bytes() < least {
            continue;
        }
        let what = if is_fetched[at] {
            "stays whole, as it is already remote: put `shard` before the pass that offloads it"
                .into()
        } else if !is_alike[at] {
            "stays whole, as it may differ between replicas".into()
        } else {
            choice.forms[at] = if updated[Value::at(at)] { Form::Stored } else { Form::Divided };
            format!(
                "is sharded: each replica holds {} of {}",
                Size(ty.sharded(grouping.size).bytes()),
                Size(ty.bytes())
            )
        };
        choice.notes.push(
            Diagnostic::note("sharding", format!("`{name}` {what}")).at_value(name, "this weight"),
        );
    }

    let mut is_wanted = vec![false; meanings.len()];
    for (position, weight) in graph.updates() {
        is_wanted[graph.outputs[position].value] |= choice.forms[weight] == Form::Stored;
    }
    for (value, node) in graph.iter().rev().filter(|(value, _)| plan.does_work(*value)) {
        let meaning = &meanings[value];
        choice.forms[value] = match meaning.collective() {
            _ if !is_wanted[value] => continue,
            Some(Collective {
                communication: Communication::AllReduce(operator),
                grouping: own,
            }) if own == grouping => Form::Scattered(operator),
            None if is_parallel(oracle, meaning, grouping) => {
                node.operands
                    .iter()
                    .for_each(|read| is_wanted[*read] |= graph[*read].ty.shape == node.ty.shape);
                Form::Parallel
            }
            _ => continue,
        };
    }
    Ok(choice)
}

/// Whether an op gives the shard of its result from the shards of its operands.
fn is_parallel(oracle: &dyn Oracle, meaning: &Meaning, grouping: Grouping) -> bool {
    let is_full = |ty: &Type| ty.shape == meaning.result.shape;
    let sharded = |ty: &Type| if is_full(ty) { ty.sharded(grouping.size) } else { ty.clone() };
    let operands: Vec<_> = meaning.operands.iter().map(sharded).collect();
    meaning.sharding_indices().is_some()
        && !meaning.is_part()
        && oracle
            .shape(&meaning.op, &operands)
            .is_ok_and(|own| own.result == sharded(&meaning.result) && own.has_formula_of(meaning))
}

/// For each value, whether all the replicas of a group have the same one in every run.
fn alike(
    graph: &Graph,
    meanings: &ValueMap<Arc<Meaning>>,
    grouping: Grouping,
    replicas: usize,
) -> Vec<bool> {
    let mut is_alike = vec![true; meanings.len()];
    graph.inputs().for_each(|(input, _)| is_alike[input] = false);
    loop {
        for ((value, node), meaning) in
            graph.iter().zip(meanings).filter(|((_, node), _)| !node.op.is_source())
        {
            is_alike[value] = match meaning.collective() {
                Some(Collective { communication, grouping: own }) => {
                    !matches!(
                        communication,
                        Communication::ReduceScatter(_) | Communication::AllReduce(Operator::Local)
                    ) && grouping.keeps(replicas, |replica| own.first(replica))
                }
                None => {
                    let is_pure = meaning.is_repeatable() || meaning.kernel.is_some();
                    is_pure
                        && node
                            .operands
                            .iter()
                            .all(|read| is_alike[*read] && !graph[*read].ty.is_shard())
                }
            };
        }
        let drifts = |&(position, weight): &(usize, Value)| {
            is_alike[weight] && !is_alike[graph.outputs[position].value]
        };
        let drifting: Vec<_> = graph.updates().into_iter().filter(drifts).collect();
        if drifting.is_empty() {
            return is_alike;
        }
        drifting.into_iter().for_each(|(_, weight)| is_alike[weight] = false);
    }
}
