//! Elementwise ops on one element of any type. Integers wrap when they are stored.
//!
//! They are always inlined, so that a loop over one op and one type keeps just that case, in that
//! type's width.

use std::cmp::Ordering;

use tuck_ir::Scalar;
use tuck_ops::primitive::{Binary, Unary};

#[inline(always)]
pub(crate) fn unary(op: Unary, x: Scalar) -> Scalar {
    let float = |function: fn(f64) -> f64| Scalar::Float(function(x.as_f64()));
    match (op, x) {
        (Unary::Abs, Scalar::Int(x)) => Scalar::Int(x.abs()),
        (Unary::Neg, Scalar::Int(x)) => Scalar::Int(-x),
        (Unary::Sign, Scalar::Int(x)) => Scalar::Int(x.signum()),
        (Unary::Relu, Scalar::Int(x)) => Scalar::Int(x.max(0)),
        (Unary::Abs, _) => float(f64::abs),
        (Unary::Neg, _) => float(|x| -x),
        (Unary::Sign, _) => float(|x| if x == 0.0 { 0.0 } else { x.signum() }),
        // NaN fails the test, and so stays NaN.
        (Unary::Relu, _) => float(|x| if x <= 0.0 { 0.0 } else { x }),
        (Unary::Floor, _) => float(f64::floor),
        (Unary::Ceil, _) => float(f64::ceil),
        (Unary::Round, _) => float(f64::round_ties_even),
        (Unary::Reciprocal, _) => float(f64::recip),
        (Unary::Sqrt, _) => float(f64::sqrt),
        (Unary::Exp, _) => float(f64::exp),
        (Unary::Expm1, _) => float(f64::exp_m1),
        (Unary::Log, _) => float(f64::ln),
        (Unary::Log1p, _) => float(f64::ln_1p),
        (Unary::Sigmoid, _) => float(|x| 1.0 / (1.0 + (-x).exp())),
        (Unary::Erf, _) => float(libm::erf),
        (Unary::Sin, _) => float(f64::sin),
        (Unary::Cos, _) => float(f64::cos),
        (Unary::Tan, _) => float(f64::tan),
        (Unary::Asin, _) => float(f64::asin),
        (Unary::Acos, _) => float(f64::acos),
        (Unary::Atan, _) => float(f64::atan),
        (Unary::Sinh, _) => float(f64::sinh),
        (Unary::Cosh, _) => float(f64::cosh),
        (Unary::Tanh, _) => float(f64::tanh),
        (Unary::Asinh, _) => float(libm::asinh),
        (Unary::Acosh, _) => float(|x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
        (Unary::Atanh, _) => float(libm::atanh),
        (Unary::IsNan, _) => Scalar::Bool(x.as_f64().is_nan()),
        (Unary::Not, _) => Scalar::Bool(x.as_int() == 0),
        (Unary::BitwiseNot, _) => Scalar::Int(!x.as_int()),
        (Unary::LeadingZeros, _) => Scalar::Int((x.as_int() as i32).leading_zeros().into()),
    }
}

#[inline(always)]
pub(crate) fn binary(op: Binary, a: Scalar, b: Scalar) -> Scalar {
    let number = |float: fn(f64, f64) -> f64, integer: fn(i128, i128) -> i128| match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => Scalar::Int(integer(a, b)),
        _ => Scalar::Float(float(a.as_f64(), b.as_f64())),
    };
    let test = |holds: fn(Ordering) -> bool| Scalar::Bool(compare(a, b).is_some_and(holds));
    let bits = |combine: fn(i128, i128) -> i128| Scalar::Int(combine(a.as_int(), b.as_int()));
    match op {
        Binary::Add => number(|a, b| a + b, i128::wrapping_add),
        Binary::Sub => number(|a, b| a - b, i128::wrapping_sub),
        Binary::Mul => number(|a, b| a * b, i128::wrapping_mul),
        // Integer division by zero gives 0.
        Binary::Div => number(|a, b| a / b, |a, b| a.checked_div(b).unwrap_or(0)),
        Binary::Pow => number(f64::powf, power),
        Binary::Fmod => number(|a, b| a % b, |a, b| a.checked_rem(b).unwrap_or(0)),
        Binary::Mod => number(float_modulo, integer_modulo),
        Binary::Atan2 => Scalar::Float(a.as_f64().atan2(b.as_f64())),
        // Unlike `f64::max`, these give NaN if either operand is.
        Binary::Max => number(|a, b| if a > b || a.is_nan() { a } else { b }, i128::max),
        Binary::Min => number(|a, b| if a < b || a.is_nan() { a } else { b }, i128::min),
        Binary::Equal => test(Ordering::is_eq),
        Binary::Less => test(Ordering::is_lt),
        Binary::LessOrEqual => test(Ordering::is_le),
        Binary::Greater => test(Ordering::is_gt),
        Binary::GreaterOrEqual => test(Ordering::is_ge),
        Binary::And | Binary::BitwiseAnd => bits(|a, b| a & b),
        Binary::Or | Binary::BitwiseOr => bits(|a, b| a | b),
        Binary::Xor | Binary::BitwiseXor => bits(|a, b| a ^ b),
        Binary::ShiftLeft => bits(shift_left),
        Binary::ShiftRight => bits(shift_right),
        Binary::RoundingShiftRight => bits(|a, b| rounding_shift_right(a as i32, b as i32).into()),
        Binary::HighMul => bits(|a, b| high_mul(a as i32, b as i32).into()),
    }
}

/// The order of two elements, unless one is NaN.
#[inline(always)]
pub(crate) fn compare(a: Scalar, b: Scalar) -> Option<Ordering> {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => Some(a.cmp(&b)),
        _ => a.as_f64().partial_cmp(&b.as_f64()),
    }
}

/// The remainder that has the sign of the divisor.
#[inline(always)]
fn float_modulo(dividend: f64, divisor: f64) -> f64 {
    let rest = dividend % divisor;
    let signs_differ = (dividend < 0.0) != (divisor < 0.0);
    if rest != 0.0 && signs_differ { rest + divisor } else { rest }
}

#[inline(always)]
fn integer_modulo(dividend: i128, divisor: i128) -> i128 {
    dividend.checked_rem(divisor).map_or(0, |rest| (rest + divisor) % divisor)
}

#[inline(always)]
fn shift_left(bits: i128, count: i128) -> i128 {
    if (0..64).contains(&count) { bits << count } else { 0 }
}

/// A count that is out of range leaves only the sign.
#[inline(always)]
fn shift_right(bits: i128, count: i128) -> i128 {
    bits >> if (0..64).contains(&count) { count } else { 127 }
}

/// It rounds the magnitude, which has a bit to spare as a `u32`.
#[inline(always)]
fn rounding_shift_right(x: i32, count: i32) -> i32 {
    let bits = count.clamp(0, 31);
    let magnitude = ((x.unsigned_abs() + (1 << bits >> 1)) >> bits) as i32;
    let rounded = if x < 0 { magnitude.wrapping_neg() } else { magnitude };
    if count > 31 { 0 } else { rounded }
}

#[inline(always)]
fn high_mul(a: i32, b: i32) -> i32 {
    let high = ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31) as i32;
    // Only the square of the least i32 wraps, and no other product gives this.
    if high == i32::MIN { i32::MAX } else { high }
}

/// A power by repeated squaring, which wraps.
fn power(mut base: i128, exponent: i128) -> i128 {
    // A negative power is a fraction that rounds to 0, unless the base is 1 or -1.
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }

    let mut result: i128 = 1;
    let mut rest = exponent.unsigned_abs();
    while rest > 0 {
        if rest % 2 == 1 {
            result = result.wrapping_mul(base);
        }
        base = base.wrapping_mul(base);
        rest /= 2;
    }
    result
}
