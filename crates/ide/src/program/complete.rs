//! What could be written at a place in a file.
//!
//! The line being typed seldom parses, so it is the tokens before the cursor that decide.

use tuck_ir::syntax::{Token, TokenKind, Unit, quoted};
use tuck_ir::{Op, Span};

use super::file::ProgramFile;
use super::types::signature;
use crate::answers::{Completion, NameKind};
use crate::expression::{TypedWord, Variable, Vocabulary, completions};
use crate::spans::shifted;

const FORMS: [&str; 3] = ["graph", "plan", "program"];
const NOTES: [&str; 13] = [
    "view", "lazy", "unset", "over", "overlaps", "holds", "remote", "after", "merged", "within",
    "on", "from", "by",
];

fn keywords(typing: &TypedWord<'_>, words: &[&str]) -> Vec<Completion> {
    words.iter().map(|word| typing.offer(word, NameKind::Keyword)).collect()
}

/// Some tokens, without what lies within their brackets.
struct TopLevel<'t, 'a> {
    tokens: Vec<&'t Token<'a>>,
    /// Whether every bracket is closed.
    is_closed: bool,
}

impl<'t, 'a> TopLevel<'t, 'a> {
    fn of(all: &'t [Token<'a>]) -> Self {
        let mut tokens = Vec::new();
        let mut depth: usize = 0;
        for token in all {
            if token.is_closing() {
                depth = depth.saturating_sub(1);
            }
            if depth == 0 {
                tokens.push(token);
            }
            if token.is_opening() {
                depth += 1;
            }
        }
        Self { tokens, is_closed: depth == 0 }
    }
}

/// The tokens from the start of the last graph's heading on.
fn last_graph<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let opens_graph = |pair: &[Token<'_>]| {
        pair[0].starts_line && pair[0].is_any(&FORMS) && pair[1].kind.content().is_some()
    };
    tokens.windows(2).rposition(opens_graph).map_or(&[], |start| &tokens[start..])
}

/// What the tokens of a line so far call for next.
enum NextWord {
    Nothing,
    LineStart,
    /// A value that an earlier line defines.
    EarlierValue,
    /// Any value of the graph.
    AnyValue,
    ElementType,
    Keyword(&'static [&'static str]),
    /// More of an expression, which starts after the line's `=` if it has one.
    Expression {
        after_equals: Option<usize>,
    },
}

impl NextWord {
    fn after(tokens: &[Token<'_>]) -> Self {
        let (Some(first), Some(last)) = (tokens.first(), tokens.last()) else {
            return Self::LineStart;
        };
        if first.is("return") {
            return if last.is_any(&["return", ","]) { Self::EarlierValue } else { Self::Nothing };
        }
        if first.is("buffer") && last.is_any(&["buffer", "live", "to"]) {
            return Self::AnyValue;
        }

        let top = TopLevel::of(tokens);
        let equals = top.tokens.iter().find(|token| token.is("="));
        let is_bare_call = tokens.get(1).is_some_and(|second| second.is("("));
        if equals.is_none() && !is_bare_call {
            return if last.is(":") { Self::ElementType } else { Self::Nothing };
        }
        // A buffer may be named after a value that is defined later.
        if last.is("@") {
            return Self::AnyValue;
        }

        let expression = Self::Expression { after_equals: equals.map(|equals| equals.span.end) };
        if !top.is_closed {
            return expression;
        }
        let note = top.tokens.iter().rfind(|token| token.is("@") || token.is_any(&NOTES));
        let takes_values =
            note.is_some_and(|note| note.is_any(&["over", "overlaps", "holds", "after", "@"]));
        match last.kind {
            TokenKind::Word("over" | "overlaps" | "holds" | "after") | TokenKind::Symbol(",")
                if takes_values =>
            {
                Self::EarlierValue
            }
            TokenKind::Word("on") => Self::Keyword(&["device", "io"]),
            TokenKind::Word("within" | "device" | "from" | "by") => Self::Nothing,
            _ if note.is_some() || last.is_any(&[")", "}"]) => Self::Keyword(&NOTES),
            _ => expression,
        }
    }
}

impl ProgramFile<'_> {
    pub(super) fn completions(&self, offset: usize) -> Option<Vec<Completion>> {
        let typing = TypedWord::at(self.context.text, offset)?;
        // A graph with a broken heading has no tree, so it is the tokens that tell a heading from a
        // body.
        let graph = last_graph(typing.before());
        let top = TopLevel::of(graph);
        let is_between_graphs = top.is_closed && top.tokens.last().is_none_or(|last| last.is("}"));
        if is_between_graphs {
            return Some(keywords(&typing, &FORMS));
        }

        if let Some(brace) = graph.iter().find(|token| token.is("{")) {
            let start = graph[0].span.start;
            let unit = self.unit_at(offset).filter(|unit| unit.extent.span.start == start)?;
            // The body may begin on the heading's line.
            let line = self.statement_span(offset);
            return self.in_line(unit, &typing, line.start.max(brace.span.end)..line.end, offset);
        }

        // This is the heading, where only a parameter's type can be offered.
        match graph.last()?.kind {
            TokenKind::Symbol(":") => {
                Some(typing.types().chain(keywords(&typing, &["weight", "state"])).collect())
            }
            TokenKind::Word("weight" | "state") => Some(typing.types().collect()),
            _ => None,
        }
    }

    fn in_line(
        &self,
        unit: &Unit,
        typing: &TypedWord<'_>,
        line: Span,
        offset: usize,
    ) -> Option<Vec<Completion>> {
        let values_before = |end: usize| {
            Some(self.variables(unit, end).iter().map(|value| typing.variable(value)).collect())
        };
        let earlier_lines = typing.before().partition_point(|token| token.span.start < line.start);
        match NextWord::after(&typing.before()[earlier_lines..]) {
            NextWord::Nothing => None,
            NextWord::LineStart => self.line_starts(typing),
            NextWord::EarlierValue => values_before(line.start),
            NextWord::AnyValue => values_before(usize::MAX),
            NextWord::ElementType => Some(typing.types().collect()),
            NextWord::Keyword(words) => Some(keywords(typing, words)),
            NextWord::Expression { after_equals } => {
                let span = after_equals.unwrap_or(line.start)..line.end;
                self.in_expression(unit, typing, span, offset, &self.variables(unit, line.start))
            }
        }
    }

    /// A line that doesn't start with a new name starts with a keyword, or calls an op for its side
    /// effect.
    fn line_starts(&self, typing: &TypedWord<'_>) -> Option<Vec<Completion>> {
        let library = self.library()?;
        let ops = library
            .iter()
            .map(|op| &op.header().name)
            .filter(|name| library.has_effects(&Op::named(name, [])));
        let keywords = keywords(typing, &["return", "for", "whole", "buffer"]);
        Some(keywords.into_iter().chain(ops.map(|name| typing.offer(name, NameKind::Op))).collect())
    }

    fn in_expression(
        &self,
        unit: &Unit,
        typing: &TypedWord<'_>,
        span: Span,
        offset: usize,
        variables: &[Variable],
    ) -> Option<Vec<Completion>> {
        let vocabulary =
            Vocabulary { library: self.library()?, variables, ops: true, functions: true };
        let mut all =
            completions(&self.context.text[span.clone()], offset - span.start, vocabulary);
        for completion in &mut all {
            completion.span = shifted(&completion.span, span.start);
        }

        // Graphs, fused ops and pieces stand only as the whole of a definition.
        let is_first_word = typing.before().last().is_some_and(|last| last.span.end == span.start);
        if is_first_word {
            let graph = |graph: &Unit| Completion {
                detail: Some(signature(graph)),
                ..typing.offer(&quoted(&graph.name), NameKind::Graph)
            };
            all.extend(self.callable_from(unit).map(graph));
            all.extend(keywords(typing, &["fused", "piece"]));
            // What follows a line's `=` is nearly always a call.
            all.sort_by_key(|one| !matches!(one.kind, NameKind::Graph | NameKind::Op));
        }
        Some(all)
    }

    /// The values that are defined before an offset, latest first.
    fn variables(&self, unit: &Unit, end: usize) -> Vec<Variable> {
        let types = self.types(unit);
        let names =
            unit.definitions().rev().filter(|(_, span)| span.start < end).map(|(name, _)| name);
        names
            .map(|name| Variable {
                name: name.clone(),
                detail: types.get(name).map(|ty| ty.to_string()),
            })
            .collect()
    }
}
