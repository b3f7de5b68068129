//! Checking the attributes of a call against an op's header, and filling in the rest.

use tuck_config::{Arity, AttrType, AttributeSlot, OpHeader};
use tuck_ir::{
    Attr, Attribute, Diagnostic, Limit, Op, OpKind, Scalar, Type, counted, did_you_mean, listed,
};

use crate::Builder;
use crate::Checked;
use crate::language::{Datum, Scope};

/// How an op is called, as in `conv(x, w, bias?)`.
pub(crate) fn usage(header: &OpHeader) -> String {
    let inputs = header.inputs.iter().map(|input| match input.arity {
        Arity::One => input.name.to_string(),
        Arity::Optional => format!("{}?", input.name),
        Arity::Many => format!("{}...", input.name),
    });
    let required = header.attributes.iter().filter(|slot| slot.default.is_none());
    format!(
        "{}({})",
        header.name,
        listed(inputs.chain(required.map(|slot| format!("{}=…", slot.name))))
    )
}

/// Refuses a call with too few or too many operands.
pub(crate) fn check_arity(header: &OpHeader, given: usize) -> Checked<()> {
    let least = header.inputs.iter().filter(|input| input.arity != Arity::Optional).count();
    let is_open = header.inputs.iter().any(|input| input.arity == Arity::Many);
    if given >= least && (is_open || given <= header.inputs.len()) {
        return Ok(());
    }
    Err(Diagnostic::error(
        "arity",
        format!("`{}` can't take {}", header.name, counted(given, "operand")),
    )
    .help(format!("call it as `{}`", usage(header))))
}

/// The declaration of the attribute that a call names.
pub(crate) fn slot<'a>(header: &'a OpHeader, name: &str) -> Checked<&'a AttributeSlot> {
    header.attributes.iter().find(|slot| &*slot.name == name).ok_or_else(|| {
        Diagnostic::error(
            "unknown-attribute",
            format!("`{}` has no attribute `{name}`", header.name),
        )
        .help(did_you_mean(name, header.attributes.iter().map(|slot| &slot.name)))
    })
}

/// The op with every attribute present, in order and in normal form. Each is also bound in `scope`.
pub(crate) fn complete(
    header: &OpHeader,
    op: &Op,
    first: Option<&Type>,
    builder: &mut Builder<'_>,
    scope: &mut Scope,
) -> Checked<Op> {
    op.attributes().iter().try_for_each(|given| slot(header, &given.name).map(drop))?;
    let mut attributes = Vec::with_capacity(header.attributes.len());
    for slot in &header.attributes {
        let normal = |value: &Attr| {
            normalise(slot, value, first.map_or(0, Type::rank)).map_err(|wanted| {
                let choices = || did_you_mean(value.to_string().trim_matches('"'), &slot.one_of);
                Diagnostic::error(
                    "attribute",
                    format!("`{}` of `{}` can't be {value}", slot.name, header.name),
                )
                .help(if slot.one_of.is_empty() {
                    format!("give it {wanted}").into()
                } else {
                    choices()
                })
            })
        };
        let default = slot.default.as_ref().map(|code| normal(&scope.attr(builder, code)?));
        let value = match (op.attribute(&slot.name), &default) {
            (Some(given), _) => normal(given)?,
            (None, Some(default)) => default.clone()?,
            (None, None) => {
                return Err(Diagnostic::error(
                    "attribute",
                    format!("`{}` needs the attribute `{}`", header.name, slot.name),
                )
                .help(format!("call it as `{}`", usage(header))));
            }
        };
        scope.bind(&slot.name, Datum::Attr(value.clone()));
        let implied = matches!(&default, Some(Ok(default)) if *default == value);
        attributes.push(Attribute { name: slot.name.clone(), value, implied });
    }
    Ok(OpKind::Named { name: header.name.clone(), attributes }.into())
}

/// The value in normal form, or what was wanted instead.
fn normalise(slot: &AttributeSlot, value: &Attr, rank: usize) -> Result<Attr, String> {
    let int = |value: &Attr| value.as_int().map(Attr::from);
    let size = |value: &Attr| {
        int(value).filter(|_| {
            value.as_int().is_some_and(|x| (0..=Limit::ELEMENTS.most as i64).contains(&x))
        })
    };
    let float = |value: &Attr| {
        value.as_scalar().filter(|x| !matches!(x, Scalar::Bool(_))).map(|x| x.as_f64().into())
    };
    let axis = |value: &Attr| {
        let rank = rank as i64;
        value
            .as_int()
            .filter(|axis| (-rank..rank).contains(axis))
            .map(|axis| axis.rem_euclid(rank).into())
    };
    let list = |item: &dyn Fn(&Attr) -> Option<Attr>| {
        value.as_list()?.iter().map(item).collect::<Option<Attr>>()
    };
    let is_distinct = |axes: &Attr| {
        axes.as_list().is_some_and(|axes| (0..axes.len()).all(|i| !axes[..i].contains(&axes[i])))
    };
    let is_allowed = |text| slot.one_of.is_empty() || slot.one_of.contains(text);
    let (normal, wanted) = match slot.kind {
        AttrType::Int => (int(value), "an integer"),
        AttrType::Ints => (list(&int), "a list of integers"),
        AttrType::Size => (size(value), "an integer from 0 to 2^40"),
        AttrType::Sizes => (list(&size), "a list of integers from 0 to 2^40"),
        AttrType::Axis => {
            return axis(value)
                .ok_or_else(|| format!("an axis of its operand, whose rank is {rank}"));
        }
        AttrType::Axes => {
            return list(&axis).filter(is_distinct).ok_or_else(|| {
                format!("a list of distinct axes of its operand, whose rank is {rank}")
            });
        }
        AttrType::Float => (float(value), "a number"),
        AttrType::Floats => (list(&float), "a list of numbers"),
        AttrType::Number => (value.as_scalar().map(Attr::from), "a number"),
        AttrType::Bool => (value.as_bool().map(Attr::from), "`true` or `false`"),
        AttrType::Text => (
            matches!(value, Attr::Text(text) if is_allowed(text)).then(|| value.clone()),
            "a string in quotes",
        ),
        AttrType::Dtype => (
            matches!(value, Attr::DType(_)).then(|| value.clone()),
            "an element type, such as `f32`",
        ),
    };
    normal.ok_or_else(|| wanted.into())
}
