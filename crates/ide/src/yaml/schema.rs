//! What the JSON Schemas say of a place in a file.

use std::sync::LazyLock;

use serde_json::Value;
use tuck_config::Kind;
use tuck_ir::YamlKey;

fn schema(kind: Kind) -> &'static Value {
    static SCHEMAS: LazyLock<[(Kind, Value); 4]> = LazyLock::new(|| {
        [Kind::Pipeline, Kind::Pass, Kind::Ops, Kind::Target].map(|kind| (kind, kind.schema()))
    });
    SCHEMAS.iter().find(|entry| entry.0 == kind).map_or(&Value::Null, |entry| &entry.1)
}

/// Every schema that a node might be meant to meet.
#[derive(Clone)]
pub(super) struct Shape {
    root: &'static Value,
    choices: Vec<&'static Value>,
    /// The name of the definition that they come from, such as `Rule`, if there is one.
    pub(super) name: &'static str,
}

impl Shape {
    /// The top of a file.
    pub(super) fn of(kind: Kind) -> Self {
        let root = schema(kind);
        let shape = Self::among(root, vec![root]);
        Self {
            name: if shape.name.is_empty() {
                root["title"].as_str().unwrap_or_default()
            } else {
                shape.name
            },
            ..shape
        }
    }

    /// The options of every engine, in the same kind of file.
    pub(super) fn options(&self) -> Self {
        Self { name: "Options", ..Self::among(self.root, vec![&self.root["$defs"]["Options"]]) }
    }

    fn among(root: &'static Value, mut pending: Vec<&'static Value>) -> Self {
        let mut shape = Self { root, choices: Vec::new(), name: "" };
        pending.reverse();
        while let Some(schema) = pending.pop() {
            shape.choices.extend(schema.is_object().then_some(schema));
            if let Some(name) =
                schema["$ref"].as_str().and_then(|path| path.strip_prefix("#/$defs/"))
            {
                shape.name = if shape.name.is_empty() { name } else { shape.name };
                pending.push(&root["$defs"][name]);
            }
            pending.extend(
                ["anyOf", "oneOf", "allOf"]
                    .iter()
                    .filter_map(|key| schema[key].as_array())
                    .flatten()
                    .rev(),
            );
        }
        shape
    }

    /// The shape of an item, or of a key's value.
    pub(super) fn child(&self, key: &YamlKey) -> Self {
        let child = |schema: &&'static Value| match key {
            YamlKey::Item(_) => schema.get("items"),
            YamlKey::Field(name) | YamlKey::Key(name) => {
                schema["properties"].get(&**name).or(schema.get("additionalProperties"))
            }
        };
        // A list of expressions is one too.
        if self.name == "Expression" {
            return self.clone();
        }
        Self::among(self.root, self.choices.iter().filter_map(child).collect())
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
        for (key, _) in
            self.choices.iter().filter_map(|schema| schema["properties"].as_object()).flatten()
        {
            keys.extend((!keys.contains(&key.as_str())).then_some(key.as_str()));
        }
        keys
    }

    /// The values that can be listed, each with its docs.
    pub(super) fn values(&self) -> Vec<(&'static str, Option<&'static str>)> {
        let mut values = Vec::new();
        for schema in &self.choices {
            let listed = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
            values.extend(
                listed
                    .filter_map(Value::as_str)
                    .map(|value| (value, schema["description"].as_str())),
            );
        }
        if self.name != "Expression" && self.types().contains(&"boolean") {
            values.extend([("true", None), ("false", None)]);
        }
        values
    }

    /// The JSON types that the node may have, apart from null and a parameter.
    pub(super) fn types(&self) -> Vec<&'static str> {
        let mut types = Vec::new();
        for given in self
            .choices
            .iter()
            .filter(|schema| schema.get("pattern").is_none())
            .map(|schema| &schema["type"])
        {
            for name in
                given.as_array().into_iter().flatten().chain([given]).filter_map(Value::as_str)
            {
                types.extend((name != "null" && !types.contains(&name)).then_some(name));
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
        let types = match self.name {
            "Expression" | "Size" => self.name.to_lowercase(),
            _ => self.types().join(" or ").replace("array", "list").replace("object", "mapping"),
        };
        let default = self
            .choices
            .iter()
            .find_map(|schema| schema.get("default"))
            .filter(|it| *it != "" && !it.is_null());
        default.map_or(types.clone(), |default| format!("{types} = {default}"))
    }

    /// The docs of a key of this mapping, unless the schemas don't name it.
    pub(super) fn key_docs(&self, key: &str) -> Option<String> {
        let value = self.keys().contains(&key).then(|| self.child(&YamlKey::Field(key.into())))?;
        Some(format!(
            "```yaml\n{key}: {}\n```\n\n{}",
            value.signature(),
            value.description().unwrap_or_default()
        ))
    }
}

/// What an engine does, and its options.
pub(super) fn engine_docs(engine: &str) -> Option<String> {
    let mut options = Shape::of(Kind::Pass);
    options.narrow(engine);
    Some(format!("{}\n{}", options.description()?, option_list(engine)))
}

/// An engine's options, as a Markdown list.
pub(super) fn option_list(engine: &str) -> String {
    let mut options = Shape::of(Kind::Pass);
    options.narrow(engine);
    let line = |key: &str| {
        let option = options.child(&YamlKey::Field(key.into()));
        format!("\n- `{key}: {}`: {}", option.signature(), option.description().unwrap_or_default())
    };
    options.keys().into_iter().filter(|key| !["engine", "doc"].contains(key)).map(line).collect()
}

/// The options that an engine takes.
pub(crate) fn option_names(engine: &str) -> Vec<&'static str> {
    let mut shape = Shape::of(Kind::Pipeline).options();
    shape.narrow(engine);
    shape.keys().into_iter().filter(|key| !["engine", "doc"].contains(key)).collect()
}
