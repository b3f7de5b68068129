//! Narrowing: where only disjoint slices of a result are read, each is computed on its own.
//!
//! ```text
//! qk = matmul(x, w)
//! q = slice(qk, left half)       ─►      q = matmul(x, slice(w, left half))
//! k = slice(qk, right half)              k = matmul(x, slice(w, right half))
//! ```
//!
//! Now `q` and `k` need not be alive together. A slice is followed back through the index maps. If
//! it ends at a matmul or a conv that needs only a slice of its weights, the ops on the way are
//! restricted to it. That adds no arithmetic, and no copy.

use std::ops::Range;
use std::sync::Arc;

use tuck_ir::{
    Attr, Diagnostic, Graph, Operands, Plan, Provenance, Region, Renumbering, StorageKind, Value,
    ValueMap, View,
};
use tuck_ops::{Along, Builder, Checked, Cut, Editor, Meaning, Oracle, Read, Restriction};
use tuck_plan::plain;
use tuck_segment::Digest;

/// The most ops between a slice and the weights that it becomes a slice of. It also bounds the
/// recursion here.
const MAX_DEPTH: usize = 8;

/// The graph in which every slice that can be narrowed is computed on its own. There is none if
/// the graph has no slice.
pub fn narrow(oracle: &dyn Oracle, digest: &Digest) -> Checked<Option<Graph>> {
    let graph = digest.graph();
    // A body that is yet to be written out may have a slice in it.
    let may_slice =
        |meaning: &Meaning| meaning.inlined().is_some() || slice_taken(meaning).is_some();
    if !digest.distinct_meanings().any(may_slice) {
        return Ok(None);
    }

    let plan = plain(oracle, graph)?;
    let graph = &plan.graph;
    let narrower = Narrower {
        oracle,
        plan: &plan,
        meanings: oracle.meanings(graph)?,
        users: graph.users(),
        returned: graph.returned(),
    };
    let is_narrowed: ValueMap<bool> =
        graph.values().map(|value| narrower.can_narrow(value)).collect();

    let mut editor = Editor::new(oracle, graph);
    for (value, node) in graph.iter() {
        if let Some(&source) = node.operands.first()
            && is_narrowed[source]
            && let Some(cut) = slice_taken(&narrower.meanings[value])
        {
            let narrowed = narrower.narrowed(source, &cut, editor.moved())?;
            let origin = node.origin.remade_by(Provenance::Narrow);
            editor.redefine(value, origin, |builder| narrowed.add_to(builder))?;
        } else {
            editor.keep(value);
        }
    }
    Ok(Some(editor.finish_pruned().graph))
}

/// The range of one axis that an op takes of its operand, if that is all that it does.
fn slice_taken(meaning: &Meaning) -> Option<Cut> {
    let from = &meaning.operands.first()?.shape;
    let to = &meaning.result.shape;
    if meaning.is_part() || from.len() != to.len() {
        return None;
    }
    let axis = (0..to.len()).find(|&axis| 0 < to[axis] && to[axis] < from[axis])?;

    // Nothing but this axis may change, and nothing may depend on the sizes of a run.
    let operand = &meaning.operands[0];
    if operand.bounded(axis).is_some() || operand.with_extent(axis, to[axis]) != meaning.result {
        return None;
    }

    // The op's view of a dense operand shows where the range would start, and whether it is one.
    let whole = View::dense(from);
    let view = meaning.view(&whole)?;
    let (_, stride) = whole.axes()[axis];
    let start = usize::try_from(view.offset().checked_div(stride)?).ok()?;
    let range = start..start + to[axis];
    let is_that_range = view == whole.region(&Region::whole(from).with(axis, range.clone()));
    is_that_range.then_some(Cut { along: Along::Axis(axis), range })
}

struct Narrower<'a> {
    oracle: &'a dyn Oracle,
    plan: &'a Plan,
    meanings: ValueMap<Arc<Meaning>>,
    users: ValueMap<Operands>,
    returned: ValueMap<bool>,
}

impl Narrower<'_> {
    fn is_in_arena(&self, value: Value) -> bool {
        self.plan.kind(value) == StorageKind::Arena
    }

    /// Whether a value is read only through disjoint slices, which can each be computed alone.
    fn can_narrow(&self, value: Value) -> bool {
        let slices = self.users[value].iter().map(|&user| slice_taken(&self.meanings[user]));
        let Some(mut cuts) = slices.collect::<Option<Vec<Cut>>>() else { return false };
        cuts.sort_by_key(|cut| cut.range.start);
        let are_disjoint = cuts
            .windows(2)
            .all(|pair| pair[0].along == pair[1].along && pair[0].range.end <= pair[1].range.start);
        are_disjoint && cuts.iter().all(|cut| self.reaches_weights(value, cut, MAX_DEPTH))
    }

    /// Whether a cut of a value leads back, along one chain of at most `depth` ops, to a matmul or
    /// a conv in which it cuts only weights.
    fn reaches_weights(&self, value: Value, cut: &Cut, depth: usize) -> bool {
        let graph = &self.plan.graph;
        let meaning = &self.meanings[value];
        if depth == 0 || self.returned[value] || !self.is_in_arena(value) {
            return false;
        }
        let is_valid_cut = meaning.cut_of(&meaning.region_of(cut)).is_some();
        if !is_valid_cut {
            return false;
        }

        let operands = &graph[value].operands;
        let mut cut_operands = Vec::new();
        for (position, &operand) in operands.iter().enumerate() {
            if self.is_in_arena(operand)
                && let Some((axis, window)) = meaning.index_map.follower(position, cut.along)
            {
                cut_operands.push((operand, axis, window));
            }
        }
        match cut_operands[..] {
            [] => meaning.accumulates(),
            [(operand, axis, window)] => {
                // A halo, or another read of the operand, would have some of it computed twice.
                let has_halo = window.high - window.low >= window.mul;
                let is_read_once = self.users[operand].len() == 1
                    && operands.iter().filter(|&&other| other == operand).count() == 1;
                let range = window.read(&cut.range, graph[operand].ty.shape[axis]);
                let operand_cut = Cut { along: Along::Axis(axis), range };
                !has_halo && is_read_once && self.reaches_weights(operand, &operand_cut, depth - 1)
            }
            _ => false,
        }
    }

    /// How to compute just this cut of an old value, from the values that have `moved` already.
    fn narrowed(&self, value: Value, cut: &Cut, moved: &Renumbering) -> Checked<NarrowedOp> {
        let graph = &self.plan.graph;
        let restriction = self.meanings[value].restrict(self.oracle, cut)?;
        let mut operands = Vec::new();
        for read in &restriction.reads {
            let Read::Operand(position, region) = read else {
                return Err(Diagnostic::bug("a slice became part of a sum"));
            };
            let operand = graph[value].operands[*position];
            let shape = &graph[operand].ty.shape;
            let Some(axis) = (0..shape.len()).find(|&axis| region.range(axis).len() < shape[axis])
            else {
                operands.push(NarrowedOperand::Whole(moved[operand]));
                continue;
            };

            let range = region.range(axis);
            operands.push(if self.is_in_arena(operand) {
                let cut = Cut { along: Along::Axis(axis), range };
                NarrowedOperand::Computed(self.narrowed(operand, &cut, moved)?)
            } else {
                NarrowedOperand::Sliced { weight: moved[operand], axis, range }
            });
        }
        Ok(NarrowedOp { restriction, operands })
    }
}

/// An op that is restricted to a cut of its result. Its values are those of the new graph.
struct NarrowedOp {
    restriction: Restriction,
    operands: Vec<NarrowedOperand>,
}

enum NarrowedOperand {
    Whole(Value),
    Sliced { weight: Value, axis: usize, range: Range<usize> },
    Computed(NarrowedOp),
}

impl NarrowedOp {
    fn add_to(&self, builder: &mut Builder<'_>) -> Checked<Value> {
        let mut operands = Vec::new();
        for operand in &self.operands {
            operands.push(match operand {
                NarrowedOperand::Whole(value) => *value,
                NarrowedOperand::Sliced { weight, axis, range } => {
                    let bounds = [("starts", range.start), ("ends", range.end), ("axes", *axis)];
                    let attributes = bounds.map(|(name, number)| (name, Attr::from(vec![number])));
                    builder.call("slice", &[*weight], attributes)?
                }
                NarrowedOperand::Computed(op) => op.add_to(builder)?,
            });
        }
        let results = builder.splice(&self.restriction.body, &operands, Builder::add)?;
        Ok(results[0])
    }
}
