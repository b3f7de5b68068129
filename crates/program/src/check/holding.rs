//! Where the operands of a concat, a join or a pad lie in its result, and what is left to write.

use tuck_ir::{Region, Variant};
use tuck_ops::{Meaning, Primitive};

/// The region of the result that each operand is, unchanged. Most ops have none.
pub(super) fn places(meaning: &Meaning) -> Vec<Region> {
    if let Some(Primitive::Pad(pad)) = meaning.primitive() {
        let extents = meaning.operands[0].shape.iter();
        let inside = extents.zip(&pad.pads).map(|(&extent, &border)| border..border + extent);
        return vec![Region(inside.collect())];
    }
    let Some(axis) = joined_axis(meaning) else { return Vec::new() };
    let mut places = Vec::new();
    let mut start = 0;
    for operand in &meaning.operands {
        let end = start + operand.shape[axis];
        places.push(Region::whole(&meaning.result.shape).with(axis, start..end));
        start = end;
    }
    places
}

fn joined_axis(meaning: &Meaning) -> Option<usize> {
    match meaning.primitive()? {
        Primitive::Concat(concat) => Some(concat.axis),
        Primitive::Join(join) => Some(join.axis),
        _ => None,
    }
}

/// The regions of the result that a step writes: all of it, but for the operands that it holds.
pub(super) fn written(meaning: &Meaning, variant: &Variant) -> Vec<Region> {
    let shape = &meaning.result.shape;
    if !matches!(variant, Variant::Holds(_)) {
        return vec![Region::whole(shape)];
    }

    let mut held = Vec::new();
    for (position, place) in places(meaning).into_iter().enumerate() {
        if variant.holds(position) {
            held.push(place);
        }
    }
    let mut written = match (joined_axis(meaning), held.first()) {
        (Some(axis), _) => gaps_between(shape, axis, &held),
        (None, Some(inside)) => border_around(shape, inside),
        (None, None) => vec![Region::whole(shape)],
    };
    written.retain(|region| !region.is_empty());
    written
}

/// What lies before, between and after the held parts of a concat along this axis.
fn gaps_between(shape: &[usize], axis: usize, held: &[Region]) -> Vec<Region> {
    let mut gaps = Vec::new();
    let mut start = 0;
    for Region(ranges) in held {
        gaps.push(Region::whole(shape).with(axis, start..ranges[axis].start));
        start = ranges[axis].end;
    }
    gaps.push(Region::whole(shape).with(axis, start..shape[axis]));
    gaps
}

/// The border of a pad, as slabs. They overlap at its corners, which changes nothing of what they
/// cover.
fn border_around(shape: &[usize], Region(inside): &Region) -> Vec<Region> {
    let mut slabs = Vec::new();
    for (axis, range) in inside.iter().enumerate() {
        slabs.push(Region::whole(shape).with(axis, 0..range.start));
        slabs.push(Region::whole(shape).with(axis, range.end..shape[axis]));
    }
    slabs
}
