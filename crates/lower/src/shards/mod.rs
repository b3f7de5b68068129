//! The linked groups of a plan, their reorders, and the lengths that those give their shards.
//!
//! A graph gives a shard the least length that will do, ⌈n/K⌉. Its reorder may need more slots, and
//! puts elements in all of them. Layouts are chosen while shards show only their first ⌈n/K⌉, and
//! then each shard takes the length of its storage, so that every step computes on all of it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tuck_ir::{Diagnostic, Layout, Name, Node, Plan, Share, Value, View, counted};
use tuck_ops::{Checked, LinkedGroup, Oracle, linked_groups};
use tuck_program::Reorder;

/// A plan's linked groups, and the reorders that they have so far.
#[derive(Default)]
pub(crate) struct Shards {
    groups: Vec<LinkedGroup>,
    group_of: FxHashMap<Value, usize>,
    /// By group, each with the shard that it was made for.
    reorders: FxHashMap<usize, (Reorder, Value)>,
}

/// The calls of a function share its buffers, and so their shards share reorders.
fn groups(oracle: &dyn Oracle, plan: &Plan) -> Checked<Vec<LinkedGroup>> {
    linked_groups(oracle, &plan.graph, plan.graph.values().map(|value| (value, plan[value].buffer)))
}

impl Shards {
    pub(crate) fn of(oracle: &dyn Oracle, plan: &Plan) -> Checked<Self> {
        let mut shards = Self { groups: groups(oracle, plan)?, ..Self::default() };
        for (index, LinkedGroup { members, grouping }) in shards.groups.iter().enumerate() {
            let Node { name, ty, .. } = &plan.graph[members[0]];
            let due = ty.whole().sharded(grouping.size);
            // A longer one was lowered before, and is resized like any other. Padding never
            // outgrows the whole.
            if !(due.elements()..=ty.whole().elements()).contains(&ty.elements()) {
                let among = counted(grouping.size, "replica");
                return Err(Diagnostic::misuse(
                    "linked-group",
                    format!("`{name}` is {ty}, but a shard among {among} is {due}"),
                )
                .at_value(name, "here")
                .help("correct the type, or the number of replicas, which `--replicas` sets"));
            }
            shards.group_of.extend(members.iter().map(|&member| (member, index)));
        }
        Ok(shards)
    }

    /// All the shards of a shard's group.
    pub(crate) fn linked(&self, shard: Value) -> &[Value] {
        &self.groups[self.group_of[&shard]].members
    }

    /// The reorder of a shard's group, and the shard that it was made for, once there is one.
    pub(crate) fn reorder(&self, shard: Value) -> Option<&(Reorder, Value)> {
        self.reorders.get(&self.group_of[&shard])
    }

    /// Makes the reorder of a shard's group from the layout of a whole, unless the group has one.
    pub(crate) fn found(&mut self, shard: Value, whole: Layout) {
        let group = self.group_of[&shard];
        let reference = Layout::new(
            whole.shares().iter().map(|share| Share { padding: 0, ..share.clone() }).collect(),
        );
        self.reorders
            .entry(group)
            .or_insert((Reorder { grouping: self.groups[group].grouping, reference }, shard));
    }

    /// Gives each shard the length of its storage. A group that has no reorder yet is cut from a
    /// whole on tile 0.
    pub(crate) fn widen(
        mut self,
        oracle: &dyn Oracle,
        mut plan: Plan,
    ) -> Checked<(Plan, Reorders)> {
        let (mut named, mut widened) = (FxHashMap::default(), BTreeMap::new());
        for (index, LinkedGroup { members, grouping }) in self.groups.iter().enumerate() {
            let ty = &plan.graph[members[0]].ty;
            let plain = || Reorder {
                grouping: *grouping,
                reference: Layout::whole(0, ty.whole().elements()),
            };
            let reorder = self.reorders.remove(&index).map_or_else(plain, |made| made.0);
            let slots = reorder.slots();
            widened.extend(
                members.iter().filter(|_| slots != ty.elements()).map(|&member| (member, slots)),
            );
            named.extend(
                members.iter().map(|&member| (plan.graph[member].name.clone(), reorder.clone())),
            );
        }
        let meanings = widened
            .keys()
            .map(|&shard| oracle.meaning(&plan.graph, shard))
            .collect::<Checked<Vec<_>>>()?;
        for ((shard, slots), narrow) in widened.into_iter().zip(meanings) {
            let (node, storage) = (&plan.graph[shard], &plan[shard]);
            let refusal = |why: &str, help: &str| {
                let message =
                    format!("`{}` needs {slots} slots on these tiles, but {why}", node.name);
                Diagnostic::misuse("shard", message).at_value(&node.name, "this shard").help(help)
            };
            if storage.view != View::dense(&node.ty.shape)
                || !plan.graph[storage.buffer].ty.is_shard()
            {
                return Err(refusal("it lies within another value", "give it a buffer of its own"));
            }
            if !node.op.is_source() {
                let wide =
                    oracle.shape(&narrow.for_slots(slots), &plan.graph.operand_types(shard)).ok();
                let wide = wide
                    .filter(|wide| *wide.result.shape == [slots] && wide.has_formula_of(&narrow));
                let wide = wide.ok_or_else(|| {
                    refusal("its op depends on its length", "use `whole_shape(x)` in the op's body")
                })?;
                plan.graph.nodes[shard].op = wide.op.clone();
            }
            plan.graph.nodes[shard].ty.shape = [slots].into();
            plan.storage[shard].view = View::dense(&[slots]);
        }
        Ok((plan, Reorders(named)))
    }
}

/// The reorder of each shard, by its name.
pub(crate) struct Reorders(FxHashMap<Name, Reorder>);

impl Reorders {
    /// Those of a plan that may have had copies of its shards added since.
    pub(crate) fn in_plan(
        &self,
        oracle: &dyn Oracle,
        plan: &Plan,
    ) -> Checked<BTreeMap<Value, Reorder>> {
        let mut reorders = BTreeMap::new();
        for LinkedGroup { members, .. } in groups(oracle, plan)? {
            let known = members.iter().find_map(|&member| self.0.get(&plan.graph[member].name));
            reorders
                .extend(members.into_iter().filter_map(|member| Some((member, known?.clone()))));
        }
        Ok(reorders)
    }
}
