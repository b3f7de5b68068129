//! From a diagnostic's sites to positions in text.
//!
//! A site names a value, or a path through a YAML file, so that it stays true when the text moves.
//! Its position is found only when the diagnostic is shown.

use tuck_config::Outline;
use tuck_ir::syntax::Unit;
use tuck_ir::{Name, Site, Span, named_after};
use tuck_ops::{MAIN, effect_number};

use crate::database::Database;
use crate::format::ModelFormat;

/// Some bytes of a text file.
pub struct Located<'db> {
    /// The file's path.
    pub file: Name,
    /// All of its text.
    pub text: &'db str,
    /// The bytes.
    pub span: Span,
}

impl Database {
    /// Where a site lies, if it lies in a text. Values are those of the graph `main` of `model`.
    pub fn locate(&self, site: &Site, model: Option<&Name>) -> Option<Located<'_>> {
        self.locate_in(site, model, MAIN)
    }

    /// As [`Database::locate`], where values are those of the model's graph of this name.
    pub fn locate_in(&self, site: &Site, model: Option<&Name>, graph: &str) -> Option<Located<'_>> {
        let model_text = model.filter(|model| ModelFormat::of(model) == Ok(ModelFormat::Text));
        let file = site.file().or(model_text)?;
        let text = self.text(file)?;
        let span = match site {
            Site::Text { span, .. } => span.clone(),
            Site::Yaml { path, within, .. } => {
                Outline::parse(file, text).ok()?.locate(text, path, within.as_ref())
            }
            Site::Value(name) => {
                let (units, _) = self.syntax(file).ok()?;
                let unit = units.iter().find(|unit| &**unit.name == graph)?;
                definition(unit, name).or_else(|| nameless_statement(unit, name))?
            }
        };
        let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
        Some(Located { file: file.clone(), text, span })
    }
}

/// Where a value is defined. One that tuck made, such as `y.1` or `y~3`, is shown at the value that
/// it is named after.
fn definition(unit: &Unit, name: &str) -> Option<Span> {
    let mut stem = name;
    loop {
        if let Some(span) = unit.definition(stem) {
            return Some(span);
        }
        stem = named_after(stem)?;
    }
}

/// Where the statement lies that defines no name, and whose node was given this one.
fn nameless_statement(unit: &Unit, name: &str) -> Option<Span> {
    let number = effect_number(name)?;
    let mut nameless = unit.statements.iter().filter(|line| line.as_parsed().names.is_empty());
    Some(nameless.nth(number)?.span())
}
