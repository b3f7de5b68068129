//! A graph with every body written out, which is all that the analyses of its parameters need.

use tuck_ir::{Graph, OpKind, Tensor, Type};
use tuck_ops::{Checked, Definition, Oracle, Primitive};

/// Where a step's value comes from.
pub(super) enum Source {
    Input,
    Weight,
    /// Its elements are among these.
    Constant(Tensor),
    Primitive(Primitive),
    Opaque,
}

pub(super) struct Step {
    pub(super) source: Source,
    /// The earlier steps that it reads.
    pub(super) operands: Vec<usize>,
    pub(super) ty: Type,
}

impl Step {
    /// The operands whose elements the step hands on, moved or converted but otherwise unchanged.
    pub(super) fn carried(&self) -> &[usize] {
        use Primitive::*;
        match &self.source {
            Source::Primitive(Concat(_) | Join(_)) => &self.operands,
            Source::Primitive(Where(_)) => &self.operands[1..],
            Source::Primitive(
                Identity(_) | Reshape(_) | Transpose(_) | Slice(_) | Expand(_) | Cut(_) | Cast(_)
                | Pad(_) | Resize(_) | Gather(_) | GatherElements(_) | GatherNd(_)
                | ScatterElements(_) | ScatterNd(_) | Fetch(_) | FetchRows(_) | Spill(_),
            ) => &self.operands[..1],
            Source::Primitive(AllReduce(_) | ReduceScatter(_) | ReplicatedAllGather(_)) => {
                &self.operands
            }
            _ => &[],
        }
    }
}

/// Appends a graph's steps, and gives the step of each value. A body's parameters are its
/// `arguments`.
pub(super) fn write_out(
    oracle: &dyn Oracle,
    graph: &Graph,
    arguments: &[usize],
    steps: &mut Vec<Step>,
) -> Checked<Vec<usize>> {
    let mut step_of = arguments.to_vec();
    for (value, node) in graph.iter().skip(arguments.len()) {
        let operands: Vec<_> = node.operands.iter().map(|operand| step_of[*operand]).collect();
        let source = match (node.op.kind(), &oracle.meaning(graph, value)?.definition) {
            (OpKind::Input, _) => Source::Input,
            (OpKind::Weight, _) => Source::Weight,
            (OpKind::Constant(tensor), _) => Source::Constant(tensor.clone()),
            (_, Definition::Primitive(primitive)) => Source::Primitive(primitive.clone()),
            (_, Definition::Body(body)) => {
                step_of.push(write_out(oracle, body, &operands, steps)?[body.outputs[0].value]);
                continue;
            }
            _ => Source::Opaque,
        };
        let mut step = Step { source, operands, ty: node.ty.clone() };
        // A constant's elements are still known after it is converted or moved.
        if let ([only], [_]) = (&step.operands[..], step.carried())
            && let Source::Constant(tensor) = &steps[*only].source
        {
            step.source = Source::Constant(tensor.clone());
        }
        step_of.push(steps.len());
        steps.push(step);
    }
    Ok(step_of)
}
