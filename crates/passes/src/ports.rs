//! Leaving a model's first quantization and its last dequantization to the caller.

use tuck_ir::{
    DType, Diagnostic, Graph, Node, OpKind, Quantization, QuantizedPorts, Scalar, Value,
};
use tuck_ops::{Checked, Oracle, prune};

/// The graph that takes and gives integers wherever it would only convert them, and what those
/// stand for.
pub fn quantized_ports(oracle: &dyn Oracle, graph: &Graph) -> Checked<(Graph, QuantizedPorts)> {
    let (mut edited, mut ports) = (graph.clone(), QuantizedPorts::new());
    let (users, returned) = (graph.users(), graph.returned());
    let mut moved: Vec<Value> = graph.values().collect();
    for (input, node) in graph.inputs().filter(|(input, _)| !returned[*input]) {
        let readers = &users[input];
        let mut forms = readers.iter().map(|&reader| {
            Some((conversion(graph, reader, "quantize_linear")?, &graph[reader].ty))
        });
        if let Some(Some(form)) = forms.next()
            && forms.all(|other| other == Some(form))
        {
            edited.nodes[input].ty = form.1.clone();
            readers.iter().for_each(|reader| moved[*reader] = input);
            ports.insert(node.name.clone(), form.0);
        }
    }
    for output in edited.outputs.iter_mut().filter(|output| output.into.is_none()) {
        let is_copy = |value: &Value| matches!(graph[*value].op.kind(), OpKind::Named { name, .. } if &**name == "identity");
        let sources = std::iter::successors(Some(output.value), |value| {
            is_copy(value).then(|| graph[*value].operands[0])
        });
        let last = sources.last().unwrap_or(output.value);
        if let Some(quantization) = conversion(graph, last, "dequantize_linear") {
            output.value = graph[last].operands[0];
            ports.insert(output.name.clone(), quantization);
        }
    }
    if ports.is_empty() {
        let message =
            "`quantized_io` is set, but no input is just quantized, and no output just dequantized";
        return Err(Diagnostic::error("not-quantized", message)
            .help("turn it off, or quantize the model with one constant scale and zero point for each of those"));
    }
    let operands = edited.nodes.iter_mut().flat_map(|node| node.operands.iter_mut());
    operands
        .chain(edited.outputs.iter_mut().map(|output| &mut output.value))
        .for_each(|read| *read = moved[*read]);
    Ok((prune(oracle, &edited).graph, ports))
}

/// The scale and the zero point of a value, if it applies this op with one constant for each.
fn conversion(graph: &Graph, value: Value, op: &str) -> Option<Quantization> {
    let Node { op: own, operands, .. } = &graph[value];
    let constant = |operand: &Value| graph[*operand].op.constant()?.only();
    if !matches!(own.kind(), OpKind::Named { name, .. } if &**name == op)
        || graph[operands[1]].ty.dtype == DType::F64
    {
        return None;
    }
    let scale = Some(constant(&operands[1])?.as_f64() as f32).filter(|scale| scale.is_finite())?;
    let Scalar::Int(zero_point) = operands.get(2).map_or(Some(Scalar::Int(0)), constant)? else {
        return None;
    };
    Some(Quantization { scale, zero_point: zero_point.try_into().ok()? })
}
