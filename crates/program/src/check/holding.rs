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
    let whole = Region::whole(shape);
    if !matches!(variant, Variant::Holds(_)) {
        return vec![whole];
    }
    let places = places(meaning).into_iter().enumerate();
    let held: Vec<Region> =
        places.filter(|(position, _)| variant.holds(*position)).map(|(_, place)| place).collect();
    let mut written = Vec::new();
    if let Some(axis) = joined_axis(meaning) {
        let mut start = 0;
        for Region(ranges) in &held {
            written.push(whole.clone().with(axis, start..ranges[axis].start));
            start = ranges[axis].end;
        }
        written.push(whole.with(axis, start..shape[axis]));
    } else if let Some(Region(inside)) = held.first() {
        // The slabs of a border overlap at its corners, which changes nothing of what they cover.
        for (axis, range) in inside.iter().enumerate() {
            written.push(whole.clone().with(axis, 0..range.start));
            written.push(whole.clone().with(axis, range.end..shape[axis]));
        }
    } else {
        written.push(whole);
    }
    written.retain(|region| !region.is_empty());
    written
}
