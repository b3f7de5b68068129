//! Tests, on models written in a shorthand and put through the protobuf encoding.

mod blocks;
mod bounded;
mod branches;
mod control;
mod corners;
mod dimensions;
mod extensions;
mod fourier;
mod interface;
mod library;
mod operators;
mod opsets;
mod popart;
mod sampling;
mod shorthand;
mod structure;
mod unrolled;
mod weights;

use std::sync::LazyLock;

use bytes::Bytes;
use prost::Message;
use tuck_config::{Document, Returned, read_ops};
use tuck_import::{Bindings, Folder, Imported, ModelReader, WeightData};
use tuck_ir::{Diagnostic, Scalar, Tensor};
use tuck_ops::{Checked, FixedInput, FixedValue, Interface, Library, Uncached, verify};

use self::shorthand::{attribute, expression, graph, stored, tensor};
use crate::Model;
use crate::proto::{self, Attribute};

const CUSTOM_OPS: &str = r#"
- { op: emit, inputs: [x], results: [], effects: true, onnx: { domain: test, name: Emit } }
- op: halves
  inputs: [x]
  attributes: { grain_size: { type: size } }
  results: [{ dtype: dtype(x), shape: [grain_size] }, { dtype: i32, shape: [] }]
  onnx: { domain: test, name: Halves }
"#;

/// The built-in ops, and those above.
static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../passes/ops");
    let mut texts = Vec::new();
    for file in std::fs::read_dir(folder).unwrap() {
        texts.push(std::fs::read_to_string(file.unwrap().path()).unwrap());
    }
    texts.push(CUSTOM_OPS.into());
    let ops_in = |text: &String| read_ops(&Document::parse(&"ops".into(), text).unwrap()).unwrap();
    Library::new(texts.iter().flat_map(ops_in)).unwrap()
});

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

/// The model of a graph in the [`shorthand`].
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
        self.bindings.dims.insert(name.into(), extent.into());
        self
    }

    /// Gives an input's elements, as `--input` does.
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

    /// The model's file.
    fn bytes(&self) -> Vec<u8> {
        let opset = |&version: &i64| proto::Opset { domain: String::new(), version };
        let model = proto::Model {
            ir_version: self.ir_version,
            graph: Some(self.graph.clone()),
            opsets: self.opsets.iter().map(opset).collect(),
            training: Vec::new(),
            functions: self.functions.clone(),
        };
        model.encode_to_vec()
    }

    fn import_bytes(&self, bytes: Vec<u8>) -> Result<Imported, Vec<Diagnostic>> {
        let oracle = Uncached(&LIBRARY);
        let model = Model::decode(&"m.onnx".into(), bytes.into())?;
        let imported = model.import(&oracle, self, &self.bindings, &self.interface)?;
        verify(&oracle, &imported.graph).unwrap();
        Ok(imported)
    }

    fn imported(&self) -> Imported {
        self.import_bytes(self.bytes()).unwrap()
    }

    /// Each node, as its name and its op.
    fn nodes(&self) -> Vec<String> {
        let graph = self.imported().graph;
        graph.nodes.iter().map(|node| format!("{} = {}", node.name, node.op.label())).collect()
    }

    fn output_type(&self) -> String {
        let graph = self.imported().graph;
        graph[graph.outputs[0].value].ty.to_string()
    }

    /// What the reference evaluator makes of the inputs that were fed.
    fn outputs(&self) -> Vec<Tensor> {
        let imported = self.imported();
        let file = self.bytes();
        let mut parameter = |node: &tuck_ir::Node| match imported.weights.get(&node.name) {
            Some(&WeightData::Inline { offset }) => {
                let bytes = &file[offset as usize..][..node.ty.bytes()];
                Ok(Tensor::from_bytes(node.ty.clone(), bytes.into()).unwrap())
            }
            Some(WeightData::Decoded(tensor)) => Ok(tensor.clone()),
            _ => Ok(self.bindings.values[&node.name].clone()),
        };
        tuck_eval::evaluate(&Uncached(&LIBRARY), &imported.graph, &mut parameter).unwrap()
    }

    /// Checks the outputs against literals, to about five digits.
    #[track_caller]
    fn gives(&self, expected: &[&str]) {
        let outputs = self.outputs();
        assert_eq!(outputs.len(), expected.len());
        for (got, want) in outputs.iter().zip(expected.iter().copied().map(tensor)) {
            let are_near = got.iter().zip(want.iter()).all(|(got, want)| is_near(got, want));
            assert!(got.ty() == want.ty() && are_near, "got {got}, not {want}");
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

fn is_near(got: Scalar, want: Scalar) -> bool {
    let size = want.as_f64().abs();
    let tolerance = if size == 0.0 { 1e-12 } else { 2e-5 * size };
    got == want || (got.as_f64() - want.as_f64()).abs() <= tolerance
}

/// A model whose one output is this node's.
fn node(call: &str) -> Case {
    case(&format!("y = {call}; output y"))
}
