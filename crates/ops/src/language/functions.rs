//! What the compile-time functions compute. `catalogue` lists them.

use std::cmp::Ordering;
use std::ops::Range;

use tuck_ir::syntax::Infix;
use tuck_ir::{
    Attr, DType, Diagnostic, Extent, FixedFactor, Limit, Node, Scalar, Tensor, Type, broadcast,
    listed,
};

use super::index_grid::index_grid;
use super::operators::{compare, equal, infix};
use super::{Datum, catalogue, extents};
use crate::{Builder, Checked};

/// The relative distance within which `near` holds: a few roundings of an f32.
const NEAR: f64 = 1e-6;

pub(super) fn size(attr: &Attr) -> Option<usize> {
    usize::try_from(attr.as_int()?).ok()
}

pub(super) fn sizes(attr: &Attr) -> Option<Vec<usize>> {
    attr.as_list()?.iter().map(size).collect()
}

/// Calls the function `name`, which must be in the catalogue.
pub(super) fn call(builder: &mut Builder<'_>, name: &str, arguments: &[Datum]) -> Checked<Datum> {
    let attrs = all_attrs(arguments);
    let result = match (name, arguments, &attrs) {
        ("given", [datum], _) => Some((*datum != Datum::Absent).into()),
        ("replicas", [], _) => Some(builder.oracle().library().replicas().into()),
        ("len", [Datum::Tensors(values)], _) => Some(values.len().into()),
        (_, [Datum::Tensor(value)], _) => of_tensor(name, &builder[*value]),
        ("tensor", _, Some(attrs)) => match constant(attrs) {
            Some(tensor) => return builder.add(&tensor.into(), &[]).map(Datum::Tensor),
            None => None,
        },
        ("range", _, Some(attrs)) => bounds(attrs).map(listed_range).transpose()?,
        (_, _, Some(attrs)) => of_attrs(name, attrs).or_else(|| of_bounded(name, attrs)),
        _ => None,
    };
    result.map(Datum::Attr).ok_or_else(|| {
        let given = attrs.map_or("these arguments".into(), |attrs| format!("({})", listed(attrs)));
        Diagnostic::error("expression", format!("`{name}` has no value for {given}"))
            .help(catalogue::summary(name).unwrap_or_default())
    })
}

fn listed_range(range: Range<i64>) -> Checked<Attr> {
    // This is checked before the list is made, since it could be of any length.
    let length = usize::try_from(range.end.saturating_sub(range.start)).unwrap_or(0);
    Limit::LIST_ITEMS.check(length, "this range")?;
    Ok(range.collect())
}

/// The arguments, if they are all compile-time values.
fn all_attrs(arguments: &[Datum]) -> Option<Vec<Attr>> {
    let attr = |datum: &Datum| match datum {
        Datum::Attr(attr) => Some(attr.clone()),
        _ => None,
    };
    arguments.iter().map(attr).collect()
}

/// The functions that ask about one tensor.
fn of_tensor(name: &str, node: &Node) -> Option<Attr> {
    let ty = &node.ty;
    let constant = node.op.constant();
    Some(match name {
        "shape" | "whole_shape" if ty.is_bounded() => ty.extents().into(),
        "size" if ty.is_bounded() => {
            Some(ty.extents().iter().product::<Extent>()).filter(|it| !it.is_too_large())?.into()
        }
        "shape" => ty.shape.iter().copied().collect(),
        "whole_shape" => ty.whole().shape.iter().copied().collect(),
        "is_shard" => ty.is_shard().into(),
        "rank" => ty.rank().into(),
        "size" => ty.elements().into(),
        "dtype" => ty.dtype.into(),
        "is_float" => ty.dtype.is_float().into(),
        "is_integer" => ty.dtype.is_integer().into(),
        "is_constant" => constant.is_some().into(),
        "is_static" => node.op.is_static_source().into(),
        "value" => as_written(constant?.only()?, ty.dtype).into(),
        "values" if ty.elements() <= Limit::LIST_ITEMS.most => {
            constant?.iter().map(|element| as_written(element, ty.dtype)).collect()
        }
        "index_grid" => index_grid(constant?)?,
        _ => return None,
    })
}

/// Whether no expression can tell two values apart. It must compare all that [`of_tensor`] reads.
pub(crate) fn look_alike(a: &Node, b: &Node) -> bool {
    a.ty == b.ty
        && a.op.constant() == b.op.constant()
        && a.op.is_static_source() == b.op.is_static_source()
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
    match (exact as f32).to_string().parse::<f64>() {
        Ok(shortest) if shortest as f32 == exact as f32 => Scalar::Float(shortest),
        _ => element,
    }
}

/// The arguments of `range`.
fn bounds(arguments: &[Attr]) -> Option<Range<i64>> {
    match arguments {
        [end] => Some(0..end.as_int()?),
        [start, end] => Some(start.as_int()?..end.as_int()?),
        _ => None,
    }
}

/// The constant that `tensor` makes of these arguments.
fn constant(arguments: &[Attr]) -> Option<Tensor> {
    let [content, Attr::DType(dtype)] = arguments else { return None };
    let element = |item: &Attr| item.as_scalar()?.literal_of(*dtype);
    let Some(items) = content.as_list() else {
        return Some(Tensor::scalar(*dtype, element(content)?));
    };
    let elements: Vec<_> = items.iter().map(element).collect::<Option<_>>()?;
    Some(Tensor::from_fn(Type::new(*dtype, [elements.len()]), |position| elements[position]))
}

/// The functions from compile-time values to another.
fn of_attrs(name: &str, arguments: &[Attr]) -> Option<Attr> {
    Some(match (name, arguments) {
        ("len", [Attr::List(items)]) => items.len().into(),
        ("sum", [Attr::List(items)]) => fold(Infix::Add, 0, items)?,
        ("product", [Attr::List(items)]) => fold(Infix::Multiply, 1, items)?,
        ("min", _) => (*sorted(spread(arguments))?.first()?).into(),
        ("max", _) => (*sorted(spread(arguments))?.last()?).into(),
        ("all", [Attr::List(items)]) => (!truths(items)?.contains(&false)).into(),
        ("any", [Attr::List(items)]) => truths(items)?.contains(&true).into(),
        ("sorted", [Attr::List(items)]) => sorted(items)?.into(),
        ("reversed", [Attr::List(items)]) => items.iter().rev().cloned().collect(),
        ("position", [Attr::List(items), item]) => {
            let first = items.iter().position(|other| equal(other, item) != Some(false))?;
            equal(&items[first], item).map(|_| first)?.into()
        }
        ("broadcast", [a, b]) => broadcast(&sizes(a)?, &sizes(b)?)?.into(),
        ("is_bounded", [value]) => value.is_bounded().into(),
        ("bound", [number]) => (*number.as_extent()?.range().end()).into(),
        ("not", [truth]) => (!truth.as_bool()?).into(),
        ("abs", [Attr::Scalar(Scalar::Int(x))]) => Scalar::Int(x.checked_abs()?).into(),
        ("abs", [Attr::Scalar(x)]) => x.as_f64().abs().into(),
        ("sqrt", [Attr::Scalar(x)]) => x.as_f64().sqrt().into(),
        ("fixed_point", [Attr::Scalar(x)]) => {
            let FixedFactor { multiplier, shift } = FixedFactor::nearest(x.as_f64())?;
            vec![multiplier, shift].into()
        }
        ("int", [Attr::Scalar(x)]) => Scalar::Int(floor(*x)?).into(),
        ("near", [Attr::Scalar(a), Attr::Scalar(b)]) => is_near(a.as_f64(), b.as_f64()).into(),
        _ => return None,
    })
}

/// The same, for the functions that have no value for plain numbers alone.
fn of_bounded(name: &str, arguments: &[Attr]) -> Option<Attr> {
    extents::call(name, arguments).filter(|_| arguments.iter().any(Attr::is_bounded))
}

/// The items of the only argument if that is a list, and otherwise the arguments themselves.
fn spread(arguments: &[Attr]) -> &[Attr] {
    match arguments {
        [Attr::List(items)] => items,
        _ => arguments,
    }
}

fn fold(operator: Infix, start: i32, items: &[Attr]) -> Option<Attr> {
    items.iter().try_fold(start.into(), |total, item| infix(operator, &total, item).ok())
}

fn truths(items: &[Attr]) -> Option<Vec<bool>> {
    items.iter().map(Attr::as_bool).collect()
}

/// The items in rising order, if they are all numbers. NaN has no place in that order.
fn sorted(items: &[Attr]) -> Option<Vec<Scalar>> {
    let number = |item: &Attr| item.as_scalar().filter(|number| !number.as_f64().is_nan());
    let mut numbers: Vec<_> = items.iter().map(number).collect::<Option<_>>()?;
    numbers.sort_by(|a, b| compare(*a, *b).unwrap_or(Ordering::Equal));
    Some(numbers)
}

fn floor(number: Scalar) -> Option<i128> {
    match number {
        Scalar::Float(x) => x.is_finite().then(|| x.floor() as i128),
        _ => Some(number.as_int()),
    }
}

fn is_near(a: f64, b: f64) -> bool {
    (a - b).abs() <= NEAR * b.abs()
}
