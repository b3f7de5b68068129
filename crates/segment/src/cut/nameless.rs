//! Making a graph of its own from a segment's nodes, with placeholders for their names.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use tuck_ir::{Graph, Name, Node, Op, OpKind, Origin, Output, Renumbering, Value, ValueMap};

use crate::carving::Outline;
use crate::placeholder::Placeholder;
use crate::segment::Content;

/// The placeholders for the node at one position of a segment's graph.
#[derive(Clone)]
struct NodePlaceholders {
    name: Name,
    sources: Arc<[Name]>,
}

impl NodePlaceholders {
    fn at(value: Value) -> Self {
        let sources = [Placeholder::Sources(value).name()].into();
        Self { name: Placeholder::Value(value).name(), sources }
    }
}

/// Those for the positions that most segments have. Every segment shares them, so two equal names
/// are told to be equal by their address.
static USUAL_PLACEHOLDERS: LazyLock<ValueMap<NodePlaceholders>> =
    LazyLock::new(|| (0..256).map(Value::at).map(NodePlaceholders::at).collect());

/// The op of each value that arrives from an earlier segment.
static INPUT: LazyLock<Op> = LazyLock::new(|| OpKind::Input.into());

/// The content of a segment. `in_whole` holds the value that each of its own stands for, and
/// `local` leads back from those.
pub(super) fn nameless(
    whole: &Graph,
    in_whole: &ValueMap<Value>,
    local: &Renumbering,
    outline: &Outline,
) -> Content {
    let mut nodes = ValueMap::<Node>::with_capacity(in_whole.len());
    for (position, &value) in in_whole.iter_enumerated() {
        let usual = USUAL_PLACEHOLDERS.get(position).map(Cow::Borrowed);
        let placeholders = usual.unwrap_or_else(|| Cow::Owned(NodePlaceholders::at(position)));
        let node = &whole[value];
        let arrives = position.index() < outline.parameters && !node.op.is_parameter();
        nodes.push(if arrives {
            input_for(node, &placeholders)
        } else {
            copy_of(node, &placeholders, local)
        });
    }

    let output = |(position, &value): (usize, &Value)| {
        Output::new(Placeholder::Output(position).name(), value)
    };
    let mut outputs: Vec<Output> = outline.outputs.iter().enumerate().map(output).collect();
    for &(position, weight) in &outline.updates {
        outputs[position].into = Some(nodes[weight].name.clone());
    }
    Content::new(Graph { nodes, outputs }, outline.shared_weights.clone())
}

fn input_for(node: &Node, placeholders: &NodePlaceholders) -> Node {
    Node {
        name: placeholders.name.clone(),
        op: INPUT.clone(),
        operands: Default::default(),
        ty: node.ty.clone(),
        origin: Origin::default(),
    }
}

fn copy_of(node: &Node, placeholders: &NodePlaceholders, local: &Renumbering) -> Node {
    let Origin { sources, by, placement } = &node.origin;
    let sources = if sources.is_empty() { sources } else { &placeholders.sources };
    Node {
        name: placeholders.name.clone(),
        op: node.op.clone(),
        operands: local.all(&node.operands),
        ty: node.ty.clone(),
        origin: Origin { sources: sources.clone(), by: by.clone(), placement: *placement },
    }
}
