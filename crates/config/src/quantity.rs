//! Numbers that are checked as they are read.
//!
//! An error here says what was found and then what was expected, as serde's own errors do.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_yaml::Value;
use tuck_ir::Size;

/// A number of bytes, with or without a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Bytes(pub usize);

impl Bytes {
    /// How many bytes it is.
    pub fn bytes(self) -> usize {
        self.0
    }
}

impl TryFrom<Value> for Bytes {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let text = serde_yaml::to_string(&value).map_err(|error| error.to_string())?;
        value.as_str().unwrap_or(&text).parse().map(|Size(bytes)| Self(bytes))
    }
}

impl JsonSchema for Bytes {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Bytes, or a number with a unit, as in `512KiB`.",
            "type": ["integer", "string"],
        })
    }
}

/// A power of two, from 1 to 2^20.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "usize")]
pub struct Alignment(pub usize);

impl Alignment {
    /// The number of bytes that an aligned offset is a multiple of.
    pub fn bytes(self) -> usize {
        self.0
    }
}

impl TryFrom<usize> for Alignment {
    type Error = String;

    fn try_from(bytes: usize) -> Result<Self, String> {
        if bytes.is_power_of_two() && bytes <= 1 << 20 {
            Ok(Self(bytes))
        } else {
            Err(format!("{bytes}, expected a power of two up to 1048576"))
        }
    }
}

/// A number that is finite and not negative.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Threshold(pub f64);

impl Threshold {
    /// The number.
    pub fn get(self) -> f64 {
        self.0
    }
}

/// A threshold is never NaN.
impl Eq for Threshold {}

impl TryFrom<f64> for Threshold {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        if number.is_finite() && number >= 0.0 {
            Ok(Self(number))
        } else {
            Err(format!("{number}, expected a finite number that is not negative"))
        }
    }
}
