//! Running exchanges, whatever their ops.

use std::collections::BTreeMap;

use tuck_ir::{Diagnostic, View};
use tuck_kernels::Place;
use tuck_ops::{Checked, Direction, Exchange, RemoteBuffer, Resource};

use crate::Moved;
use crate::offload::Gathered;
use crate::remote::{FilePlace, Mover, RemoteFile};

/// An exchange on fixed memory, ready to run.
pub(crate) enum Transfer {
    /// Code is always where the CPU can run it, so its exchanges move nothing.
    Nothing,
    /// Some slices of a table.
    Gathered(Gathered),
    /// All the elements of one place, to the other.
    Fixed(Direction, Place, FilePlace),
    /// A tensor to or from the row of a buffer that an offset gives, or else its first row.
    Row { direction: Direction, near: Place, buffer: usize, offset: Option<Place> },
}

/// The remote memory of one executor.
#[derive(Default)]
pub(crate) struct Remote {
    mover: Mover,
    /// Each remote buffer, with its first row.
    buffers: BTreeMap<usize, (RemoteBuffer, FilePlace)>,
}

impl Remote {
    /// Lays the remote buffers one after another in a temporary file.
    pub(crate) fn new(buffers: BTreeMap<usize, RemoteBuffer>) -> Checked<Self> {
        let (mut remote, mut start) = (Self::default(), 0);
        if !buffers.is_empty() {
            let file = RemoteFile::temporary(
                buffers.values().map(RemoteBuffer::bytes).fold(0, usize::saturating_add),
            )?;
            for (id, buffer) in buffers {
                let first =
                    FilePlace { file: file.clone(), start, view: View::dense(&buffer.row.shape) };
                start += buffer.bytes() as u64;
                remote.buffers.insert(id, (buffer, first));
            }
        }
        Ok(remote)
    }

    pub(crate) fn prepare(
        &self,
        exchange: &Exchange,
        operands: Vec<Place>,
        result: Place,
    ) -> Checked<Transfer> {
        match exchange.resource {
            Resource::Code(_) => Ok(Transfer::Nothing),
            Resource::Buffer(buffer) => {
                let near = if exchange.direction == Direction::Load {
                    result
                } else {
                    operands[0].clone()
                };
                Ok(Transfer::Row {
                    direction: exchange.direction,
                    near,
                    buffer,
                    offset: operands.get(1).cloned(),
                })
            }
            Resource::Value => Err(Diagnostic::bug("an exchange has no place in remote memory")),
        }
    }

    /// # Safety
    /// The memory that the transfer was prepared on must be alive, and borrowed by nothing.
    pub(crate) unsafe fn run(&mut self, transfer: &Transfer) -> Checked<()> {
        match transfer {
            Transfer::Nothing => Ok(()),
            // SAFETY: the caller vouches for the memory.
            Transfer::Gathered(slices) => unsafe { slices.load(&mut self.mover) },
            // SAFETY: the caller vouches for the memory.
            Transfer::Fixed(direction, near, far) => unsafe {
                self.mover.transfer(*direction, near, far)
            },
            Transfer::Row { direction, near, buffer, offset } => {
                let (buffer, first) = &self.buffers[buffer];
                // SAFETY: as above, and an offset has at least one element.
                let row = buffer.row_at(
                    offset.as_ref().map_or(0, |offset| unsafe { offset.get(0) }.as_int() as i64),
                )?;
                let far = FilePlace {
                    start: first.start + (row * buffer.row.bytes()) as u64,
                    ..first.clone()
                };
                // SAFETY: as above.
                unsafe { self.mover.transfer(*direction, near, &far) }
            }
        }
    }

    pub(crate) fn moved(&self) -> Moved {
        self.mover.moved
    }
}
