//! Staging: the temporaries through which some ops read an operand.
//!
//! An op may declare that it needs an operand in a certain layout. Unless the operand happens to be
//! grouped well enough already, it is first copied into a temporary that has that layout.

use std::sync::Arc;

use tuck_config::Target;
use tuck_ir::{Inserter, Layout, Origin, Plan, Provenance, Variant};
use tuck_ops::{Checked, Oracle, taken_names};

use super::mapper::Mapper;
use super::patterns::{OpTensor, unmet_declaration};
use super::shares::run_length;
use super::table::Layouts;
use crate::calls::FirstCalls;
use crate::copy::copy_node;
use crate::revision::Revision;
use crate::shards::Shards;

/// The plan with a copy before each step that needs one. The `layouts` become those of that plan.
pub(crate) fn stage_operands(
    oracle: &dyn Oracle,
    plan: Arc<Plan>,
    layouts: &mut Layouts,
    target: &Target,
) -> Checked<Revision> {
    if target.tile_count() == 1 {
        return Ok(Revision::unmoved(plan));
    }

    let meanings = oracle.meanings(&plan.graph)?;
    let mut stagings = Vec::new();
    for (step, meaning) in meanings.iter_enumerated() {
        if plan[step].variant == Variant::Fresh
            && let Some(declared) = &meaning.layouts
            && let Some(staging) = &declared.staging
        {
            stagings.push((step, staging));
        }
    }
    if stagings.is_empty() {
        return Ok(Revision::unmoved(plan));
    }

    // The shards have their layouts by now, so this mapper needn't know their groups.
    let mut no_shards = Shards::default();
    let mut mapper = Mapper::new(&plan, meanings.clone(), target, &mut no_shards);
    mapper.start_from(layouts);

    let mut inserter = Inserter::new(Plan::clone(&plan), taken_names(&plan.graph));
    let mut first_calls = FirstCalls::default();
    for (step, staging) in stagings {
        let node = &plan.graph[step];
        let operand = node.operands[staging.operand];
        let ty = &plan.graph[operand].ty;
        let row_length = ty.shape.last().copied().unwrap_or(1);
        if staging.skipped_for.contains(&run_length(&mapper.shares_of(operand), row_length)) {
            continue;
        }

        let origin = Origin::made_by(Provenance::Lower).placed(node.origin.placement);
        let copy = copy_node(format!("{}.staged", node.name).into(), operand, ty, origin);
        let copy = inserter.before(step, copy, &plan[step].within);
        inserter.plan.graph.nodes[step].operands[staging.operand] = copy;

        // The calls of a function share its temporaries, as they do its other buffers.
        let owner = first_calls.counterpart(copy, &plan[step].within);
        inserter.plan.storage[copy].buffer = owner;
        if owner == copy {
            let shares =
                mapper.arranged(step, OpTensor::Operand(staging.operand), &staging.arrangement);
            let shares = shares.map_err(|reason| unmet_declaration(&node.name, &reason))?;
            layouts.insert(copy, Layout::new(shares));
        }
    }

    let staged = inserter.finish();
    layouts.follow(&staged.moved);
    Ok(staged.into())
}
