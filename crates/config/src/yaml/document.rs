//! The values of a YAML file, each of which knows its path from the root.

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use serde_yaml::Value;
use tuck_ir::{Diagnostic, Name, Scalar, Site, check_version};

use super::errors::{explain_serde_error, syntax_error};
use super::outline::Outline;
use super::spaces;
use crate::files::BUILT_IN;

/// The result of reading YAML.
pub(crate) type ReadResult<T> = Result<T, Diagnostic>;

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
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| is_same(a, b))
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
    // The embedded files have neither, and every command would pay for the search.
    if !file.starts_with(BUILT_IN) {
        Outline::parse(file, text)?;
    }
    let invalid = |error: serde_yaml::Error| {
        let at = error.location().map_or(0, |location| location.index());
        syntax_error(file, at, &error.to_string())
    };
    let mut value: Value =
        serde_yaml::from_str(text.trim_start_matches('\u{feff}')).map_err(invalid)?;
    // Few files have a merge key, and looking for one in the value copies all of it.
    if !text.contains("<<") {
        return Ok(value);
    }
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
            Value::Sequence(ops) => {
                for (index, op) in ops.iter_mut().enumerate() {
                    take_version(op, &site.item(index))?;
                }
            }
            top => take_version(top, &site)?,
        }
        Ok(Self { value, site })
    }

    /// The same value, as if it were the whole of its file.
    pub fn moved_to_top(mut self) -> Self {
        if let Site::Yaml { path, .. } = &mut self.site {
            path.clear();
        }
        self
    }

    /// The node's value. A number that JSON lacks becomes the expression for it.
    pub fn to_json(&self) -> serde_json::Value {
        if let Some(items) = self.items() {
            return items.iter().map(Self::to_json).collect();
        }
        if let Some(entries) = self.entries() {
            return entries.into_iter().map(|(key, node)| (key, node.to_json())).collect();
        }
        match self.value.as_f64() {
            Some(number) if !number.is_finite() => Scalar::Float(number).to_string().into(),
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
        let value = self.value.as_mapping()?.get(key)?;
        Some(Self { value: value.clone(), site: self.site.field(key) })
    }

    /// The keys and values of a mapping. A key that YAML reads as a number is a name here.
    pub(crate) fn entries(&self) -> Option<Vec<(String, Self)>> {
        let entry = |(key, value): (&Value, &Value)| {
            let key = match key.as_str() {
                Some(text) => text.to_string(),
                None => as_yaml(key),
            };
            let site = self.site.field(&key);
            (key, Self { value: value.clone(), site })
        };
        Some(self.value.as_mapping()?.iter().map(entry).collect())
    }

    /// Reads the node as a `T`.
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        serde_path_to_error::deserialize(&self.value).map_err(|error| {
            let mut site = self.site.clone();
            let mut parent = site.clone();
            for segment in error.path() {
                parent = site.clone();
                match segment {
                    Segment::Seq { index } => site = site.item(*index),
                    Segment::Map { key } | Segment::Enum { variant: key } => site = site.field(key),
                    Segment::Unknown => {}
                }
            }
            explain_serde_error(&error.inner().to_string(), site, &parent)
        })
    }
}

/// Reads each of the `entries` that serde found under `key` of the mapping at `site`. `read` also
/// gets the entry's own site.
pub(crate) fn read_each<E, T>(
    entries: &[E],
    site: &Site,
    key: &str,
    read: impl Fn(&E, Site) -> ReadResult<T>,
) -> ReadResult<Vec<T>> {
    let list = site.field(key);
    entries.iter().enumerate().map(|(index, entry)| read(entry, list.item(index))).collect()
}

fn as_yaml(value: &Value) -> String {
    serde_yaml::to_string(value).unwrap_or_default().trim().into()
}

/// Checks and removes a mapping's `version`, so that a later format is refused before any of its
/// other keys is.
fn take_version(mapping: &mut Value, site: &Site) -> Result<(), Diagnostic> {
    let Some(version) = mapping.as_mapping_mut().and_then(|keys| keys.shift_remove("version"))
    else {
        return Ok(());
    };
    check_version(&as_yaml(&version), site.field("version"))
}
