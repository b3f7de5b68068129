//! Oracles whose memory lasts only as long as a search, or as one candidate.
//!
//! Each piece is an op of its own, and most pieces belong to candidates that lose. The caller's
//! oracle would keep the meanings of them all, which take far more room than the graphs do.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tuck_ir::{Graph, Op, OpKind, Piece, Type};
use tuck_ops::{Checked, Library, Meaning, Oracle, infer};

/// Answers for the same ops as another oracle, and adds nothing to that one's memory.
pub(super) struct ScratchOracle<'a> {
    lasting: &'a dyn Oracle,
    /// Whether it answers only for pieces, and passes other questions on.
    is_for_pieces: bool,
    /// By the hash of the op and its operands' types, so that a lookup copies neither.
    answers: RefCell<FxHashMap<u64, Answer>>,
    /// The meanings of pieces, by a hash that leaves out every name. Equal layers have pieces that
    /// differ only in names.
    unnamed: RefCell<FxHashMap<u64, Arc<Meaning>>>,
}

struct Answer {
    /// The op as it was asked for. The meaning has its normal form.
    op: Op,
    meaning: Arc<Meaning>,
}

impl<'a> ScratchOracle<'a> {
    /// The oracle of a search. It starts with the meanings of this graph, which the `lasting` oracle has already.
    pub(super) fn for_search(lasting: &'a dyn Oracle, graph: &Graph) -> Checked<Self> {
        let scratch = Self { is_for_pieces: false, ..Self::for_candidate(lasting) };
        for (value, node) in graph.iter().filter(|(_, node)| !node.op.is_source()) {
            scratch.remember(&node.op, lasting.meaning(graph, value)?);
        }
        Ok(scratch)
    }

    /// The oracle of one candidate. The ops that its pieces are made of go to the `search`'s, since
    /// other candidates share those.
    pub(super) fn for_candidate(search: &'a dyn Oracle) -> Self {
        Self {
            lasting: search,
            is_for_pieces: true,
            answers: RefCell::default(),
            unnamed: RefCell::default(),
        }
    }

    fn infer_piece(&self, op: &Op, piece: &Piece, operands: &[Type]) -> Checked<Arc<Meaning>> {
        let key = FxBuildHasher.hash_one((&piece.whole.op, &piece.region, operands));
        if let Some(known) = self.unnamed.borrow().get(&key)
            && let OpKind::Piece(other) = known.op.kind()
            && known.operands == operands
            && piece.is_like(other)
        {
            let mut renamed = Meaning::clone(known);
            renamed.op = op.clone();
            return Ok(Arc::new(renamed));
        }
        let meaning = Arc::new(infer(self, op, operands)?);
        self.unnamed.borrow_mut().insert(key, meaning.clone());
        Ok(meaning)
    }

    fn remember(&self, op: &Op, meaning: Arc<Meaning>) {
        let key = FxBuildHasher.hash_one((op, &meaning.operands[..]));
        self.answers.borrow_mut().insert(key, Answer { op: op.clone(), meaning });
    }
}

impl Oracle for ScratchOracle<'_> {
    fn library(&self) -> &Library {
        self.lasting.library()
    }

    fn poll(&self) {
        self.lasting.poll();
    }

    fn shape(&self, op: &Op, operands: &[Type]) -> Checked<Arc<Meaning>> {
        if self.is_for_pieces && !matches!(op.kind(), OpKind::Piece(_)) {
            return self.lasting.shape(op, operands);
        }
        let key = FxBuildHasher.hash_one((op, operands));
        // Two questions may have the same hash. They then take turns in the table.
        if let Some(answer) = self.answers.borrow().get(&key)
            && answer.op == *op
            && answer.meaning.operands == operands
        {
            return Ok(answer.meaning.clone());
        }
        self.poll();
        let meaning = match op.kind() {
            OpKind::Piece(piece) => self.infer_piece(op, piece, operands)?,
            _ => Arc::new(infer(self, op, operands)?),
        };
        self.remember(op, meaning.clone());
        Ok(meaning)
    }
}
