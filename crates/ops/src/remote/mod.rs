//! Remote buffers: rows in remote memory, which `remote_store` and `remote_load` reach.
//!
//! No buffer is declared on its own. `table` works the buffers out from a graph's loads and stores,
//! once `assign` has chosen a buffer for each of those that names none. For a model's file,
//! `rows` first declares how long each buffer is.

mod assign;
mod rows;
mod table;

pub use assign::assign_remote_buffers;
pub use rows::declare_remote_rows;
pub use table::{RemoteBuffer, constant_row, remote_buffers};
use tuck_ir::Diagnostic;

use crate::primitive::{RemoteLoad, RemoteStore};
use crate::{Meaning, Primitive};

/// The position of the offset among the operands of a load or a store.
const OFFSET: usize = 1;

/// What a load or a store says about its buffer.
struct RowAccess {
    /// The buffer's number, unless that is left to the compiler.
    buffer: Option<usize>,
    /// How many rows the buffer has, if this op declares that.
    rows: Option<usize>,
}

impl RowAccess {
    /// There is none unless the op transfers a row.
    fn of(meaning: &Meaning) -> Option<Self> {
        match *meaning.primitive()? {
            Primitive::RemoteStore(RemoteStore { buffer, rows })
            | Primitive::RemoteLoad(RemoteLoad { buffer, rows }) => Some(Self {
                buffer: usize::try_from(buffer).ok(),
                rows: (rows > 0).then_some(rows),
            }),
            _ => None,
        }
    }
}

fn refusal(message: impl Into<String>) -> Diagnostic {
    Diagnostic::misuse("remote-buffer", message)
}
