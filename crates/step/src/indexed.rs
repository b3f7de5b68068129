//! Gathers and scatters, as one kind of access.
//!
//! The **table** is the tensor that is indexed. The **list** is the one that is gone through in
//! order: a gather's result, or a scatter's updates. Each **row** of the indices pairs a slice of
//! the list with a slice of the table. A row is one index, or one for each of several axes.

use std::ops::Range;

use crate::placed::{Placed, StridedAxis};

/// The pairs of slices of a gather or a scatter.
///
/// An element of the list belongs to the row that its position along `row_axes` gives. Its partner
/// in the table lies at the sum of two offsets: the row's indices along `indexed_axes`, and the
/// element's own position along `table_along_list`.
pub struct IndexedAccess<'a, P> {
    /// The tensor that is indexed.
    pub table: &'a P,
    /// Its first axes count the rows, and match `row_axes`.
    pub indices: &'a P,
    /// The tensor that is gone through in order.
    pub list: &'a P,
    /// The axes of the list that count the rows. The others run within a slice.
    pub row_axes: Range<usize>,
    /// The axes of the table that a row has an index for.
    pub indexed_axes: &'a [StridedAxis],
    /// The position of the first of those among the table's axes.
    pub first_indexed_axis: usize,
    /// Each axis of the list, with the stride that the table has along it.
    pub table_along_list: Vec<StridedAxis>,
}

impl<'a, P: Placed> IndexedAccess<'a, P> {
    /// Each index names a whole slice across `axis`, as in `gather`.
    pub fn slices(table: &'a P, indices: &'a P, list: &'a P, axis: usize) -> Self {
        let rank = indices.view().axes().len();
        let replaced = AxisReplacement { of_table: axis..axis + 1, list_axes: rank };
        Self::new(table, indices, list, axis..axis + rank, replaced)
    }

    /// Each index names the element that is at its own position, but for `axis`, as in
    /// `gather_elements`.
    pub(crate) fn elements(table: &'a P, indices: &'a P, list: &'a P, axis: usize) -> Self {
        let rank = indices.view().axes().len();
        let replaced = AxisReplacement { of_table: axis..axis + 1, list_axes: 1 };
        Self::new(table, indices, list, 0..rank, replaced)
    }

    /// The last axis of the indices holds a row, as in `gather_nd`. It indexes the table's axes
    /// after the first `batch_rank`, which the indices share with the table.
    pub(crate) fn tuples(table: &'a P, indices: &'a P, list: &'a P, batch_rank: usize) -> Self {
        let row_rank = indices.view().axes().len() - 1;
        let (row_length, _) = indices.view().axes()[row_rank];
        let replaced = AxisReplacement {
            of_table: batch_rank..batch_rank + row_length,
            list_axes: row_rank - batch_rank,
        };
        Self::new(table, indices, list, 0..row_rank, replaced)
    }

    fn new(
        table: &'a P,
        indices: &'a P,
        list: &'a P,
        row_axes: Range<usize>,
        AxisReplacement { of_table, list_axes }: AxisReplacement,
    ) -> Self {
        let table_axes = table.view().axes();
        let stride = |&(_, stride): &StridedAxis| stride;

        // Along the axes that replace the indexed ones, only the indices move through the table.
        let before = table_axes[..of_table.start].iter().map(stride);
        let after = table_axes[of_table.end..].iter().map(stride);
        let strides = before.chain(std::iter::repeat_n(0, list_axes)).chain(after);
        let table_along_list = list.view().shape().into_iter().zip(strides).collect();

        let first_indexed_axis = of_table.start;
        let indexed_axes = &table_axes[of_table];
        Self { table, indices, list, row_axes, indexed_axes, first_indexed_axis, table_along_list }
    }

    /// The axes of the indices that count the rows.
    pub fn index_rows(&self) -> &[StridedAxis] {
        &self.indices.view().axes()[..self.row_axes.len()]
    }

    /// How many elements apart the indices of one row lie.
    pub fn index_stride(&self) -> isize {
        let within_row = self.indices.view().axes().get(self.row_axes.len());
        within_row.map_or(0, |&(_, stride)| stride)
    }

    /// The axes of the list that run within a slice.
    pub fn slice_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.table_along_list.len()).filter(|axis| !self.row_axes.contains(axis))
    }
}

/// How the list's axes differ from the table's: the indexed ones give way to some others.
struct AxisReplacement {
    of_table: Range<usize>,
    /// How many axes the list has in their place.
    list_axes: usize,
}

#[cfg(test)]
mod tests {
    use tuck_ir::View;

    use super::*;

    #[test]
    fn a_batch_moves_through_the_table_and_the_other_row_axes_do_not() {
        let table = View::dense(&[3, 4, 5, 6]);
        let indices = View::dense(&[3, 7, 2]);
        let list = View::dense(&[3, 7, 6]);

        let access = IndexedAccess::tuples(&table, &indices, &list, 1);
        assert_eq!(access.indexed_axes, [(4, 30), (5, 6)]);
        assert_eq!(access.table_along_list, [(3, 120), (7, 0), (6, 1)]);
        assert_eq!(access.index_rows(), [(3, 14), (7, 2)]);
        assert_eq!(access.index_stride(), 1);
        assert_eq!(access.slice_axes().collect::<Vec<_>>(), [2]);
    }
}
