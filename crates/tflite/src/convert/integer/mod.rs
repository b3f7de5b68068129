//! The operators that compute on quantized tensors.

use crate::conversion::Converter;

/// The converter of each operator, for when its first input or its output is quantized.
pub(crate) const CONVERTERS: &[(&str, Converter)] = &[];
