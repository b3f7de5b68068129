//! The plain plan of a graph: nothing is in place, and the nodes run in the graph's order.
//!
//! Every other plan starts from this one. It settles what no later choice can change: which values
//! lie outside the arena, the order of side effects, and how updates reach their weights.

use std::borrow::Cow;
use std::sync::Arc;

use tuck_ir::{
    EditedPlan, Graph, Name, Origin, Output, Plan, Region, Renumbering, Storage, StorageKind,
    Value, ValueMap, Variant,
};
use tuck_ops::{Checked, Editor, Meaning, Oracle, inline, received_inputs};

use crate::effects::EffectOrder;
use crate::lazy::{WeightReuse, may_be_lazy};
use crate::updates;

/// The plan that runs a graph in its own order, with a buffer for each value.
///
/// Views of weights cost nothing even here. A value that is derived from weights alone becomes a
/// lazy weight. It is computed in the arena instead if it would hold a weight twice or make one
/// larger, or if one of those weights is updated. Updates are written into their weights, after the
/// old values are read.
pub fn plain(oracle: &dyn Oracle, graph: &Graph) -> Checked<Plan> {
    Ok(plain_segment(oracle, graph, &[])?.plan)
}

/// As [`plain`], for a segment whose `shared_weights` other segments read too. It also says where
/// each value of the graph is in the plan.
pub fn plain_segment(
    oracle: &dyn Oracle,
    graph: &Graph,
    shared_weights: &[Value],
) -> Checked<EditedPlan> {
    let mut meanings = oracle.meanings(graph)?;
    let mut moved = Renumbering::identity(graph);
    let mut graph = Cow::Borrowed(graph);

    // Each node of a plan is one step, so a body that is not one kernel is written out.
    if meanings.iter().any(|meaning| meaning.inlined().is_some()) {
        let inlined = inline(oracle, &graph)?;
        moved = inlined.moved;
        graph = Cow::Owned(inlined.graph);
    }
    let copied = outputs_to_copy(&graph);
    if !copied.is_empty() {
        graph = Cow::Owned(append_output_copies(oracle, &graph, &copied)?);
    }
    if let Cow::Owned(edited) = &graph {
        meanings = oracle.meanings(edited)?;
    }

    // Parameters come first, so no edit above has changed the number of a weight.
    let reuse = WeightReuse::of(&graph, &meanings, shared_weights);
    let plan = assign_storage(oracle, graph.into_owned(), &meanings, reuse);
    let stored = updates::write_into_weights(oracle, plan, &meanings)?;
    Ok(EditedPlan { plan: stored.plan, moved: moved.then(&stored.moved) })
}

/// Outputs lie in the arena, so one that is a weight or a constant needs a copy. So does an input
/// that is an update, since only a step can write a weight.
fn outputs_to_copy(graph: &Graph) -> Vec<Output> {
    let needs_copy = |output: &&Output| {
        let op = &graph[output.value].op;
        let is_update = |into: &Name| graph.weights().any(|(_, weight)| weight.name == *into);
        op.is_static_source() || (op.is_source() && output.into.as_ref().is_some_and(is_update))
    };
    graph.outputs.iter().filter(needs_copy).cloned().collect()
}

/// The graph that returns a copy of each of these outputs. Every value keeps its number.
fn append_output_copies(oracle: &dyn Oracle, graph: &Graph, copied: &[Output]) -> Checked<Graph> {
    let mut editor = Editor::appending(oracle, graph);
    for output in copied {
        let value = output.value;
        let has_copy = editor.moved()[value] != value;
        if has_copy {
            continue;
        }

        let node = &graph[value];
        let origin =
            Origin { sources: [node.name.clone()].into(), by: None, ..node.origin.clone() };
        let builder = editor.builder();
        let name = builder.names().fresh(&output.name);
        let copy = builder.define(&name, origin, |it| it.call("identity", &[value], []))?;
        editor.redirect(value, copy);
    }
    Ok(editor.finish().graph)
}

/// Gives each value its storage. Updates still lie in the arena, or are spilled from there.
fn assign_storage(
    oracle: &dyn Oracle,
    graph: Graph,
    meanings: &ValueMap<Arc<Meaning>>,
    reuse: WeightReuse,
) -> Plan {
    let derivations = Derivations {
        oracle,
        reuse,
        stays_in_arena: updates::stays_in_arena(&graph),
        is_updated: graph.updated(),
    };
    let mut effects = EffectOrder::default();
    let received = received_inputs(&graph, meanings);
    let mut last_receive = None;
    let mut plan = Plan { storage: ValueMap::with_capacity(meanings.len()), graph };

    for (value, meaning) in meanings.iter_enumerated() {
        let node = &plan.graph[value];
        let own = Storage::own(value, &node.ty.shape);
        let storage = if oracle.library().has_effects(&node.op) {
            Storage { after: effects.add(value, meaning), ..own }
        } else if meaning.receives() {
            // The caller has its rows in order, and can't go back.
            Storage { after: last_receive.replace(value).into_iter().collect(), ..own }
        } else if meaning.spills() || received.contains(&value) {
            Storage { is_remote: true, ..own }
        } else if let Some(regions) = regions_of_spilled_pieces(&plan, value, meaning) {
            join_in_remote_memory(&mut plan, value, own, &regions)
        } else {
            derivations.storage(&plan, value, meaning, own)
        };
        plan.storage.push(storage);
    }
    plan
}

/// If a node is a join of spilled pieces, the region of it that each of them is.
fn regions_of_spilled_pieces(plan: &Plan, join: Value, meaning: &Meaning) -> Option<Vec<Region>> {
    let pieces = &plan.graph[join].operands;
    if !meaning.is_part() || pieces.is_empty() {
        return None;
    }
    // Its kind is not enough: a piece must still own its buffer to be moved into the join's.
    let is_spill = |&piece: &Value| plan[piece].is_remote && !plan.graph[piece].op.is_source();
    if !pieces.iter().all(is_spill) {
        return None;
    }
    (0..pieces.len()).map(|position| meaning.held(position)).collect()
}

/// Has spilled pieces stored straight into their join, since no step can copy within remote memory.
/// Gives the join's storage.
fn join_in_remote_memory(
    plan: &mut Plan,
    join: Value,
    own: Storage,
    regions: &[Region],
) -> Storage {
    for (&piece, region) in plan.graph[join].operands.iter().zip(regions) {
        let storage = &mut plan.storage[piece];
        storage.buffer = join;
        storage.view = own.view.region(region);
        // Only the owner of a buffer says where that lies.
        storage.is_remote = false;
    }
    let variant = Variant::Holds((0..regions.len()).collect());
    Storage { variant, is_remote: true, ..own }
}

/// Decides whether a value whose operands all lie outside the arena can stay outside it too.
struct Derivations<'a> {
    oracle: &'a dyn Oracle,
    reuse: WeightReuse,
    stays_in_arena: ValueMap<bool>,
    is_updated: ValueMap<bool>,
}

impl Derivations<'_> {
    /// The value as a view of its operand, or as a lazy weight, or else in its `own` buffer.
    fn storage(&self, plan: &Plan, value: Value, meaning: &Meaning, own: Storage) -> Storage {
        let node = &plan.graph[value];
        let reads_arena = node.operands.iter().any(|&it| plan.kind(it) == StorageKind::Arena);
        if node.op.is_source() || self.stays_in_arena[value] || reads_arena {
            return own;
        }

        if let Some(operand) = viewed_operand(plan, value, meaning)
            && let Some(view) = self.oracle.aliases(meaning, &plan[operand].view)
        {
            return Storage { variant: Variant::View, buffer: plan[operand].buffer, view, ..own };
        }
        if self.is_lazy(plan, value, meaning) {
            return Storage { variant: Variant::Lazy, ..own };
        }
        own
    }

    fn is_lazy(&self, plan: &Plan, value: Value, meaning: &Meaning) -> bool {
        let graph = &plan.graph;
        let mut replaced_bytes = 0;
        for &operand in &graph[value].operands {
            let buffer = plan[operand].buffer;
            if plan.kind(operand) != StorageKind::Weights || self.is_updated[buffer] {
                return false;
            }
            if !self.reuse.is_reused(operand) {
                // A broadcast stores no more than its buffer does.
                replaced_bytes += graph[operand].ty.bytes().min(graph[buffer].ty.bytes());
            }
        }
        may_be_lazy(meaning, replaced_bytes, self.reuse.is_repacked(value))
    }
}

/// The operand of a view, unless the view is placed on other tiles than it.
fn viewed_operand(plan: &Plan, value: Value, meaning: &Meaning) -> Option<Value> {
    let node = &plan.graph[value];
    let &operand = node.operands.first()?;
    let placement = node.origin.placement;
    let may_stay = placement.is_none() || placement == plan.graph[operand].origin.placement;
    (meaning.is_view() && may_stay).then_some(operand)
}
