//! A graph as a plan with nothing in place, and which of its values lie outside the arena.

use std::sync::Arc;

use tuck_ir::{
    Graph, Name, Node, Origin, Output, Plan, Region, Storage, StorageKind, Value, ValueMap, Variant,
};
use tuck_ops::{Builder, Checked, Meaning, Oracle, inline};

use crate::effects::Effects;
use crate::updates;

/// A derived weight of up to this size may be kept beside its sources.
const SMALL_BYTES: usize = 64 << 10;

/// The inputs that must survive a run.
pub fn kept_inputs(graph: &Graph, keeps: impl Fn(&Name) -> bool) -> Vec<Value> {
    graph.inputs().filter(|(_, node)| keeps(&node.name)).map(|(value, _)| value).collect()
}

/// Which values are read so often that a weight derived from them would be a second copy.
pub struct Sharing {
    /// For each value, the one that it is a view of, or itself.
    sources: Vec<Value>,
    /// For each source, whether ops read more bytes of it than it has.
    is_shared: Vec<bool>,
}

impl Sharing {
    /// Counts the reads of a graph.
    pub fn of(graph: &Graph, meanings: &ValueMap<Arc<Meaning>>) -> Self {
        let (mut sources, mut read) =
            (Vec::<Value>::with_capacity(meanings.len()), vec![0usize; meanings.len()]);
        for (value, node) in graph.iter() {
            let is_view = meanings[value].is_view();
            sources.push(if is_view { sources[node.operands[0]] } else { value });
            // What is fetched is not held at all, nor is what a shard is taken of.
            let meaning = &meanings[value];
            let is_held = |&(position, _): &(usize, &Value)| {
                !is_view && !meaning.fetches(position) && !meaning.takes_shard()
            };
            for (_, &operand) in node.operands.iter().enumerate().filter(is_held) {
                let source = sources[operand];
                read[source] += graph[operand].ty.bytes().min(graph[source].ty.bytes());
            }
        }
        let is_shared = graph
            .iter()
            .map(|(value, node)| node.ty.bytes() > SMALL_BYTES && read[value] > node.ty.bytes())
            .collect();
        Self { sources, is_shared }
    }

    /// Whether the value's bytes are large, and read more than once.
    pub fn is_shared(&self, value: Value) -> bool {
        self.is_shared[self.sources[value]]
    }

    /// Whether a result may be computed once and kept outside the arena, given the bytes that it
    /// replaces.
    ///
    /// A piece may not, though it reads only padding: its value lies in the arena, and no reader
    /// fetches it.
    pub fn may_derive(meaning: &Meaning, replaced: usize) -> bool {
        let is_small = meaning.result.bytes() <= replaced.max(SMALL_BYTES);
        meaning.takes_shard() || meaning.is_repeatable() && !meaning.is_part() && is_small
    }
}

/// The plan that runs a graph in its own order, with a buffer for each value.
///
/// Views of weights cost nothing even here. A value derived from weights alone becomes a lazy
/// weight, unless that would hold a weight twice or make one larger; then it is computed in the
/// arena. So is one that is derived from a weight that is updated. Updates are written into their
/// weights, after the old values are read.
pub fn plain(oracle: &dyn Oracle, graph: &Graph) -> Checked<Plan> {
    let mut meanings = oracle.meanings(graph)?;
    let inlined = meanings
        .iter()
        .any(|meaning| meaning.inlined().is_some())
        .then(|| inline(oracle, graph).map(|inlined| inlined.graph))
        .transpose()?;
    let graph = if inlined.is_some() || graph.outputs.iter().any(|output| is_copied(graph, output))
    {
        let graph = copy_outputs_in(oracle, inlined.as_ref().unwrap_or(graph))?;
        meanings = oracle.meanings(&graph)?;
        graph
    } else {
        graph.clone()
    };
    let (sharing, in_arena, updated) =
        (Sharing::of(&graph, &meanings), updates::in_arena(&graph), graph.updated());
    let mut plan = Plan { storage: ValueMap::with_capacity(meanings.len()), graph };
    let mut effects = Effects::default();
    for (value, meaning) in plan.graph.values().zip(&meanings) {
        let node = &plan.graph[value];
        let mut storage = Storage::own(value, &node.ty.shape);
        if oracle.library().has_effects(&node.op) {
            storage.after = effects.follow(value, meaning);
        } else if meaning.spills() {
            storage.is_remote = true;
        } else if let Some(regions) = spilled_parts(&plan, node, meaning) {
            for (part, region) in node.operands.iter().zip(&regions) {
                let part = &mut plan.storage[*part];
                (part.buffer, part.view, part.is_remote) =
                    (value, storage.view.region(region), false);
            }
            (storage.variant, storage.is_remote) =
                (Variant::Holds((0..regions.len()).collect()), true);
        } else if !node.op.is_source()
            && !in_arena[value]
            && node.operands.iter().all(|&operand| plan.kind(operand) != StorageKind::Arena)
        {
            let stored = |&operand: &Value| {
                plan.graph[operand].ty.bytes().min(plan.graph[plan[operand].buffer].ty.bytes())
            };
            let replaced = node
                .operands
                .iter()
                .filter(|&&operand| !sharing.is_shared(operand))
                .map(stored)
                .sum();
            let stays = |&&operand: &&Value| {
                node.origin
                    .placement
                    .is_none_or(|own| plan.graph[operand].origin.placement == Some(own))
            };
            let source = node
                .operands
                .first()
                .filter(stays)
                .map(|&operand| &plan[operand])
                .filter(|_| meaning.is_view());
            if let Some((source, view)) =
                source.and_then(|source| Some((source, oracle.aliases(meaning, &source.view)?)))
            {
                storage =
                    Storage { variant: Variant::View, buffer: source.buffer, view, ..storage };
            } else if Sharing::may_derive(meaning, replaced)
                && node.operands.iter().all(|&read| {
                    plan.kind(read) == StorageKind::Weights && !updated[plan[read].buffer]
                })
            {
                storage.variant = Variant::Lazy;
            }
        }
        plan.storage.push(storage);
    }
    updates::store(oracle, plan, &meanings)
}

/// Outputs lie in the arena, so one that is a weight or a constant needs a copy. So does an input
/// that is an update.
fn is_copied(graph: &Graph, output: &Output) -> bool {
    let op = &graph[output.value].op;
    op.is_static_source() || op.is_source() && output.into.is_some()
}

/// Where each operand lies in a join of spilled pieces. They are stored straight into it, since
/// nothing could copy them.
fn spilled_parts(plan: &Plan, node: &Node, meaning: &Meaning) -> Option<Vec<Region>> {
    let region = |(position, &part): (usize, &Value)| {
        plan[part].is_remote.then(|| meaning.held(position))?
    };
    (meaning.is_part() && !node.operands.is_empty())
        .then(|| node.operands.iter().enumerate().map(region).collect())?
}

fn copy_outputs_in(oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
    let mut builder = Builder::rebuilding(oracle, graph);
    graph.nodes.iter().for_each(|node| _ = builder.copy(node, &node.operands));
    let mut moved: Vec<_> = graph.values().collect();
    for output in &graph.outputs {
        let node = &graph[output.value];
        if is_copied(graph, output) && moved[output.value] == output.value {
            let (name, origin) = (
                builder.names().fresh(&output.name),
                Origin { sources: [node.name.clone()].into(), by: None, ..node.origin.clone() },
            );
            moved[output.value] = builder
                .define(&name, origin, |builder| builder.call("identity", &[output.value], []))?;
        }
    }
    Ok(builder.finish_like(graph, &moved))
}
