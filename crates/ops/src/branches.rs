//! Running both branches of a choice that depends on data.
//!
//! A graph has no control flow, so both branches are computed and `where` picks their results. The
//! branch that isn't taken then meets operands that its author has ruled out. Arithmetic never
//! fails, and `where` passes on no NaN that it doesn't pick. That leaves two things to guard:
//!
//! - An index out of range stops the run, so indices are 0 unless their branch is taken.
//! - Going backwards, a zero gradient times a NaN is a NaN. So in training, each float enters the
//!   branch through a `where`, whose gradient is zero unless the branch is taken.

use tuck_ir::{Edited, Graph, Op, Renumbering, Scalar, Tensor, Value, ValueMap};

use crate::{Builder, Checked, Editor, Meaning, Oracle, Primitive};

/// The nodes of a branch that is computed whether or not it is taken.
#[derive(Clone, Debug)]
pub struct Branch {
    /// A bool of rank 0, which comes before the nodes.
    pub condition: Value,
    /// The value of the condition for which the branch is taken.
    pub taken_if: bool,
    /// The nodes. Those of a branch within this one are among them.
    pub nodes: Vec<Value>,
}

impl Branch {
    /// What is left of the branch after an edit. Its nodes are read only through the `where` on its
    /// condition, so nothing is left if that was dropped.
    pub fn moved(&self, moved: &Renumbering) -> Option<Self> {
        let condition = moved.get(self.condition)?;
        let nodes = self.nodes.iter().filter_map(|&node| moved.get(node)).collect();
        Some(Self { condition, taken_if: self.taken_if, nodes })
    }
}

/// What could go wrong if an op ran in a branch that isn't taken, from least to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    /// Nothing.
    Harmless,
    /// An index could be out of range, which [`guard_branches`] prevents.
    Indexes,
    /// Something that no guard prevents. The text says what the op does.
    Unguardable(&'static str),
}

impl Hazard {
    /// The hazard of an op. It recurses only as deep as ops are defined.
    pub fn of(oracle: &dyn Oracle, meaning: &Meaning) -> Checked<Self> {
        if oracle.library().has_effects(&meaning.op) {
            return Ok(Self::Unguardable("has a side effect"));
        }
        if meaning.is_opaque() {
            return Ok(Self::Unguardable("is opaque, so its kernel might fail"));
        }
        if let Some(extents) = indexed_extents(meaning) {
            let always_fails = extents.contains(&0) && meaning.operands[INDICES].elements() > 0;
            if always_fails {
                return Ok(Self::Unguardable("indexes an empty axis"));
            }
            return Ok(Self::Indexes);
        }
        let Some(body) = meaning.body() else { return Ok(Self::Harmless) };
        let mut worst = Self::Harmless;
        for inner in oracle.meanings(body)? {
            worst = worst.max(Self::of(oracle, &inner)?);
        }
        Ok(match worst {
            Self::Indexes if meaning.is_sealed() => Self::Unguardable("indexes within its kernel"),
            other => other,
        })
    }
}

/// The position of the indices among the operands of every gather and scatter.
const INDICES: usize = 1;

/// The extents of the axes that the op's indices point into, if it has indices.
fn indexed_extents(meaning: &Meaning) -> Option<&[usize]> {
    let depth = || meaning.operands[INDICES].shape.last().copied();
    let axes = match meaning.primitive()? {
        Primitive::Gather(op) => op.axis..op.axis + 1,
        Primitive::GatherElements(op) => op.axis..op.axis + 1,
        Primitive::ScatterElements(op) => op.axis..op.axis + 1,
        Primitive::GatherNd(op) => op.batch_dims..op.batch_dims + depth()?,
        Primitive::ScatterNd(_) => 0..depth()?,
        _ => return None,
    };
    Some(&meaning.operands[0].shape[axes])
}

/// A branch's condition in the graph that is being built.
#[derive(Clone, Copy)]
struct BranchGuard {
    /// The branch's position among all the branches.
    branch: usize,
    condition: Value,
    taken_if: bool,
}

impl BranchGuard {
    /// The value if the branch is taken, and otherwise zeros.
    fn pass(self, builder: &mut Builder, value: Value) -> Checked<Value> {
        let zero = Tensor::scalar(builder[value].ty.dtype, Scalar::Int(0));
        let zero = builder.add(&zero.into(), &[])?;
        let [if_true, if_false] = if self.taken_if { [value, zero] } else { [zero, value] };
        builder.call("where", &[self.condition, if_true, if_false], [])
    }
}

/// The graph in which a branch that isn't taken does no harm. No node of a branch may be
/// [`Hazard::Unguardable`].
pub fn guard_branches(
    oracle: &dyn Oracle,
    graph: Graph,
    branches: &[Branch],
    is_differentiated: bool,
) -> Checked<Edited> {
    if branches.is_empty() {
        return Ok(Edited { moved: Renumbering::identity(&graph), graph });
    }
    let enclosing = enclosing_branches(&graph, branches);

    let mut editor = Editor::new(oracle, &graph);
    for (value, node) in graph.iter() {
        if enclosing[value].is_empty() {
            editor.keep(value);
            continue;
        }
        let guard_of = |&branch: &usize| BranchGuard {
            branch,
            condition: editor.moved()[branches[branch].condition],
            taken_if: branches[branch].taken_if,
        };
        let guards: Vec<_> = enclosing[value].iter().map(guard_of).collect();

        let mut operands = editor.operands(value);
        editor.redefine(value, node.origin.clone(), |builder| {
            for (operand, &old) in operands.iter_mut().zip(&node.operands) {
                let carries_gradient = is_differentiated && graph[old].ty.dtype.is_float();
                for guard in &guards {
                    let enters_branch = !enclosing[old].contains(&guard.branch);
                    if carries_gradient && enters_branch {
                        *operand = guard.pass(builder, *operand)?;
                    }
                }
            }
            add_guarded(builder, &node.op, &operands, &guards)
        })?;
    }
    Ok(editor.finish())
}

/// For each value, the positions of the branches that compute it.
fn enclosing_branches(graph: &Graph, branches: &[Branch]) -> ValueMap<Vec<usize>> {
    let mut enclosing = graph.table(Vec::new());
    for (position, branch) in branches.iter().enumerate() {
        for &value in &branch.nodes {
            // A weight is shared, and so belongs to no branch.
            if !graph[value].op.is_source() {
                enclosing[value].push(position);
            }
        }
    }
    enclosing
}

/// Adds an op with its indices guarded. If they lie within its body, that is written out.
fn add_guarded(
    builder: &mut Builder,
    op: &Op,
    operands: &[Value],
    guards: &[BranchGuard],
) -> Checked<Value> {
    if op.is_source() {
        return builder.add(op, operands);
    }
    let meaning = builder.oracle().shape(op, &builder.types(operands))?;
    let mut operands = operands.to_vec();
    if let Some(extents) = indexed_extents(&meaning) {
        if !is_in_range(builder[operands[INDICES]].op.constant(), extents) {
            for guard in guards {
                operands[INDICES] = guard.pass(builder, operands[INDICES])?;
            }
        }
    } else if let Some(body) = meaning.body()
        && Hazard::of(builder.oracle(), &meaning)? == Hazard::Indexes
    {
        let add = |builder: &mut Builder, op: &Op, operands: &[Value]| {
            add_guarded(builder, op, operands, guards)
        };
        return Ok(builder.splice(body, &operands, add)?[0]);
    }
    builder.add(op, &operands)
}

/// Whether these are constant indices, each row of which lies within the extents.
fn is_in_range(indices: Option<&Tensor>, extents: &[usize]) -> bool {
    let Some(indices) = indices else { return false };
    let mut pairs = indices.iter().zip(extents.iter().cycle());
    pairs.all(|(index, &extent)| (-(extent as i128)..extent as i128).contains(&index.as_int()))
}
