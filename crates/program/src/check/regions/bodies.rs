//! What a piece of a target kernel needs of each operand.
//!
//! The piece's body must be the whole one's, op for op. Going back from the result, each of its ops
//! is shown to compute the region that its readers need, from regions of its own operands.

use tuck_ir::Region;
use tuck_ops::{Along, BodyStep, Cut, FlatBody, Read};

use super::cut::PieceCut;
use super::is_needed_region;

/// A range of one axis of a step, or all of the step.
type StepPart = Option<Cut>;

/// Whether the `local` body gives the piece's region of the `whole` one, on these `reads`.
pub(super) fn computes_region(
    piece: &PieceCut<'_>,
    whole: &FlatBody,
    local: &FlatBody,
    reads: &[Read],
) -> bool {
    let Some(parts) = needed_parts(piece, whole, local) else { return false };
    let is_read = |(position, read): (usize, &Read)| {
        let region = region_of(&whole.steps[position], parts[position].as_ref().unwrap_or(&None));
        *local.steps[position].meaning.result.shape == *region.shape()
            && *read == Read::Operand(position, region)
    };
    reads.len() == whole.arity() && reads.iter().enumerate().all(is_read)
}

/// The part of each step that the piece needs, for those that it needs at all.
fn needed_parts(
    piece: &PieceCut<'_>,
    whole: &FlatBody,
    local: &FlatBody,
) -> Option<Vec<Option<StepPart>>> {
    if whole.steps.len() != local.steps.len() || whole.result != local.result {
        return None;
    }
    let mut parts: Vec<Option<StepPart>> = vec![None; whole.steps.len()];
    let along = Along::Axis(piece.axis?);
    parts[whole.result] = Some(Some(Cut { along, range: piece.range.clone() }));

    for index in (whole.arity()..whole.steps.len()).rev() {
        let Some(part) = parts[index].clone() else { continue };
        let step = &whole.steps[index];
        for (&operand, read) in step.operands.iter().zip(reads_of(step, &local.steps[index], part)?)
        {
            // The local body has one value for all the readers of the operand.
            if *parts[operand].get_or_insert_with(|| read.clone()) != read {
                return None;
            }
        }
    }
    Some(parts)
}

/// The parts of its operands from which `local` computes this part of `whole`, if it does.
fn reads_of(whole: &BodyStep, local: &BodyStep, part: StepPart) -> Option<Vec<StepPart>> {
    if whole.operands != local.operands || whole.meaning.op.names() != local.meaning.op.names() {
        return None;
    }
    let Some(cut) = &part else {
        return (whole.meaning.op == local.meaning.op).then(|| vec![None; whole.operands.len()]);
    };
    let Along::Axis(axis) = cut.along else { return None };
    // A constant has no operand from which a part of it could follow.
    whole.meaning.primitive()?;
    if *local.meaning.result.shape != *region_of(whole, &part).shape() {
        return None;
    }

    let range = cut.range.clone();
    let piece = PieceCut { whole: &whole.meaning, local: &local.meaning, axis: Some(axis), range };
    let mut reads = Vec::new();
    for (place, ty) in whole.meaning.operands.iter().enumerate() {
        // The planner's index map is only a claim, which the next line checks.
        let map = &whole.meaning.index_map;
        let region = map.read(cut, place, &ty.shape);
        if !is_needed_region(&piece, place, &region) {
            return None;
        }
        let follower = map.follower(place, cut.along);
        reads.push(
            follower.map(|(axis, _)| Cut { along: Along::Axis(axis), range: region.range(axis) }),
        );
    }
    Some(reads)
}

fn region_of(step: &BodyStep, part: &StepPart) -> Region {
    let all = Region::whole(&step.meaning.result.shape);
    match part {
        Some(Cut { along: Along::Axis(axis), range }) => all.with(*axis, range.clone()),
        _ => all,
    }
}
