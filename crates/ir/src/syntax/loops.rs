//! Loops, which exist only in the text.
//!
//! The printer folds lines that differ only in evenly stepping integers into `for i in 0:N { … }`,
//! where `$(3 + 8 * i)` stands for such an integer. The parser unrolls each into tokens before it
//! reads its lines.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Parsed};
use super::lexer::{Token, TokenKind, tokens};
use crate::Limit;

const MIN_TURNS: usize = 3;
/// How many later lines like a loop's first are tried as the start of its second turn.
const PERIODS_TRIED: usize = 8;

/// A line as its integers and the text around them.
struct Line<'a> {
    /// Equal for lines that differ only in their integers.
    pattern: usize,
    around: Vec<&'a str>,
    integers: Vec<i128>,
}

fn dissect(lines: &[String]) -> Vec<Line<'_>> {
    let mut patterns = FxHashMap::default();
    let mut dissected = Vec::with_capacity(lines.len());
    for text in lines {
        let (mut around, mut integers, mut at) = (Vec::new(), Vec::new(), 0);
        for token in tokens(text) {
            if let TokenKind::Int(integer @ ..0x1_0000_0000_0000) = token.kind {
                around.push(&text[at..token.span.start]);
                integers.push(integer);
                at = token.span.end;
            }
        }
        around.push(&text[at..]);
        let next = patterns.len();
        dissected.push(Line {
            pattern: *patterns.entry(around.clone()).or_insert(next),
            around,
            integers,
        });
    }
    dissected
}

/// How many times the first `period` lines come round, with every integer stepping evenly.
fn turns(lines: &[Line<'_>], period: usize) -> usize {
    let follows = |at: usize| {
        let (first, second, line) = (&lines[at % period], &lines[at % period + period], &lines[at]);
        let expected = first
            .integers
            .iter()
            .zip(&second.integers)
            .map(|(a, b)| a + (b - a) * (at / period) as i128);
        line.pattern == first.pattern && expected.eq(line.integers.iter().copied())
    };
    (period..lines.len()).find(|&at| !follows(at)).unwrap_or(lines.len()) / period
}

/// Folds runs of like lines into loops. Only lines that name a piece, as in `h~3`, start one.
pub fn fold_loops(text: &[String]) -> Vec<String> {
    if !text.iter().any(|line| line.contains('~')) {
        return text.to_vec();
    }
    let lines = dissect(text);
    let (mut next_like, mut seen) = (vec![None; lines.len()], FxHashMap::default());
    for (at, line) in lines.iter().enumerate().rev() {
        next_like[at] = seen.insert(line.pattern, at);
    }
    let (mut folded, mut at) = (Vec::new(), 0);
    while at < lines.len() {
        let periods =
            std::iter::successors(next_like[at], |&like| next_like[like]).map(|like| like - at);
        let loops = periods.take(PERIODS_TRIED).map(|period| (period, turns(&lines[at..], period)));
        let best = loops
            .filter(|&(_, turns)| turns >= MIN_TURNS)
            .max_by_key(|&(period, turns)| period * (turns - 1));
        let Some((period, turns)) = best.filter(|_| text[at].contains('~')) else {
            folded.push(text[at].clone());
            at += 1;
            continue;
        };
        folded.push(format!("for i in 0:{turns} {{"));
        folded.extend((at..at + period).map(|at| template(&lines[at], &lines[at + period])));
        folded.push("}".into());
        at += period * turns;
    }
    folded
}

fn template(first: &Line<'_>, second: &Line<'_>) -> String {
    let mut text = format!("  {}", first.around[0]);
    for ((start, next), after) in
        first.integers.iter().zip(&second.integers).zip(&first.around[1..])
    {
        let step = next - start;
        let stepping = if step.abs() == 1 { "i".into() } else { format!("{} * i", step.abs()) };
        let _ = match (start, step) {
            (_, 0) => write!(text, "{start}{after}"),
            (0, _) => write!(text, "$({stepping}){after}"),
            _ => write!(text, "$({start} {} {stepping}){after}", if step < 0 { '-' } else { '+' }),
        };
    }
    text
}

impl Cursor<'_> {
    pub(super) fn is_at_loop(&self) -> bool {
        self.is("for") && self.ahead(0).starts_line && self.is_ahead(4, ":")
    }

    /// Replaces the loop that comes next with the tokens of all its turns.
    pub(super) fn unroll(&mut self) -> Parsed<()> {
        let keyword = self.bump().span;
        let counter = self.name()?.item;
        self.expect("in")?;
        let range = self.range()?;
        self.expect("{")?;
        let body = loop_body(self, &counter)?;
        let count = range.len().saturating_mul(body.len().max(1)).saturating_add(self.at);
        Limit::TOKENS
            .check(count, "this loop, written out,")
            .map_err(|error| self.placed(&keyword, error))?;
        self.loops_end = self.loops_end.max(self.since(keyword.start, ()).span.end);
        for turn in range.rev().take_while(|_| !body.is_empty()) {
            for (token, step) in body.iter().rev() {
                self.put_back(match token.kind {
                    TokenKind::Int(start) => {
                        Token { kind: TokenKind::Int(start + step * turn as i128), ..token.clone() }
                    }
                    _ => token.clone(),
                });
            }
        }
        Ok(())
    }
}

/// The tokens up to the loop's closing brace, each with what a turn adds to it.
fn loop_body<'a>(cursor: &mut Cursor<'a>, counter: &str) -> Parsed<Vec<(Token<'a>, i128)>> {
    let (mut body, mut braces) = (Vec::new(), 0);
    while braces > 0 || !cursor.eat("}") {
        if *cursor.peek() == TokenKind::End {
            return Err(cursor.unexpected("the loop's `}`"));
        }
        if cursor.is_at_loop() {
            return Err(cursor
                .error(&cursor.ahead(0).span, "loops don't nest")
                .help("write this one out"));
        }
        braces += i32::from(cursor.is("{")) - i32::from(cursor.is("}"));
        let is_stepping = cursor.is("$");
        let token = cursor.bump();
        if !is_stepping {
            body.push((token, 0));
            continue;
        }
        cursor.expect("(")?;
        let has_start = !cursor.is(counter) && !cursor.is_ahead(1, "*");
        let start = if has_start { cursor.count()? } else { 0 };
        let sign = if cursor.eat("-") { -1 } else { 1 };
        if has_start && sign > 0 {
            cursor.expect("+")?;
        }
        let step = if cursor.is(counter) {
            1
        } else {
            cursor.count().and_then(|step| cursor.expect("*").map(|()| step))?
        };
        cursor.expect(counter)?;
        cursor.expect(")")?;
        let span = cursor.since(token.span.start, ()).span;
        body.push((
            Token { kind: TokenKind::Int(start as i128), span, ..token },
            sign * step as i128,
        ));
    }
    Ok(body)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parse_file;

    #[test]
    fn a_folded_loop_unrolls_to_its_lines() {
        let lines: Vec<_> = (0..4)
            .flat_map(|i| [format!("a~{i} = f({})", 40 - 8 * i), format!("b~{} = g(7)", i + 2)])
            .collect();
        let folded = fold_loops(&lines);
        assert_eq!(
            folded,
            ["for i in 0:4 {", "  a~$(i) = f($(40 - 8 * i))", "  b~$(2 + i) = g(7)", "}"]
        );
        let parsed = |lines: &[String]| {
            parse_file(&"f".into(), &format!("graph g() {{\n{}\nreturn x }}", lines.join("\n")))
        };
        assert_eq!(parsed(&folded), parsed(&lines));
        assert_eq!(parsed(&folded).0[0].statements.len(), 8);
    }
}
