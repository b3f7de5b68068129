//! Formatting, in the style that tuck prints. Line breaks can carry meaning, so they stay where
//! they are.

use tuck_ir::DType;
use tuck_ir::syntax::{Token, TokenKind, is_keyword, tokens};

const INDENT: &str = "  ";

/// A bracket that is open.
#[derive(Clone, Copy)]
struct Open<'a> {
    symbol: &'a str,
    /// The level of the line that it belongs to.
    level: usize,
    /// Whether it has spaces on its inside, as all braces do but a constant's.
    is_padded: bool,
}

/// A text that parses, formatted. There is none in the odd case that respacing would join two
/// tokens.
pub(super) fn formatted(text: &str) -> Option<String> {
    let ending = text.find(['\r', '\n']).map(|at| &text[at..]);
    let ending = ["\r\n", "\r"]
        .into_iter()
        .find(|own| ending.is_some_and(|rest| rest.starts_with(own)))
        .unwrap_or("\n");
    let (mut lines, mut open, mut is_returning) = (Vec::<String>::new(), Vec::new(), false);
    for written in text.lines().flat_map(|line| line.split('\r')) {
        let mut line = line(written, &mut open);
        // A `return` that goes on after a comma is indented further.
        if let Some((first, last)) = tokens(written).next().zip(tokens(written).last()) {
            line.insert_str(0, if is_returning { INDENT } else { "" });
            is_returning = (is_returning || first.is("return")) && last.is(",");
        }
        if !line.is_empty() || lines.last().is_some_and(|last| !last.is_empty()) {
            lines.push(line);
        }
    }
    lines.pop_if(|last| last.is_empty());
    let mark = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let formatted = lines.iter().fold(mark.to_string(), |text, line| text + line + ending);
    let is_same =
        tokens(text).map(|token| token.kind).eq(tokens(&formatted).map(|token| token.kind));
    is_same.then_some(formatted)
}

fn closes(token: &Token<'_>) -> bool {
    matches!(token.kind, TokenKind::Symbol(")" | "]" | "}"))
}

fn line<'a>(written: &'a str, open: &mut Vec<Open<'a>>) -> String {
    let tokens: Vec<_> = tokens(written).collect();
    let mut level = open
        .last()
        .map_or(0, |inner| inner.level + usize::from(!tokens.first().is_some_and(closes)));
    let mut text = INDENT.repeat(level);
    for (at, token) in tokens.iter().enumerate() {
        if at > 0 && is_spaced(&tokens[..at], token, open.last()) {
            text.push(' ');
        }
        text += &written[token.span.clone()];
        if let TokenKind::Symbol(symbol @ ("(" | "[" | "{")) = token.kind {
            let follows_type =
                tokens[..at].last().is_some_and(|last| last.is("]")) && !tokens[0].is("buffer");
            open.push(Open { symbol, level, is_padded: symbol == "{" && !follows_type });
        } else if closes(token) {
            level = open.pop().map_or(level, |closed| closed.level.min(level));
        }
    }
    let rest = &written[tokens.last().map_or(0, |last| last.span.end)..];
    if let Some(at) = rest.find('#') {
        text += if tokens.is_empty() { "" } else { "  " };
        text += &rest[at..];
    }
    text.trim_end().into()
}

/// Whether a token can end an operand, so that a `-` after it subtracts and a bracket applies to
/// it.
fn ends_operand(token: &Token<'_>) -> bool {
    match token.kind {
        TokenKind::Word("and" | "or" | "strides" | "by" | "of") => false,
        TokenKind::Word(word) => !is_keyword(word) || DType::named(word).is_some(),
        TokenKind::Symbol(_) => closes(token),
        _ => true,
    }
}

/// Whether a bracket opens a buffer's offsets, as in `at [24, 0]`, and is no subscript.
fn is_offsets(before: &[Token<'_>], next: &Token<'_>) -> bool {
    matches!(before, [first, .., last] if first.is("buffer") && last.is("at") && next.is("["))
}

/// Whether a space goes between the tokens of a line so far and the next one.
fn is_spaced(before: &[Token<'_>], next: &Token<'_>, inner: Option<&Open<'_>>) -> bool {
    use TokenKind::{Symbol, Word};
    let [earlier @ .., last] = before else { return false };
    let is_within = |symbol| inner.is_some_and(|inner| inner.symbol == symbol);
    match (last.kind, next.kind) {
        (_, Symbol(")" | "]" | "," | ";" | ":" | "..." | "~"))
        | (Symbol("(" | "[" | "$" | "~"), _) => false,
        (Symbol("{"), _) | (_, Symbol("}")) => inner.is_some_and(|inner| inner.is_padded),
        (Symbol("="), _) | (_, Symbol("=")) => !is_within("("),
        // A colon is that of a type or of a range.
        (Symbol(":"), Word(_)) => !is_within("["),
        (Symbol(":"), _) => false,
        (Symbol("-"), _) => earlier.last().is_some_and(ends_operand),
        _ if is_offsets(before, next) => true,
        (_, Symbol("(" | "[")) => !ends_operand(last),
        _ => true,
    }
}
