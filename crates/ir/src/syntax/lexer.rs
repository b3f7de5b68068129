//! Text to tokens.

use crate::{Name, Span};

/// The kinds of token.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind<'a> {
    /// An identifier or a keyword.
    Word(&'a str),
    /// A name in backticks, which is never a keyword, as it is written between them.
    Quoted(&'a str),
    /// A string, as it is written between its quotes.
    Text(&'a str),
    /// A whole number. Only a loop makes a negative one.
    Int(i128),
    /// Any other number.
    Float(f64),
    /// A bracket, an operator or punctuation.
    Symbol(&'a str),
    /// Something that is no token, and why.
    Invalid(&'static str),
    /// What the parser sees past the last token.
    End,
}

impl TokenKind<'_> {
    /// The text of a word, a quoted name or a string, without its quotes and escapes.
    pub fn content(&self) -> Option<Name> {
        match *self {
            Self::Word(word) => Some(word.into()),
            Self::Quoted(written) | Self::Text(written) => Some(unescaped(written).into()),
            _ => None,
        }
    }
}

/// A token in its place.
#[derive(Clone, Debug)]
pub struct Token<'a> {
    /// What it is.
    pub kind: TokenKind<'a>,
    /// Its bytes.
    pub span: Span,
    /// Whether it is the first of its line.
    pub starts_line: bool,
}

impl Token<'_> {
    /// Whether it is this symbol or unquoted word.
    #[inline]
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, TokenKind::Symbol(own) | TokenKind::Word(own) if own == text)
    }

    /// Whether it is `(`, `[` or `{`.
    pub fn is_opening(&self) -> bool {
        matches!(self.kind, TokenKind::Symbol("(" | "[" | "{"))
    }

    /// Whether it is `)`, `]` or `}`.
    pub fn is_closing(&self) -> bool {
        matches!(self.kind, TokenKind::Symbol(")" | "]" | "}"))
    }

    /// Whether it is one of these symbols or unquoted words.
    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }
}

pub(super) fn is_word_start(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

/// The length of the identifier that `text` starts with. A dot belongs to it only between its
/// parts.
pub(super) fn word_length(text: &str) -> usize {
    let is_inner = |c: char| c.is_alphanumeric() || c == '_';
    for (at, c) in text.char_indices() {
        let is_joining_dot = c == '.' && text[at + 1..].starts_with(is_inner);
        if !is_inner(c) && !is_joining_dot {
            return at;
        }
    }
    text.len()
}

/// The tokens of any text, however broken. Only white space and comments lie between them.
pub fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    Lexer::new(text)
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    /// The offset that it has read up to.
    pub(super) offset: usize,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, offset: 0 }
    }

    /// How many bytes of its line lie before a token.
    pub(super) fn column(&self, token: &Token<'_>) -> usize {
        let before = &self.text[..token.span.start];
        let line_start = before.rfind(['\n', '\r']).map_or(0, |at| at + 1);
        before.len() - line_start
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let mut starts_line = self.offset == 0;
        loop {
            let rest = &self.text[self.offset..];
            let first = rest.chars().next()?;
            if first.is_whitespace() || first == '\u{feff}' {
                starts_line |= first == '\n' || first == '\r';
                self.offset += first.len_utf8();
            } else if first == '#' {
                self.offset += rest.find(['\n', '\r']).unwrap_or(rest.len());
            } else {
                let (kind, length) = first_token(first, rest);
                let span = self.offset..self.offset + length;
                self.offset = span.end;
                return Some(Token { kind, span, starts_line });
            }
        }
    }
}

/// The token that `rest` starts with, and its length. `first` is its first character.
fn first_token(first: char, rest: &str) -> (TokenKind<'_>, usize) {
    let symbol = |length| (TokenKind::Symbol(&rest[..length]), length);
    match first {
        '`' => between_quotes(rest, first, TokenKind::Quoted),
        '"' | '\'' => between_quotes(rest, first, TokenKind::Text),
        '0'..='9' => number(rest),
        '.' if rest.starts_with("...") => symbol(3),
        '.' if rest.starts_with("..") => symbol(2),
        '=' | '!' | '<' | '>' if rest[1..].starts_with('=') => symbol(2),
        '(' | ')' | '[' | ']' | '{' | '}' | ',' | ':' | ';' | '@' | '~' | '$' => symbol(1),
        '=' | '<' | '>' | '+' | '-' | '*' | '/' | '%' => symbol(1),
        _ if is_word_start(first) => {
            let length = word_length(rest);
            (TokenKind::Word(&rest[..length]), length)
        }
        _ => (TokenKind::Invalid("this character means nothing here"), first.len_utf8()),
    }
}

fn number(text: &str) -> (TokenKind<'_>, usize) {
    let bytes = text.as_bytes();
    // Letters belong to it too, so that `12px` is one bad number and not a number and a name.
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E'),
        // The dots of `1..128` belong to neither number.
        b'.' => bytes.get(at + 1) != Some(&b'.'),
        byte => byte.is_ascii_alphanumeric(),
    };
    let length = (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len());
    let digits = &text[..length];
    let kind = if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        match digits.parse::<u64>() {
            Ok(integer) => TokenKind::Int(integer.into()),
            Err(_) => TokenKind::Invalid("this integer doesn't fit 64 bits"),
        }
    } else {
        digits.parse().map_or(TokenKind::Invalid("this is not a number"), TokenKind::Float)
    };
    (kind, length)
}

fn between_quotes<'a>(
    text: &'a str,
    quote: char,
    kind: fn(&'a str) -> TokenKind<'a>,
) -> (TokenKind<'a>, usize) {
    let unclosed = TokenKind::Invalid("this quote is never closed");
    let mut chars = text.char_indices().skip(1).peekable();
    while let Some((at, c)) = chars.next() {
        match c {
            // Ending at the line's end keeps a forgotten quote from swallowing the file.
            '\n' | '\r' => return (unclosed, at),
            '\\' => _ = chars.next_if(|(_, escaped)| !matches!(escaped, '\n' | '\r')),
            _ if c == quote => return (kind(&text[1..at]), at + 1),
            _ => {}
        }
    }
    (unclosed, text.len())
}

fn unescaped(written: &str) -> String {
    let mut content = String::new();
    let mut chars = written.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            content.push(c);
            continue;
        }
        match chars.next() {
            Some('n') => content.push('\n'),
            Some('u') => {
                let digits: String = chars.by_ref().take(4).collect();
                content.extend(u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32));
            }
            escaped => content.extend(escaped),
        }
    }
    content
}
