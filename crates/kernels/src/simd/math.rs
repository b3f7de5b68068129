//! Transcendental functions on vectors, within a few ulp, and right on infinities and NaN.
//!
//! Each polynomial is a least-squares fit at the Chebyshev nodes of its interval, highest power
//! first.

use super::vector::{LESS, Vector};

/// `(exp(r) - 1 - r) / r²` for `|r| ≤ 0.35`.
const EXP: [f32; 5] = [1.394_759_2e-3, 8.369_865e-3, 4.166_624_7e-2, 0.166_665_1, 0.5];
/// `(tanh(x) / x - 1) / x²` in `x²`, for `|x| ≤ 0.625`.
const TANH: [f32; 5] = [-5.704_044e-3, 2.063_786_3e-2, -5.373_915_7e-2, 0.133_314_32, -0.333_332_8];
/// `erf(x) / x - 1` in `x²`, for `|x| ≤ 1`.
const ERF: [f32; 7] = [
    7.882_497e-5,
    -8.018_855e-4,
    5.189_312e-3,
    -2.685_433e-2,
    0.112_835_97,
    -0.376_126_27,
    0.128_379_17,
];
/// `log(1 - erf(x))` in `x - 1`, for `x` from 1 to 4.
const LOG_ERFC: [f32; 6] =
    [-1.118_96e-3, 8.947_049e-3, -4.096_197_7e-2, -0.843_246_2, -2.638_956_7, -1.849_605_6];

/// Adding this rounds a small number to a whole one, and leaves that in the low bits as a biased
/// exponent.
const ROUNDER: f32 = 12_582_912.0 + 127.0;
/// `log(2)` is the sum of these. Small multiples of the first are exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = -2.121_944_4e-4;

#[inline(always)]
unsafe fn polynomial<V: Vector, const N: usize>(coefficients: [f32; N], x: V) -> V {
    let mut value = V::splat(coefficients[0]);
    unrolled!(term < N - 1 => { value = value.mul_add(x, V::splat(coefficients[term + 1])) });
    value
}

/// `exp(x)` as `factor * 2^n`.
struct ScaledExp<V> {
    /// It is near 1.
    factor: V,
    /// `n` plus [`ROUNDER`].
    rounded_power: V,
}

#[inline(always)]
unsafe fn split_exp<V: Vector>(x: V) -> ScaledExp<V> {
    let rounded_power = x.mul_add(V::splat(std::f32::consts::LOG2_E), V::splat(ROUNDER));
    let power = rounded_power.sub(V::splat(ROUNDER));

    // `x - power * log(2)`, in two steps so that the cancellation loses no bits.
    let rest = power.mul_add(V::splat(-LN_2_HIGH), x);
    let rest = power.mul_add(V::splat(-LN_2_LOW), rest);

    let factor = polynomial(EXP, rest).mul_add(rest.mul(rest), rest).add(V::splat(1.0));
    ScaledExp { factor, rounded_power }
}

/// `exp(x)` for `|x| ≤ 86`, where the power of 2 is a normal number.
#[inline(always)]
unsafe fn moderate_exp<V: Vector>(x: V) -> V {
    let ScaledExp { factor, rounded_power } = split_exp(x);
    factor.mul(rounded_power.low_bits_as_exponent())
}

#[inline(always)]
pub(super) unsafe fn exp<V: Vector>(x: V) -> V {
    // Below this the result is 0, and above the other it is infinite.
    let least = V::splat(-104.0);
    let greatest = V::splat(89.0);

    // Masked scores are far too low. They are computed as 0, since underflowing is very slow.
    let bounded = greatest.lesser(x.choose::<LESS>(least, V::zero(), x));
    let ScaledExp { factor, rounded_power } = split_exp(bounded);

    // The power is applied in two halves, so that the result can be subnormal or infinite.
    let half = rounded_power.sub(V::splat(ROUNDER)).mul_add(V::splat(0.5), V::splat(ROUNDER));
    let other_half = rounded_power.sub(half).add(V::splat(ROUNDER));
    let value = factor.mul(half.low_bits_as_exponent()).mul(other_half.low_bits_as_exponent());
    x.choose::<LESS>(least, V::zero(), value)
}

#[inline(always)]
pub(super) unsafe fn sigmoid<V: Vector>(x: V) -> V {
    // It takes `exp(-|x|)`, which can't overflow.
    let small = exp(x.with_sign(V::splat(-1.0)));
    let one = V::splat(1.0);
    x.choose::<LESS>(V::zero(), small, one).div(one.add(small))
}

/// `exp(x)` for `x ≤ 0`, or 0 where that is about to become subnormal. Beside the greatest weight,
/// which is 1, such a one is nothing, and arithmetic on it would be very slow.
#[inline(always)]
pub(super) unsafe fn softmax_weight<V: Vector>(x: V) -> V {
    let least = V::splat(-86.0);
    x.choose::<LESS>(least, V::zero(), moderate_exp(least.greater(x)))
}

/// `x * (1 + erf(x / √2)) / 2`.
#[inline(always)]
pub(super) unsafe fn gelu<V: Vector>(x: V) -> V {
    let odd = erf(x.mul(V::splat(std::f32::consts::FRAC_1_SQRT_2)));
    x.mul(V::splat(0.5)).mul(odd.add(V::splat(1.0)))
}

/// `x * sigmoid(x)`. It rounds just as those two ops do, since a tile may take either way.
#[inline(always)]
pub(super) unsafe fn swish<V: Vector>(x: V) -> V {
    x.mul(sigmoid(x))
}

#[inline(always)]
pub(super) unsafe fn tanh<V: Vector>(x: V) -> V {
    let one = V::splat(1.0);
    // From 10 on the result rounds to 1.
    let size = V::splat(10.0).lesser(x.abs());
    let square = size.mul(size);

    let near = polynomial(TANH, square).mul(square).mul_add(size, size);
    // `1 - 2 / (exp(2x) + 1)`, which would cancel near 0.
    let far = one.sub(V::splat(2.0).div(moderate_exp(size.add(size)).add(one)));
    size.choose::<LESS>(V::splat(0.625), near, far).with_sign(x)
}

#[inline(always)]
pub(super) unsafe fn erf<V: Vector>(x: V) -> V {
    let one = V::splat(1.0);
    // From 4 on the result rounds to 1.
    let size = V::splat(4.0).lesser(x.abs());

    let near = polynomial(ERF, size.mul(size)).mul_add(size, size);
    let far = one.sub(moderate_exp(polynomial(LOG_ERFC, size.sub(one))));
    size.choose::<LESS>(one, near, far).with_sign(x)
}
