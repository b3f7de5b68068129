//! The names in an expression, and what each one is.

use tuck_ir::syntax::{Token, TokenKind, starts_variant, tokens};
use tuck_ir::{DType, Name, Span};

use super::brackets::{OpenBrackets, name};
use crate::spans::is_at;

/// What a name does in an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum MentionRole {
    /// An op or a function that is called.
    Callee,
    /// An attribute of the op with this name.
    Attribute(Name),
    /// A variable where it is bound: before a block's `=`, or after a list's `for`.
    Binding,
    /// A variable where it is read.
    Variable,
    /// An element type.
    Type(DType),
}

/// One name in an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mention {
    /// The name, without any backticks.
    pub(crate) name: Name,
    pub(crate) span: Span,
    pub(crate) role: MentionRole,
}

/// Every name in a text, in order.
pub(crate) fn mentions(text: &str) -> Vec<Mention> {
    let tokens: Vec<_> = tokens(text).collect();
    let mut mentions = Vec::new();
    let mut brackets = OpenBrackets::default();
    for (at, token) in tokens.iter().enumerate() {
        brackets.pass(&tokens, at);
        let callee = brackets.innermost_call().map(|call| &call.callee);
        if let Some(role) = role(&tokens, at, callee)
            && let Some(name) = token.kind.content()
        {
            mentions.push(Mention { name, span: token.span.clone(), role });
        }
    }
    mentions
}

/// What the token at a position does, if it is a name. `callee` is the call that it lies in.
fn role(tokens: &[Token<'_>], at: usize, callee: Option<&Name>) -> Option<MentionRole> {
    let token = &tokens[at];
    if let TokenKind::Word(word) = token.kind
        && let Some(dtype) = DType::named(word)
    {
        return Some(MentionRole::Type(dtype));
    }
    name(token)?;
    if starts_variant(tokens, at) {
        return None;
    }
    let next = tokens.get(at + 1).filter(|next| !next.starts_line);
    let precedes = |symbol| next.is_some_and(|next| next.is(symbol));
    // `not`, `piece` and `fused` are names too, unless what follows makes them syntax.
    let is_prefix = token.is("not") || token.is("piece");
    if token.is("fused") && precedes("{") || is_prefix && next.and_then(name).is_some() {
        None
    } else if precedes("(") {
        Some(MentionRole::Callee)
    } else if precedes("=") {
        Some(callee.cloned().map_or(MentionRole::Binding, MentionRole::Attribute))
    } else if tokens[..at].last().is_some_and(|last| last.is("for"))
        || callee.is_none() && starts_names(&tokens[at..])
    {
        Some(MentionRole::Binding)
    } else {
        Some(MentionRole::Variable)
    }
}

/// Whether these tokens start with names and then `=`, as in `a, b = split(x)`.
fn starts_names(tokens: &[Token<'_>]) -> bool {
    let after_names = tokens.iter().skip(1).step_by(2).find(|token| !token.is(","));
    after_names.is_some_and(|token| token.is("=")) && tokens[1].is(",")
}

/// The name that an offset lies in, or at the end of.
pub(crate) fn mention_at(text: &str, offset: usize) -> Option<Mention> {
    mentions(text).into_iter().rfind(|mention| is_at(&mention.span, offset))
}
