//! What the library is built on, and shares with the command line.

pub(crate) mod disk;
pub(crate) mod render;
pub(crate) mod replicas;
pub(crate) mod runnable;
pub(crate) mod terminal;
pub(crate) mod weights;

/// The importer is shown the values of an input of up to this many elements, in case they decide a
/// shape or a branch.
pub(crate) const MAX_STATIC_INPUT_ELEMENTS: usize = 4096;
