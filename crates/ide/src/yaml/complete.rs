//! What could be written at the cursor.
//!
//! A marker is put into the text at the cursor, and the text is repaired and read. The scalar that
//! then holds the marker has a purpose and a schema like any other, and those decide.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use tuck_config::{Files, Folder, Kind, SchemaType};
use tuck_ir::{Name, Span, YamlKey};

use super::family::{parameters, pipelines};
use super::file::YamlFile;
use super::hover::{file_docs, parameter_docs};
use super::links::{FileLink, kind_in, pass_name};
use super::occurrence::variables;
use super::ops::ops;
use super::repair::{CURSOR, with_cursor};
use super::scalar::{Purpose, YamlScalar};
use super::schema::{COMMON_PASS_KEYS, NodeSchema, engine_docs};
use crate::answers::{Completion, NameKind};
use crate::context::FileContext;
use crate::expression::{self, Variable, Vocabulary, op_docs};
use crate::paths::FileType;
use crate::spans::line_at;

pub(super) fn completions(yaml: &YamlFile<'_>, offset: usize) -> Option<Vec<Completion>> {
    let marked = yaml.with_words(&with_cursor(yaml.text, offset));
    // If aliases repeat the scalar, the copy that has a purpose is the one that counts.
    let at_cursor = marked.scalars.iter().filter(|scalar| scalar.word.value.contains(CURSOR));
    let scalar = at_cursor.min_by_key(|scalar| scalar.purpose == Purpose::Plain)?;
    let (before, after) = scalar.word.value.split_once(CURSOR)?;

    let typed = TypedScalar { yaml: &marked, scalar, offset, before, after };
    if scalar.purpose.is_expression() { typed.in_expression() } else { Some(typed.in_word()) }
}

/// The built-in names and the workspace's paths that could replace `span`, to name a file of a
/// folder's kind.
pub(crate) fn file_offers(
    context: FileContext<'_>,
    folder: Folder,
    span: &Span,
) -> Vec<Completion> {
    let kind = match folder {
        Folder::Pipelines => NameKind::Pipeline,
        Folder::Passes => NameKind::Pass,
        Folder::Targets | Folder::Ops => NameKind::File,
    };
    let offer = |word: &str, path: Name| Completion {
        docs: file_docs(context, &FileLink { path, folder }),
        ..Completion::plain(word, kind, span)
    };

    let mut offers = Vec::new();
    // Every pipeline has the built-in ops already.
    if folder != Folder::Ops {
        for name in folder.names(&context.db.yaml()) {
            offers.push(offer(&name, folder.path(&name)));
        }
    }
    for path in context.files(FileType::Yaml).filter(|path| *path != context.path) {
        if YamlFile::open(context, path, None).is_some_and(|file| file.kind == kind_in(folder)) {
            offers.push(offer(&relative(context.path, path), path.clone()));
        }
    }
    offers
}

/// The scalar at the cursor.
struct TypedScalar<'s, 'a> {
    /// The file with the cursor marked, whose spans are of no use.
    yaml: &'s YamlFile<'a>,
    scalar: &'s YamlScalar,
    offset: usize,
    /// The scalar's string, on each side of the cursor.
    before: &'s str,
    after: &'s str,
}

impl TypedScalar<'_, '_> {
    /// The bytes of the file that hold so much of the string on each side of the cursor.
    fn span(&self, before: &str, after: &str) -> Span {
        let (head, tail) = self.yaml.text.split_at(self.offset);
        // Escapes and folded lines make the string differ from the file. That side is left alone.
        let mut span = self.offset..self.offset;
        if head.ends_with(before) && !before.contains('\n') {
            span.start -= before.len();
        }
        if tail.starts_with(after) && !after.contains('\n') {
            span.end += after.len();
        }
        span
    }

    /// The bytes of the word at the cursor.
    fn word_span(&self) -> Span {
        // YAML joins a word that is indented under another to it, with a space between.
        let before = self.before.rsplit(' ').next().unwrap_or_default();
        let after = self.after.split(' ').next().unwrap_or_default();
        self.span(before, after)
    }

    fn in_expression(&self) -> Option<Vec<Completion>> {
        let purpose = self.scalar.purpose;
        // A pattern binds its variables, so one that is half-typed there is not yet a name.
        let names = match purpose {
            Purpose::Pattern => Vec::new(),
            _ => variables(self.yaml, self.scalar),
        };
        let variables: Vec<_> =
            names.into_iter().map(|name| Variable { name, detail: None }).collect();
        let library = ops(self.yaml)?.library;
        let vocabulary = Vocabulary {
            library: &library,
            variables: &variables,
            ops: purpose != Purpose::Formula,
            functions: purpose != Purpose::Pattern,
        };

        let text = [self.before, self.after].concat();
        let cursor = self.before.len();
        let is_rule_side = purpose == Purpose::Pattern
            || self.scalar.word.path.last() == Some(&YamlKey::Field("to".into()));
        let mut offers = Vec::new();
        if is_rule_side {
            offers = expression::variant_completions(&text, cursor);
        }
        offers.extend(expression::completions(&text, cursor, vocabulary));
        for offer in &mut offers {
            offer.span = self.span(&text[offer.span.start..cursor], &text[cursor..offer.span.end]);
        }
        Some(offers)
    }

    fn offer(&self, label: &str, kind: NameKind, docs: Option<String>) -> Completion {
        Completion { docs, ..Completion::plain(label, kind, &self.word_span()) }
    }

    /// The offer with a colon after it, unless the text has one.
    fn as_key(&self, mut offer: Completion) -> Completion {
        let rest = self.yaml.text[offer.span.end..].trim_start_matches(['"', '\'', ' ']);
        if !rest.starts_with(':') {
            offer.text += ": ";
        }
        offer
    }

    /// Whether this is a key, or a mapping could start here. YAML reads a first key as a value
    /// until it has a colon.
    fn may_be_key(&self) -> bool {
        let start = self.word_span().start;
        let line_so_far = &self.yaml.text[line_at(self.yaml.text, start).start..start];
        self.scalar.is_key() || line_so_far.chars().all(|c| [' ', '-', '\u{feff}'].contains(&c))
    }

    fn in_word(&self) -> Vec<Completion> {
        let mut offers = match self.scalar.purpose {
            Purpose::Engine => return self.engines(),
            Purpose::File(folder) => file_offers(self.yaml.context(), folder, &self.word_span()),
            Purpose::EditedPass => self.passes(),
            Purpose::Variant if self.may_be_key() => self.op_keys(),
            Purpose::Operand => {
                let names = variables(self.yaml, self.scalar);
                names.iter().map(|name| self.offer(name, NameKind::Value, None)).collect()
            }
            _ => Vec::new(),
        };
        if self.may_be_key() {
            offers.extend(self.keys());
        }
        if !self.scalar.is_key() {
            offers.extend(self.values());
        }

        let mut seen = BTreeSet::new();
        offers.retain(|offer| seen.insert(offer.label.clone()));
        offers
    }

    /// The built-in engines, and then those that the host adds.
    fn engines(&self) -> Vec<Completion> {
        let built_in = NodeSchema::of(Kind::Pass).field("engine").values();
        let mut names: Vec<Name> = built_in.iter().map(|value| value.text.into()).collect();
        names.extend(self.yaml.context().db.yaml().engines());
        names.iter().map(|name| self.offer(name, NameKind::Choice, engine_docs(name))).collect()
    }

    /// Every op, as a key.
    fn op_keys(&self) -> Vec<Completion> {
        let Some(ops) = ops(self.yaml) else { return Vec::new() };
        let mut offers = Vec::new();
        for op in ops.library.iter() {
            let offer = self.offer(&op.header().name, NameKind::Op, Some(op_docs(op)));
            offers.push(self.as_key(Completion { detail: Some(op.usage()), ..offer }));
        }
        offers
    }

    /// The keys that the mapping doesn't have yet.
    fn keys(&self) -> Vec<Completion> {
        let schema = &self.scalar.schema;
        let mapping = self.scalar.node_path();
        let has = |key: &str| {
            let mut scalars = self.yaml.scalars.iter();
            scalars.any(|scalar| {
                scalar.is_key() && scalar.word.value == key && scalar.parent() == mapping
            })
        };
        // Only a pass's own definition says what it is for, or which engine it runs.
        let is_override = schema.is(SchemaType::Options)
            && !mapping.is_empty()
            && !has("engine")
            && schema.is_narrowed();

        let mut offers = Vec::new();
        for key in schema.keys() {
            if has(key) || is_override && COMMON_PASS_KEYS.contains(&key) {
                continue;
            }
            let offer = self.offer(key, NameKind::Option, schema.key_docs(key));
            let detail = Some(schema.field(key).signature());
            offers.push(self.as_key(Completion { detail, ..offer }));
        }
        offers
    }

    /// The values that the schema lists, and the parameters if one may stand here.
    fn values(&self) -> Vec<Completion> {
        let schema = &self.scalar.schema;
        let mut offers = Vec::new();
        for value in schema.values() {
            offers.push(self.offer(value.text, NameKind::Choice, value.docs.map(String::from)));
        }

        let has_dollar = self.scalar.purpose == Purpose::Parameter;
        if has_dollar || schema.takes_parameter() && !self.may_be_key() {
            for (_, word) in parameters(self.yaml) {
                let docs = parameter_docs(self.yaml, &word.value);
                offers.push(self.offer(&format!("${}", word.value), NameKind::Value, docs));
            }
        }
        offers
    }

    /// The passes that an edit can name.
    fn passes(&self) -> Vec<Completion> {
        let mut offers = Vec::new();
        for pipeline in pipelines(self.yaml) {
            for pass in pipeline.scalars.iter().filter(|scalar| scalar.is_pass()) {
                let docs =
                    pipeline.link(pass).and_then(|link| file_docs(self.yaml.context(), &link));
                offers.push(self.offer(pass_name(&pass.word.value), NameKind::Pass, docs));
            }
        }
        offers
    }
}

/// The path by which the file `from` names the file `to`. It always starts with a dot, which tells
/// it from a built-in name.
fn relative(from: &str, to: &str) -> String {
    let folder: Vec<_> = Path::new(from).parent().into_iter().flat_map(Path::components).collect();
    let to: Vec<_> = Path::new(to).components().collect();
    let shared = folder.iter().zip(&to).take_while(|(a, b)| a == b).count();

    let mut components = match folder.len() - shared {
        0 => vec![Component::CurDir],
        levels => vec![Component::ParentDir; levels],
    };
    components.extend(&to[shared..]);
    let names: Vec<_> = components.iter().map(|it| it.as_os_str().to_string_lossy()).collect();
    names.join("/")
}
