//! The operators and functions on numbers that depend on the sizes of a run.
//!
//! Each has a value only where one extent, or one truth value, is right at every size.

use tuck_ir::syntax::Infix;
use tuck_ir::{Attr, Extent};

use crate::bounds::broadcast_extents;

/// Applies an operator to two integers, of which one or both are bounded.
pub(super) fn infix(infix: Infix, a: &Extent, b: &Extent) -> Option<Attr> {
    let number = match infix {
        Infix::Less => return a.is_less_than(b).map(Attr::from),
        Infix::Greater => return b.is_less_than(a).map(Attr::from),
        Infix::LessOrEqual => return b.is_less_than(a).map(|is_more| (!is_more).into()),
        Infix::GreaterOrEqual => return a.is_less_than(b).map(|is_less| (!is_less).into()),
        _ => a.apply(infix, b)?,
    };
    Some(number.into())
}

/// The functions that take extents.
pub(super) fn call(name: &str, arguments: &[Attr]) -> Option<Attr> {
    let folded = |pick: fn(&Extent, &Extent) -> Option<Extent>| {
        let items = match arguments {
            [list @ Attr::List(_)] => list.as_extents()?,
            _ => arguments.iter().map(Attr::as_extent).collect::<Option<_>>()?,
        };
        let (first, rest) = items.split_first()?;
        let picked = rest.iter().try_fold(first.clone(), |so_far, item| {
            pick(&so_far, item).filter(|picked| !picked.is_too_large())
        });
        picked.map(Attr::from)
    };
    match (name, arguments) {
        ("min", _) => folded(Extent::lesser),
        ("max", _) => folded(Extent::greater),
        ("int", [whole @ Attr::Extent(_)]) => Some(whole.clone()),
        ("broadcast", [a, b]) => {
            Some(broadcast_extents(&a.as_extents()?, &b.as_extents()?)?.into())
        }
        _ => None,
    }
}
