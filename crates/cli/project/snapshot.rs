//! Snapshot files, in insta's format: a YAML header between two `---` lines, and then the text.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};
use similar::TextDiff;
use tuck_ir::{Site, check_version};
use tuck_ops::Checked;

use crate::disk::unreadable;
use crate::terminal::escaped;

/// What insta shows as a snapshot's `expression`.
const EXPRESSION: &str = "lowered";
const ARENA: &str = "# arena: ";
const REFUSED: &str = "# refused\n";

/// The snapshot file of a test.
pub(crate) fn file_of(test: &str) -> String {
    let name = test.strip_prefix("tests/").and_then(|name| name.strip_suffix(".tuck"));
    format!("snapshots/{}.snap", name.unwrap_or(test))
}

/// The first line of a snapshot. A program that is refused has no arena.
pub(super) fn heading(arena: Option<usize>) -> String {
    arena.map_or(REFUSED.into(), |bytes| format!("{ARENA}{bytes} bytes\n"))
}

/// The text without what editors and checkouts change: a BOM, CRLF, and space at the ends of lines.
pub(super) fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}')
        .trim_end()
        .lines()
        .flat_map(|line| [line.trim_end(), "\n"])
        .collect()
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Metadata {
    source: String,
    expression: String,
    /// insta keeps this when it rewrites a header, and drops any key that it doesn't know.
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
        Self {
            metadata: Metadata {
                source: test.into(),
                expression: EXPRESSION.into(),
                ..Metadata::default()
            },
            text,
        }
    }

    /// The snapshot at a path, if there is one. A damaged one is read as far as it goes, so that it
    /// can be replaced.
    pub(crate) fn read(path: &Path) -> Checked<Option<Self>> {
        let file = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => {
                tidy(&String::from_utf8_lossy(&bytes.map_err(|error| unreadable(path, error))?))
            }
        };
        let (yaml, text) = file
            .strip_prefix("---")
            .and_then(|rest| rest.split_once("\n---\n"))
            .unwrap_or(("", &file));
        let metadata = serde_yaml::from_str(yaml).unwrap_or_default();
        let snapshot = Self { metadata, text: text.trim_start_matches('\n').into() };
        if let Some(version) =
            snapshot.metadata.info.get("version").filter(|_| !snapshot.is_foreign())
        {
            let site = Site::yaml(&path.to_string_lossy().into());
            check_version(serde_yaml::to_string(version).unwrap_or_default().trim(), site)?;
        }
        Ok(Some(snapshot))
    }

    /// The contents of its file.
    pub(crate) fn contents(&self) -> String {
        format!(
            "---\n{}---\n{}",
            serde_yaml::to_string(&self.metadata).unwrap_or_default(),
            self.text
        )
    }

    /// Whether it belongs to some other test that shares the folder. insta's header may lack any
    /// key, or be absent.
    pub(crate) fn is_foreign(&self) -> bool {
        !self.metadata.source.ends_with(".tuck")
            && self.arena().is_none()
            && !self.text.starts_with(REFUSED)
    }

    fn arena(&self) -> Option<usize> {
        self.text.strip_prefix(ARENA)?.split_once(' ')?.0.parse().ok()
    }

    /// How the arena changed since `old`, in words.
    pub(crate) fn arena_since(&self, old: Option<&Self>) -> String {
        match (old.and_then(Self::arena), self.arena()) {
            (_, None) => "it is refused".into(),
            (None, Some(new)) => format!("the arena is {new} bytes"),
            (Some(old), Some(new)) if old == new => format!("the arena is still {new} bytes"),
            (Some(old), Some(new)) => {
                let verb = if new < old { "shrinks" } else { "grows" };
                format!("the arena {verb} by {} bytes, from {old} to {new}", old.abs_diff(new))
            }
        }
    }

    /// The lines that changed since `old`, as a unified diff that is safe for a terminal.
    pub(crate) fn diff_since(&self, old: Option<&Self>, colour: bool) -> String {
        let diff =
            TextDiff::from_lines(old.map_or("", |old| old.text.as_str()), self.text.as_str());
        let paint = |line: &str| match line.chars().next() {
            Some('-') if colour => format!("\x1b[31m{line}\x1b[0m\n"),
            Some('+') if colour => format!("\x1b[32m{line}\x1b[0m\n"),
            _ => format!("{}\n", line.trim_end()),
        };
        escaped(&diff.unified_diff().to_string()).lines().map(paint).collect()
    }
}
