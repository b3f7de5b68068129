//! Snapshot files, in insta's format: a YAML header between two `---` lines, and then the text.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tuck_ir::{Site, check_version};
use tuck_ops::Checked;

use crate::cli::diff::Style;
use crate::support::disk::unreadable;

/// What insta shows as a snapshot's `expression`.
const EXPRESSION: &str = "lowered";
/// How the first line of a program's snapshot starts.
const ARENA: &str = "# arena: ";
/// The first line for a test that is refused, and so has no arena.
pub(super) const REFUSED: &str = "# refused\n";

/// The snapshot file of a test.
pub(crate) fn file_of(test: &str) -> String {
    let name = test.strip_prefix("tests/").and_then(|name| name.strip_suffix(".tuck"));
    format!("snapshots/{}.snap", name.unwrap_or(test))
}

/// The first line of a program's snapshot.
pub(super) fn arena_heading(bytes: usize) -> String {
    format!("{ARENA}{bytes} bytes\n")
}

/// The text without what editors and checkouts change: a BOM, CRLF, and space at the ends of lines.
pub(super) fn tidy(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}').trim_end();
    text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Metadata {
    source: String,
    expression: String,
    /// A format's version would go here: insta keeps this key when it rewrites a header, and drops
    /// any that it doesn't know.
    #[serde(skip_serializing)]
    info: serde_yaml::Value,
}

/// What a snapshot file holds.
pub(crate) struct Snapshot {
    metadata: Metadata,
    pub(crate) text: String,
}

impl Snapshot {
    pub(crate) fn new(test: &str, text: String) -> Self {
        let metadata =
            Metadata { source: test.into(), expression: EXPRESSION.into(), ..Metadata::default() };
        Self { metadata, text }
    }

    /// The snapshot at a path, if there is one.
    pub(crate) fn read(path: &Path) -> Checked<Option<Self>> {
        let bytes = match fs::read(path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(unreadable(path, error)),
        };
        let snapshot = Self::parse(&tidy(&String::from_utf8_lossy(&bytes)));
        if let Some(version) = snapshot.metadata.info.get("version")
            && !snapshot.is_foreign()
        {
            let version = serde_yaml::to_string(version).unwrap_or_default();
            check_version(version.trim(), Site::yaml(&path.to_string_lossy().into()))?;
        }
        Ok(Some(snapshot))
    }

    /// A damaged file is read as far as it goes, so that it can be replaced.
    fn parse(contents: &str) -> Self {
        let parts = contents.strip_prefix("---").and_then(|rest| rest.split_once("\n---\n"));
        let (header, text) = parts.unwrap_or(("", contents));
        let metadata = serde_yaml::from_str(header).unwrap_or_default();
        Self { metadata, text: text.trim_start_matches('\n').into() }
    }

    /// The contents of its file.
    pub(crate) fn contents(&self) -> String {
        let header = serde_yaml::to_string(&self.metadata).unwrap_or_default();
        format!("---\n{header}---\n{}", self.text)
    }

    /// Whether it belongs to some other tool's test that shares the folder.
    pub(crate) fn is_foreign(&self) -> bool {
        // insta's header may lack any key, or be absent, so the first line counts too.
        let has_our_heading = self.arena().is_some() || self.text.starts_with(REFUSED);
        !self.metadata.source.ends_with(".tuck") && !has_our_heading
    }

    fn arena(&self) -> Option<usize> {
        let (bytes, _) = self.text.strip_prefix(ARENA)?.split_once(' ')?;
        bytes.parse().ok()
    }

    /// How the arena changed since `old`, in words.
    pub(crate) fn arena_since(&self, old: Option<&Self>) -> String {
        let Some(new) = self.arena() else { return "it is refused".into() };
        let Some(old) = old.and_then(Self::arena) else {
            return format!("the arena is {new} bytes");
        };
        if new == old {
            return format!("the arena is still {new} bytes");
        }
        let verb = if new < old { "shrinks" } else { "grows" };
        format!("the arena {verb} by {} bytes, from {old} to {new}", old.abs_diff(new))
    }

    /// What changed since `old`, as a diff that is safe for a terminal.
    pub(crate) fn diff_since(&self, old: Option<&Self>, style: Style) -> String {
        style.hunks(old.map_or("", |old| &old.text), &self.text)
    }
}
