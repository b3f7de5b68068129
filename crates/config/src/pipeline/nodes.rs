//! Small readers of a pipeline's YAML nodes, which all the stages of reading share.

use serde_yaml::Value;
use tuck_ir::{Diagnostic, Help, Site, nearest};

use crate::yaml::{Document, ReadResult};

/// An error in a pipeline.
pub(super) fn bad_pipeline(
    site: &Site,
    message: impl Into<String>,
    help: impl Into<Help>,
) -> Diagnostic {
    Diagnostic::error("bad-pipeline", message).at(site.clone(), "here").help(help)
}

/// The items of the list under `key`. A key that is absent or left empty has none.
pub(super) fn list_under(parent: &Document, key: &str) -> ReadResult<Vec<Document>> {
    let Some(list) = parent.get(key).filter(|list| !list.value.is_null()) else {
        return Ok(Vec::new());
    };
    list.items().ok_or_else(|| {
        bad_pipeline(&list.site, format!("`{key}` must be a list"), "start each entry with `- `")
    })
}

/// The mapping's key that is `engine`, or a misspelling of it.
pub(super) fn engine_key(pass: &Document) -> Option<String> {
    nearest("engine", pass.value.as_mapping()?.keys().filter_map(Value::as_str))
}
