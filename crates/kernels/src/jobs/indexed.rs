//! Gathers and scatters: each row of the indices pairs a slice of a table with a slice of a list.

use tuck_ops::Checked;
use tuck_ops::primitive::{Binary, Combine, index_from_start};
use tuck_step::{IndexedAccess, StridedAxis};

use crate::job::SerialJob;
use crate::lockstep::LockstepWalk;
use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::scalar;
use crate::walk::AxisWalk;
use crate::workspace::ThreadWorkspace;

pub(crate) struct IndexedJob {
    action: SliceAction,
    table: RowStarts,
    indices: RowStarts,
    list: RowStarts,
    /// The axes of the table that a row has an index for.
    indexed_axes: Vec<StridedAxis>,
    /// How many elements apart the indices of one row lie.
    index_stride: isize,
    /// From a slice of the table to one of the list.
    slices: LockstepWalk,
}

/// What is done with each pair of slices.
#[derive(Clone, Copy)]
enum SliceAction {
    CopyToList,
    CopyToTable,
    CombineIntoTable(Binary),
}

/// Where a tensor's share of each row starts, before any index is applied.
struct RowStarts {
    origin: Pointer,
    rows: AxisWalk,
}

impl RowStarts {
    fn new(place: &Place, row_axes: &[StridedAxis]) -> Self {
        Self { origin: place.origin(), rows: AxisWalk::new(row_axes.iter().copied()) }
    }

    fn at(&self, row: usize) -> Pointer {
        self.origin.offset(self.rows.offset(row))
    }
}

impl IndexedJob {
    pub(crate) fn gather(access: &IndexedAccess<'_, Place>) -> Self {
        Self::new(access, SliceAction::CopyToList)
    }

    pub(crate) fn scatter(access: &IndexedAccess<'_, Place>, combine: Combine) -> Self {
        let action = match combine.op() {
            Some(op) => SliceAction::CombineIntoTable(op),
            None => SliceAction::CopyToTable,
        };
        Self::new(access, action)
    }

    fn new(access: &IndexedAccess<'_, Place>, action: SliceAction) -> Self {
        let table_axes = &access.table_along_list;
        let list_axes = access.list.axes();
        let table_slice: Vec<_> = access.slice_axes().map(|axis| table_axes[axis]).collect();
        let list_slice: Vec<_> = access.slice_axes().map(|axis| list_axes[axis]).collect();
        Self {
            action,
            table: RowStarts::new(access.table, &table_axes[access.row_axes.clone()]),
            indices: RowStarts::new(access.indices, access.index_rows()),
            list: RowStarts::new(access.list, &list_axes[access.row_axes.clone()]),
            indexed_axes: access.indexed_axes.to_vec(),
            index_stride: access.index_stride(),
            slices: LockstepWalk::new(&table_slice, &list_slice),
        }
    }

    /// The start of the table's slice that a row names. It fails if an index is out of range.
    unsafe fn table_slice(&self, row: usize) -> Checked<Pointer> {
        let mut slice = self.table.at(row);
        let mut next_index = self.indices.at(row);
        for &(extent, stride) in &self.indexed_axes {
            let index = index_from_start(next_index.get().as_int(), extent)?;
            slice = slice.offset(index as isize * stride);
            next_index = next_index.offset(self.index_stride);
        }
        Ok(slice)
    }
}

impl SerialJob for IndexedJob {
    unsafe fn run(&self, workspace: &mut ThreadWorkspace) -> Checked<()> {
        let routines = workspace.routines;
        // The rows go in order, since the last of a scatter's repeated indices wins.
        for row in 0..self.list.rows.len() {
            let table = self.table_slice(row)?;
            self.slices.for_each_pair(table, self.list.at(row), |table, list| match self.action {
                SliceAction::CopyToList => routines.copy(table, list),
                SliceAction::CopyToTable => routines.copy(list, table),
                SliceAction::CombineIntoTable(op) => combine_into(op, table, list),
            });
        }
        Ok(())
    }
}

unsafe fn combine_into(op: Binary, table: &Patch, list: &Patch) {
    table.for_each_index(|row, col| {
        let element = table.at(row, col);
        element.set(scalar::binary(op, element.get(), list.at(row, col).get()));
    });
}
