//! The proof that shards which meet were cut alike, so that a slot means one element of the whole
//! to them all.
//!
//! Each reorder holds every element of its whole once, in as many slots as its shards have. Shards
//! meet in a step, in a remote buffer or in an update, and any two that meet have one reorder. So
//! all of a linked group do.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use tuck_ir::{Node, OpKind, Value};
use tuck_ops::{Checked, Exchange, Oracle, Resource};

use super::fault::{fault, require};
use super::layouts::check_cover;
use crate::Program;

pub(super) fn check(oracle: &dyn Oracle, program: &Program) -> Checked<()> {
    let graph = &program.plan.graph;
    check_reorders(program, oracle.library().replicas())?;
    if program.reorders.is_empty() {
        return Ok(());
    }

    for output in graph.results() {
        let is_whole = !program.reorders.contains_key(&output.value);
        require(is_whole, &graph[output.value].name, "is a shard, but goes to the caller")?;
    }

    check_nodes(oracle, program)?;
    for (position, weight) in graph.updates() {
        check_cut_alike(program, graph.outputs[position].value, weight)?;
    }
    Ok(())
}

/// Checks that just the shards have reorders, and that each reorder suits its shard.
fn check_reorders(program: &Program, replicas: usize) -> Checked<()> {
    // All the shards of a linked group have the same reorder.
    let mut proved = FxHashSet::default();
    for (value, Node { name, op, ty, .. }) in program.plan.graph.iter() {
        let Some(reorder) = program.reorders.get(&value) else {
            require(!ty.is_shard(), name, "is a shard, but has no reorder")?;
            continue;
        };
        require(ty.is_shard(), name, "has a reorder, but is not a shard")?;
        require(*op.kind() != OpKind::Input, name, "is a shard, but the caller gives it")?;
        let divides = reorder.grouping.check(replicas).is_ok();
        require(divides, name, "is sharded in groups that don't divide the replicas")?;

        let whole_elements = ty.whole().elements();
        if proved.insert((reorder, whole_elements, ty.elements())) {
            check_cover(&reorder.reference, whole_elements, program.tiles)
                .map_err(|what| fault(name, format!("is cut from a whole that {what}")))?;
            let has_length = reorder.slots() == ty.elements();
            require(has_length, name, "has another length than its reorder gives")?;
        }
    }
    Ok(())
}

/// Checks the shards that meet in a node, or through the remote buffer that it accesses.
fn check_nodes(oracle: &dyn Oracle, program: &Program) -> Checked<()> {
    let graph = &program.plan.graph;
    let replicas = oracle.library().replicas();
    let mut first_in_remote_buffer = BTreeMap::new();

    for (value, node) in graph.iter() {
        let touched = std::iter::once(value).chain(node.operands.iter().copied());
        let mut shards = touched.filter(|it| program.reorders.contains_key(it));
        let Some(shard) = shards.next() else { continue };
        for other in shards {
            check_cut_alike(program, shard, other)?;
        }

        let meaning = oracle.meaning(graph, value)?;
        if let Some(Exchange { resource: Resource::Buffer(id), .. }) = meaning.exchange() {
            let first = *first_in_remote_buffer.entry(id).or_insert(shard);
            check_cut_alike(program, shard, first)?;
        }

        if let Some(collective) = meaning.collective() {
            let sharding = program.reorders[&shard].grouping;
            let suits = if meaning.reordering().is_some() {
                // A gather or a scatter is among the replicas that share one whole.
                collective.grouping == sharding
            } else {
                // Any other must combine replicas that hold the same part of it.
                collective.grouping.keeps(replicas, |replica| sharding.position(replica))
            };
            require(suits, &node.name, "communicates in groups that don't suit its shards")?;
        }
    }
    Ok(())
}

fn check_cut_alike(program: &Program, shard: Value, other: Value) -> Checked<()> {
    if program.reorders.get(&shard) == program.reorders.get(&other) {
        return Ok(());
    }
    let graph = &program.plan.graph;
    let other = &graph[other].name;
    let what = format!("meets `{other}`, which has another reorder");
    Err(fault(&graph[shard].name, what).at_value(other, "the other"))
}
