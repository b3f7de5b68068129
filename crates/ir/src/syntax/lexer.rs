//! Text to tokens.

use crate::{Name, Span};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    /// An identifier or a keyword.
    Word(Name),
    /// A name in backticks, which is never a keyword.
    Quoted(Name),
    Text(Name),
    Int(i128),
    Float(f64),
    Symbol(&'static str),
    /// Something that is no token, and why.
    Invalid(&'static str),
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub(super) kind: Kind,
    pub(super) span: Span,
    pub(super) starts_line: bool,
}

const SYMBOLS: [&str; 24] = [
    "...", "==", "!=", "<=", ">=", "(", ")", "[", "]", "{", "}", ",", ":", ";", "=", "<", ">", "+", "-", "*", "/", "%",
    "@", "~",
];

pub(super) fn is_word_start(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

/// The length of the identifier that `text` starts with. A dot belongs to it only between its parts.
pub(super) fn word_length(text: &str) -> usize {
    let is_inner = |c: char| c.is_alphanumeric() || c == '_';
    let ends = |&(at, c): &(usize, char)| !(is_inner(c) || c == '.' && text[at + 1..].starts_with(is_inner));
    text.char_indices().find(ends).map_or(text.len(), |(at, _)| at)
}

/// The tokens of `text`, the last of which is `End`.
pub(super) fn tokens(text: &str) -> Vec<Token> {
    let (mut tokens, mut at, mut starts_line) = (Vec::new(), 0, true);
    while let Some(c) = text[at..].chars().next() {
        let rest = &text[at..];
        if c.is_whitespace() || c == '\u{feff}' {
            starts_line |= c == '\n' || c == '\r';
            at += c.len_utf8();
        } else if c == '#' {
            at += rest.find(['\n', '\r']).unwrap_or(rest.len());
        } else {
            let (kind, length) = token(c, rest);
            tokens.push(Token { kind, span: at..at + length, starts_line });
            (at, starts_line) = (at + length, false);
        }
    }
    let end = tokens.last().map_or(0, |last| last.span.end);
    tokens.push(Token { kind: Kind::End, span: end..end, starts_line: true });
    tokens
}

fn token(first: char, rest: &str) -> (Kind, usize) {
    match first {
        '`' => enclosed(rest, first, Kind::Quoted),
        '"' | '\'' => enclosed(rest, first, Kind::Text),
        '$' => (Kind::Symbol("$"), 1),
        '0'..='9' => number(rest),
        _ if is_word_start(first) => {
            let length = word_length(rest);
            (Kind::Word(rest[..length].into()), length)
        }
        _ => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            Some(symbol) => (Kind::Symbol(symbol), symbol.len()),
            None => (Kind::Invalid("this character means nothing here"), first.len_utf8()),
        },
    }
}

fn number(text: &str) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || byte == b'.',
    };
    let length = (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len());
    let digits = &text[..length];
    let kind = if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        digits.parse::<u64>().map_or(Kind::Invalid("this integer doesn't fit 64 bits"), |int| Kind::Int(int.into()))
    } else {
        digits.parse().map_or(Kind::Invalid("this is not a number"), Kind::Float)
    };
    (kind, length)
}

fn enclosed(text: &str, quote: char, kind: fn(Name) -> Kind) -> (Kind, usize) {
    let mut content = String::new();
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '\n' | '\r' => return (Kind::Invalid("this quote is never closed"), at),
            '\\' => content.extend(match chars.next() {
                Some((_, 'n')) => Some('\n'),
                Some((_, 'u')) => {
                    let digits: String = chars.by_ref().take(4).map(|(_, digit)| digit).collect();
                    u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32)
                }
                other => other.map(|(_, escaped)| escaped),
            }),
            _ if c == quote => return (kind(content.into()), at + 1),
            _ => content.push(c),
        }
    }
    (Kind::Invalid("this quote is never closed"), text.len())
}
