//! Typed pipelines, passes, ops and targets, read from YAML.
