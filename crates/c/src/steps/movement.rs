//! Steps that only move elements: copies, transfers to and from remote memory, and the borders of
//! pads.

use tuck_ir::Region;
use tuck_ops::Direction;
use tuck_ops::primitive::{Pad, PadMode};

use crate::array::{Array, Point};
use crate::code::{Code, affine};
use crate::function::Draft;
use crate::memory::Place;
use crate::scalar::literal;

/// Copies between places of one shape, unless they are empty or the same.
pub(super) fn copy(from: &Place, to: &Place) -> Option<Draft> {
    let is_there =
        (from.space, from.address(), from.view.axes()) == (to.space, to.address(), to.view.axes());
    let shape = to.view.shape();
    (to.view.elements() > 0 && !is_there).then(|| {
        Draft::unary(from, to, |code, from, to| {
            copy_slice(code, from, to, Point::origin(&shape), 0..shape.len())
        })
    })
}

/// Copies the elements along some axes from a point. With remote memory, each contiguous run is one
/// transfer.
pub(super) fn copy_slice(
    code: &mut Code,
    from: &Array,
    to: &Array,
    mut point: Point,
    axes: impl IntoIterator<Item = usize>,
) {
    if !from.is_remote && !to.is_remote {
        point.cover(code, axes, &[to, from]);
        return code.line(format_args!("{} = {};", to.at(&point), from.at(&point)));
    }
    let ((far, near), rank) =
        (if from.is_remote { (from, to) } else { (to, from) }, point.indices.len());
    let mut runs = point.ordered_runs(axes, &[far, near]);
    let line =
        runs.pop_if(|run| far.stride(rank, run.axis) == 1 && near.stride(rank, run.axis) == 1);
    point.walk(code, &runs);
    let (width, local) = (near.dtype.bytes(), format!("&{}", near.at(&point)));
    let remote = format!("{} + (u64)({}) * {width}", far.name, far.position(&point));
    let (hook, to, from) =
        if from.is_remote { ("load", local, remote) } else { ("store", remote, local) };
    let bytes = line.map_or(1, |line| line.extent) * width;
    code.line(format_args!(
        "if (@model_remote_{hook}(arena, {to}, {from}, {bytes})) return @MODEL_HOOK_FAILED;"
    ));
}

/// Transfers a tensor to or from the row of a remote buffer that an offset gives, or else its
/// first.
pub(super) fn row(
    direction: Direction,
    near: &Place,
    rows: &Place,
    offset: Option<&Place>,
) -> Draft {
    let (mut draft, shape) = (Draft::default(), rows.view.shape());
    let (to, from) = match direction {
        Direction::Load => (draft.writes(near), draft.reads(rows)),
        Direction::Store => (draft.writes(rows), draft.reads(near)),
    };
    let mut point = Point::origin(&shape);
    if let Some(offset) = offset {
        let offset = draft.reads(offset);
        point.indices[0] = "(i64)row".into();
        draft.code.line(format_args!("const i32 row = {}[0];", offset.name));
        draft.code.line(format_args!(
            "if (row < 0 || row >= {}) return @MODEL_INDEX_OUT_OF_RANGE;",
            shape[0]
        ));
    }
    copy_slice(&mut draft.code, &from, &to, point, 1..shape.len());
    draft
}

pub(super) fn reshape(from: &Place, to: &Place) -> Option<Draft> {
    match (from.view.reshaped(&to.view.shape()), to.view.reshaped(&from.view.shape())) {
        (Some(view), _) => copy(&from.with(view), to),
        (_, Some(view)) => copy(from, &to.with(view)),
        _ => Some(Draft::unary(from, to, |code, from, to| {
            let position = code.count(to.view.elements());
            code.line(format_args!("{} = {};", to.flat(&position), from.flat(&position)));
        })),
    }
}

/// Fills the border of a pad whose operand, of this shape, is in its place.
pub(super) fn border(op: &Pad, shape: &[usize], result: &Place) -> Draft {
    let mut draft = Draft::default();
    let inner = Region(
        shape.iter().zip(&op.pads).map(|(extent, &before)| before..before + extent).collect(),
    );
    let y = draft.writes(result);
    let source = match op.mode {
        PadMode::Constant => None,
        PadMode::Reflect => Some("reflect_index"),
        PadMode::Edge => Some("edge_index"),
        PadMode::Wrap => Some("wrap_index"),
    };
    for region in Region::whole(&y.view.shape()).without(&inner) {
        let [side, operand] = [&region, &inner].map(|part| y.with(y.view.region(part)));
        draft.code.scope(|code| {
            let Some(source) = source else {
                let point = Point::all(code, &[&side]);
                return code.line(side.store(&point, &literal(op.value, y.dtype)));
            };
            let point = Point::of(region.shape().into_iter().map(|extent| code.count(extent)));
            let read = point.indices.iter().enumerate().map(|(axis, index)| {
                let unpadded =
                    affine([(&**index, 1)], region.0[axis].start as isize - op.pads[axis] as isize);
                format!("{source}({unpadded}, {})", shape[axis])
            });
            code.line(format_args!("{} = {};", side.at(&point), operand.at(&Point::of(read))));
        });
    }
    draft
}
