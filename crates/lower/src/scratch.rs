//! Giving each target kernel the working space that it declares.
//!
//! Scratch is a node like any other, with a buffer of its own, so the packer and the reports need
//! to know nothing of it. It is never set, and is alive only while its step runs.

use std::sync::Arc;

use tuck_ir::{DType, Inserter, Layout, Node, Origin, Plan, Provenance, Type, Variant};
use tuck_ops::primitive::Scratch;
use tuck_ops::{Checked, Oracle, Primitive, taken_names};

use crate::calls::FirstCalls;
use crate::copy::derived_name;
use crate::layouts::Layouts;
use crate::revision::Revision;

/// The plan with a node of scratch before each step that needs one.
pub(crate) fn reserve(oracle: &dyn Oracle, plan: Arc<Plan>) -> Checked<Revision> {
    let mut needs = Vec::new();
    for (step, meaning) in oracle.meanings(&plan.graph)?.iter_enumerated() {
        if meaning.scratch_bytes() > 0 && plan.does_work(step) && plan.scratch(step).is_none() {
            needs.push((step, meaning.scratch_bytes()));
        }
    }
    if needs.is_empty() {
        return Ok(Revision::unmoved(plan));
    }

    let mut inserter = Inserter::new(Plan::clone(&plan), taken_names(&plan.graph));
    let mut first_calls = FirstCalls::default();
    for (step, bytes) in needs {
        let user = &plan.graph[step];
        let node = Node {
            name: derived_name(&user.name, "scratch"),
            op: Primitive::Scratch(Scratch { bytes }).op(),
            operands: Default::default(),
            ty: Type::new(DType::U8, [bytes]),
            origin: Origin::made_by(Provenance::Lower).placed(user.origin.placement),
        };
        let within = &plan[step].within;
        let scratch = inserter.before(step, node, within);
        let storage = &mut inserter.plan.storage;
        storage[scratch].variant = Variant::Unset;
        storage[scratch].buffer = first_calls.counterpart(scratch, within);
        storage[step].after.push(scratch);
    }
    Ok(inserter.finish().into())
}

/// Puts each step's scratch on the first of the tiles that hold its result.
pub(crate) fn lay_out(plan: &Plan, layouts: &mut Layouts) {
    for step in plan.graph.values() {
        let Some(scratch) = plan.scratch(step) else { continue };
        if let Some(first) = layouts.of_value(plan, step).shares().first() {
            let layout = Layout::whole(first.tile, plan.graph[scratch].ty.elements());
            layouts.insert(plan[scratch].buffer, layout);
        }
    }
}
