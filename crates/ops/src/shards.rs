//! Shards: which ops take them, and which of them must be divided alike.
//!
//! A shard holds some of a tensor's elements, and padding, in an order that only lowering decides.
//! So no op may take one unless it treats every element alike, and what the padding holds can never
//! reach a result.

use std::collections::BTreeMap;

use tuck_ir::{Diagnostic, Graph, Node, Op, Type, Value, listed};

use crate::primitive::{Operator, ReduceScatter};
use crate::{
    Checked, Collective, Communication, Exchange, Grouping, IndexMap, Meaning, Oracle, Primitive,
    Resource,
};

/// Shards that share one reorder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkedGroup {
    /// The shards, in order. They have one shape and one meta-shape.
    pub members: Vec<Value>,
    /// The replicas that each tensor is divided among. Where no collective says, that is all of
    /// them.
    pub grouping: Grouping,
}

impl Meaning {
    /// The collective, if the op makes shards of a whole or a whole of shards.
    pub fn reordering(&self) -> Option<Collective> {
        self.collective().filter(|_| self.result.is_shard() != self.operands[0].is_shard())
    }

    /// Whether the op only takes its replica's own shard of a whole, and so needs no other replica.
    pub fn takes_shard(&self) -> bool {
        self.reordering()
            .is_some_and(|own| own.communication == Communication::ReduceScatter(Operator::Local))
    }

    /// Whether the op makes a whole of shards.
    pub fn gathers_shards(&self) -> bool {
        self.reordering().is_some_and(|own| own.communication == Communication::AllGather)
    }

    /// The op that does the same for shards of this length.
    pub fn for_slots(&self, slots: usize) -> Op {
        match self.primitive() {
            Some(Primitive::ReduceScatter(op)) => {
                Primitive::ReduceScatter(ReduceScatter { slots, ..op.clone() }).op()
            }
            _ => self.op.clone(),
        }
    }

    /// Whether two meanings of one op do the same to each element. A body that asks for a size may
    /// not.
    pub fn has_formula_of(&self, other: &Self) -> bool {
        let formula = |meaning: &Self| {
            let steps = meaning.kernel.iter().flat_map(|kernel| &kernel.steps);
            steps.map(|step| (step.work.clone(), step.operands.clone())).collect::<Vec<_>>()
        };
        formula(self) == formula(other)
    }
}

/// Carries meta-shapes through an op, or refuses operands that its sharding indices don't allow.
pub(crate) fn carry(mut meaning: Meaning) -> Checked<Meaning> {
    let is_link = |position: usize| position > 0 && meaning.collective().is_some();
    let shards: Vec<_> = (0..meaning.operands.len())
        .filter(|&at| meaning.operands[at].is_shard() && !is_link(at))
        .collect();
    let Some(&first) = shards.first() else { return Ok(meaning) };
    // The ops of a body have answered for themselves, and a function declares its types.
    if meaning.primitive().is_some() || meaning.is_opaque() {
        let shard = &meaning.operands[first];
        let refusal = |why: &str, help: &str| {
            let message = format!(
                "`{}` can't take ({}): {why}",
                meaning.op.label(),
                listed(&meaning.operands)
            );
            Diagnostic::misuse("shard", message).help(help)
        };
        let indices = meaning
            .sharding_indices()
            .filter(|indices| shards.iter().all(|at| indices.operands.contains(at)));
        let Some(indices) =
            indices.filter(|indices| !indices.has_result || meaning.result.shape == shard.shape)
        else {
            return Err(refusal(
                "it needs the whole tensor, not a shard",
                "use `replicated_all_gather` on the shard first",
            ));
        };
        let differs =
            |ty: &Type| ty.meta_shape != shard.meta_shape && (ty.is_shard() || ty.elements() > 1);
        if indices.operands.iter().any(|&at| differs(&meaning.operands[at])) {
            let help = "give them one meta-shape; `reduce_scatter(x, op=\"local\", sharded=true)` takes a shard of `x`";
            return Err(refusal("these must be sharded together", help));
        }
        meaning.result.meta_shape = shard.meta_shape.clone().filter(|_| indices.has_result);
    }
    // A piece of a shard would be no known part of the tensor.
    meaning.index_map = IndexMap::opaque(&meaning.operands, &meaning.result);
    Ok(meaning)
}

/// Disjoint sets of values, each known by its first.
struct Links(Vec<Value>);

impl Links {
    fn first(&mut self, mut value: Value) -> Value {
        while self.0[value] != value {
            self.0[value] = self.0[self.0[value]];
            value = self.0[value];
        }
        value
    }

    fn join(&mut self, a: Value, b: Value) {
        let (a, b) = (self.first(a), self.first(b));
        self.0[a.max(b)] = a.min(b);
    }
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
    let (meanings, is_shard) =
        (oracle.meanings(graph)?, |value: &Value| graph[*value].ty.is_shard());
    let (mut links, mut rows, mut collectives) =
        (Links(graph.values().collect()), BTreeMap::new(), Vec::new());
    for ((value, node), meaning) in graph.iter().zip(&meanings) {
        let mut shards =
            std::iter::once(value).chain(node.operands.iter().copied()).filter(is_shard);
        let Some(shard) = shards.next() else { continue };
        shards.for_each(|other| links.join(shard, other));
        if let Some(Exchange { resource: Resource::Buffer(id), .. }) = meaning.exchange() {
            links.join(shard, *rows.entry(id).or_insert(shard));
        }
        if let Some(collective) = meaning.collective() {
            let viewed = |link: &Value| meanings[*link].is_view().then(|| graph[*link].operands[0]);
            let root = std::iter::successors(node.operands.get(1).copied(), viewed).last();
            links.join(shard, root.unwrap_or(shard));
            collectives.push((value, shard, collective.grouping));
        }
    }
    let updates = graph
        .updates()
        .into_iter()
        .map(|(position, weight)| (graph.outputs[position].value, weight));
    shared
        .into_iter()
        .chain(updates)
        .filter(|(a, b)| is_shard(a) && is_shard(b))
        .for_each(|(a, b)| links.join(a, b));

    let all = Grouping { stride: 1, size: oracle.library().replicas() };
    let (mut groups, mut deciders) = (BTreeMap::new(), BTreeMap::new());
    for value in graph.values().filter(is_shard) {
        let group = groups
            .entry(links.first(value))
            .or_insert(LinkedGroup { members: Vec::new(), grouping: all });
        group.members.push(value);
        check_alike(&graph[group.members[0]], &graph[value])?;
    }
    // The reorders come first, since they decide the grouping that an all-reduce is judged by.
    collectives.sort_by_key(|(value, ..)| meanings[*value].reordering().is_none());
    for (value, shard, grouping) in collectives {
        let first = links.first(shard);
        let Some(group) = groups.get_mut(&first) else { continue };
        if meanings[value].reordering().is_none() {
            check_across(&graph[value], grouping, group.grouping, all.size)?;
        } else if *deciders.entry(first).or_insert(value) == value {
            group.grouping = grouping;
        } else if group.grouping != grouping {
            let sides = [(&graph[deciders[&first]], group.grouping), (&graph[value], grouping)];
            return Err(conflict(
                "groups of replicas",
                sides.map(|(node, own)| (node, format!("in groups of {own}"))),
            ));
        }
    }
    Ok(groups.into_values().collect())
}

/// Which elements a shard holds depends on the target, so the caller never sees one.
fn check_ports(graph: &Graph) -> Checked<()> {
    let inputs = graph
        .inputs()
        .map(|(_, node)| (node, "an input", "take it whole, and use `reduce_scatter` on it"));
    let outputs = graph
        .results()
        .map(|output| (&graph[output.value], "an output", "return its `replicated_all_gather`"));
    let Some((node, role, help)) = inputs.chain(outputs).find(|(node, ..)| node.ty.is_shard())
    else {
        return Ok(());
    };
    let error =
        Diagnostic::misuse("shard", format!("`{}` is a shard, so it can't be {role}", node.name));
    Err(error.at_value(&node.name, format!("this is {}", node.ty)).help(help))
}

fn check_alike(first: &Node, other: &Node) -> Checked<()> {
    let what = match (first.ty.meta_shape == other.ty.meta_shape, first.ty.shape == other.ty.shape)
    {
        (true, true) => return Ok(()),
        (true, false) => "shapes",
        (false, _) => "meta-shapes",
    };
    Err(conflict(what, [first, other].map(|node| (node, format!("this is {}", node.ty)))))
}

fn conflict(what: &str, sides: [(&Node, String); 2]) -> Diagnostic {
    let message = format!(
        "`{}` and `{}` are in one linked group, but their {what} differ",
        sides[0].0.name, sides[1].0.name
    );
    let error = Diagnostic::misuse("linked-group", message)
        .help("make them agree, or remove the op or the link that joins them");
    sides.into_iter().rev().fold(error, |error, (node, label)| error.at_value(&node.name, label))
}

/// An all-reduce of shards must combine the same elements on all of its members.
fn check_across(node: &Node, reduced: Grouping, sharded: Grouping, replicas: usize) -> Checked<()> {
    if reduced.keeps(replicas, |replica| sharded.position(replica)) {
        return Ok(());
    }
    let message = format!("`{}` would combine different shards of one tensor", node.name);
    Err(Diagnostic::misuse("linked-group", message)
        .at_value(
            &node.name,
            format!("it reduces in groups of {reduced}, but the shards are in groups of {sharded}"),
        )
        .help("reduce among replicas that hold the same shard, or gather first"))
}
