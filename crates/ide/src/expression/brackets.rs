//! Which call a token lies in, found with no tree.

use tuck_ir::Name;
use tuck_ir::syntax::{Token, TokenKind, is_keyword};

/// The name that a token stands for, unless it is a keyword or no word.
pub(super) fn name(token: &Token<'_>) -> Option<Name> {
    match token.kind {
        TokenKind::Word("and" | "or") => None,
        TokenKind::Word(word) if !is_keyword(word) => token.kind.content(),
        TokenKind::Quoted(_) => token.kind.content(),
        _ => None,
    }
}

/// A call whose arguments have not been closed.
pub(super) struct OpenCall {
    pub(super) callee: Name,
    /// The position of its `(` among the tokens.
    pub(super) bracket: usize,
}

/// The brackets that are open, innermost last. Each is a call's, or some other.
#[derive(Default)]
pub(super) struct OpenBrackets {
    stack: Vec<Option<OpenCall>>,
}

impl OpenBrackets {
    /// Those that are open after all of these tokens.
    pub(super) fn after(tokens: &[Token<'_>]) -> Self {
        let mut brackets = Self::default();
        for at in 0..tokens.len() {
            brackets.pass(tokens, at);
        }
        brackets
    }

    /// Goes past the token at a position.
    pub(super) fn pass(&mut self, tokens: &[Token<'_>], at: usize) {
        let token = &tokens[at];
        if token.is_closing() {
            self.stack.pop();
        } else if token.is_opening() {
            let callee = tokens[..at].last().filter(|_| token.is("(")).and_then(name);
            self.stack.push(callee.map(|callee| OpenCall { callee, bracket: at }));
        }
    }

    pub(super) fn depth(&self) -> usize {
        self.stack.len()
    }

    /// The call that the innermost bracket belongs to, if it is a call's.
    pub(super) fn innermost_call(&self) -> Option<&OpenCall> {
        self.stack.last()?.as_ref()
    }
}
