//! Pieces of JSON Schema for the parts of a file that serde doesn't read.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tuck_ir::FORMAT_VERSION;

/// A placeholder for a key whose value is read by hand, so that each of its nodes keeps its site.
///
/// It makes serde accept the key and skip the value, and it gives the key the schema of `T`.
pub struct Nested<T>(PhantomData<T>);

impl<T> Clone for Nested<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<T> fmt::Debug for Nested<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Nested")
    }
}

impl<T> Default for Nested<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<'de, T> Deserialize<'de> for Nested<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self::default())
    }
}

impl<T> PartialEq for Nested<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Nested<T> {}

impl<T: JsonSchema> JsonSchema for Nested<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// A name or a path, or else the definition itself, written in place.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[allow(dead_code)]
pub(crate) enum NamedOr<T> {
    Named(String),
    InPlace(T),
}

/// The name under which a schema defines one entry of a list of passes.
pub(crate) const PASS_ENTRY: &str = "PassEntry";

/// The schema of a list of passes within a pass's options.
///
/// Passes have options and options hold passes. This refers to the definition by its name, so that
/// options need not know about pipelines.
#[derive(Clone, Debug)]
pub struct PassList;

impl JsonSchema for PassList {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "PassList".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "array", "items": { "$ref": format!("#/$defs/{PASS_ENTRY}") } })
    }
}

/// Lets `$name` stand for a value, or for any of its items.
pub(crate) fn allow_parameter(schema: &mut Value) {
    let Some(keys) = schema.as_object_mut() else { return };
    for key in ["items", "additionalProperties"] {
        if let Some(items) = keys.get_mut(key) {
            allow_parameter(items);
        }
    }
    // These describe the key however it is written, so they stay outside the choice.
    let notes = ["description", "default"].map(|key| keys.shift_remove_entry(key));
    let choices = json!([keys.clone(), { "type": "string", "pattern": "^\\$" }]);
    *keys = notes.into_iter().flatten().collect();
    keys.insert("anyOf".into(), choices);
}

/// Any file may have a `version`, and keys that start with a dot, which only hold anchors.
pub(crate) fn allow_file_keys(schema: &mut Value) {
    schema["patternProperties"] = json!({
        "^\\.": true,
        "^version$": { "type": "integer", "minimum": 1, "maximum": FORMAT_VERSION },
    });
}
