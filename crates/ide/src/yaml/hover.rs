//! The docs of what is under the pointer.

use serde_json::Value;
use tuck_config::{Files, Folder, Overrides, read_pipeline};
use tuck_ir::listed;

use super::family::parameters;
use super::file::YamlFile;
use super::links::FileLink;
use super::names::edited_pass;
use super::occurrence::occurrence_at;
use super::ops::ops;
use super::scalar::{Purpose, YamlScalar};
use super::schema::{engine_docs, option_list};
use crate::answers::Hover;
use crate::context::FileContext;
use crate::expression::{self, MentionRole};

pub(super) fn hover(yaml: &YamlFile<'_>, offset: usize) -> Option<Hover> {
    let scalar = yaml.scalar_at(offset)?;
    let value = &scalar.word.value;
    let docs = match scalar.purpose {
        Purpose::File(_) | Purpose::NewPass => pass_or_file_docs(yaml, scalar)?,
        Purpose::EditedPass => edited_pass(yaml, scalar, pass_or_file_docs)?,
        Purpose::Engine => engine_docs(value)?,
        Purpose::Parameter | Purpose::NewParameter => {
            parameter_docs(yaml, value.trim_start_matches('$'))?
        }
        Purpose::NewRule => match yaml.field(scalar.parent(), "doc") {
            Some(doc) => doc.into(),
            None => "A rewrite rule.".into(),
        },
        Purpose::Plain if scalar.is_key() => scalar.schema.key_docs(value)?,
        Purpose::Plain => scalar.schema.values().iter().find(|it| it.text == value)?.docs?.into(),
        // The other scalars hold names, each with docs of its own.
        _ => return name_hover(yaml, scalar, offset),
    };
    Some(Hover { span: scalar.word.span.clone(), markdown: docs.trim().into() })
}

fn name_hover(yaml: &YamlFile<'_>, scalar: &YamlScalar, offset: usize) -> Option<Hover> {
    let mention = occurrence_at(yaml, offset)?.mention();
    let markdown = match mention.role {
        MentionRole::Binding | MentionRole::Variable => variable_docs(yaml, scalar, &mention.name)?,
        _ => expression::docs(&ops(yaml)?.library, &mention)?,
    };
    Some(Hover { span: mention.span, markdown })
}

fn pass_or_file_docs(yaml: &YamlFile<'_>, scalar: &YamlScalar) -> Option<String> {
    if let Some(link) = yaml.link(scalar) {
        return file_docs(yaml.context(), &link);
    }
    // The pass is written in place, under this key.
    let pass = scalar.value_path();
    let doc = yaml.field(&pass, "doc").unwrap_or_default();
    Some(pass_docs(doc, yaml.field(&pass, "engine")?))
}

fn pass_docs(doc: &str, engine: &str) -> String {
    format!("{}\n\nIt runs the engine `{engine}`.\n{}", doc.trim(), option_list(engine))
}

/// What a file is for, and what it holds.
pub(super) fn file_docs(context: FileContext<'_>, link: &FileLink) -> Option<String> {
    let files = context.db.yaml();
    let json = files.document(&link.path).ok()?.to_json();
    let doc = json["doc"].as_str().unwrap_or_default().trim();
    match link.folder {
        Folder::Passes => Some(pass_docs(doc, json["engine"].as_str()?)),
        Folder::Pipelines => {
            let Ok(pipeline) = read_pipeline(&files, &link.path, &Overrides::default()) else {
                return Some(doc.into());
            };
            let passes = pipeline.passes.iter().map(|listed| format!("`{}`", listed.pass.name));
            Some(format!("{doc}\n\nIts passes: {}.", listed(passes)))
        }
        Folder::Ops => Some(op_file_docs(&json)),
        Folder::Targets => {
            let mut text = format!("{doc}\n");
            for (key, value) in json.as_object()?.iter().filter(|(key, _)| *key != "doc") {
                text += &format!("\n- `{key}: {value}`");
            }
            Some(text)
        }
    }
}

fn op_file_docs(file: &Value) -> String {
    // A file holds one op, or a list of them.
    let ops = file.as_array().map_or(std::slice::from_ref(file), Vec::as_slice);
    let names = ops.iter().filter_map(|op| op["op"].as_str());
    format!("It declares {}.", listed(names.map(|name| format!("`{name}`"))))
}

/// A parameter's default, and how to change it.
pub(super) fn parameter_docs(yaml: &YamlFile<'_>, name: &str) -> Option<String> {
    let (file, _) = parameters(yaml).find(|(_, word)| word.value == name)?;
    let json = yaml.context().db.yaml().document(&file.path).ok()?.to_json();
    let default = &json["parameters"][name];
    Some(format!(
        "```yaml\n{name}: {default}\n```\n\n\
         A parameter, with its default. `--set {name}=VALUE` changes it."
    ))
}

/// Says which pattern or input of its rule or op binds a variable.
fn variable_docs(yaml: &YamlFile<'_>, scalar: &YamlScalar, name: &str) -> Option<String> {
    for other in yaml.scalars.iter().filter(|other| other.scope() == scalar.scope()) {
        let value = &other.word.value;
        match other.purpose {
            Purpose::Pattern if binds(value, name) => {
                let pattern = value.trim();
                return Some(format!(
                    "`{name}` is bound by the pattern\n\n```tuck\n{pattern}\n```"
                ));
            }
            Purpose::NewRoot if value == name => {
                return Some(format!(
                    "`{name}` is a root of the pattern, which the replacement defines."
                ));
            }
            Purpose::NewInput if value == name => return Some(format!("`{name}` is an input.")),
            Purpose::NewInput if value.trim_end_matches('?') == name => {
                return Some(format!(
                    "`{name}` is an optional input. `given({name})` tests for it."
                ));
            }
            _ => {}
        }
    }
    None
}

fn binds(pattern: &str, name: &str) -> bool {
    let mentions = expression::mentions(pattern);
    let is_value =
        |role: &MentionRole| matches!(role, MentionRole::Variable | MentionRole::Binding);
    mentions.iter().any(|mention| *mention.name == *name && is_value(&mention.role))
}
