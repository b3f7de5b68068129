//! What quantized integers stand for, and the factors that take them from one scale to another.

use std::collections::BTreeMap;

use crate::Name;

/// An integer `q` stands for `(q - zero_point) * scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization {
    /// The size of a step. It is finite.
    pub scale: f32,
    /// The integer that stands for 0.
    pub zero_point: i64,
}

impl Eq for Quantization {}

/// The inputs and outputs that the caller quantizes and dequantizes, by name.
pub type QuantizedPorts = BTreeMap<Name, Quantization>;

/// The number `multiplier * 2^(shift - 31)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FixedFactor {
    /// Its significant bits.
    pub multiplier: i32,
    /// The power of two that it lies below.
    pub shift: i32,
}

impl FixedFactor {
    /// The nearest factor to a number, whose multiplier uses all its 31 bits. One too small to move
    /// any i32 is 0. There is none for a number that is beyond any i32.
    pub fn nearest(number: f64) -> Option<Self> {
        const ONE: f64 = (1u32 << 31) as f64;

        if number.is_nan() || number.abs() > f64::from(i32::MAX) {
            return None;
        }
        let (fraction, mut shift) = libm::frexp(number);
        let mut multiplier = (fraction * ONE).round();
        if multiplier == ONE {
            multiplier /= 2.0;
            shift += 1;
        }
        if shift < -31 {
            return Some(Self { multiplier: 0, shift: 0 });
        }
        Some(Self { multiplier: multiplier as i32, shift })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multiplier_uses_all_its_bits() {
        let nearest = |number| FixedFactor::nearest(number).map(|it| (it.multiplier, it.shift));
        assert_eq!(nearest(1.0), Some((1 << 30, 1)));
        assert_eq!(nearest(-0.1875), Some((-3 << 29, -2)));
        // Rounding carries into the shift.
        assert_eq!(nearest(1.0 - 1e-12), Some((1 << 30, 1)));
        assert_eq!(nearest(1e-10), Some((0, 0)));
        assert_eq!(nearest(0.0), Some((0, 0)));
        assert_eq!(nearest(3e9), None);
        assert_eq!(nearest(f64::NAN), None);
    }
}
