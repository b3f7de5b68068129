//! The meanings of the pieces that `fit` has settled on, kept until the database asks for them.
//!
//! `fit` works them out apart from the database, since most of its candidates lose. A piece's
//! meaning follows from its whole's alone. So one that was derived from an equal whole is the very
//! answer that the `shape` query would find, and no result depends on what this holds.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{Op, Type};
use tuck_ops::Meaning;

#[derive(Default)]
pub(crate) struct DerivedPieces {
    by_op: FxHashMap<Op, Arc<Meaning>>,
}

impl DerivedPieces {
    /// Keeps those of these meanings that are of pieces.
    pub(crate) fn new(meanings: impl IntoIterator<Item = Arc<Meaning>>) -> Self {
        // A piece of a target's kernel also depends on that kernel's declaration.
        let follows_from_whole = |meaning: &Arc<Meaning>| {
            meaning.derivation.as_ref().is_some_and(|it| it.whole.target_kernel.is_none())
        };
        let pieces = meanings.into_iter().filter(follows_from_whole);
        Self { by_op: pieces.map(|meaning| (meaning.op.clone(), meaning)).collect() }
    }

    /// Gives up the meaning of a piece on these operands. The caller must compare its whole.
    pub(crate) fn take(&mut self, op: &Op, operands: &[Type]) -> Option<Arc<Meaning>> {
        self.by_op.remove(op).filter(|meaning| meaning.operands == operands)
    }
}
