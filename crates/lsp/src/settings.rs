//! The user's settings, from JSON.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Map, Value};
use tuck_config::Overrides;
use tuck_ide::Settings;
use tuck_ir::{Name, Size, did_you_mean};

use crate::workspace::Workspace;

/// Everywhere that settings come from. Each overrides those before it.
#[derive(Clone, Default)]
pub(crate) struct Choices {
    /// The `initializationOptions`.
    pub(crate) initial: Value,
    /// The editor's configuration.
    pub(crate) configured: Value,
    /// The model that the user picked by the command.
    pub(crate) model: Option<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    pipeline: Option<String>,
    target: Option<String>,
    set: BTreeMap<String, Value>,
    budget: Option<Value>,
    dims: BTreeMap<Name, usize>,
    model: Option<String>,
}

/// The keys of [`Written`].
const KEYS: [&str; 6] = ["pipeline", "target", "set", "budget", "dims", "model"];
/// The keys of the same section that are for the editor itself.
const EDITOR_KEYS: [&str; 2] = ["path", "trace"];

/// The keys that are set. Editors differ on whether they wrap them in the section's name, and on
/// how they say "unset".
fn given(settings: &Value) -> impl Iterator<Item = (String, Value)> {
    let keys = settings.get("tuck").unwrap_or(settings).as_object().into_iter().flatten();
    let is_set = |value: &Value| {
        !(value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty))
    };
    keys.filter(move |(_, value)| is_set(value)).map(|(key, value)| (key.clone(), value.clone()))
}

/// A value as it would be written on the command line.
fn word(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Whether a pipeline or a target is named by its file. No built-in name holds a dot or a slash.
fn is_path(name: &str) -> bool {
    name.contains(['.', '/', '\\'])
}

impl Choices {
    /// These choices with a new configuration. A change to its model undoes the command's.
    pub(crate) fn reconfigured(&self, configured: Value) -> Self {
        let model = |settings| given(settings).find(|(key, _)| key == "model");
        let kept = self.model.clone().filter(|_| model(&self.configured) == model(&configured));
        Self { initial: self.initial.clone(), configured, model: kept }
    }

    /// What to say of each key that means nothing.
    pub(crate) fn doubts(&self) -> BTreeSet<String> {
        let keys = given(&self.initial).chain(given(&self.configured)).map(|(key, _)| key);
        let unknown = keys.filter(|key| !KEYS.contains(&&**key) && !EDITOR_KEYS.contains(&&**key));
        unknown
            .map(|key| format!("there is no setting called `{key}`: {}", did_you_mean(&key, KEYS)))
            .collect()
    }

    pub(crate) fn settings(&self, workspace: &Workspace) -> Result<Settings, String> {
        let merged: Map<_, _> = given(&self.initial).chain(given(&self.configured)).collect();
        let written: Written =
            serde_path_to_error::deserialize(Value::Object(merged)).map_err(|error| {
                format!("the setting `{}` won't do: {}", error.path(), error.inner())
            })?;
        let budget = written.budget.map(|budget| word(&budget).parse::<Size>()).transpose();
        let located =
            |name: String| if is_path(&name) { workspace.resolve(&name).to_string() } else { name };
        Ok(Settings {
            pipeline: written.pipeline.map_or(Settings::default().pipeline, located),
            overrides: Overrides {
                target: written.target.map(located),
                settings: written
                    .set
                    .iter()
                    .map(|(name, value)| (name.clone(), word(value)))
                    .collect(),
                ..Overrides::default()
            },
            budget: budget
                .map_err(|why| format!("the setting `budget` won't do: {why}"))?
                .map(|size| size.0),
            dims: written.dims,
            model: self
                .model
                .clone()
                .or_else(|| written.model.map(|path| workspace.resolve(&path))),
        })
    }
}
