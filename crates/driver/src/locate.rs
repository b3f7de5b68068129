//! From a diagnostic's sites to positions in text, found only when something is shown.

use tuck_config::Outline;
use tuck_ir::{Name, Site, Span};
use tuck_ops::MAIN;

use crate::Database;
use crate::database::{Db, text};
use crate::model::{is_onnx, parse};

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
    /// The text of a file, unless it can't be read as one.
    pub fn text(&self, path: &Name) -> Option<&str> {
        text(self, self.file(path)).ok()
    }

    /// Where a site lies, if it lies in a text. `model` is the file whose `main` defines values.
    pub fn locate(&self, site: &Site, model: Option<&Name>) -> Option<Located<'_>> {
        self.locate_in(site, model, MAIN)
    }

    /// The same, where values are those of the model's graph of this name.
    pub fn locate_in(&self, site: &Site, model: Option<&Name>, graph: &str) -> Option<Located<'_>> {
        let file = site.file().or(model.filter(|model| is_onnx(model) == Ok(false)))?;
        let text = text(self, self.file(file)).ok()?;
        let span = match site {
            Site::Text { span, .. } => span.clone(),
            Site::Yaml { path, within, .. } => {
                Outline::parse(file, text).ok()?.locate(text, path, within.as_ref())
            }
            Site::Value(name) => self.definition(file, graph, name)?,
        };
        Some(Located {
            file: file.clone(),
            text,
            span: text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end),
        })
    }

    /// A value that tuck made, such as `y.1` or `y~3`, is shown at the one that it is named after.
    fn definition(&self, file: &Name, graph: &str, name: &str) -> Option<Span> {
        let (units, _) = parse(self, self.file(file)).as_ref().ok()?;
        let unit = units.iter().find(|unit| &**unit.name == graph)?;
        let mut stems =
            std::iter::successors(Some(name), |name| name.rfind(['.', '~']).map(|at| &name[..at]));
        let defined =
            stems.find_map(|stem| unit.definitions().find(|defined| *defined.item == *stem));
        defined.map(|defined| defined.span.clone()).or_else(|| {
            // The lines that name nothing are `effect`, `effect.1` and so on.
            let number: usize =
                if name == "effect" { 0 } else { name.strip_prefix("effect.")?.parse().ok()? };
            let line = unit
                .statements
                .iter()
                .filter(|statement| statement.names.is_empty())
                .nth(number)?;
            Some(line.extent.span.clone())
        })
    }
}
