//! The folders that the editor has open, and the files of tuck's in them.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use tuck_config::BUILT_IN;
use tuck_driver::is_model;
use tuck_ir::Name;

/// The search stops after this many entries, since an editor may be opened on a home folder.
const MAX_ENTRIES: usize = 20_000;
/// Folders of build products, which hold many entries and no sources.
const SKIPPED: [&str; 2] = ["target", "node_modules"];

#[derive(Default)]
pub(crate) struct Workspace {
    pub(crate) roots: Vec<PathBuf>,
    /// The `.tuck` and YAML files, in order.
    pub(crate) sources: Arc<[Name]>,
    /// The programs and models, in order.
    pub(crate) models: Vec<Name>,
}

impl Workspace {
    /// Lists the files under the roots, and those that are `open`.
    pub(crate) fn scan<'a>(&mut self, open: impl Iterator<Item = &'a Name>) {
        let mut found = files_under(&self.roots);
        found.extend(open.filter(|path| !path.starts_with(BUILT_IN)).cloned());
        self.sources =
            found.iter().filter(|path| tuck_ide::language(path).is_some()).cloned().collect();
        self.models = found.into_iter().filter(|path| is_model(path)).collect();
    }

    /// Counts a file that has just been opened among the sources.
    pub(crate) fn add(&mut self, path: &Name) {
        if !path.starts_with(BUILT_IN)
            && let Err(position) = self.sources.binary_search(path)
        {
            // The worker may hold the old list, so this makes a new one.
            let mut sources = self.sources.to_vec();
            sources.insert(position, path.clone());
            self.sources = sources.into();
        }
    }

    /// A path that is relative to the first root, spelt as the editor would spell it.
    pub(crate) fn resolve(&self, path: &str) -> Name {
        let root = match self.roots.first() {
            Some(root) => root.clone(),
            None => std::env::current_dir().unwrap_or_default(),
        };
        // Following links would give a path by which the editor doesn't know the file.
        let mut resolved = PathBuf::new();
        for component in root.join(path).components() {
            match component {
                Component::ParentDir => _ = resolved.pop(),
                _ => resolved.push(component),
            }
        }
        resolved.to_string_lossy().into()
    }

    /// The shortest path that [`Self::resolve`] takes to this one.
    pub(crate) fn relative(&self, path: &str) -> String {
        let within = self.roots.first().and_then(|root| Path::new(path).strip_prefix(root).ok());
        within.map_or(path.into(), |rest| rest.to_string_lossy().into())
    }
}

/// The search is breadth first, so that its limit costs only the deepest files. It skips hidden
/// entries, and follows no link to a folder.
fn files_under(roots: &[PathBuf]) -> BTreeSet<Name> {
    let mut files = BTreeSet::new();
    let mut folders: VecDeque<PathBuf> = roots.iter().cloned().collect();
    let mut entries_seen = 0;
    while entries_seen < MAX_ENTRIES
        && let Some(folder) = folders.pop_front()
    {
        let Ok(entries) = fs::read_dir(folder) else { continue };
        for entry in entries.flatten().take(MAX_ENTRIES) {
            entries_seen += 1;
            let Ok(name) = entry.file_name().into_string() else { continue };
            if name.starts_with('.') || SKIPPED.contains(&name.as_str()) {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push_back(entry.path());
            } else {
                files.extend(entry.path().to_str().map(Name::from));
            }
        }
    }
    files
}
