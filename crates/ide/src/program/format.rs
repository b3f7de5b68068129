//! Formatting, in the style that tuck prints. Line breaks can carry meaning, so they stay where
//! they are.

use tuck_ir::DType;
use tuck_ir::syntax::{Token, TokenKind, is_keyword, starts_note, tokens};

const INDENT: &str = "  ";

/// A bracket that is open.
#[derive(Clone, Copy)]
struct OpenBracket<'a> {
    symbol: &'a str,
    /// The level of the line that it belongs to.
    level: usize,
    /// Whether it has spaces on its inside, as all braces do but a constant's.
    is_padded: bool,
}

/// A text that parses, formatted. There is none in the odd case that respacing would join two
/// tokens.
pub(super) fn formatted(text: &str) -> Option<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut open = Vec::new();
    // The extra levels of the next line, if it goes on with a list that has no brackets.
    let mut list_levels = None;
    for written in text.lines().flat_map(|line| line.split('\r')) {
        let tokens: Vec<_> = tokens(written).collect();
        let mut line = format_line(written, &tokens, &mut open);
        if let (Some(first), Some(last)) = (tokens.first(), tokens.last()) {
            // A note on a line of its own is indented further, and so is the rest of such a list.
            let is_note = starts_note(first, tokens.get(1));
            let own_levels = usize::from(is_note || ends_live_range(&tokens));
            line.insert_str(0, &INDENT.repeat(list_levels.unwrap_or(own_levels)));

            let starts_list = is_note || first.is_any(&["return", "layout", "reorder"]);
            let started = starts_list.then_some(usize::from(is_note) + 1);
            // A lone word before a comma is an operand, whatever it is called.
            let is_operand = tokens.len() == 2 && list_levels.is_none();
            list_levels = list_levels.or(started).filter(|_| last.is(",") && !is_operand);
        }
        // A blank line stays only if it follows one that isn't.
        if !line.is_empty() || lines.last().is_some_and(|last| !last.is_empty()) {
            lines.push(line);
        }
    }
    lines.pop_if(|last| last.is_empty());

    let mut formatted = String::from(if text.starts_with('\u{feff}') { "\u{feff}" } else { "" });
    let ending = first_line_ending(text);
    for line in &lines {
        formatted += line;
        formatted += ending;
    }
    let is_same =
        tokens(text).map(|token| token.kind).eq(tokens(&formatted).map(|token| token.kind));
    is_same.then_some(formatted)
}

/// Whether a line is the `to last` of a buffer's member. No other has a name after that word.
fn ends_live_range(tokens: &[Token<'_>]) -> bool {
    matches!(tokens, [to, last, ..] if to.is("to") && !matches!(last.kind, TokenKind::Symbol(_)))
}

fn first_line_ending(text: &str) -> &'static str {
    let rest = text.find(['\r', '\n']).map_or("", |at| &text[at..]);
    ["\r\n", "\r"].into_iter().find(|ending| rest.starts_with(ending)).unwrap_or("\n")
}

/// Formats a line that has these tokens, and updates the brackets that are `open`.
fn format_line<'a>(written: &str, tokens: &[Token<'a>], open: &mut Vec<OpenBracket<'a>>) -> String {
    let mut level = match open.last() {
        Some(inner) if tokens.first().is_some_and(Token::is_closing) => inner.level,
        Some(inner) => inner.level + 1,
        None => 0,
    };
    let mut text = INDENT.repeat(level);

    for (at, token) in tokens.iter().enumerate() {
        if is_spaced(&tokens[..at], token, open.last()) {
            text.push(' ');
        }
        text += &written[token.span.clone()];
        if let TokenKind::Symbol(symbol @ ("(" | "[" | "{")) = token.kind {
            // A brace after a type opens a constant, as in `i64[2] {4, 9}`.
            let follows_type =
                tokens[..at].last().is_some_and(|last| last.is("]")) && !tokens[0].is("buffer");
            open.push(OpenBracket { symbol, level, is_padded: symbol == "{" && !follows_type });
        } else if token.is_closing()
            && let Some(closed) = open.pop()
        {
            // A bracket that opens next, as in `) {`, belongs to the line that this one did.
            level = level.min(closed.level);
        }
    }

    let rest = &written[tokens.last().map_or(0, |last| last.span.end)..];
    if let Some(comment) = rest.find('#') {
        if !tokens.is_empty() {
            text += "  ";
        }
        text += &rest[comment..];
    }
    text.trim_end().into()
}

/// Whether a token can end an operand, so that a `-` after it subtracts and a bracket applies to
/// it.
fn ends_operand(token: &Token<'_>) -> bool {
    match token.kind {
        TokenKind::Word("and" | "or" | "strides" | "by" | "of") => false,
        TokenKind::Word(word) => !is_keyword(word) || DType::named(word).is_some(),
        TokenKind::Symbol(_) => token.is_closing(),
        _ => true,
    }
}

/// Whether a bracket opens a buffer's offsets, as in `at [24, 0]`, and is no subscript.
fn is_offsets(before: &[Token<'_>], next: &Token<'_>) -> bool {
    matches!(before, [first, .., last] if first.is("buffer") && last.is("at") && next.is("["))
}

/// Whether a space goes between the tokens of a line so far and the next one.
fn is_spaced(before: &[Token<'_>], next: &Token<'_>, inner: Option<&OpenBracket<'_>>) -> bool {
    use TokenKind::{Symbol, Word};
    let [earlier @ .., last] = before else { return false };
    let is_within = |symbol| inner.is_some_and(|inner| inner.symbol == symbol);
    match (last.kind, next.kind) {
        (_, Symbol(")" | "]" | "," | ";" | ":" | ".." | "..." | "~"))
        | (Symbol("(" | "[" | "$" | ".." | "~"), _) => false,
        (Symbol("{"), _) | (_, Symbol("}")) => inner.is_some_and(|inner| inner.is_padded),
        // Within a call, `=` gives an attribute.
        (Symbol("="), _) | (_, Symbol("=")) => !is_within("("),
        // A colon is that of a type or of a range.
        (Symbol(":"), Word(_)) => !is_within("["),
        (Symbol(":"), _) => before[0].is("dim") && inner.is_none(),
        // A minus sign hugs its operand, and a subtraction doesn't.
        (Symbol("-"), _) => earlier.last().is_some_and(ends_operand),
        _ if is_offsets(before, next) => true,
        (_, Symbol("(" | "[")) => !ends_operand(last),
        _ => true,
    }
}
