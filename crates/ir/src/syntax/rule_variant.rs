//! The variant that may end a side of a rule, as in `whiten_inplace(x) over x`.
//!
//! It is written as a plan writes it, but it is no part of the expression. So it is split off the
//! text, and what comes before it is parsed as usual.

use super::ast::VariantNote;
use super::cursor::{Cursor, Parsed};
use super::lexer::{Token, TokenKind, tokens};
use crate::{Diagnostic, Site};

/// Whether the token at a position starts a variant. Its words are no keywords, so they do that
/// only just after a call.
pub fn starts_variant(tokens: &[Token<'_>], position: usize) -> bool {
    let token = &tokens[position];
    let follows_call = tokens[..position].last().is_some_and(|last| last.is_any(&[")", "}"]));
    if !follows_call || !token.is_any(&["over", "holds", "view"]) {
        return false;
    }
    let next = tokens.get(position + 1).filter(|next| !next.starts_line);
    if token.starts_line {
        // On a line of its own, the word alone is a variable.
        next.is_some_and(|next| matches!(next.kind, TokenKind::Word(_) | TokenKind::Quoted(_)))
    } else {
        !next.is_some_and(|next| next.is_any(&["=", "("]))
    }
}

/// The text of a rule's side up to its variant, and that variant if it has one. `site` holds the
/// text.
pub fn split_variant<'a>(
    text: &'a str,
    site: &Site,
) -> Result<(&'a str, Option<VariantNote>), Diagnostic> {
    let tokens: Vec<_> = tokens(text).collect();
    let Some(position) = (0..tokens.len()).find(|&it| starts_variant(&tokens, it)) else {
        return Ok((text, None));
    };
    let call_end = tokens[position - 1].span.end;

    let mut cursor = Cursor::new(text, site);
    cursor.jump(position, call_end);
    let is_within_brackets = {
        let opened = tokens[..position].iter().filter(|token| token.is_opening()).count();
        let closed = tokens[..position].iter().filter(|token| token.is_closing()).count();
        opened > closed
    };
    if !is_within_brackets {
        let note = cursor.rule_variant()?;
        if cursor.is_at_end() {
            return Ok((&text[..call_end], Some(note)));
        }
        if cursor.continues() && !cursor.is(";") {
            return Err(cursor.unexpected("the end of the variant"));
        }
    }
    Err(Diagnostic::error("bad-rule", "only the outermost op of a rule's side can have a variant")
        .at(site.within(&tokens[position].span), "this is on an inner op")
        .help("remove it, since `inplace` chooses the variants of inner ops, or give that op a rule of its own"))
}

impl Cursor<'_> {
    /// `view`, `over a`, or `holds a, rest...`
    fn rule_variant(&mut self) -> Parsed<VariantNote> {
        let word = self.name()?;
        let mut operands = Vec::new();
        if &**word == "over" {
            operands.push(self.name()?);
        } else if &**word == "holds" {
            while operands.is_empty() || self.eat(",") {
                operands.push(self.name()?);
                self.eat("...");
            }
        }
        Ok(VariantNote { word, operands, overlap: None })
    }
}
