//! Shards: which ops take them, and which of them must be divided alike.
//!
//! A shard holds some of a tensor's elements, and padding, in an order that only lowering decides.
//! So no op may take one unless it treats every element alike, and what the padding holds can never
//! reach a result.

use std::collections::BTreeMap;
use std::sync::Arc;

use tuck_ir::{Diagnostic, Graph, Node, Type, Value, ValueMap, ValueSets, listed};

use crate::{Checked, Exchange, Grouping, IndexMap, Meaning, Oracle, Resource};

/// Shards whose elements must be dealt to the replicas in the same way, because they meet in an op
/// or share storage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkedGroup {
    /// The shards, in order. They have one shape and one meta-shape.
    pub members: Vec<Value>,
    /// The replicas that each tensor is divided among. Where no collective says, that is all of
    /// them.
    pub grouping: Grouping,
}

/// Carries meta-shapes through an op, or refuses operands that its sharding indices don't allow.
pub(crate) fn carry_meta_shapes(mut meaning: Meaning) -> Checked<Meaning> {
    // The second operand of a collective is a link, which names a group and is not read.
    let is_link = |operand: usize| operand > 0 && meaning.collective().is_some();
    let is_shard = |&operand: &usize| meaning.operands[operand].is_shard() && !is_link(operand);
    let shards: Vec<_> = (0..meaning.operands.len()).filter(is_shard).collect();
    if shards.is_empty() {
        return Ok(meaning);
    }
    // The ops of a body have answered for themselves, and a function declares its types.
    if meaning.primitive().is_some() || meaning.is_opaque() {
        let meta_shape = result_meta_shape(&meaning, &shards)?;
        meaning.result.set_meta_shape(meta_shape);
    }
    // A piece of a shard would be no known part of the tensor.
    meaning.index_map = IndexMap::opaque(&meaning.operands, &meaning.result);
    Ok(meaning)
}

/// The meta-shape of an op's result, given the positions of the operands that are `shards`.
fn result_meta_shape(meaning: &Meaning, shards: &[usize]) -> Checked<Option<Arc<[usize]>>> {
    let refusal = |why: &str, help: &str| {
        let operands = listed(&meaning.operands);
        let message = format!("`{}` can't take ({operands}): {why}", meaning.op.label());
        Diagnostic::misuse("shard", message).help(help)
    };
    let shard = &meaning.operands[shards[0]];

    let indices = meaning.sharding_indices().filter(|indices| {
        let takes_shards = shards.iter().all(|operand| indices.operands.contains(operand));
        takes_shards && (!indices.has_result || meaning.result.shape == shard.shape)
    });
    let Some(indices) = indices else {
        let help = "use `replicated_all_gather` on the shard first";
        return Err(refusal("it needs the whole tensor, not a shard", help));
    };

    // A single number applies to every element alike, so it needn't be a shard.
    let differs =
        |ty: &Type| ty.meta_shape() != shard.meta_shape() && (ty.is_shard() || ty.elements() > 1);
    if indices.operands.iter().any(|&operand| differs(&meaning.operands[operand])) {
        let help = "give them one meta-shape; `reduce_scatter(x, op=\"local\", sharded=true)` \
                    takes a shard of `x`";
        return Err(refusal("these must be sharded together", help));
    }
    Ok(if indices.has_result { shard.meta_shape().cloned() } else { None })
}

/// The linked groups of a graph whose calls and bodies are written out. `shared` pairs the values
/// that share storage.
pub fn linked_groups(
    oracle: &dyn Oracle,
    graph: &Graph,
    shared: impl IntoIterator<Item = (Value, Value)>,
) -> Checked<Vec<LinkedGroup>> {
    if !graph.has_shards() {
        return Ok(Vec::new());
    }
    check_ports(graph)?;
    let meanings = oracle.meanings(graph)?;
    let is_shard = |value: Value| graph[value].ty.is_shard();

    let mut links = ValueSets::new(graph);
    let collectives = link_through_ops(graph, &meanings, &mut links);
    let updates = graph.updates().into_iter();
    let updates = updates.map(|(position, weight)| (graph.outputs[position].value, weight));
    for (a, b) in shared.into_iter().chain(updates) {
        if is_shard(a) && is_shard(b) {
            links.merge(a, b);
        }
    }

    let replicas = oracle.library().replicas();
    let all = Grouping { stride: 1, size: replicas };
    let mut groups = BTreeMap::new();
    for shard in graph.values().filter(|&value| is_shard(value)) {
        let empty = LinkedGroup { members: Vec::new(), grouping: all };
        let group = groups.entry(links.leader(shard)).or_insert(empty);
        group.members.push(shard);
        check_alike(&graph[group.members[0]], &graph[shard])?;
    }

    // The reorders come first, since they decide the grouping that an all-reduce is judged by.
    let (reorders, reductions): (Vec<_>, Vec<_>) =
        collectives.into_iter().partition(|it| meanings[it.node].reordering().is_some());
    let mut first_reorders = BTreeMap::new();
    for reorder in reorders {
        let root = links.leader(reorder.shard);
        let Some(group) = groups.get_mut(&root) else { continue };
        let first = *first_reorders.entry(root).or_insert(reorder);
        check_same_grouping(graph, first, reorder)?;
        group.grouping = first.grouping;
    }
    for reduction in reductions {
        if let Some(group) = groups.get(&links.leader(reduction.shard)) {
            check_across(&graph[reduction.node], reduction.grouping, group.grouping, replicas)?;
        }
    }
    Ok(groups.into_values().collect())
}

/// A collective that reads or gives a shard.
#[derive(Clone, Copy)]
struct ShardCollective {
    node: Value,
    shard: Value,
    grouping: Grouping,
}

/// Links the shards that meet in one op or in one remote buffer, and gives the collectives on them.
fn link_through_ops(
    graph: &Graph,
    meanings: &ValueMap<Arc<Meaning>>,
    links: &mut ValueSets,
) -> Vec<ShardCollective> {
    let mut collectives = Vec::new();
    let mut first_in_buffer = BTreeMap::new();
    for (value, node) in graph.iter() {
        let tensors = std::iter::once(value).chain(node.operands.iter().copied());
        let mut shards = tensors.filter(|&tensor| graph[tensor].ty.is_shard());
        let Some(shard) = shards.next() else { continue };
        for other in shards {
            links.merge(shard, other);
        }

        let meaning = &meanings[value];
        if let Some(Exchange { resource: Resource::Buffer(id), .. }) = meaning.exchange() {
            links.merge(shard, *first_in_buffer.entry(id).or_insert(shard));
        }
        if let Some(collective) = meaning.collective() {
            // A link stands for the value that it is a view of.
            if let Some(mut link) = node.operands.get(1).copied() {
                while meanings[link].is_view() {
                    link = graph[link].operands[0];
                }
                links.merge(shard, link);
            }
            collectives.push(ShardCollective { node: value, shard, grouping: collective.grouping });
        }
    }
    collectives
}

/// Which elements a shard holds depends on the target, so the caller never sees one.
fn check_ports(graph: &Graph) -> Checked<()> {
    let check = |node: &Node, port: &str, help: &str| {
        if !node.ty.is_shard() {
            return Ok(());
        }
        let message = format!("`{}` is a shard, so it can't be {port}", node.name);
        let label = format!("this is {}", node.ty);
        Err(Diagnostic::misuse("shard", message).at_value(&node.name, label).help(help))
    };
    for (_, input) in graph.inputs() {
        check(input, "an input", "take it whole, and use `reduce_scatter` on it")?;
    }
    for output in graph.results() {
        check(&graph[output.value], "an output", "return its `replicated_all_gather`")?;
    }
    Ok(())
}

/// The members of a group must have one shape and one meta-shape.
fn check_alike(first: &Node, other: &Node) -> Checked<()> {
    let what = if first.ty.meta_shape() != other.ty.meta_shape() {
        "meta-shapes"
    } else if first.ty.shape != other.ty.shape {
        "shapes"
    } else {
        return Ok(());
    };
    Err(conflict(first, other, what)
        .at_value(&other.name, format!("this is {}", other.ty))
        .at_value(&first.name, format!("this is {}", first.ty)))
}

/// The reorders of a group must divide the replicas alike.
fn check_same_grouping(
    graph: &Graph,
    first: ShardCollective,
    other: ShardCollective,
) -> Checked<()> {
    if first.grouping == other.grouping {
        return Ok(());
    }
    Err(conflict(&graph[first.node], &graph[other.node], "groups of replicas")
        .at_value(&graph[other.node].name, format!("in groups of {}", other.grouping))
        .at_value(&graph[first.node].name, format!("in groups of {}", first.grouping)))
}

fn conflict(first: &Node, other: &Node, what: &str) -> Diagnostic {
    let names = format!("`{}` and `{}`", first.name, other.name);
    let message = format!("{names} are in one linked group, but their {what} differ");
    Diagnostic::misuse("linked-group", message)
        .help("make them agree, or remove the op or the link that joins them")
}

/// An all-reduce of shards must combine the same elements on all of its members.
fn check_across(node: &Node, reduced: Grouping, sharded: Grouping, replicas: usize) -> Checked<()> {
    if reduced.keeps(replicas, |replica| sharded.position(replica)) {
        return Ok(());
    }
    let message = format!("`{}` would combine different shards of one tensor", node.name);
    let label =
        format!("it reduces in groups of {reduced}, but the shards are in groups of {sharded}");
    Err(Diagnostic::misuse("linked-group", message)
        .at_value(&node.name, label)
        .help("reduce among replicas that hold the same shard, or gather first"))
}
