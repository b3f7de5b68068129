//! Functions of an f32 as Taylor series in f64, with no branches, so that loops over them are
//! vectorised.
//!
//! The spare bits leave a result within one ulp of f32. Each gives NaN for an argument that it
//! doesn't cover, and the caller then takes the slow way.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

use tuck_ops::primitive::Unary;

/// Adding this rounds a number to a whole one, and leaves that in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
const FRACTION_BITS: u32 = 52;
const BIAS: u64 = 1023;
/// The largest angle that is covered.
const MAX_ANGLE: f64 = (1 << 20) as f64;
/// π is the sum of these. The multiples of the first are exact up to [`MAX_ANGLE`].
const PI_HIGH: f64 = f64::from_bits(PI.to_bits() >> 23 << 23);
const PI_LOW: f64 = PI - PI_HIGH + 1.224_646_799_147_353_2e-16;

/// `(exp(r) - 1) / r`, for `|r| ≤ log(2) / 2`.
const EXPM1: [f64; 8] = inverse_factorials(1);
/// `sin(r) / r` in `-r²`, for `|r| ≤ π / 2`.
const SIN: [f64; 7] = inverse_factorials(2);
/// `2 atanh(s) / s` in `s²`, for `|s| ≤ 0.172`.
const ATANH: [f64; 6] = [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0, 2.0 / 11.0];

/// `1 / n!`, for every `step`th `n` from 1.
const fn inverse_factorials<const N: usize>(step: usize) -> [f64; N] {
    let mut terms = [0.0; N];
    let mut factorial = 1.0;
    let mut n = 0;
    while n <= (N - 1) * step {
        factorial *= (n + 1) as f64;
        if n.is_multiple_of(step) {
            terms[n / step] = 1.0 / factorial;
        }
        n += 1;
    }
    terms
}

/// The lowest power comes first.
#[inline(always)]
fn polynomial<const N: usize>(coefficients: [f64; N], x: f64) -> f64 {
    let mut value = coefficients[N - 1];
    unrolled!(term < N - 1 => { value = value * x + coefficients[N - 2 - term] });
    value
}

#[inline(always)]
pub(super) fn unary(op: Unary, x: f64) -> f64 {
    match op {
        Unary::Log => log(x),
        // Here the function is its argument in f32, and `1 + x` would lose bits, or 0 its sign.
        Unary::Log1p | Unary::Expm1 if x.abs() < 2e-8 => x,
        Unary::Log1p => log(1.0 + x),
        Unary::Expm1 => {
            let PowerAndExcess { power, excess } = split_exp(x);
            power * excess + (power - 1.0)
        }
        Unary::Sin => sine(x, 0.0),
        Unary::Cos => -sine(x, 0.5),
        Unary::Tan => sine(x, 0.0) / -sine(x, 0.5),
        _ => f64::NAN,
    }
}

#[inline(always)]
pub(super) fn pow(base: f64, exponent: f64) -> f64 {
    let PowerAndExcess { power, excess } = split_exp(exponent * log(base.abs()));
    let size = power * excess + power;

    let half = exponent * 0.5;
    let is_even = half.floor() == half;
    let signed = if is_even { size } else { size.copysign(base) };

    // `&&` would be a branch.
    let is_undefined = base.is_sign_negative() & (exponent.floor() != exponent);
    if is_undefined { f64::NAN } else { signed }
}

/// The number `power * (1 + excess)`, where `power` is a power of 2.
struct PowerAndExcess {
    power: f64,
    excess: f64,
}

/// `exp(x)`. Far beyond the range of f32, it levels off.
#[inline(always)]
fn split_exp(x: f64) -> PowerAndExcess {
    let x = x.clamp(-200.0, 200.0);
    let rounded = x * LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * LN_2;

    let power = f64::from_bits(rounded.to_bits().wrapping_add(BIAS) << FRACTION_BITS);
    PowerAndExcess { power, excess: polynomial(EXPM1, rest) * rest }
}

/// `x` is a power of 2 times an `m` from √½ to √2, and `log(m)` is `2 atanh((m - 1) / (m + 1))`.
#[inline(always)]
fn log(x: f64) -> f64 {
    // After this addition, the exponent's bits step up at √2 and not at 2.
    let least = FRAC_1_SQRT_2.to_bits();
    let bits = x.to_bits().wrapping_add(1f64.to_bits() - least);

    // The rounder works backwards too, and turns an integer in its low bits into a float.
    let rounded_power = f64::from_bits(ROUNDER.to_bits() | (bits >> FRACTION_BITS));
    let power = rounded_power - (ROUNDER + BIAS as f64);
    let m = f64::from_bits((bits & ((1 << FRACTION_BITS) - 1)) + least);

    let s = (m - 1.0) / (m + 1.0);
    let value = power * LN_2 + polynomial(ATANH, s * s) * s;
    let edge = if x == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
    if (x > 0.0) & (x < f64::INFINITY) { value } else { edge }
}

/// `sin(x - phase · π)`.
#[inline(always)]
fn sine(x: f64, phase: f64) -> f64 {
    let rounded = x * FRAC_1_PI - phase + ROUNDER;
    let multiple = rounded - ROUNDER + phase;
    let rest = x - multiple * PI_HIGH - multiple * PI_LOW;
    let value = polynomial(SIN, -rest * rest) * rest;

    // An odd number of half turns flips the sign.
    let signed = f64::from_bits(value.to_bits() ^ (rounded.to_bits() << 63));
    if x.abs() <= MAX_ANGLE { signed } else { f64::NAN }
}
