//! The queries that parse a `.tuck` file and type its graphs.

use std::sync::Arc;

use tuck_ir::syntax::Unit;
use tuck_ir::{Diagnostic, Name};
use tuck_ops::{Checked, Elaborated, Elaboration};

use crate::database::{Database, Db, File};
use crate::directives::{check_versions, directives};
use crate::files::{bytes, depend_on_labels, text};
use crate::oracle::with_oracle;
use crate::request::Outcome;
use crate::setup::Setup;
use crate::text_cache::ParsedText;

/// Parses a file. Trees compare without their spans, so the result is never taken as unchanged.
#[salsa::tracked(no_eq)]
fn parse(db: &dyn Db, file: File) -> Checked<ParsedText> {
    let path = file.path(db);
    let text = text(db, file)?;
    if let Err(error) = check_versions(&directives(path, text)) {
        return Ok(ParsedText { units: Arc::default(), errors: vec![error] });
    }
    Ok(db.text_cache(path).parse(path, bytes(db, file)?, text))
}

/// As [`parse`], but taken as unchanged if only positions have changed. So after an edit to a
/// comment, nothing is typed again.
#[salsa::tracked]
fn syntax(db: &dyn Db, file: File) -> Checked<ParsedText> {
    parse(db, file).clone()
}

/// The graphs of a file that parse.
pub(crate) fn units(db: &dyn Db, file: File) -> Checked<&Arc<Vec<Unit>>> {
    let parsed = syntax(db, file).as_ref().map_err(Diagnostic::clone)?;
    Ok(&parsed.units)
}

/// Types all the graphs of a file, for the compiler and the editor alike.
#[salsa::tracked(no_eq)]
pub(crate) fn elaboration(db: &dyn Db, setup: Setup, file: File) -> Checked<Arc<Elaboration>> {
    let units = units(db, file)?;
    let path = file.path(db);
    with_oracle(db, setup, |oracle| {
        let elaboration = db.text_cache(path).elaborate(&oracle, path, units);
        depend_on_positions(db, file, &elaboration.errors);
        Ok(elaboration)
    })
}

/// Makes the running query depend on every edit that could move these errors of a file. Unlike a
/// graph, an error holds positions.
pub(crate) fn depend_on_positions(db: &dyn Db, file: File, errors: &[Diagnostic]) {
    for error in errors {
        _ = bytes(db, file);
        depend_on_labels(db, error);
    }
}

/// The graph of this name, or else all the errors in the file's syntax and types.
pub(crate) fn typed<'db>(
    db: &'db dyn Db,
    setup: Setup,
    file: File,
    name: &str,
) -> Outcome<&'db Elaborated> {
    let parsed = syntax(db, file).as_ref().map_err(Diagnostic::clone)?;
    let elaboration = elaboration(db, setup, file).as_ref().map_err(Diagnostic::clone)?;
    if parsed.errors.is_empty() {
        return elaboration.graph(file.path(db), &parsed.units, name);
    }
    // The graph may be in the part that doesn't parse, so it is not reported as missing.
    Err(parsed.errors.iter().chain(&elaboration.errors).cloned().collect())
}

/// The graph of this name, if the file's errors all lie in graphs that it doesn't call.
pub(crate) fn typed_alone<'db>(
    db: &'db dyn Db,
    setup: Setup,
    file: File,
    name: &str,
) -> Option<&'db Elaborated> {
    let elaboration = elaboration(db, setup, file).as_ref().ok()?;
    elaboration.sound_graph(units(db, file).ok()?, name)
}

impl Database {
    /// As much of a `.tuck` file as parses, and the errors of the rest.
    pub fn syntax(&self, path: &Name) -> Checked<(&[Unit], &[Diagnostic])> {
        let parsed = parse(self, self.file(path)).as_ref().map_err(Diagnostic::clone)?;
        Ok((&parsed.units, &parsed.errors))
    }
}
