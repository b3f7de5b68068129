//! The hashes by which cuts are chosen.
//!
//! Cuts affect plans, so these must be the same on every machine and in every version of a library.

use tuck_ir::{BodyOperand, Graph, Node, OpKind, Tensor};

/// A hash of a node's op and shape.
pub(super) fn fingerprint(node: &Node) -> u64 {
    let mut op = &node.op;
    if let OpKind::Fused(body) = op.kind()
        && let Some(last) = body.steps().last()
    {
        op = &last.op;
    }
    let mut hash = node.operands.len() as u64;
    if let OpKind::Named { name, .. } = op.kind() {
        hash = name.bytes().fold(hash, |hash, byte| hash.rotate_left(7) ^ u64::from(byte));
    }
    node.ty.shape.iter().fold(mix(hash, 0), |hash, &extent| mix(hash, extent as u64))
}

/// A hash of how each constant that a node reads begins.
pub(super) fn of_constants(graph: &Graph, node: &Node) -> u64 {
    let with_tensor = |hash: u64, tensor: &Tensor| {
        tensor.bytes().iter().take(8).fold(hash, |hash, &byte| mix(hash, u64::from(byte)))
    };
    let constants = node.operands.iter().filter_map(|&operand| graph[operand].op.constant());
    let mut hash = constants.fold(0, with_tensor);
    if let OpKind::Fused(body) = node.op.kind() {
        for operand in body.steps().iter().flat_map(|step| &step.operands) {
            if let BodyOperand::Literal(tensor) = operand {
                hash = with_tensor(hash, tensor);
            }
        }
    }
    hash
}

/// Stirs a word into a hash. The multiplier is 2^64 over the golden ratio.
#[inline]
pub(crate) fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ (product >> 32)
}
