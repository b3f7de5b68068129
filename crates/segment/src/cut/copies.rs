//! The values that each segment has its own copy of, so that they need never cross a cut.
//!
//! Those are the constants, and the cheap things that are derived from weights: a transposed
//! weight, or the sum of two biases. Every step of an unrolled RNN reads those. They lie outside the
//! arena whatever the segment round them is, and the join makes one value of all the copies.

use rustc_hash::FxHashMap;
use tuck_ir::{Value, ValueMap, View};

use crate::digest::Digest;

/// The most ops that a segment copies for the sake of one value.
const MAX_OPS: usize = 8;
/// The largest result that is copied unless it is a view. One this small is always a lazy weight.
pub const MAX_COPIED_BYTES: usize = 64 << 10;

/// A value that is computed from weights, and copied.
struct Derived {
    /// How many ops a copy of it takes.
    ops: usize,
    /// Where it lies in its weight.
    view: View,
}

/// For each value, whether it is a weight or is copied.
pub(super) fn copied(digest: &Digest, is_returned: &ValueMap<bool>) -> ValueMap<bool> {
    let mut is_copied = digest.graph().table(false);
    let mut derived = FxHashMap::default();
    for value in digest.graph().values() {
        let class = digest.class(value);
        if class.is_source() {
            is_copied[value] = class.is_static_source();
        } else if digest.operands(value).iter().all(|&operand| is_copied[operand])
            && !is_returned[value]
            && let Some(copy) = derive(digest, value, &derived)
        {
            is_copied[value] = true;
            derived.insert(value, copy);
        }
    }
    is_copied
}

/// A node as a copied value, if it is cheap. Its operands are weights, or else `derived`.
fn derive(digest: &Digest, value: Value, derived: &FxHashMap<Value, Derived>) -> Option<Derived> {
    let graph = digest.graph();
    let meaning = digest.meaning(value);
    let operands = digest.operands(value);
    let ops = 1 + operands.iter().filter_map(|it| derived.get(it)).map(|it| it.ops).sum::<usize>();
    if ops > MAX_OPS || !meaning.is_repeatable() || meaning.is_part() || meaning.inlined().is_some()
    {
        return None;
    }

    let dense = |value: Value| View::dense(&graph[value].ty.shape);
    // Not every reshape has strides that make it a view, and a large one without is in the arena.
    let as_view = operands.first().and_then(|operand| match derived.get(operand) {
        Some(copy) => meaning.view(&copy.view),
        None => meaning.view(&dense(*operand)),
    });
    let is_lazy = digest.bytes(value) <= MAX_COPIED_BYTES && !meaning.is_bounded();
    let view = as_view.or_else(|| is_lazy.then(|| dense(value)))?;
    Some(Derived { ops, view })
}
