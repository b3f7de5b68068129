//! A log of what has been looked up in a library, so that a result can be kept for as long as those
//! lookups find the same.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tuck_ir::Name;

use super::entry::Entry;

/// A question that was put to a library, whether or not it found anything.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lookup {
    /// How the op of this name is called, and whether it has side effects.
    Header(Name),
    /// All that the op of this name declares.
    Declaration(Name),
    /// Which op an ONNX op imports as.
    Onnx {
        /// The ONNX op's domain.
        domain: String,
        /// Its type.
        name: String,
    },
    /// Which op the TensorFlow Lite operator of this name imports as.
    Tflite(String),
    /// Which op's name is spelt most like this one.
    Nearest(Name),
    /// Every declaration.
    All,
}

/// Which parts of one op have been read.
#[derive(Debug, Default)]
struct OpReads {
    header: AtomicBool,
    declaration: AtomicBool,
}

#[derive(Debug)]
pub(super) struct Log {
    /// By the op's position in the library. Passes ask about every node, so finding an op costs no
    /// more than setting a flag.
    found: Vec<OpReads>,
    /// The rarer lookups.
    others: Mutex<BTreeSet<Lookup>>,
}

impl Log {
    /// An empty log for a library of this many ops.
    pub(super) fn new(ops: usize) -> Self {
        Self { found: (0..ops).map(|_| OpReads::default()).collect(), others: Mutex::default() }
    }

    pub(super) fn note_header(&self, position: usize) {
        self.found[position].header.store(true, Ordering::Relaxed);
    }

    pub(super) fn note_declaration(&self, position: usize) {
        self.found[position].declaration.store(true, Ordering::Relaxed);
    }

    pub(super) fn note(&self, lookup: Lookup) {
        self.others().insert(lookup);
    }

    fn others(&self) -> MutexGuard<'_, BTreeSet<Lookup>> {
        self.others.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// All that has been noted about these `ops`, except for primitives, which no edit can change.
    pub(super) fn lookups(&self, ops: &[Arc<Entry>]) -> BTreeSet<Lookup> {
        let mut lookups = self.others().clone();
        for (op, reads) in ops.iter().zip(&self.found) {
            if op.is_primitive() {
                continue;
            }
            if reads.declaration.load(Ordering::Relaxed) {
                lookups.insert(Lookup::Declaration(op.name().clone()));
            } else if reads.header.load(Ordering::Relaxed) {
                lookups.insert(Lookup::Header(op.name().clone()));
            }
        }
        lookups
    }
}
