//! Parsing an edited file, in which only the lines near the edit are read again.
//!
//! A line's tree depends on nothing but its tokens and the few that the parser looks ahead at. So
//! where the parser comes to the start of a line that it has read before, and that text is
//! untouched, it takes the old tree.

use std::ops::Range;
use std::sync::Arc;

use super::cursor::Cursor;
use super::shift::Shift;
use super::{Statement, Unit};
use crate::{Diagnostic, Limit, Name, Site, Span};

/// Parses the versions of one file. What it has read before changes only how soon it answers.
#[derive(Default)]
pub struct Parser {
    text: String,
    lines: Vec<Line>,
}

impl Parser {
    /// As much as can be read of the file, and its errors.
    pub fn parse(&mut self, file: &Name, text: &str) -> (Vec<Unit>, Vec<Diagnostic>) {
        let site = Site::Text { file: file.clone(), span: 0..0 };
        // No token is shorter than a byte, so a usual text needn't be counted.
        if let Some(token) = (text.len() > Limit::TOKENS.most)
            .then(|| super::tokens(text).nth(Limit::TOKENS.most))
            .flatten()
        {
            return (
                Vec::new(),
                vec![
                    Limit::TOKENS.refusal("the text").at(site.within(&token.span), "from here on"),
                ],
            );
        }
        let mut lines = Lines::after_edit(std::mem::take(self), text);
        let parsed = Cursor::new(text, &site).units(&mut lines);
        *self = Self { text: text.into(), lines: lines.read };
        parsed
    }
}

/// Parses a file into as much as can be read of it, and its errors.
pub fn parse_file(file: &Name, text: &str) -> (Vec<Unit>, Vec<Diagnostic>) {
    Parser::default().parse(file, text)
}

/// A statement that has no error and is in no loop.
struct Line {
    statement: Arc<Statement>,
    /// The bytes that were lexed to read it: its own, and those of the tokens looked ahead at.
    seen: Span,
    /// The positions of its own tokens among the file's.
    tokens: Range<usize>,
}

/// The lines of the last version that an edit has left alone, and those of this version so far.
pub(super) struct Lines {
    /// In order, with `seen` as it is in this version, and the trees as they were.
    kept: std::iter::Peekable<std::vec::IntoIter<Line>>,
    /// The last version's lines that start at or after this offset lay below the edit, and have
    /// moved `by` so much.
    below: usize,
    by: isize,
    read: Vec<Line>,
}

impl Lines {
    fn after_edit(Parser { text: old, mut lines }: Parser, new: &str) -> Self {
        let (old, new) = (old.as_bytes(), new.as_bytes());
        let same = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        // The lexer looks a little past a token's end, but never past that of its line.
        let above = old[..same].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let ends = old[same..].iter().rev().zip(new[same..].iter().rev());
        let below = old.len() - ends.take_while(|(old, new)| old == new).count();
        let (read, by) = (Vec::with_capacity(lines.len()), new.len() as isize - old.len() as isize);
        lines.retain_mut(|line| {
            let is_below = line.seen.start >= below;
            if is_below {
                line.seen.shift(by);
            }
            is_below || line.seen.end < above
        });
        Self { kept: lines.into_iter().peekable(), below, by, read }
    }

    /// Remembers a statement whose tokens, from position `first` on, the cursor has just taken.
    pub(super) fn record(&mut self, statement: &Arc<Statement>, first: usize, cursor: &Cursor<'_>) {
        let seen = statement.extent.span.start..cursor.lexed();
        self.read.push(Line { statement: statement.clone(), seen, tokens: first..cursor.at });
    }

    /// Adds the run of kept lines that starts at the cursor, and moves the cursor past it. Says
    /// whether there was one.
    pub(super) fn reuse(
        &mut self,
        cursor: &mut Cursor<'_>,
        statements: &mut Vec<Arc<Statement>>,
    ) -> bool {
        while self.kept.next_if(|line| line.seen.start < cursor.start()).is_some() {}
        let mut next = self.kept.next_if(|line| line.seen.start == cursor.start());
        let Some(first) = &next else { return false };
        let below = self.below;
        let is_below = |line: &Line| line.statement.extent.span.start >= below;
        let (has_moved, mut at, mut end) = (is_below(first), cursor.at, 0);
        while let Some(Line { mut statement, seen, tokens }) = next {
            next = self
                .kept
                .next_if(|line| line.tokens.start == tokens.end && is_below(line) == has_moved);
            if has_moved && self.by != 0 {
                Arc::make_mut(&mut statement).shift(self.by);
            }
            let tokens = at..at + tokens.len();
            (at, end) = (tokens.end, statement.extent.span.end);
            statements.push(statement.clone());
            self.read.push(Line { statement, seen, tokens });
        }
        cursor.jump(at, end);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "# é\nplan f(x: f32[4]) {
  a: f32[4] = add(x, -x, k=[i for i in xs[1:] if i > 0]) over x @ a + 1 after x within g~0
  whole w(x: f32[4] on io) = fused { t = neg(x); if t then u[0] else xs... }
  b, c = piece w[0:2](a); print(b)
  for i in 0:2 {
    d~$(i) = neg(b)
    e~$(i) = neg(b)
  }
  buffer a 16
  f = neg(c
  g = c
  h.1 = neg(g)
  i = neg(g)
  return i
}
graph main() {
  y = f(1.5)
  z = y
  return z
}";

    /// Trees compare without their spans, but print with them.
    fn assert_fresh(parser: &mut Parser, text: &str) {
        let (file, mut fresh) = ("p.tuck".into(), Parser::default());
        assert_eq!(
            format!("{:?}", parser.parse(&file, text)),
            format!("{:?}", fresh.parse(&file, text)),
            "{text}"
        );
        let tokens = |parser: &Parser| {
            parser.lines.iter().map(|line| line.tokens.clone()).collect::<Vec<_>>()
        };
        assert_eq!(tokens(parser), tokens(&fresh), "{text}");
    }

    #[test]
    fn every_edit_and_its_undoing_read_as_a_fresh_text_does() {
        let mut parser = Parser::default();
        for (at, old) in TEXT.char_indices() {
            for new in ["", "\n", "#", "(", "}", "è", "\n  + q\n  n = q\n", "\nfor i in 0:2 {\n"] {
                assert_fresh(
                    &mut parser,
                    &[&TEXT[..at], new, &TEXT[at + old.len_utf8()..]].concat(),
                );
                assert_fresh(&mut parser, TEXT);
            }
            assert_fresh(&mut parser, &TEXT[..at]);
            assert_fresh(&mut parser, &TEXT[at..]);
        }
    }

    #[test]
    fn only_the_lines_near_an_edit_are_read_again() {
        let lines: String = (0..9).map(|i| format!("  v{} = sin(v{i})\n", i + 1)).collect();
        let (file, text) =
            ("p.tuck".into(), format!("graph main(v0: f32[2]) {{\n{lines}  return v9\n}}\n"));
        let mut parser = Parser::default();
        let [old, new] =
            [&text, &text.replace("sin(v4)", "cos(v4)")].map(|text| parser.parse(&file, text).0);
        let is_new = |&at: &usize| !Arc::ptr_eq(&old[0].statements[at], &new[0].statements[at]);
        assert_eq!((0..9).filter(is_new).collect::<Vec<_>>(), [3, 4]);
    }
}
