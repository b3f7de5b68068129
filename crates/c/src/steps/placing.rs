//! Ops that put elements in places which depend on the sizes of a run.
//!
//! Most bounded steps are just the step at the bound with shorter loops. In these, a copy also starts
//! somewhere else: the second part of a concat starts where the first ends, and `x[-1:]` moves with the
//! length of `x`.

use tuck_ir::{Attr, Extent, Type, Variant, View};
use tuck_ops::{Checked, Meaning, Primitive, cannot_carry};
use tuck_step::Placed;

use super::movement::{self, PadExtents};
use crate::array::LoopPoint;
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;

/// A box of a place.
struct Part {
    /// Where the whole place starts, with the box's own extents and strides.
    place: FixedPlace,
    /// How many elements after that start the box does.
    distance: Extent,
}

impl Part {
    fn whole(place: &FixedPlace) -> Self {
        Self { place: place.clone(), distance: Extent::default() }
    }

    /// The box of a place that has the extents of `ty`, and takes on each axis every `steps`-th index
    /// from `starts` on.
    fn of(place: &FixedPlace, ty: &Type, starts: &[Extent], steps: &[isize]) -> Self {
        let mut distance = Extent::default();
        let mut axes = Vec::new();
        for (axis, &(_, stride)) in place.view.axes().iter().enumerate() {
            distance = &distance + &(&starts[axis] * stride as i64);
            axes.push((ty.shape[axis], stride * steps[axis]));
        }
        let view = View::new(place.view.offset(), axes);
        Self { place: place.with_view(view).sized_as(ty), distance }
    }

    /// The box of a place that has the extents of `ty`, from `starts` on.
    fn at(place: &FixedPlace, ty: &Type, starts: &[Extent]) -> Self {
        Self::of(place, ty, starts, &vec![1; ty.rank()])
    }
}

/// The functions of a bounded op, if it is one of those that move with the sizes.
pub(super) fn drafts(
    meaning: &Meaning,
    variant: &Variant,
    operands: &[FixedPlace],
    result: &FixedPlace,
) -> Checked<Option<Vec<FunctionDraft>>> {
    let Some(primitive) = meaning.primitive().filter(|_| meaning.is_bounded()) else {
        return Ok(None);
    };
    let mut drafts = Vec::new();
    match primitive {
        Primitive::Concat(concat) => {
            let length = |part: &Type| part.extent(concat.axis);
            drafts = copy_parts(meaning, variant, operands, result, concat.axis, length);
        }
        // The pieces of a value keep the places that they have at the bound.
        Primitive::Join(join) => {
            let length = |part: &Type| part.shape[join.axis].into();
            drafts = copy_parts(meaning, variant, operands, result, join.axis, length);
        }
        Primitive::Slice(slice) => {
            let from = sliced(meaning, &slice.axes, &operands[0], &meaning.result)?;
            drafts.push(copy(&from, &Part::whole(result)));
        }
        Primitive::UpdateSlice(slice) => {
            let to = sliced(meaning, &slice.axes, result, &meaning.operands[1])?;
            drafts.extend(movement::copy_if_needed(&operands[0], result));
            drafts.push(copy(&Part::whole(&operands[1]), &to));
        }
        Primitive::Pad(pad) => {
            let inner = &meaning.operands[0];
            let mut before = listed_in(meaning, "pads");
            let after = before.split_off(inner.rank());
            if !variant.holds(0) {
                drafts.push(copy(&Part::whole(&operands[0]), &Part::at(result, inner, &before)));
            }
            let extents = PadExtents { before, inner: inner.extents(), after };
            drafts.push(movement::border(result, pad.mode, pad.value, &extents));
        }
        Primitive::Reshape(_) => drafts.extend(match meaning.view(&operands[0].view) {
            Some(view) => movement::copy_if_needed(&operands[0].with_view(view), result),
            None => Some(movement::flat_copy(&operands[0], result)),
        }),
        _ => return Ok(None),
    }
    Ok(Some(drafts))
}

fn listed_in(meaning: &Meaning, attribute: &str) -> Vec<Extent> {
    meaning.local_op().attribute(attribute).and_then(Attr::as_extents).unwrap_or_default()
}

/// Copies each operand that is not held to its place along an axis, where each takes its `length`.
fn copy_parts(
    meaning: &Meaning,
    variant: &Variant,
    operands: &[FixedPlace],
    result: &FixedPlace,
    axis: usize,
    length: impl Fn(&Type) -> Extent,
) -> Vec<FunctionDraft> {
    let mut drafts = Vec::new();
    let mut starts = vec![Extent::default(); meaning.result.rank()];
    for (position, ty) in meaning.operands.iter().enumerate() {
        if !variant.holds(position) && ty.elements() > 0 {
            drafts.push(copy(&Part::whole(&operands[position]), &Part::at(result, ty, &starts)));
        }
        starts[axis] = &starts[axis] + &length(ty);
    }
    drafts
}

/// The box of the type `taken` that an op with a slice's attributes names in its first operand, or in
/// a `place` of the same shape.
fn sliced(meaning: &Meaning, axes: &[usize], place: &FixedPlace, taken: &Type) -> Checked<Part> {
    let whole = &meaning.operands[0];
    let given_starts = listed_in(meaning, "starts");
    let given_steps = listed_in(meaning, "steps");
    let mut starts = vec![Extent::default(); whole.rank()];
    let mut steps = vec![1; whole.rank()];
    for (entry, &axis) in axes.iter().enumerate() {
        starts[axis] = first_index(&given_starts[entry], &whole.extent(axis)).ok_or_else(|| {
            let dimensions = Vec::from_iter(whole.dimensions());
            cannot_carry("the C of a slice", &dimensions, "no extent says where it starts")
        })?;
        steps[axis] = given_steps[entry].at_bound() as isize;
    }
    Ok(Part::of(place, taken, &starts, &steps))
}

/// Where a slice starts on an axis of this length. A negative `start` counts from the end, and stops
/// at the front.
fn first_index(start: &Extent, length: &Extent) -> Option<Extent> {
    if start.least() >= 0 {
        return Some(start.clone());
    }
    // Exporters write the least integer for "from the front", which no arithmetic could take.
    let start = match start.constant() {
        Some(number) => number.max(-length.at_bound()).into(),
        None => start.clone(),
    };
    (&start + length).greater(&Extent::default())
}

fn copy(from: &Part, to: &Part) -> FunctionDraft {
    // A distance that is the same in every run goes into the address, so that steps share functions.
    let start = |part: &Part| match part.distance.constant() {
        Some(distance) => (part.place.shifted(distance as isize), Extent::default()),
        None => (part.place.clone(), part.distance.clone()),
    };
    let (to_place, to_distance) = start(to);
    let (from_place, from_distance) = start(from);

    let mut draft = FunctionDraft::default();
    let to = draft.writes(&to_place).further_by(&draft.count(&to_distance), 1);
    let from = draft.reads(&from_place).further_by(&draft.count(&from_distance), 1);
    movement::copy_slice(&mut draft.code, &from, &to, LoopPoint::origin(&to.extents), 0..to.rank());
    draft
}
