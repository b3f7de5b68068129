//! Editing a graph so that some of its ops run a second time.
//!
//! ```text
//! h = relu(x)                  h = relu(x)
//! a = f(h)                     a = f(h)
//! b = g(a)           ─►        b = g(a)
//! y = add(b, h)                h.again = relu(x)
//!                              y = add(b, h.again)
//! ```

use rustc_hash::FxHashMap;
use tuck_ir::{Diagnostic, Graph, Node, Operands, Provenance, Value};
use tuck_ops::{Editor, Oracle};

use crate::fit::baseline::Baseline;
use crate::fit::problem::Fitted;

/// Ops that run again, just before a reader.
#[derive(Clone, PartialEq)]
pub(super) struct Rerun {
    pub(super) reader: Value,
    /// The ops, in order.
    pub(super) ops: Vec<Value>,
    /// Those of the ops whose new results serve every reader from then on. The rest only lead up to
    /// them.
    pub(super) replaced: Vec<Value>,
}

/// Some reruns, with their arithmetic and the decisions that they carry out.
#[derive(Default, PartialEq)]
pub(in crate::fit) struct Recomputation {
    pub(super) reruns: Vec<Rerun>,
    pub(super) flops: f64,
    /// It differs from the arithmetic where a target kernel declares its cost.
    pub(super) time: f64,
    pub(super) notes: Vec<Diagnostic>,
}

impl Recomputation {
    /// All of these as one.
    pub(super) fn combined(recomputations: &[Self]) -> Self {
        let mut all = Self::default();
        for one in recomputations {
            all.reruns.extend_from_slice(&one.reruns);
            all.flops += one.flops;
            all.time += one.time;
            all.notes.extend_from_slice(&one.notes);
        }
        all
    }

    /// The baseline's graph with these reruns.
    pub(super) fn apply(&self, oracle: &dyn Oracle, baseline: &Baseline) -> Fitted {
        let mut by_reader: FxHashMap<Value, Vec<&Rerun>> = FxHashMap::default();
        for rerun in &self.reruns {
            by_reader.entry(rerun.reader).or_default().push(rerun);
        }

        let graph = baseline.graph();
        let mut editor = Editor::new(oracle, graph);
        for value in graph.values() {
            for rerun in by_reader.remove(&value).unwrap_or_default() {
                rerun.write(&mut editor, graph);
            }
            editor.keep(value);
        }
        Fitted { graph: editor.finish_pruned().graph, notes: self.notes.clone() }
    }
}

impl Rerun {
    fn write(&self, editor: &mut Editor<'_>, graph: &Graph) {
        let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
        for &op in &self.ops {
            let node = &graph[op];
            let latest = |operand: &Value| match copies.get(operand) {
                Some(&copy) => copy,
                None => editor.moved()[*operand],
            };
            let operands: Operands = node.operands.iter().map(latest).collect();

            let builder = editor.builder();
            let name = builder.names().fresh(&format!("{}.again", node.name).into());
            let origin = node.stood_for_by(Provenance::Recompute);
            copies.insert(op, builder.copy(&Node { name, origin, ..node.clone() }, &operands));
        }
        for &value in &self.replaced {
            editor.redirect(value, copies[&value]);
        }
    }
}
