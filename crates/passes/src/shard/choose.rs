//! Choosing what to shard.
//!
//! A weight can be sharded only if it is **uniform**: every replica of a group has the same value.
//! A weight that is updated is uniform as long as its update is. That update is then computed on
//! shards, from as far back as its ops treat every element alike.

use std::sync::Arc;

use tuck_ir::{Diagnostic, Graph, Plan, Size, Type, Value, ValueMap, Variant};
use tuck_ops::primitive::Operator;
use tuck_ops::{Checked, Collective, Communication, Grouping, Meaning, Oracle};

/// What becomes of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Treatment {
    /// It stays as it is.
    Whole,
    /// It is a weight that never changes. Its shard is derived from it when the program is loaded.
    FixedShard,
    /// It is a weight that is updated, and becomes a shard itself.
    UpdatedShard,
    /// It is an all-reduce, and becomes a reduce-scatter.
    Scattered(Operator),
    /// It is an op that runs on the shards of its operands.
    OnShards,
}

/// What becomes of each value, and the decisions to report.
pub(super) struct ShardChoice {
    pub(super) treatments: ValueMap<Treatment>,
    pub(super) notes: Vec<Diagnostic>,
}

/// Shards the weights of `least_bytes` or more.
pub(super) fn choose(
    oracle: &dyn Oracle,
    plan: &Plan,
    grouping: Grouping,
    least_bytes: usize,
) -> Checked<ShardChoice> {
    let chooser = ShardChooser { oracle, plan, grouping, meanings: oracle.meanings(&plan.graph)? };
    let mut choice = chooser.choose_weights(least_bytes);
    chooser.choose_updates(&mut choice.treatments);
    Ok(choice)
}

struct ShardChooser<'a> {
    oracle: &'a dyn Oracle,
    plan: &'a Plan,
    grouping: Grouping,
    meanings: ValueMap<Arc<Meaning>>,
}

impl ShardChooser<'_> {
    fn choose_weights(&self, least_bytes: usize) -> ShardChoice {
        let plan = self.plan;
        let graph = &plan.graph;
        let is_uniform = self.uniform_values();
        let is_updated = graph.updated();

        // A weight that only feeds derived weights takes no room in a run. Those are sharded
        // instead.
        let mut is_used = is_updated.clone();
        let mut is_fetched = graph.table(false);
        for step in graph.values().filter(|&value| plan.does_work(value)) {
            for (position, &operand) in graph[step].operands.iter().enumerate() {
                let buffer = plan[operand].buffer;
                is_used[buffer] = true;
                is_fetched[buffer] |= self.meanings[step].fetches(position);
            }
        }

        let mut treatments = graph.table(Treatment::Whole);
        let mut notes = Vec::new();
        for (value, node) in graph.iter() {
            let ty = &node.ty;
            let is_weight = node.op.is_static_source() || plan[value].variant == Variant::Lazy;
            let is_large = ty.elements() >= 2 && ty.bytes() >= least_bytes;
            if !is_used[value] || !is_weight || !is_large || ty.is_shard() {
                continue;
            }

            let name = &node.name;
            let message = if is_fetched[value] {
                format!(
                    "`{name}` stays whole, as it is already remote: put `shard` before the pass \
                     that offloads it"
                )
            } else if !is_uniform[value] {
                format!("`{name}` stays whole, as it may differ between replicas")
            } else {
                treatments[value] =
                    if is_updated[value] { Treatment::UpdatedShard } else { Treatment::FixedShard };
                let shard = Size(ty.sharded(self.grouping.size).bytes());
                format!("`{name}` is sharded: each replica holds {shard} of {}", Size(ty.bytes()))
            };
            notes.push(Diagnostic::note("sharding", message).at_value(name, "this weight"));
        }
        ShardChoice { treatments, notes }
    }

    /// Walks back from the update of each sharded weight, for as long as ops can work on shards.
    fn choose_updates(&self, treatments: &mut ValueMap<Treatment>) {
        let graph = &self.plan.graph;
        let mut is_shard_wanted = graph.table(false);
        for (position, weight) in graph.updates() {
            let update = graph.outputs[position].value;
            is_shard_wanted[update] |= treatments[weight] == Treatment::UpdatedShard;
        }

        for (value, node) in graph.iter().rev() {
            if !is_shard_wanted[value] || !self.plan.does_work(value) {
                continue;
            }
            let meaning = &self.meanings[value];
            match meaning.collective() {
                Some(Collective {
                    communication: Communication::AllReduce(operator),
                    grouping,
                }) if grouping == self.grouping => {
                    treatments[value] = Treatment::Scattered(operator);
                }
                None if self.works_on_shards(meaning) => {
                    treatments[value] = Treatment::OnShards;
                    for &operand in &node.operands {
                        is_shard_wanted[operand] |= graph[operand].ty.shape == node.ty.shape;
                    }
                }
                _ => {}
            }
        }
    }

    /// Whether an op gives the shard of its result from the shards of its operands.
    fn works_on_shards(&self, meaning: &Meaning) -> bool {
        if meaning.sharding_indices().is_none() || meaning.is_part() {
            return false;
        }
        let sharded = |ty: &Type| {
            if ty.shape == meaning.result.shape {
                ty.sharded(self.grouping.size)
            } else {
                ty.clone()
            }
        };
        let operands: Vec<Type> = meaning.operands.iter().map(sharded).collect();
        let Ok(on_shards) = self.oracle.shape(&meaning.op, &operands) else { return false };
        // A body may use its operands' shapes as numbers, and would then compute something else.
        on_shards.result == sharded(&meaning.result) && on_shards.has_formula_of(meaning)
    }

    /// For each value, whether all the replicas of a group have the same one in every run.
    ///
    /// Every weight is taken to be uniform until its update shows otherwise.
    fn uniform_values(&self) -> ValueMap<bool> {
        let graph = &self.plan.graph;
        let updates = graph.updates();
        let mut is_uniform = graph.table(true);
        for (input, _) in graph.inputs() {
            is_uniform[input] = false;
        }
        loop {
            for (value, _) in graph.iter().filter(|(_, node)| !node.op.is_source()) {
                is_uniform[value] = self.gives_uniform(graph, value, &is_uniform);
            }
            let mut has_changed = false;
            for &(position, weight) in &updates {
                if is_uniform[weight] && !is_uniform[graph.outputs[position].value] {
                    is_uniform[weight] = false;
                    has_changed = true;
                }
            }
            if !has_changed {
                return is_uniform;
            }
        }
    }

    /// Whether an op's result is uniform, given which of its operands are.
    fn gives_uniform(&self, graph: &Graph, value: Value, is_uniform: &ValueMap<bool>) -> bool {
        let meaning = &self.meanings[value];
        let Some(Collective { communication, grouping }) = meaning.collective() else {
            let is_pure = meaning.is_repeatable() || meaning.kernel.is_some();
            let is_same_everywhere =
                |&operand: &Value| is_uniform[operand] && !graph[operand].ty.is_shard();
            return is_pure && graph[value].operands.iter().all(is_same_everywhere);
        };
        // Most collectives give all of their own group the same result. That must cover ours.
        let gives_each_its_own = matches!(
            communication,
            Communication::ReduceScatter(_) | Communication::AllReduce(Operator::Local)
        );
        let replicas = self.oracle.library().replicas();
        !gives_each_its_own && self.grouping.keeps(replicas, |replica| grouping.first(replica))
    }
}
