//! Holding 64-bit integers in 32 bits, where a target asks for it and the values are shown to fit.

mod interval;
mod ranges;

use std::sync::Arc;

use ranges::{Range, ranges};
use tuck_ir::{Attr, Attribute, DType, Function, Graph, Node, Op, OpKind, Value};
use tuck_ops::{Builder, Checked, Oracle, map_functions, prune};

/// The graph with `i32` for `i64` and `u32` for `u64`, in each value that always fits. It computes
/// what it did before.
pub fn narrow_integers(oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
    let edit = |old: Function| {
        let graph = narrowed(oracle, old.graph(), Ports::Kept)?;
        Ok(Arc::new(old.with_graph(graph)))
    };
    let relinked = map_functions(graph, edit)?;
    narrowed(oracle, relinked.as_ref().unwrap_or(graph), Ports::Narrowed)
}

/// What becomes of a graph's inputs and outputs.
#[derive(Clone, Copy, PartialEq)]
enum Ports {
    Narrowed,
    /// They keep their types, as those of a function that has callers must.
    Kept,
}

fn narrowed(oracle: &dyn Oracle, graph: &Graph, ports: Ports) -> Checked<Graph> {
    // A gather that nothing reads would bound an input without ever checking it.
    let graph = &prune(oracle, graph).graph;
    let ranges = ranges(oracle, graph, ports == Ports::Narrowed)?;
    let mut builder = Builder::rebuilding(oracle, graph);
    let mut moved: Vec<Value> = Vec::new();
    for (node, range) in graph.nodes.iter().zip(&ranges) {
        let operands: Vec<_> = node.operands.iter().map(|operand| moved[*operand]).collect();
        let dtype = range.held_as(node.ty.dtype);
        let ty = node.ty.with_dtype(dtype);
        let narrow_constant = node.op.constant().and_then(|tensor| tensor.exactly_as(dtype).ok());
        moved.push(if node.op.is_source() {
            let op = narrow_constant.map_or_else(|| node.op.clone(), Op::from);
            builder.copy(&Node { op, ty, ..node.clone() }, &[])
        } else {
            builder.define(&node.name, node.origin.clone(), |builder| {
                let result = step(builder, graph, node, range, &operands)?;
                builder.cast(result, dtype)
            })?
        });
    }
    for output in &graph.outputs {
        // An update has the type of its weight.
        if ports == Ports::Kept || output.into.is_some() {
            let node = &graph[output.value];
            let held = moved[output.value];
            let name = builder.names().fresh(&node.name);
            let widen = |builder: &mut Builder<'_>| builder.cast(held, node.ty.dtype);
            moved[output.value] = builder.define(&name, node.origin.clone(), widen)?;
        }
    }
    Ok(prune(oracle, &builder.finish_like(graph, &moved)).graph)
}

/// An op on narrow operands, if all that it computes fits and it takes them. Otherwise it runs on
/// operands of their old types.
fn step(
    builder: &mut Builder<'_>,
    graph: &Graph,
    node: &Node,
    range: &Range,
    operands: &[Value],
) -> Checked<Value> {
    if range.runs_narrow
        && let Ok(result) = builder.add(&with_narrow_types(&node.op), operands)
    {
        return Ok(result);
    }
    let widen = |(&new, &old): (&Value, &Value)| builder.cast(new, graph[old].ty.dtype);
    let wide = operands.iter().zip(&node.operands).map(widen).collect::<Checked<Vec<_>>>()?;
    builder.add(&node.op, &wide)
}

fn with_narrow_types(op: &Op) -> Op {
    let OpKind::Named { name, attributes } = op.kind() else { return op.clone() };
    let narrowed = |attribute: &Attribute| match attribute.value {
        Attr::DType(dtype @ (DType::I64 | DType::U64)) => {
            Attribute { value: dtype.narrowed().into(), implied: false, ..attribute.clone() }
        }
        _ => attribute.clone(),
    };
    OpKind::Named { name: name.clone(), attributes: attributes.iter().map(narrowed).collect() }
        .into()
}
