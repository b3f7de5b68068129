//! The folders that the editor has open, and the files of tuck's in them.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Component, PathBuf};
use std::sync::Arc;

use tuck_config::BUILT_IN;
use tuck_ir::Name;

/// The search stops after this many entries, since an editor may be opened on a home folder.
const MAX_ENTRIES: usize = 20_000;
const SKIPPED: [&str; 2] = ["target", "node_modules"];

#[derive(Default)]
pub(crate) struct Workspace {
    pub(crate) roots: Vec<PathBuf>,
    /// The `.tuck` and YAML files, in order.
    pub(crate) sources: Arc<[Name]>,
    /// The `.tuck` and ONNX files, in order.
    pub(crate) models: Vec<Name>,
}

impl Workspace {
    /// Lists the files under the roots, the shallowest first, and those that are open. Links to
    /// folders are skipped.
    pub(crate) fn scan<'a>(&mut self, open: impl Iterator<Item = &'a Name>) {
        let mut found: BTreeSet<Name> =
            open.filter(|path| !path.starts_with(BUILT_IN)).cloned().collect();
        let (mut folders, mut seen) = (VecDeque::from(self.roots.clone()), 0);
        while seen < MAX_ENTRIES
            && let Some(folder) = folders.pop_front()
        {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES) {
                seen += 1;
                if entry
                    .file_name()
                    .to_str()
                    .is_none_or(|name| name.starts_with('.') || SKIPPED.contains(&name))
                {
                    continue;
                }
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push_back(entry.path());
                } else {
                    found.extend(entry.path().to_str().map(Name::from));
                }
            }
        }
        self.sources =
            found.iter().filter(|path| tuck_ide::language(path).is_some()).cloned().collect();
        self.models = found.into_iter().filter(|path| is_model(path)).collect();
    }

    /// Counts a file that has just been opened among the sources.
    pub(crate) fn add(&mut self, path: &Name) {
        if let (Err(at), false) = (self.sources.binary_search(path), path.starts_with(BUILT_IN)) {
            self.sources = [&self.sources[..at], std::slice::from_ref(path), &self.sources[at..]]
                .concat()
                .into();
        }
    }

    /// A path that is relative to the first root, spelt as the editor would spell it.
    pub(crate) fn resolve(&self, path: &str) -> Name {
        let root = self
            .roots
            .first()
            .cloned()
            .or_else(|| std::env::current_dir().ok())
            .unwrap_or_default();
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
        let within =
            self.roots.first().and_then(|root| std::path::Path::new(path).strip_prefix(root).ok());
        within.map_or(path.into(), |rest| rest.to_string_lossy().into())
    }
}

pub(crate) fn is_model(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, end)| {
        end.eq_ignore_ascii_case("tuck") || end.eq_ignore_ascii_case("onnx")
    })
}
