//! Gathers and scatters: each row of the indices pairs a slice of a table with a slice of a list.

use tuck_ops::Checked;
use tuck_ops::primitive::{Combine, index_from_start};

use crate::grid::Walk;
use crate::place::{Axis, Pointer};
use crate::task::Job;
use crate::transfer::Route;
use crate::workspace::Workspace;
use crate::{Place, scalar};

/// A tensor, and the axes along which it follows the rows of the indices.
struct Follower(Pointer, Walk);

impl Follower {
    fn new(place: &Place, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self(place.origin(), Walk::new(axes))
    }

    fn at(&self, row: usize) -> Pointer {
        self.0.offset(self.1.offset(row))
    }
}

pub(crate) struct Indexed {
    table: Follower,
    indices: Follower,
    list: Follower,
    /// The axes of the table that a row indexes.
    indexed: Vec<Axis>,
    /// How far apart the indices of a row are.
    index_stride: isize,
    /// From a slice of the table to one of the list.
    route: Route,
    /// For a scatter, how the list goes into the table.
    combine: Option<Combine>,
}

impl Indexed {
    /// Each index names a slice across `axis`.
    pub(crate) fn slices(table: &Place, indices: &Place, list: &Place, axis: usize) -> Self {
        let (own, rows, listed) = (table.view.axes(), indices.view.axes(), list.view.axes());
        let after = axis + rows.len();
        Self {
            table: Follower::new(table, []),
            indices: Follower::new(indices, rows.iter().copied()),
            list: Follower::new(list, listed[axis..after].iter().copied()),
            indexed: vec![own[axis]],
            index_stride: 0,
            route: Route::new(
                &[&own[..axis], &own[axis + 1..]].concat(),
                &[&listed[..axis], &listed[after..]].concat(),
            ),
            combine: None,
        }
    }

    /// Each index names the element that is at its own position, but for `axis`.
    pub(crate) fn elements(table: &Place, indices: &Place, list: &Place, axis: usize) -> Self {
        let (own, rows) = (table.view.axes(), indices.view.axes());
        let follows = |other: usize| (rows[other].0, if other == axis { 0 } else { own[other].1 });
        Self {
            table: Follower::new(table, (0..rows.len()).map(follows)),
            indices: Follower::new(indices, rows.iter().copied()),
            list: Follower::new(list, list.view.axes().iter().copied()),
            indexed: vec![own[axis]],
            index_stride: 0,
            route: Route::new(&[], &[]),
            combine: None,
        }
    }

    /// The last axis of the indices holds an index for each of the table's axes after the first
    /// `batch`.
    pub(crate) fn nd(table: &Place, indices: &Place, list: &Place, batch: usize) -> Self {
        let (own, all) = (table.view.axes(), indices.view.axes());
        let (rows, (depth, index_stride)) = (&all[..all.len() - 1], all[all.len() - 1]);
        let (listed, slice) = list.view.axes().split_at(rows.len());
        let follows = |axis: usize| (rows[axis].0, if axis < batch { own[axis].1 } else { 0 });
        Self {
            table: Follower::new(table, (0..rows.len()).map(follows)),
            indices: Follower::new(indices, rows.iter().copied()),
            list: Follower::new(list, listed.iter().copied()),
            indexed: own[batch..batch + depth].to_vec(),
            index_stride,
            route: Route::new(&own[batch + depth..], slice),
            combine: None,
        }
    }

    /// The same pairs, with the list written into the table.
    pub(crate) fn scattering(self, combine: Combine) -> Self {
        Self { combine: Some(combine), ..self }
    }

    /// The start of the table's slice that a row names.
    unsafe fn slice(&self, row: usize) -> Checked<Pointer> {
        let (mut slice, mut next) = (self.table.at(row), self.indices.at(row));
        for &(extent, stride) in &self.indexed {
            slice = slice.offset(index_from_start(next.get().as_int(), extent)? as isize * stride);
            next = next.offset(self.index_stride);
        }
        Ok(slice)
    }
}

impl Job for Indexed {
    unsafe fn run(&self, workspace: &mut Workspace) -> Checked<()> {
        for row in 0..self.list.1.len() {
            self.route.each(self.slice(row)?, self.list.at(row), |table, list| {
                let Some(combine) = self.combine else {
                    return workspace.routines.copy(table, list);
                };
                let Some(op) = combine.op() else { return workspace.routines.copy(list, table) };
                table.each(|row, col| {
                    table.at(row, col).set(scalar::binary(
                        op,
                        table.at(row, col).get(),
                        list.at(row, col).get(),
                    ));
                });
            });
        }
        Ok(())
    }
}
