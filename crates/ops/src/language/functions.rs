//! The operators and functions on compile-time values.

use std::cmp::Ordering;
use std::ops::Range;

use tuck_ir::syntax::Infix;
use tuck_ir::{Attr, DType, Diagnostic, Limit, OpKind, Scalar, Tensor, Type, broadcast, listed};

use super::Datum;
use crate::{Builder, Checked};

/// The relative distance within which `near` holds: a few roundings of an f32.
const NEAR: f64 = 1e-6;

/// Each function's name, parameters and meaning. `x` is a tensor.
pub const FUNCTIONS: [(&str, &str, &str); 32] = [
    ("shape", "x", "The extents, as a list."),
    ("whole_shape", "x", "The meta-shape of a shard, and otherwise the extents."),
    ("is_shard", "x", "Whether it is one replica's part of a tensor."),
    ("rank", "x", "The number of axes."),
    ("size", "x", "The number of elements."),
    ("dtype", "x", "The element type."),
    ("is_float", "x", "Whether the elements are floats."),
    ("is_integer", "x", "Whether the elements are integers."),
    ("is_constant", "x", "Whether the values are known while compiling."),
    (
        "is_static",
        "x",
        "Whether it is a constant, a weight that is never updated, or derived from only those.",
    ),
    ("value", "x", "The element of a constant that has just one."),
    ("values", "x", "The elements of a constant, as a list."),
    ("given", "x", "Whether an optional input is present."),
    ("replicas", "", "How many replicas run the program."),
    ("len", "list", "The number of items."),
    ("sum", "list", "The sum of the items."),
    ("product", "list", "The product of the items."),
    ("min", "list", "The least item. It also takes several numbers."),
    ("max", "list", "The greatest item. It also takes several numbers."),
    ("all", "list", "Whether every item is true."),
    ("any", "list", "Whether some item is true."),
    ("sorted", "list", "The items in rising order."),
    ("reversed", "list", "The items, last first."),
    ("position", "list, item", "The index of the first such item."),
    ("range", "start?, end", "The integers from `start`, or 0, up to but without `end`."),
    ("broadcast", "shape, shape", "The shape that both broadcast to."),
    ("tensor", "items, dtype", "A constant: a vector from a list, or a scalar from a number."),
    ("not", "truth", "The opposite."),
    ("abs", "number", "The magnitude."),
    ("sqrt", "number", "The square root."),
    ("int", "number", "The number, rounded down."),
    (
        "near",
        "number, number",
        "Whether they differ by at most a millionth, as roundings of one number do.",
    ),
];

/// Nothing unless this is a function, and otherwise whether it takes a tensor, so that no op may
/// share its name.
pub(crate) fn is_function(name: &str) -> Option<bool> {
    FUNCTIONS.iter().find(|function| function.0 == name).map(|function| function.1 == "x")
}

pub(super) fn size(attr: &Attr) -> Option<usize> {
    usize::try_from(attr.as_int()?).ok()
}

pub(super) fn sizes(attr: &Attr) -> Option<Vec<usize>> {
    attr.as_list()?.iter().map(size).collect()
}

pub(super) fn dtype(attr: &Attr) -> Option<DType> {
    if let Attr::DType(dtype) = attr { Some(*dtype) } else { None }
}

pub(super) fn call(builder: &mut Builder<'_>, name: &str, arguments: &[Datum]) -> Checked<Datum> {
    let attrs: Option<Vec<Attr>> = arguments
        .iter()
        .map(|datum| if let Datum::Attr(attr) = datum { Some(attr.clone()) } else { None })
        .collect();
    let result = match (name, arguments, &attrs) {
        ("given", [datum], _) => Some((*datum != Datum::Absent).into()),
        ("replicas", [], _) => Some(builder.oracle().library().replicas().into()),
        ("len", [Datum::Tensors(values)], _) => Some(values.len().into()),
        (_, [Datum::Tensor(value)], _) => ask(name, &builder[*value]),
        ("tensor", _, Some(attrs)) => match tensor(attrs) {
            Some(tensor) => return builder.add(&tensor.into(), &[]).map(Datum::Tensor),
            None => None,
        },
        ("range", _, Some(attrs)) => match bounds(attrs) {
            Some(range) => {
                let length = usize::try_from(range.end.saturating_sub(range.start)).unwrap_or(0);
                Limit::LIST_ITEMS.check(length, "this range")?;
                Some(range.collect())
            }
            None => None,
        },
        (_, _, Some(attrs)) => compute(name, attrs),
        _ => None,
    };
    result.map(Datum::Attr).ok_or_else(|| {
        let (_, parameters, doc) =
            FUNCTIONS.iter().find(|function| function.0 == name).unwrap_or(&FUNCTIONS[0]);
        let given = attrs.map_or("these arguments".into(), |attrs| format!("({})", listed(attrs)));
        Diagnostic::error("expression", format!("`{name}` has no value for {given}"))
            .help(format!("`{name}({parameters})`: {doc}"))
    })
}

fn ask(name: &str, node: &tuck_ir::Node) -> Option<Attr> {
    let (ty, constant) = (&node.ty, node.op.constant());
    Some(match name {
        "shape" => ty.shape.iter().copied().collect(),
        "whole_shape" => ty.whole().shape.iter().copied().collect(),
        "is_shard" => ty.is_shard().into(),
        "rank" => ty.rank().into(),
        "size" => ty.elements().into(),
        "dtype" => ty.dtype.into(),
        "is_float" => ty.dtype.is_float().into(),
        "is_integer" => ty.dtype.is_integer().into(),
        "is_constant" => constant.is_some().into(),
        "is_static" => (constant.is_some() || *node.op.kind() == OpKind::Weight).into(),
        "value" => as_written(constant?.only()?, ty.dtype).into(),
        "values" => constant
            .filter(|_| ty.elements() <= Limit::LIST_ITEMS.most)?
            .iter()
            .map(|x| as_written(x, ty.dtype))
            .collect(),
        _ => return None,
    })
}

/// An f32 as its shortest decimal, so that 0.1 is not 0.10000000149011612.
///
/// A whole number, or one that a dozen digits give exactly, such as 1 / 4096, is likely to be meant
/// as it is.
fn as_written(element: Scalar, dtype: DType) -> Scalar {
    let exact = element.as_f64();
    if dtype != DType::F32 || exact.fract() == 0.0 || format!("{exact:.11e}").parse() == Ok(exact) {
        return element;
    }
    let shortest = (exact as f32).to_string().parse::<f64>().ok();
    shortest.filter(|&shortest| shortest as f32 == exact as f32).map_or(element, Scalar::Float)
}

fn bounds(arguments: &[Attr]) -> Option<Range<i64>> {
    match arguments {
        [end] => Some(0..end.as_int()?),
        [start, end] => Some(start.as_int()?..end.as_int()?),
        _ => None,
    }
}

fn tensor(arguments: &[Attr]) -> Option<Tensor> {
    let [items, Attr::DType(dtype)] = arguments else { return None };
    let (shape, items) = items
        .as_list()
        .map_or((Vec::new(), std::slice::from_ref(items)), |list| (vec![list.len()], list));
    let scalars: Vec<_> =
        items.iter().map(|item| item.as_scalar()?.literal_of(*dtype)).collect::<Option<_>>()?;
    Some(Tensor::from_fn(Type::new(*dtype, shape), |position| scalars[position]))
}

fn compute(name: &str, arguments: &[Attr]) -> Option<Attr> {
    let fold = |infix_op, start: i32, items: &[Attr]| {
        items.iter().try_fold(start.into(), |total, item| infix(infix_op, &total, item).ok())
    };
    let truths = |items: &[Attr]| items.iter().map(Attr::as_bool).collect::<Option<Vec<_>>>();
    let sorted = |items: &[Attr]| {
        let mut numbers = items
            .iter()
            .map(|item| item.as_scalar().filter(|x| !x.as_f64().is_nan()))
            .collect::<Option<Vec<_>>>()?;
        numbers.sort_by(|a, b| compare(*a, *b).unwrap_or(Ordering::Equal));
        Some(numbers)
    };
    Some(match (name, arguments) {
        ("len", [Attr::List(items)]) => items.len().into(),
        ("sum", [Attr::List(items)]) => fold(Infix::Add, 0, items)?,
        ("product", [Attr::List(items)]) => fold(Infix::Multiply, 1, items)?,
        ("min" | "max", [Attr::List(items)]) => {
            return compute(name, items)
                .filter(|_| items.iter().all(|item| item.as_list().is_none()));
        }
        ("min", items) => (*sorted(items)?.first()?).into(),
        ("max", items) => (*sorted(items)?.last()?).into(),
        ("all", [Attr::List(items)]) => (!truths(items)?.contains(&false)).into(),
        ("any", [Attr::List(items)]) => truths(items)?.contains(&true).into(),
        ("sorted", [Attr::List(items)]) => sorted(items)?.into(),
        ("reversed", [Attr::List(items)]) => items.iter().rev().cloned().collect(),
        ("position", [Attr::List(items), item]) => {
            items.iter().position(|other| equal(other, item))?.into()
        }
        ("broadcast", [a, b]) => broadcast(&sizes(a)?, &sizes(b)?)?.into(),
        ("not", [truth]) => (!truth.as_bool()?).into(),
        ("abs", [Attr::Scalar(Scalar::Int(x))]) => Scalar::Int(x.checked_abs()?).into(),
        ("abs", [Attr::Scalar(x)]) => x.as_f64().abs().into(),
        ("sqrt", [Attr::Scalar(x)]) => x.as_f64().sqrt().into(),
        ("int", [Attr::Scalar(Scalar::Float(x))]) if x.is_finite() => {
            Scalar::Int(x.floor() as i128).into()
        }
        ("int", [Attr::Scalar(x @ (Scalar::Int(_) | Scalar::Bool(_)))]) => {
            Scalar::Int(x.as_int()).into()
        }
        ("near", [Attr::Scalar(a), Attr::Scalar(b)]) => {
            ((a.as_f64() - b.as_f64()).abs() <= NEAR * b.as_f64().abs()).into()
        }
        _ => return None,
    })
}

fn compare(a: Scalar, b: Scalar) -> Option<Ordering> {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => Some(a.cmp(&b)),
        _ => a.as_f64().partial_cmp(&b.as_f64()),
    }
}

/// Equality in which 1 and 1.0 are the same.
fn equal(a: &Attr, b: &Attr) -> bool {
    match (a, b) {
        (Attr::Scalar(a), Attr::Scalar(b)) => compare(*a, *b) == Some(Ordering::Equal),
        (Attr::List(a), Attr::List(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| equal(a, b))
        }
        _ => a == b,
    }
}

pub(super) fn infix(infix: Infix, a: &Attr, b: &Attr) -> Result<Attr, String> {
    let result = match (infix, a, b) {
        (Infix::Equal | Infix::NotEqual, Attr::Text(_), Attr::Scalar(_) | Attr::DType(_))
        | (Infix::Equal | Infix::NotEqual, Attr::Scalar(_) | Attr::DType(_), Attr::Text(_)) => {
            return Err(format!("{a} and {b} are never equal, since only one is a string"));
        }
        (Infix::Equal, ..) => Some(equal(a, b).into()),
        (Infix::NotEqual, ..) => Some((!equal(a, b)).into()),
        (Infix::In, _, Attr::List(items)) => Some(items.iter().any(|item| equal(a, item)).into()),
        (Infix::Add, Attr::List(a), Attr::List(b)) => Some([&a[..], b].concat().into()),
        (_, Attr::Scalar(a), Attr::Scalar(b)) => arithmetic(infix, *a, *b).map(Attr::from),
        _ => None,
    };
    result.ok_or_else(|| format!("this has no value for {a} and {b}"))
}

fn arithmetic(infix: Infix, a: Scalar, b: Scalar) -> Option<Scalar> {
    let ordered =
        |holds: fn(Ordering) -> bool| Some(Scalar::Bool(compare(a, b).is_some_and(holds)));
    let number = |int: fn(i128, i128) -> Option<i128>, float: fn(f64, f64) -> f64| match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) if infix != Infix::Divide || a.checked_rem(b)? == 0 => {
            int(a, b).map(Scalar::Int)
        }
        _ => Some(Scalar::Float(float(a.as_f64(), b.as_f64()))),
    };
    match infix {
        Infix::Less => ordered(Ordering::is_lt),
        Infix::LessOrEqual => ordered(Ordering::is_le),
        Infix::Greater => ordered(Ordering::is_gt),
        Infix::GreaterOrEqual => ordered(Ordering::is_ge),
        Infix::Add => number(i128::checked_add, |a, b| a + b),
        Infix::Subtract => number(i128::checked_sub, |a, b| a - b),
        Infix::Multiply => number(i128::checked_mul, |a, b| a * b),
        Infix::Divide => number(i128::checked_div, |a, b| a / b),
        Infix::Remainder => number(i128::checked_rem_euclid, f64::rem_euclid),
        _ => None,
    }
}

/// An index into a list of this length, where a negative one counts from the end.
fn from_start(index: &Attr, length: usize) -> Option<i64> {
    index.as_int().map(|index| if index < 0 { index + length as i64 } else { index })
}

pub(super) fn index(list: &Attr, index: &Attr) -> Result<Attr, String> {
    let item = list
        .as_list()
        .and_then(|items| items.get(usize::try_from(from_start(index, items.len())?).ok()?));
    item.cloned().ok_or_else(|| format!("{list} has no item {index}"))
}

pub(super) fn slice(list: &Attr, start: Option<Attr>, end: Option<Attr>) -> Result<Attr, String> {
    let sliced = list.as_list().and_then(|items| {
        let bound = |bound: Option<Attr>, absent| {
            bound.map_or(Some(absent), |at| Some(from_start(&at, items.len())?.max(0) as usize))
        };
        Some(items.iter().take(bound(end, items.len())?).skip(bound(start, 0)?).cloned().collect())
    });
    sliced.ok_or_else(|| "only a list can be sliced, and only by integers".into())
}
