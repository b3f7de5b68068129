//! Writing updates into their weights.
//!
//! An **update** is an output that replaces a weight. It is computed straight into its weight if
//! every other reader of the old value can run first (see `direct`). Otherwise it is computed in
//! the arena, and copied to the weight at the end. Nothing reads that copy, so it can always wait
//! for the last reader.
//!
//! A weight that is fetched, or whose update is a spill, lies in remote memory. Only spills can
//! write it there.

mod direct;
mod reads;

use std::sync::Arc;

use direct::DirectWrites;
use reads::{WeightRead, weight_reads};
use tuck_ir::{
    Diagnostic, EditedPlan, Graph, Node, Op, Operands, Plan, Provenance, Renumbering, Storage,
    StorageKind, Value, ValueMap,
};
use tuck_ops::{Checked, Editor, Meaning, Oracle};

/// For each value, whether it must be computed in the arena even if it reads only weights.
///
/// An output must. So must an update that an earlier plan of this graph chose to copy from there,
/// or planning the graph again would give another plan.
pub(crate) fn stays_in_arena(graph: &Graph) -> ValueMap<bool> {
    let mut stays = graph.returned();
    for update in graph.outputs.iter().filter(|output| output.into.is_some()) {
        let node = &graph[update.value];
        if node.origin.by == Some(Provenance::Update) {
            for &copied in &node.operands {
                stays[copied] = true;
            }
        }
    }
    stays
}

/// An update that is computed in the arena, and then copied to its weight.
struct DeferredUpdate {
    /// Its position among the outputs.
    output: usize,
    weight: Value,
    /// Where the weight lies.
    destination: StorageKind,
}

/// Moves each update into its weight, in a plan that computes them all in the arena or spills them
/// from there.
pub(crate) fn write_into_weights(
    oracle: &dyn Oracle,
    mut plan: Plan,
    meanings: &ValueMap<Arc<Meaning>>,
) -> Checked<EditedPlan> {
    let updates = plan.graph.updates();
    if updates.is_empty() {
        let moved = Renumbering::identity(&plan.graph);
        return Ok(EditedPlan { plan, moved });
    }

    let reads = weight_reads(&plan);
    let mut writes = DirectWrites::new(&plan, meanings, &reads);
    let mut deferred = Vec::new();
    for (output, weight) in updates {
        let update = plan.graph.outputs[output].value;
        let is_spilled = plan.kind(update) == StorageKind::Remote;
        let is_fetched = reads[weight].iter().any(|read| read.is_fetch(meanings));
        let is_remote = is_spilled || is_fetched;
        if is_remote {
            check_only_fetched(&plan.graph, meanings, weight, &reads[weight])?;
        }

        let can_reach_weight = is_spilled || !is_remote;
        if can_reach_weight && writes.try_write(&mut plan, update, weight) {
            continue;
        }
        if is_spilled {
            // It is not in the arena, so there is nothing to copy from.
            return Err(spill_has_another_use(&plan.graph[update], &plan.graph[weight]));
        }
        let destination = if is_remote { StorageKind::Remote } else { StorageKind::Weights };
        deferred.push(DeferredUpdate { output, weight, destination });
    }

    let mut order = writes.into_order();
    if !deferred.is_empty() {
        order.extend(append_copies(oracle, &mut plan, &deferred, &reads)?);
    }
    Ok(plan.reordered(&order))
}

/// Adds a step that copies each deferred update to its weight, and gives those steps. Every other
/// value keeps its number.
fn append_copies(
    oracle: &dyn Oracle,
    plan: &mut Plan,
    deferred: &[DeferredUpdate],
    reads: &ValueMap<Vec<WeightRead>>,
) -> Checked<Vec<Value>> {
    let graph = &plan.graph;
    let mut editor = Editor::appending(oracle, graph);
    let mut outputs = editor.outputs();
    let mut copies = Vec::new();
    for &DeferredUpdate { output, weight, destination } in deferred {
        let update = outputs[output].value;
        let node = &graph[update];
        let op = if destination == StorageKind::Remote { "spill" } else { "identity" };
        let meaning = oracle.shape(&Op::named(op, []), std::slice::from_ref(&node.ty))?;
        let copy = Node {
            name: editor.builder().names().fresh(&node.name),
            op: meaning.op.clone(),
            operands: Operands::from_slice(&[update]),
            ty: node.ty.clone(),
            origin: node.stood_for_by(Provenance::Update).placed(graph[weight].origin.placement),
        };
        let copy = editor.builder().copy(&copy, &copy.operands);
        outputs[output].value = copy;
        copies.push(copy);

        // The copy follows the update anyway, since it reads it.
        let readers = reads[weight].iter().map(|read| read.step);
        let mut after: Operands = readers.filter(|&reader| reader != update).collect();
        after.dedup();
        plan.storage.push(Storage { after, ..Storage::own(weight, &node.ty.shape) });
    }
    plan.graph = editor.finish_with(outputs).graph;
    Ok(copies)
}

/// Refuses a read of a remote weight that is not a fetch. The weight can't lie in two places.
fn check_only_fetched(
    graph: &Graph,
    meanings: &ValueMap<Arc<Meaning>>,
    weight: Value,
    reads: &[WeightRead],
) -> Checked<()> {
    let is_local = |read: &&WeightRead| read.needs_elements(meanings) && !read.is_fetch(meanings);
    let Some(read) = reads.iter().find(is_local) else { return Ok(()) };

    let reader = &graph[read.step].name;
    let weight = &graph[weight].name;
    let message = format!(
        "`{weight}` is updated in remote memory, but `{reader}` reads it without fetching it"
    );
    let help =
        format!("read `fetch({weight})` here, or neither fetch `{weight}` nor spill its update");
    Err(Diagnostic::error("update", message).at_value(reader, "the read").help(help))
}

fn spill_has_another_use(update: &Node, weight: &Node) -> Diagnostic {
    let message = format!(
        "`{}` can't be stored over `{}`, since it has another use",
        update.name, weight.name
    );
    Diagnostic::error("update", message)
        .at_value(&update.name, "this update")
        .help("give the update a `spill` of its own, which nothing reads")
}
