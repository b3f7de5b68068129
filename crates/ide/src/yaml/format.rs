//! Formatting that changes only white space: at the ends of lines, and within expressions.

use tuck_config::Word;
use tuck_ir::Span;
use tuck_ir::syntax::{Token, tokens};

use super::file::YamlFile;
use super::repair::parse;
use super::scalar::YamlScalar;

/// The bytes between two tokens, and the spaces that should stand there.
#[derive(PartialEq)]
struct TokenGap {
    span: Span,
    spaces: &'static str,
}

pub(super) fn formatted(yaml: &YamlFile<'_>) -> Option<String> {
    parse(yaml.text).ok()?;
    let expressions = yaml.scalars.iter().filter(|scalar| scalar.purpose.is_expression());
    let mut gaps: Vec<_> = expressions.flat_map(|scalar| gaps(yaml.text, &scalar.word)).collect();
    // An alias repeats a scalar, and so its gaps.
    gaps.sort_by_key(|gap| gap.span.start);
    gaps.dedup();

    // Going from the end leaves the offsets of the earlier gaps as they are.
    let mut spaced = yaml.text.to_string();
    for gap in gaps.into_iter().rev() {
        spaced.replace_range(gap.span, gap.spaces);
    }
    // White space at the end of a line can be part of a string, and then it stays.
    [trimmed(&spaced), spaced].into_iter().find(|text| means_same(yaml, text))
}

/// Whether a text has the scalars of a file, but for the spacing of expressions.
fn means_same(yaml: &YamlFile<'_>, text: &str) -> bool {
    let Ok(words) = parse(text) else { return false };
    words.len() == yaml.scalars.len()
        && yaml.scalars.iter().zip(&words).all(|(scalar, word)| is_same_scalar(scalar, word))
}

fn is_same_scalar(scalar: &YamlScalar, word: &Word) -> bool {
    let kinds = |text| tokens(text).map(|token| (token.kind, token.starts_line));
    let has_same_tokens = || kinds(&scalar.word.value).eq(kinds(&word.value));
    scalar.word.path == word.path
        && (scalar.word.value == word.value || scalar.purpose.is_expression() && has_same_tokens())
}

/// The text without spaces at the ends of lines, or blank lines at its end.
fn trimmed(text: &str) -> String {
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    text.trim_end().lines().flat_map(|line| [line.trim_end_matches([' ', '\t']), ending]).collect()
}

/// The gaps between the tokens of an expression, but for those that break a line.
fn gaps(text: &str, word: &Word) -> Vec<TokenGap> {
    let tokens: Vec<_> = tokens(&word.value).collect();
    let mut gaps = Vec::new();
    let mut open_calls: usize = 0;
    for (left, right) in tokens.iter().zip(tokens.iter().skip(1)) {
        if left.is("(") {
            open_calls += 1;
        } else if left.is(")") {
            open_calls = open_calls.saturating_sub(1);
        }
        let span = word.locate(text, &left.span).end..word.locate(text, &right.span).start;
        if text.get(span.clone()).is_some_and(|gap| gap.bytes().all(|byte| byte == b' ')) {
            let is_spaced = wants_space(left, right, open_calls > 0).unwrap_or(!span.is_empty());
            gaps.push(TokenGap { span, spaces: if is_spaced { " " } else { "" } });
        }
    }
    gaps
}

/// Whether a space goes between two tokens. Round `-` and `:`, for example, the user decides.
fn wants_space(left: &Token<'_>, right: &Token<'_>, is_in_call: bool) -> Option<bool> {
    const OPERATORS: [&str; 11] = ["=", "==", "!=", "<", "<=", ">", ">=", "+", "*", "/", "%"];
    let is_attribute = is_in_call && (left.is("=") || right.is("="));
    if is_attribute || left.is_any(&["(", "["]) || right.is_any(&[")", "]", ",", "..."]) {
        Some(false)
    } else if left.is(",") || left.is_any(&OPERATORS) || right.is_any(&OPERATORS) {
        Some(true)
    } else {
        None
    }
}
