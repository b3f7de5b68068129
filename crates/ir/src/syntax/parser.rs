//! The way in to the parser of `.tuck` files.

use std::collections::BTreeMap;

use super::ast::Unit;
use super::cursor::Cursor;
use super::lexer::tokens;
use super::reuse::{LineCache, ParsedLine};
use crate::{Diagnostic, Dimension, Limit, Name, Site};

/// Parses a file into as much as can be read of it, and its errors.
pub fn parse_file(file: &Name, text: &str) -> (Vec<Unit>, Vec<Diagnostic>) {
    Parser::default().parse(file, text)
}

/// Parses one file again after each edit. What it has read before changes only how soon it answers.
#[derive(Default)]
pub struct Parser {
    /// The last text that it parsed.
    text: String,
    dimensions: BTreeMap<Name, Dimension>,
    lines: Vec<ParsedLine>,
}

impl Parser {
    /// As much as can be read of the file, and its errors.
    pub fn parse(&mut self, file: &Name, text: &str) -> (Vec<Unit>, Vec<Diagnostic>) {
        let site = Site::Text { file: file.clone(), span: 0..0 };
        // No token is shorter than a byte, so a usual text needn't be counted.
        if text.len() > Limit::TOKENS.most
            && let Some(excess) = tokens(text).nth(Limit::TOKENS.most)
        {
            let error = Limit::TOKENS.refusal("the text");
            return (Vec::new(), vec![error.at(site.within(&excess.span), "from here on")]);
        }

        let old = std::mem::take(self);
        let mut cursor = Cursor::new(text, &site);
        let mut errors = cursor.declare_dimensions();
        // A line's tree holds the dimensions that it names.
        let lines = if old.dimensions == cursor.dimensions { old.lines } else { Vec::new() };
        let mut cache = LineCache::after_edit(&old.text, lines, text);
        let (units, later_errors) = cursor.units(&mut cache);
        errors.extend(later_errors);
        *self = Self { text: text.into(), dimensions: cursor.dimensions, lines: cache.parsed };
        (units, errors)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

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
        let file = "p.tuck".into();
        let mut fresh = Parser::default();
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
        let file = "p.tuck".into();
        let text = format!("graph main(v0: f32[2]) {{\n{lines}  return v9\n}}\n");
        let mut parser = Parser::default();
        let (old, _) = parser.parse(&file, &text);
        let (new, _) = parser.parse(&file, &text.replace("sin(v4)", "cos(v4)"));
        let is_new = |&at: &usize| {
            !Arc::ptr_eq(old[0].statements[at].as_parsed(), new[0].statements[at].as_parsed())
        };
        assert_eq!((0..9).filter(is_new).collect::<Vec<_>>(), [3, 4]);
    }
}
