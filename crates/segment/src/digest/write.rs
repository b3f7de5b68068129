//! Filling in a digest, one row after another.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashSet;
use tuck_ir::{Graph, Node, OpClass, Value, ValueMap};
use tuck_ops::{Checked, Lookup, Oracle, Signatures};
use typed_index_collections::TiVec;

use super::earlier::EarlierGraph;
use super::{Digest, HasGraph, Row, Signature, SignatureId, Stamp, hashes};
use crate::cut::CutCache;

/// The first stamp that no digest has been given.
static NEXT_STAMP: AtomicU64 = AtomicU64::new(0);

pub(super) struct DigestWriter<'a> {
    oracle: &'a dyn Oracle,
    graph: &'a Graph,
    /// A new node's stamp is this plus its position.
    first_stamp: u64,
    rows: ValueMap<Row>,
    operands: Vec<Value>,
    signatures: TiVec<SignatureId, Signature>,
    /// Where each signature of the earlier digest has been copied to.
    copied_signatures: TiVec<SignatureId, Option<SignatureId>>,
    new_signatures: Signatures<'a>,
    /// The ops that the new nodes are made of.
    op_names: FxHashSet<&'a str>,
}

impl<'a> DigestWriter<'a> {
    pub(super) fn write(
        oracle: &dyn Oracle,
        source: Arc<dyn HasGraph>,
        earlier: Option<&Digest>,
    ) -> Checked<Digest> {
        let graph = source.graph();
        let mut writer = DigestWriter::new(oracle, graph, earlier);
        let mut earlier_graph = earlier.map(|digest| EarlierGraph::new(digest.graph()));
        let mut has_placements = false;
        for (value, node) in graph.iter() {
            has_placements |= node.origin.placement.is_some();
            let same = earlier_graph.as_mut().and_then(|old| old.find_same(value, node));
            match earlier.zip(same) {
                // What a call means rests on the ops of its function, which `lookups` leaves out.
                Some((earlier, old)) if earlier.class(old) != OpClass::Call => {
                    writer.copy_row(value, earlier, old);
                }
                _ => writer.add_row(value)?,
            }
        }

        let DigestWriter { rows, operands, signatures, op_names, .. } = writer;
        let mut lookups: BTreeSet<_> = earlier.map(|it| it.lookups.clone()).unwrap_or_default();
        lookups.extend(op_names.into_iter().map(|name| Lookup::Declaration(name.into())));
        let source = source.clone();
        let cut_cache = CutCache::default();
        Ok(Digest { source, rows, operands, signatures, has_placements, lookups, cut_cache })
    }

    fn new(oracle: &'a dyn Oracle, graph: &'a Graph, earlier: Option<&Digest>) -> Self {
        let length = graph.nodes.len();
        let earlier_signatures = earlier.map_or(0, |digest| digest.signatures.len());
        Self {
            oracle,
            graph,
            first_stamp: NEXT_STAMP.fetch_add(length as u64, Ordering::Relaxed),
            rows: ValueMap::with_capacity(length),
            operands: Vec::with_capacity(2 * length),
            signatures: TiVec::with_capacity(earlier_signatures + earlier_signatures / 8),
            copied_signatures: vec![None; earlier_signatures].into(),
            new_signatures: Signatures::new(graph),
            op_names: FxHashSet::default(),
        }
    }

    /// Adds the row of a node that is the same as `old` in the earlier digest.
    fn copy_row(&mut self, value: Value, earlier: &Digest, old: Value) {
        let old_row = &earlier.rows[old];
        let copy = || Signature { example: value, ..earlier.signature(old).clone() };
        let signature = *self.copied_signatures[old_row.signature]
            .get_or_insert_with(|| self.signatures.push_and_get_key(copy()));
        let operands = self.add_operands(value);
        self.rows.push(Row { operands, signature, ..*old_row });
    }

    fn add_row(&mut self, value: Value) -> Checked<()> {
        let node = &self.graph[value];
        let signature = match self.new_signatures.earlier_like(value) {
            Some(like) => self.rows[like].signature,
            None => self.add_signature(value)?,
        };
        let operands = self.add_operands(value);
        self.rows.push(Row {
            stamp: Stamp(self.first_stamp + value.index() as u64),
            constants_hash: hashes::of_constants(self.graph, node),
            operands,
            signature,
            class: node.op.class(),
        });
        Ok(())
    }

    fn add_operands(&mut self, value: Value) -> std::ops::Range<usize> {
        let start = self.operands.len();
        self.operands.extend(self.graph[value].operands.iter().copied());
        start..self.operands.len()
    }

    fn add_signature(&mut self, example: Value) -> Checked<SignatureId> {
        let node = &self.graph[example];
        let meaning = self.oracle.meaning(self.graph, example)?;
        self.note_ops(node);
        Ok(self.signatures.push_and_get_key(Signature {
            example,
            bytes: node.ty.bytes(),
            fingerprint: hashes::fingerprint(node),
            has_effects: self.oracle.library().has_effects(&node.op),
            spills: meaning.spills(),
            lies_with_operands: meaning.is_view() || meaning.is_part(),
            is_bounded: meaning.is_bounded(),
            meaning,
        }))
    }

    fn note_ops(&mut self, node: &'a Node) {
        if !node.op.is_source() && node.op.invocation().is_none() {
            self.op_names.extend(node.op.names());
        }
    }
}
