//! Narrowing: where only disjoint slices of a result are read, each is computed on its own.
//!
//! A slice is followed back through the index maps. If it ends at a matmul or a conv that needs
//! only a slice of its weights, the ops on the way are restricted to it. That adds no arithmetic,
//! and no copy.

use std::ops::Range;
use std::sync::Arc;

use tuck_ir::{
    Attr, Diagnostic, Graph, Operands, Origin, Plan, Provenance, Region, StorageKind, Value,
    ValueMap, View,
};
use tuck_ops::{Along, Builder, Checked, Cut, Meaning, Oracle, Read, prune};
use tuck_plan::plain;

/// The most ops between a slice and the weights that it becomes a slice of.
const MAX_DEPTH: usize = 8;

struct Narrower<'a> {
    plan: &'a Plan,
    meanings: ValueMap<Arc<Meaning>>,
    users: ValueMap<Operands>,
    returned: ValueMap<bool>,
}

/// The graph with every slice that can be narrowed computed on its own.
pub fn narrow(oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
    if !oracle
        .meanings(graph)?
        .iter()
        .any(|meaning| meaning.inlined().is_some() || slice_taken(meaning).is_some())
    {
        return Ok(graph.clone());
    }
    let plan = plain(oracle, graph)?;
    let graph = &plan.graph;
    let narrower = Narrower {
        plan: &plan,
        meanings: oracle.meanings(graph)?,
        users: graph.users(),
        returned: graph.returned(),
    };
    let is_narrowed: Vec<bool> =
        graph.values().map(|value| narrower.has_only_narrow_readers(value)).collect();
    let (mut builder, mut moved) = (Builder::rebuilding(oracle, graph), Vec::<Value>::new());
    for (value, node) in graph.iter() {
        let source = node.operands.first().filter(|source| is_narrowed[**source]);
        let made = match source.zip(slice_taken(&narrower.meanings[value])) {
            Some((&source, cut)) => {
                let origin = Origin { by: Some(Provenance::Narrow), ..node.origin.clone() };
                builder.define(&node.name, origin, |builder| {
                    narrower.part(builder, &moved, source, &cut)
                })?
            }
            None => builder.copy(
                node,
                &node.operands.iter().map(|operand| moved[*operand]).collect::<Vec<_>>(),
            ),
        };
        moved.push(made);
    }
    Ok(prune(oracle, &builder.finish_like(graph, &moved)).graph)
}

/// The range of one axis that an op takes of its operand, if that is all that it does.
fn slice_taken(meaning: &Meaning) -> Option<Cut> {
    let (from, to) =
        (&meaning.operands.first().filter(|_| !meaning.is_part())?.shape, &meaning.result.shape);
    let axis = (0..to.len())
        .find(|&axis| from.len() == to.len() && 0 < to[axis] && to[axis] < from[axis])?;
    let whole = View::dense(from);
    let view = meaning.view(&whole)?;
    let start = usize::try_from(view.offset().checked_div(whole.axes()[axis].1)?).ok()?;
    let range = start..start + to[axis];
    (whole.region(&Region::whole(from).with(axis, range.clone())) == view)
        .then_some(Cut { along: Along::Axis(axis), range })
}

/// The axis and the range of a region that isn't all of `shape`.
fn proper_part(region: &Region, shape: &[usize]) -> Option<(usize, Range<usize>)> {
    region.0.iter().cloned().enumerate().find(|(axis, range)| range.len() < shape[*axis])
}

impl Narrower<'_> {
    fn has_only_narrow_readers(&self, value: Value) -> bool {
        let cuts: Option<Vec<Cut>> =
            self.users[value].iter().map(|user| slice_taken(&self.meanings[*user])).collect();
        cuts.is_some_and(|mut cuts| {
            cuts.sort_by_key(|cut| cut.range.start);
            let is_disjoint = cuts.windows(2).all(|pair| {
                pair[0].along == pair[1].along && pair[0].range.end <= pair[1].range.start
            });
            is_disjoint && cuts.iter().all(|cut| self.reaches_weights(value, cut, MAX_DEPTH))
        })
    }

    fn reaches_weights(&self, value: Value, cut: &Cut, depth: usize) -> bool {
        let (meaning, graph) = (&self.meanings[value], &self.plan.graph);
        if depth == 0
            || self.returned[value]
            || self.plan.kind(value) != StorageKind::Arena
            || meaning.cut_of(&meaning.region_of(cut)).is_none()
        {
            return false;
        }
        let operands = graph[value]
            .operands
            .iter()
            .enumerate()
            .filter(|(_, operand)| self.plan.kind(**operand) == StorageKind::Arena);
        let mut followers = operands.filter_map(|(position, &operand)| {
            Some((operand, meaning.index_map.follower(position, cut.along)?))
        });
        match (followers.next(), followers.next()) {
            (None, _) => meaning.accumulates(),
            (Some((operand, (axis, window))), None) => {
                let part = Cut {
                    along: Along::Axis(axis),
                    range: window.read(&cut.range, graph[operand].ty.shape[axis]),
                };
                let has_halo = window.high - window.low >= window.mul;
                let is_read_once = self.users[operand].len() == 1
                    && graph[value].operands.iter().filter(|&&other| other == operand).count() == 1;
                !has_halo && is_read_once && self.reaches_weights(operand, &part, depth - 1)
            }
            _ => false,
        }
    }

    /// Adds the ops that compute just this part of a value.
    fn part(
        &self,
        builder: &mut Builder<'_>,
        moved: &[Value],
        value: Value,
        cut: &Cut,
    ) -> Checked<Value> {
        let restriction = self.meanings[value].restrict(builder.oracle(), cut)?;
        let mut operands = Vec::new();
        for read in &restriction.reads {
            let Read::Operand(position, region) = read else {
                return Err(Diagnostic::bug("a slice became part of a sum"));
            };
            let operand = self.plan.graph[value].operands[*position];
            operands.push(match proper_part(region, &self.plan.graph[operand].ty.shape) {
                None => moved[operand],
                Some((axis, range)) if self.plan.kind(operand) != StorageKind::Arena => {
                    let attributes = [("starts", range.start), ("ends", range.end), ("axes", axis)];
                    builder.call(
                        "slice",
                        &[moved[operand]],
                        attributes.map(|(name, at)| (name, Attr::from(vec![at]))),
                    )?
                }
                Some((axis, range)) => {
                    self.part(builder, moved, operand, &Cut { along: Along::Axis(axis), range })?
                }
            });
        }
        Ok(builder.splice(&restriction.body, &operands, Builder::add)?[0])
    }
}
