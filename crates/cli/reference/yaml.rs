//! The page of YAML keys, from the JSON Schema of a pipeline.
//!
//! A pipeline can hold every other kind of file in place, so its schema defines them all.

use std::iter::once;

use serde_json::Value as Json;
use tuck_config::{Kind, SchemaType};

use super::markdown::table;

const INTRODUCTION: &str = "# YAML keys\n\nA file holds a [pipeline](#pipeline), a pass (an \
    `engine` with its [options](#options)), one [op](#op) or a list of them, or a \
    [target](#target). A top-level key that starts with a dot only holds anchors. `$name` may \
    stand for an option's value, and is that parameter of the pipeline.\n";

pub(super) fn page() -> String {
    let schema = Kind::Pipeline.schema();
    let mut text = INTRODUCTION.to_string();
    text += &type_section("## Pipeline", &schema);
    for (name, definition) in entries(&schema["$defs"]) {
        if *name == SchemaType::Options.name() {
            text += &engines_section();
        } else {
            text += &type_section(&format!("## {name}"), definition);
        }
    }
    text
}

/// The schema of each engine's options, whose title is the engine's name.
pub(crate) fn engine_schemas() -> Vec<Json> {
    let options = &Kind::Pass.schema()["$defs"][&*SchemaType::Options.name()];
    items(&options["anyOf"]).cloned().collect()
}

/// What a schema says that its value is for.
pub(crate) fn description(schema: &Json) -> String {
    schema["description"].as_str().unwrap_or_default().into()
}

/// Each key that a schema allows, with the schema of its value.
pub(crate) fn properties(schema: &Json) -> impl Iterator<Item = (&String, &Json)> {
    entries(&schema["properties"])
}

fn engines_section() -> String {
    let mut text = "\n## Options\n\nEach engine has its own.\n".to_string();
    for engine in engine_schemas() {
        let name = engine["title"].as_str().unwrap_or_default();
        text += &type_section(&format!("### Engine `{name}`"), &engine);
    }
    text
}

/// A section with a table of a mapping's keys, or of an enumeration's words.
fn type_section(heading: &str, schema: &Json) -> String {
    let mut summary = description(schema);
    if summary.is_empty() {
        summary = value_type(schema);
    }
    let mut keys = Vec::new();
    for alternative in once(schema).chain(items(&schema["anyOf"])) {
        for (key, value) in properties(alternative) {
            let is_required = items(&schema["required"]).any(|required| required == key);
            let default = if is_required { "required".into() } else { default_of(value) };
            keys.push([format!("`{key}`"), value_type(value), default, description(value)]);
        }
    }
    let words: Vec<_> =
        items(&schema["oneOf"]).map(|word| [value_type(word), description(word)]).collect();

    let mut text = format!("\n{heading}\n\n{summary}\n");
    text += &table(["Key", "Type", "Default", "Meaning"], &keys);
    text += &table(["Value", "Meaning"], &words);
    text
}

/// A schema's default, unless that is empty.
fn default_of(schema: &Json) -> String {
    match schema["default"].to_string().as_str() {
        "null" | "\"\"" | "[]" | "{}" => String::new(),
        default => format!("`{}`", default.replace('"', "")),
    }
}

/// What a schema takes, in words.
fn value_type(schema: &Json) -> String {
    if let Some((_, name)) = schema["$ref"].as_str().and_then(|path| path.rsplit_once('/')) {
        return format!("[{name}](#{})", name.to_lowercase());
    }
    if let Some(word) = schema["const"].as_str() {
        return format!("`{word}`");
    }
    // `type` holds one name, or a list of them.
    let names = once(&schema["type"]).chain(items(&schema["type"])).filter_map(Json::as_str);
    let mut choices: Vec<String> = names.map(|name| json_type(name, schema)).collect();
    choices.extend(items(&schema["anyOf"]).map(value_type));
    choices.retain(|choice| !choice.is_empty());
    choices.join(" or ")
}

/// One of JSON's types, as `schema` uses it, in YAML's words.
fn json_type(name: &str, schema: &Json) -> String {
    let container = |noun: &str, element: &Json| {
        if element.is_object() { format!("{noun} of {}", value_type(element)) } else { noun.into() }
    };
    match name {
        "array" => container("list", &schema["items"]),
        "object" => container("mapping", &schema["additionalProperties"]),
        // It goes without saying that a value may be absent, or be a `$parameter`.
        "null" => String::new(),
        "string" if schema["pattern"].is_string() => String::new(),
        _ => name.to_string(),
    }
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

fn entries(mapping: &Json) -> impl Iterator<Item = (&String, &Json)> {
    mapping.as_object().into_iter().flatten()
}
