//! What fusion needs to know of each op and of each read, whatever the groups are.

use std::sync::Arc;

use tuck_ir::{DType, Graph, OpKind, Operands, Plan, StorageKind, Value, ValueMap};
use tuck_ops::{Checked, Meaning, Oracle};

pub(super) fn is_narrow(dtype: DType) -> bool {
    dtype.is_byte() || dtype.is_half()
}

/// Answers which ops of a plan could be fused with which.
pub(super) struct Fusability<'a> {
    plan: &'a Plan,
    pub(super) users: ValueMap<Operands>,
    pub(super) meanings: ValueMap<Arc<Meaning>>,
}

impl<'a> Fusability<'a> {
    pub(super) fn of(oracle: &dyn Oracle, plan: &'a Plan) -> Checked<Self> {
        Ok(Self { plan, users: plan.graph.users(), meanings: oracle.meanings(&plan.graph)? })
    }

    pub(super) fn graph(&self) -> &'a Graph {
        &self.plan.graph
    }

    pub(super) fn is_in_arena(&self, value: Value) -> bool {
        self.plan.kind(value) == StorageKind::Arena
    }

    /// Whether a node may be a member of a group. A piece may not, nor may an op that is fused
    /// already, or one that is computed only once from weights.
    pub(super) fn is_fusable(&self, value: Value) -> bool {
        let meaning = &self.meanings[value];
        meaning.kernel.is_some()
            && !meaning.is_pinned
            && (self.is_in_arena(value) || self.plan.is_update(value))
            && matches!(meaning.op.kind(), OpKind::Named { .. })
    }

    /// Whether `reader` could take `value` an element at a time, as it is computed. A matmul or a
    /// conv can't, since it needs its operands in memory.
    pub(super) fn reads_elementwise(&self, reader: Value, value: Value) -> bool {
        let Some(kernel) = &self.meanings[reader].kernel else { return false };
        let mut operands = self.graph()[reader].operands.iter().enumerate();
        self.is_fusable(reader)
            && !operands.any(|(position, &operand)| operand == value && kernel.head_reads(position))
    }

    pub(super) fn widens(&self, value: Value) -> bool {
        widens(&self.meanings[value])
    }
}

/// Whether an op makes floats of one narrow tensor, element by element, as a dequantization or a
/// cast from f16 does.
pub(super) fn widens(meaning: &Meaning) -> bool {
    let result = &meaning.result;
    let is_elementwise =
        meaning.kernel.as_ref().is_some_and(|kernel| kernel.head().is_none() && !kernel.reduces());
    if !is_elementwise || !result.dtype.is_float() {
        return false;
    }
    let mut full_sized = meaning.operands.iter().filter(|ty| ty.elements() == result.elements());
    let Some(operand) = full_sized.next() else { return false };
    full_sized.next().is_none() && is_narrow(operand.dtype) && operand.dtype != result.dtype
}
