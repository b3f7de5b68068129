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
pub(crate) struct SettingLayers {
    /// The `initializationOptions`.
    pub(crate) initial: Value,
    /// The editor's configuration.
    pub(crate) configured: Value,
    /// The model that the user picked by the command.
    pub(crate) model: Option<Name>,
}

/// The settings as the user writes them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenSettings {
    pipeline: Option<String>,
    target: Option<String>,
    set: BTreeMap<String, Value>,
    budget: Option<Value>,
    dims: BTreeMap<Name, usize>,
    model: Option<String>,
}

/// The keys of [`WrittenSettings`].
const KEYS: [&str; 6] = ["pipeline", "target", "set", "budget", "dims", "model"];
/// The keys of the same section that are for the editor itself.
const EDITOR_KEYS: [&str; 2] = ["path", "trace"];

/// The keys that are set. Editors differ on whether they wrap them in the section's name, and on
/// how they say "unset".
fn given(settings: &Value) -> Map<String, Value> {
    let section = settings.get("tuck").unwrap_or(settings);
    let mut keys = section.as_object().cloned().unwrap_or_default();
    keys.retain(|_, value| !is_unset(value));
    keys
}

fn is_unset(value: &Value) -> bool {
    // Lua has one empty table for lists and mappings, and sends it as a list.
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

/// A value as it would be written on the command line.
fn word(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Whether a pipeline or a target is named by its file. No built-in name holds a dot or a slash.
fn is_path(name: &str) -> bool {
    name.contains(['.', '/', '\\'])
}

impl SettingLayers {
    /// These layers with a new configuration. A change to its model undoes the command's.
    pub(crate) fn reconfigured(&self, configured: Value) -> Self {
        let is_same_model = given(&self.configured).get("model") == given(&configured).get("model");
        let model = if is_same_model { self.model.clone() } else { None };
        Self { initial: self.initial.clone(), configured, model }
    }

    fn merged(&self) -> Map<String, Value> {
        let mut merged = given(&self.initial);
        merged.extend(given(&self.configured));
        merged
    }

    /// What to say of each key that means nothing.
    pub(crate) fn warnings(&self) -> BTreeSet<String> {
        let mut warnings = BTreeSet::new();
        for key in self.merged().keys().map(String::as_str) {
            if !KEYS.contains(&key) && !EDITOR_KEYS.contains(&key) {
                let help = did_you_mean(key, KEYS);
                warnings.insert(format!("there is no setting called `{key}`: {help}"));
            }
        }
        warnings
    }

    /// The settings that these come to, or what is wrong with them.
    pub(crate) fn settings(&self, workspace: &Workspace) -> Result<Settings, String> {
        let written: WrittenSettings =
            serde_path_to_error::deserialize(Value::Object(self.merged())).map_err(|error| {
                format!("the setting `{}` won't do: {}", error.path(), error.inner())
            })?;

        let budget = written.budget.map(|budget| word(&budget).parse::<Size>()).transpose();
        let budget = budget.map_err(|why| format!("the setting `budget` won't do: {why}"))?;

        let located =
            |name: String| if is_path(&name) { workspace.resolve(&name).to_string() } else { name };
        let options = written.set.iter().map(|(name, value)| (name.clone(), word(value)));
        let overrides = Overrides {
            target: written.target.map(located),
            settings: options.collect(),
            ..Overrides::default()
        };
        let written_model = written.model.map(|path| workspace.resolve(&path));
        Ok(Settings {
            pipeline: written.pipeline.map_or(Settings::default().pipeline, located),
            overrides,
            budget: budget.map(|Size(bytes)| bytes),
            dims: written.dims,
            model: self.model.clone().or(written_model),
        })
    }
}
