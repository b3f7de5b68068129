//! Giving a name a new spelling, unless that would change what the files mean.

use tuck_config::BUILT_IN;
use tuck_ir::syntax::quoted;

use super::family::family;
use super::file::YamlFile;
use super::names::{definition, home, names_in_reach, places};
use super::occurrence::{Namespace, YamlOccurrence, occurrence_at};
use super::ops::ops;
use super::repair::parse;
use super::scalar::Purpose;
use crate::answers::{Edit, Location};
use crate::context::FileContext;
use crate::expression::is_function;
use crate::language::NOTHING_TO_RENAME;
use crate::paths::{FileType, display_name};

/// Words that are operators in an expression, or that YAML doesn't read as strings.
const RESERVED: [&str; 10] =
    ["and", "or", "not", "null", "Null", "NULL", "True", "TRUE", "False", "FALSE"];

pub(super) fn renamable(yaml: &YamlFile<'_>, offset: usize) -> Result<YamlOccurrence, String> {
    let found = occurrence_at(yaml, offset).ok_or(NOTHING_TO_RENAME)?;
    match definition(yaml, offset) {
        Some(home) if !home.file.starts_with(BUILT_IN) => Ok(found),
        _ => Err(format!("`{}` is not defined in a file of yours", found.name)),
    }
}

pub(super) fn rename(yaml: &YamlFile<'_>, offset: usize, new: &str) -> Result<Vec<Edit>, String> {
    let found = renamable(yaml, offset)?;
    let is_plain_word = quoted(new) == new && !new.contains(['~', '.']);
    if !is_plain_word || RESERVED.contains(&new) {
        return Err(format!(
            "`{new}` can't be a name: use letters, digits and `_`, and no keyword"
        ));
    }

    let names = names_in_reach(yaml, &found);
    if *found.name != *new && is_taken(yaml, &names, &found, new) {
        return Err(format!("`{new}` already names something else here"));
    }
    if let Namespace::Attributes(op) = &found.namespace
        && is_imported(yaml, op)
    {
        return Err(format!(
            "`{op}` imports from a model format, which gives its attributes by name"
        ));
    }
    check_files_parse(yaml, &found)?;

    let mut edits = Vec::new();
    for location in places(&names, &found) {
        check_place(yaml.context(), &location, &names, &found, new)?;
        edits.push(Edit { location, text: new.into() });
    }
    Ok(edits)
}

fn is_imported(yaml: &YamlFile<'_>, op: &str) -> bool {
    let Some(ops) = ops(yaml) else { return false };
    ops.library
        .find(op)
        .and_then(|op| op.yaml())
        .is_some_and(|op| op.onnx.is_some() || op.tflite.is_some())
}

/// A broken line is left out when a file is read, and a use of the name with it.
fn check_files_parse(yaml: &YamlFile<'_>, found: &YamlOccurrence) -> Result<(), String> {
    let is_local = matches!(found.namespace, Namespace::Variables(..));
    for file in family(yaml.context(), &home(yaml, found), yaml.kind) {
        let can_see_it = !is_local || file.path == yaml.path;
        if can_see_it && parse(file.text).is_err() {
            let name = &found.name;
            let path = &file.path;
            return Err(format!(
                "`{path}` is not valid YAML, so a use of `{name}` could be missed"
            ));
        }
    }
    Ok(())
}

/// Checks that writing the `new` name at one of `found`'s places renames that and nothing else.
fn check_place(
    context: FileContext<'_>,
    place: &Location,
    names: &[YamlOccurrence],
    found: &YamlOccurrence,
    new: &str,
) -> Result<(), String> {
    let old = &*found.name;
    let is_call_in_program =
        found.namespace == Namespace::Ops && FileType::of(&place.file) == Some(FileType::Program);
    if is_call_in_program
        && let Ok((graphs, _)) = context.db.syntax(&place.file)
        && graphs.iter().any(|graph| **graph.name == *new)
    {
        let file = display_name(&place.file);
        return Err(format!("`{file}` calls the op, and already has a graph called `{new}`"));
    }

    let is_there = |other: &YamlOccurrence| other.file == place.file && other.span == place.span;
    if names.iter().any(|other| is_there(other) && !other.names_same(found)) {
        return Err(format!("a YAML alias shares `{old}` with another rule or op"));
    }

    let written = context.db.text(&place.file).and_then(|text| text.get(place.span.clone()));
    if written.map(|written| written.trim_matches('`')) != Some(old) {
        return Err(format!("`{old}` is written with an escape in `{}`", place.file));
    }
    Ok(())
}

/// Whether a new name would capture, or be captured by, one that is in use.
fn is_taken(
    yaml: &YamlFile<'_>,
    names: &[YamlOccurrence],
    found: &YamlOccurrence,
    new: &str,
) -> bool {
    let rival = rival_namespace(yaml, &found.namespace);
    let clashes = |other: &YamlOccurrence| {
        other.namespace == found.namespace || Some(&other.namespace) == rival.as_ref()
    };
    if names.iter().any(|other| *other.name == *new && clashes(other)) {
        return true;
    }
    // An op must also keep clear of those that no file of the user's mentions.
    found.namespace == Namespace::Ops
        && (is_function(new) || ops(yaml).is_some_and(|ops| ops.library.find(new).is_some()))
}

/// Within an op, its attributes and its variables are read alike, so each can hide the other.
fn rival_namespace(yaml: &YamlFile<'_>, namespace: &Namespace) -> Option<Namespace> {
    match namespace {
        Namespace::Variables(_, scope) => {
            Some(Namespace::Attributes(yaml.field(scope, "op")?.into()))
        }
        Namespace::Attributes(op) => yaml.family().iter().find_map(|file| {
            let declared = file.with(Purpose::NewOp).find(|scalar| *scalar.word.value == **op)?;
            Some(Namespace::Variables(file.path.clone(), declared.parent().to_vec()))
        }),
        _ => None,
    }
}
