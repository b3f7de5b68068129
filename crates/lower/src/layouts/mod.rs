//! Giving every buffer its layout.
//!
//! A kernel lays out its own result. What no kernel allocates gets its layout from the first
//! initialisation method that succeeds. A buffer that holds several values takes each element's
//! tile from the first of them to have one.

mod agenda;
mod grid;
mod initialise;
mod linear;
mod mapper;
mod search;
mod sharding;
mod shares;
mod staging;

use std::collections::BTreeMap;
use std::ops::Index;

use rustc_hash::FxHashMap;
use tuck_ir::{Diagnostic, Layout, Name, Plan, Value, Variant};
use tuck_ops::{Checked, Oracle};

use self::agenda::{Agenda, Turn};
use self::initialise::{Initialiser, Tensor};
use self::mapper::Mapper;
pub(crate) use self::staging::stage;
use crate::Lowering;
use crate::method::{Attempts, Method};
use crate::shards::Shards;

/// The layout of every buffer, in the arena or a weight, by its owner's name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layouts(pub(crate) FxHashMap<Name, Layout>);

impl Layouts {
    /// Where a value's own elements lie, tile by tile.
    pub(crate) fn of_value(&self, plan: &Plan, value: Value) -> Layout {
        let mut shares =
            shares::pulled(self[&plan.graph[plan[value].buffer].name].shares(), &plan[value].view);
        shares.sort_by_key(|share| share.tile);
        Layout::new(shares)
    }
}

impl Index<&Name> for Layouts {
    type Output = Layout;

    fn index(&self, owner: &Name) -> &Layout {
        &self.0[owner]
    }
}

fn owners(plan: &Plan) -> impl Iterator<Item = Value> {
    plan.graph.values().filter(|&value| plan[value].buffer == value)
}

/// The layouts, and a note for each tensor that was initialised. `attempts` has those that calls
/// copy.
pub(crate) fn assign(
    oracle: &dyn Oracle,
    plan: &Plan,
    shards: &mut Shards,
    mut attempts: BTreeMap<Value, Attempts>,
    asked: Lowering<'_>,
) -> Checked<(Layouts, Vec<Diagnostic>)> {
    let graph = &plan.graph;
    let layouts = if asked.target.tile_count() == 1 {
        owners(plan)
            .map(|owner| (graph[owner].name.clone(), Layout::whole(0, graph[owner].ty.elements())))
            .collect()
    } else {
        let mut mapper = Mapper::new(plan, oracle.meanings(graph)?, asked.target, shards);
        lay_out(oracle, &mut mapper, &Method::ranked(&asked.options.methods), &mut attempts)?;
        let named = |(owner, mapped): (Value, mapper::Mapped)| {
            (
                graph[owner].name.clone(),
                mapper.slices.remove(&owner).unwrap_or_else(|| Layout::new(mapped.shares)),
            )
        };
        mapper.buffers.into_iter().map(named).collect()
    };
    let notes = attempts
        .iter()
        .filter_map(|(&value, attempts)| attempts.decision(&graph[value].name))
        .collect();
    Ok((Layouts(layouts), notes))
}

fn lay_out(
    oracle: &dyn Oracle,
    mapper: &mut Mapper<'_>,
    methods: &[Method],
    attempts: &mut BTreeMap<Value, Attempts>,
) -> Checked<()> {
    let (plan, users) = (mapper.plan, mapper.plan.graph.users());
    let mut tensors = BTreeMap::new();
    for (value, node) in plan.graph.iter().filter(|(_, node)| node.ty.elements() > 0) {
        let is_copy = attempts.get(&value).is_some_and(|attempts| attempts.won.is_none());
        if is_copy || node.op.is_source() || plan[value].variant == Variant::Lazy {
            oracle.poll();
            tensors.insert(
                value,
                Tensor::new(mapper, &users, value, is_copy.then(|| node.operands[0])),
            );
        }
    }
    let waits =
        tensors.iter().filter_map(|(&value, tensor)| Some((value, tensor.alternatives(methods)?)));
    let mut agenda = Agenda::new(&plan.graph, &users, waits.collect());
    while let Some(turn) = agenda.turn() {
        oracle.poll();
        let (value, awaited) = match turn {
            Turn::Ready(value) => (value, None),
            Turn::Demoted(value, awaited) => (value, Some(awaited)),
        };
        if let Some(tensor) = tensors.get(&value) {
            let mut initialiser = Initialiser { mapper, agenda: &agenda, value, tensor, awaited };
            initialiser.run(methods, attempts.entry(value).or_default())?;
        } else if mapper.is_open(value) {
            compute(mapper, value)?;
        }
        agenda.finish(value);
    }
    Ok(())
}

/// Lays out a kernel's result.
fn compute(mapper: &mut Mapper<'_>, value: Value) -> Checked<()> {
    let meaning = mapper.meanings[value].clone();
    let declared = meaning.layouts.as_ref().and_then(|layouts| layouts.result.as_ref());
    let declared =
        declared.map(|arrangement| mapper.arranged(value, None, arrangement)).transpose();
    let declared = declared.map_err(|why| unmet(&mapper.plan.graph[value].name, &why))?;
    let declared = mapper.reordered(value)?.or(declared);
    // A layout that is copied from an operand gives way to the result's placement.
    let shares = declared
        .filter(|shares| mapper.is_within(value, shares))
        .unwrap_or_else(|| mapper.result(value));
    mapper.settle(value, &shares);
    Ok(())
}

fn unmet(name: &Name, why: &str) -> Diagnostic {
    Diagnostic::error(
        "no-layout",
        format!("`{name}` can't have the layout that its op declares, as {why}"),
    )
    .at_value(name, "here")
    .help("change the op's `layouts:`, or give it more tiles")
}
