//! JSON Schemas, generated from the types that read each kind of file.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema, schema_for};
use serde_json::{Value, json};
use tuck_ir::FORMAT_VERSION;

use crate::op::OpFile;
use crate::pipeline::PipelineFile;
use crate::{EngineName, Kind, Target};

/// Something that is named, or else written in place.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[allow(dead_code)]
pub(crate) enum NamedOr<T> {
    Named(String),
    InPlace(T),
}

/// The options of any one engine.
pub(crate) struct Options;

impl JsonSchema for Options {
    fn schema_name() -> Cow<'static, str> {
        "Options".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let names = schema_for!(EngineName).to_value()["enum"].take();
        let engines: Vec<EngineName> = serde_json::from_value(names).unwrap_or_default();
        let choices: Vec<Value> =
            engines.into_iter().map(|engine| options_of(engine, generator)).collect();
        json_schema!({ "anyOf": choices, "dependentRequired": { "doc": ["engine"] } })
    }
}

fn options_of(engine: EngineName, generator: &mut SchemaGenerator) -> Value {
    let mut schema = engine.options_schema(generator).to_value();
    let options = schema["properties"].as_object_mut().into_iter().flatten();
    // Rules and passes are read where they are written, so that errors can point into them.
    options
        .filter(|(key, _)| !["rules", "measure", "replan"].contains(&key.as_str()))
        .for_each(|(_, option)| or_parameter(option));
    schema["title"] = json!(engine);
    schema["properties"]["engine"] =
        json!({ "description": "The engine that the pass runs.", "const": engine });
    schema["properties"]["doc"] =
        json!({ "description": "What the pass is for.", "type": "string" });
    allow_file_keys(&mut schema);
    schema
}

/// Lets `$name` stand for a value, or for any of its items.
fn or_parameter(schema: &mut Value) {
    let Some(keys) = schema.as_object_mut() else { return };
    for key in ["items", "additionalProperties"] {
        keys.get_mut(key).into_iter().for_each(or_parameter);
    }
    let notes = ["description", "default"].map(|key| keys.shift_remove_entry(key));
    *keys = notes
        .into_iter()
        .flatten()
        .chain([("anyOf".into(), json!([keys.clone(), { "type": "string", "pattern": "^\\$" }]))])
        .collect();
}

/// Any file may have a `version`, and keys that start with a dot, which only hold anchors.
fn allow_file_keys(schema: &mut Value) {
    schema["patternProperties"] = json!({ "^\\.": true, "^version$": { "type": "integer", "minimum": 1, "maximum": FORMAT_VERSION } });
}

impl Kind {
    /// The JSON Schema of this kind of file.
    pub fn schema(self) -> Value {
        let mut generator = SchemaSettings::draft2020_12().into_generator();
        let (title, root) = match self {
            Self::Pipeline => ("Pipeline", PipelineFile::json_schema(&mut generator)),
            Self::Target => ("Target", Target::json_schema(&mut generator)),
            Self::Pass => (
                "Pass",
                json_schema!({
                    "description": "A pass: an engine, and that engine's options.",
                    "type": "object",
                    "required": ["engine"],
                    "allOf": [generator.subschema_for::<Options>()],
                }),
            ),
            Self::Ops => (
                "Ops",
                json_schema!({
                    "description": "One op, or a list of them.",
                    "anyOf": [generator.subschema_for::<OpFile>(), generator.subschema_for::<Vec<OpFile>>()],
                }),
            ),
        };
        let mut schema =
            json_schema!({ "$schema": generator.settings().meta_schema, "title": title });
        schema.ensure_object().extend(root.as_object().cloned().unwrap_or_default());
        schema.insert("$defs".into(), generator.take_definitions(true).into());
        // These speak of Rust's types, and not of the file.
        let mut tidy = RecursiveTransform(|schema: &mut Schema| {
            if let Some(keys) = schema.as_object_mut() {
                keys.retain(|key, _| key != "format" && key != "writeOnly");
            }
        });
        schemars::transform::Transform::transform(&mut tidy, &mut schema);
        let mut schema = schema.to_value();
        for path in ["/properties/keep", "/properties/rounding", "/$defs/Repeat/properties/limit"] {
            schema.pointer_mut(path).into_iter().for_each(or_parameter);
        }
        match self {
            Self::Pipeline | Self::Target => allow_file_keys(&mut schema),
            Self::Ops => allow_file_keys(&mut schema["$defs"]["Op"]),
            Self::Pass => {}
        }
        schema
    }
}
