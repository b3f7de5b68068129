//! What an ONNX file shows of whether an initializer of one element is a parameter or a literal.
//!
//! This module gathers the evidence, from the operators that read the initializer and from its
//! name. [`tuck_import`] weighs it.

use rustc_hash::FxHashSet;
use tuck_import::{NameHint, StoredTensors, TensorUsage};
use tuck_ir::{Graph, Value};

/// Notes what each node uses its stored numbers for.
#[derive(Default)]
pub(crate) struct UsageTracker {
    /// The results of products with a stored matrix. What is added to one may be its bias.
    layer_results: FxHashSet<Value>,
}

impl UsageTracker {
    /// Notes a node of the operator `op`, which has been converted to `result`.
    pub(crate) fn note_node(
        &mut self,
        stored: &mut StoredTensors,
        graph: &Graph,
        op: &str,
        inputs: &[Option<Value>],
        result: Value,
    ) {
        let has_one_column = graph[result].ty.shape.last() == Some(&1);
        let reads_layer = inputs.iter().flatten().any(|input| self.layer_results.contains(input));
        for (position, input) in inputs.iter().enumerate() {
            let Some(source) = input.and_then(|input| stored.source_of(graph, input)) else {
                continue;
            };
            if op == "MatMul" && position == 1 {
                self.layer_results.insert(result);
            }
            let ty = &graph[source].ty;
            if ty.elements() != 1 {
                continue;
            }
            let is_in_place_of_bias = match op {
                "Gemm" | "FusedGemm" => position == 2,
                // A bias has an axis, and a number that shifts a layer's result has none.
                "Add" => reads_layer && ty.rank() > 0,
                _ => false,
            };
            // One number that is added to several columns is no bias of theirs.
            let is_bias = is_in_place_of_bias && has_one_column;
            stored.note_usage(
                source,
                if is_bias { TensorUsage::Learnt } else { usage(op, position) },
            );
        }
    }
}

/// What an operator uses the input at this position for.
fn usage(op: &str, position: usize) -> TensorUsage {
    match (op, position) {
        ("Conv" | "ConvTranspose" | "FusedConv", 1 | 2)
        | ("DeformConv", 1 | 3)
        | ("Gemm" | "FusedGemm" | "MatMul" | "FusedMatMul", 0 | 1)
        | ("PRelu", 1)
        | ("BatchNormalization" | "InstanceNormalization" | "GroupNormalization", 1 | 2)
        | ("LayerNormalization" | "RMSNormalization", 1 | 2) => TensorUsage::Learnt,
        ("BatchNormalization", 3 | 4) => TensorUsage::Statistic,
        ("Clip" | "Pad" | "Dropout" | "QuantizeLinear" | "DequantizeLinear", 1..) => {
            TensorUsage::Setting
        }
        _ if op.starts_with("QLinear") => TensorUsage::Setting,
        ("Identity" | "Cast" | "CastLike" | "Expand" | "Flatten" | "Reshape", _)
        | ("Squeeze" | "Transpose" | "Unsqueeze", _) => TensorUsage::Forwarded,
        _ => TensorUsage::Arithmetic,
    }
}

/// What an initializer's name shows, going by the habits of PyTorch and ONNX Runtime.
pub(crate) fn name_hint(name: &str) -> NameHint {
    if is_name_of_constant_node(name) {
        NameHint::Literal
    } else if is_name_of_parameter(name) {
        NameHint::Parameter
    } else if is_generated_name(name) {
        NameHint::Generated
    } else {
        NameHint::Nothing
    }
}

/// An optimizer makes an initializer of a `Constant` node, and keeps the name of its output.
fn is_name_of_constant_node(name: &str) -> bool {
    let last_part = name.rsplit('/').next().unwrap_or(name);
    last_part.starts_with("Constant_") && last_part.ends_with("_output_0")
}

/// Parameters have names such as `head.bias`. PyTorch calls those of a conv `onnx::Conv_12` once it
/// has folded a batch norm into them.
fn is_name_of_parameter(name: &str) -> bool {
    let last_part = name.rsplit(['.', '/']).next().unwrap_or(name);
    matches!(last_part, "weight" | "bias") || is_numbered(name, "onnx::Conv_")
}

fn is_generated_name(name: &str) -> bool {
    is_numbered(name, "val_") || name.starts_with("scalar_tensor") || name.starts_with("ortshared_")
}

fn is_numbered(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|number| number.parse::<u64>().is_ok())
}
