//! The names that the system looks up on its way to a file.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// Where a cycle of links is given up, as Linux does.
const MAX_LINKS: usize = 40;

/// The entries of folders that decide what a path names, up to the file or the first that is
/// missing. Each is absolute, and lies in a folder whose path holds no link.
#[derive(Default, PartialEq)]
pub(crate) struct Route(Vec<PathBuf>);

impl Route {
    pub(crate) fn to(file: &Path) -> Self {
        let (mut folder, mut rest) =
            (fs::canonicalize(".").unwrap_or_default(), file.to_path_buf());
        let (mut entries, mut links) = (Vec::new(), 0);
        loop {
            let mut components = rest.components();
            let Some(next) = components.next() else { break };
            let mut after = components.as_path().to_path_buf();
            match next {
                Component::CurDir => {}
                Component::ParentDir => _ = folder.pop(),
                Component::Prefix(_) | Component::RootDir => folder.push(next),
                Component::Normal(name) => {
                    let entry = folder.join(name);
                    entries.push(entry.clone());
                    match fs::read_link(&entry) {
                        Ok(target) if links < MAX_LINKS => {
                            (after, links) = (target.join(after), links + 1)
                        }
                        Err(_) if entry.is_dir() => folder = entry,
                        _ => break,
                    }
                }
            }
            rest = after;
        }
        Self(entries)
    }

    /// Whether a change to this entry may change what is read at the end.
    pub(crate) fn passes(&self, path: &Path) -> bool {
        self.0.iter().any(|entry| entry == path)
    }

    /// The folders that hold the entries.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter_map(|entry| entry.parent())
    }
}
