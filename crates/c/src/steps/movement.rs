//! Steps that only move elements: copies, transfers to and from remote memory, and the borders of
//! pads.

use tuck_ir::{Extent, Scalar};
use tuck_ops::Direction;
use tuck_ops::primitive::PadMode;
use tuck_step::{Border, needs_copy};

use crate::array::{Array, LoopPoint, MergedAxis};
use crate::code::{CCode, affine};
use crate::count::Count;
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::scalar::literal;

/// Copies between places of one shape. Either may be in remote memory.
pub(super) fn copy(from: &FixedPlace, to: &FixedPlace) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let to = draft.writes(to);
    let from = draft.reads(from);
    copy_slice(&mut draft.code, &from, &to, LoopPoint::origin(&to.extents), 0..to.rank());
    draft
}

/// As [`copy`], unless the places are empty or the same.
pub(super) fn copy_if_needed(from: &FixedPlace, to: &FixedPlace) -> Option<FunctionDraft> {
    needs_copy(from, to).then(|| copy(from, to))
}

/// Copies the elements that lie along some axes from a point.
pub(super) fn copy_slice(
    code: &mut CCode,
    from: &Array,
    to: &Array,
    mut point: LoopPoint,
    axes: impl IntoIterator<Item = usize>,
) {
    if from.is_remote {
        transfer_slice(code, Direction::Load, to, from, point, axes);
    } else if to.is_remote {
        transfer_slice(code, Direction::Store, from, to, point, axes);
    } else {
        point.loop_over(code, axes, &[to, from]);
        code.line(format_args!("{} = {};", to.at(&point), from.at(&point)));
    }
}

/// Calls a hook once for each run of elements that is contiguous on both sides.
fn transfer_slice(
    code: &mut CCode,
    direction: Direction,
    local: &Array,
    remote: &Array,
    mut point: LoopPoint,
    axes: impl IntoIterator<Item = usize>,
) {
    let rank = point.indices.len();
    let is_contiguous = |axis: &mut MergedAxis| {
        remote.stride(rank, axis.innermost) == 1 && local.stride(rank, axis.innermost) == 1
    };
    let mut axes = point.merge_axes_in_memory_order(axes, &[remote, local]);
    let run_length = axes.pop_if(is_contiguous).map_or(Count::from(1), |axis| axis.extent);
    point.open_loops(code, &axes);

    let width = local.dtype.bytes();
    let bytes = run_length.times(&width.into());
    let pointer = format!("&{}", local.at(&point));
    // Remote memory may be larger than the processor's own addresses reach.
    let address = format!("{} + (u64)({}) * {width}", remote.name, remote.position(&point));
    let call = match direction {
        Direction::Load => format!("@model_remote_load(arena, {pointer}, {address}, {bytes})"),
        Direction::Store => format!("@model_remote_store(arena, {address}, {pointer}, {bytes})"),
    };
    code.line(format_args!("if ({call}) return @MODEL_HOOK_FAILED;"));
}

/// Transfers a tensor to or from one row of a remote buffer. `offset` holds the row's number, and
/// without one it is the first.
pub(super) fn transfer_row(
    direction: Direction,
    local: &FixedPlace,
    buffer: &FixedPlace,
    offset: Option<&FixedPlace>,
) -> FunctionDraft {
    let (from, to) = match direction {
        Direction::Load => (buffer, local),
        Direction::Store => (local, buffer),
    };
    let mut draft = FunctionDraft::default();
    let to = draft.writes(to);
    let from = draft.reads(from);

    // The local tensor lacks the buffer's first axis, and so is broadcast along it.
    let shape = buffer.view.shape();
    let mut point = LoopPoint::origin(&shape);
    if let Some(offset) = offset {
        let offset = draft.reads(offset);
        let rows = shape[0];
        draft.code.line(format_args!("const i32 row = {}[0];", offset.name));
        draft
            .code
            .line(format_args!("if (row < 0 || row >= {rows}) return @MODEL_INDEX_OUT_OF_RANGE;"));
        point.indices[0] = "(i64)row".into();
    }
    copy_slice(&mut draft.code, &from, &to, point, 1..shape.len());
    draft
}

/// Copies in row-major order, between places of different shapes.
pub(super) fn flat_copy(from: &FixedPlace, to: &FixedPlace) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let to = draft.writes(to);
    let from = draft.reads(from);
    let code = &mut draft.code;

    let position = code.open_loop(to.extents.iter().product::<Count>());
    code.line(format_args!("{} = {};", to.at_position(&position), from.at_position(&position)));
    draft
}

/// The three stretches that each axis of a pad's result consists of.
pub(super) struct PadExtents {
    pub(super) before: Vec<Extent>,
    pub(super) inner: Vec<Extent>,
    pub(super) after: Vec<Extent>,
}

impl PadExtents {
    /// Those of a border that is the same in every run.
    pub(super) fn of(border: &Border<'_, FixedPlace>) -> Self {
        let ranges = || border.inner.0.iter();
        let ends = ranges().zip(border.result.view.shape());
        Self {
            before: ranges().map(|range| range.start.into()).collect(),
            inner: ranges().map(|range| range.len().into()).collect(),
            after: ends.map(|(range, whole)| (whole - range.end).into()).collect(),
        }
    }
}

/// A box of a pad's result.
struct Side {
    starts: Vec<Count>,
    extents: Vec<Count>,
}

/// Fills the border of a pad, one side at a time.
pub(super) fn border(
    result: &FixedPlace,
    mode: PadMode,
    value: Scalar,
    pad: &PadExtents,
) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let result = draft.writes(result);
    let inner = Side { starts: draft.counts(&pad.before), extents: draft.counts(&pad.inner) };
    let after = draft.counts(&pad.after);
    let index_helper = match mode {
        PadMode::Constant => None,
        PadMode::Reflect => Some("reflect_index"),
        PadMode::Edge => Some("edge_index"),
        PadMode::Wrap => Some("wrap_index"),
    };

    for side in sides(&result, &inner, &after) {
        draft.code.scope(|code| match index_helper {
            Some(helper) => repeat_inner(code, &result, &side, &inner, helper),
            None => {
                let side = side.of(&result);
                let point = LoopPoint::loop_over_elements(code, &side);
                code.line(side.store(&point, &literal(value, side.dtype)));
            }
        });
    }
    draft
}

/// The border as boxes that don't overlap. Those of each axis lie within the inner range of the
/// earlier axes.
fn sides(result: &Array, inner: &Side, after: &[Count]) -> Vec<Side> {
    let mut sides = Vec::new();
    let mut starts = vec![Count::from(0); result.rank()];
    let mut extents = result.extents.clone();
    for axis in 0..result.rank() {
        let before = (Count::from(0), &inner.starts[axis]);
        let behind = (inner.starts[axis].plus(&inner.extents[axis]), &after[axis]);
        for (start, extent) in [before, behind] {
            starts[axis] = start;
            extents[axis] = extent.clone();
            if extents.iter().all(|extent| extent.fixed() != Some(0)) {
                sides.push(Side { starts: starts.clone(), extents: extents.clone() });
            }
        }
        starts[axis] = inner.starts[axis].clone();
        extents[axis] = inner.extents[axis].clone();
    }
    sides
}

impl Side {
    /// Its elements, in an array that has the pad's whole result.
    fn of(&self, result: &Array) -> Array {
        let mut side = Array { extents: self.extents.clone(), ..result.clone() };
        for (start, &(_, stride)) in self.starts.iter().zip(result.view.axes()) {
            side = side.further_by(start, stride);
        }
        side
    }
}

/// Fills one side of a border from the `inner` box. `helper` takes an index that lies outside that
/// box to the one that it repeats.
fn repeat_inner(code: &mut CCode, result: &Array, side: &Side, inner: &Side, helper: &str) {
    let point = LoopPoint::loop_over_each_axis(code, &side.extents);
    let mut sources = Vec::new();
    for (axis, index) in point.indices.iter().enumerate() {
        let side_start = side.starts[axis].to_string();
        let inner_start = inner.starts[axis].to_string();
        let terms = [(index.as_str(), 1), (side_start.as_str(), 1), (inner_start.as_str(), -1)];
        sources.push(format!("{helper}({}, {})", affine(terms, 0), inner.extents[axis]));
    }

    let target = side.of(result).at(&point);
    let source = inner.of(result).at(&LoopPoint::from_indices(sources));
    code.line(format_args!("{target} = {source};"));
}
