//! Adding the nodes that a split is made of, and naming them.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tuck_ir::{Diagnostic, Graph, Name, Op, Origin, Provenance, Scalar, Tensor, Type, Value};
use tuck_ops::{Checked, Editor, Oracle, prune};

use super::detach::detach_tails;
use super::recipe::Buffers;

/// A value of the new graph that holds a range of one axis of an old value.
#[derive(Clone)]
pub(super) struct HeldRange {
    pub(super) range: Range<usize>,
    pub(super) value: Value,
}

/// What a new node is to the old value `h` that it is named after.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum NodeRole {
    /// `h~3` computes a piece.
    Piece,
    /// `h.cut~3` is a part of a piece, or of all of `h`.
    Cut,
    /// `h.window~3` joins the parts that one piece of a reader needs.
    Window,
    /// `h.none~3` stands in where a piece reads nothing of `h`.
    Empty,
    /// `h.joined` is all of `h` again.
    Joined,
}

/// A cut that has been added. If it is a halo and gets a copy, the copy is `h.halo~3`.
struct NumberedCut {
    cut: Value,
    of: Value,
    number: usize,
}

/// The edit of a graph into its split form. Parameters called `old` are values of the old graph.
pub(super) struct SplitEditor<'a> {
    oracle: &'a dyn Oracle,
    old: &'a Graph,
    editor: Editor<'a>,
    buffers: Buffers,
    /// How many nodes of each role each old value has so far.
    counts: FxHashMap<(Value, NodeRole), usize>,
    cuts: Vec<NumberedCut>,
}

impl<'a> SplitEditor<'a> {
    pub(super) fn new(oracle: &'a dyn Oracle, old: &'a Graph, buffers: Buffers) -> Self {
        let editor = Editor::new(oracle, old);
        Self { oracle, old, editor, buffers, counts: FxHashMap::default(), cuts: Vec::new() }
    }

    /// The new value that is all of an old one.
    pub(super) fn whole(&self, old: Value) -> Checked<Value> {
        let whole = self.editor.moved().get(old);
        whole.ok_or_else(|| Diagnostic::bug("a value that is only in pieces is read whole"))
    }

    /// Carries over a node that runs whole.
    pub(super) fn keep(&mut self, old: Value) -> Checked<()> {
        for &operand in &self.old[old].operands {
            self.whole(operand)?;
        }
        self.editor.keep(old);
        Ok(())
    }

    /// Records that `whole` is all of an old value that was computed in pieces.
    pub(super) fn set_whole(&mut self, old: Value, whole: Value) {
        self.editor.redirect(old, whole);
    }

    pub(super) fn add_piece(&mut self, old: Value, op: &Op, operands: &[Value]) -> Checked<Value> {
        self.add(old, NodeRole::Piece, op, operands)
    }

    /// Adds a tensor without elements, in place of an operand.
    pub(super) fn add_empty(&mut self, old: Value, ty: Type) -> Checked<Value> {
        // A constant is static, so it is broadcast along the axes that are not.
        let stored = ty.bounded_axes().fold(ty.clone(), |it, (axis, _)| it.with_extent(axis, 1));
        let empty = Tensor::from_fn(stored, |_| Scalar::Int(0));
        let empty = self.add(old, NodeRole::Empty, &empty.into(), &[])?;
        if !ty.is_bounded() {
            return Ok(empty);
        }
        let expand = Op::named("expand", [("shape", ty.extents().into())]);
        self.add(old, NodeRole::Empty, &expand, &[empty])
    }

    /// The part of `source` that lies in the `wanted` range of an old value's axis.
    pub(super) fn cut(
        &mut self,
        old: Value,
        axis: usize,
        source: &HeldRange,
        wanted: &Range<usize>,
    ) -> Checked<Value> {
        let held = &source.range;
        let start = wanted.start.max(held.start) - held.start;
        let end = wanted.end.min(held.end) - held.start;
        if end - start == held.len() {
            return Ok(source.value);
        }
        let op =
            Op::named("cut", [("axis", axis.into()), ("start", start.into()), ("end", end.into())]);
        self.add(old, NodeRole::Cut, &op, &[source.value])
    }

    /// Joins the parts of an old value that one piece of a reader needs.
    pub(super) fn add_window(
        &mut self,
        old: Value,
        axis: usize,
        parts: &[Value],
    ) -> Checked<Value> {
        self.add(old, NodeRole::Window, &self.buffers.join(axis), parts)
    }

    /// Joins all the pieces of an old value. `buffers` says whether they lie in the result.
    pub(super) fn add_joined(
        &mut self,
        old: Value,
        axis: usize,
        pieces: &[Value],
        buffers: Buffers,
    ) -> Checked<Value> {
        self.add(old, NodeRole::Joined, &buffers.join(axis), pieces)
    }

    fn add(&mut self, old: Value, role: NodeRole, op: &Op, operands: &[Value]) -> Checked<Value> {
        let node = &self.old[old];
        let count = self.counts.entry((old, role)).or_default();
        let number = *count;
        *count += 1;

        let stem = &node.name;
        let name = match role {
            NodeRole::Piece => format!("{stem}~{number}"),
            NodeRole::Cut => format!("{stem}.cut~{number}"),
            NodeRole::Window => format!("{stem}.window~{number}"),
            NodeRole::Empty => format!("{stem}.none~{number}"),
            NodeRole::Joined => format!("{stem}.joined"),
        };
        // Only the nodes that make the value answer to its name. The others just pass it on.
        let origin = match role {
            NodeRole::Piece | NodeRole::Joined => node.stood_for_by(Provenance::Split),
            NodeRole::Cut | NodeRole::Window | NodeRole::Empty => {
                Origin::default().placed(node.origin.placement)
            }
        };

        let builder = self.editor.builder();
        let name = builder.names().fresh(&name.into());
        let new = builder.define(&name, origin, |builder| builder.add(op, operands))?;
        if role == NodeRole::Cut {
            self.cuts.push(NumberedCut { cut: new, of: old, number });
        }
        Ok(new)
    }

    /// The split graph.
    pub(super) fn finish(self) -> Checked<Graph> {
        let pruned = prune(self.oracle, &self.editor.finish().graph);
        if self.buffers == Buffers::Shared {
            return Ok(pruned.graph);
        }

        let mut cuts = pruned.graph.table(None);
        for numbered in &self.cuts {
            if let Some(cut) = pruned.moved.get(numbered.cut) {
                cuts[cut] = Some(numbered);
            }
        }
        let name_for_copy = |tail: Value| -> Name {
            match cuts[tail] {
                Some(NumberedCut { of, number, .. }) => {
                    format!("{}.halo~{number}", self.old[*of].name).into()
                }
                // The tail is a piece of a view, such as a slice.
                None => pruned.graph[tail].name.clone(),
            }
        };
        let detached = detach_tails(self.oracle, &pruned.graph, name_for_copy)?;
        Ok(detached.unwrap_or(pruned.graph))
    }
}
