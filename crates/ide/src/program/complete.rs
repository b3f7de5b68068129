//! What could be written at a place in a file.

use tuck_ir::syntax::{Token, TokenKind, Unit, quoted};
use tuck_ir::{Op, Span};

use super::file::File;
use super::types::signature;
use crate::expression::{Typing, Variable, Vocabulary, completions};
use crate::{Completion, Kind};

const FORMS: [&str; 3] = ["graph", "plan", "program"];
const NOTES: [&str; 12] = [
    "view", "lazy", "unset", "over", "holds", "remote", "after", "merged", "within", "on", "from",
    "by",
];

fn keywords(typing: &Typing<'_>, words: &[&str]) -> Vec<Completion> {
    words.iter().map(|word| typing.offer(word, Kind::Keyword)).collect()
}

/// The tokens that lie outside every bracket, and whether all the brackets are closed.
fn outermost<'t, 'a>(tokens: &'t [Token<'a>]) -> (Vec<&'t Token<'a>>, bool) {
    let (mut outermost, mut depth) = (Vec::new(), 0usize);
    for token in tokens {
        depth =
            depth.saturating_sub(matches!(token.kind, TokenKind::Symbol(")" | "]" | "}")).into());
        outermost.extend((depth == 0).then_some(token));
        depth += usize::from(matches!(token.kind, TokenKind::Symbol("(" | "[" | "{")));
    }
    (outermost, depth == 0)
}

impl File<'_> {
    pub(super) fn completions(&self, offset: usize) -> Option<Vec<Completion>> {
        let typing = Typing::at(self.source.text, offset)?;
        // A graph with a broken heading has no tree, so it is the tokens that tell a heading from a
        // body.
        let opens = |pair: &[Token<'_>]| {
            pair[0].starts_line
                && FORMS.iter().any(|form| pair[0].is(form))
                && pair[1].kind.content().is_some()
        };
        let graph = typing
            .before()
            .windows(2)
            .rposition(opens)
            .map_or(&[][..], |at| &typing.before()[at..]);
        let (outermost, is_closed) = outermost(graph);
        if is_closed && outermost.last().is_none_or(|last| last.is("}")) {
            return Some(keywords(&typing, &FORMS));
        }
        match graph.iter().find(|token| token.is("{")) {
            Some(brace) => {
                let unit = self
                    .unit_at(offset)
                    .filter(|unit| unit.extent.span.start == graph[0].span.start)?;
                let line = self.line_at(offset);
                self.in_line(unit, &typing, line.start.max(brace.span.end)..line.end, offset)
            }
            None if graph.last()?.is(":") => {
                Some(typing.types().chain(keywords(&typing, &["weight"])).collect())
            }
            None => graph.last()?.is("weight").then(|| typing.types().collect()),
        }
    }

    fn in_line(
        &self,
        unit: &Unit,
        typing: &Typing<'_>,
        line: Span,
        offset: usize,
    ) -> Option<Vec<Completion>> {
        let before = &typing.before()
            [typing.before().partition_point(|token| token.span.start < line.start)..];
        let values = |end| {
            Some(self.variables(unit, end).iter().map(|value| typing.variable(value)).collect())
        };
        let (Some(first), Some(last)) = (before.first(), before.last()) else {
            return self.line_starts(typing);
        };
        let (outermost, is_closed) = outermost(before);
        let is_value = before.get(1).is_some_and(|second| second.is("("))
            || outermost.iter().any(|token| token.is("="));
        let note = outermost
            .iter()
            .rfind(|token| token.is("@") || NOTES.iter().any(|word| token.is(word)));
        let takes_values = note
            .is_some_and(|note| ["over", "holds", "after", "@"].iter().any(|word| note.is(word)));
        match last.kind {
            _ if first.is("return") => {
                (last.is("return") || last.is(",")).then(|| values(line.start))?
            }
            TokenKind::Word("buffer" | "live" | "to") if first.is("buffer") => values(usize::MAX),
            TokenKind::Symbol(":") if !is_value => Some(typing.types().collect()),
            _ if !is_value => None,
            // A buffer may be named after a value that is defined later.
            TokenKind::Symbol("@") => values(usize::MAX),
            TokenKind::Word("over" | "holds" | "after") | TokenKind::Symbol(",")
                if is_closed && takes_values =>
            {
                values(line.start)
            }
            TokenKind::Word("on") if is_closed => Some(keywords(typing, &["device", "io"])),
            TokenKind::Word("within" | "device" | "from" | "by") if is_closed => None,
            _ if is_closed && (note.is_some() || last.is(")") || last.is("}")) => {
                Some(keywords(typing, &NOTES))
            }
            _ => {
                let start = outermost
                    .iter()
                    .find(|token| token.is("="))
                    .map_or(line.start, |equals| equals.span.end);
                self.in_expression(
                    unit,
                    typing,
                    start..line.end,
                    offset,
                    &self.variables(unit, line.start),
                )
            }
        }
    }

    /// A line that doesn't start with a new name starts with a keyword, or calls an op for its side
    /// effect.
    fn line_starts(&self, typing: &Typing<'_>) -> Option<Vec<Completion>> {
        let library = self.library()?;
        let ops = library
            .iter()
            .map(|op| &op.header().name)
            .filter(|name| library.has_effects(&Op::named(name, [])));
        let keywords = keywords(typing, &["return", "for", "whole", "buffer"]);
        Some(keywords.into_iter().chain(ops.map(|name| typing.offer(name, Kind::Op))).collect())
    }

    fn in_expression(
        &self,
        unit: &Unit,
        typing: &Typing<'_>,
        span: Span,
        offset: usize,
        variables: &[Variable],
    ) -> Option<Vec<Completion>> {
        let vocabulary =
            Vocabulary { library: self.library()?, variables, ops: true, functions: true };
        let mut all = completions(&self.source.text[span.clone()], offset - span.start, vocabulary);
        all.iter_mut()
            .for_each(|one| one.span = span.start + one.span.start..span.start + one.span.end);
        if typing.before().last().is_some_and(|equals| equals.span.end == span.start) {
            let graph = |graph: &Unit| Completion {
                detail: Some(signature(graph)),
                ..typing.offer(&quoted(&graph.name), Kind::Graph)
            };
            all.extend(
                self.callable_from(unit).map(graph).chain(keywords(typing, &["fused", "piece"])),
            );
            // What follows a line's `=` is nearly always a call.
            all.sort_by_key(|one| !matches!(one.kind, Kind::Graph | Kind::Op));
        }
        Some(all)
    }

    /// The values that are defined before an offset, latest first.
    fn variables(&self, unit: &Unit, end: usize) -> Vec<Variable> {
        let types = self.types(unit);
        let names =
            unit.definitions().rev().filter(|name| name.span.start < end).map(|name| &name.item);
        names
            .map(|name| Variable {
                name: name.clone(),
                detail: types.get(name).map(|ty| ty.to_string()),
            })
            .collect()
    }
}
