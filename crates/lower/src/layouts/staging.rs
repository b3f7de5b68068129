//! The temporaries that ops copy their operands through.

use rustc_hash::FxHashMap;
use tuck_config::Target;
use tuck_ir::{Inserter, Layout, Node, Origin, Plan, Provenance, Variant};
use tuck_ops::{Checked, Oracle, primitive, taken_names};

use super::mapper::Mapper;
use super::shares::run_length;
use super::{Layouts, unmet};

/// The plan with a copy before each step that stages an operand which is not grouped well enough
/// already.
pub(crate) fn stage(
    oracle: &dyn Oracle,
    plan: Plan,
    layouts: &mut Layouts,
    target: &Target,
) -> Checked<Plan> {
    if target.tile_count() == 1 {
        return Ok(plan);
    }
    let meanings = oracle.meanings(&plan.graph)?;
    let staged = plan.graph.values().zip(&meanings).filter_map(|(value, meaning)| {
        let staging = meaning.layouts.as_ref()?.staging.as_ref()?;
        (plan[value].variant == Variant::Fresh).then_some((value, staging))
    });
    let staged: Vec<_> = staged.collect();
    if staged.is_empty() {
        return Ok(plan);
    }
    let mut shards = crate::shards::Shards::default();
    let mut mapper = Mapper::new(&plan, meanings.clone(), target, &mut shards);
    mapper
        .buffers
        .iter_mut()
        .for_each(|(&owner, buffer)| buffer.add(layouts[&plan.graph[owner].name].shares()));
    let mut inserter = Inserter::new(plan.clone(), taken_names(&plan.graph));
    // The calls of a function share their temporaries, which are known by their order within a
    // call.
    let (mut counts, mut shared) = (FxHashMap::default(), FxHashMap::default());
    for (value, staging) in staged {
        let (node, within) = (&plan.graph[value], &plan[value].within);
        let (operand, ty) =
            (node.operands[staging.operand], mapper.ty(node.operands[staging.operand]));
        let run = run_length(&mapper.shares_of(operand), ty.shape.last().copied().unwrap_or(1));
        if staging.skipped_for.contains(&run) {
            continue;
        }
        let copy = Node {
            name: format!("{}.staged", node.name).into(),
            op: primitive::copy(),
            operands: [operand][..].into(),
            ty: ty.clone(),
            origin: Origin {
                by: Some(Provenance::Lower),
                placement: node.origin.placement,
                ..Origin::default()
            },
        };
        let copy = inserter.before(value, copy, within);
        inserter.plan.graph.nodes[value].operands[staging.operand] = copy;
        let count = counts.entry(within.last()).and_modify(|count| *count += 1).or_insert(0usize);
        let owner =
            *shared.entry((within.last().map(|frame| &frame.function), *count)).or_insert(copy);
        inserter.plan.storage[copy].buffer = owner;
        if owner == copy {
            let shares = mapper.arranged(value, Some(staging.operand), &staging.arrangement);
            let shares = shares.map_err(|why| unmet(&node.name, &why))?;
            layouts.0.insert(inserter.plan.graph[copy].name.clone(), Layout::new(shares));
        }
    }
    Ok(inserter.finish())
}
