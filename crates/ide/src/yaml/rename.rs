//! Giving a name a new spelling, unless that would change what the files mean.

use tuck_config::BUILT_IN;
use tuck_ir::Name;
use tuck_ir::syntax::quoted;
use tuck_ops::language::FUNCTIONS;

use super::family::{family, has_extension};
use super::names::{Namespace, Occurrence, definition, home, neighbours, occurrence_at, places};
use super::ops::ops;
use super::repair::parse;
use super::sheet::{Purpose, Sheet};
use crate::{Edit, Location};

pub(super) const NOTHING: &str = "there is nothing to rename here";

pub(super) fn renamable(sheet: &Sheet<'_>, offset: usize) -> Result<Occurrence, String> {
    let found = occurrence_at(sheet, offset).ok_or(NOTHING)?;
    match definition(sheet, offset) {
        Some(home) if !home.file.starts_with(BUILT_IN) => Ok(found),
        _ => Err(format!("`{}` is not defined in a file of yours", found.name)),
    }
}

pub(super) fn rename(sheet: &Sheet<'_>, offset: usize, name: &str) -> Result<Vec<Edit>, String> {
    let (source, found) = (sheet.source(), renamable(sheet, offset)?);
    let is_word = |name: &str| *quoted(name) == *name && !name.contains(['~', '.']);
    if !is_word(name)
        || ["and", "or", "not", "null", "Null", "NULL", "True", "TRUE", "False", "FALSE"]
            .contains(&name)
    {
        return Err(format!(
            "`{name}` can't be a name: use letters, digits and `_`, and no keyword"
        ));
    }
    let names = neighbours(sheet, &found);
    if *found.name != *name && is_taken(sheet, &names, &found, name) {
        return Err(format!("`{name}` already names something else here"));
    }
    if let Namespace::Attributes(op) = &found.namespace
        && ops(sheet).is_some_and(|ops| {
            ops.library.find(op).and_then(|op| op.yaml()).is_some_and(|op| op.onnx.is_some())
        })
    {
        return Err(format!("`{op}` imports from ONNX, which gives its attributes by name"));
    }
    let is_local = matches!(found.namespace, Namespace::Variables(..));
    let relatives = family(source, &home(sheet, &found), sheet.kind);
    let mut in_reach = relatives.iter().filter(|file| !is_local || file.path == sheet.path);
    if let Some(Sheet { path: file, .. }) = in_reach.find(|file| parse(file.text).is_err()) {
        return Err(format!(
            "`{file}` is not valid YAML, so a use of `{}` could be missed",
            found.name
        ));
    }
    let edit = |location: Location| {
        let shares = |(file, it): &(Name, Occurrence)| {
            *file == location.file && it.span == location.span && !it.names_same(&found)
        };
        let written =
            source.db.text(&location.file).and_then(|text| text.get(location.span.clone()));
        let is_captured = || {
            let is_call =
                found.namespace == Namespace::Ops && has_extension(&location.file, &["tuck"]);
            is_call
                && source
                    .db
                    .syntax(&location.file)
                    .is_ok_and(|(graphs, _)| graphs.iter().any(|it| **it.name == *name))
        };
        if is_captured() {
            Err(format!(
                "`{}` calls the op, and already has a graph called `{name}`",
                crate::file_name(&location.file)
            ))
        } else if names.iter().any(shares) {
            Err(format!("a YAML alias shares `{}` with another rule or op", found.name))
        } else if written.map(|written| written.trim_matches('`')) != Some(&found.name) {
            Err(format!("`{}` is written with an escape in `{}`", found.name, location.file))
        } else {
            Ok(Edit { location, text: name.into() })
        }
    };
    places(&names, &found).into_iter().map(edit).collect()
}

/// Whether a new name would capture, or be captured by, one that is in use.
fn is_taken(
    sheet: &Sheet<'_>,
    names: &[(Name, Occurrence)],
    found: &Occurrence,
    name: &str,
) -> bool {
    // Within an op, its attributes and its variables are read alike.
    let rivals = match &found.namespace {
        Namespace::Variables(_, scope) => {
            sheet.field(scope, "op").map(|op| Namespace::Attributes(op.into()))
        }
        Namespace::Attributes(op) => sheet.family().iter().find_map(|file| {
            let declared = file.with(Purpose::NewOp).find(|cell| *cell.word.value == **op)?;
            Some(Namespace::Variables(file.path.clone(), declared.parent().to_vec()))
        }),
        _ => None,
    };
    let is_callee = || {
        FUNCTIONS.iter().any(|function| function.0 == name)
            || ops(sheet).is_some_and(|ops| ops.library.find(name).is_some())
    };
    names.iter().any(|(_, it)| {
        *it.name == *name
            && (it.namespace == found.namespace || Some(&it.namespace) == rivals.as_ref())
    }) || found.namespace == Namespace::Ops && is_callee()
}
