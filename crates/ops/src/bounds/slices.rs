//! Slices whose bounds, or whose axes, depend on the sizes of a run.
//!
//! In normal form a bound counts from the front wherever an extent can say that exactly. So the last
//! element of an axis of `n` is `starts=[n - 1], ends=[n]`. A bound that is clamped at some sizes
//! stays as it was written.

use tuck_ir::{Extent, Op, Type};

use super::primitives::{BoundedResult, Inferred, listed_in};
use crate::primitive::{Semantics, Slice};

/// What a slice takes of one axis.
struct AxisSlice {
    start: Extent,
    end: Extent,
    step: i64,
    count: Extent,
}

/// What `op`, which has the attributes of a slice, takes from these axes of `x`.
pub(super) fn sliced(x: &Type, axes: &[usize], op: &Op) -> Inferred<BoundedResult> {
    let mut starts = listed_in(op, "starts");
    let mut ends = listed_in(op, "ends");
    let mut steps = listed_in(op, "steps");
    let mut extents = x.extents();
    for (entry, &axis) in axes.iter().enumerate() {
        let step = steps[entry].constant().ok_or("a step must be the same in every run")?;
        let taken = of_axis(&extents[axis], &starts[entry], &ends[entry], step)?;
        starts[entry] = taken.start;
        ends[entry] = taken.end;
        steps[entry] = taken.step.into();
        extents[axis] = taken.count;
    }
    let attributes =
        vec![("starts", starts.into()), ("ends", ends.into()), ("steps", steps.into())];
    Ok(BoundedResult { extents, attributes })
}

fn of_axis(length: &Extent, start: &Extent, end: &Extent, step: i64) -> Inferred<AxisSlice> {
    if let (Some(length), Some(start), Some(end)) =
        (length.constant(), start.constant(), end.constant())
    {
        return of_static_axis(length, start, end, step);
    }
    if step < 0 {
        return Err("it would reverse a bounded axis".into());
    }
    // Any longer step takes the same elements, and could overflow.
    let step = step.min(length.at_bound() + 1);

    let first = from_front(start, length)?;
    let unknown = || format!("no extent says how many indices lie from `{start}` to `{end}`");
    let last = from_front(end, length)?.lesser(length).ok_or_else(unknown)?;
    // An end that is always past a static axis is no longer bounded.
    if let (Some(length), Some(start), Some(last)) =
        (length.constant(), start.constant(), last.constant())
    {
        return of_static_axis(length, start, last, step);
    }
    let mut distance = &last - &first;
    if first.least() < 0 {
        // A start before the front is the front.
        distance = distance.lesser(&last).ok_or_else(unknown)?;
    }
    let distance = distance.greater(&Extent::default()).ok_or_else(unknown)?;

    let normal = |resolved: Extent, written: &Extent| {
        if resolved.least() >= 0 { resolved } else { written.clone() }
    };
    let count = (&distance + (step - 1)).floor_div(step);
    Ok(AxisSlice { start: normal(first, start), end: normal(last, end), step, count })
}

/// An axis on which nothing is bounded has the normal form of a static slice.
fn of_static_axis(length: i64, start: i64, end: i64, step: i64) -> Inferred<AxisSlice> {
    let mut slice =
        Slice { starts: vec![start], ends: vec![end], axes: vec![0], steps: vec![step] };
    let axis = Type::new(tuck_ir::DType::U8, [length as usize]);
    let taken = slice.check(&[axis]).map_err(|misfit| misfit.why)?;
    Ok(AxisSlice {
        start: slice.starts[0].into(),
        end: slice.ends[0].into(),
        step: slice.steps[0],
        count: taken.extent(0),
    })
}

/// A bound as a position on an axis of this length, which may lie before its front or past its end.
fn from_front(bound: &Extent, length: &Extent) -> Inferred<Extent> {
    // Exporters write the greatest integer for "to the end", which no arithmetic could take.
    let reach = length.at_bound();
    let bound = match bound.constant() {
        Some(number) => number.clamp(-reach - 1, reach).into(),
        None => bound.clone(),
    };
    let range = bound.range();
    if *range.start() >= 0 {
        Ok(bound)
    } else if *range.end() < 0 {
        Ok(&bound + length)
    } else {
        Err(format!("`{bound}` counts from the front at some sizes, and from the end at others"))
    }
}
