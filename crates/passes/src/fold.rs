//! Constant folding.

use tuck_ir::{Graph, Limit, Node, Provenance, Tensor, Value};
use tuck_ops::{Checked, Editor, Oracle};

/// The graph in which each op on constants is replaced by its result. An op stays if its result is
/// both over `limit` bytes and larger than its operands. What nothing needs is left out.
///
/// There is no new graph if there is nothing to fold or to leave out.
pub fn fold(oracle: &dyn Oracle, graph: &Graph, limit: usize) -> Checked<Option<Graph>> {
    if !may_change(oracle, graph) {
        return Ok(None);
    }
    let mut folder =
        ConstantFolder { oracle, graph, limit, work_left: Limit::FOLDING_WORK.most as u64 };
    let mut editor = Editor::new(oracle, graph);
    for (value, node) in graph.iter() {
        let folded = match constant_operands(&editor, node) {
            Some(operands) => folder.evaluate(value, &operands)?,
            None => None,
        };
        if let Some(tensor) = folded {
            let origin = node.origin.remade_by(Provenance::Fold);
            editor.replace(value, &Node { op: tensor.into(), origin, ..node.clone() }, &[]);
        } else {
            editor.keep(value);
        }
    }
    Ok(Some(editor.finish_pruned().graph))
}

/// Whether some op reads only constants, or some value is never read.
fn may_change(oracle: &dyn Oracle, graph: &Graph) -> bool {
    let is_constant = |&operand: &Value| graph[operand].op.constant().is_some();
    let mut is_read = graph.returned();
    // Readers come after what they read, so one walk backwards has met them all in time.
    graph.iter().rev().any(|(value, node)| {
        for &operand in &node.operands {
            is_read[operand] = true;
        }
        let is_needed =
            is_read[value] || node.op.is_parameter() || oracle.library().has_effects(&node.op);
        !is_needed || !node.op.is_source() && node.operands.iter().all(is_constant)
    })
}

/// The operands of an op, if all of them are constants or have been folded to constants.
fn constant_operands(editor: &Editor<'_>, node: &Node) -> Option<Vec<Tensor>> {
    if node.op.is_source() {
        return None;
    }
    let constant =
        |&operand: &Value| editor.graph()[editor.moved()[operand]].op.constant().cloned();
    node.operands.iter().map(constant).collect()
}

struct ConstantFolder<'a> {
    oracle: &'a dyn Oracle,
    graph: &'a Graph,
    limit: usize,
    /// A small result can take any amount of arithmetic, so the total work is bounded too.
    work_left: u64,
}

impl ConstantFolder<'_> {
    /// The result of a node, if it may be folded and that is worth it.
    fn evaluate(&mut self, value: Value, operands: &[Tensor]) -> Checked<Option<Tensor>> {
        let node = &self.graph[value];
        let meaning = self.oracle.meaning(self.graph, value)?;
        let operand_bytes: usize = operands.iter().map(|operand| operand.bytes().len()).sum();
        let is_small = node.ty.bytes() <= self.limit.max(operand_bytes);
        let work = meaning.flops.saturating_add(node.ty.elements() as u64);
        let is_constant = meaning.is_repeatable() && !meaning.is_part() && !meaning.is_bounded();
        if !is_small || work > self.work_left || !is_constant {
            return Ok(None);
        }
        self.work_left -= work;
        // An op that fails here, as on an index out of range, is left to fail where it runs.
        Ok(tuck_eval::apply(self.oracle, &node.op, operands).ok())
    }
}
