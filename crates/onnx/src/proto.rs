//! The parts of ONNX's protobuf schema that tuck reads.
//!
//! Each struct is the message of `onnx.proto` that has its name with `Proto` after it. The tags are
//! that file's, and fields that tuck has no use for are left out.

use bytes::Bytes;
use prost::Message;
use rustc_hash::FxHashSet;
use tuck_ir::Attr;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Model {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub opsets: Vec<Opset>,
    #[prost(message, repeated, tag = "20")]
    pub training: Vec<TrainingInfo>,
    #[prost(message, repeated, tag = "25")]
    pub functions: Vec<Function>,
}

/// It is never imported, but it may name files of external data.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct TrainingInfo {
    #[prost(message, optional, tag = "1")]
    pub initialization: Option<Graph>,
    #[prost(message, optional, tag = "2")]
    pub algorithm: Option<Graph>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Opset {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Function {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, repeated, tag = "4")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    pub outputs: Vec<String>,
    /// The attributes that have no default.
    #[prost(string, repeated, tag = "6")]
    pub attributes: Vec<String>,
    #[prost(message, repeated, tag = "7")]
    pub nodes: Vec<Node>,
    #[prost(message, repeated, tag = "9")]
    pub opsets: Vec<Opset>,
    #[prost(string, tag = "10")]
    pub domain: String,
    #[prost(message, repeated, tag = "11")]
    pub defaults: Vec<Attribute>,
    #[prost(string, tag = "13")]
    pub overload: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    /// Only a callee's name is used, so no other need be valid text.
    #[prost(bytes = "vec", tag = "2")]
    pub name: Vec<u8>,
    #[prost(message, repeated, tag = "5")]
    pub initializers: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "15")]
    pub sparse_initializers: Vec<Sparse>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Node {
    /// An empty name, here or among the outputs, is one that is left out.
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub op: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
    #[prost(string, tag = "8")]
    pub overload: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(float, tag = "2")]
    pub float: f32,
    #[prost(int64, tag = "3")]
    pub int: i64,
    #[prost(bytes = "vec", tag = "4")]
    pub text: Vec<u8>,
    #[prost(message, optional, boxed, tag = "5")]
    pub tensor: Option<Box<Tensor>>,
    #[prost(message, optional, boxed, tag = "6")]
    pub graph: Option<Box<Graph>>,
    #[prost(float, repeated, tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    pub ints: Vec<i64>,
    #[prost(bytes = "vec", repeated, tag = "9")]
    pub texts: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = "10")]
    pub tensors: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub graphs: Vec<Graph>,
    /// Which of the fields above holds the value.
    #[prost(int32, tag = "20")]
    pub kind: i32,
    /// Within a function, the caller's attribute that this one stands for.
    #[prost(string, tag = "21")]
    pub reference: String,
    #[prost(message, optional, boxed, tag = "22")]
    pub sparse: Option<Box<Sparse>>,
    #[prost(message, repeated, tag = "23")]
    pub sparse_tensors: Vec<Sparse>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub dtype: i32,
    /// Packed floats are dense bytes already, so they are never decoded.
    #[prost(bytes = "bytes", repeated, tag = "4")]
    pub floats: Vec<Bytes>,
    /// Elements of up to 32 bits, one in each number. An f16 is given by its bits.
    #[prost(int32, repeated, tag = "5")]
    pub narrow_ints: Vec<i32>,
    #[prost(int64, repeated, tag = "7")]
    pub ints: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "bytes", optional, tag = "9")]
    pub raw: Option<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "10")]
    pub doubles: Vec<Bytes>,
    #[prost(uint64, repeated, tag = "11")]
    pub unsigned_ints: Vec<u64>,
    /// Where external data lies: its `location`, `offset` and `length`.
    #[prost(message, repeated, tag = "13")]
    pub external: Vec<Entry>,
    #[prost(bool, tag = "14")]
    pub is_external: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Sparse {
    /// The elements that are not zero. Their name is that of the whole tensor.
    #[prost(message, required, tag = "1")]
    pub values: Tensor,
    /// For each value, its row-major position or its index.
    #[prost(message, required, tag = "2")]
    pub indices: Tensor,
    #[prost(int64, repeated, tag = "3")]
    pub dims: Vec<i64>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub ty: Option<Type>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Type {
    /// Absent for sequences, maps and optionals.
    #[prost(message, optional, tag = "1")]
    pub tensor: Option<TensorType>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TensorType {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Shape {
    #[prost(message, repeated, tag = "1")]
    pub dims: Vec<Dimension>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub extent: Option<i64>,
    #[prost(string, tag = "2")]
    pub name: String,
}

/// What identifies an operator or a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct OpId<'m> {
    /// It is empty for ONNX's own operators.
    pub domain: &'m str,
    pub name: &'m str,
}

/// An output of a node that is not left out.
#[derive(Clone, Copy)]
pub(crate) struct NamedOutput<'m> {
    pub position: usize,
    pub name: &'m str,
}

/// A domain in normal form: ONNX's own has two spellings.
pub(crate) fn normal_domain(domain: &str) -> &str {
    if domain == "ai.onnx" { "" } else { domain }
}

/// The f64 with the same shortest decimal, which is the number that the model's author wrote. So
/// 0.1 stays 0.1, where a plain conversion gives 0.10000000149.
pub(crate) fn as_written(x: f32) -> f64 {
    x.to_string().parse().unwrap_or(x.into())
}

/// These nodes, and those of the graphs that they hold, at any depth.
pub(crate) fn with_nested(nodes: &[Node]) -> impl Iterator<Item = &Node> {
    let mut worklist: Vec<&Node> = nodes.iter().collect();
    std::iter::from_fn(move || {
        let node = worklist.pop()?;
        worklist.extend(node.subgraphs().flat_map(|graph| &graph.nodes));
        Some(node)
    })
}

impl Function {
    pub(crate) fn id(&self) -> OpId<'_> {
        OpId { domain: normal_domain(&self.domain), name: &self.name }
    }
}

impl Graph {
    /// The inputs that have no initializer.
    pub(crate) fn required_inputs(&self) -> Vec<&ValueInfo> {
        let initialized: FxHashSet<&str> = self.initializer_names().collect();
        self.inputs.iter().filter(|input| !initialized.contains(&*input.name)).collect()
    }

    /// The tensors that bear the initializers' names. A sparse one is given by its values.
    pub(crate) fn named_tensors(&self) -> impl Iterator<Item = &Tensor> {
        let sparse = self.sparse_initializers.iter().map(|sparse| &sparse.values);
        self.initializers.iter().chain(sparse)
    }

    pub(crate) fn initializer_names(&self) -> impl Iterator<Item = &str> {
        self.named_tensors().map(|tensor| tensor.name.as_str())
    }

    /// Every name that the graph itself defines, without those of the graphs within it.
    pub(crate) fn defined_names(&self) -> impl Iterator<Item = &str> {
        let inputs = self.inputs.iter().map(|input| input.name.as_str());
        let results = self.nodes.iter().flat_map(Node::output_names);
        inputs.chain(self.initializer_names()).chain(results)
    }

    /// The names that the graph reads from the graphs round it.
    pub(crate) fn captured_names(&self) -> Vec<&str> {
        let defined: FxHashSet<&str> = self.defined_names().collect();
        let outputs = self.outputs.iter().map(|output| output.name.as_str());
        // This recurses only as deep as the decoder lets messages nest.
        let read = self.nodes.iter().flat_map(Node::read_names).chain(outputs);
        read.filter(|name| !defined.contains(name)).collect()
    }
}

impl Node {
    pub(crate) fn op_id(&self) -> OpId<'_> {
        OpId { domain: normal_domain(&self.domain), name: &self.op }
    }

    pub(crate) fn named_outputs(&self) -> impl Iterator<Item = NamedOutput<'_>> {
        let outputs = self.outputs.iter().enumerate();
        let named = outputs.filter(|(_, name)| !name.is_empty());
        named.map(|(position, name)| NamedOutput { position, name })
    }

    /// The names of the outputs that are not left out.
    pub(crate) fn output_names(&self) -> impl Iterator<Item = &str> {
        self.named_outputs().map(|output| output.name)
    }

    /// What the values within a call or a construct are named after: its first output.
    pub(crate) fn stem(&self) -> &str {
        self.output_names().next().unwrap_or(&self.op)
    }

    pub(crate) fn has_output(&self) -> bool {
        self.named_outputs().next().is_some()
    }

    /// The names that the node reads, with those that its subgraphs capture.
    pub(crate) fn read_names(&self) -> impl Iterator<Item = &str> {
        let captured = self.subgraphs().flat_map(Graph::captured_names);
        self.inputs.iter().map(String::as_str).chain(captured)
    }

    fn subgraphs(&self) -> impl Iterator<Item = &Graph> {
        self.attributes.iter().filter_map(|attribute| attribute.graph.as_deref())
    }

    /// Words by which a user can find the node.
    pub(crate) fn describe(&self) -> String {
        if !self.name.is_empty() {
            return format!("the {} node `{}`", self.op, self.name);
        }
        match self.output_names().next() {
            Some(output) => format!("the {} node that gives `{output}`", self.op),
            None => format!("an unnamed {} node", self.op),
        }
    }
}

impl Attribute {
    pub(crate) const FLOAT: i32 = 1;
    pub(crate) const INT: i32 = 2;
    pub(crate) const TEXT: i32 = 3;
    pub(crate) const FLOATS: i32 = 6;
    pub(crate) const INTS: i32 = 7;
    pub(crate) const TEXTS: i32 = 8;

    /// The value as one of tuck's, if it is a number, a string or a list of those.
    pub(crate) fn to_attr(&self) -> Option<Attr> {
        let text = |bytes: &Vec<u8>| Attr::from(&*String::from_utf8_lossy(bytes));
        Some(match self.kind {
            Self::FLOAT => as_written(self.float).into(),
            Self::INT => self.int.into(),
            Self::TEXT => text(&self.text),
            Self::FLOATS => self.floats.iter().copied().map(as_written).collect(),
            Self::INTS => self.ints.iter().copied().collect(),
            Self::TEXTS => self.texts.iter().map(text).collect(),
            _ => return None,
        })
    }
}
