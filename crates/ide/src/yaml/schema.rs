//! What the JSON Schemas say of a place in a file.

use std::sync::LazyLock;

use serde_json::Value;
use tuck_config::{Kind, SchemaType};
use tuck_ir::YamlKey;

/// The keys that every pass has, beside its engine's options.
pub(super) const COMMON_PASS_KEYS: [&str; 2] = ["engine", "doc"];

fn root_schema(kind: Kind) -> &'static Value {
    static PIPELINE: LazyLock<Value> = LazyLock::new(|| Kind::Pipeline.schema());
    static PASS: LazyLock<Value> = LazyLock::new(|| Kind::Pass.schema());
    static OPS: LazyLock<Value> = LazyLock::new(|| Kind::Ops.schema());
    static TARGET: LazyLock<Value> = LazyLock::new(|| Kind::Target.schema());
    match kind {
        Kind::Pipeline => &PIPELINE,
        Kind::Pass => &PASS,
        Kind::Ops => &OPS,
        Kind::Target => &TARGET,
    }
}

/// One of the values that a schema lists.
pub(super) struct ListedValue {
    pub(super) text: &'static str,
    pub(super) docs: Option<&'static str>,
}

/// Every schema that a node might be meant to meet.
#[derive(Clone)]
pub(super) struct NodeSchema {
    root: &'static Value,
    choices: Vec<&'static Value>,
    /// The definition that they come from, if it is one that the editor knows.
    pub(super) ty: Option<SchemaType>,
}

impl NodeSchema {
    /// The top of a file.
    pub(super) fn of(kind: Kind) -> Self {
        let root = root_schema(kind);
        let mut node = Self::among(root, vec![root]);
        node.ty = node.ty.or_else(|| SchemaType::named(root["title"].as_str()?));
        node
    }

    pub(super) fn is(&self, ty: SchemaType) -> bool {
        self.ty == Some(ty)
    }

    /// The options of every engine, in the same kind of file.
    pub(super) fn options(&self) -> Self {
        let options = &self.root["$defs"][&*SchemaType::Options.name()];
        Self { ty: Some(SchemaType::Options), ..Self::among(self.root, vec![options]) }
    }

    /// Some schemas, with every reference and alternative within them written out.
    fn among(root: &'static Value, mut pending: Vec<&'static Value>) -> Self {
        let mut choices = Vec::new();
        let mut outermost_name = None;
        // This is a stack, so lists go on it reversed to come off in order.
        pending.reverse();
        while let Some(schema) = pending.pop() {
            if schema.is_object() {
                choices.push(schema);
            }
            if let Some(name) = schema["$ref"].as_str().and_then(|it| it.strip_prefix("#/$defs/")) {
                outermost_name.get_or_insert(name);
                pending.push(&root["$defs"][name]);
            }
            let lists = ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array());
            pending.extend(lists.flatten().rev());
        }
        Self { root, choices, ty: outermost_name.and_then(SchemaType::named) }
    }

    /// The schema of an item, or of a key's value.
    pub(super) fn child(&self, key: &YamlKey) -> Self {
        // A list of expressions is one too.
        if self.is(SchemaType::Expression) {
            return self.clone();
        }
        let child = |schema: &&'static Value| match key {
            YamlKey::Item(_) => schema.get("items"),
            YamlKey::Field(name) | YamlKey::Key(name) => {
                schema["properties"].get(&**name).or(schema.get("additionalProperties"))
            }
        };
        Self::among(self.root, self.choices.iter().filter_map(child).collect())
    }

    /// The schema of the value under a key.
    pub(super) fn field(&self, key: &str) -> Self {
        self.child(&YamlKey::Field(key.into()))
    }

    /// Keeps the options of just one engine.
    pub(super) fn narrow(&mut self, engine: &str) {
        self.choices.retain(|schema| schema["properties"]["engine"]["const"] == engine);
    }

    /// Whether these are the options of just one engine.
    pub(super) fn is_narrowed(&self) -> bool {
        self.choices.len() == 1
    }

    /// The keys that the schemas name, each once.
    pub(super) fn keys(&self) -> Vec<&'static str> {
        let mut keys = Vec::new();
        let mappings = self.choices.iter().filter_map(|schema| schema["properties"].as_object());
        for key in mappings.flat_map(|properties| properties.keys()) {
            if !keys.contains(&key.as_str()) {
                keys.push(key.as_str());
            }
        }
        keys
    }

    /// The values that can be listed.
    pub(super) fn values(&self) -> Vec<ListedValue> {
        let mut values = Vec::new();
        for &schema in &self.choices {
            let docs = schema["description"].as_str();
            let listed = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
            values.extend(listed.filter_map(Value::as_str).map(|text| ListedValue { text, docs }));
        }
        // An expression may be any scalar, but is seldom just `true`.
        if !self.is(SchemaType::Expression) && self.types().contains(&"boolean") {
            values.extend(["true", "false"].map(|text| ListedValue { text, docs: None }));
        }
        values
    }

    /// The JSON types that the node may have, apart from null and a parameter.
    fn types(&self) -> Vec<&'static str> {
        let mut types = Vec::new();
        for &schema in &self.choices {
            // A pattern marks the string that stands for a parameter.
            if schema.get("pattern").is_some() {
                continue;
            }
            let given = &schema["type"];
            let names = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
            for name in names.iter().filter_map(Value::as_str) {
                if name != "null" && !types.contains(&name) {
                    types.push(name);
                }
            }
        }
        types
    }

    /// Whether `$name` may stand here.
    pub(super) fn takes_parameter(&self) -> bool {
        self.choices.iter().any(|schema| schema["pattern"] == "^\\$")
    }

    pub(super) fn description(&self) -> Option<&'static str> {
        self.choices.iter().find_map(|schema| schema["description"].as_str())
    }

    /// The node's type and default, as in `integer = 16`.
    pub(super) fn signature(&self) -> String {
        let types = match self.ty {
            Some(ty @ (SchemaType::Expression | SchemaType::Size)) => ty.name().to_lowercase(),
            _ => self.types().join(" or ").replace("array", "list").replace("object", "mapping"),
        };
        match self.choices.iter().find_map(|schema| schema.get("default")) {
            Some(default) if default != "" && !default.is_null() => format!("{types} = {default}"),
            _ => types,
        }
    }

    /// The docs of a key of this mapping, unless the schemas don't name it.
    pub(super) fn key_docs(&self, key: &str) -> Option<String> {
        if !self.keys().contains(&key) {
            return None;
        }
        let value = self.field(key);
        let description = value.description().unwrap_or_default();
        Some(format!("```yaml\n{key}: {}\n```\n\n{description}", value.signature()))
    }

    /// The keys of a pass that are its engine's options.
    fn option_keys(&self) -> Vec<&'static str> {
        let mut keys = self.keys();
        keys.retain(|key| !COMMON_PASS_KEYS.contains(key));
        keys
    }
}

/// The schema of a pass file that runs this engine.
fn pass_schema(engine: &str) -> NodeSchema {
    let mut pass = NodeSchema::of(Kind::Pass);
    pass.narrow(engine);
    pass
}

/// What an engine does, and its options.
pub(super) fn engine_docs(engine: &str) -> Option<String> {
    Some(format!("{}\n{}", pass_schema(engine).description()?, option_list(engine)))
}

/// An engine's options, as a Markdown list.
pub(super) fn option_list(engine: &str) -> String {
    let pass = pass_schema(engine);
    let mut list = String::new();
    for key in pass.option_keys() {
        let option = pass.field(key);
        let description = option.description().unwrap_or_default();
        list += &format!("\n- `{key}: {}`: {description}", option.signature());
    }
    list
}

/// The options that an engine takes.
pub(crate) fn option_names(engine: &str) -> Vec<&'static str> {
    let mut options = NodeSchema::of(Kind::Pipeline).options();
    options.narrow(engine);
    options.option_keys()
}
