//! Making the body of an op: a graph whose parameters are the op's operands, with one output.

use tuck_ir::{Graph, Type, Value};

use crate::editor::needed_values;
use crate::{Builder, Oracle};

/// A builder whose parameters have these types, and those parameters.
///
/// They are always the first values, so a scope that names them serves for any such builder.
pub(crate) fn with_parameters<'a>(
    oracle: &'a dyn Oracle,
    types: &[Type],
) -> (Builder<'a>, Vec<Value>) {
    let mut builder = Builder::new(oracle);
    let mut parameters = Vec::with_capacity(types.len());
    for (position, ty) in types.iter().enumerate() {
        let name = format!("x{position}").into();
        parameters.push(builder.input(&name, ty.clone()));
    }
    (builder, parameters)
}

/// The graph of `builder` that computes just `result`.
pub(crate) fn body_of(builder: Builder<'_>, result: Value) -> Graph {
    let oracle = builder.oracle();
    let graph = builder.finish([("result".into(), result)]);
    let needed = needed_values(oracle, &graph);
    if needed.len() == graph.nodes.len() { graph } else { graph.select(&needed).graph }
}

/// The value that a body gives.
pub(crate) fn result_of(body: &Graph) -> Value {
    body.outputs[0].value
}

/// The types of a body's parameters.
pub(crate) fn parameter_types(body: &Graph) -> Vec<Type> {
    body.inputs().map(|(_, node)| node.ty.clone()).collect()
}
