//! An op whose YAML has been read and checked.

use schemars::JsonSchema;
use serde::Deserialize;
use tuck_ir::syntax::Block;
use tuck_ir::{Name, Site};

use super::gradient::OpGradient;
use super::header::OpHeader;
use super::kernel::KernelDeclaration;
use super::layouts::OpLayouts;
use crate::code::Code;

/// An op declared in YAML.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpDeclaration {
    /// How it is called.
    pub header: OpHeader,
    /// The mapping that declares it.
    pub site: Site,
    /// Its conditions.
    pub require: Vec<Requirement>,
    /// How many results it has, unless that is just one. Such an op has the attribute `result`.
    pub outputs: Option<Code>,
    /// What it means.
    pub definition: OpDefinition,
    /// The gradients that it doesn't take from its body.
    pub gradient: OpGradient,
    /// The positions of the inputs that are measured from data, and never learnt.
    pub statistics: Vec<usize>,
    /// The conversion between floats and quantized integers that it is, if it is one.
    pub conversion: Option<Conversion>,
    /// Its variants, unless it takes them from its body.
    pub variants: Option<Vec<DeclaredVariant>>,
    /// Whether no pass may replace it by its body.
    pub is_pinned: bool,
    /// What the target's own code for it needs, if it has such code.
    pub kernel: Option<KernelDeclaration>,
    /// What it asks of layouts, unless it takes that from its body.
    pub layouts: Option<OpLayouts>,
    /// The ONNX op that imports as it.
    pub onnx: Option<OnnxName>,
    /// The TensorFlow Lite operator that imports as it.
    pub tflite: Option<TfliteName>,
}

/// A condition that an op sets, and the message for breaking it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    /// The condition.
    pub that: Code,
    /// The message.
    pub otherwise: String,
}

/// A conversion between floats and quantized integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Conversion {
    /// `x / scale + zero_point`, rounded and saturated.
    Quantize,
    /// `(x - zero_point) * scale`.
    Dequantize,
}

/// What a YAML op means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OpDefinition {
    /// It is this expression over other ops.
    Body(Code<Block>),
    /// It has no body. tuck can plan its memory, but can't compute it.
    Opaque(Opaque),
}

/// What is known of an op without a body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opaque {
    /// The type of each result.
    pub results: Vec<DeclaredResult>,
    /// Whether it has side effects.
    pub effects: bool,
    /// How many arithmetic operations it takes.
    pub flops: Option<Code>,
}

/// The type of one result of an opaque op.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredResult {
    /// Its element type.
    pub dtype: Code,
    /// Its shape.
    pub shape: Code,
}

/// A way for an op to run without new storage for its result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredVariant {
    /// The operand that it writes over, or nothing for a view.
    pub over: Option<usize>,
    /// When it is on offer.
    pub when: Option<Code>,
    /// Its priority, if it has its own.
    pub priority: Option<i64>,
    /// Whether it runs nothing, although it counts as a write.
    pub is_idle: bool,
}

/// The ONNX op that imports as a tuck op. Attributes of the same name carry over.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Onnx")]
pub struct OnnxName {
    /// The op's domain. The default is ONNX's own.
    #[serde(default)]
    pub domain: String,
    /// The op's type.
    pub name: String,
    /// For each of the ONNX op's inputs, the input or attribute that it becomes. The default is
    /// this op's inputs, in order.
    pub inputs: Option<Vec<Name>>,
}

/// The TensorFlow Lite operator that imports as a tuck op. Options of the same name carry over.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Tflite")]
pub struct TfliteName {
    /// The name of a builtin operator, as in `TOPK_V2`, or of a custom one.
    pub name: String,
    /// For each of the operator's inputs, the input or attribute that it becomes. The default is
    /// this op's inputs, in order.
    pub inputs: Option<Vec<Name>>,
    /// Whether the op is right for quantized tensors too, since it only moves or picks elements. A
    /// custom operator always gets them as they are.
    #[serde(default)]
    pub quantized: bool,
}
