//! Formatting that changes only white space: at the ends of lines, and within expressions.

use tuck_config::Word;
use tuck_ir::Span;
use tuck_ir::syntax::{Token, tokens};

use super::repair::parse;
use super::sheet::{Cell, Sheet};

pub(super) fn formatted(sheet: &Sheet<'_>) -> Option<String> {
    parse(sheet.text).ok()?;
    let mut gaps: Vec<_> = sheet
        .cells
        .iter()
        .filter(|cell| cell.purpose.is_expression())
        .flat_map(|cell| gaps(sheet.text, &cell.word))
        .collect();
    gaps.sort_by_key(|(span, _)| span.start);
    gaps.dedup();
    let mut spaced = sheet.text.to_string();
    gaps.into_iter().rev().for_each(|(span, space)| spaced.replace_range(span, space));
    // White space at the end of a line can be part of a string.
    [trimmed(&spaced), spaced].into_iter().find(|text| {
        parse(text).is_ok_and(|words| {
            words.len() == sheet.cells.len() && sheet.cells.iter().zip(&words).all(means_same)
        })
    })
}

fn means_same((cell, word): (&Cell, &Word)) -> bool {
    let kinds = |text| Vec::from_iter(tokens(text).map(|token| (token.kind, token.starts_line)));
    cell.word.path == word.path
        && (cell.word.value == word.value
            || cell.purpose.is_expression() && kinds(&cell.word.value) == kinds(&word.value))
}

/// The text without spaces at the ends of lines, or blank lines at its end.
fn trimmed(text: &str) -> String {
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    text.trim_end().lines().flat_map(|line| [line.trim_end_matches([' ', '\t']), ending]).collect()
}

/// The gaps between the tokens of one line of an expression, and what each should be.
fn gaps(text: &str, word: &Word) -> Vec<(Span, &'static str)> {
    let (tokens, mut depth, mut gaps) = (Vec::from_iter(tokens(&word.value)), 0usize, Vec::new());
    for pair in tokens.windows(2) {
        depth = (depth + usize::from(pair[0].is("("))).saturating_sub(usize::from(pair[0].is(")")));
        let span = word.locate(text, &pair[0].span).end..word.locate(text, &pair[1].span).start;
        if text.get(span.clone()).is_some_and(|gap| gap.bytes().all(|byte| byte == b' ')) {
            gaps.push((span.clone(), space(&pair[0], &pair[1], depth > 0, !span.is_empty())));
        }
    }
    gaps
}

fn space(left: &Token<'_>, right: &Token<'_>, is_in_call: bool, has_space: bool) -> &'static str {
    let either =
        |symbols: &[&str]| symbols.iter().any(|symbol| left.is(symbol) || right.is(symbol));
    let hugs = ["(", "["].iter().any(|it| left.is(it))
        || [")", "]", ",", "..."].iter().any(|it| right.is(it));
    if hugs || is_in_call && either(&["="]) {
        ""
    } else if has_space
        || left.is(",")
        || either(&["=", "==", "!=", "<", "<=", ">", ">=", "+", "*", "/", "%"])
    {
        " "
    } else {
        ""
    }
}
