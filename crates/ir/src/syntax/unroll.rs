//! Reading a loop: the parser writes its turns out as tokens, and then reads those as plain lines.
//!
//! So no tree holds a loop. Every turn's tokens keep their places in the loop's body.

use super::cursor::{Cursor, Parsed};
use super::lexer::{Token, TokenKind};
use crate::Limit;

/// A token of a loop's body, as it is on turn 0.
struct LoopToken<'a> {
    token: Token<'a>,
    /// What each turn adds to it, if it is an integer.
    step: i128,
}

impl<'a> LoopToken<'a> {
    fn on_turn(&self, turn: usize) -> Token<'a> {
        let mut token = self.token.clone();
        if let TokenKind::Int(integer) = &mut token.kind {
            *integer += self.step * turn as i128;
        }
        token
    }
}

impl<'a> Cursor<'a> {
    /// Whether `for i in 0:` is next. The colon tells it from the `for` of a list.
    pub(super) fn is_at_loop(&self) -> bool {
        self.is("for") && self.ahead(0).starts_line && self.is_ahead(4, ":")
    }

    /// Replaces the loop that comes next with the tokens of all its turns.
    pub(super) fn unroll(&mut self) -> Parsed<()> {
        let keyword = self.bump().span;
        let counter = self.name()?.item;
        self.expect("in")?;
        let turns = self.range()?;
        self.expect("{")?;
        let body = self.loop_body(&counter)?;

        let added = turns.len().saturating_mul(body.len().max(1));
        Limit::TOKENS
            .check(added.saturating_add(self.position), "this loop, written out,")
            .map_err(|error| self.placed(&keyword, error))?;
        self.loops_end = self.loops_end.max(self.span_since(keyword.start).end);

        // Tokens are put back at the front, so the last goes first.
        for turn in turns.rev() {
            for token in body.iter().rev() {
                self.put_back(token.on_turn(turn));
            }
        }
        Ok(())
    }

    /// Takes the tokens up to the loop's closing brace.
    fn loop_body(&mut self, counter: &str) -> Parsed<Vec<LoopToken<'a>>> {
        let mut body = Vec::new();
        let mut open_braces = 0;
        while open_braces > 0 || !self.eat("}") {
            if self.is_at_end() {
                return Err(self.unexpected("the loop's `}`"));
            }
            if self.is_at_loop() {
                let error = self.error(&self.ahead(0).span, "loops don't nest");
                return Err(error.help("write this one out"));
            }
            open_braces += i32::from(self.is("{")) - i32::from(self.is("}"));
            if self.is("$") {
                body.push(self.stepping_integer(counter)?);
            } else {
                body.push(LoopToken { token: self.bump(), step: 0 });
            }
        }
        Ok(body)
    }

    /// `$(3 + 8 * i)`, as one token. Both `3 +` and `8 *` may be left out, and `+` may be `-`.
    fn stepping_integer(&mut self, counter: &str) -> Parsed<LoopToken<'a>> {
        let dollar = self.bump();
        self.expect("(")?;

        let has_start = !self.is(counter) && !self.is_ahead(1, "*");
        let start = if has_start { self.count()? } else { 0 };
        let is_falling = self.eat("-");
        if has_start && !is_falling {
            self.expect("+")?;
        }

        let mut step = 1;
        if !self.is(counter) {
            step = self.count()? as i128;
            self.expect("*")?;
        }
        self.expect(counter)?;
        self.expect(")")?;

        let span = self.span_since(dollar.span.start);
        let token = Token { kind: TokenKind::Int(start as i128), span, ..dollar };
        Ok(LoopToken { token, step: if is_falling { -step } else { step } })
    }
}
