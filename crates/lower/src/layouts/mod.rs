//! Giving every buffer its layout, which says on which tile each of its elements lies.
//!
//! A layout is a list of **shares**, each a strided set of elements on one tile. A step runs on the
//! tiles that hold its result, so a good layout keeps each operand near the tiles that read it.
//!
//! Values are laid out one at a time, in the order that `agenda` gives:
//!
//! - The result of a step is laid out by its op, in one of the `patterns`.
//! - A **tensor** that no step produces, such as an input or a weight, is laid out by the first
//!   [method](crate::method) that succeeds. `initialise` tries them. The most involved is
//!   `creator`, which gives a tensor the layout that some later op wants for it.
//!
//! `mapper` holds what has been decided so far. A buffer that holds several values takes each
//! element's tile from the first of them to have one.

mod agenda;
mod creator;
mod grid;
mod initialise;
mod linear;
mod mapper;
mod patterns;
mod search;
mod sharding;
mod shares;
mod staging;
mod table;
mod tensor;
mod unclaimed;

use std::collections::BTreeMap;

use tuck_config::{Target, options};
use tuck_ir::{Operands, Plan, Value, ValueMap, Variant};
use tuck_ops::{Checked, Oracle};

use self::agenda::Agenda;
use self::initialise::Initialiser;
use self::mapper::Mapper;
use self::patterns::{OpTensor, unmet_declaration};
pub(crate) use self::staging::stage_operands;
pub(crate) use self::table::Layouts;
use self::tensor::UninitialisedTensor;
use crate::method::{Attempts, Method};
use crate::shards::Shards;

/// The layout of each buffer. The methods that are tried are added to `attempts`.
pub(crate) fn assign(
    oracle: &dyn Oracle,
    plan: &Plan,
    shards: &mut Shards,
    attempts: &mut BTreeMap<Value, Attempts>,
    options: &options::Lower,
    target: &Target,
) -> Checked<Layouts> {
    if target.tile_count() == 1 {
        return Ok(Layouts::default());
    }

    let methods = Method::ranked(&options.methods);
    let users = plan.graph.users();
    let mut mapper = Mapper::new(plan, oracle.meanings(&plan.graph)?, target, shards);
    let tensors = uninitialised_tensors(oracle, &mapper, &users, attempts);

    let mut prerequisites = BTreeMap::new();
    for (&value, tensor) in &tensors {
        // A call's copy waits for its source alone, as any step does.
        if tensor.source.is_none() {
            prerequisites.insert(value, tensor.prerequisites(&methods));
        }
    }

    let mut agenda = Agenda::new(&plan.graph, &users, prerequisites);
    while let Some(turn) = agenda.next_turn() {
        oracle.poll();
        if let Some(tensor) = tensors.get(&turn.value) {
            let mut initialiser = Initialiser::new(&mut mapper, &agenda, tensor, turn);
            initialiser.try_methods(&methods, attempts.entry(turn.value).or_default())?;
        } else if mapper.has_unplaced_elements(turn.value) {
            lay_out_result(&mut mapper, turn.value)?;
        }
        agenda.mark_laid_out(turn.value);
    }
    Ok(mapper.finish())
}

/// The tensors that need a method: sources, derived weights, and the copies of calls that share no
/// storage.
fn uninitialised_tensors(
    oracle: &dyn Oracle,
    mapper: &Mapper<'_>,
    users: &ValueMap<Operands>,
    attempts: &BTreeMap<Value, Attempts>,
) -> BTreeMap<Value, UninitialisedTensor> {
    let plan = mapper.plan;
    let mut tensors = BTreeMap::new();
    for (value, node) in plan.graph.iter().filter(|(_, node)| node.ty.elements() > 0) {
        // So far, methods have been tried only on the copies of calls.
        let is_call_copy = attempts.get(&value).is_some_and(|tried| !tried.has_succeeded());
        if is_call_copy || node.op.is_source() || plan[value].variant == Variant::Lazy {
            oracle.poll();
            let source = is_call_copy.then(|| node.operands[0]);
            tensors.insert(value, UninitialisedTensor::new(mapper, users, value, source));
        }
    }
    tensors
}

/// Lays out the result of a step.
fn lay_out_result(mapper: &mut Mapper<'_>, step: Value) -> Checked<()> {
    let meaning = mapper.meanings[step].clone();
    let mut declared = None;
    if let Some(layouts) = &meaning.layouts
        && let Some(arrangement) = &layouts.result
    {
        let shares = mapper.arranged(step, OpTensor::Result, arrangement);
        declared = Some(shares.map_err(|reason| unmet_declaration(mapper.name(step), &reason))?);
    }

    // A shard must follow its reorder, whatever its op declares.
    let wanted = mapper.result_by_reorder(step)?.or(declared);
    let shares = match wanted {
        // A layout that is copied from an operand gives way to the result's placement.
        Some(shares) if mapper.respects_placement(step, &shares) => shares,
        _ => mapper.default_result(step),
    };
    mapper.place(step, &shares);
    Ok(())
}
