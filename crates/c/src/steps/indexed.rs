//! Gathers and scatters: each row of the indices pairs a slice of a table with a slice of a list.

use std::ops::Range;

use tuck_ops::primitive::Combine;

use super::movement::copy_slice;
use crate::array::{Array, Point};
use crate::code::Code;
use crate::function::Draft;
use crate::memory::Place;
use crate::scalar::binary;

/// What the indices name.
#[derive(Clone, Copy)]
pub(super) enum Indexed {
    /// Each names a slice across this axis.
    Slices(usize),
    /// Each names the element at its own position, but for this axis.
    Elements(usize),
    /// The last axis holds one for each of the table's axes after this many.
    Rows(usize),
}

/// The inside of the loops over the rows. Its point has an axis for each index of a row, and then
/// those of the list.
struct Pair {
    table: Array,
    point: Point,
    slice: Vec<usize>,
}

impl Indexed {
    pub(super) fn gather(self, operands: &[Place], result: &Place) -> Draft {
        let mut draft = Draft::default();
        let (list, table, indices) =
            (draft.writes(result), draft.reads(&operands[0]), draft.reads(&operands[1]));
        let Pair { table, point, slice } = self.open(&mut draft.code, &table, &indices, &list);
        copy_slice(&mut draft.code, &table, &list, point, slice);
        draft
    }

    /// Writes the updates into a result that already holds the first operand.
    pub(super) fn scatter(self, combine: Combine, operands: &[Place], result: &Place) -> Draft {
        let mut draft = Draft::default();
        let (table, indices, list) =
            (draft.writes(result), draft.reads(&operands[1]), draft.reads(&operands[2]));
        let Pair { table, mut point, slice } = self.open(&mut draft.code, &table, &indices, &list);
        let Some(op) = combine.op() else {
            copy_slice(&mut draft.code, &list, &table, point, slice);
            return draft;
        };
        point.cover(&mut draft.code, slice, &[&table, &list]);
        draft.code.line(
            table.store(&point, &binary(op, table.dtype, &table.load(&point), &list.load(&point))),
        );
        draft
    }

    /// The axes of the list that count rows, those of the table that a row indexes, and the table's
    /// stride along each axis of the list.
    fn axes(self, table: &Array, indices: &Array) -> (Range<usize>, Range<usize>, Vec<isize>) {
        let own: Vec<_> = table.view.axes().iter().map(|axis| axis.1).collect();
        let rank = indices.view.axes().len();
        match self {
            Self::Slices(axis) => (
                axis..axis + rank,
                axis..axis + 1,
                [&own[..axis], &vec![0; rank], &own[axis + 1..]].concat(),
            ),
            Self::Elements(axis) => {
                (0..rank, axis..axis + 1, [&own[..axis], &[0], &own[axis + 1..]].concat())
            }
            Self::Rows(batch) => {
                let end = batch + indices.view.axes()[rank - 1].0;
                (
                    0..rank - 1,
                    batch..end,
                    [&own[..batch], &vec![0; rank - 1 - batch], &own[end..]].concat(),
                )
            }
        }
    }

    /// Opens loops over the rows, in row-major order, and checks each row's indices.
    fn open(self, code: &mut Code, table: &Array, indices: &Array, list: &Array) -> Pair {
        let (rows, indexed, strides) = self.axes(table, indices);
        let (listed, indexed) = (list.view.shape(), &table.view.axes()[indexed]);
        let (counting, rest) = indices.view.axes().split_at(rows.len());
        let table = table.along(indexed.iter().copied().chain(listed.iter().copied().zip(strides)));
        let indices = indices
            .along(counting.iter().copied().chain(listed[rows.end..].iter().map(|_| (1, 0))));
        let (depth, mut point) = (indexed.len(), Point::origin(&table.view.shape()));
        let rows = depth + rows.start..depth + rows.end;
        point.walk(code, &point.runs(rows.clone(), &[&table, &indices, list]));
        for (number, (extent, _)) in indexed.iter().enumerate() {
            let index = indices.with(
                indices.view.shifted(number as isize * rest.first().map_or(0, |axis| axis.1)),
            );
            code.line(format_args!(
                "const idx at{number} = index_{}({}, {extent});",
                index.dtype,
                index.at(&point)
            ));
            code.line(format_args!("if (at{number} < 0) return @MODEL_INDEX_OUT_OF_RANGE;"));
            point.indices[number] = format!("at{number}");
        }
        Pair {
            slice: (depth..point.indices.len()).filter(|axis| !rows.contains(axis)).collect(),
            table,
            point,
        }
    }
}
