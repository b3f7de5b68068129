//! Gathers and scatters: each row of the indices pairs a slice of a table with a slice of a list.

use tuck_ops::primitive::Combine;
use tuck_step::IndexedAccess;

use super::movement::copy_slice;
use crate::array::{Array, LoopPoint};
use crate::code::CCode;
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::scalar::binary;

pub(super) fn gather(access: &IndexedAccess<'_, FixedPlace>) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let list = draft.writes(access.list);
    let table = draft.reads(access.table);
    let indices = draft.reads(access.indices);
    let code = &mut draft.code;

    let slice = loop_over_rows(code, access, &table, &indices, &list);
    copy_slice(code, &slice.table, &list, slice.start, slice.axes);
    draft
}

pub(super) fn scatter(access: &IndexedAccess<'_, FixedPlace>, combine: Combine) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let table = draft.writes(access.table);
    let indices = draft.reads(access.indices);
    let list = draft.reads(access.list);
    let code = &mut draft.code;

    let PairedSlices { table, start: mut point, axes } =
        loop_over_rows(code, access, &table, &indices, &list);
    match combine.op() {
        None => copy_slice(code, &list, &table, point, axes),
        Some(op) => {
            point.loop_over(code, axes, &[&table, &list]);
            let combined = binary(op, table.dtype, &table.load(&point), &list.load(&point));
            code.line(table.store(&point, &combined));
        }
    }
    draft
}

/// The slices that one row pairs.
///
/// One point serves both. Its first axes are those that the row indexes, and the rest are the
/// list's. The list lacks the first ones, and so is broadcast along them.
struct PairedSlices {
    /// The table, along the axes of that point.
    table: Array,
    start: LoopPoint,
    /// The axes of the point that run within the slices.
    axes: Vec<usize>,
}

/// Opens loops over the rows, and checks each row's indices.
fn loop_over_rows(
    code: &mut CCode,
    access: &IndexedAccess<'_, FixedPlace>,
    table: &Array,
    indices: &Array,
    list: &Array,
) -> PairedSlices {
    let indexed_extents = &table.extents[access.first_indexed_axis..][..access.indexed_axes.len()];
    let table = table.with_axes([access.indexed_axes, &access.table_along_list].concat());
    // Shapes broadcast from their last axes, so these line the rows up with the list's.
    let later_axes = std::iter::repeat_n((1, 0), list.rank() - access.row_axes.end);
    let indices = indices.with_axes(access.index_rows().iter().copied().chain(later_axes));
    let point_axis = |list_axis: usize| access.indexed_axes.len() + list_axis;

    // The rows keep their row-major order, since the last of a scatter's repeated indices wins.
    let mut start = LoopPoint::origin(&[indexed_extents, &list.extents].concat());
    let row_axes = access.row_axes.clone().map(point_axis);
    let row_axes = start.merge_axes(row_axes, &[&table, &indices, list]);
    start.open_loops(code, &row_axes);

    for (number, extent) in indexed_extents.iter().enumerate() {
        let view = indices.view.shifted(number as isize * access.index_stride());
        let index = indices.with_view(view).at(&start);
        let ty = indices.dtype;
        code.line(format_args!("const idx at{number} = index_{ty}({index}, {extent});"));
        code.line(format_args!("if (at{number} < 0) return @MODEL_INDEX_OUT_OF_RANGE;"));
        start.indices[number] = format!("at{number}");
    }
    PairedSlices { table, start, axes: access.slice_axes().map(point_axis).collect() }
}
