//! Remote memory: files, reached by positioned reads and writes and never mapped.

mod exchange;
mod file;
mod mover;

pub(crate) use exchange::{RemoteBuffers, RowFetch, Transfer};
pub(crate) use file::{FilePlace, RemoteFile};
pub use mover::Moved;
pub(crate) use mover::Mover;
