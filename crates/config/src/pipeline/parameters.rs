//! A pipeline's parameters, and putting their values in place of `$name`.

use std::collections::BTreeMap;

use serde_yaml::{Mapping, Value};
use tuck_ir::{Diagnostic, Name, Site, did_you_mean};

use super::nodes::bad_pipeline;
use crate::yaml::{Document, ReadResult};

/// Each parameter's value, with the site of the file that gives it.
#[derive(Default)]
pub(super) struct Parameters {
    pub(super) values: BTreeMap<Name, Document>,
}

/// The name of the parameter that a node stands for, if the node is `$name`.
pub(super) fn parameter_name(node: &Document) -> Option<&str> {
    node.value.as_str()?.strip_prefix('$')
}

impl Parameters {
    /// The value of the parameter that a node stands for.
    pub(super) fn value_of(&self, node: &Document) -> Option<&Document> {
        self.values.get(parameter_name(node)?)
    }

    /// The node with each string `$name` in it replaced by that parameter's value. It recurses only
    /// as deep as a YAML file may nest.
    pub(super) fn substitute(&self, node: &Document) -> ReadResult<Document> {
        let value = if let Some(items) = node.items() {
            let mut sequence = Vec::new();
            for item in &items {
                sequence.push(self.substitute(item)?.value);
            }
            Value::Sequence(sequence)
        } else if let Some(entries) = node.entries() {
            let mut mapping = Mapping::new();
            for (key, entry) in entries {
                mapping.insert(key.into(), self.substitute(&entry)?.value);
            }
            Value::Mapping(mapping)
        } else if let Some(name) = parameter_name(node) {
            self.values.get(name).ok_or_else(|| self.unknown(name, &node.site))?.value.clone()
        } else {
            node.value.clone()
        };
        Ok(Document { value, site: node.site.clone() })
    }

    fn unknown(&self, name: &str, site: &Site) -> Diagnostic {
        let help = if self.values.is_empty() {
            "declare it under `parameters:`".into()
        } else {
            did_you_mean(name, self.values.keys())
        };
        bad_pipeline(site, format!("there is no parameter called `{name}`"), help)
    }

    /// Each parameter's value as JSON, which is also YAML.
    pub(super) fn to_texts(&self) -> BTreeMap<Name, String> {
        let text = |node: &Document| serde_json::to_string(&node.value).unwrap_or_default();
        self.values.iter().map(|(name, node)| (name.clone(), text(node))).collect()
    }
}
