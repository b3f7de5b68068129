//! Putting an op's attributes in normal form.
//!
//! In normal form every attribute is present, in the order of the declaration, and axes count from
//! the front. So two ops that do the same are equal, however they were written.

use tuck_config::{AttrType, AttributeSlot, OpHeader};
use tuck_ir::{Attr, Attribute, Diagnostic, Limit, Op, OpKind, Scalar, did_you_mean};

use crate::header::{slot, usage};
use crate::language::{Datum, Scope};
use crate::{Builder, Checked};

/// The op in normal form, for a first operand of this `rank`. Each attribute is also bound in
/// `scope`, so that a default can read those before it.
pub(super) fn complete(
    header: &OpHeader,
    op: &Op,
    rank: usize,
    builder: &mut Builder<'_>,
    scope: &mut Scope,
) -> Checked<Op> {
    for given in op.attributes() {
        slot(header, &given.name)?;
    }

    let mut attributes = Vec::with_capacity(header.attributes.len());
    for slot in &header.attributes {
        let normal = |value: &Attr| {
            normalised(slot, value, rank).ok_or_else(|| unsuitable(header, slot, value, rank))
        };
        // A default that fails on these operands matters only if the call relies on it.
        let default = slot.default.as_ref().map(|code| normal(&scope.attr(builder, code)?));
        let value = match (op.attribute(&slot.name), &default) {
            (Some(given), _) => normal(given)?,
            (None, Some(default)) => default.clone()?,
            (None, None) => return Err(missing(header, slot)),
        };
        scope.bind(&slot.name, Datum::Attr(value.clone()));
        let implied = matches!(&default, Some(Ok(default)) if *default == value);
        attributes.push(Attribute { name: slot.name.clone(), value, implied });
    }
    Ok(OpKind::Named { name: header.name.clone(), attributes }.into())
}

/// The value in normal form, unless the attribute can't have it.
fn normalised(slot: &AttributeSlot, value: &Attr, rank: usize) -> Option<Attr> {
    let axis = |value: &Attr| axis_from_front(value, rank);
    match slot.kind {
        AttrType::Int => integer(value),
        AttrType::Ints => list_of(value, integer),
        AttrType::Size => size(value),
        AttrType::Sizes => list_of(value, size),
        AttrType::Axis => axis(value),
        AttrType::Axes => list_of(value, axis).filter(has_distinct_items),
        AttrType::Float => float(value),
        AttrType::Floats => list_of(value, float),
        AttrType::Number => value.as_scalar().map(Attr::from),
        AttrType::Bool => value.as_bool().map(Attr::from),
        AttrType::Text => {
            let Attr::Text(text) = value else { return None };
            let is_allowed = slot.one_of.is_empty() || slot.one_of.contains(text);
            is_allowed.then(|| value.clone())
        }
        AttrType::Dtype => value.as_dtype().map(Attr::from),
    }
}

fn integer(value: &Attr) -> Option<Attr> {
    match value {
        Attr::Extent(extent) => (!extent.is_too_large()).then(|| value.clone()),
        _ => value.as_int().map(Attr::from),
    }
}

fn size(value: &Attr) -> Option<Attr> {
    let sizes = 0..=Limit::ELEMENTS.most as i64;
    if let Attr::Extent(extent) = value {
        let (least, greatest) = extent.range().into_inner();
        return (sizes.contains(&least) && sizes.contains(&greatest)).then(|| value.clone());
    }
    value.as_int().filter(|size| sizes.contains(size)).map(Attr::from)
}

fn float(value: &Attr) -> Option<Attr> {
    match value.as_scalar()? {
        Scalar::Bool(_) => None,
        number => Some(number.as_f64().into()),
    }
}

fn axis_from_front(value: &Attr, rank: usize) -> Option<Attr> {
    let rank = rank as i64;
    let axis = value.as_int().filter(|axis| (-rank..rank).contains(axis))?;
    Some(axis.rem_euclid(rank).into())
}

fn list_of(value: &Attr, item: impl Fn(&Attr) -> Option<Attr>) -> Option<Attr> {
    value.as_list()?.iter().map(item).collect()
}

fn has_distinct_items(list: &Attr) -> bool {
    let items = list.as_list().unwrap_or_default();
    (0..items.len()).all(|position| !items[..position].contains(&items[position]))
}

fn missing(header: &OpHeader, slot: &AttributeSlot) -> Diagnostic {
    let message = format!("`{}` needs the attribute `{}`", header.name, slot.name);
    Diagnostic::error("attribute", message).help(format!("call it as `{}`", usage(header)))
}

fn unsuitable(header: &OpHeader, slot: &AttributeSlot, value: &Attr, rank: usize) -> Diagnostic {
    let message = format!("`{}` of `{}` can't be {value}", slot.name, header.name);
    let error = Diagnostic::error("attribute", message);
    if slot.one_of.is_empty() {
        error.help(format!("give it {}", wanted(slot, rank)))
    } else {
        error.help(did_you_mean(value.to_string().trim_matches('"'), &slot.one_of))
    }
}

/// What an attribute takes, in words.
fn wanted(slot: &AttributeSlot, rank: usize) -> String {
    match slot.kind {
        AttrType::Int => "an integer".into(),
        AttrType::Ints => "a list of integers".into(),
        AttrType::Size => "an integer from 0 to 2^40".into(),
        AttrType::Sizes => "a list of integers from 0 to 2^40".into(),
        AttrType::Axis => format!("an axis of its operand, whose rank is {rank}"),
        AttrType::Axes => format!("a list of distinct axes of its operand, whose rank is {rank}"),
        AttrType::Float | AttrType::Number => "a number".into(),
        AttrType::Floats => "a list of numbers".into(),
        AttrType::Bool => "`true` or `false`".into(),
        AttrType::Text => "a string in quotes".into(),
        AttrType::Dtype => "an element type, such as `f32`".into(),
    }
}
