//! Finding the paths of a graph that might be chains.
//!
//! A **path** is some nodes, each of which is the only reader of the one before. So making one op
//! of them computes nothing twice. This looks only at the kinds of their ops, which is cheap enough
//! for a whole graph. Whether a path really is a chain shows when it is [joined](super::join_chain).

use tuck_ir::{Graph, OpKind, Operands, Type, Value};

use super::ChainKind;
use crate::{Meaning, Primitive};

/// Finds paths in one graph.
pub struct ChainFinder<'a> {
    /// The graph.
    pub graph: &'a Graph,
    /// What each of its nodes means.
    pub meaning: &'a dyn Fn(Value) -> &'a Meaning,
    /// The one node that reads a value, unless another does too or the value is an output.
    pub only_reader: &'a dyn Fn(Value) -> Option<Value>,
}

impl ChainFinder<'_> {
    /// The most nodes between the two matmuls of an attention: a softmax, with maps and reshapes.
    pub const MAX_INNER_NODES: usize = 8;
    /// A link of up to this size is not worth a chain, whose tiles take as much of the stack in C.
    pub const SMALL_LINK_BYTES: usize = 2 << 10;

    /// The paths that might be chains with this node as their consumer, the longest first.
    pub fn paths_to(&self, consumer: Value) -> Vec<Vec<Value>> {
        let meaning = (self.meaning)(consumer);
        let Some(kind) = ChainKind::consumed_by(meaning) else { return Vec::new() };
        let link = meaning.data_operand().map(|data| self.graph[consumer].operands[data]);
        let Some(link) = link.filter(|&link| self.is_free(consumer) && self.feeds(link, consumer))
        else {
            return Vec::new();
        };

        if self.graph[link].ty.bytes() <= Self::SMALL_LINK_BYTES {
            return Vec::new();
        }

        let mut paths = Vec::new();
        if kind != ChainKind::Pointwise {
            paths.extend(self.path_from_product(link, Self::MAX_INNER_NODES));
        }
        let made = (self.meaning)(link);
        if made.kernel.is_some() && !made.accumulates() {
            paths.push(vec![link]);
        }
        for path in &mut paths {
            path.push(consumer);
        }
        paths
    }

    /// A path from a matmul or a conv to `last`, with at most `room` nodes after its first.
    fn path_from_product(&self, last: Value, room: usize) -> Option<Vec<Value>> {
        if (self.meaning)(last).accumulates() {
            return Some(vec![last]);
        }
        let room = room.checked_sub(1)?;
        let node = &self.graph[last];
        let leads_here = |&&operand: &&Value| {
            self.graph[operand].ty.elements() == node.ty.elements() && self.feeds(operand, last)
        };
        // A fused op has an operand for each mention of a value.
        let mut operands: Operands = node.operands.iter().filter(leads_here).copied().collect();
        operands.sort_unstable();
        operands.dedup();

        let mut path = operands.iter().find_map(|&it| self.path_from_product(it, room))?;
        path.push(last);
        Some(path)
    }

    /// Whether `value` could be a part of a chain, and only `reader` needs it.
    fn feeds(&self, value: Value, reader: Value) -> bool {
        let meaning = (self.meaning)(value);
        (meaning.kernel.is_some() || regroups_batches(meaning))
            && self.is_free(value)
            && (self.only_reader)(value) == Some(reader)
    }

    /// Whether a pass may do as it likes with a node.
    fn is_free(&self, value: Value) -> bool {
        let node = &self.graph[value];
        matches!(node.op.kind(), OpKind::Named { .. } | OpKind::Fused(_))
            && node.origin.placement.is_none()
            && !(self.meaning)(value).is_pinned
    }
}

/// Whether an op reshapes a batch of matrices, and leaves each matrix as it is.
pub(super) fn regroups_batches(meaning: &Meaning) -> bool {
    let Some(Primitive::Reshape(_)) = meaning.primitive() else { return false };
    let matrix = |ty: &Type| ty.extents().last_chunk::<2>().cloned();
    let result = matrix(&meaning.result);
    result.is_some() && result == matrix(&meaning.operands[0]) && meaning.is_view()
}
