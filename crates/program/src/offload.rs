//! The values of a plan that lie in remote memory.
//!
//! Those are the weights that are fetched when they are needed, and the values that are spilled. A
//! weight keeps its bytes for good. Spilled values share theirs, by first fit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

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

/// A spilled value that has its bytes.
struct SpillSlot {
    bytes: Range<usize>,
    last_use: Value,
}

fn steps(plan: &Plan) -> impl Iterator<Item = Value> {
    plan.graph.values().filter(|&value| plan.does_work(value))
}

impl Offloaded {
    /// Finds them, and gives each spilled value the lowest gap that is free when it is first
    /// stored.
    pub fn of(oracle: &dyn Oracle, plan: &Plan) -> Checked<Self> {
        let mut offloaded = Self::default();
        offloaded.find_weights(oracle, plan)?;
        offloaded.place_spills(plan);
        Ok(offloaded)
    }

    fn find_weights(&mut self, oracle: &dyn Oracle, plan: &Plan) -> Checked<()> {
        for step in steps(plan) {
            if let Some(&source) = plan.graph[step].operands.first()
                && plan.kind(source) == StorageKind::Weights
                && oracle.meaning(&plan.graph, step)?.fetches(0)
            {
                self.weights.insert(plan[source].buffer);
            }
            if plan.is_update(step) && oracle.meaning(&plan.graph, step)?.spills() {
                self.weights.insert(plan[step].buffer);
                self.updated.insert(plan[step].buffer);
            }
        }
        Ok(())
    }

    fn place_spills(&mut self, plan: &Plan) {
        let last_uses = last_remote_uses(plan);
        let flights = plan.flights();

        // In the order of their bytes.
        let mut taken: Vec<SpillSlot> = Vec::new();
        for step in steps(plan) {
            let owner = plan[step].buffer;
            if plan.kind(step) != StorageKind::Remote || self.spills.contains_key(&owner) {
                continue;
            }
            // A store may start as early as the first exchange that it is merged with.
            taken.retain(|slot| slot.last_use.index() >= flights[step].start);

            let length = plan.graph[owner].ty.bytes();
            let mut start = 0;
            let mut position = 0;
            while let Some(next) = taken.get(position)
                && next.bytes.start < start + length
            {
                start = next.bytes.end;
                position += 1;
            }

            let end = start + length;
            taken.insert(position, SpillSlot { bytes: start..end, last_use: last_uses[&owner] });
            self.spills.insert(owner, start);
            self.spill_bytes = self.spill_bytes.max(end);
        }
    }

    /// The weights, lazy weights and constants that steps use where they lie, or that are outputs
    /// and not remote.
    pub fn local_weights(&self, oracle: &dyn Oracle, plan: &Plan) -> Checked<BTreeSet<Value>> {
        let returned = plan.graph.outputs.iter().map(|output| plan[output.value].buffer);
        let mut owners: BTreeSet<Value> =
            returned.filter(|owner| !self.updated.contains(owner)).collect();
        for step in steps(plan) {
            let fetched_count = usize::from(oracle.meaning(&plan.graph, step)?.fetches(0));
            let read_in_place = &plan.graph[step].operands[fetched_count..];
            owners.extend(read_in_place.iter().map(|&operand| plan[operand].buffer));
        }
        owners.retain(|&owner| plan.kind(owner) == StorageKind::Weights);
        Ok(owners)
    }
}

/// For each spilled buffer, the last step that stores to it or fetches from it.
fn last_remote_uses(plan: &Plan) -> BTreeMap<Value, Value> {
    let mut last_uses = BTreeMap::new();
    for step in steps(plan) {
        for &touched in plan.graph[step].operands.iter().chain([&step]) {
            if plan.kind(touched) == StorageKind::Remote {
                last_uses.insert(plan[touched].buffer, step);
            }
        }
    }
    last_uses
}
