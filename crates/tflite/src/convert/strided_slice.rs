//! `STRIDED_SLICE`, which is NumPy's basic indexing.
//!
//! `begin`, `end` and `strides` have one item for each subscript. Five masks, with one bit for each
//! subscript, say which are open-ended, an ellipsis, a new axis or a single index.

use tuck_ir::{Limit, Value};
use tuck_ops::Checked;

use crate::conversion::{OpConversion, SliceBounds, from_front};
use crate::errors::malformed;

#[derive(Clone, Copy, PartialEq)]
enum Subscript {
    /// As many whole axes as the other subscripts leave.
    Ellipsis,
    NewAxis,
    /// One element, whose axis is dropped.
    Index(i64),
    Range(SliceBounds),
}

pub(super) fn convert(c: &mut OpConversion) -> Checked<Value> {
    let x = c.input(0)?;
    let mut subscripts = subscripts(c)?;
    if !subscripts.contains(&Subscript::Ellipsis) {
        subscripts.push(Subscript::Ellipsis);
    }
    let takes_axis = |it: &&Subscript| matches!(it, Subscript::Index(_) | Subscript::Range(_));
    let spare_axes = x.ty.rank().checked_sub(subscripts.iter().filter(takes_axis).count());
    let mut spare_axes = spare_axes.ok_or_else(|| malformed("it has more bounds than axes"))?;

    let mut y = x.value;
    let mut shape = Vec::new();
    let mut axis = 0;
    for subscript in subscripts {
        match subscript {
            Subscript::NewAxis => shape.push(1),
            Subscript::Ellipsis => {
                shape.extend(&x.ty.shape[axis..axis + spare_axes]);
                axis += std::mem::take(&mut spare_axes);
            }
            Subscript::Index(index) => {
                let extent = x.ty.shape[axis];
                let outside = || malformed(format!("it takes index {index} of {extent}"));
                let index = from_front(index, extent).ok_or_else(outside)?;
                y = c.slice(y, axis, index..index + 1)?;
                axis += 1;
            }
            Subscript::Range(bounds @ SliceBounds { start, end, step }) => {
                let takes_all = start == 0 && step == 1 && end >= x.ty.shape[axis] as i64;
                if !takes_all {
                    y = c.strided_slice(y, axis, bounds)?;
                }
                shape.push(c.ty(y).shape[axis]);
                axis += 1;
            }
        }
    }
    c.reshape(y, &shape)
}

fn subscripts(c: &mut OpConversion) -> Checked<Vec<Subscript>> {
    let begins = c.static_ints(1, "begin")?;
    let ends = c.static_ints(2, "end")?;
    let steps = c.static_ints(3, "strides")?;
    if ends.len() != begins.len() || steps.len() != begins.len() {
        return Err(malformed("`begin`, `end` and `strides` differ in length"));
    }
    Limit::RANK.check(begins.len(), "`begin`")?;
    let ends_are_lengths = c.flag("offset")?;

    let subscript = |position: usize| {
        let is_set = |mask: &str| c.int(mask).map(|bits| bits >> position & 1 == 1);
        if is_set("ellipsis_mask")? {
            return Ok(Subscript::Ellipsis);
        }
        if is_set("new_axis_mask")? {
            return Ok(Subscript::NewAxis);
        }
        let step = steps[position];
        let (open_start, open_end) = if step > 0 { (0, i64::MAX) } else { (-1, i64::MIN) };
        let start = if is_set("begin_mask")? { open_start } else { begins[position] };
        if is_set("shrink_axis_mask")? {
            return Ok(Subscript::Index(start));
        }
        let base = if ends_are_lengths { start } else { 0 };
        let end = if is_set("end_mask")? { open_end } else { ends[position].saturating_add(base) };
        Ok(Subscript::Range(SliceBounds { start, end, step }))
    };
    (0..begins.len()).map(subscript).collect()
}
