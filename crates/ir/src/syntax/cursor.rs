//! The parser's place among the tokens, and the small phrases that every rule shares.

use std::collections::VecDeque;

use super::Spanned;
use super::lexer::{Lexer, Token, TokenKind};
use crate::{DType, Diagnostic, Name, Region, Site, Span, Type, did_you_mean};

pub(super) type Parsed<T> = Result<T, Diagnostic>;

/// How many tokens the grammar looks at before it takes one.
const LOOKAHEAD: usize = 5;

/// Whether a word is a name only in backticks.
pub fn is_keyword(word: &str) -> bool {
    let is_reserved = matches!(
        word,
        "return" | "if" | "then" | "else" | "for" | "in" | "true" | "false" | "inf" | "nan" | "as"
    );
    is_reserved || DType::named(word).is_some()
}

pub(super) struct Cursor<'a> {
    lexer: Lexer<'a>,
    /// The next tokens, of which there are always enough to look ahead.
    pending: VecDeque<Token<'a>>,
    /// The tokens taken since the last mark.
    taken: Vec<Token<'a>>,
    /// How many tokens have been taken.
    pub(super) at: usize,
    /// Where the last of them ends.
    end: usize,
    /// Where the last loop ends. A token that starts before this belongs to one of its turns.
    pub(super) loops_end: usize,
    site: &'a Site,
    /// How many brackets are open. Inside any, an expression may go on past the end of its line.
    pub(super) brackets: usize,
    /// How deep the tree being built is.
    pub(super) depth: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str, site: &'a Site) -> Self {
        let mut cursor = Self {
            lexer: Lexer::new(text),
            pending: VecDeque::new(),
            taken: Vec::new(),
            at: 0,
            end: 0,
            loops_end: 0,
            site,
            brackets: 0,
            depth: 0,
        };
        cursor.jump(0, 0);
        cursor
    }

    /// Goes on as if `at` tokens had been taken, the last of which ends at `end`.
    pub(super) fn jump(&mut self, at: usize, end: usize) {
        (self.at, self.end, self.lexer.at) = (at, end, end);
        self.pending.clear();
        (0..LOOKAHEAD).for_each(|_| self.read_token());
    }

    /// The offset that tokens have been read up to, taken or not.
    pub(super) fn lexed(&self) -> usize {
        self.lexer.at
    }

    fn read_token(&mut self) {
        let token = self.lexer.next().unwrap_or_else(|| {
            let end = self.pending.back().map_or(self.end, |last| last.span.end);
            Token { kind: TokenKind::End, span: end..end, starts_line: true }
        });
        self.pending.push_back(token);
    }

    /// Makes `token` the next one.
    pub(super) fn put_back(&mut self, token: Token<'a>) {
        self.pending.push_front(token);
    }

    /// Sets the place that [`Self::rewind`] goes back to.
    pub(super) fn mark(&mut self) {
        self.taken.clear();
    }

    /// Goes back to the mark, and gives the number of tokens gone over.
    pub(super) fn rewind(&mut self) -> usize {
        let count = self.taken.len();
        while let Some(token) = self.taken.pop() {
            self.put_back(token);
        }
        (self.at, self.brackets, self.depth) = (self.at - count, 0, 0);
        count
    }

    /// Runs `rule` as if the text ended after `count` tokens, which are then passed over.
    pub(super) fn within<T>(&mut self, count: usize, rule: impl FnOnce(&mut Self) -> T) -> T {
        let end = self.ahead(count - 1).span.end;
        self.pending
            .insert(count, Token { kind: TokenKind::End, span: end..end, starts_line: true });
        let parsed = rule(self);
        while self.bump().kind != TokenKind::End {}
        self.pending.pop_front();
        self.read_token();
        (self.brackets, self.depth) = (0, 0);
        parsed
    }

    pub(super) fn column(&self, by: usize) -> usize {
        self.lexer.column(self.ahead(by))
    }

    #[inline]
    pub(super) fn ahead(&self, by: usize) -> &Token<'a> {
        &self.pending[by]
    }

    pub(super) fn peek(&self) -> &TokenKind<'a> {
        &self.ahead(0).kind
    }

    pub(super) fn bump(&mut self) -> Token<'a> {
        let token = self.ahead(0).clone();
        if token.kind != TokenKind::End {
            self.taken.extend(self.pending.pop_front());
            (self.at, self.end) = (self.at + 1, token.span.end);
            if self.pending.len() < LOOKAHEAD {
                self.read_token();
            }
        }
        token
    }

    #[inline]
    pub(super) fn is_ahead(&self, by: usize, text: &str) -> bool {
        self.ahead(by).is(text)
    }

    #[inline]
    pub(super) fn is(&self, text: &str) -> bool {
        self.is_ahead(0, text)
    }

    /// Whether the next token belongs to the phrase before it.
    pub(super) fn continues(&self) -> bool {
        self.brackets > 0 || !self.ahead(0).starts_line
    }

    #[inline]
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.is(text);
        if found {
            self.bump();
        }
        found
    }

    pub(super) fn eat_continuing(&mut self, text: &str) -> bool {
        self.continues() && self.eat(text)
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    pub(super) fn start(&self) -> usize {
        self.ahead(0).span.start
    }

    /// `item`, with the text from `start` to the last token taken.
    pub(super) fn since<T>(&self, start: usize, item: T) -> Spanned<T> {
        Spanned { item, span: start..self.end.max(start) }
    }

    pub(super) fn error(&self, span: &Span, message: impl Into<String>) -> Diagnostic {
        self.placed(span, Diagnostic::error("syntax", message))
    }

    pub(super) fn placed(&self, span: &Span, error: Diagnostic) -> Diagnostic {
        error.at(self.site.within(span), "here")
    }

    pub(super) fn unexpected(&self, wanted: &str) -> Diagnostic {
        let token = self.ahead(0);
        let found = match &token.kind {
            TokenKind::Invalid(why) => {
                return self.error(&token.span, *why).help(format!("write {wanted} instead"));
            }
            TokenKind::Word(word) | TokenKind::Quoted(word) => format!("`{word}`"),
            TokenKind::Symbol(symbol) => format!("`{symbol}`"),
            TokenKind::Text(_) => "a string".into(),
            TokenKind::Int(_) | TokenKind::Float(_) => "a number".into(),
            TokenKind::End if self.ahead(1).kind != TokenKind::End => "the end of the line".into(),
            TokenKind::End => "the end of the text".into(),
        };
        let error = self.error(&token.span, format!("expected {wanted}, found {found}"));
        match &token.kind {
            TokenKind::Word(word) if is_keyword(word) && wanted == "a name" => error
                .help(format!("`{word}` is a keyword; put it in backticks to use it as a name")),
            TokenKind::End => error.help(format!("write {wanted} there")),
            _ => error.help(format!("write {wanted} before it, or remove it")),
        }
    }

    pub(super) fn is_name_ahead(&self, by: usize) -> bool {
        match &self.ahead(by).kind {
            TokenKind::Word(word) => !is_keyword(word),
            kind => matches!(kind, TokenKind::Quoted(_)),
        }
    }

    /// A name, with the number of a piece if one follows: `h~3`.
    pub(super) fn name(&mut self) -> Parsed<Spanned<Name>> {
        let start = self.start();
        let Some(mut name) = self.peek().spelling().filter(|_| self.is_name_ahead(0)) else {
            return Err(self.unexpected("a name"));
        };
        self.bump();
        if self.eat("~") {
            name = format!("{name}~{}", self.count()?).into();
        }
        Ok(self.since(start, name))
    }

    pub(super) fn names(&mut self) -> Parsed<Vec<Spanned<Name>>> {
        let mut names = vec![self.name()?];
        while self.brackets == 0 && self.eat_continuing(",") {
            names.push(self.name()?);
        }
        Ok(names)
    }

    /// An integer from 0 to a bound that keeps arithmetic on it from overflowing.
    pub(super) fn count(&mut self) -> Parsed<usize> {
        match *self.peek() {
            TokenKind::Int(count @ 0..0x1_0000_0000_0000) => {
                self.bump();
                Ok(count as usize)
            }
            _ => Err(self.unexpected("a whole number from 0 to 2^48")),
        }
    }

    pub(super) fn signed(&mut self) -> Parsed<isize> {
        let sign = if self.eat("-") { -1 } else { 1 };
        Ok(sign * self.count()? as isize)
    }

    /// Items between brackets, with commas between them and perhaps after the last.
    pub(super) fn delimited<T>(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let opening = self.ahead(0).span.clone();
        self.expect(open)?;
        self.brackets += 1;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.is(close) {
                let error = self.unexpected(&format!("`,` or `{close}`"));
                return Err(error.at(self.site.within(&opening), "to close this"));
            }
        }
        self.brackets -= 1;
        Ok(items)
    }

    pub(super) fn range(&mut self) -> Parsed<Span> {
        let start = self.count()?;
        self.expect(":")?;
        Ok(start..self.count()?)
    }

    pub(super) fn region(&mut self) -> Parsed<Region> {
        self.delimited(["[", "]"], Self::range).map(Region)
    }

    pub(super) fn ty(&mut self) -> Parsed<Spanned<Type>> {
        let start = self.start();
        let TokenKind::Word(word) = *self.peek() else {
            return Err(self.unexpected("a type such as `f32[8, 64]`"));
        };
        let span = self.bump().span;
        let dtype = DType::named(word).ok_or_else(|| {
            self.error(&span, format!("`{word}` is not an element type"))
                .help(did_you_mean(word, DType::ALL.map(DType::name)))
        })?;
        let shape = self.delimited(["[", "]"], Self::count)?;
        let is_shard = self.is_ahead(1, "[") && self.eat_continuing("of");
        let meta_shape =
            is_shard.then(|| self.delimited(["[", "]"], Self::count)).transpose()?.map(Into::into);
        let ty = self.since(start, Type { meta_shape, ..Type::new(dtype, shape) });
        if is_shard && ty.rank() != 1 {
            return Err(self
                .error(&ty.span, "a shard is flat")
                .help("give it one axis, as in `f32[3] of [2, 3]`"));
        }
        ty.check_size().map_err(|error| self.placed(&ty.span, error))?;
        Ok(ty)
    }
}
