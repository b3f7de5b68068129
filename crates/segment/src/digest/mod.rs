//! What is known of each node of a graph, in small tables that last from one edit to the next.
//!
//! Cutting walks the whole graph a dozen times. A node is large, and what it says lies behind
//! pointers, so those walks read a [`Digest`] instead. That has a short row for each node, and one
//! entry for each **signature**: an op with its operands' types, which decide what the node means.
//!
//! After an edit, the rows of the nodes that are as they were are copied from the `earlier` digest.
//! Each row has a [`Stamp`], which a copy keeps. So whatever was worked out from some nodes is still
//! right if their stamps are the same, and nothing has to compare the nodes again.

mod earlier;
mod hashes;
mod write;

use std::collections::BTreeSet;
use std::ops::{Index, Range};
use std::sync::Arc;

use tuck_ir::{Graph, OpClass, Plan, Value, ValueMap, typed_id};
use tuck_ops::{Checked, Lookup, Meaning, Oracle};
use typed_index_collections::TiVec;

pub(crate) use self::hashes::mix;
use self::write::DigestWriter;
use crate::cut::CutCache;

/// A graph, or a form that has one.
pub trait HasGraph: Send + Sync {
    /// The graph.
    fn graph(&self) -> &Graph;
}

impl HasGraph for Graph {
    fn graph(&self) -> &Graph {
        self
    }
}

impl HasGraph for Plan {
    fn graph(&self) -> &Graph {
        &self.graph
    }
}

/// One version of one node. Two nodes with the same stamp differ at most in the numbers of their
/// operands, and those operands have the same names and types.
///
/// Equal nodes may well have different stamps, so a stamp may decide only whether work is done
/// again, and never its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stamp(u64);

typed_id! {
    struct SignatureId;
}

/// What holds of every node that applies one op to operands of the same types.
#[derive(Clone)]
pub(crate) struct Signature {
    /// One of those nodes.
    example: Value,
    meaning: Arc<Meaning>,
    pub(crate) bytes: usize,
    /// A hash of the op and of the result's shape.
    pub(crate) fingerprint: u64,
    pub(crate) has_effects: bool,
    /// Whether the result is written to remote memory.
    pub(crate) spills: bool,
    /// Whether it is a view or a join of pieces, which lies wherever its operands do.
    pub(crate) lies_with_operands: bool,
    /// Whether what it does depends on the sizes of a run.
    pub(crate) is_bounded: bool,
}

struct Row {
    stamp: Stamp,
    /// A hash of the constants that the node reads.
    constants_hash: u64,
    /// Where its operands are in the digest's list.
    operands: Range<usize>,
    signature: SignatureId,
    class: OpClass,
}

/// A graph, with what each of its nodes means.
pub struct Digest {
    source: Arc<dyn HasGraph>,
    rows: ValueMap<Row>,
    /// The operands of all the nodes, one after another.
    operands: Vec<Value>,
    /// Each is that of some row. One that an edit has added may be here twice.
    signatures: TiVec<SignatureId, Signature>,
    has_placements: bool,
    /// The ops whose declarations the meanings rest on.
    lookups: BTreeSet<Lookup>,
    pub(crate) cut_cache: CutCache,
}

impl Digest {
    /// The digest of a graph that has no earlier version.
    pub fn new(oracle: &dyn Oracle, source: Arc<dyn HasGraph>) -> Checked<Self> {
        DigestWriter::write(oracle, source, None)
    }

    /// The same digest, but sooner the more alike the `earlier` graph is. That must have been
    /// digested with the same ops.
    pub(crate) fn following(
        oracle: &dyn Oracle,
        source: Arc<dyn HasGraph>,
        earlier: &Self,
    ) -> Checked<Self> {
        earlier.log_again(oracle);
        DigestWriter::write(oracle, source, Some(earlier))
    }

    /// Logs the ops that the oracle would have looked up for these meanings, since a query that
    /// uses them must run again when one of those changes.
    pub(crate) fn log_again(&self, oracle: &dyn Oracle) {
        oracle.library().log_again(&self.lookups);
    }

    /// The graph.
    pub fn graph(&self) -> &Graph {
        self.source.graph()
    }

    /// What a node means.
    pub fn meaning(&self, value: Value) -> &Meaning {
        &self.signature(value).meaning
    }

    /// What each node means.
    pub fn meanings(&self) -> ValueMap<Arc<Meaning>> {
        self.rows.iter().map(|row| self.signatures[row.signature].meaning.clone()).collect()
    }

    /// What the nodes mean, with few repeats.
    pub fn distinct_meanings(&self) -> impl Iterator<Item = &Meaning> {
        self.signatures.iter().map(|signature| &*signature.meaning)
    }

    /// The values that a node reads.
    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        &self.operands[self.rows[value].operands.clone()]
    }

    /// A table of something that depends only on a node's op and its operands' types. `work_out` is
    /// called for one node of each signature.
    pub fn by_signature<T>(&self, work_out: impl FnMut(Value) -> T) -> BySignature<'_, T> {
        let examples = self.signatures.iter().map(|signature| signature.example);
        BySignature { digest: self, entries: examples.map(work_out).collect() }
    }

    #[inline]
    pub(crate) fn signature(&self, value: Value) -> &Signature {
        &self.signatures[self.rows[value].signature]
    }

    #[inline]
    pub(crate) fn class(&self, value: Value) -> OpClass {
        self.rows[value].class
    }

    /// The size of a value.
    #[inline]
    pub fn bytes(&self, value: Value) -> usize {
        self.signature(value).bytes
    }

    pub(crate) fn stamp(&self, value: Value) -> Stamp {
        self.rows[value].stamp
    }

    pub(crate) fn constants_hash(&self, value: Value) -> u64 {
        self.rows[value].constants_hash
    }

    /// Whether some node has side effects.
    pub fn has_effects(&self) -> bool {
        self.signatures.iter().any(|signature| signature.has_effects)
    }

    /// Whether some input comes by rows.
    pub(crate) fn receives(&self) -> bool {
        self.signatures.iter().any(|signature| signature.meaning.receives())
    }

    pub(crate) fn has_placements(&self) -> bool {
        self.has_placements
    }
}

/// A table with an entry for each node of a graph, which nodes of the same signature share.
pub struct BySignature<'a, T> {
    digest: &'a Digest,
    entries: TiVec<SignatureId, T>,
}

impl<T> Index<Value> for BySignature<'_, T> {
    type Output = T;

    fn index(&self, value: Value) -> &T {
        &self.entries[self.digest.rows[value].signature]
    }
}
