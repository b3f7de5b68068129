//! The answers for YAML files.

use crate::Language;

/// The language of pipelines, passes, rules, ops and targets.
pub(crate) struct Yaml;

impl Language for Yaml {}
