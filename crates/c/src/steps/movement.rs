//! Steps that only move elements: copies, transfers to and from remote memory, and the borders of
//! pads.

use tuck_ir::Region;
use tuck_ops::Direction;
use tuck_ops::primitive::PadMode;
use tuck_step::{Border, needs_copy};

use crate::array::{Array, LoopPoint, MergedAxis};
use crate::code::{CCode, affine};
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::scalar::literal;

/// Copies between places of one shape. Either may be in remote memory.
pub(super) fn copy(from: &FixedPlace, to: &FixedPlace) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let to = draft.writes(to);
    let from = draft.reads(from);
    copy_slice(&mut draft.code, &from, &to, LoopPoint::origin(&to.view.shape()), 0..to.rank());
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
    let run_length = axes.pop_if(is_contiguous).map_or(1, |axis| axis.extent);
    point.open_loops(code, &axes);

    let width = local.dtype.bytes();
    let bytes = run_length * width;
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

    let position = code.open_loop(to.view.elements());
    code.line(format_args!("{} = {};", to.at_position(&position), from.at_position(&position)));
    draft
}

/// Fills the border of a pad, one side at a time.
pub(super) fn border(border: &Border<'_, FixedPlace>) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let result = draft.writes(border.result);
    let index_helper = match border.mode {
        PadMode::Constant => None,
        PadMode::Reflect => Some("reflect_index"),
        PadMode::Edge => Some("edge_index"),
        PadMode::Wrap => Some("wrap_index"),
    };

    for side in border.sides() {
        draft.code.scope(|code| match index_helper {
            Some(helper) => repeat_inner(code, &result, &side, &border.inner, helper),
            None => {
                let side = result.with_view(result.view.region(&side));
                let point = LoopPoint::loop_over_elements(code, &side);
                code.line(side.store(&point, &literal(border.value, side.dtype)));
            }
        });
    }
    draft
}

/// Fills one side of a border from the `inner` region. `helper` takes an index that lies outside
/// that region to the one that it repeats.
fn repeat_inner(code: &mut CCode, result: &Array, side: &Region, inner: &Region, helper: &str) {
    let Region(side_ranges) = side;
    let Region(inner_ranges) = inner;
    let point = LoopPoint::loop_over_each_axis(code, &side.shape());

    let mut sources = Vec::new();
    for (axis, index) in point.indices.iter().enumerate() {
        let shift = side_ranges[axis].start as isize - inner_ranges[axis].start as isize;
        let from_inner_start = affine([(index.as_str(), 1)], shift);
        sources.push(format!("{helper}({from_inner_start}, {})", inner_ranges[axis].len()));
    }

    let target = result.with_view(result.view.region(side)).at(&point);
    let source = result.with_view(result.view.region(inner)).at(&LoopPoint::from_indices(sources));
    code.line(format_args!("{target} = {source};"));
}
