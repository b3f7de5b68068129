//! The names that an expression mentions, whether or not they are bound in it.

use tuck_ir::Name;
use tuck_ir::syntax::{Block, Expr, ExprKind};

/// Every name that a block mentions, sorted and without repeats.
pub fn mentions(block: &Block) -> Vec<Name> {
    mentioned_in(block.parts())
}

/// Every name that an expression mentions, sorted and without repeats.
pub fn names_in(expr: &Expr) -> Vec<Name> {
    mentioned_in(vec![expr])
}

fn mentioned_in(mut pending: Vec<&Expr>) -> Vec<Name> {
    let mut names = Vec::new();
    while let Some(expr) = pending.pop() {
        match &expr.item {
            ExprKind::Name(name) | ExprKind::Rest(name) => names.push(name.clone()),
            ExprKind::Piece(whole, ..) => names.push(whole.item.clone()),
            _ => {}
        }
        pending.extend(expr.children());
    }
    names.sort();
    names.dedup();
    names
}
