//! The axes that a node names. ONNX counts a negative one from the end.

use tuck_ops::Checked;

use crate::errors::malformed;

/// An axis as a position from the start.
pub(crate) fn resolve_axis(axis: i64, rank: usize) -> Checked<usize> {
    Ok(resolve_axes(Some(vec![axis]), rank)?[0])
}

/// These axes as distinct positions from the start. If the node names none, it is all of them.
pub(crate) fn resolve_axes(named: Option<Vec<i64>>, rank: usize) -> Checked<Vec<usize>> {
    let Some(named) = named else { return Ok((0..rank).collect()) };
    let mut axes = Vec::new();
    for &axis in &named {
        let from_start = if axis < 0 { axis + rank as i64 } else { axis };
        match usize::try_from(from_start) {
            Ok(position) if position < rank && !axes.contains(&position) => axes.push(position),
            _ => {
                let message = format!("{named:?} are not distinct axes of a rank of {rank}");
                return Err(malformed(message));
            }
        }
    }
    Ok(axes)
}
