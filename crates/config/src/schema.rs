//! JSON Schemas, generated from the types that read each kind of file.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use crate::kind::Kind;
use crate::op::OpFile;
use crate::pipeline::{AnyOptions, PassEntry, PipelineFile};
use crate::schema_parts::{allow_file_keys, allow_parameter};
use crate::target::Target;

/// The keys that may be given as `$name`, besides the options of engines.
const PARAMETRISED: [&str; 3] =
    ["/properties/keep", "/properties/rounding", "/$defs/Repeat/properties/limit"];

impl Kind {
    /// The JSON Schema of this kind of file.
    pub fn schema(self) -> Value {
        let mut generator = SchemaSettings::draft2020_12().into_generator();
        let root = self.root_schema(&mut generator);
        let mut schema =
            json_schema!({ "$schema": generator.settings().meta_schema, "title": self.title() });
        schema.ensure_object().extend(root.as_object().cloned().unwrap_or_default());
        schema.insert("$defs".into(), generator.take_definitions(true).into());
        RecursiveTransform(tidy).transform(&mut schema);

        let mut schema = schema.to_value();
        for path in PARAMETRISED {
            if let Some(key) = schema.pointer_mut(path) {
                allow_parameter(key);
            }
        }
        match self {
            Self::Pipeline | Self::Target => allow_file_keys(&mut schema),
            Self::Ops => allow_file_keys(&mut schema["$defs"][&*OpFile::schema_name()]),
            // Each engine's options allow them already.
            Self::Pass => {}
        }
        schema
    }

    fn title(self) -> &'static str {
        match self {
            Self::Pipeline => "Pipeline",
            Self::Target => "Target",
            Self::Pass => "Pass",
            Self::Ops => "Ops",
        }
    }

    fn root_schema(self, generator: &mut SchemaGenerator) -> Schema {
        match self {
            Self::Pipeline => PipelineFile::json_schema(generator),
            Self::Target => Target::json_schema(generator),
            Self::Pass => {
                let options = generator.subschema_for::<AnyOptions>();
                // Options refer to this definition only by its name, so it must be asked for.
                generator.subschema_for::<PassEntry>();
                json_schema!({
                    "description": "A pass: an engine, and that engine's options.",
                    "type": "object",
                    "required": ["engine"],
                    "allOf": [options],
                })
            }
            Self::Ops => {
                let one = generator.subschema_for::<OpFile>();
                let list = generator.subschema_for::<Vec<OpFile>>();
                json_schema!({ "description": "One op, or a list of them.", "anyOf": [one, list] })
            }
        }
    }
}

/// Removes what comes from the Rust source and means nothing in a YAML file.
fn tidy(schema: &mut Schema) {
    let Some(keys) = schema.as_object_mut() else { return };
    keys.retain(|key, _| key != "format" && key != "writeOnly");
    if let Some(Value::String(description)) = keys.get_mut("description") {
        *description = join_lines(description);
    }
}

/// Puts each paragraph of a doc comment on one line.
fn join_lines(comment: &str) -> String {
    let join = |paragraph: &str| paragraph.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    comment.split("\n\n").map(join).collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const KINDS: [Kind; 4] = [Kind::Pipeline, Kind::Pass, Kind::Ops, Kind::Target];

    /// Every string under this key, at any depth.
    fn strings_under<'a>(key: &str, schema: &'a Value) -> Vec<&'a str> {
        let children: Vec<&Value> = match schema {
            Value::Object(keys) => keys.values().collect(),
            Value::Array(items) => items.iter().collect(),
            _ => Vec::new(),
        };
        let nested = children.into_iter().flat_map(|child| strings_under(key, child));
        schema[key].as_str().into_iter().chain(nested).collect()
    }

    #[test]
    fn no_description_breaks_a_line_within_a_paragraph() {
        for schema in KINDS.map(Kind::schema) {
            for description in strings_under("description", &schema) {
                assert!(!description.replace("\n\n", "").contains('\n'), "{description}");
            }
        }
    }

    #[test]
    fn every_reference_has_a_definition() {
        for schema in KINDS.map(Kind::schema) {
            for reference in strings_under("$ref", &schema) {
                assert!(schema.pointer(&reference[1..]).is_some(), "{reference}");
            }
        }
    }
}
