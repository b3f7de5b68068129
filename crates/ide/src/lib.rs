//! What an editor asks of programs and YAML files, answered in paths and byte offsets.
//!
//! A [`Language`] answers two kinds of question. The quick ones read only syntax and types, and
//! never run a pass, so they can be asked on every keystroke. The slow ones compile, and unwind
//! when the database changes under them.
//!
//! `program` answers for `.tuck` files and `yaml` for the others. Both hold expressions, and leave
//! those to `expression`.

mod answers;
mod context;
mod expression;
mod language;
mod paths;
mod problem;
mod program;
mod settings;
mod spans;
mod yaml;

pub use answers::{
    Completion, Edit, Fix, Hint, Hover, Lens, Location, NameKind, Problem, RelatedPlace, Symbol,
};
pub use context::FileContext;
pub use language::Language;
use paths::FileType;
pub use program::{LastPlan, Unplanned};
pub use settings::Settings;

/// The language of a file, by its extension.
pub fn language(path: &str) -> Option<&'static dyn Language> {
    match FileType::of(path)? {
        FileType::Program => Some(&program::ProgramLanguage),
        FileType::Yaml => Some(&yaml::YamlLanguage),
    }
}
