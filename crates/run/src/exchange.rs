//! Running exchanges, whatever their ops.

use tuck_ir::Diagnostic;
use tuck_kernels::Place;
use tuck_ops::{Checked, Direction, Exchange, Resource};

use crate::Moved;
use crate::remote::{FilePlace, Mover};

/// An exchange on fixed memory, ready to run.
pub(crate) enum Transfer {
    /// Code is always where the CPU can run it, so its exchanges move nothing.
    Nothing,
    /// All the elements of one place, to the other.
    Fixed(Direction, Place, FilePlace),
}

/// The remote memory of one executor.
#[derive(Default)]
pub(crate) struct Remote {
    mover: Mover,
}

impl Remote {
    pub(crate) fn prepare(&self, exchange: &Exchange, _operands: Vec<Place>, _result: Place) -> Checked<Transfer> {
        match exchange.resource {
            Resource::Code(_) => Ok(Transfer::Nothing),
            Resource::Buffer(_) | Resource::Value => Err(Diagnostic::bug("an exchange has no place in remote memory")),
        }
    }

    /// # Safety
    /// The memory that the transfer was prepared on must be alive, and borrowed by nothing.
    pub(crate) unsafe fn run(&mut self, transfer: &Transfer) -> Checked<()> {
        match transfer {
            Transfer::Nothing => Ok(()),
            // SAFETY: the caller vouches for the memory.
            Transfer::Fixed(direction, near, far) => unsafe { self.mover.transfer(*direction, near, far) },
        }
    }

    pub(crate) fn moved(&self) -> Moved {
        self.mover.moved
    }
}
