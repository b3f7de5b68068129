//! What one entry of a list of passes may be. Entries are read by hand, so this is mostly schema.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema, schema_for};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::pass::EngineName;
use crate::schema_parts::{Nested, PASS_ENTRY, allow_file_keys, allow_parameter};

/// The options that can't be given as `$name`. Rules and passes are read where they are written, so
/// that errors can point into them.
const READ_IN_PLACE: [&str; 3] = ["rules", "measure", "replan"];

/// Runs some passes again and again, until they change nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[allow(dead_code)]
pub(super) struct Repeat {
    /// The passes. The first must be able to take what the last gives.
    passes: Nested<Vec<PassEntry>>,
    /// The most times that they run. Reaching it gives a warning. The default is 8.
    pub(super) limit: Option<usize>,
}

/// The schema of one entry of a list of passes.
#[derive(Clone, Debug)]
pub(crate) struct PassEntry;

impl JsonSchema for PassEntry {
    fn schema_name() -> Cow<'static, str> {
        PASS_ENTRY.into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let repeat = generator.subschema_for::<Repeat>();
        let options = generator.subschema_for::<AnyOptions>();
        json_schema!({
            "description": "A pass, by name or path. To set its options, make the name the key \
                            of a mapping. Options that include `engine` define a new pass in \
                            place. An entry may also be an `include` or a `repeat`.",
            "anyOf": [
                { "type": "string" },
                {
                    "type": "object",
                    "minProperties": 1,
                    "maxProperties": 1,
                    "properties": {
                        "include": {
                            "description":
                                "A pipeline, by name or path, whose passes and ops to take.",
                            "type": "string",
                        },
                        "repeat": repeat,
                    },
                    "additionalProperties": { "anyOf": [{ "type": "null" }, options] },
                },
            ],
        })
    }
}

/// The schema of the options of any one engine.
pub(crate) struct AnyOptions;

impl JsonSchema for AnyOptions {
    fn schema_name() -> Cow<'static, str> {
        "Options".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        // The enum's own schema is the list of all the engines.
        let names = schema_for!(EngineName).to_value()["enum"].take();
        let engines: Vec<EngineName> = serde_json::from_value(names).unwrap_or_default();
        let choices: Vec<Value> =
            engines.into_iter().map(|engine| options_schema(engine, generator)).collect();
        json_schema!({ "anyOf": choices, "dependentRequired": { "doc": ["engine"] } })
    }
}

/// The schema of one engine's options, with the other keys that a pass's file has.
fn options_schema(engine: EngineName, generator: &mut SchemaGenerator) -> Value {
    let mut schema = engine.options_schema(generator).to_value();
    for (key, option) in schema["properties"].as_object_mut().into_iter().flatten() {
        if !READ_IN_PLACE.contains(&key.as_str()) {
            allow_parameter(option);
        }
    }
    schema["title"] = json!(engine);
    schema["properties"]["engine"] =
        json!({ "description": "The engine that the pass runs.", "const": engine });
    schema["properties"]["doc"] =
        json!({ "description": "What the pass is for.", "type": "string" });
    allow_file_keys(&mut schema);
    schema
}
