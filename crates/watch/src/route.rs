//! The names that the system looks up on its way to a file.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// Where a cycle of links is given up, as Linux does.
const MAX_LINKS: usize = 40;

/// The entries of folders that decide what a path names, up to the file or the first that is
/// missing. Each is absolute, and lies in a folder whose path holds no link.
#[derive(Default, PartialEq)]
pub(crate) struct FileRoute {
    entries: Vec<PathBuf>,
}

impl FileRoute {
    /// Resolves a path one component at a time, as the system does.
    pub(crate) fn to(file: &Path) -> Self {
        let mut entries = Vec::new();
        let mut links = 0;
        let mut folder = fs::canonicalize(".").unwrap_or_default();
        let mut unresolved = file.to_path_buf();
        loop {
            let mut components = unresolved.components();
            let Some(next) = components.next() else { break };
            let mut rest = components.as_path().to_path_buf();
            match next {
                Component::CurDir => {}
                // `folder` holds no link, so its parent is found by dropping its last name.
                Component::ParentDir => _ = folder.pop(),
                Component::Prefix(_) | Component::RootDir => folder.push(next),
                Component::Normal(name) => {
                    let entry = folder.join(name);
                    entries.push(entry.clone());
                    match fs::read_link(&entry) {
                        Ok(target) if links < MAX_LINKS => {
                            rest = target.join(rest);
                            links += 1;
                        }
                        Err(_) if entry.is_dir() => folder = entry,
                        // This is the file, a name that is missing, or one link too many.
                        _ => break,
                    }
                }
            }
            unresolved = rest;
        }
        Self { entries }
    }

    /// Whether a change to this entry may change what is read at the end.
    pub(crate) fn passes(&self, path: &Path) -> bool {
        self.entries.iter().any(|entry| entry == path)
    }

    /// The folders that hold the entries.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &Path> {
        self.entries.iter().filter_map(|entry| entry.parent())
    }
}
