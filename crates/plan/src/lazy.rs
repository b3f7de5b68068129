//! Which values may be lazy weights.
//!
//! A **lazy weight** is derived from other weights once, when the program is loaded, and lies
//! outside the arena. That is free if it takes the place of the weights that it is made from. It is
//! not if they must be kept for other readers too, or if it is larger than they are.
//!
//! A weight that is **repacked** for the target's kernels is lazy even then. They can read it in no
//! other form, so it would otherwise be repacked in every run.

use std::sync::Arc;

use tuck_ir::{Graph, Value, ValueMap};
use tuck_ops::Meaning;

/// A lazy weight of up to this size may be kept beside the weights that it is made from.
///
/// Segments copy values of up to this size, and rely on each copy being lazy.
const SMALL_BYTES: usize = tuck_segment::MAX_COPIED_BYTES;

/// Whether a result that depends on weights alone may be a lazy weight. `replaced_bytes` is the
/// size of the operands that no other op needs.
pub fn may_be_lazy(meaning: &Meaning, replaced_bytes: usize, is_repacked: bool) -> bool {
    if meaning.takes_shard() {
        return true;
    }
    // A piece may read nothing but padding. Its whole still lies in the arena, and no reader would
    // fetch the piece from anywhere else.
    if meaning.is_part() {
        return false;
    }
    if meaning.is_bounded() {
        return false;
    }
    let is_free = meaning.result.bytes() <= replaced_bytes.max(SMALL_BYTES);
    meaning.is_repeatable() && (is_free || is_repacked)
}

/// For each value, whether it follows from no input and is computed only for the target's kernels.
pub fn repacked_weights(graph: &Graph, meanings: &ValueMap<Arc<Meaning>>) -> ValueMap<bool> {
    if meanings.iter().all(|meaning| meaning.target_kernel.is_none()) {
        return graph.table(false);
    }
    let follows_input = graph.follows_input();
    let is_returned = graph.returned();
    let mut is_repacked: ValueMap<bool> =
        graph.values().map(|value| !follows_input[value] && !is_returned[value]).collect();
    // Readers come after what they read, so one walk backwards reaches everything.
    for (value, node) in graph.iter().rev() {
        if !is_repacked[value] && meanings[value].target_kernel.is_none() {
            for &operand in &node.operands {
                is_repacked[operand] = false;
            }
        }
    }
    is_repacked
}

/// Which values are large and read more than once. A lazy weight that is derived from such a value
/// does not replace it.
pub struct WeightReuse {
    /// For each value, the one that it is a view of, or itself.
    bases: ValueMap<Value>,
    /// For each base, whether it is large and ops read more bytes of it than it has.
    is_reused: ValueMap<bool>,
    is_repacked: ValueMap<bool>,
}

impl WeightReuse {
    /// Counts the reads of a graph. If it is a segment, `shared_weights` are read by others too.
    pub fn of(graph: &Graph, meanings: &ValueMap<Arc<Meaning>>, shared_weights: &[Value]) -> Self {
        let mut bases: ValueMap<Value> = graph.values().collect();
        let mut bytes_read = graph.table(0usize);
        for &weight in shared_weights {
            bytes_read[weight] = graph[weight].ty.bytes();
        }
        for (value, node) in graph.iter() {
            let meaning = &meanings[value];
            if meaning.is_view() {
                bases[value] = bases[node.operands[0]];
                continue;
            }
            for (position, &operand) in node.operands.iter().enumerate() {
                // What is fetched is not held at all, nor is what a shard is taken of.
                if meaning.fetches(position) || meaning.takes_shard() {
                    continue;
                }
                // A broadcast has more elements than its base, but reads each of those once.
                let base = bases[operand];
                bytes_read[base] += graph[operand].ty.bytes().min(graph[base].ty.bytes());
            }
        }

        let is_reused = |value: Value| {
            let size = graph[value].ty.bytes();
            size > SMALL_BYTES && bytes_read[value] > size
        };
        Self {
            bases,
            is_reused: graph.values().map(is_reused).collect(),
            is_repacked: repacked_weights(graph, meanings),
        }
    }

    /// Whether the value is one of the [`repacked_weights`].
    pub fn is_repacked(&self, value: Value) -> bool {
        self.is_repacked[value]
    }

    /// Whether the value's bytes are large, and read more than once.
    pub fn is_reused(&self, value: Value) -> bool {
        self.is_reused[self.bases[value]]
    }
}
