//! Ordering a baseline so that large values are finished with early.
//!
//! A split takes consecutive nodes, and whatever waits across it stays whole. The scheduler minds only
//! the peak, so below that it may leave a large value waiting for a branch that would make it small:
//!
//! ```text
//! big = concat(…)                       big = concat(…)
//! a = conv(big)                         a = conv(big)
//! …many steps…              ─►          b = conv(pool(big))
//! b = conv(pool(big))                   …many steps…
//! ```
//!
//! So once a large value has been read, its other branches run at once, if they all can and together
//! leave far fewer bytes. One split can then hold the value and all its readers.

use std::sync::Arc;

use tuck_ir::{EditedPlan, Operands, Plan, StorageKind, Value, ValueMap, Variant};
use tuck_ops::{Checked, Meaning, Oracle};
use tuck_plan::Footprint;

/// A value is large if it is more than the peak divided by this.
const PEAK_DIVISOR: usize = 8;
/// The most nodes that are moved for one value.
const MAX_MOVED: usize = 32;
/// The most nodes of a branch after the one that reads the value.
const MAX_BRANCH: usize = 4;
/// The branches must leave at most this fraction of the value's bytes.
const WORTH_MOVING: f64 = 0.75;

/// The plan in such an order, and the bytes that are alive at each node. `live` has those of the
/// given order.
pub(super) fn with_early_readers(
    oracle: &dyn Oracle,
    plan: &Arc<Plan>,
    live: ValueMap<usize>,
) -> Checked<(Arc<Plan>, ValueMap<usize>)> {
    if plan.graph.has_pieces() {
        return Ok((plan.clone(), live));
    }
    let large = live.iter().max().map_or(0, |peak| peak / PEAK_DIVISOR);
    let order = Reorderer::new(oracle, plan)?.order(large);
    if order.is_sorted() {
        return Ok((plan.clone(), live));
    }

    // What lowering has added at a node, such as a temporary, moves with it.
    let footprint = Footprint::of(plan, &[]);
    let old_profile = footprint.profile(&plan.graph.values().collect::<Vec<_>>());
    let moved_live =
        |(&old, bytes): (&Value, usize)| bytes + live[old].saturating_sub(old_profile[old.index()]);
    let live = order.iter().zip(footprint.profile(&order)).map(moved_live).collect();
    let EditedPlan { plan, .. } = plan.reordered(&order);
    Ok((Arc::new(plan), live))
}

struct Reorderer<'a> {
    plan: &'a Plan,
    meanings: ValueMap<Arc<Meaning>>,
    users: ValueMap<Operands>,
    returned: ValueMap<bool>,
    is_placed: ValueMap<bool>,
    order: Vec<Value>,
}

impl<'a> Reorderer<'a> {
    fn new(oracle: &dyn Oracle, plan: &'a Plan) -> Checked<Self> {
        Ok(Self {
            plan,
            meanings: oracle.meanings(&plan.graph)?,
            users: plan.graph.users(),
            returned: plan.graph.returned(),
            is_placed: plan.graph.table(false),
            order: Vec::new(),
        })
    }

    fn order(mut self, large: usize) -> Vec<Value> {
        let plan = self.plan;
        for (value, node) in plan.graph.iter() {
            self.place(value);
            if !plan.does_work(value) {
                continue;
            }
            for &operand in &node.operands {
                let root = self.root(operand);
                if self.bytes(root) > large {
                    let branches = self.branches_to_move(root).unwrap_or_default();
                    branches.into_iter().for_each(|node| self.place(node));
                }
            }
        }
        self.order
    }

    fn place(&mut self, value: Value) {
        if !std::mem::replace(&mut self.is_placed[value], true) {
            self.order.push(value);
        }
    }

    fn is_view(&self, value: Value) -> bool {
        self.plan[value].variant == Variant::View
    }

    fn root(&self, mut value: Value) -> Value {
        while self.is_view(value) {
            value = self.plan.graph[value].operands[0];
        }
        value
    }

    fn bytes(&self, value: Value) -> usize {
        let is_in_arena = self.plan.kind(value) == StorageKind::Arena;
        if is_in_arena { self.plan.graph[value].ty.bytes() } else { 0 }
    }

    /// The nodes that finish with a value, in order, if they can run now and are worth it.
    fn branches_to_move(&self, root: Value) -> Option<Vec<Value>> {
        let mut moved = Vec::new();
        let mut bytes_left = 0;
        let mut views = vec![root];
        while let Some(view) = views.pop() {
            if self.returned[view] || self.users[view].len() > MAX_MOVED {
                return None;
            }
            for &user in &self.users[view] {
                if self.is_view(user) {
                    views.push(user);
                } else if !self.is_placed[user] && !moved.contains(&user) {
                    let branch = self.branch_from(user);
                    bytes_left += self.bytes(branch[branch.len() - 1]);
                    moved.extend(branch);
                }
            }
            if moved.len() + views.len() > MAX_MOVED {
                return None;
            }
        }
        let is_worth_it = bytes_left as f64 <= WORTH_MOVING * self.bytes(root) as f64;
        is_worth_it.then_some(moved).and_then(|moved| self.with_what_they_need(moved))
    }

    /// A reader, and the steps that follow from it alone, up to the one with the smallest result.
    fn branch_from(&self, reader: Value) -> Vec<Value> {
        let mut branch = vec![reader];
        let mut last = reader;
        while let [next] = self.users[last][..]
            && branch.len() <= MAX_BRANCH
            && !self.returned[last]
            && !self.is_view(next)
            && self.plan.graph[next].operands.iter().all(|&it| it == last || self.bytes(it) == 0)
        {
            branch.push(next);
            last = next;
        }
        let smallest = (0..branch.len()).min_by_key(|&at| self.bytes(branch[at])).unwrap_or(0);
        branch.truncate(smallest + 1);
        branch
    }

    /// These steps with the views and weights that they read, in order, unless they need another step
    /// that has not run.
    fn with_what_they_need(&self, mut nodes: Vec<Value>) -> Option<Vec<Value>> {
        let plan = self.plan;
        let can_move = |&step: &Value| {
            self.meanings[step].is_repeatable() && plan.kind(step) == StorageKind::Arena
        };
        if !nodes.iter().all(can_move) {
            return None;
        }
        let mut next = 0;
        while let Some(&node) = nodes.get(next) {
            next += 1;
            for earlier in plan.predecessors(node).filter(|&it| !self.is_placed[it]) {
                if nodes.contains(&earlier) {
                    continue;
                }
                let is_free = self.is_view(earlier) || self.bytes(earlier) == 0;
                if !is_free || plan.does_work(earlier) || nodes.len() > 8 * MAX_MOVED {
                    return None;
                }
                nodes.push(earlier);
            }
        }
        nodes.sort_unstable();
        nodes.dedup();
        Some(nodes)
    }
}
