//! A short text form of ONNX graphs, which borrows its expressions from tuck's own syntax.
//!
//! ```text
//! input x: f32[batch, 2]
//! w = f32[2] {1, 2}
//! y = domain.Op(x, _, w, i64[] {3}, axis=1)
//! output y
//! ```
//!
//! A `;` ends a line too. `_` is left out, and a literal among a node's inputs becomes an
//! initializer.

use tuck_ir::syntax::{Expr, ExprKind, parse_expression};
use tuck_ir::{Attr, DType, Scalar, Site, Tensor};

use crate::proto::{self, Attribute};
use crate::tensors;

pub(super) fn expression(text: &str) -> Expr {
    parse_expression(text, &Site::Value("test".into())).unwrap()
}

/// Reads a literal, as in `f32[2] {1, 2}`.
pub(super) fn tensor(text: &str) -> Tensor {
    let ExprKind::Tensor(tensor) = expression(text).item else { panic!("`{text}` is no tensor") };
    tensor
}

fn dtype_code(dtype: DType) -> i32 {
    (1..).find(|&code| tensors::dtype(code.into()) == Ok(dtype)).unwrap()
}

/// The tensor as a file stores it, in raw bytes.
pub(super) fn stored(name: &str, tensor: &Tensor) -> proto::Tensor {
    proto::Tensor {
        name: name.into(),
        dtype: dtype_code(tensor.ty().dtype),
        dims: tensor.ty().shape.iter().map(|&extent| extent as i64).collect(),
        raw: Some(tensor.bytes().to_vec().into()),
        ..Default::default()
    }
}

/// Reads `x: f32[batch, 3]`, or just a name.
fn value_info(text: &str) -> proto::ValueInfo {
    match text.split_once(": ") {
        Some((name, ty)) => proto::ValueInfo { name: name.into(), ty: Some(tensor_type(ty)) },
        None => proto::ValueInfo { name: text.into(), ty: None },
    }
}

fn tensor_type(text: &str) -> proto::Type {
    let (dtype, dims) = text.split_once('[').unwrap();
    let dtype = dtype_code(DType::named(dtype).unwrap());
    let dims = dims.trim_end_matches(']').split_terminator(", ").map(dimension).collect();
    proto::Type { tensor: Some(proto::TensorType { dtype, shape: Some(proto::Shape { dims }) }) }
}

fn dimension(text: &str) -> proto::Dimension {
    match text.parse() {
        Ok(extent) => proto::Dimension { extent: Some(extent), name: String::new() },
        Err(_) => proto::Dimension { extent: None, name: text.into() },
    }
}

/// An attribute whose kind is that of its value. A bare name refers to a function's attribute.
pub(super) fn attribute(name: &str, value: &Expr) -> Attribute {
    let named = Attribute { name: name.into(), ..Default::default() };
    if let Some(float) = as_float(value) {
        return Attribute { kind: Attribute::FLOAT, float, ..named };
    }
    if let Some(text) = as_text(value) {
        return Attribute { kind: Attribute::TEXT, text, ..named };
    }
    match &value.item {
        ExprKind::List(items) => list_attribute(named, items),
        ExprKind::Tensor(tensor) => Attribute { tensor: Some(stored("", tensor).into()), ..named },
        ExprKind::Name(reference) => Attribute { reference: reference.to_string(), ..named },
        _ => Attribute { kind: Attribute::INT, int: as_int(value).unwrap(), ..named },
    }
}

fn list_attribute(named: Attribute, items: &[Expr]) -> Attribute {
    let texts: Vec<Vec<u8>> = items.iter().filter_map(as_text).collect();
    if !texts.is_empty() {
        return Attribute { kind: Attribute::TEXTS, texts, ..named };
    }
    let floats: Vec<f32> = items.iter().filter_map(as_float).collect();
    if !floats.is_empty() {
        return Attribute { kind: Attribute::FLOATS, floats, ..named };
    }
    Attribute { kind: Attribute::INTS, ints: items.iter().filter_map(as_int).collect(), ..named }
}

fn as_int(expr: &Expr) -> Option<i64> {
    let ExprKind::Literal(literal) = &expr.item else { return None };
    literal.as_int()
}

fn as_float(expr: &Expr) -> Option<f32> {
    let ExprKind::Literal(Attr::Scalar(Scalar::Float(float))) = expr.item else { return None };
    Some(float as f32)
}

fn as_text(expr: &Expr) -> Option<Vec<u8>> {
    let ExprKind::Literal(Attr::Text(text)) = &expr.item else { return None };
    Some(text.as_bytes().to_vec())
}

pub(super) fn graph(text: &str) -> proto::Graph {
    let mut graph = proto::Graph::default();
    for line in text.split(['\n', ';']).map(str::trim).filter(|line| !line.is_empty()) {
        if let Some(input) = line.strip_prefix("input ") {
            graph.inputs.push(value_info(input));
        } else if let Some(output) = line.strip_prefix("output ") {
            graph.outputs.push(value_info(output));
        } else {
            add_definition(&mut graph, line);
        }
    }
    graph
}

/// Adds the initializer or the node that a line defines.
fn add_definition(graph: &mut proto::Graph, line: &str) {
    let (names, value) = line.split_once(" = ").unwrap_or(("", line));
    let ExprKind::Call(call) = expression(value).item else {
        graph.initializers.push(stored(names, &tensor(value)));
        return;
    };
    let (domain, op) = call.name.rsplit_once('.').unwrap_or(("", &call.name));
    let inputs = call.operands.iter().map(|operand| input_name(graph, operand)).collect();
    graph.nodes.push(proto::Node {
        inputs,
        outputs: names.split_terminator(", ").map(value_name).collect(),
        attributes: call.attributes.iter().map(|(name, value)| attribute(name, value)).collect(),
        op: op.into(),
        domain: domain.into(),
        ..Default::default()
    });
}

fn input_name(graph: &mut proto::Graph, operand: &Expr) -> String {
    match &operand.item {
        ExprKind::Name(name) => value_name(name),
        ExprKind::Tensor(tensor) => {
            let name = format!("c{}", graph.initializers.len());
            graph.initializers.push(stored(&name, tensor));
            name
        }
        other => panic!("{other:?} is no input"),
    }
}

fn value_name(text: &str) -> String {
    if text == "_" { String::new() } else { text.trim_matches('`').into() }
}
