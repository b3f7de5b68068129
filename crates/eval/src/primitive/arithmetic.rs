//! Arithmetic on single elements. Integers are exact modulo 2^128, and wrap when they are stored.

use std::cmp::Ordering;

use tuck_ir::Scalar::{self, Bool, Float, Int};
use tuck_ops::primitive::{Binary, Unary};

pub(super) fn unary(op: Unary, operand: Scalar) -> Scalar {
    let x = operand.as_f64();
    match (op, operand) {
        (Unary::Abs, Int(n)) => Int(n.abs()),
        (Unary::Abs, _) => Float(x.abs()),
        (Unary::Neg, Int(n)) => Int(-n),
        (Unary::Neg, _) => Float(-x),
        (Unary::Sign, _) => Float(if x == 0.0 { 0.0 } else { x.signum() }),
        (Unary::Relu, _) if x <= 0.0 => Int(0),
        (Unary::Relu, _) => operand,
        (Unary::Floor, _) => Float(x.floor()),
        (Unary::Ceil, _) => Float(x.ceil()),
        (Unary::Round, _) => Float(x.round_ties_even()),
        (Unary::Reciprocal, _) => Float(1.0 / x),
        (Unary::Sqrt, _) => Float(x.sqrt()),
        // Unlike the platform's functions, libm's give the same bits everywhere, and so do folded
        // constants.
        (Unary::Exp, _) => Float(libm::exp(x)),
        (Unary::Expm1, _) => Float(libm::expm1(x)),
        (Unary::Log, _) => Float(libm::log(x)),
        (Unary::Log1p, _) => Float(libm::log1p(x)),
        (Unary::Sigmoid, _) => Float(1.0 / (1.0 + libm::exp(-x))),
        (Unary::Erf, _) => Float(libm::erf(x)),
        (Unary::Sin, _) => Float(libm::sin(x)),
        (Unary::Cos, _) => Float(libm::cos(x)),
        (Unary::Tan, _) => Float(libm::tan(x)),
        (Unary::Asin, _) => Float(libm::asin(x)),
        (Unary::Acos, _) => Float(libm::acos(x)),
        (Unary::Atan, _) => Float(libm::atan(x)),
        (Unary::Sinh, _) => Float(libm::sinh(x)),
        (Unary::Cosh, _) => Float(libm::cosh(x)),
        (Unary::Tanh, _) => Float(libm::tanh(x)),
        (Unary::Asinh, _) => Float(libm::asinh(x)),
        (Unary::Acosh, _) => Float(if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
        (Unary::Atanh, _) => Float(libm::atanh(x)),
        (Unary::IsNan, _) => Bool(x.is_nan()),
        (Unary::Not, _) => Bool(x == 0.0),
        (Unary::BitwiseNot, _) => Int(!operand.as_int()),
        (Unary::LeadingZeros, _) => Int((operand.as_int() as i32).leading_zeros().into()),
    }
}

/// How two elements of one type compare, unless one is NaN.
pub(super) fn order(a: Scalar, b: Scalar) -> Option<Ordering> {
    match a {
        Float(x) => x.partial_cmp(&b.as_f64()),
        _ => Some(a.as_int().cmp(&b.as_int())),
    }
}

pub(crate) fn binary(op: Binary, a: Scalar, b: Scalar) -> Scalar {
    // Both operands have one type, so the first says which arithmetic applies.
    let number = |float: fn(f64, f64) -> f64, integer: fn(i128, i128) -> i128| match a {
        Float(x) => Float(float(x, b.as_f64())),
        _ => Int(integer(a.as_int(), b.as_int())),
    };
    let bits = |integer: fn(i128, i128) -> i128| Int(integer(a.as_int(), b.as_int()));
    let ordered = |test: fn(Ordering) -> bool| Bool(order(a, b).is_some_and(test));
    let extreme = |winning: Ordering| {
        order(a, b).map_or(Float(f64::NAN), |order| if order == winning { a } else { b })
    };
    match op {
        Binary::Add => number(|a, b| a + b, i128::wrapping_add),
        Binary::Sub => number(|a, b| a - b, i128::wrapping_sub),
        Binary::Mul => number(|a, b| a * b, i128::wrapping_mul),
        Binary::Div => number(|a, b| a / b, |a, b| a.checked_div(b).unwrap_or(0)),
        Binary::Pow => number(libm::pow, integer_power),
        Binary::Mod => number(float_modulo, integer_modulo),
        Binary::Fmod => number(|a, b| a % b, |a, b| a.checked_rem(b).unwrap_or(0)),
        Binary::Atan2 => Float(libm::atan2(a.as_f64(), b.as_f64())),
        Binary::Max => extreme(Ordering::Greater),
        Binary::Min => extreme(Ordering::Less),
        Binary::Equal => ordered(Ordering::is_eq),
        Binary::Less => ordered(Ordering::is_lt),
        Binary::LessOrEqual => ordered(Ordering::is_le),
        Binary::Greater => ordered(Ordering::is_gt),
        Binary::GreaterOrEqual => ordered(Ordering::is_ge),
        Binary::And | Binary::BitwiseAnd => bits(|a, b| a & b),
        Binary::Or | Binary::BitwiseOr => bits(|a, b| a | b),
        Binary::Xor | Binary::BitwiseXor => bits(|a, b| a ^ b),
        Binary::ShiftLeft => bits(|a, b| a << shift_count(b)),
        Binary::ShiftRight => bits(|a, b| a >> shift_count(b)),
        Binary::RoundingShiftRight => {
            bits(|a, b| if b > 31 { 0 } else { nearest_quotient(a, 1 << b.max(0)) })
        }
        Binary::HighMul => {
            bits(|a, b| (a * b + (1 << 30)).div_euclid(1 << 31).min(i32::MAX.into()))
        }
    }
}

/// The integer that is nearest to a quotient, with ties away from zero. The divisor is positive.
pub(super) fn nearest_quotient(dividend: i128, divisor: i128) -> i128 {
    dividend.signum() * ((2 * dividend.abs() + divisor) / (2 * divisor))
}

/// The remainder that has the sign of the divisor, as in Python.
fn float_modulo(a: f64, b: f64) -> f64 {
    let remainder = a % b;
    if remainder != 0.0 && (a < 0.0) != (b < 0.0) { remainder + b } else { remainder }
}

/// As [`float_modulo`]. A divisor of 0 gives 0.
fn integer_modulo(a: i128, b: i128) -> i128 {
    if b == 0 { 0 } else { (a % b + b) % b }
}

/// A count out of range becomes 64, which shifts everything out, since no type is wider.
fn shift_count(count: i128) -> i128 {
    if (0..64).contains(&count) { count } else { 64 }
}

fn integer_power(base: i128, exponent: i128) -> i128 {
    // A negative power is a fraction, and truncates to 0.
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    // Square and multiply, from the exponent's highest bit down.
    let mut power: i128 = 1;
    for bit in (0..64).rev() {
        power = power.wrapping_mul(power);
        if (exponent.unsigned_abs() >> bit) & 1 == 1 {
            power = power.wrapping_mul(base);
        }
    }
    power
}
