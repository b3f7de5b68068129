//! A graph expanded to primitives, with only what the analyses of its parameters need.

use tuck_ir::{Graph, OpKind, Sizes, Tensor, Type, ValueMap};
use tuck_ops::{Checked, Definition, Oracle, Primitive};
use typed_index_collections::TiVec;

use crate::sized::meaning_at;

tuck_ir::typed_id! {
    /// A node of the expanded graph.
    pub(super) struct FlatId;
}

/// A table with one entry for each node of the expanded graph.
pub(super) type FlatMap<T> = TiVec<FlatId, T>;

/// Where a node's value comes from.
pub(super) enum FlatSource {
    Input,
    Weight,
    /// Each of the node's elements is one of this tensor's.
    Constant(Tensor),
    Primitive(Primitive),
    Opaque,
}

pub(super) struct FlatNode {
    pub(super) source: FlatSource,
    pub(super) operands: Vec<FlatId>,
    pub(super) ty: Type,
}

impl FlatNode {
    /// The operands whose elements the node hands on, moved or converted but otherwise unchanged.
    pub(super) fn forwarded(&self) -> &[FlatId] {
        use Primitive::*;
        match &self.source {
            FlatSource::Primitive(Concat(_) | Join(_)) => &self.operands,
            FlatSource::Primitive(Where(_)) => &self.operands[1..],
            FlatSource::Primitive(
                Identity(_) | Reshape(_) | Transpose(_) | Slice(_) | Expand(_) | Cut(_) | Cast(_)
                | Pad(_) | Resize(_) | Gather(_) | GatherElements(_) | GatherNd(_)
                | ScatterElements(_) | ScatterNd(_) | Fetch(_) | FetchRows(_) | Receive(_)
                | Spill(_) | Move(_),
            ) => &self.operands[..1],
            FlatSource::Primitive(
                UpdateSlice(_) | AllReduce(_) | ReduceScatter(_) | ReplicatedAllGather(_),
            ) => &self.operands,
            _ => &[],
        }
    }
}

/// Appends a graph to `nodes`, and gives the node of each of its values. If it is an op's body,
/// `arguments` are the op's operands. It recurses only as deep as ops are defined.
pub(super) fn append(
    oracle: &dyn Oracle,
    graph: &Graph,
    arguments: &[FlatId],
    sizes: &Sizes,
    nodes: &mut FlatMap<FlatNode>,
) -> Checked<ValueMap<FlatId>> {
    let mut flat_ids: ValueMap<FlatId> = arguments.iter().copied().collect();
    for (value, node) in graph.iter().skip(arguments.len()) {
        let operands: Vec<_> = node.operands.iter().map(|&operand| flat_ids[operand]).collect();
        let source = match (node.op.kind(), &meaning_at(oracle, graph, value, sizes)?.definition) {
            (OpKind::Input, _) => FlatSource::Input,
            (OpKind::Weight, _) => FlatSource::Weight,
            (OpKind::Constant(tensor), _) => FlatSource::Constant(tensor.clone()),
            (_, Definition::Primitive(primitive)) => FlatSource::Primitive(primitive.clone()),
            (_, Definition::Body(body)) => {
                let in_body = append(oracle, body, &operands, sizes, nodes)?;
                flat_ids.push(in_body[body.outputs[0].value]);
                continue;
            }
            _ => FlatSource::Opaque,
        };
        let mut flat = FlatNode { source, operands, ty: node.ty.at(sizes) };
        // A constant's elements are still known after it is converted or moved.
        if let [only] = flat.operands[..]
            && flat.forwarded().len() == 1
            && let FlatSource::Constant(tensor) = &nodes[only].source
        {
            flat.source = FlatSource::Constant(tensor.clone());
        }
        flat_ids.push(nodes.push_and_get_key(flat));
    }
    Ok(flat_ids)
}
