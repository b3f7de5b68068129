//! YAML text to values, and from any node back to its place in the text.

mod outline;
mod spaces;

pub use outline::{Outline, Word};
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use serde_yaml::Value;
use tuck_ir::{Diagnostic, Name, Site, YamlKey, check_version, did_you_mean};

use crate::Files;

/// A YAML node's value, and the way to it. It holds no position, so comments and layout don't
/// change it.
#[derive(Clone, Debug, Eq)]
pub struct Document {
    pub(crate) value: Value,
    pub(crate) site: Site,
}

impl PartialEq for Document {
    fn eq(&self, other: &Self) -> bool {
        self.site == other.site && is_same(&self.value, &other.value)
    }
}

/// Stricter than `==`, since the order of a mapping's keys and the sign of a zero both have an
/// effect.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Mapping(a), Value::Mapping(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && is_same(a.1, b.1))
        }
        (Value::Sequence(a), Value::Sequence(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        _ => a == b && a.as_f64().map(f64::to_bits) == b.as_f64().map(f64::to_bits),
    }
}

/// A file's value, with its merge keys resolved.
fn parse_value(file: &Name, text: &str) -> Result<Value, Diagnostic> {
    // The outline comes first: it finds duplicate keys, and aliases that would fill the memory.
    Outline::parse(file, text)?;
    let invalid = |error: serde_yaml::Error| {
        let at = error.location().map_or(0, |location| location.index());
        outline::syntax_error(file, at, &error.to_string())
    };
    let mut value: Value =
        serde_yaml::from_str(text.trim_start_matches('\u{feff}')).map_err(invalid)?;
    // One round leaves a merge of a merge unresolved.
    loop {
        let before = value.clone();
        value.apply_merge().map_err(invalid)?;
        if value == before {
            return Ok(value);
        }
    }
}

impl Document {
    /// Parses a file.
    pub fn parse(file: &Name, text: &str) -> Result<Self, Diagnostic> {
        spaces::check(file, text, |text| parse_value(file, text))?;
        let mut value = parse_value(file, text)?;
        // A top-level key that starts with a dot only holds anchors.
        if let Value::Mapping(mapping) = &mut value {
            mapping.retain(|key, _| !key.as_str().is_some_and(|key| key.starts_with('.')));
        }
        let site = Site::yaml(file);
        match &mut value {
            // A list of ops has no keys of its own.
            Value::Sequence(ops) => ops
                .iter_mut()
                .enumerate()
                .try_for_each(|(index, op)| take_version(op, &site.item(index)))?,
            top => take_version(top, &site)?,
        }
        Ok(Self { value, site })
    }

    /// The node at a site.
    pub fn at(files: &dyn Files, site: &Site) -> Result<Self, Diagnostic> {
        let lost = || Diagnostic::bug("a site names no YAML node");
        let Site::Yaml { file, path, .. } = site else { return Err(lost()) };
        let descend = |node: Self, key: &YamlKey| match key {
            YamlKey::Field(name) | YamlKey::Key(name) => node.get(name),
            YamlKey::Item(index) => node.items()?.into_iter().nth(*index),
        };
        path.iter().try_fold(files.document(file)?, descend).ok_or_else(lost)
    }

    /// The node's value. A number that JSON lacks becomes the expression for it.
    pub fn to_json(&self) -> serde_json::Value {
        match (self.items(), self.entries(), self.value.as_f64()) {
            (Some(items), ..) => items.iter().map(Self::to_json).collect(),
            (_, Some(entries), _) => {
                entries.into_iter().map(|(key, node)| (key, node.to_json())).collect()
            }
            (.., Some(number)) if !number.is_finite() => {
                tuck_ir::Scalar::Float(number).to_string().into()
            }
            _ => serde_json::to_value(&self.value).unwrap_or_default(),
        }
    }

    /// The items of a list.
    pub(crate) fn items(&self) -> Option<Vec<Self>> {
        let item = |(index, value): (usize, &Value)| Self {
            value: value.clone(),
            site: self.site.item(index),
        };
        Some(self.value.as_sequence()?.iter().enumerate().map(item).collect())
    }

    /// The value of a key of a mapping.
    pub(crate) fn get(&self, key: &str) -> Option<Self> {
        self.value
            .as_mapping()?
            .get(key)
            .map(|value| Self { value: value.clone(), site: self.site.field(key) })
    }

    /// The keys and values of a mapping. A key that YAML reads as a number is a name here.
    pub(crate) fn entries(&self) -> Option<Vec<(String, Self)>> {
        let entry = |(key, value): (&Value, &Value)| {
            let key = key.as_str().map_or_else(
                || serde_yaml::to_string(key).unwrap_or_default().trim().into(),
                String::from,
            );
            let site = self.site.field(&key);
            (key, Self { value: value.clone(), site })
        };
        Some(self.value.as_mapping()?.iter().map(entry).collect())
    }

    /// Reads the node as a `T`.
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        serde_path_to_error::deserialize(self.value.clone()).map_err(|error| {
            let segments: Vec<_> = error.path().iter().collect();
            let descend = |site: Site, segment: &&Segment| match segment {
                Segment::Seq { index } => site.item(*index),
                Segment::Map { key } | Segment::Enum { variant: key } => site.field(key),
                Segment::Unknown => site,
            };
            let site_of = |segments: &[&Segment]| segments.iter().fold(self.site.clone(), descend);
            let parent = site_of(&segments[..segments.len().saturating_sub(1)]);
            explain(&error.inner().to_string(), site_of(&segments), &parent)
        })
    }
}

/// Checks and removes a mapping's `version`, so that a later format is refused before any of its
/// other keys is.
fn take_version(mapping: &mut Value, site: &Site) -> Result<(), Diagnostic> {
    let Some(version) = mapping.as_mapping_mut().and_then(|keys| keys.shift_remove("version"))
    else {
        return Ok(());
    };
    check_version(serde_yaml::to_string(&version).unwrap_or_default().trim(), site.field("version"))
}

/// The error for a key that a mapping can't have.
pub(crate) fn unknown_key(mapping: &Site, key: &str, known: &[&str]) -> Diagnostic {
    Diagnostic::error("unknown-key", format!("there is no key `{key}` here"))
        .at(mapping.key(key), "unknown key")
        .help(did_you_mean(key, known))
}

/// Puts one of serde's messages, which quote names in backticks, as a cause and a fix.
fn explain(message: &str, site: Site, parent: &Site) -> Diagnostic {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match quoted.split_first() {
        Some((key, known)) if message.starts_with("unknown field") => {
            unknown_key(parent, key, known)
        }
        Some((word, known)) if message.starts_with("unknown variant") => {
            Diagnostic::error("bad-value", format!("`{word}` is not one of the choices here"))
                .at(site, "unknown choice")
                .help(did_you_mean(word, known))
        }
        Some((key, _)) if message.starts_with("missing field") => {
            Diagnostic::error("missing-key", format!("the key `{key}` is missing"))
                .at(site, "in this mapping")
                .help(format!("add `{key}:`"))
        }
        _ => {
            let plain = [
                ("usize", "a whole number"),
                ("u64", "a whole number"),
                ("i64", "an integer"),
                ("unit value", "nothing"),
                ("a Value::Tagged enum", "a name"),
            ];
            let message = plain
                .iter()
                .fold(message.to_string(), |text, (rust, words)| text.replace(rust, words));
            let (found, wanted) =
                message.split_once(", expected ").unwrap_or((&message, "another value"));
            let wanted =
                if wanted.starts_with("struct ") { "a mapping of keys to values" } else { wanted };
            let found =
                found.trim_start_matches("invalid type: ").trim_start_matches("invalid value: ");
            let cause = if message.contains(", expected ") {
                format!("expected {wanted}, found {found}")
            } else {
                found.into()
            };
            Diagnostic::error("bad-value", cause)
                .at(site, "here")
                .help(format!("write {wanted} here"))
        }
    }
}
