//! The docs of what is under the pointer.

use tuck_config::{Files, Folder};
use tuck_ir::{Name, YamlKey, listed};

use super::family::parameters;
use super::names::{edited_pass, occurrence_at};
use super::ops::ops;
use super::schema::{engine_docs, option_list};
use super::sheet::{Cell, Purpose, Sheet};
use crate::expression::{self, Mention, Role};
use crate::{Hover, Source};

pub(super) fn hover(sheet: &Sheet<'_>, offset: usize) -> Option<Hover> {
    let cell = sheet.cell_at(offset)?;
    let whole =
        |markdown: String| Hover { span: cell.word.span.clone(), markdown: markdown.trim().into() };
    match cell.purpose {
        Purpose::File(_) | Purpose::NewPass => pass_or_file_docs(sheet, cell).map(whole),
        Purpose::EditedPass => edited_pass(sheet, cell, pass_or_file_docs).map(whole),
        Purpose::Engine => engine_docs(&cell.word.value).map(whole),
        Purpose::Parameter | Purpose::NewParameter => {
            parameter_docs(sheet, cell.word.value.trim_start_matches('$')).map(whole)
        }
        Purpose::NewRule => sheet.field(cell.parent(), "doc").map(|doc| whole(doc.into())),
        Purpose::Plain if cell.is_key() => cell.shape.key_docs(&cell.word.value).map(whole),
        Purpose::Plain => cell
            .shape
            .values()
            .iter()
            .find(|value| value.0 == cell.word.value)?
            .1
            .map(|doc| whole(doc.into())),
        _ => {
            let found = occurrence_at(sheet, offset)?;
            let mention = Mention { name: found.name, span: found.span, role: found.role };
            let markdown = match mention.role {
                Role::Binding | Role::Variable => variable_docs(sheet, cell, &mention.name)?,
                _ => expression::docs(&ops(sheet)?.library, &mention)?,
            };
            Some(Hover { span: mention.span, markdown })
        }
    }
}

fn pass_or_file_docs(sheet: &Sheet<'_>, cell: &Cell) -> Option<String> {
    if let Some((path, folder)) = sheet.link(cell) {
        return file_docs(sheet.source(), &path, folder);
    }
    let options = [cell.parent(), &[YamlKey::Field(cell.word.value.as_str().into())]].concat();
    Some(pass_docs(
        sheet.field(&options, "doc").unwrap_or_default(),
        sheet.field(&options, "engine")?,
    ))
}

fn pass_docs(doc: &str, engine: &str) -> String {
    format!("{}\n\nIt runs the engine `{engine}`.\n{}", doc.trim(), option_list(engine))
}

/// What a file is for, and what it holds.
pub(super) fn file_docs(source: Source<'_>, path: &Name, folder: Folder) -> Option<String> {
    let files = source.db.yaml();
    let json = files.document(path).ok()?.to_json();
    let doc = json["doc"].as_str().unwrap_or_default().trim();
    let code = |name: &str| format!("`{name}`");
    Some(match folder {
        Folder::Passes => pass_docs(doc, json["engine"].as_str()?),
        Folder::Pipelines => match tuck_config::read_pipeline(&files, path, &Default::default()) {
            Ok(pipeline) => {
                format!(
                    "{doc}\n\nIts passes: {}.",
                    listed(pipeline.passes.iter().map(|(pass, _)| code(&pass.name)))
                )
            }
            Err(_) => doc.into(),
        },
        Folder::Ops => {
            let ops = json.as_array().map_or(std::slice::from_ref(&json), Vec::as_slice);
            format!(
                "It declares {}.",
                listed(ops.iter().filter_map(|op| op["op"].as_str()).map(code))
            )
        }
        Folder::Targets => {
            let keys = json.as_object()?.iter().filter(|(key, _)| *key != "doc");
            keys.fold(format!("{doc}\n"), |text, (key, value)| {
                format!("{text}\n- `{key}: {value}`")
            })
        }
    })
}

/// A parameter's default, and how to change it.
pub(super) fn parameter_docs(sheet: &Sheet<'_>, name: &str) -> Option<String> {
    let (file, _) = parameters(sheet).find(|(_, word)| word.value == name)?;
    let json = sheet.source().db.yaml().document(&file.path).ok()?.to_json();
    let default = &json["parameters"][name];
    Some(format!(
        "```yaml\n{name}: {default}\n```\n\nA parameter, with its default. `--set {name}=VALUE` changes it."
    ))
}

fn variable_docs(sheet: &Sheet<'_>, cell: &Cell, name: &str) -> Option<String> {
    let declares = |other: &&Cell| match other.purpose {
        Purpose::NewInput => other.word.value.trim_end_matches('?') == name,
        Purpose::Pattern => expression::mentions(&other.word.value)
            .iter()
            .any(|it| *it.name == *name && it.role == Role::Variable),
        _ => false,
    };
    let binder = sheet.cells.iter().filter(|other| other.scope() == cell.scope()).find(declares)?;
    Some(match binder.purpose {
        Purpose::Pattern => format!(
            "`{name}` is bound by the pattern\n\n```tuck\n{}\n```",
            binder.word.value.trim()
        ),
        _ if binder.word.value.ends_with('?') => {
            format!("`{name}` is an optional input. `given({name})` tests for it.")
        }
        _ => format!("`{name}` is an input."),
    })
}
