//! The parser's place among the tokens.

use std::collections::{BTreeMap, VecDeque};

use super::lexer::{Lexer, Token, TokenKind};
use super::names::is_keyword;
use super::spanned::Spanned;
use crate::{Diagnostic, Dimension, Name, Site, Span};

pub(super) type Parsed<T> = Result<T, Diagnostic>;

/// How many tokens the grammar looks at before it takes one. `for i in 0:` needs the most.
const LOOKAHEAD: usize = 5;

pub(super) struct Cursor<'a> {
    lexer: Lexer<'a>,
    /// What holds the text, for errors to point into.
    pub(super) site: &'a Site,
    /// The next tokens, of which there are always enough to look ahead.
    pending: VecDeque<Token<'a>>,
    /// The tokens taken since the last [`Self::mark`].
    since_mark: Vec<Token<'a>>,
    /// How many tokens have been taken.
    pub(super) position: usize,
    /// The offset at which the last of them ends.
    taken_end: usize,
    /// Where the last loop ends. A token that starts before this belongs to one of its turns.
    pub(super) loops_end: usize,
    /// How many brackets are open. Inside any, an expression may go on past the end of its line.
    pub(super) brackets: usize,
    /// How deep the tree being built is.
    pub(super) depth: usize,
    /// The bounded dimensions that the file declares.
    pub(super) dimensions: BTreeMap<Name, Dimension>,
    /// Whether a name stands for one of those, as it does in a type or an attribute.
    pub(super) names_dimensions: bool,
}

fn end_token(offset: usize) -> Token<'static> {
    Token { kind: TokenKind::End, span: offset..offset, starts_line: true }
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str, site: &'a Site) -> Self {
        let mut cursor = Self {
            lexer: Lexer::new(text),
            site,
            pending: VecDeque::new(),
            since_mark: Vec::new(),
            position: 0,
            taken_end: 0,
            loops_end: 0,
            brackets: 0,
            depth: 0,
            dimensions: BTreeMap::new(),
            names_dimensions: false,
        };
        cursor.jump(0, 0);
        cursor
    }

    /// Goes on as if `position` tokens had been taken, the last of which ends at `offset`.
    pub(super) fn jump(&mut self, position: usize, offset: usize) {
        self.position = position;
        self.taken_end = offset;
        self.lexer.offset = offset;
        self.pending.clear();
        for _ in 0..LOOKAHEAD {
            self.read_token();
        }
    }

    /// The offset that tokens have been read up to, taken or not.
    pub(super) fn lexed(&self) -> usize {
        self.lexer.offset
    }

    fn read_token(&mut self) {
        let token = self.lexer.next().unwrap_or_else(|| {
            // An error at the end then points just past the last token, and not at blank lines.
            end_token(self.pending.back().map_or(self.taken_end, |last| last.span.end))
        });
        self.pending.push_back(token);
    }

    /// Makes `token` the next one.
    pub(super) fn put_back(&mut self, token: Token<'a>) {
        self.pending.push_front(token);
    }

    /// Sets the place that [`Self::rewind`] goes back to.
    pub(super) fn mark(&mut self) {
        self.since_mark.clear();
    }

    /// Goes back to the mark, and gives the number of tokens gone over.
    pub(super) fn rewind(&mut self) -> usize {
        let count = self.since_mark.len();
        while let Some(token) = self.since_mark.pop() {
            self.put_back(token);
        }
        self.position -= count;
        self.reset_nesting();
        count
    }

    /// Forgets the brackets and expressions that a rule which failed has left open.
    pub(super) fn reset_nesting(&mut self) {
        self.brackets = 0;
        self.depth = 0;
    }

    /// Runs `rule` as if the text ended after `count` tokens, which are then passed over.
    pub(super) fn within<T>(&mut self, count: usize, rule: impl FnOnce(&mut Self) -> T) -> T {
        let false_end = end_token(self.ahead(count - 1).span.end);
        self.pending.insert(count, false_end);
        let parsed = rule(self);

        while !self.is_at_end() {
            self.bump();
        }
        self.pending.pop_front();
        self.read_token();
        self.reset_nesting();
        parsed
    }

    /// How far the next token is indented.
    pub(super) fn column(&self) -> usize {
        self.lexer.column(self.ahead(0))
    }

    /// The token that lies `by` tokens past the next.
    #[inline]
    pub(super) fn ahead(&self, by: usize) -> &Token<'a> {
        &self.pending[by]
    }

    pub(super) fn peek(&self) -> &TokenKind<'a> {
        &self.ahead(0).kind
    }

    pub(super) fn is_at_end(&self) -> bool {
        *self.peek() == TokenKind::End
    }

    /// Takes the next token. The end is never taken, and so is found again.
    pub(super) fn bump(&mut self) -> Token<'a> {
        let token = self.ahead(0).clone();
        if token.kind != TokenKind::End {
            self.since_mark.extend(self.pending.pop_front());
            self.position += 1;
            self.taken_end = token.span.end;
            if self.pending.len() < LOOKAHEAD {
                self.read_token();
            }
        }
        token
    }

    /// Whether the next token is this symbol or word.
    #[inline]
    pub(super) fn is(&self, text: &str) -> bool {
        self.is_ahead(0, text)
    }

    #[inline]
    pub(super) fn is_ahead(&self, by: usize, text: &str) -> bool {
        self.ahead(by).is(text)
    }

    pub(super) fn is_name_ahead(&self, by: usize) -> bool {
        match &self.ahead(by).kind {
            TokenKind::Word(word) => !is_keyword(word),
            TokenKind::Quoted(_) => true,
            _ => false,
        }
    }

    /// Whether the next token belongs to the phrase before it, and starts no new statement.
    pub(super) fn continues(&self) -> bool {
        self.brackets > 0 || !self.ahead(0).starts_line
    }

    /// Takes the next token if it is this symbol or word, and says whether it was.
    #[inline]
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.is(text);
        if found {
            self.bump();
        }
        found
    }

    /// The same, unless the token starts a new statement.
    pub(super) fn eat_continuing(&mut self, text: &str) -> bool {
        self.continues() && self.eat(text)
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    /// The offset of the next token.
    pub(super) fn start(&self) -> usize {
        self.ahead(0).span.start
    }

    /// The text from `start` to the end of the last token taken.
    pub(super) fn span_since(&self, start: usize) -> Span {
        start..self.taken_end.max(start)
    }

    /// `item`, placed at [`Self::span_since`].
    pub(super) fn since<T>(&self, start: usize, item: T) -> Spanned<T> {
        Spanned { item, span: self.span_since(start) }
    }

    pub(super) fn error(&self, span: &Span, message: impl Into<String>) -> Diagnostic {
        self.placed(span, Diagnostic::error("syntax", message))
    }

    pub(super) fn placed(&self, span: &Span, error: Diagnostic) -> Diagnostic {
        error.at(self.site.within(span), "here")
    }

    /// The error that the next token is not what is `wanted`.
    pub(super) fn unexpected(&self, wanted: &str) -> Diagnostic {
        let token = self.ahead(0);
        let found = match &token.kind {
            TokenKind::Invalid(why) => {
                return self.error(&token.span, *why).help(format!("write {wanted} instead"));
            }
            TokenKind::Word(text) | TokenKind::Quoted(text) | TokenKind::Symbol(text) => {
                format!("`{text}`")
            }
            TokenKind::Text(_) => "a string".into(),
            TokenKind::Int(_) | TokenKind::Float(_) => "a number".into(),
            // An end with tokens after it is the false one of `within`.
            TokenKind::End if self.ahead(1).kind != TokenKind::End => "the end of the line".into(),
            TokenKind::End => "the end of the text".into(),
        };
        let help = match token.kind {
            TokenKind::End => format!("write {wanted} there"),
            _ => format!("write {wanted} before it, or remove it"),
        };
        self.error(&token.span, format!("expected {wanted}, found {found}")).help(help)
    }
}
