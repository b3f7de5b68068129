//! The steps that move data to and from remote memory, and the remote buffers that some address.

use std::collections::BTreeMap;

use tuck_ir::{Diagnostic, Region, View};
use tuck_kernels::Place;
use tuck_ops::primitive::index_from_start;
use tuck_ops::{Checked, Direction, Exchange, RemoteBuffer, Resource};

use super::file::{FilePlace, RemoteFile};
use super::mover::{Moved, Mover};

/// An exchange on fixed memory, ready to run.
pub(crate) enum Transfer {
    /// Code is always where the CPU can run it, so its exchanges move nothing.
    Nothing,
    /// All the elements of one place, to the other.
    Whole { direction: Direction, local: Place, remote: FilePlace },
    /// Some slices of a table.
    Rows(RowFetch),
    /// A tensor to or from a row of a remote buffer: the one that `offset` gives, or else the
    /// first.
    BufferRow { direction: Direction, local: Place, buffer: usize, offset: Option<Place> },
}

/// The remote buffers of one executor, and the means to run its transfers.
#[derive(Default)]
pub(crate) struct RemoteBuffers {
    mover: Mover,
    by_id: BTreeMap<usize, PlacedBuffer>,
}

struct PlacedBuffer {
    buffer: RemoteBuffer,
    first_row: FilePlace,
}

impl RemoteBuffers {
    /// Lays the remote buffers one after another in a temporary file.
    pub(crate) fn new(buffers: BTreeMap<usize, RemoteBuffer>) -> Checked<Self> {
        let mut placed = Self::default();
        if buffers.is_empty() {
            return Ok(placed);
        }
        let bytes = buffers.values().map(RemoteBuffer::bytes).fold(0, usize::saturating_add);
        let file = RemoteFile::temporary(bytes)?;
        let mut start = 0;
        for (id, buffer) in buffers {
            let view = View::dense(&buffer.row.shape);
            let first_row = FilePlace { file: file.clone(), start, view };
            start += buffer.bytes() as u64;
            placed.by_id.insert(id, PlacedBuffer { buffer, first_row });
        }
        Ok(placed)
    }

    /// # Safety
    /// The memory that the transfer was prepared on must be alive, and borrowed by nothing.
    pub(crate) unsafe fn run(&mut self, transfer: &Transfer) -> Checked<()> {
        // SAFETY: the caller vouches for the memory, and an offset has at least one element.
        unsafe {
            match transfer {
                Transfer::Nothing => Ok(()),
                Transfer::Whole { direction, local, remote } => {
                    self.mover.transfer(*direction, local, remote)
                }
                Transfer::Rows(fetch) => fetch.run(&mut self.mover),
                Transfer::BufferRow { direction, local, buffer, offset } => {
                    let offset = offset.as_ref().map_or(0, |offset| offset.get(0).as_int() as i64);
                    let row = self.by_id[buffer].row_at(offset)?;
                    self.mover.transfer(*direction, local, &row)
                }
            }
        }
    }

    pub(crate) fn moved(&self) -> Moved {
        self.mover.moved
    }
}

impl PlacedBuffer {
    fn row_at(&self, offset: i64) -> Checked<FilePlace> {
        let skipped = self.buffer.row_at(offset)? * self.buffer.row.bytes();
        Ok(FilePlace { start: self.first_row.start + skipped as u64, ..self.first_row.clone() })
    }
}

impl Transfer {
    /// The transfer of an op that loads code, or that loads or stores a row of a remote buffer.
    pub(crate) fn of_exchange(
        exchange: &Exchange,
        operands: &[Place],
        result: Place,
    ) -> Checked<Self> {
        match exchange.resource {
            Resource::Code(_) => Ok(Self::Nothing),
            Resource::Buffer(buffer) => {
                let direction = exchange.direction;
                let local = match direction {
                    Direction::Load => result,
                    Direction::Store => operands[0].clone(),
                };
                Ok(Self::BufferRow { direction, local, buffer, offset: operands.get(1).cloned() })
            }
            Resource::Value => Err(Diagnostic::bug("an exchange has no place in remote memory")),
        }
    }
}

/// A gather from a table in remote memory, which reads only the slices that its indices name.
pub(crate) struct RowFetch {
    pub(crate) table: FilePlace,
    /// The table's axis that is indexed. In the result, the axes of the indices take its place.
    pub(crate) axis: usize,
    pub(crate) indices: Place,
    pub(crate) result: Place,
}

impl RowFetch {
    /// # Safety
    /// The indices and the result must be alive, and borrowed by nothing.
    unsafe fn run(&self, mover: &mut Mover) -> Checked<()> {
        if self.result.view().elements() == 0 {
            return Ok(());
        }
        let index_shape = self.indices.view().shape();
        let (rows, _) = self.table.view.axes()[self.axis];
        let mut destination = Region::whole(&self.result.view().shape());
        for position in 0..self.indices.view().elements() {
            // SAFETY: the caller vouches for the indices.
            let index = index_from_start(unsafe { self.indices.get(position) }.as_int(), rows)?;
            // The slice goes to the same coordinates as its index has among the indices.
            let mut rest = position;
            for (axis, extent) in index_shape.iter().enumerate().rev() {
                let coordinate = rest % extent;
                destination.ranges_mut()[self.axis + axis] = coordinate..coordinate + 1;
                rest /= extent;
            }
            let source = self.slice_at(index, index_shape.len());
            // SAFETY: the destination is a part of the result, which the caller vouches for.
            unsafe { mover.transfer(Direction::Load, &self.result.region(&destination), &source) }?;
        }
        Ok(())
    }

    /// One slice of the table. It has an axis of extent 1 for each of the indices' axes, as its
    /// place in the result has.
    fn slice_at(&self, index: usize, index_rank: usize) -> FilePlace {
        let slice = self.table.view.stepped(self.axis, index, 1, 1);
        let before = slice.axes()[..self.axis].iter().copied();
        let unit_axes = std::iter::repeat_n((1, 0), index_rank);
        let after = slice.axes()[self.axis + 1..].iter().copied();
        self.table.with_view(View::new(slice.offset(), before.chain(unit_axes).chain(after)))
    }
}
