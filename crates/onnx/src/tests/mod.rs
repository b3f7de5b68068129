//! Tests, on models written in a shorthand and put through the protobuf encoding.

mod branches;
mod control;
mod corners;
mod dimensions;
mod extensions;
mod interface;
mod library;
mod operators;
mod opsets;
mod sampling;
mod structure;
mod unrolled;
mod weights;

use std::sync::LazyLock;

use bytes::Bytes;
use prost::Message;
use tuck_config::{Document, Returned, read_ops};
use tuck_ir::syntax::{Expr, ExprKind, parse_expression};
use tuck_ir::{Attr, DType, Diagnostic, Scalar, Site, Tensor};
use tuck_ops::{Checked, FixedInput, FixedValue, Interface, Library, Uncached, verify};

use crate::proto::{self, Attribute};
use crate::{Bindings, Folder, Imported, Model, WeightData, import, stored};

const CUSTOM_OPS: &str = r#"
- { op: emit, inputs: [x], results: [], effects: true, onnx: { domain: test, name: Emit } }
- op: halves
  inputs: [x]
  attributes: { grain_size: { type: size } }
  results: [{ dtype: dtype(x), shape: [grain_size] }, { dtype: i32, shape: [] }]
  onnx: { domain: test, name: Halves }
"#;

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let files =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../passes/ops")).unwrap();
    let texts = files
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .chain([CUSTOM_OPS.into()]);
    Library::new(
        texts.flat_map(|text| read_ops(&Document::parse(&"ops".into(), &text).unwrap()).unwrap()),
    )
    .unwrap()
});

fn expression(text: &str) -> Expr {
    parse_expression(text, &Site::Value("test".into())).unwrap()
}

/// Reads a literal, as in `f32[2] {1, 2}`.
fn tensor(text: &str) -> Tensor {
    let ExprKind::Tensor(tensor) = expression(text).item else { panic!("`{text}` is no tensor") };
    tensor
}

fn code(dtype: DType) -> i32 {
    (1..).find(|&code| stored::dtype(code.into()) == Ok(dtype)).unwrap()
}

fn stored(name: &str, tensor: &Tensor) -> proto::Tensor {
    proto::Tensor {
        name: name.into(),
        dtype: code(tensor.ty().dtype),
        dims: tensor.ty().shape.iter().map(|&extent| extent as i64).collect(),
        raw: Some(tensor.bytes().to_vec().into()),
        ..Default::default()
    }
}

/// Reads `x: f32[batch, 3]`, or just a name.
fn value_info(text: &str) -> proto::ValueInfo {
    let (name, ty) =
        text.split_once(": ").map_or((text, None), |(name, ty)| (name, ty.split_once('[')));
    let dim = |text: &str| match text.parse() {
        Ok(extent) => proto::Dimension { extent: Some(extent), name: String::new() },
        Err(_) => proto::Dimension { extent: None, name: text.into() },
    };
    let ty = ty.map(|(dtype, dims)| {
        let dims = dims.trim_end_matches(']').split_terminator(", ").map(dim).collect();
        let dtype = code(DType::named(dtype).unwrap());
        proto::Type {
            tensor: Some(proto::TensorType { dtype, shape: Some(proto::Shape { dims }) }),
        }
    });
    proto::ValueInfo { name: name.into(), ty }
}

fn attribute(name: &str, value: &Expr) -> Attribute {
    let mut attribute = Attribute { name: name.into(), ..Default::default() };
    let int =
        |item: &Expr| if let ExprKind::Literal(int) = &item.item { int.as_int() } else { None };
    let text = |item: &Expr| match &item.item {
        ExprKind::Literal(Attr::Text(text)) => Some(text.as_bytes().to_vec()),
        _ => None,
    };
    let float = |item: &Expr| match item.item {
        ExprKind::Literal(Attr::Scalar(Scalar::Float(x))) => Some(x as f32),
        _ => None,
    };
    match &value.item {
        ExprKind::Literal(Attr::Scalar(Scalar::Float(x))) => {
            (attribute.kind, attribute.float) = (Attribute::FLOAT, *x as f32)
        }
        ExprKind::Literal(Attr::Text(text)) => {
            (attribute.kind, attribute.text) = (Attribute::TEXT, text.as_bytes().into())
        }
        ExprKind::List(items) if items.iter().any(|item| text(item).is_some()) => {
            (attribute.kind, attribute.texts) =
                (Attribute::TEXTS, items.iter().filter_map(text).collect())
        }
        ExprKind::List(items) if items.iter().any(|item| float(item).is_some()) => {
            (attribute.kind, attribute.floats) =
                (Attribute::FLOATS, items.iter().filter_map(float).collect())
        }
        ExprKind::List(items) => {
            (attribute.kind, attribute.ints) =
                (Attribute::INTS, items.iter().filter_map(int).collect())
        }
        ExprKind::Tensor(tensor) => attribute.tensor = Some(stored("", tensor).into()),
        ExprKind::Name(outer) => attribute.reference = outer.to_string(),
        _ => (attribute.kind, attribute.int) = (Attribute::INT, int(value).unwrap()),
    }
    attribute
}

/// Reads lines such as `input x: f32[n]`, `output y`, `w = f32[2] {1, 2}` and
/// `y = domain.Op(x, _, w, axis=1)`.
///
/// `_` is left out, and a literal among a node's inputs becomes an initializer.
fn graph(text: &str) -> proto::Graph {
    let mut graph = proto::Graph::default();
    let named =
        |name: &str| if name == "_" { String::new() } else { name.trim_matches('`').into() };
    for line in text.split(['\n', ';']).map(str::trim).filter(|line| !line.is_empty()) {
        if let Some(input) = line.strip_prefix("input ") {
            graph.inputs.push(value_info(input));
            continue;
        } else if let Some(output) = line.strip_prefix("output ") {
            graph.outputs.push(value_info(output));
            continue;
        }
        let (names, value) = line.split_once(" = ").unwrap_or(("", line));
        let ExprKind::Call(call) = expression(value).item else {
            graph.initializers.push(stored(names, &tensor(value)));
            continue;
        };
        let (domain, op) = call.name.rsplit_once('.').unwrap_or(("", &call.name));
        let input = |operand: &Expr| match &operand.item {
            ExprKind::Name(name) => named(name),
            ExprKind::Tensor(tensor) => {
                let name = format!("c{}", graph.initializers.len());
                graph.initializers.push(stored(&name, tensor));
                name
            }
            other => panic!("{other:?} is no input"),
        };
        graph.nodes.push(proto::Node {
            inputs: call.operands.iter().map(input).collect(),
            outputs: names.split_terminator(", ").map(named).collect(),
            attributes: call
                .attributes
                .iter()
                .map(|(name, value)| attribute(name, value))
                .collect(),
            op: op.into(),
            domain: domain.into(),
            ..Default::default()
        });
    }
    graph
}

/// A model to import, and what is bound.
struct Case {
    graph: proto::Graph,
    functions: Vec<proto::Function>,
    ir_version: i64,
    opsets: Vec<i64>,
    bindings: Bindings,
    interface: Interface,
    /// What every file of external data holds, if those exist.
    external: Option<Vec<u8>>,
}

impl Folder for Case {
    fn leads_out(&self, location: &str) -> bool {
        location == "link"
    }

    fn has_other_link(&self, _location: &str) -> bool {
        false
    }

    fn read(&self, location: &str) -> Checked<Bytes> {
        let missing =
            || Diagnostic::error("unreadable", format!("can't read `{location}`")).help("fetch it");
        self.external.clone().map(Bytes::from).ok_or_else(missing)
    }
}

fn case(text: &str) -> Case {
    Case {
        graph: graph(text),
        functions: Vec::new(),
        ir_version: 10,
        opsets: vec![23],
        bindings: Bindings::default(),
        interface: Interface::default(),
        external: None,
    }
}

impl Case {
    fn opset(self, opset: i64) -> Self {
        Self { opsets: vec![opset], ..self }
    }

    /// Gives the first node of this op a graph.
    fn holding(mut self, op: &str, name: &str, text: &str) -> Self {
        let node = self.graph.nodes.iter_mut().find(|node| node.op == op).unwrap();
        node.attributes.push(Attribute {
            name: name.into(),
            graph: Some(graph(text).into()),
            ..Default::default()
        });
        self
    }

    fn dim(mut self, name: &str, extent: usize) -> Self {
        self.bindings.dims.insert(name.into(), extent);
        self
    }

    fn feed(mut self, name: &str, literal: &str) -> Self {
        self.bindings.types.insert(name.into(), tensor(literal).ty().clone());
        self.bindings.values.insert(name.into(), tensor(literal));
        self
    }

    fn fix(mut self, name: &str, value: FixedValue) -> Self {
        self.interface.fixed.insert(name.into(), FixedInput { value, site: None });
        self
    }

    fn returning(mut self, name: &str) -> Self {
        self.interface.returned.push(Returned { name: name.into(), site: None });
        self
    }

    fn bytes(&self) -> Vec<u8> {
        let opsets = self
            .opsets
            .iter()
            .map(|&version| proto::Opset { domain: String::new(), version })
            .collect();
        let (graph, functions) = (Some(self.graph.clone()), self.functions.clone());
        proto::Model { ir_version: self.ir_version, graph, opsets, functions }.encode_to_vec()
    }

    fn import_bytes(&self, bytes: Vec<u8>) -> Result<Imported, Vec<Diagnostic>> {
        let imported = import(
            &Uncached(&LIBRARY),
            &Model::decode(&"m.onnx".into(), bytes.into())?,
            self,
            &self.bindings,
            &self.interface,
        )?;
        verify(&Uncached(&LIBRARY), &imported.graph).unwrap();
        Ok(imported)
    }

    fn imported(&self) -> Imported {
        self.import_bytes(self.bytes()).unwrap()
    }

    /// Each node, as its name and its op.
    fn nodes(&self) -> Vec<String> {
        self.imported()
            .graph
            .nodes
            .iter()
            .map(|node| format!("{} = {}", node.name, node.op.label()))
            .collect()
    }

    fn output_type(&self) -> String {
        let graph = self.imported().graph;
        graph[graph.outputs[0].value].ty.to_string()
    }

    fn outputs(&self) -> Vec<Tensor> {
        let (imported, bytes) = (self.imported(), self.bytes());
        let mut parameter = |node: &tuck_ir::Node| match imported.weights.get(&node.name) {
            Some(&WeightData::Inline { offset }) => Ok(Tensor::from_bytes(
                node.ty.clone(),
                bytes[offset as usize..][..node.ty.bytes()].into(),
            )
            .unwrap()),
            Some(WeightData::Decoded(tensor)) => Ok(tensor.clone()),
            _ => Ok(self.bindings.values[&node.name].clone()),
        };
        tuck_eval::evaluate(&Uncached(&LIBRARY), &imported.graph, &mut parameter).unwrap()
    }

    /// Checks the outputs against literals, to about five digits.
    #[track_caller]
    fn gives(&self, expected: &[&str]) {
        let bound = |b: f64| if b == 0.0 { 1e-12 } else { 2e-5 * b.abs() };
        let is_near = |(a, b): (Scalar, Scalar)| {
            a == b || (a.as_f64() - b.as_f64()).abs() <= bound(b.as_f64())
        };
        let outputs = self.outputs();
        assert_eq!(outputs.len(), expected.len());
        for (got, want) in outputs.iter().zip(expected.iter().copied().map(tensor)) {
            assert!(
                got.ty() == want.ty() && got.iter().zip(want.iter()).all(is_near),
                "got {got}, not {want}"
            );
        }
    }

    /// Checks that the model is refused just once, in words that include these.
    #[track_caller]
    fn is_refused(&self, words: &[&str]) {
        let errors = self.import_bytes(self.bytes()).unwrap_err();
        let [error] = &errors[..] else { panic!("expected one refusal, not {errors:#?}") };
        let text = format!("{error}; {}", error.help.as_ref().unwrap());
        assert!(words.iter().all(|word| text.contains(word)), "{text}");
    }
}

/// A model whose one output is this node's.
fn node(call: &str) -> Case {
    case(&format!("y = {call}; output y"))
}
