//! Leaving a model's first quantization and its last dequantization to the caller.
//!
//! A quantized model usually takes and returns floats, and converts them at once. Those floats are
//! four times as large as the integers, and are often the largest tensors of the run.

use tuck_config::Conversion;
use tuck_ir::{
    DType, Diagnostic, Graph, Node, OpKind, Quantization, QuantizedPorts, Scalar, Type, Value,
};
use tuck_ops::{Checked, Editor, Oracle, primitive, prune};

use crate::declaration::declaration_of;

/// The graph that takes and returns integers wherever it would only convert them, and what those
/// integers stand for.
pub fn quantized_ports(oracle: &dyn Oracle, graph: &Graph) -> Checked<(Graph, QuantizedPorts)> {
    let users = graph.users();
    let returned = graph.returned();
    let is_state = graph.state_input_table();
    let mut ports = QuantizedPorts::new();
    let mut editor = Editor::new(oracle, graph);

    for (value, node) in graph.iter() {
        let is_private_input =
            *node.op.kind() == OpKind::Input && !returned[value] && !is_state[value];
        if is_private_input
            && let Some(quantized) = common_quantization(oracle, graph, &users[value])
        {
            ports.insert(node.name.clone(), quantized.quantization);
            let input = editor.replace(value, &Node { ty: quantized.ty, ..node.clone() }, &[]);
            for &reader in &users[value] {
                editor.redirect(reader, input);
            }
        } else if editor.moved().get(value).is_none() {
            editor.keep(value);
        }
    }

    let mut outputs = Vec::new();
    for output in &graph.outputs {
        let mut value = output.value;
        let source = before_copies(graph, value);
        if output.into.is_none()
            && let Some(quantization) =
                quantization_of(oracle, graph, source, Conversion::Dequantize)
        {
            ports.insert(output.name.clone(), quantization);
            value = graph[source].operands[0];
        }
        outputs.push(output.moved_to(editor.moved()[value]));
    }

    if ports.is_empty() {
        let message = "`quantized_io` is set, but no input is only read to be quantized, and \
                       no output comes straight from a dequantization";
        let help = "turn it off, or quantize the model with one constant scale and zero point for \
                    each input and output";
        return Err(Diagnostic::error("not-quantized", message).help(help));
    }
    Ok((prune(oracle, &editor.finish_with(outputs).graph).graph, ports))
}

/// The integers that an input is converted to.
#[derive(PartialEq)]
struct QuantizedInput {
    quantization: Quantization,
    ty: Type,
}

/// What the readers of an input make of it, if all of them quantize it in the same way.
fn common_quantization(
    oracle: &dyn Oracle,
    graph: &Graph,
    readers: &[Value],
) -> Option<QuantizedInput> {
    let made_by = |reader: Value| {
        let quantization = quantization_of(oracle, graph, reader, Conversion::Quantize)?;
        Some(QuantizedInput { quantization, ty: graph[reader].ty.clone() })
    };
    let (&first, others) = readers.split_first()?;
    let common = made_by(first)?;
    let all_agree = others.iter().all(|&reader| made_by(reader).as_ref() == Some(&common));
    all_agree.then_some(common)
}

/// The value that this one is a copy of, through any number of copies.
fn before_copies(graph: &Graph, mut value: Value) -> Value {
    let copy = primitive::copy();
    while graph[value].op == copy {
        value = graph[value].operands[0];
    }
    value
}

/// The scale and the zero point of a node, if it is this conversion with one constant for each.
fn quantization_of(
    oracle: &dyn Oracle,
    graph: &Graph,
    value: Value,
    conversion: Conversion,
) -> Option<Quantization> {
    let node = &graph[value];
    if declaration_of(oracle, &node.op)?.yaml()?.conversion != Some(conversion) {
        return None;
    }
    let number = |operand: Value| graph[operand].op.constant()?.only();

    // The caller is told the scale as an f32, so it must be exact in that.
    let scale = *node.operands.get(1)?;
    if graph[scale].ty.dtype == DType::F64 {
        return None;
    }
    let scale = number(scale)?.as_f64() as f32;
    let zero_point = match node.operands.get(2) {
        Some(&operand) => number(operand)?,
        None => Scalar::Int(0),
    };
    match zero_point {
        Scalar::Int(zero_point) if scale.is_finite() => {
            Some(Quantization { scale, zero_point: zero_point.try_into().ok()? })
        }
        _ => None,
    }
}
