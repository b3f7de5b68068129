//! Finding the files that a pipeline names.

use std::path::{Component, Path, PathBuf};

use tuck_ir::{Diagnostic, Help, Name, Site, YamlKey, did_you_mean};

use crate::yaml::Document;

/// What the paths of the embedded files start with.
pub const BUILT_IN: &str = "<built-in>/";

/// Where YAML files come from, and the C files that they name.
pub trait Files {
    /// The parsed file at a path.
    fn document(&self, path: &Name) -> Result<Document, Diagnostic>;

    /// The text of the file at a path.
    fn text(&self, path: &Name) -> Result<String, Diagnostic>;

    /// The paths of all the embedded files, in order.
    fn built_in(&self) -> Vec<Name>;

    /// The engines that a pass may name besides the built-in ones.
    fn engines(&self) -> Vec<Name> {
        Vec::new()
    }
}

impl Document {
    /// The node at a site.
    pub fn at(files: &dyn Files, site: &Site) -> Result<Self, Diagnostic> {
        let lost = || Diagnostic::bug("a site names no YAML node");
        let Site::Yaml { file, path, .. } = site else { return Err(lost()) };
        let descend = |node: Self, key: &YamlKey| match key {
            YamlKey::Field(name) | YamlKey::Key(name) => node.get(name),
            YamlKey::Item(index) => node.items()?.into_iter().nth(*index),
        };
        path.iter().try_fold(files.document(file)?, descend).ok_or_else(lost)
    }
}

/// Whether a site lies in one of the embedded files.
pub(crate) fn is_built_in(site: &Site) -> bool {
    site.file().is_some_and(|path| path.starts_with(BUILT_IN))
}

/// A folder of embedded files, which are known by their names alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Folder {
    Pipelines,
    Targets,
    Passes,
    Ops,
}

impl Folder {
    fn prefix(self) -> String {
        let folder = match self {
            Self::Pipelines => "pipelines/",
            Self::Targets => "pipelines/targets/",
            Self::Passes => "passes/",
            Self::Ops => "passes/ops/",
        };
        format!("{BUILT_IN}{folder}")
    }

    /// What messages call one of the folder's files.
    fn noun(self) -> &'static str {
        match self {
            Self::Pipelines => "pipeline",
            Self::Targets => "target",
            Self::Passes => "pass",
            Self::Ops => "file of ops",
        }
    }

    /// Whether a site lies in one of the folder's files.
    pub(crate) fn holds(self, site: &Site) -> bool {
        site.file().is_some_and(|path| path.starts_with(&self.prefix()))
    }

    /// The path of the embedded file of this name.
    pub fn path(self, name: &str) -> Name {
        format!("{}{name}.yaml", self.prefix()).into()
    }

    /// The names of the files in the folder. The rule sets under `passes/rules/` count as passes.
    pub fn names(self, files: &dyn Files) -> Vec<String> {
        let prefix = self.prefix();
        let mut names = Vec::new();
        for path in files.built_in() {
            if let Some(name) = path.strip_prefix(&prefix).and_then(|it| it.strip_suffix(".yaml"))
                && (!name.contains('/') || name.starts_with("rules/"))
            {
                names.push(name.to_string());
            }
        }
        names
    }

    /// The path that `word` stands for in the file `from`: an embedded file's name, or a path
    /// relative to `from`.
    pub fn resolve(
        self,
        files: &dyn Files,
        word: &str,
        from: Option<&Name>,
    ) -> Result<Name, Diagnostic> {
        let names = self.names(files);
        if names.iter().any(|name| name == word) {
            return Ok(self.path(word));
        }
        if has_yaml_extension(word) || word.starts_with(['.', '/']) {
            return Ok(relative_to(from, word));
        }
        Err(self.unknown_name(word, names))
    }

    fn unknown_name(self, word: &str, names: Vec<String>) -> Diagnostic {
        // Such as `- pack:{align: 64}`.
        if let Some((key, value)) = word.split_once(':')
            && names.iter().any(|name| name == key)
        {
            let help = Help::respell(word, &format!("{key}: {value}"));
            return Diagnostic::error("unknown-name", format!("YAML reads `{word}` as one word"))
                .help(help.reworded(|_| "put a space after the colon".into()));
        }
        let message = format!("there is no built-in {} called `{word}`", self.noun());
        let help = did_you_mean(word, names).reworded(|near| {
            let stop = if near.ends_with('?') { "" } else { "." };
            format!("{near}{stop} A file of your own is named by its path, as in `./{word}.yaml`.")
        });
        Diagnostic::error("unknown-name", message).help(help)
    }
}

pub(crate) fn has_yaml_extension(path: &str) -> bool {
    path.ends_with(".yaml") || path.ends_with(".yml")
}

/// Resolves a path that is written in the file `from`.
pub fn relative_to(from: Option<&Name>, path: &str) -> Name {
    if path.starts_with(BUILT_IN) {
        return path.into();
    }
    let folder = from.and_then(|from| Path::new(&**from).parent()).unwrap_or(Path::new(""));
    normalised(&folder.join(path)).to_string_lossy().into()
}

/// The path without `.`, and without `..` where that undoes a folder, so that a file has one name.
fn normalised(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components().filter(|component| *component != Component::CurDir) {
        if component == Component::ParentDir && tidy.file_name().is_some() {
            tidy.pop();
        } else {
            tidy.push(component);
        }
    }
    tidy
}
