//! How one file names another.

use tuck_config::{Files, Folder, Kind};
use tuck_ir::Name;

use crate::context::FileContext;

/// The most files that are followed from one.
pub(super) const MAX_FILES: usize = 256;

/// A file that a scalar names. It need not exist.
#[derive(PartialEq)]
pub(super) struct FileLink {
    pub(super) path: Name,
    /// The folder that the built-in files of its kind lie in.
    pub(super) folder: Folder,
}

/// The kind of the files in a folder.
pub(super) fn kind_in(folder: Folder) -> Kind {
    match folder {
        Folder::Pipelines => Kind::Pipeline,
        Folder::Targets => Kind::Target,
        Folder::Passes => Kind::Pass,
        Folder::Ops => Kind::Ops,
    }
}

/// The path that a built-in name, or a path relative to this file, stands for.
pub(super) fn resolve(context: FileContext<'_>, folder: Folder, word: &str) -> Option<Name> {
    folder.resolve(&context.db.yaml(), word, Some(context.path)).ok()
}

/// The engine of the pass that has a file of its own, with this name or path.
pub(super) fn engine_of_file(context: FileContext<'_>, word: &str) -> Option<String> {
    let path = resolve(context, Folder::Passes, word)?;
    let pass = context.db.yaml().document(&path).ok()?.to_json();
    Some(pass["engine"].as_str()?.trim().into())
}

/// The name by which edits know the pass of a name or a path.
pub(super) fn pass_name(word: &str) -> &str {
    let file = word.rsplit('/').next().unwrap_or(word);
    file.strip_suffix(".yaml").or(file.strip_suffix(".yml")).unwrap_or(file)
}
