//! Whether a stored float of one element is a parameter or a literal.
//!
//! A file stores a layer's lone bias just as it stores the 0.5 of a formula. Two things can tell
//! them apart: what the nodes use it for, and the name that the exporter gave it.

use tuck_ir::{DType, Role, Tensor};

/// What one node uses a stored tensor for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TensorUsage {
    /// A layer's weight, scale, bias or slope.
    Learnt,
    /// Something that configures the op: a bound, a fill or the scale of a quantization.
    Setting,
    /// A batch norm's mean or variance. Exporters let it share a tensor with any equal one.
    Statistic,
    /// The node only passes the element on, so it is the node's readers that count.
    Forwarded,
    /// Arithmetic, which parameters and literals both take part in.
    Arithmetic,
}

/// What a stored tensor's name shows about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameHint {
    /// Exporters give such names only to constants.
    Literal,
    /// Frameworks give such names to parameters, as in `head.bias`.
    Parameter,
    /// An exporter made the name up for a value that had none. Parameters mostly keep their own.
    Generated,
    /// The name shows nothing.
    Nothing,
}

/// The role of a stored float of one element.
pub(crate) fn role_of_number(name: NameHint, usages: &[TensorUsage]) -> Role {
    let is_used_as = |usage| usages.contains(&usage);
    // The evidence is in order of strength.
    match name {
        NameHint::Literal => Role::Literal,
        NameHint::Parameter => Role::Parameter,
        _ if is_used_as(TensorUsage::Learnt) && is_used_as(TensorUsage::Setting) => Role::Undecided,
        _ if is_used_as(TensorUsage::Learnt) => Role::Parameter,
        NameHint::Generated => Role::Literal,
        _ if is_used_as(TensorUsage::Arithmetic) => Role::Undecided,
        _ if is_used_as(TensorUsage::Setting) || is_used_as(TensorUsage::Statistic) => {
            Role::Literal
        }
        NameHint::Nothing => Role::Undecided,
    }
}

/// Whether this is an infinity or the end of its type's range, as the fill of a mask is. No step of
/// training could move it.
pub(crate) fn is_extreme(tensor: &Tensor) -> bool {
    let largest = match tensor.ty().dtype {
        DType::F16 => 65504.0,
        DType::BF16 => f32::from_bits(0x7f7f_0000).into(),
        DType::F32 => f32::MAX.into(),
        _ => f64::MAX,
    };
    tensor.iter().map(|element| element.as_f64()).all(|x| x.is_nan() || x.abs() >= largest)
}
