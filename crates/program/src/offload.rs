//! The values of a plan that lie in remote memory.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{Plan, StorageKind, Value};
use tuck_ops::{Checked, Oracle};

/// The buffers that a plan fetches from or spills to, each known by its owner.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offloaded {
    /// The weights, lazy weights and constants that are fetched, or stored over.
    pub weights: BTreeSet<Value>,
    /// Those of the weights that spills update.
    pub updated: BTreeSet<Value>,
    /// The first byte of each spilled value. Two share bytes only if one is finished with before
    /// the other is stored.
    pub spills: BTreeMap<Value, usize>,
    /// The bytes that the spilled values take together.
    pub spill_bytes: usize,
}

impl Offloaded {
    /// Finds them, and gives each spilled value the lowest gap that is free when it is first
    /// stored.
    pub fn of(oracle: &dyn Oracle, plan: &Plan) -> Checked<Self> {
        let (graph, mut found) = (&plan.graph, Self::default());
        let steps = || graph.iter().filter(|&(value, _)| plan.does_work(value));
        let (flights, mut last_use) = (plan.flights(), BTreeMap::new());
        for (step, node) in steps() {
            for &used in node
                .operands
                .iter()
                .chain([&step])
                .filter(|&&used| plan.kind(used) == StorageKind::Remote)
            {
                last_use.insert(plan[used].buffer, step);
            }
            if let Some(&source) =
                node.operands.first().filter(|&&source| plan.kind(source) == StorageKind::Weights)
                && oracle.meaning(graph, step)?.fetches(0)
            {
                found.weights.insert(plan[source].buffer);
            }
            if plan.is_update(step) && oracle.meaning(graph, step)?.spills() {
                found.weights.insert(plan[step].buffer);
                found.updated.insert(plan[step].buffer);
            }
        }
        // In rising order: each value's bytes, and the last step that uses them.
        let mut taken: Vec<(usize, usize, Value)> = Vec::new();
        for (step, _) in steps().filter(|&(step, _)| plan.kind(step) == StorageKind::Remote) {
            let owner = plan[step].buffer;
            found.spills.entry(owner).or_insert_with(|| {
                taken.retain(|&(.., last)| last.index() >= flights[step].start);
                let (bytes, mut start, mut position) = (graph[owner].ty.bytes(), 0, 0);
                while let Some(&(_, end, _)) =
                    taken.get(position).filter(|next| next.0 < start + bytes)
                {
                    (start, position) = (end, position + 1);
                }
                taken.insert(position, (start, start + bytes, last_use[&owner]));
                found.spill_bytes = found.spill_bytes.max(start + bytes);
                start
            });
        }
        Ok(found)
    }

    /// The weights, lazy weights and constants that steps use where they lie, or that are outputs
    /// and not remote.
    pub fn local_weights(&self, oracle: &dyn Oracle, plan: &Plan) -> Checked<BTreeSet<Value>> {
        let returned = plan.graph.outputs.iter().map(|output| plan[output.value].buffer);
        let mut owners: BTreeSet<_> =
            returned.filter(|owner| !self.updated.contains(owner)).collect();
        for (step, node) in plan.graph.iter().filter(|&(value, _)| plan.does_work(value)) {
            let fetched = usize::from(oracle.meaning(&plan.graph, step)?.fetches(0));
            owners.extend(node.operands[fetched..].iter().map(|&operand| plan[operand].buffer));
        }
        owners.retain(|&owner| plan.kind(owner) == StorageKind::Weights);
        Ok(owners)
    }
}
