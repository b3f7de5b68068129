//! The values that each segment has its own copy of, so that they need never cross a cut.
//!
//! Those are the constants, and the cheap things that are derived from weights: a transposed
//! weight, or the sum of two biases. Every step of an unrolled RNN reads those. They lie outside the
//! arena whatever the segment round them is, and the join makes one value of all the copies.

use std::sync::Arc;

use tuck_ir::{Graph, Node, ValueMap, View};
use tuck_ops::Meaning;

/// The most ops that a segment copies for the sake of one value.
const MAX_OPS: usize = 8;
/// The largest result that is copied unless it is a view. One this small is always a lazy weight.
pub const MAX_COPIED_BYTES: usize = 64 << 10;

/// A weight, or a value that is copied.
struct Copied {
    /// How many ops a copy of it takes.
    ops: usize,
    /// Where it lies in its weight.
    view: View,
}

/// For each value, whether it is a weight or is copied.
pub(super) fn copied(graph: &Graph, meanings: &ValueMap<Arc<Meaning>>) -> ValueMap<bool> {
    let is_returned = graph.returned();
    let mut table = ValueMap::<Option<Box<Copied>>>::with_capacity(graph.nodes.len());
    for (value, node) in graph.iter() {
        let copied = if node.op.is_static_source() {
            Some(Copied { ops: 0, view: View::dense(&node.ty.shape) })
        } else if node.op.is_source() || is_returned[value] {
            None
        } else {
            derive(node, &meanings[value], &table)
        };
        table.push(copied.map(Box::new));
    }
    table.iter().map(Option::is_some).collect()
}

/// A node as a copied value, if it is cheap and all its operands are such values.
fn derive(node: &Node, meaning: &Meaning, table: &ValueMap<Option<Box<Copied>>>) -> Option<Copied> {
    let operands = node.operands.iter().map(|&operand| table[operand].as_deref());
    let ops = 1 + operands.clone().map(|it| Some(it?.ops)).sum::<Option<usize>>()?;
    if ops > MAX_OPS || !meaning.is_repeatable() || meaning.is_part() || meaning.inlined().is_some()
    {
        return None;
    }
    // Not every reshape has strides that make it a view, and a large one without is in the arena.
    let as_view = operands.flatten().next().and_then(|operand| meaning.view(&operand.view));
    let is_small = node.ty.bytes() <= MAX_COPIED_BYTES;
    let view = as_view.or_else(|| is_small.then(|| View::dense(&node.ty.shape)))?;
    Some(Copied { ops, view })
}
