//! The steps that read the old value of each weight.

use std::sync::Arc;

use tuck_ir::{Plan, StorageKind, Value, ValueMap};
use tuck_ops::Meaning;

/// An operand of a step that lies in a weight.
#[derive(Clone, Copy)]
pub(super) struct WeightRead {
    pub(super) step: Value,
    /// Which of the step's operands it is.
    pub(super) position: usize,
}

impl WeightRead {
    /// Whether the step reads the elements, and doesn't just take the operand's type.
    pub(super) fn needs_elements(self, meanings: &ValueMap<Arc<Meaning>>) -> bool {
        meanings[self.step].reads(self.position)
    }

    /// Whether the step loads the elements from remote memory.
    pub(super) fn is_fetch(self, meanings: &ValueMap<Arc<Meaning>>) -> bool {
        self.needs_elements(meanings) && meanings[self.step].fetches(self.position)
    }
}

/// For each weight, the reads of it and of its views, in the order of the steps.
pub(super) fn weight_reads(plan: &Plan) -> ValueMap<Vec<WeightRead>> {
    let mut reads = plan.graph.table(Vec::new());
    for (step, node) in plan.graph.iter().filter(|&(value, _)| plan.does_work(value)) {
        for (position, &operand) in node.operands.iter().enumerate() {
            if plan.kind(operand) == StorageKind::Weights {
                reads[plan[operand].buffer].push(WeightRead { step, position });
            }
        }
    }
    reads
}
