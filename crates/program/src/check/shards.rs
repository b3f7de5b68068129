//! The proof that shards which meet were cut alike, so that a slot means one element of the whole
//! to them all.
//!
//! Each reorder holds every element of its whole once, in as many slots as its shards have. Shards
//! meet in a step, in a remote buffer or in an update, and any two that meet have one reorder. So
//! all of a linked group do.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use tuck_ir::{OpKind, Value};
use tuck_ops::{Checked, Exchange, Oracle, Resource};

use super::{fault, layouts};
use crate::Program;

pub(super) fn check(oracle: &dyn Oracle, program: &Program) -> Checked<()> {
    let (graph, reorders, replicas) =
        (&program.plan.graph, &program.reorders, oracle.library().replicas());
    let (name, mut proved) = (|value: Value| &graph[value].name, FxHashSet::default());
    for (value, node) in
        graph.iter().filter(|(value, node)| node.ty.is_shard() || reorders.contains_key(value))
    {
        let require = |holds: bool, otherwise: &str| {
            if holds { Ok(()) } else { Err(fault(&node.name, otherwise)) }
        };
        let reorder = reorders
            .get(&value)
            .ok_or_else(|| fault(&node.name, "is a shard, but has no reorder"))?;
        require(node.ty.is_shard(), "has a reorder, but is not a shard")?;
        require(*node.op.kind() != OpKind::Input, "is a shard, but the caller gives it")?;
        require(
            reorder.grouping.check(replicas).is_ok(),
            "is sharded in groups that don't divide the replicas",
        )?;
        let whole = node.ty.whole().elements();
        if proved.insert((reorder, whole, node.ty.elements())) {
            layouts::covers(&reorder.reference, whole, program.tiles)
                .map_err(|what| fault(&node.name, format!("is cut from a whole that {what}")))?;
            require(
                reorder.slots() == node.ty.elements(),
                "has another length than its reorder gives",
            )?;
        }
    }
    if let Some(output) = graph.results().find(|output| reorders.contains_key(&output.value)) {
        return Err(fault(name(output.value), "is a shard, but goes to the caller"));
    }
    let meet = |a: Value, b: Value| match reorders.get(&a) == reorders.get(&b) {
        true => Ok(()),
        false => Err(fault(name(a), format!("meets `{}`, which has another reorder", name(b)))
            .at_value(name(b), "the other")),
    };
    let mut rows = BTreeMap::new();
    for (value, node) in graph.iter() {
        let mut shards = std::iter::once(value)
            .chain(node.operands.iter().copied())
            .filter(|v| reorders.contains_key(v));
        let Some(shard) = shards.next() else { continue };
        shards.try_for_each(|other| meet(shard, other))?;
        let (meaning, sharded) = (oracle.meaning(graph, value)?, reorders[&shard].grouping);
        if let Some(Exchange { resource: Resource::Buffer(id), .. }) = meaning.exchange() {
            meet(shard, *rows.entry(id).or_insert(shard))?;
        }
        let suits = meaning.collective().is_none_or(|collective| match meaning.reordering() {
            Some(_) => collective.grouping == sharded,
            None => collective.grouping.keeps(replicas, |replica| sharded.position(replica)),
        });
        if !suits {
            return Err(fault(&node.name, "communicates in groups that don't suit its shards"));
        }
    }
    graph
        .updates()
        .into_iter()
        .try_for_each(|(position, weight)| meet(graph.outputs[position].value, weight))
}
