//! Keeping the tensors of target kernels in the axis orders that those need.
//!
//! Each such value gets its order before any variant is proposed, and a variant that would change
//! it is refused. So a transpose that a kernel can't read stays a step, which the search sees and
//! counts. Padding is left out here, since a view with gaps could not move from buffer to buffer.
//! Lowering adds it, and sees to any value whose order can't be settled here.

use tuck_ir::{StorageKind, Value};
use tuck_ops::{Format, Primitive};

use super::AliasModel;

impl AliasModel<'_> {
    /// Gives each tensor of a target kernel its order. Where two kernels disagree, the first wins.
    pub(super) fn order_kernel_tensors(&mut self) {
        for step in self.plan.graph.values() {
            let meaning = self.meanings[step].clone();
            if meaning.target_kernel.is_none() {
                continue;
            }
            self.demand(step, meaning.result_format());
            for (position, operand) in
                self.plan.graph[step].operands.clone().into_iter().enumerate()
            {
                self.demand(operand, meaning.operand_format(position));
            }
        }
    }

    fn demand(&mut self, value: Value, format: Option<&Format>) {
        let Some(format) = format else { return };
        self.reorder(value, format);
        self.has_format[value] = true;
        // A cut can be a view only if what it is cut from is stored in the same way.
        if let Some(Primitive::Cut(_)) = self.meaning(value).primitive() {
            self.reorder(self.plan.graph[value].operands[0], format);
        }
    }

    /// Stores a value in a format's order, unless something else decides its strides.
    fn reorder(&mut self, value: Value, format: &Format) {
        let ty = &self.plan.graph[value].ty;
        let is_free = self.plan.kind(value) == StorageKind::Arena
            && !self.must_be_row_major[value]
            && !self.has_format[value]
            && !ty.is_shard();
        if is_free && let Some(view) = format.unpadded_view_for(&ty.shape) {
            self.spans[value] = view.span();
            self.plan.storage[value].view = view;
        }
    }
}
