//! Holding 64-bit integers in 32 bits, where a target asks for it and the values are shown to fit.
//!
//! [`ranges`] finds an interval for each value. A value whose interval fits is stored narrow. An op
//! also runs narrow if all that it reads and computes fits, and otherwise it runs between casts.

mod bodies;
mod interval;
mod ranges;

use std::sync::Arc;

use tuck_ir::{Attr, DType, Function, Graph, Node, Op, OpKind, Value};
use tuck_ops::{Builder, Checked, Editor, Oracle, map_functions, prune};

use self::bodies::compute_alike;
use self::ranges::{InputBounds, ValueRange, ranges};

/// The graph with `i32` for `i64` and `u32` for `u64`, in each value that always fits. It computes
/// what it did before.
pub fn narrow_integers(oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
    let narrow_function = |function: Function| {
        let graph = narrowed(oracle, function.graph(), PortTypes::Kept)?;
        Ok(Arc::new(function.with_graph(graph)))
    };
    let relinked = map_functions(graph, narrow_function)?;
    narrowed(oracle, relinked.as_ref().unwrap_or(graph), PortTypes::Narrowed)
}

/// What becomes of the types of a graph's inputs and outputs.
#[derive(Clone, Copy, PartialEq)]
enum PortTypes {
    Narrowed,
    /// They stay, as those of a function must for the sake of its callers.
    Kept,
}

fn narrowed(oracle: &dyn Oracle, graph: &Graph, ports: PortTypes) -> Checked<Graph> {
    // A gather that nothing reads would bound an input without ever checking it.
    let graph = &prune(oracle, graph).graph;
    let bounds = match ports {
        PortTypes::Narrowed => InputBounds::ValidIndices,
        PortTypes::Kept => InputBounds::Unknown,
    };
    let ranges = ranges(oracle, graph, bounds)?;

    let mut editor = Editor::new(oracle, graph);
    for (value, node) in graph.iter() {
        let dtype = ranges[value].storage_type(node.ty.dtype);
        if node.op.is_source() {
            editor.replace(value, &source_as(node, dtype), &[]);
            continue;
        }
        let operands = editor.operands(value);
        editor.redefine(value, node.origin.clone(), |builder| {
            let result = add_op(builder, graph, value, ranges[value], &operands)?;
            builder.cast(result, dtype)
        })?;
    }

    for output in &graph.outputs {
        // An update must have the type of its weight or its state.
        if ports == PortTypes::Kept || output.into.is_some() {
            let node = &graph[output.value];
            let narrow = editor.moved()[output.value];
            let builder = editor.builder();
            let name = builder.names().fresh(&node.name);
            let wide = builder.define(&name, node.origin.clone(), |builder| {
                builder.cast(narrow, node.ty.dtype)
            })?;
            editor.redirect(output.value, wide);
        }
    }
    Ok(editor.finish_pruned().graph)
}

/// A parameter or a constant, with another element type that can hold its values.
fn source_as(node: &Node, dtype: DType) -> Node {
    let converted = node.op.constant().and_then(|tensor| tensor.exactly_as(dtype).ok());
    let op = converted.map_or_else(|| node.op.clone(), Op::from);
    Node { op, ty: node.ty.with_dtype(dtype), ..node.clone() }
}

/// Adds the op of a node of the `old` graph. It runs on the narrow operands if all that it computes
/// fits, and it means the same on their types. Otherwise they are cast back to their old types.
fn add_op(
    builder: &mut Builder<'_>,
    old: &Graph,
    value: Value,
    range: ValueRange,
    operands: &[Value],
) -> Checked<Value> {
    let node = &old[value];
    let oracle = builder.oracle();
    let narrow_op = with_narrow_types(&node.op);
    if range.runs_narrow
        && let Ok(narrow) = oracle.shape(&narrow_op, &builder.types(operands))
        && compute_alike(oracle, &narrow, &*oracle.meaning(old, value)?)?
    {
        return builder.add(&narrow_op, operands);
    }
    let mut wide = Vec::new();
    for (&narrow, &original) in operands.iter().zip(&node.operands) {
        wide.push(builder.cast(narrow, old[original].ty.dtype)?);
    }
    builder.add(&node.op, &wide)
}

/// The op with 32-bit types in its attributes, such as the `to` of a cast.
fn with_narrow_types(op: &Op) -> Op {
    let OpKind::Named { name, attributes } = op.kind() else { return op.clone() };
    let mut attributes = attributes.clone();
    for attribute in &mut attributes {
        if let Attr::DType(dtype @ (DType::I64 | DType::U64)) = attribute.value {
            attribute.value = dtype.narrowed().into();
            attribute.implied = false;
        }
    }
    OpKind::Named { name: name.clone(), attributes }.into()
}
