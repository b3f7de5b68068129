//! C for single elements. A value is computed in its **lane**: `f32` for `f16`, and 0 or 1 in a
//! `u8` for `bool`.
//!
//! Integer arithmetic and comparisons go through the support library, so that none is undefined and
//! no literal draws a warning.

use tuck_ir::{DType, Scalar};
use tuck_ops::primitive::{Binary, Unary};

/// The C type of a stored element.
pub(crate) fn storage(dtype: DType) -> DType {
    if dtype == DType::Bool { DType::U8 } else { dtype }
}

pub(crate) fn lane(dtype: DType) -> DType {
    if dtype == DType::F16 { DType::F32 } else { storage(dtype) }
}

/// The type in which many elements are combined.
pub(crate) fn wide(dtype: DType) -> DType {
    match dtype {
        DType::U64 => dtype,
        _ if dtype.is_float() => DType::F64,
        _ => DType::I64,
    }
}

pub(crate) fn loaded(dtype: DType, element: &str) -> String {
    match dtype {
        DType::F16 => format!("widen_f16({element})"),
        DType::Bool => format!("truth_u8({element})"),
        _ => element.into(),
    }
}

pub(crate) fn stored(dtype: DType, value: &str) -> String {
    if dtype == DType::F16 { format!("narrow_f16({value})") } else { value.into() }
}

/// A constant, as one term.
pub(crate) fn literal(value: Scalar, dtype: DType) -> String {
    let text = match (value.cast(dtype), lane(dtype)) {
        (Scalar::Float(x), _) if x.is_nan() => "NAN".into(),
        (Scalar::Float(x), _) if x.is_infinite() => {
            if x < 0.0 { "-INFINITY" } else { "INFINITY" }.into()
        }
        (Scalar::Float(x), DType::F64) => format!("{x:?}"),
        (Scalar::Float(x), _) => format!("{:?}f", x as f32),
        (Scalar::Int(x), DType::I64) if x == i64::MIN.into() => "INT64_MIN".into(),
        (whole, DType::U32 | DType::U64) => format!("{}u", whole.as_int()),
        (whole, _) => whole.as_int().to_string(),
    };
    if text.starts_with('-') { format!("({text})") } else { text }
}

/// What a sum, a product, a maximum or a minimum of no elements is.
pub(crate) fn identity(op: Binary, dtype: DType) -> String {
    literal(op.identity(dtype), dtype)
}

pub(crate) fn unary(op: Unary, dtype: DType, x: &str) -> String {
    let lane = lane(dtype);
    let libm = |name: &str| format!("{name}{}({x})", if lane == DType::F32 { "f" } else { "" });
    match op {
        Unary::Not => format!("!{x}"),
        Unary::BitwiseNot => format!("({lane})~{x}"),
        Unary::Neg if dtype.is_float() => format!("-{x}"),
        Unary::Abs if dtype.is_float() => libm("fabs"),
        Unary::Reciprocal => format!("1 / {x}"),
        Unary::Round => libm("rint"),
        Unary::Abs | Unary::Neg | Unary::Sign | Unary::Relu | Unary::Sigmoid | Unary::IsNan => {
            format!("{}_{lane}({x})", op.name())
        }
        Unary::Floor | Unary::Ceil | Unary::Sqrt | Unary::Erf => libm(op.name()),
        Unary::Exp | Unary::Expm1 | Unary::Log | Unary::Log1p => libm(op.name()),
        Unary::Sin | Unary::Cos | Unary::Tan | Unary::Asin | Unary::Acos | Unary::Atan => {
            libm(op.name())
        }
        Unary::Sinh | Unary::Cosh | Unary::Tanh | Unary::Asinh | Unary::Acosh | Unary::Atanh => {
            libm(op.name())
        }
    }
}

pub(crate) fn binary(op: Binary, dtype: DType, a: &str, b: &str) -> String {
    let symbol = match op {
        Binary::Add if dtype.is_float() => '+',
        Binary::Sub if dtype.is_float() => '-',
        Binary::Mul if dtype.is_float() => '*',
        Binary::Div if dtype.is_float() => '/',
        Binary::And | Binary::BitwiseAnd => '&',
        Binary::Or | Binary::BitwiseOr => '|',
        Binary::Xor | Binary::BitwiseXor => '^',
        _ => return format!("{}_{}({a}, {b})", op.name(), lane(dtype)),
    };
    format!("{a} {symbol} {b}")
}

/// One term of type `from`, as `cast` converts it.
pub(crate) fn cast(from: DType, to: DType, x: &str) -> String {
    match to {
        _ if from == to => x.into(),
        DType::F16 => format!("widen_f16(narrow_f16({x}))"),
        DType::Bool => format!("truth_{}({x})", lane(from)),
        _ if from.is_float() && to.is_integer() => format!("saturate_{}_{to}({x})", lane(from)),
        _ => format!("({to}){x}"),
    }
}
