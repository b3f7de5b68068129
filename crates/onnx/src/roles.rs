//! Whether an initializer of one element is a parameter or a literal.
//!
//! ONNX stores a layer's lone bias just as it stores the 0.5 of a formula. Two things in the file
//! can tell them apart: the inputs that it is given for, and the name that the exporter gave it.

use tuck_ir::{DType, Role, Tensor};

/// What one node reads a tensor as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reading {
    /// A layer's weight, scale, bias or slope.
    Learnt,
    /// A bound, a fill or the scale of a quantization, which configures the op.
    Setting,
    /// A batch norm's mean or variance. Exporters let it share a tensor with any equal one.
    Statistic,
    /// It hands the element on, so only its own readers say anything.
    Forwarded,
    /// Arithmetic, which parameters and literals both take part in.
    Other,
}

impl Reading {
    /// What an ONNX op reads this input as. `has_one_column` is whether its result's last axis has
    /// one element, and `adds_to_layer` whether another operand is a product with a stored matrix.
    pub(crate) fn of(op: &str, input: usize, has_one_column: bool, adds_to_layer: bool) -> Self {
        match (op, input) {
            ("Conv" | "ConvTranspose" | "FusedConv", 1 | 2)
            | ("DeformConv", 1 | 3)
            | ("Gemm" | "FusedGemm" | "MatMul" | "FusedMatMul", 0 | 1)
            | ("PRelu", 1)
            | ("BatchNormalization" | "InstanceNormalization" | "GroupNormalization", 1 | 2)
            | ("LayerNormalization" | "RMSNormalization", 1 | 2) => Self::Learnt,
            // One number that is added to several columns is no bias of theirs.
            ("Gemm" | "FusedGemm", 2) if has_one_column => Self::Learnt,
            ("Add", _) if has_one_column && adds_to_layer => Self::Learnt,
            ("BatchNormalization", 3 | 4) => Self::Statistic,
            ("Clip" | "Pad" | "Dropout" | "QuantizeLinear" | "DequantizeLinear", 1..) => {
                Self::Setting
            }
            _ if op.starts_with("QLinear") => Self::Setting,
            ("Identity" | "Cast" | "CastLike" | "Expand" | "Flatten" | "Reshape", _)
            | ("Squeeze" | "Transpose" | "Unsqueeze", _) => Self::Forwarded,
            _ => Self::Other,
        }
    }
}

/// The role of a float initializer of one element, from its name and its readings.
pub(crate) fn of_lone_initializer(name: &str, readings: &[Reading]) -> Role {
    let is_read_as = |reading| readings.contains(&reading);
    if is_name_of_constant_node(name) {
        Role::Literal
    } else if is_name_of_parameter(name) {
        Role::Parameter
    } else if is_read_as(Reading::Learnt) {
        if is_read_as(Reading::Setting) { Role::Undecided } else { Role::Parameter }
    } else if is_name_of_temporary(name) {
        Role::Literal
    } else if is_read_as(Reading::Other) {
        Role::Undecided
    } else if is_read_as(Reading::Setting) || is_read_as(Reading::Statistic) {
        Role::Literal
    } else {
        Role::Undecided
    }
}

/// Whether this is an infinity or the end of its type's range, as the fill of a mask is. No step of
/// training could move it.
pub(crate) fn is_extreme(tensor: &Tensor) -> bool {
    let largest = match tensor.ty().dtype {
        DType::F16 => 65504.0,
        DType::F32 => f32::MAX.into(),
        _ => f64::MAX,
    };
    tensor.iter().all(|element| element.as_f64().is_nan() || element.as_f64().abs() >= largest)
}

/// Whether a framework names its parameters so, as in `head.bias`. PyTorch calls those of a conv
/// `onnx::Conv_12` once it has folded a batch norm into them.
pub(crate) fn is_name_of_parameter(name: &str) -> bool {
    let last_part = name.rsplit(['.', '/']).next().unwrap_or(name);
    matches!(last_part, "weight" | "bias") || is_numbered(name, "onnx::Conv_")
}

/// Whether it was a `Constant` node, which an optimizer has made an initializer under its name.
fn is_name_of_constant_node(name: &str) -> bool {
    let last_part = name.rsplit('/').next().unwrap_or(name);
    last_part.starts_with("Constant_") && last_part.ends_with("_output_0")
}

/// Whether an exporter made the name up for a value that had none. Parameters keep their own.
fn is_name_of_temporary(name: &str) -> bool {
    is_numbered(name, "val_") || name.starts_with("scalar_tensor") || name.starts_with("ortshared_")
}

fn is_numbered(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|number| number.parse::<u64>().is_ok())
}
