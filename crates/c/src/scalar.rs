//! C for single elements.
//!
//! The emitted file has a `typedef` for each element type under tuck's own name, so a `DType`
//! prints as its C type. An element has a **storage type** in memory, and a **compute type** in
//! expressions. They differ only for `f16` and `bf16`, which are computed as `f32`. A `bool` is a
//! `u8` that may be any byte in memory, and is 0 or 1 in expressions.
//!
//! Integer arithmetic and comparisons go through the support library, so that none is undefined and
//! no literal draws a warning.

use tuck_ir::{DType, Scalar};
use tuck_ops::primitive::{Binary, Unary};

pub(crate) fn storage_type(dtype: DType) -> DType {
    if dtype == DType::Bool { DType::U8 } else { dtype }
}

pub(crate) fn compute_type(dtype: DType) -> DType {
    if dtype.is_half() { DType::F32 } else { storage_type(dtype) }
}

/// The 64-bit type in which many elements are combined.
pub(crate) fn wide_type(dtype: DType) -> DType {
    match dtype {
        DType::U64 => dtype,
        _ if dtype.is_float() => DType::F64,
        _ => DType::I64,
    }
}

/// A type in which this many integers add up without wrapping, unless that takes over 64 bits. It
/// has 32 bits where those will do, since a small processor divides 64 by a library routine.
pub(crate) fn exact_sum_type(dtype: DType, count: usize) -> DType {
    // Rounding a mean adds up to half the count.
    let most = |(least, greatest): (i128, i128)| (greatest.max(-least) + 1) * count as i128;
    let fits = dtype.integer_range().is_some_and(|range| most(range) <= i32::MAX.into());
    if fits { DType::I32 } else { wide_type(dtype) }
}

/// The header's enumerator for an element type.
pub(crate) fn type_enumerator(dtype: DType) -> String {
    format!("@MODEL_{}", dtype.name().to_ascii_uppercase())
}

/// Converts an element from its storage type to its compute type.
pub(crate) fn loaded(dtype: DType, element: &str) -> String {
    match dtype {
        DType::F16 | DType::BF16 => format!("widen_{dtype}({element})"),
        DType::Bool => format!("truth_u8({element})"),
        _ => element.into(),
    }
}

/// Converts a value from its compute type to its storage type.
pub(crate) fn stored(dtype: DType, value: &str) -> String {
    if dtype.is_half() { format!("narrow_{dtype}({value})") } else { value.into() }
}

/// A constant, as one term.
pub(crate) fn literal(value: Scalar, dtype: DType) -> String {
    let ty = compute_type(dtype);
    let text = match value.cast(dtype) {
        Scalar::Float(float) => float_literal(float, ty),
        whole => integer_literal(whole.as_int(), ty),
    };
    // Without brackets, negating it would give `--`.
    if text.starts_with('-') { format!("({text})") } else { text }
}

fn float_literal(value: f64, ty: DType) -> String {
    if value.is_nan() {
        "NAN".into()
    } else if value == f64::INFINITY {
        "INFINITY".into()
    } else if value == f64::NEG_INFINITY {
        "-INFINITY".into()
    } else if ty == DType::F64 {
        format!("{value:?}")
    } else {
        format!("{:?}f", value as f32)
    }
}

fn integer_literal(value: i128, ty: DType) -> String {
    match ty {
        // C reads a negative literal as the negation of a positive one, which would overflow.
        DType::I64 if value == i128::from(i64::MIN) => "INT64_MIN".into(),
        DType::U32 | DType::U64 => format!("{value}u"),
        _ => value.to_string(),
    }
}

/// What a sum, a product, a maximum or a minimum of no elements is.
pub(crate) fn identity(op: Binary, dtype: DType) -> String {
    literal(op.identity(dtype), dtype)
}

/// An op on one term of type `dtype`.
pub(crate) fn unary(op: Unary, dtype: DType, x: &str) -> String {
    let ty = compute_type(dtype);
    let suffix = if ty == DType::F32 { "f" } else { "" };
    let libm = |function: &str| format!("{function}{suffix}({x})");
    match op {
        Unary::Not => format!("!{x}"),
        Unary::BitwiseNot => format!("({ty})~{x}"),
        Unary::Neg if dtype.is_float() => format!("-{x}"),
        Unary::Abs if dtype.is_float() => libm("fabs"),
        Unary::Reciprocal => format!("1 / {x}"),
        // C's `round` takes halves away from zero, and the op takes them to even.
        Unary::Round => libm("rint"),
        Unary::Abs
        | Unary::Neg
        | Unary::Sign
        | Unary::Relu
        | Unary::Sigmoid
        | Unary::IsNan
        | Unary::LeadingZeros => {
            format!("{}_{ty}({x})", op.name())
        }
        // These have the same names in <math.h>.
        Unary::Floor
        | Unary::Ceil
        | Unary::Sqrt
        | Unary::Erf
        | Unary::Exp
        | Unary::Expm1
        | Unary::Log
        | Unary::Log1p
        | Unary::Sin
        | Unary::Cos
        | Unary::Tan
        | Unary::Asin
        | Unary::Acos
        | Unary::Atan
        | Unary::Sinh
        | Unary::Cosh
        | Unary::Tanh
        | Unary::Asinh
        | Unary::Acosh
        | Unary::Atanh => libm(op.name()),
    }
}

/// An op on two terms of type `dtype`.
pub(crate) fn binary(op: Binary, dtype: DType, a: &str, b: &str) -> String {
    let symbol = match op {
        Binary::Add if dtype.is_float() => '+',
        Binary::Sub if dtype.is_float() => '-',
        Binary::Mul if dtype.is_float() => '*',
        Binary::Div if dtype.is_float() => '/',
        Binary::And | Binary::BitwiseAnd => '&',
        Binary::Or | Binary::BitwiseOr => '|',
        Binary::Xor | Binary::BitwiseXor => '^',
        _ => return format!("{}_{}({a}, {b})", op.name(), compute_type(dtype)),
    };
    format!("{a} {symbol} {b}")
}

/// One term of type `from`, converted as the op `cast` does.
pub(crate) fn cast(from: DType, to: DType, x: &str) -> String {
    let source = compute_type(from);
    match to {
        _ if from == to => x.into(),
        // The value stays an `f32`, but must lose the bits that a half lacks.
        DType::F16 | DType::BF16 => format!("widen_{to}(narrow_{to}({x}))"),
        DType::Bool => format!("truth_{source}({x})"),
        // C leaves a float that is out of range undefined.
        _ if from.is_float() && to.is_integer() => format!("saturate_{source}_{to}({x})"),
        _ => format!("({to}){x}"),
    }
}
