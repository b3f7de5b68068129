//! What the integers of a quantized input or output stand for.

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
