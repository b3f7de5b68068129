//! Finding the files that a pipeline names.

use std::path::{Component, Path, PathBuf};

use tuck_ir::{Diagnostic, Help, Name, did_you_mean};

use crate::Document;

/// What the paths of the embedded files start with.
pub const BUILT_IN: &str = "<built-in>/";

/// Where YAML files come from.
pub trait Files {
    /// The parsed file at a path.
    fn document(&self, path: &Name) -> Result<Document, Diagnostic>;

    /// The paths of all the embedded files, in order.
    fn built_in(&self) -> Vec<Name>;

    /// The engines that a pass may name besides the built-in ones.
    fn engines(&self) -> Vec<Name> {
        Vec::new()
    }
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
        BUILT_IN.to_string()
            + ["pipelines/", "pipelines/targets/", "passes/", "passes/ops/"][self as usize]
    }

    /// The path of the embedded file of this name.
    pub fn path(self, name: &str) -> Name {
        format!("{}{name}.yaml", self.prefix()).into()
    }

    /// The names of the files in the folder. The rule sets under `passes/rules/` count as passes.
    pub fn names(self, files: &dyn Files) -> Vec<String> {
        let name = |path: &Name| {
            Some(path.strip_prefix(&self.prefix())?.strip_suffix(".yaml")?.to_string())
        };
        files
            .built_in()
            .iter()
            .filter_map(name)
            .filter(|name| !name.contains('/') || name.starts_with("rules/"))
            .collect()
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
        if !(word.ends_with(".yaml") || word.ends_with(".yml") || word.starts_with(['.', '/'])) {
            if let Some((key, value)) =
                word.split_once(':').filter(|(key, _)| names.iter().any(|name| name == key))
            {
                let help = Help::respell(word, &format!("{key}: {value}"));
                return Err(Diagnostic::error(
                    "unknown-name",
                    format!("YAML reads `{word}` as one word"),
                )
                .help(help.reworded(|_| "put a space after the colon".into())));
            }
            let noun = ["pipeline", "target", "pass", "file of ops"][self as usize];
            return Err(Diagnostic::error(
                "unknown-name",
                format!("there is no built-in {noun} called `{word}`"),
            )
            .help(did_you_mean(word, names).reworded(|near| {
                format!(
                    "{} A file of your own is named by its path, as in `./{word}.yaml`.",
                    sentence(near)
                )
            })));
        }
        Ok(beside(from, word))
    }
}

/// What a path stands for in the file `from`.
pub(crate) fn beside(from: Option<&Name>, path: &str) -> Name {
    let folder = from.and_then(|from| Path::new(&**from).parent()).unwrap_or(Path::new(""));
    tidy(&folder.join(path)).to_string_lossy().into()
}

fn sentence(text: String) -> String {
    if text.ends_with('?') { text } else { text + "." }
}

/// The path without `.`, and without `..` where that undoes a folder, so that a file has one name.
fn tidy(path: &Path) -> PathBuf {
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

/// The kinds of YAML file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Pipeline,
    Pass,
    Ops,
    Target,
}

impl Kind {
    /// What a file holds, by the keys that it has.
    pub fn of(document: &Document) -> Self {
        let has_any = |keys: &[&str]| keys.iter().any(|key| document.get(key).is_some());
        if document.items().is_some() || has_any(&["op", "body", "inputs"]) {
            Self::Ops
        } else if has_any(&["engine", "rules"]) {
            Self::Pass
        } else if has_any(&crate::Target::MARKS) {
            Self::Target
        } else {
            Self::Pipeline
        }
    }
}
