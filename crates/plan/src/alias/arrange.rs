//! Choosing the order of a buffer's axes.
//!
//! Kernels want their last axis contiguous. After that, a part of a buffer can be freed on its own
//! only if it is contiguous, so an axis that is cut or concatenated should be outermost.

use tuck_ir::{Value, Variant, View};

use super::AliasModel;
use crate::footprint::runs;

/// The most members that are tried as the source of an order.
const MAX_MODELS: usize = 4;

impl AliasModel<'_> {
    /// Gives a family its best axis order, and names its buffer after its first whole member.
    pub(super) fn arrange(&mut self, family: Value) {
        if self.families[family].len() <= 1 {
            return;
        }
        self.families[family].sort_unstable();
        let members = self.families[family].clone();
        let whole: Vec<Value> =
            members.iter().copied().filter(|&member| self.fills_family(member)).collect();
        let current: Vec<_> =
            members.iter().map(|&member| (member, self.plan[member].view.clone())).collect();
        let mut best = (self.cost(&current), current);
        let mut models = whole.clone();
        models.dedup_by_key(|model| &self.plan[*model].view);
        for model in
            models.into_iter().take(MAX_MODELS).filter(|_| best.0 != (0, 0)).collect::<Vec<_>>()
        {
            let shape = &self.plan.graph[model].ty.shape;
            for outermost in (0..shape.len().saturating_sub(1).max(1))
                .filter(|&axis| axis == 0 || shape[axis] > 1)
            {
                if let Ok(moved) = self.moved(model, &with_outermost(shape, outermost), family) {
                    best = std::cmp::min_by_key(
                        best,
                        (self.cost(&moved.views), moved.views),
                        |candidate| candidate.0,
                    );
                }
            }
        }
        for (member, view) in best.1 {
            let storage = &mut self.plan.storage[member];
            (storage.buffer, storage.view) = (whole.first().copied().unwrap_or(family), view);
            storage.after.sort_unstable();
            storage.after.dedup();
        }
    }

    /// The elements that kernels would walk with a stride, and the most that one access would hold
    /// without using.
    fn cost(&self, views: &[(Value, View)]) -> (usize, usize) {
        let is_work = |value: &Value| self.plan[*value].variant != Variant::View;
        let (mut strided, mut idle) = (0, 0);
        for (value, view) in views {
            let accesses =
                self.users[*value].iter().chain([value]).filter(|node| is_work(node)).count();
            let is_strided =
                view.axes().iter().rfind(|axis| axis.0 > 1).is_some_and(|axis| axis.1.abs() > 1);
            strided += if is_strided { accesses * view.elements() } else { 0 };
            idle = idle.max(
                accesses.min(1)
                    * runs(view)
                        .iter()
                        .map(|run| run.len())
                        .sum::<usize>()
                        .saturating_sub(view.elements()),
            );
        }
        (strided, idle)
    }
}

/// The dense view in which one axis is outermost, and the others keep their order.
fn with_outermost(shape: &[usize], outermost: usize) -> View {
    let mut stored = shape.to_vec();
    stored[..(outermost + 1).min(shape.len())].rotate_right(usize::from(!shape.is_empty()));
    let position =
        |axis: usize| if axis == outermost { 0 } else { axis + usize::from(axis < outermost) };
    View::dense(&stored).permuted(&(0..shape.len()).map(position).collect::<Vec<_>>())
}
