//! The operators on compile-time values: arithmetic, comparisons, indexing and slicing.
//!
//! An operator that fails says why, and its caller adds the place.

use std::cmp::Ordering;

use tuck_ir::syntax::Infix;
use tuck_ir::{Attr, Extent, Scalar};

use super::extents;

/// Applies an operator, other than `and` and `or`, which don't evaluate both sides.
pub(super) fn infix(infix: Infix, a: &Attr, b: &Attr) -> Result<Attr, String> {
    let result = match (infix, a, b) {
        // Most likely the quotes are a slip, as in `dtype(x) == "f32"`.
        (Infix::Equal | Infix::NotEqual, Attr::Text(_), Attr::Scalar(_) | Attr::DType(_))
        | (Infix::Equal | Infix::NotEqual, Attr::Scalar(_) | Attr::DType(_), Attr::Text(_)) => {
            return Err(format!("{a} and {b} are never equal, since only one is a string"));
        }
        (Infix::Equal, ..) => equal(a, b).map(Attr::from),
        (Infix::NotEqual, ..) => equal(a, b).map(|is_equal| (!is_equal).into()),
        (Infix::In, _, Attr::List(items)) => {
            settled(items.iter().map(|item| equal(a, item)), true).map(Attr::from)
        }
        (Infix::Add, Attr::List(a), Attr::List(b)) => Some([&a[..], b].concat().into()),
        (_, Attr::Scalar(a), Attr::Scalar(b)) => on_numbers(infix, *a, *b).map(Attr::from),
        _ => a.as_extent().zip(b.as_extent()).and_then(|(a, b)| extents::infix(infix, &a, &b)),
    };
    result.ok_or_else(|| match a.is_bounded() || b.is_bounded() {
        true => format!("this operator has no one value for {a} and {b} at every size"),
        false => format!("this operator can't be applied to {a} and {b}"),
    })
}

fn on_numbers(infix: Infix, a: Scalar, b: Scalar) -> Option<Scalar> {
    let ordered =
        |holds: fn(Ordering) -> bool| Some(Scalar::Bool(compare(a, b).is_some_and(holds)));
    match (infix, a, b) {
        (Infix::Less, ..) => ordered(Ordering::is_lt),
        (Infix::LessOrEqual, ..) => ordered(Ordering::is_le),
        (Infix::Greater, ..) => ordered(Ordering::is_gt),
        (Infix::GreaterOrEqual, ..) => ordered(Ordering::is_ge),
        // A quotient of integers is one only if nothing remains.
        (_, Scalar::Int(a), Scalar::Int(b)) if infix != Infix::Divide || a.checked_rem(b)? == 0 => {
            on_integers(infix, a, b).map(Scalar::Int)
        }
        _ => on_floats(infix, a.as_f64(), b.as_f64()).map(Scalar::Float),
    }
}

fn on_integers(infix: Infix, a: i128, b: i128) -> Option<i128> {
    match infix {
        Infix::Add => a.checked_add(b),
        Infix::Subtract => a.checked_sub(b),
        Infix::Multiply => a.checked_mul(b),
        Infix::Divide => a.checked_div(b),
        Infix::Remainder => a.checked_rem_euclid(b),
        _ => None,
    }
}

fn on_floats(infix: Infix, a: f64, b: f64) -> Option<f64> {
    match infix {
        Infix::Add => Some(a + b),
        Infix::Subtract => Some(a - b),
        Infix::Multiply => Some(a * b),
        Infix::Divide => Some(a / b),
        Infix::Remainder => Some(a.rem_euclid(b)),
        _ => None,
    }
}

/// The order of two numbers. Integers are compared exactly, however large they are.
pub(super) fn compare(a: Scalar, b: Scalar) -> Option<Ordering> {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => Some(a.cmp(&b)),
        _ => a.as_f64().partial_cmp(&b.as_f64()),
    }
}

/// Equality in which 1 and 1.0 are the same. There is no answer if it depends on the sizes of a run.
pub(super) fn equal(a: &Attr, b: &Attr) -> Option<bool> {
    match (a, b) {
        (Attr::Scalar(a), Attr::Scalar(b)) => Some(compare(*a, *b) == Some(Ordering::Equal)),
        (Attr::List(a), Attr::List(b)) if a.len() == b.len() => {
            settled(a.iter().zip(b.iter()).map(|(a, b)| equal(a, b)), false)
        }
        (Attr::Extent(_), Attr::Extent(_) | Attr::Scalar(_))
        | (Attr::Scalar(_), Attr::Extent(_)) => a.as_extent()?.equals(&b.as_extent()?),
        _ => Some(a == b),
    }
}

/// `decisive` if some answer is that, even where others are unknown, and otherwise its opposite.
fn settled(answers: impl Iterator<Item = Option<bool>>, decisive: bool) -> Option<bool> {
    let mut are_all_known = true;
    for answer in answers {
        if answer == Some(decisive) {
            return answer;
        }
        are_all_known &= answer.is_some();
    }
    are_all_known.then_some(!decisive)
}

/// `int(a / b)`, where `a` is bounded.
pub(super) fn floored_quotient(a: &Extent, b: &Attr) -> Result<Attr, String> {
    match b.as_int() {
        Some(divisor @ 1..) => Ok(a.floor_div(divisor).into()),
        _ => infix(Infix::Divide, &a.clone().into(), b),
    }
}

/// `list[index]`.
pub(super) fn index(list: &Attr, index: &Attr) -> Result<Attr, String> {
    item_at(list, index).ok_or_else(|| format!("{list} has no item {index}"))
}

fn item_at(list: &Attr, index: &Attr) -> Option<Attr> {
    let items = list.as_list()?;
    let position = usize::try_from(from_start(index, items.len())?).ok()?;
    items.get(position).cloned()
}

/// `list[start:end]`. As in Python, the bounds are clamped to the list.
pub(super) fn slice(list: &Attr, start: Option<Attr>, end: Option<Attr>) -> Result<Attr, String> {
    items_between(list, start, end)
        .ok_or_else(|| "only a list can be sliced, and only by integers".into())
}

fn items_between(list: &Attr, start: Option<Attr>, end: Option<Attr>) -> Option<Attr> {
    let items = list.as_list()?;
    let position = |bound: Attr| Some(from_start(&bound, items.len())?.max(0) as usize);
    let start = start.map_or(Some(0), position)?;
    let end = end.map_or(Some(items.len()), position)?;
    Some(items.iter().take(end).skip(start).cloned().collect())
}

/// An index into a list of this length, where a negative one counts from the end.
fn from_start(index: &Attr, length: usize) -> Option<i64> {
    index.as_int().map(|index| if index < 0 { index + length as i64 } else { index })
}
