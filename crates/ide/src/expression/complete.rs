//! What could be written at a place in an expression.

use tuck_config::{AttrType, AttributeSlot};
use tuck_ir::syntax::{Token, TokenKind, enclosed, quoted, tokens};
use tuck_ir::{DType, Name, Span};
use tuck_ops::Library;
use tuck_ops::language::FUNCTIONS;

use super::docs::{attribute_docs, function_docs, op_docs, signature, slot, type_docs};
use super::mention::{Role, mentions, name, track};
use crate::{Completion, Kind};

/// A name that an expression may read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Variable {
    pub(crate) name: Name,
    /// Its type, or a few words on what it is.
    pub(crate) detail: Option<String>,
}

/// What an expression may name, besides what it binds itself.
#[derive(Clone, Copy)]
pub(crate) struct Vocabulary<'a> {
    pub(crate) library: &'a Library,
    /// The variables, likeliest first.
    pub(crate) variables: &'a [Variable],
    /// Whether it may call ops, as a condition may not.
    pub(crate) ops: bool,
    /// Whether it may call functions, as a pattern may not.
    pub(crate) functions: bool,
}

/// The word that is being typed, which completions replace, and the tokens around it.
pub(crate) struct Typing<'a> {
    span: Span,
    /// The quote that the word opens with, if it is a string.
    quote: Option<char>,
    tokens: Vec<Token<'a>>,
    /// How many tokens lie before the word.
    count_before: usize,
}

impl<'a> Typing<'a> {
    /// There is no word in a comment or a number.
    pub(crate) fn at(text: &'a str, offset: usize) -> Option<Self> {
        let tokens: Vec<_> = tokens(text).collect();
        let started = tokens.partition_point(|token| token.span.start < offset);
        let (span, count_before) = match tokens[..started].last() {
            Some(last) if last.span.end >= offset => match last.kind {
                TokenKind::Int(_) | TokenKind::Float(_) => return None,
                TokenKind::Symbol(_) => (offset..offset, started),
                // A quote that is not closed yet runs to the end of the line.
                TokenKind::Invalid(_) => (last.span.start..offset, started - 1),
                _ => (last.span.clone(), started - 1),
            },
            last => {
                let gap = &text[last.map_or(0, |last| last.span.end)..offset];
                let is_comment =
                    gap.rsplit(['\n', '\r']).next().is_some_and(|line| line.contains('#'));
                (!is_comment).then_some((offset..offset, started))?
            }
        };
        let quote = text[span.clone()].chars().next().filter(|first| ['"', '\''].contains(first));
        Some(Self { span, quote, tokens, count_before })
    }

    /// The tokens before the word.
    pub(crate) fn before(&self) -> &[Token<'a>] {
        &self.tokens[..self.count_before]
    }

    /// A completion that writes its label.
    pub(crate) fn offer(&self, label: &str, kind: Kind) -> Completion {
        Completion::plain(label, kind, &self.span)
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = Completion> {
        let offer = |dtype: DType| Completion {
            docs: Some(type_docs(dtype)),
            ..self.offer(dtype.name(), Kind::Type)
        };
        DType::ALL.into_iter().map(offer)
    }

    pub(crate) fn variable(&self, variable: &Variable) -> Completion {
        Completion {
            detail: variable.detail.clone(),
            ..self.offer(&quoted(&variable.name), Kind::Value)
        }
    }

    /// The values of an attribute, where they can be listed.
    fn choices(&self, slot: &AttributeSlot) -> Vec<Completion> {
        let word = |word: &Name| {
            let text = enclosed(word, self.quote.unwrap_or('\''));
            // Editors filter by what has been typed, which includes the quote once there is one.
            let label = if self.quote.is_some() { &*text } else { word };
            Completion { text: text.clone(), ..self.offer(label, Kind::Choice) }
        };
        match slot.kind {
            AttrType::Bool => ["true", "false"].map(|truth| self.offer(truth, Kind::Choice)).into(),
            AttrType::Dtype => self.types().collect(),
            _ => slot.one_of.iter().map(word).collect(),
        }
    }

    /// The attributes that the call whose bracket is this token has not been given.
    fn attributes(&self, library: &Library, op: &str, bracket: usize) -> Vec<Completion> {
        let (mut open, mut given) = (Vec::new(), Vec::new());
        for at in bracket..self.tokens.len() {
            track(&mut open, &self.tokens, at);
            if open.is_empty() {
                break;
            } else if open.len() == 1
                && self.tokens[at].is("=")
                && self.tokens[at - 1].span != self.span
            {
                given.extend(name(&self.tokens[at - 1]));
            }
        }
        let next = self.tokens.iter().find(|token| token.span.start >= self.span.end);
        let equals = if next.is_some_and(|next| next.is("=")) { "" } else { "=" };
        let offer = |slot: &AttributeSlot| Completion {
            detail: Some(signature(slot)),
            docs: Some(attribute_docs(op, slot)),
            text: format!("{}{equals}", slot.name),
            ..self.offer(&slot.name, Kind::Attribute)
        };
        let slots = library.find(op).into_iter().flat_map(|op| &op.header().attributes);
        slots.filter(|slot| !given.contains(&slot.name)).map(offer).collect()
    }

    fn callees(&self, vocabulary: Vocabulary<'_>) -> Vec<Completion> {
        let offer = |name: &str, usage, docs| Completion {
            detail: Some(usage),
            docs: Some(docs),
            ..self.offer(name, Kind::Op)
        };
        let ops = vocabulary.library.iter().filter(|_| vocabulary.ops);
        let ops = ops.map(|op| offer(&op.header().name, op.usage(), op_docs(op)));
        let is_hidden = |name| vocabulary.ops && vocabulary.library.find(name).is_some();
        let functions =
            FUNCTIONS.iter().filter(|function| vocabulary.functions && !is_hidden(function.0));
        let function = |function @ (name, parameters, _): &(&str, &str, &str)| {
            offer(name, format!("{name}({parameters})"), function_docs(function))
        };
        ops.chain(functions.map(function)).collect()
    }
}

/// What could be written at an offset of an expression or a block, best first.
pub(crate) fn completions(
    text: &str,
    offset: usize,
    vocabulary: Vocabulary<'_>,
) -> Vec<Completion> {
    let Some(typing) = Typing::at(text, offset) else { return Vec::new() };
    let (before, mut open) = (typing.before(), Vec::new());
    (0..before.len()).for_each(|at| track(&mut open, before, at));
    let call = open.last().and_then(|bracket| Some((bracket.callee.as_ref()?, bracket.at)));
    let (mut first, mut attributes, mut wants_tensor) = (Vec::new(), Vec::new(), true);
    match (call, before) {
        (Some((op, _)), [.., key, equals]) if equals.is("=") => {
            let slot = name(key).and_then(|key| slot(vocabulary.library, op, &key));
            (first, wants_tensor) =
                (slot.map_or_else(Vec::new, |slot| typing.choices(slot)), false);
        }
        (Some((op, bracket)), [.., last]) if last.is(",") || last.is("(") => {
            attributes = typing.attributes(vocabulary.library, op, bracket);
            if last.is(",") {
                first = std::mem::take(&mut attributes);
            }
        }
        _ => {}
    }
    if typing.quote.is_some() {
        first.retain(|choice| choice.label.starts_with(['"', '\'']));
        return first;
    }
    let bound = mentions(&text[..typing.span.start])
        .into_iter()
        .filter(|mention| mention.role == Role::Binding);
    let bound: Vec<_> =
        bound.rev().map(|mention| Variable { name: mention.name, detail: None }).collect();
    let outer =
        vocabulary.variables.iter().filter(|outer| bound.iter().all(|own| own.name != outer.name));
    first.extend(bound.iter().chain(outer).map(|variable| typing.variable(variable)));
    first.extend(attributes);
    first.extend(typing.callees(Vocabulary { ops: vocabulary.ops && wants_tensor, ..vocabulary }));
    if wants_tensor {
        first.extend(typing.types());
    }
    first
}
