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
use tuck_ops::{Checked, Editor, Oracle};

use super::statistics::LongNorm;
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
#[derive(Clone, Default, PartialEq)]
pub(in crate::fit) struct Recomputation {
    pub(super) reruns: Vec<Rerun>,
    /// Norms that are taken apart. A rerun for one of them comes after its statistics.
    pub(super) norms: Vec<LongNorm>,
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
            all.norms.extend_from_slice(&one.norms);
            all.flops += one.flops;
            all.time += one.time;
            all.notes.extend_from_slice(&one.notes);
        }
        all
    }

    /// The baseline's graph with these reruns.
    pub(super) fn apply(&self, oracle: &dyn Oracle, baseline: &Baseline) -> Checked<Fitted> {
        let mut by_reader: FxHashMap<Value, Vec<&Rerun>> = FxHashMap::default();
        for rerun in &self.reruns {
            by_reader.entry(rerun.reader).or_default().push(rerun);
        }

        let graph = baseline.graph();
        let mut editor = Editor::new(oracle, graph);
        for value in graph.values() {
            let norm = self.norms.iter().find(|norm| norm.node == value);
            let opened = norm.map(|norm| norm.open(&mut editor, baseline)).transpose()?;
            for rerun in by_reader.remove(&value).unwrap_or_default() {
                rerun.write(&mut editor, graph);
            }
            if let Some((norm, opened)) = norm.zip(opened) {
                norm.close(&mut editor, baseline, opened)?;
            }
            // A norm writes itself, and the reshapes of its result.
            if editor.moved().get(value).is_none() {
                editor.keep(value);
            }
        }
        Ok(Fitted { graph: editor.finish_pruned().graph, notes: self.notes.clone() })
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
