//! Holding 64-bit integers in 32 bits, for a target that asks for it.

use std::sync::Arc;

use tuck_ir::{Attr, Attribute, DType, Diagnostic, Function, Graph, Node, Op, OpKind, Value};
use tuck_ops::{Builder, Checked, Oracle, map_functions, prune};

/// The graph with `i32` for `i64` and `u32` for `u64`, in its inputs, its outputs and its
/// arithmetic.
pub fn narrow_integers(oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
    let edit =
        |old: Function| Ok(Arc::new(Function { graph: narrowed(oracle, &old.graph)?, ..old }));
    let relinked = map_functions(graph, edit)?;
    narrowed(oracle, relinked.as_ref().unwrap_or(graph))
}

fn narrowed(oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
    let (mut builder, mut moved) = (Builder::rebuilding(oracle, graph), Vec::<Value>::new());
    for node in &graph.nodes {
        let operands: Vec<_> = node.operands.iter().map(|operand| moved[operand.index()]).collect();
        let ty = node.ty.with_dtype(node.ty.dtype.narrowed());
        let refuse = |what: String, help: &str| {
            let message =
                format!("the target holds 64-bit integers in 32 bits, but `{}` {what}", node.name);
            Diagnostic::error("too-wide", message)
                .at_value(&node.name, "here")
                .help(help.to_string())
        };
        moved.push(match node.op.kind() {
            OpKind::Weight if ty != node.ty => {
                return Err(refuse(
                    format!("is a weight of {}", node.ty),
                    "store it in 32 bits, or make it an input",
                ));
            }
            OpKind::Constant(tensor) => {
                let misfit = |value| {
                    refuse(
                        format!("holds {value}"),
                        "use smaller values, or turn `narrow_integers` off",
                    )
                };
                let op = tensor.exactly_as(ty.dtype).map_err(misfit)?.into();
                builder.copy(&Node { op, ty, ..node.clone() }, &[])
            }
            OpKind::Input | OpKind::Weight => builder.copy(&Node { ty, ..node.clone() }, &[]),
            _ => builder.define(&node.name, node.origin.clone(), |builder| {
                step(builder, graph, node, &operands)
            })?,
        });
    }
    Ok(prune(oracle, &builder.finish_like(graph, &moved)))
}

/// An op on narrow operands. One that takes or gives only 64 bits runs as it is, between casts.
fn step(
    builder: &mut Builder<'_>,
    graph: &Graph,
    node: &Node,
    operands: &[Value],
) -> Checked<Value> {
    let cast = |builder: &mut Builder<'_>, value: Value, dtype: DType| match builder[value].ty.dtype
        == dtype
    {
        true => Ok(value),
        false => builder.call("cast", &[value], [("to", dtype.into())]),
    };
    let result = builder.add(&with_narrow_types(&node.op), operands).or_else(|_| {
        let wide = operands
            .iter()
            .zip(&node.operands)
            .map(|(&new, &old)| cast(builder, new, graph[old].ty.dtype));
        let wide = wide.collect::<Checked<Vec<_>>>()?;
        builder.add(&node.op, &wide)
    })?;
    cast(builder, result, node.ty.dtype.narrowed())
}

fn with_narrow_types(op: &Op) -> Op {
    let OpKind::Named { name, attributes } = op.kind() else { return op.clone() };
    let narrowed = |attribute: &Attribute| match attribute.value {
        Attr::DType(dtype) => {
            Attribute { value: dtype.narrowed().into(), implied: false, ..attribute.clone() }
        }
        _ => attribute.clone(),
    };
    OpKind::Named { name: name.clone(), attributes: attributes.iter().map(narrowed).collect() }
        .into()
}
