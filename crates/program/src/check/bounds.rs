//! The proof that what holds at the bound holds at every size.
//!
//! The other modules prove a program at its bound. In a smaller run each value is its **box**: the
//! first indices of each axis, at the addresses that they have at the bound. A step reads only its
//! operands' boxes and writes only its result's, in an order that is a part of its order at the
//! bound. So it can't harm a value, or lose an operand, unless it does so at the bound too.
//!
//! That leaves the values which some bytes are taken to be without being written:
//!
//! - A view's box must hold the elements that its op gives from its operand's box.
//! - A held operand must start at the same index in every run.
//! - A concat writes its later parts into the **slack** of a held one, which is the part of its place
//!   that a small run leaves over. `nodes` counts that as a write against every other value.
//! - Nothing that depends on the sizes may be computed before the run.
//!
//! `regions` shows that a piece or a band, with what it reads, is right at every size.

use tuck_ir::{Attr, Extent, Region, Type, Value, Variant};
use tuck_ops::{Checked, Meaning, Primitive};

use super::fault::require;
use super::holding;
use crate::Program;

/// What must hold of a node that depends on the sizes of a run.
pub(super) fn check_node(program: &Program, value: Value, meaning: &Meaning) -> Checked<()> {
    if !meaning.is_bounded() {
        return Ok(());
    }
    let node = &program.plan.graph[value];
    let name = &node.name;
    require(program.tiles == 1, name, "is bounded, which takes a single tile")?;
    require(!node.op.is_static_source(), name, "is bounded, but is stored before the run")?;

    let variant = &program.plan[value].variant;
    let is_declared_alike = meaning.declared(variant).is_none()
        || meaning.operands[variant.operand()].has_extents_of(&meaning.result);
    require(is_declared_alike, name, "shares the bytes of an operand of other extents")?;
    match variant {
        Variant::Lazy => {
            require(false, name, "depends on the sizes of a run, but is computed once")
        }
        Variant::View => {
            require(is_view_at_every_size(meaning), name, "is a view only at the bound")
        }
        Variant::Holds(held) => {
            let stay = held.iter().all(|&position| stays_in_place(meaning, position));
            require(stay, name, "holds an operand whose place depends on the sizes of a run")
        }
        Variant::Fresh | Variant::Over(_) | Variant::Overlaps { .. } | Variant::Unset => Ok(()),
    }
}

/// Whether an op that is a view at the bound takes its operand's box to its own.
pub(super) fn is_view_at_every_size(meaning: &Meaning) -> bool {
    let Some(operand) = meaning.operands.first() else { return false };
    match meaning.primitive() {
        Some(Primitive::Reshape(_)) => box_limits(operand) == box_limits(&meaning.result),
        Some(Primitive::Slice(slice)) => slice.axes.iter().enumerate().all(|(entry, &axis)| {
            // A start that counts from the end of a bounded axis moves with that end.
            let start = entry_of(meaning, "starts", entry).and_then(Attr::as_int);
            let is_forward = slice.steps[entry] > 0;
            start.is_some_and(|start| operand.bounded(axis).is_none() || (start >= 0 && is_forward))
        }),
        _ => true,
    }
}

/// One entry of an op's attribute, with any extent that it has.
pub(super) fn entry_of<'a>(
    meaning: &'a Meaning,
    attribute: &str,
    entry: usize,
) -> Option<&'a Attr> {
    meaning.local_op().attribute(attribute)?.as_list()?.get(entry)
}

/// What a bounded axis asks of a row-major position at the bound, for that to lie in the box: its
/// remainder by `period` must be below `limit`.
#[derive(PartialEq)]
struct BoxLimit {
    period: usize,
    limit: Extent,
}

/// Two types with the same limits have the same positions in their boxes, and so in the same order.
fn box_limits(ty: &Type) -> Vec<BoxLimit> {
    let limit_of = |(axis, extent): (usize, &Extent)| {
        let inner: usize = ty.shape[axis + 1..].iter().product();
        BoxLimit { period: ty.shape[axis] * inner, limit: extent * inner as i64 }
    };
    ty.bounded_axes().map(limit_of).collect()
}

/// Whether a held operand has one place in every run, and a pad writes nothing in it.
fn stays_in_place(meaning: &Meaning, position: usize) -> bool {
    match meaning.primitive() {
        Some(Primitive::Concat(concat)) => {
            meaning.operands.iter().take(position).all(|part| part.bounded(concat.axis).is_none())
        }
        // A join is typed only if each part has elements just where those before it are full.
        Some(Primitive::Join(_)) => true,
        Some(Primitive::Pad(pad)) => {
            let rank = meaning.result.rank();
            let is_fixed =
                |entry| entry_of(meaning, "pads", entry).is_some_and(|it| !it.is_bounded());
            (0..2 * rank).all(is_fixed)
                && meaning.operands[0].bounded_axes().all(|(axis, _)| pad.pads[rank + axis] == 0)
        }
        _ => false,
    }
}

/// The held operand of a concat in whose place a small run writes later parts, and that region.
pub(super) fn slack(meaning: &Meaning, variant: &Variant) -> Option<(usize, Region)> {
    let Some(Primitive::Concat(concat)) = meaning.primitive() else { return None };
    let (_, before_last) = meaning.operands.split_last()?;
    let position = before_last.iter().position(|part| part.bounded(concat.axis).is_some())?;
    if !variant.holds(position) {
        return None;
    }
    let place = holding::places(meaning).swap_remove(position);
    let range = place.range(concat.axis);
    let always_used = meaning.operands[position].extent(concat.axis).least() as usize;
    Some((position, place.with(concat.axis, range.start + always_used..range.end)))
}

/// Whether a view may have elements of its operand's box in its slack.
pub(super) fn hides_elements(meaning: &Meaning) -> bool {
    // Any other view keeps every element, or for a cut, ends early only where its operand does.
    let Some(Primitive::Slice(_) | Primitive::Expand(_)) = meaning.primitive() else {
        return false;
    };
    let mut operand_extents = meaning.operands[0].extents().into_iter().rev();
    meaning.result.extents().into_iter().rev().any(|extent| {
        let of_operand = operand_extents.next();
        extent.is_bounded() && Some(extent) != of_operand
    })
}
