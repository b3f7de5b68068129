//! The shards of a plan: how each is cut from its whole, and the length that this gives it.
//!
//! A **shard** is one replica's part of a tensor. Shards that meet in an op or in a buffer form a
//! **linked group**, and must all be cut alike. A [`Reorder`] says how.
//!
//! A graph gives a shard of n elements among K replicas the least length that will do, ⌈n/K⌉. Its
//! reorder may need more slots, and puts elements in all of them. Layouts are chosen while shards
//! show only their first ⌈n/K⌉. Then each shard takes the length of its storage, so that every step
//! computes on all of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{Diagnostic, Layout, Node, Plan, Renumbering, Share, Value, View, counted};
use tuck_ops::{Checked, LinkedGroup, Meaning, Oracle, linked_groups};
use tuck_program::Reorder;
use typed_index_collections::TiVec;

tuck_ir::typed_id! {
    /// A linked group of a plan.
    struct LinkedGroupId;
}

/// A plan's linked groups, and the reorders that they have so far.
#[derive(Default)]
pub(crate) struct Shards {
    groups: TiVec<LinkedGroupId, LinkedGroup>,
    group_of: FxHashMap<Value, LinkedGroupId>,
    reorders: FxHashMap<LinkedGroupId, GroupReorder>,
}

/// The reorder that a linked group has been given.
pub(crate) struct GroupReorder {
    pub(crate) reorder: Reorder,
    /// The shard that needed it first.
    pub(crate) made_for: Value,
}

/// The calls of a function share its buffers, and so their shards are linked too.
fn groups_of(oracle: &dyn Oracle, plan: &Plan) -> Checked<Vec<LinkedGroup>> {
    let with_owners = plan.graph.values().map(|value| (value, plan[value].buffer));
    linked_groups(oracle, &plan.graph, with_owners)
}

impl Shards {
    pub(crate) fn of(oracle: &dyn Oracle, plan: &Plan) -> Checked<Self> {
        let groups: TiVec<LinkedGroupId, _> = groups_of(oracle, plan)?.into();
        let mut group_of = FxHashMap::default();
        for (id, group) in groups.iter_enumerated() {
            check_length(&plan.graph[group.members[0]], group.grouping.size)?;
            group_of.extend(group.members.iter().map(|&shard| (shard, id)));
        }
        Ok(Self { groups, group_of, reorders: FxHashMap::default() })
    }

    /// All the shards of a shard's group.
    pub(crate) fn linked(&self, shard: Value) -> &[Value] {
        &self.groups[self.group_of[&shard]].members
    }

    /// The reorder of a shard's group, once it has one.
    pub(crate) fn reorder(&self, shard: Value) -> Option<&GroupReorder> {
        self.reorders.get(&self.group_of[&shard])
    }

    /// Makes the reorder of a shard's group from the shares of a whole, unless the group has one.
    pub(crate) fn cut_from(&mut self, shard: Value, whole: &[Share]) {
        let group = self.group_of[&shard];
        let unpadded = whole.iter().map(|share| Share { padding: 0, ..share.clone() });
        let reorder = Reorder {
            grouping: self.groups[group].grouping,
            reference: Layout::new(unpadded.collect()),
        };
        self.reorders.entry(group).or_insert(GroupReorder { reorder, made_for: shard });
    }

    /// Gives each shard the length of its storage, and returns the reorder of each. A group that
    /// has no reorder yet is cut from a whole on tile 0.
    pub(crate) fn resize(
        mut self,
        oracle: &dyn Oracle,
        plan: &mut Arc<Plan>,
    ) -> Checked<FxHashMap<Value, Reorder>> {
        let mut reorders = FxHashMap::default();
        let mut new_lengths = BTreeMap::new();
        for (id, group) in self.groups.iter_enumerated() {
            let ty = &plan.graph[group.members[0]].ty;
            let reorder = match self.reorders.remove(&id) {
                Some(made) => made.reorder,
                None => Reorder {
                    grouping: group.grouping,
                    reference: Layout::whole(0, ty.whole().elements()),
                },
            };
            let slots = reorder.slots();
            for &shard in &group.members {
                reorders.insert(shard, reorder.clone());
                if slots != ty.elements() {
                    new_lengths.insert(shard, slots);
                }
            }
        }

        // The graph is ill-typed while only some shards are resized, so it is asked about first.
        let mut old_meanings = Vec::new();
        for &shard in new_lengths.keys() {
            old_meanings.push(oracle.meaning(&plan.graph, shard)?);
        }
        for ((shard, slots), old_meaning) in new_lengths.into_iter().zip(old_meanings) {
            resize_shard(oracle, Arc::make_mut(plan), shard, slots, &old_meaning)?;
        }
        Ok(reorders)
    }
}

/// Refuses a shard whose length doesn't suit the number of replicas.
fn check_length(shard: &Node, replicas: usize) -> Checked<()> {
    let Node { name, ty, .. } = shard;
    let least = ty.whole().sharded(replicas);
    // A longer one was lowered before, and is resized like any other. Padding never outgrows the
    // whole.
    if (least.elements()..=ty.whole().elements()).contains(&ty.elements()) {
        return Ok(());
    }
    let among = counted(replicas, "replica");
    let message = format!("`{name}` is {ty}, but a shard among {among} is {least}");
    Err(Diagnostic::misuse("linked-group", message)
        .at_value(name, "here")
        .help("correct the type, or the number of replicas, which `--replicas` sets"))
}

/// Gives one shard a new length. Its operands have theirs already.
fn resize_shard(
    oracle: &dyn Oracle,
    plan: &mut Plan,
    shard: Value,
    slots: usize,
    old_meaning: &Meaning,
) -> Checked<()> {
    let node = &plan.graph[shard];
    let refusal = |reason: &str, help: &str| {
        let message = format!("`{}` needs {slots} slots on these tiles, but {reason}", node.name);
        Diagnostic::misuse("shard", message).at_value(&node.name, "this shard").help(help)
    };

    let storage = &plan[shard];
    let fills_buffer =
        storage.view == View::dense(&node.ty.shape) && plan.graph[storage.buffer].ty.is_shard();
    if !fills_buffer {
        return Err(refusal("it lies within another value", "give it a buffer of its own"));
    }

    if !node.op.is_source() {
        let operand_types = plan.graph.operand_types(shard);
        if let Ok(meaning) = oracle.shape(&old_meaning.for_slots(slots), &operand_types)
            && *meaning.result.shape == [slots]
            && meaning.has_formula_of(old_meaning)
        {
            plan.graph.nodes[shard].op = meaning.op.clone();
        } else {
            let help = "use `whole_shape(x)` in the op's body";
            return Err(refusal("its op depends on its length", help));
        }
    }
    plan.graph.nodes[shard].ty.shape = [slots].into();
    plan.storage[shard].view = View::dense(&[slots]);
    Ok(())
}

/// The reorders of the finished plan, from those of the plan before it was `moved`.
///
/// The copies of shards that were added meanwhile are linked to their sources, and take theirs.
pub(crate) fn follow_reorders(
    oracle: &dyn Oracle,
    plan: &Plan,
    old_reorders: FxHashMap<Value, Reorder>,
    moved: &Renumbering,
) -> Checked<BTreeMap<Value, Reorder>> {
    let known: FxHashMap<Value, Reorder> =
        old_reorders.into_iter().map(|(shard, reorder)| (moved[shard], reorder)).collect();

    let mut reorders = BTreeMap::new();
    for group in groups_of(oracle, plan)? {
        if let Some(reorder) = group.members.iter().find_map(|shard| known.get(shard)) {
            reorders.extend(group.members.iter().map(|&shard| (shard, reorder.clone())));
        }
    }
    Ok(reorders)
}
