//! Choosing the order of a buffer's axes, once its family is complete.
//!
//! Kernels want their last axis contiguous. After that, a part of a buffer can be freed on its own
//! only if it is contiguous, so an axis that is cut or concatenated should be outermost.

use tuck_ir::{Value, Variant, View};

use super::AliasModel;
use super::families::MemberView;
use crate::runs::runs;

/// The most members of a family whose axes are tried as those of the buffer.
const MAX_TEMPLATES: usize = 4;

/// What an axis order costs. The fields are compared in order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct ArrangementCost {
    /// The elements that kernels would walk with a stride.
    strided: usize,
    /// The most elements that one access would keep live without using them.
    unused: usize,
}

impl AliasModel<'_> {
    /// Gives the family of a buffer its best axis order, and names the buffer after the first
    /// member that fills it.
    pub(super) fn arrange_family(&mut self, buffer: Value) {
        if self.families[buffer].len() <= 1 {
            return;
        }
        self.families[buffer].sort_unstable();
        let members = self.families[buffer].iter().copied();
        let filling: Vec<Value> = members.filter(|&member| self.fills_buffer(member)).collect();
        let owner = filling.first().copied().unwrap_or(buffer);

        for MemberView { value, view } in self.best_views(buffer, filling) {
            let storage = &mut self.plan.storage[value];
            storage.buffer = owner;
            storage.view = view;
            storage.after.sort_unstable();
            storage.after.dedup();
        }
    }

    /// The cheapest views for a family. Each of the `templates`, which fill the buffer, is tried as
    /// a dense tensor with each of its axes outermost.
    fn best_views(&self, buffer: Value, mut templates: Vec<Value>) -> Vec<MemberView> {
        let current = |&value: &Value| MemberView { value, view: self.plan[value].view.clone() };
        let mut best: Vec<MemberView> = self.families[buffer].iter().map(current).collect();
        let mut least_cost = self.arrangement_cost(&best);
        if least_cost == ArrangementCost::default() {
            return best;
        }

        templates.dedup_by_key(|template| &self.plan[*template].view);
        for template in templates.into_iter().take(MAX_TEMPLATES) {
            for view in dense_views(&self.plan.graph[template].ty.shape) {
                let Ok(relocation) = self.relocate(template, &view, buffer) else { continue };
                let cost = self.arrangement_cost(&relocation.members);
                if cost < least_cost {
                    least_cost = cost;
                    best = relocation.members;
                }
            }
        }
        best
    }

    fn arrangement_cost(&self, members: &[MemberView]) -> ArrangementCost {
        let mut cost = ArrangementCost::default();
        for MemberView { value, view } in members {
            let nodes = self.users[*value].iter().chain([value]);
            let accesses = nodes.filter(|&&node| self.plan[node].variant != Variant::View).count();
            if accesses == 0 {
                continue;
            }
            if is_strided(view) {
                cost.strided += accesses * view.elements();
            }
            let covered: usize = runs(view).iter().map(|run| run.len()).sum();
            cost.unused = cost.unused.max(covered.saturating_sub(view.elements()));
        }
        cost
    }
}

/// Whether the innermost axis that has several indices skips elements.
pub(crate) fn is_strided(view: &View) -> bool {
    let innermost = view.axes().iter().rfind(|&&(extent, _)| extent > 1);
    innermost.is_some_and(|&(_, stride)| stride.abs() > 1)
}

/// The row-major view of a shape, and then each dense view that has another axis outermost. The
/// last axis always stays innermost.
fn dense_views(shape: &[usize]) -> impl Iterator<Item = View> + '_ {
    let inner_axes = (1..shape.len().saturating_sub(1)).filter(|&axis| shape[axis] > 1);
    std::iter::once(View::dense(shape)).chain(inner_axes.map(|axis| with_outermost(shape, axis)))
}

/// The dense view in which one axis is outermost, and the others keep their order.
pub fn with_outermost(shape: &[usize], outermost: usize) -> View {
    let mut stored_shape = shape.to_vec();
    stored_shape[..=outermost].rotate_right(1);
    // For each axis of `shape`, where it is in `stored_shape`.
    let mut positions: Vec<usize> = (0..shape.len()).collect();
    positions[..=outermost].rotate_left(1);
    View::dense(&stored_shape).permuted(&positions)
}
