//! The names in an expression, and what each one is.

use tuck_ir::syntax::{Token, TokenKind, is_keyword, tokens};
use tuck_ir::{DType, Name, Span};

/// What a name does in an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Role {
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
    pub(crate) role: Role,
}

/// A bracket that has not been closed.
pub(super) struct Bracket {
    /// The position of its token.
    pub(super) at: usize,
    /// What it calls, if it opens arguments.
    pub(super) callee: Option<Name>,
}

/// The name that a token stands for, unless it is a keyword or no word.
pub(super) fn name(token: &Token<'_>) -> Option<Name> {
    match token.kind {
        TokenKind::Word(word) if !is_keyword(word) && !["and", "or"].contains(&word) => {
            token.kind.content()
        }
        TokenKind::Quoted(_) => token.kind.content(),
        _ => None,
    }
}

/// Updates the open brackets, innermost last, for the token at a position.
pub(super) fn track(open: &mut Vec<Bracket>, tokens: &[Token<'_>], at: usize) {
    match tokens[at].kind {
        TokenKind::Symbol("(") => {
            open.push(Bracket { at, callee: tokens[..at].last().and_then(name) })
        }
        TokenKind::Symbol("[" | "{") => open.push(Bracket { at, callee: None }),
        TokenKind::Symbol(")" | "]" | "}") => _ = open.pop(),
        _ => {}
    }
}

/// Every name in a text, in order.
pub(crate) fn mentions(text: &str) -> Vec<Mention> {
    let tokens: Vec<_> = tokens(text).collect();
    let (mut mentions, mut open) = (Vec::new(), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        track(&mut open, &tokens, at);
        let role = role(&tokens, at, open.last().and_then(|bracket| bracket.callee.as_ref()));
        let mention = |(name, role)| Mention { name, span: token.span.clone(), role };
        mentions.extend(token.kind.content().zip(role).map(mention));
    }
    mentions
}

fn role(tokens: &[Token<'_>], at: usize, callee: Option<&Name>) -> Option<Role> {
    let token = &tokens[at];
    if let TokenKind::Word(word) = token.kind
        && let Some(dtype) = DType::named(word)
    {
        return Some(Role::Type(dtype));
    }
    name(token)?;
    let next = tokens.get(at + 1).filter(|next| !next.starts_line);
    let precedes = |symbol| next.is_some_and(|next| next.is(symbol));
    let is_prefix = token.is("not") || token.is("piece");
    if token.is("fused") && precedes("{") || is_prefix && next.and_then(name).is_some() {
        None
    } else if precedes("(") {
        Some(Role::Callee)
    } else if precedes("=") {
        Some(callee.cloned().map_or(Role::Binding, Role::Attribute))
    } else if tokens[..at].last().is_some_and(|last| last.is("for"))
        || callee.is_none() && starts_names(&tokens[at..])
    {
        Some(Role::Binding)
    } else {
        Some(Role::Variable)
    }
}

/// Whether these tokens start with names and then `=`, as in `a, b = split(x)`.
fn starts_names(tokens: &[Token<'_>]) -> bool {
    let after_names = tokens.iter().skip(1).step_by(2).find(|token| !token.is(","));
    after_names.is_some_and(|token| token.is("=")) && tokens[1].is(",")
}

/// The name that an offset lies in, or at the end of.
pub(crate) fn mention_at(text: &str, offset: usize) -> Option<Mention> {
    mentions(text)
        .into_iter()
        .rfind(|mention| mention.span.start <= offset && offset <= mention.span.end)
}
