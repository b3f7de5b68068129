//! A node of a graph, as programs and engines show it.

use serde_json::{Number, Value as Json};
use tuck_ir::syntax::quoted;
use tuck_ir::{Attr, Graph, Name, Op, Output, Scalar, Value};

use crate::Type;

/// One value, and the op that makes it.
#[derive(Clone, Debug)]
pub struct Node {
    name: Name,
    label: String,
    op: Op,
    operands: Vec<String>,
    ty: Type,
}

impl Node {
    pub(crate) fn of(graph: &Graph, value: Value) -> Self {
        let node = &graph[value];
        Self {
            name: node.name.clone(),
            label: node.op.label(),
            op: node.op.clone(),
            operands: node.operands.iter().map(|&operand| quoted(&graph[operand].name)).collect(),
            ty: Type::of(&node.ty),
        }
    }

    /// A weight as its caller gives it, which is whole even if each replica keeps only a shard.
    pub(crate) fn of_weight(graph: &Graph, weight: Value) -> Self {
        Self { ty: Type::of(&graph[weight].ty.whole()), ..Self::of(graph, weight) }
    }

    /// A returned value, under the name that it is returned by.
    pub(crate) fn of_output(graph: &Graph, output: &Output) -> Self {
        Self { name: output.name.clone(), ..Self::of(graph, output.value) }
    }

    /// The value's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The op's name, or `input`, `weight` or `constant`. A fused op's names are joined, as in
    /// `conv+relu`.
    pub fn op(&self) -> &str {
        &self.label
    }

    /// The values that the op reads, as an expression writes them: in backticks, unless a name is
    /// an identifier.
    pub fn operands(&self) -> &[String] {
        &self.operands
    }

    /// One of the op's attributes. An element type, an infinity and NaN are strings.
    pub fn attribute(&self, name: &str) -> Option<Json> {
        self.op.attribute(name).map(attribute_as_json)
    }

    /// The value's type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }
}

pub(crate) fn attribute_as_json(attribute: &Attr) -> Json {
    // Whatever JSON has no literal for becomes the text that a program would write.
    let as_text = || Json::String(attribute.to_string());
    match attribute {
        Attr::List(items) => items.iter().map(attribute_as_json).collect(),
        Attr::Text(text) => Json::String(text.to_string()),
        Attr::Scalar(Scalar::Bool(truth)) => Json::Bool(*truth),
        Attr::Scalar(Scalar::Int(x)) => Number::from_i128(*x).map_or_else(as_text, Json::Number),
        Attr::Scalar(Scalar::Float(x)) => Number::from_f64(*x).map_or_else(as_text, Json::Number),
        Attr::DType(_) | Attr::Extent(_) => as_text(),
    }
}
