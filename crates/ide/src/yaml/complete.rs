//! What could be written at the cursor.

use std::path::{Component, Path};

use tuck_config::{Files, Folder, Kind as FileKind};
use tuck_ir::{Name, Span, YamlKey};

use super::family::{YAML, files, kind_in, parameters, pipelines};
use super::hover::{file_docs, parameter_docs};
use super::names::variables;
use super::ops::ops;
use super::repair::{CURSOR, line_at, with_cursor};
use super::schema::{Shape, engine_docs};
use super::sheet::{Cell, Purpose, Sheet, pass_name};
use crate::expression::{self, Variable, Vocabulary, op_docs};
use crate::{Completion, Kind, Source};

pub(super) fn completions(saved: &Sheet<'_>, offset: usize) -> Option<Vec<Completion>> {
    let typed = saved.with_words(&with_cursor(saved.text, offset));
    let at_cursor = typed.cells.iter().filter(|cell| cell.word.value.contains(CURSOR));
    let cell = at_cursor.min_by_key(|cell| cell.purpose == Purpose::Plain)?;
    let (before, after) = cell.word.value.split_once(CURSOR)?;
    let typing = Typing { sheet: &typed, cell, offset, before, after };
    Some(if cell.purpose.is_expression() { typing.in_expression()? } else { typing.in_word() })
}

/// The built-in names and the workspace's paths that could replace `span`, to name a file of a
/// folder's kind.
pub(crate) fn file_offers(source: Source<'_>, folder: Folder, span: &Span) -> Vec<Completion> {
    let kind = match folder {
        Folder::Pipelines => Kind::Pipeline,
        Folder::Passes => Kind::Pass,
        Folder::Targets | Folder::Ops => Kind::File,
    };
    // Every pipeline has the built-in ops.
    let names = if folder == Folder::Ops { Vec::new() } else { folder.names(&source.db.yaml()) };
    let built_in = names.into_iter().map(|name| (folder.path(&name), name));
    let fits = |path: &&Name| {
        *path != source.path
            && Sheet::open(source, path, None).is_some_and(|it| it.kind == kind_in(folder))
    };
    let own =
        files(source, &YAML).filter(fits).map(|path| (path.clone(), relative(source.path, path)));
    let offer = |(path, word): (Name, String)| Completion {
        docs: file_docs(source, &path, folder),
        ..Completion::plain(&word, kind, span)
    };
    built_in.chain(own).map(offer).collect()
}

/// The scalar at the cursor.
struct Typing<'s, 'a> {
    /// The file with the cursor marked, whose spans are of no use.
    sheet: &'s Sheet<'a>,
    cell: &'s Cell,
    offset: usize,
    /// The scalar's string, on each side of the cursor.
    before: &'s str,
    after: &'s str,
}

impl Typing<'_, '_> {
    /// The bytes of the file that hold so much of the string on each side of the cursor.
    fn span(&self, before: &str, after: &str) -> Span {
        let (head, tail) = self.sheet.text.split_at(self.offset);
        let length = |part: &str, is_there: bool| {
            if is_there && !part.contains('\n') { part.len() } else { 0 }
        };
        self.offset - length(before, head.ends_with(before))
            ..self.offset + length(after, tail.starts_with(after))
    }

    fn in_expression(&self) -> Option<Vec<Completion>> {
        let names = variables(self.sheet, self.cell).into_iter();
        let variables: Vec<_> = names.map(|name| Variable { name, detail: None }).collect();
        let (library, purpose) = (ops(self.sheet)?.library, self.cell.purpose);
        // A pattern binds its variables, so one that is half-typed there is not yet a name.
        let variables = if purpose == Purpose::Pattern { &[][..] } else { &variables };
        let vocabulary = Vocabulary {
            library: &library,
            variables,
            ops: purpose != Purpose::Formula,
            functions: purpose != Purpose::Pattern,
        };
        let (text, at) = ([self.before, self.after].concat(), self.before.len());
        let placed = |offer: Completion| Completion {
            span: self.span(&text[offer.span.start..at], &text[at..offer.span.end]),
            ..offer
        };
        Some(expression::completions(&text, at, vocabulary).into_iter().map(placed).collect())
    }

    fn offer(&self, label: &str, kind: Kind, docs: Option<String>) -> Completion {
        // YAML joins a word that is indented under another to it.
        let (before, after) = (self.before.rsplit(' ').next(), self.after.split(' ').next());
        let span = self.span(before.unwrap_or_default(), after.unwrap_or_default());
        Completion { docs, ..Completion::plain(label, kind, &span) }
    }

    /// The offer with a colon after it, unless the text has one.
    fn as_key(&self, offer: Completion) -> Completion {
        let rest = self.sheet.text[offer.span.end..].trim_start_matches(['"', '\'', ' ']);
        if rest.starts_with(':') {
            offer
        } else {
            Completion { text: format!("{}: ", offer.text), ..offer }
        }
    }

    /// Whether a mapping has this key, or could start here. YAML reads a first key as a value until
    /// it has a colon.
    fn may_be_key(&self) -> bool {
        let start = self.offer("", Kind::Option, None).span.start;
        let line = &self.sheet.text[line_at(self.sheet.text, start).start..start];
        self.cell.is_key() || line.chars().all(|c| [' ', '-', '\u{feff}'].contains(&c))
    }

    fn in_word(&self) -> Vec<Completion> {
        let (sheet, cell) = (self.sheet, self.cell);
        let mut offers = match cell.purpose {
            Purpose::File(folder) => self.files(folder),
            Purpose::EditedPass => self.passes(),
            Purpose::Engine => {
                let built_in =
                    Shape::of(FileKind::Pass).child(&YamlKey::Field("engine".into())).values();
                let names = built_in
                    .iter()
                    .map(|value| value.0.into())
                    .chain(sheet.source().db.yaml().engines());
                return names
                    .map(|name: Name| self.offer(&name, Kind::Choice, engine_docs(&name)))
                    .collect();
            }
            Purpose::Variant if self.may_be_key() => ops(sheet).map_or_else(Vec::new, |ops| {
                let offer = |op: &tuck_ops::Declaration| {
                    self.offer(&op.header().name, Kind::Op, Some(op_docs(op)))
                };
                ops.library
                    .iter()
                    .map(|op| self.as_key(Completion { detail: Some(op.usage()), ..offer(op) }))
                    .collect()
            }),
            Purpose::Operand => variables(sheet, cell)
                .iter()
                .map(|name| self.offer(name, Kind::Value, None))
                .collect(),
            _ => Vec::new(),
        };
        if self.may_be_key() {
            offers.extend(self.keys());
        }
        if !cell.is_key() {
            let values = cell.shape.values().into_iter();
            offers.extend(
                values.map(|(value, docs)| self.offer(value, Kind::Choice, docs.map(String::from))),
            );
            if cell.purpose == Purpose::Parameter
                || cell.shape.takes_parameter() && !self.may_be_key()
            {
                let offer = |name: &str| {
                    self.offer(&format!("${name}"), Kind::Value, parameter_docs(sheet, name))
                };
                offers.extend(parameters(sheet).map(|(_, word)| offer(&word.value)));
            }
        }
        let mut seen = std::collections::BTreeSet::new();
        offers.retain(|offer| seen.insert(offer.label.clone()));
        offers
    }

    /// The keys that the mapping doesn't have yet.
    fn keys(&self) -> impl Iterator<Item = Completion> {
        let (cell, shape) = (self.cell, &self.cell.shape);
        let mapping = if cell.is_key() { cell.parent() } else { &cell.word.path };
        let has = move |key: &str| {
            self.sheet
                .cells
                .iter()
                .any(|it| it.is_key() && it.word.value == key && it.parent() == mapping)
        };
        // Only a pass's own definition says what it is for, or which engine it runs.
        let overrides =
            shape.name == "Options" && !mapping.is_empty() && !has("engine") && shape.is_narrowed();
        let keys = shape
            .keys()
            .into_iter()
            .filter(move |key| !(has(key) || overrides && ["engine", "doc"].contains(key)));
        keys.map(|key| {
            let detail = Some(shape.child(&YamlKey::Field(key.into())).signature());
            self.as_key(Completion { detail, ..self.offer(key, Kind::Option, shape.key_docs(key)) })
        })
    }

    /// The built-in files of a folder by name, and the user's files of that kind by path.
    fn files(&self, folder: Folder) -> Vec<Completion> {
        file_offers(self.sheet.source(), folder, &self.offer("", Kind::File, None).span)
    }

    /// The passes that an edit can name.
    fn passes(&self) -> Vec<Completion> {
        let source = self.sheet.source();
        let of = |file: &Sheet<'_>| {
            let docs =
                |cell| file.link(cell).and_then(|(path, folder)| file_docs(source, &path, folder));
            let passes = file.cells.iter().filter(|cell| cell.is_pass());
            Vec::from_iter(
                passes.map(|cell| self.offer(pass_name(&cell.word.value), Kind::Pass, docs(cell))),
            )
        };
        pipelines(self.sheet).iter().flat_map(of).collect()
    }
}

/// The path by which the file `from` names the file `to`.
fn relative(from: &str, to: &str) -> String {
    let folder: Vec<_> = Path::new(from).parent().into_iter().flat_map(Path::components).collect();
    let to: Vec<_> = Path::new(to).components().collect();
    let shared = folder.iter().zip(&to).take_while(|(a, b)| a == b).count();
    let start = if shared == folder.len() {
        vec![Component::CurDir]
    } else {
        vec![Component::ParentDir; folder.len() - shared]
    };
    Vec::from_iter(start.iter().chain(&to[shared..]).map(|part| part.as_os_str().to_string_lossy()))
        .join("/")
}
