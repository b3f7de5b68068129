//! What could be written at a place in an expression.

use tuck_config::{AttrType, AttributeSlot};
use tuck_ir::syntax::{Token, TokenKind, enclosed, quoted, tokens};
use tuck_ir::{DType, Name, Span};
use tuck_ops::Library;

use super::brackets::{OpenBrackets, OpenCall, name};
use super::docs::{attribute_docs, op_docs, signature, slot, type_docs};
use super::functions::FunctionHelp;
use super::mention::{MentionRole, mentions};
use crate::answers::{Completion, NameKind};

const STRING_QUOTES: [char; 2] = ['"', '\''];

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
pub(crate) struct TypedWord<'a> {
    span: Span,
    /// The quote that the word opens with, if it is a string.
    quote: Option<char>,
    tokens: Vec<Token<'a>>,
    /// How many tokens lie before the word.
    count_before: usize,
}

impl<'a> TypedWord<'a> {
    /// There is no word in a comment or a number.
    pub(crate) fn at(text: &'a str, offset: usize) -> Option<Self> {
        let tokens: Vec<_> = tokens(text).collect();
        let started = tokens.partition_point(|token| token.span.start < offset);
        let last = tokens[..started].last();

        // Between tokens, or just after a symbol, the word is still empty.
        let mut span = offset..offset;
        let mut count_before = started;
        if let Some(last) = last.filter(|last| last.span.end >= offset) {
            match last.kind {
                TokenKind::Int(_) | TokenKind::Float(_) => return None,
                TokenKind::Symbol(_) => {}
                // A quote that is not closed yet runs to the end of the line.
                TokenKind::Invalid(_) => {
                    span = last.span.start..offset;
                    count_before -= 1;
                }
                _ => {
                    span = last.span.clone();
                    count_before -= 1;
                }
            }
        } else if ends_in_comment(&text[last.map_or(0, |last| last.span.end)..offset]) {
            return None;
        }

        let quote = text[span.clone()].chars().next().filter(|first| STRING_QUOTES.contains(first));
        Some(Self { span, quote, tokens, count_before })
    }

    /// The tokens before the word.
    pub(crate) fn before(&self) -> &[Token<'a>] {
        &self.tokens[..self.count_before]
    }

    /// A completion that writes its label.
    pub(crate) fn offer(&self, label: &str, kind: NameKind) -> Completion {
        Completion::plain(label, kind, &self.span)
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = Completion> {
        let offer = |dtype: DType| Completion {
            docs: Some(type_docs(dtype)),
            ..self.offer(dtype.name(), NameKind::Type)
        };
        DType::ALL.into_iter().map(offer)
    }

    pub(crate) fn variable(&self, variable: &Variable) -> Completion {
        Completion {
            detail: variable.detail.clone(),
            ..self.offer(&quoted(&variable.name), NameKind::Value)
        }
    }

    /// The values of an attribute, where they can be listed.
    fn choices(&self, slot: &AttributeSlot) -> Vec<Completion> {
        let word = |word: &Name| {
            let text = enclosed(word, self.quote.unwrap_or('\''));
            // Editors filter by what has been typed, which includes the quote once there is one.
            let label = if self.quote.is_some() { &*text } else { word };
            Completion { text: text.clone(), ..self.offer(label, NameKind::Choice) }
        };
        match slot.kind {
            AttrType::Bool => {
                ["true", "false"].map(|truth| self.offer(truth, NameKind::Choice)).into()
            }
            AttrType::Dtype => self.types().collect(),
            _ => slot.one_of.iter().map(word).collect(),
        }
    }

    /// The attributes that a call has on either side of this word.
    fn given_attributes(&self, call: &OpenCall) -> Vec<Name> {
        let mut given = Vec::new();
        let mut brackets = OpenBrackets::default();
        for at in call.bracket..self.tokens.len() {
            brackets.pass(&self.tokens, at);
            if brackets.depth() == 0 {
                break;
            }
            // The word itself doesn't count, since a completion replaces it.
            if brackets.depth() == 1 && self.tokens[at].is("=") {
                let key = &self.tokens[at - 1];
                given.extend(name(key).filter(|_| key.span != self.span));
            }
        }
        given
    }

    /// The attributes that a call has not been given.
    fn attributes(&self, library: &Library, call: &OpenCall) -> Vec<Completion> {
        let Some(op) = library.find(&call.callee) else { return Vec::new() };
        let given = self.given_attributes(call);
        let next = self.tokens.iter().find(|token| token.span.start >= self.span.end);
        let equals = if next.is_some_and(|next| next.is("=")) { "" } else { "=" };

        let offer = |slot: &AttributeSlot| Completion {
            detail: Some(signature(slot)),
            docs: Some(attribute_docs(&call.callee, slot)),
            text: format!("{}{equals}", slot.name),
            ..self.offer(&slot.name, NameKind::Attribute)
        };
        op.header()
            .attributes
            .iter()
            .filter(|slot| !given.contains(&slot.name))
            .map(offer)
            .collect()
    }

    /// The ops and functions.
    fn callees(&self, vocabulary: Vocabulary<'_>) -> Vec<Completion> {
        let offer = |name: &str, usage, docs| Completion {
            detail: Some(usage),
            docs: Some(docs),
            ..self.offer(name, NameKind::Op)
        };
        let mut offers = Vec::new();
        if vocabulary.ops {
            for op in vocabulary.library.iter() {
                offers.push(offer(&op.header().name, op.usage(), op_docs(op)));
            }
        }
        if vocabulary.functions {
            for function in FunctionHelp::all() {
                // `max` is both, and is offered once.
                if !vocabulary.ops || vocabulary.library.find(function.name).is_none() {
                    offers.push(offer(function.name, function.usage(), function.docs()));
                }
            }
        }
        offers
    }

    /// The variables in scope: those that `text` binds before this word, latest first, and then the
    /// `outer` ones that they don't hide.
    fn variables(&self, text: &str, outer: &[Variable]) -> Vec<Completion> {
        let mut bound = Vec::new();
        for mention in mentions(&text[..self.span.start]).into_iter().rev() {
            if mention.role == MentionRole::Binding {
                bound.push(Variable { name: mention.name, detail: None });
            }
        }
        let visible = outer.iter().filter(|outer| bound.iter().all(|own| own.name != outer.name));
        bound.iter().chain(visible).map(|variable| self.variable(variable)).collect()
    }
}

/// The variants, if the word at an offset follows the outermost call of a rule's side.
pub(crate) fn variant_completions(text: &str, offset: usize) -> Vec<Completion> {
    let Some(typing) = TypedWord::at(text, offset) else { return Vec::new() };
    let follows_call = typing.before().last().is_some_and(|last| {
        last.is_any(&[")", "}"]) && !text[last.span.end..typing.span.start].contains('\n')
    });
    if !follows_call || OpenBrackets::after(typing.before()).depth() > 0 {
        return Vec::new();
    }
    let variants = [
        ("over", "`over x`: the result is written over the operand `x`."),
        ("view", "The result is a view of its operand, and nothing runs."),
        ("holds", "`holds a, b`: these operands are written straight into the result."),
    ];
    let offer = |(word, docs): (&str, &str)| Completion {
        docs: Some(docs.into()),
        ..typing.offer(word, NameKind::Choice)
    };
    variants.map(offer).into()
}

/// Whether the text between two tokens ends within a comment.
fn ends_in_comment(gap: &str) -> bool {
    gap.rsplit(['\n', '\r']).next().is_some_and(|line| line.contains('#'))
}

/// What could be written at an offset of an expression or a block, best first.
pub(crate) fn completions(
    text: &str,
    offset: usize,
    vocabulary: Vocabulary<'_>,
) -> Vec<Completion> {
    let Some(typing) = TypedWord::at(text, offset) else { return Vec::new() };
    let library = vocabulary.library;

    // What the call around the word suggests, to go before the variables or after them.
    let mut offers = Vec::new();
    let mut after_variables = Vec::new();
    let mut wants_tensor = true;
    if let Some(call) = OpenBrackets::after(typing.before()).innermost_call() {
        match typing.before() {
            [.., key, equals] if equals.is("=") => {
                wants_tensor = false;
                if let Some(slot) = name(key).and_then(|key| slot(library, &call.callee, &key)) {
                    offers = typing.choices(slot);
                }
            }
            [.., last] if last.is(",") => offers = typing.attributes(library, call),
            // A first argument is far more often an operand.
            [.., last] if last.is("(") => after_variables = typing.attributes(library, call),
            _ => {}
        }
    }
    if typing.quote.is_some() {
        offers.retain(|choice| choice.label.starts_with(STRING_QUOTES));
        return offers;
    }

    offers.extend(typing.variables(text, vocabulary.variables));
    offers.extend(after_variables);
    offers.extend(typing.callees(Vocabulary { ops: vocabulary.ops && wants_tensor, ..vocabulary }));
    if wants_tensor {
        offers.extend(typing.types());
    }
    offers
}
