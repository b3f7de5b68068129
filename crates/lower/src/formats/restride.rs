//! Storing a whole buffer in the format that its steps need.
//!
//! One value that fills the buffer is given new strides, and the other values follow it. Elements
//! that shared an address still do, and no others come to, so every write in place stays safe.

use std::collections::BTreeMap;

use tuck_ir::{OpKind, Operands, Plan, StorageKind, Value, ValueMap, Variant, View};
use tuck_ops::Format;
use tuck_plan::Remap;

use super::{FormattedStep, has_format};

/// The most sets of strides that are tried for one buffer.
const MAX_TRIALS: usize = 8;

/// A value, and a format that some step needs it in.
struct FormatDemand<'a> {
    value: Value,
    format: &'a Format,
}

/// A view for each value of a buffer.
type FamilyViews = BTreeMap<Value, View>;

/// Gives each buffer of the arena the strides that leave the fewest bytes to copy.
pub(super) fn restride_buffers(
    plan: &mut Plan,
    steps: &[FormattedStep],
    families: &ValueMap<Operands>,
) {
    let mut demands: BTreeMap<Value, Vec<FormatDemand<'_>>> = BTreeMap::new();
    for FormattedStep { step, formats } in steps {
        let tensors = plan.graph[*step].operands.iter().chain([step]);
        for (&value, format) in tensors.zip(formats.operands.iter().chain([&formats.result])) {
            if let Some(format) = format.as_ref().filter(|_| plan.kind(value) == StorageKind::Arena)
            {
                demands.entry(plan[value].buffer).or_default().push(FormatDemand { value, format });
            }
        }
    }

    let is_returned = plan.graph.returned();
    let mut is_restrided = plan.graph.table(false);
    for (owner, demands) in demands {
        let family = Family { plan, members: &families[owner], is_returned: &is_returned };
        for (value, view) in family.better_views(&demands).unwrap_or_default() {
            plan.storage[value].view = view;
            is_restrided[value] = true;
        }
    }

    // The lead of an overlap was worked out for the old strides.
    for (step, node) in plan.graph.iter() {
        if let Variant::Overlaps { operand, .. } = plan.storage[step].variant
            && (is_restrided[step] || is_restrided[node.operands[operand]])
        {
            plan.storage[step].variant = Variant::Fresh;
        }
    }
}

/// The values of one buffer.
struct Family<'a> {
    plan: &'a Plan,
    members: &'a [Value],
    is_returned: &'a ValueMap<bool>,
}

impl Family<'_> {
    /// The views that meet the most of the demands, unless the present ones do as well.
    fn better_views(&self, demands: &[FormatDemand<'_>]) -> Option<FamilyViews> {
        let plan = self.plan;
        let present: FamilyViews =
            self.members.iter().map(|&value| (value, plan[value].view.clone())).collect();
        let mut least = self.bytes_to_copy(demands, &present);
        let mut best = None;
        for (template, view) in self.trials(demands) {
            let Some(views) = self.following(template, &view) else { continue };
            let bytes = self.bytes_to_copy(demands, &views);
            if bytes < least {
                least = bytes;
                best = Some(views);
            }
        }
        best
    }

    fn bytes_to_copy(&self, demands: &[FormatDemand<'_>], views: &FamilyViews) -> usize {
        let is_unmet =
            |it: &&FormatDemand<'_>| !has_format(self.plan, it.value, &views[&it.value], it.format);
        demands.iter().filter(is_unmet).map(|demand| self.plan.graph[demand.value].ty.bytes()).sum()
    }

    /// Values that fill the buffer, each with a view to try. Where a format is wanted for a part of
    /// the buffer, such as a piece, the whole is stored in the same way.
    fn trials(&self, demands: &[FormatDemand<'_>]) -> Vec<(Value, View)> {
        let plan = self.plan;
        let length = self.members.iter().map(|&it| plan[it].view.span().end).max().unwrap_or(0);
        let fills = |value: Value| {
            let view = &plan[value].view;
            view.span() == (0..length) && view.elements() == length as usize && !view.repeats()
        };
        let filling: Vec<Value> = self.members.iter().copied().filter(|&it| fills(it)).collect();

        let mut trials = Vec::new();
        for &FormatDemand { value, format } in demands {
            if has_format(plan, value, &plan[value].view, format) {
                continue;
            }
            let in_same_way =
                |&whole: &Value| Some((whole, format.view_for(&plan.graph[whole].ty.shape)?));
            let trial = if fills(value) {
                Some((value, format.view.clone()))
            } else {
                filling.iter().find_map(in_same_way)
            };
            trials.extend(trial.filter(|trial| !trials.contains(trial)));
            if trials.len() == MAX_TRIALS {
                break;
            }
        }
        trials
    }

    /// Each value's view once `template` has this one, if they can all follow it.
    fn following(&self, template: Value, view: &View) -> Option<FamilyViews> {
        let plan = self.plan;
        let remap = Remap::new(&plan[template].view, view);
        let mut views = FamilyViews::new();
        for &value in self.members {
            let node = &plan.graph[value];
            let moved = remap.apply(&plan[value].view)?;
            // The caller reads and writes in row-major order, and so do the other replicas.
            let is_seen_outside =
                self.is_returned[value] || *node.op.kind() == OpKind::Input || node.ty.is_shard();
            if is_seen_outside && moved != plan[value].view {
                return None;
            }
            views.insert(value, moved);
        }
        Some(views)
    }
}
