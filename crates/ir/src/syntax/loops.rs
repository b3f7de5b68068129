//! Folding repeated lines into loops, which exist only in the text.
//!
//! A split graph has thousands of lines that differ only in evenly stepping integers. The printer
//! folds them into `for i in 0:N { … }`, where `$(3 + 8 * i)` stands for such an integer. `unroll`
//! undoes this for the parser.

use rustc_hash::FxHashMap;

use super::lexer::{TokenKind, tokens};
use super::phrases::COUNT_LIMIT;

/// A shorter run reads as well written out.
const MIN_TURNS: usize = 3;
/// How many later lines like a loop's first are tried as the start of its second turn.
const PERIODS_TRIED: usize = 8;

/// Folds runs of like lines into loops. Only lines that name a piece, as in `h~3`, start one.
pub fn fold_loops(texts: &[String]) -> Vec<String> {
    if !texts.iter().any(|text| text.contains('~')) {
        return texts.to_vec();
    }
    let lines = split_lines(texts);
    let next_alike = next_alike(&lines);

    let mut folded = Vec::new();
    let mut at = 0;
    while at < lines.len() {
        if texts[at].contains('~')
            && let Some(LineLoop { period, turns }) = best_loop(&lines, &next_alike, at)
        {
            folded.push(format!("for i in 0:{turns} {{"));
            for line in at..at + period {
                folded.push(loop_line(&lines[line], &lines[line + period]));
            }
            folded.push("}".into());
            at += period * turns;
        } else {
            folded.push(texts[at].clone());
            at += 1;
        }
    }
    folded
}

/// A line as its integers and the text around them.
struct SplitLine<'a> {
    /// Equal for lines that differ only in their integers.
    pattern: usize,
    /// The text before each integer, and after the last.
    around: Vec<&'a str>,
    integers: Vec<i128>,
}

fn split_lines(texts: &[String]) -> Vec<SplitLine<'_>> {
    let mut patterns = FxHashMap::default();
    let mut lines = Vec::with_capacity(texts.len());
    for text in texts {
        let mut around = Vec::new();
        let mut integers = Vec::new();
        let mut offset = 0;
        for token in tokens(text) {
            // The parser would refuse a larger integer within `$(…)`, so that counts as text.
            if let TokenKind::Int(integer @ ..COUNT_LIMIT) = token.kind {
                around.push(&text[offset..token.span.start]);
                integers.push(integer);
                offset = token.span.end;
            }
        }
        around.push(&text[offset..]);

        let unused = patterns.len();
        let pattern = *patterns.entry(around.clone()).or_insert(unused);
        lines.push(SplitLine { pattern, around, integers });
    }
    lines
}

/// For each line, the next one with the same pattern.
fn next_alike(lines: &[SplitLine<'_>]) -> Vec<Option<usize>> {
    let mut next = vec![None; lines.len()];
    let mut nearest = FxHashMap::default();
    for (at, line) in lines.iter().enumerate().rev() {
        next[at] = nearest.insert(line.pattern, at);
    }
    next
}

struct LineLoop {
    /// The lines in one turn.
    period: usize,
    turns: usize,
}

/// The loop from the line `start` that saves the most lines.
fn best_loop(
    lines: &[SplitLine<'_>],
    next_alike: &[Option<usize>],
    start: usize,
) -> Option<LineLoop> {
    let second_turns = std::iter::successors(next_alike[start], |&line| next_alike[line]);
    let periods = second_turns.take(PERIODS_TRIED).map(|second| second - start);
    periods
        .map(|period| LineLoop { period, turns: count_turns(&lines[start..], period) })
        .filter(|candidate| candidate.turns >= MIN_TURNS)
        .max_by_key(|candidate| candidate.period * (candidate.turns - 1))
}

/// How many times the first `period` lines come round, with every integer stepping evenly.
fn count_turns(lines: &[SplitLine<'_>], period: usize) -> usize {
    for (at, line) in lines.iter().enumerate().skip(period) {
        // The first two turns fix each integer's start and step.
        let first = &lines[at % period];
        let second = &lines[at % period + period];
        let turn = at / period;
        let pairs = first.integers.iter().zip(&second.integers);
        let expected = pairs.map(|(start, next)| start + (next - start) * turn as i128);
        if line.pattern != first.pattern || !expected.eq(line.integers.iter().copied()) {
            return turn;
        }
    }
    lines.len() / period
}

/// A line of a loop's body, from what it is on the first two turns.
fn loop_line(first: &SplitLine<'_>, second: &SplitLine<'_>) -> String {
    let mut text = format!("  {}", first.around[0]);
    for (index, &start) in first.integers.iter().enumerate() {
        text += &stepping_integer(start, second.integers[index] - start);
        text += first.around[index + 1];
    }
    text
}

fn stepping_integer(start: i128, step: i128) -> String {
    let multiple = if step.abs() == 1 { "i".into() } else { format!("{} * i", step.abs()) };
    let sign = if step < 0 { '-' } else { '+' };
    if step == 0 {
        start.to_string()
    } else if start == 0 {
        format!("$({multiple})")
    } else {
        format!("$({start} {sign} {multiple})")
    }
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
        let (units, _) = parsed(&folded);
        assert_eq!(units[0].statements.len(), 8);
    }
}
