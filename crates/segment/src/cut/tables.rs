//! What cutting works out from a graph and its kept inputs, whatever a pass has tied.
//!
//! Most passes keep no input, and the tables for that case are cached in the digest. So they can be
//! worked out on another thread while the pass ties its nodes, and they also serve the next pass if
//! this one changes nothing.

use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};
use std::thread;

use tuck_ir::{Value, ValueMap};

use super::choose::{Point, points};
use super::readers::Readers;
use super::spans::{Spans, after};
use super::{Cutter, copies, ties};
use crate::digest::Digest;

/// The tables of a graph with fewer nodes take too little time to be worth a thread.
const LEAST_NODES_FOR_THREAD: usize = 4000;

/// What a digest holds for those that cut its graph.
#[derive(Default)]
pub(crate) struct CutCache {
    facts: OnceLock<ValueFacts>,
    /// They are for a [`Cutter`] that keeps no input.
    tables: OnceLock<Arc<CutTables>>,
}

/// What a pass needs in order to tie nodes. [`Cutter`] describes each.
pub(super) struct ValueFacts {
    pub(super) readers: ValueMap<Readers>,
    pub(super) is_activation: ValueMap<bool>,
    pub(super) is_copied: ValueMap<bool>,
}

impl ValueFacts {
    pub(super) fn of(digest: &Digest) -> &Self {
        digest.cut_cache.facts.get_or_init(|| Self {
            readers: Readers::of(digest),
            is_activation: ties::activations(digest),
            is_copied: copies::copied(digest, &digest.graph().returned()),
        })
    }
}

/// What choosing the cuts and carving the segments need. Each has an entry for every node.
pub(super) struct CutTables {
    /// Whether the point after the node is narrow.
    pub(super) is_narrow: ValueMap<bool>,
    /// That point, as it competes with others for a cut.
    pub(super) points: ValueMap<Point>,
    /// The bytes of the arena that are live just before the node.
    pub(super) live_bytes: ValueMap<usize>,
    /// For a weight or a copied value, the first and the last node that needs it, directly or through
    /// copied values.
    pub(super) needed: ValueMap<Option<RangeInclusive<Value>>>,
}

/// Starts to cache the tables of a large graph, and doesn't wait for that.
pub(crate) fn start_tables(digest: &Arc<Digest>) {
    if digest.graph().nodes.len() >= LEAST_NODES_FOR_THREAD {
        let digest = digest.clone();
        // If no thread can start, they are worked out when they are needed.
        _ = thread::Builder::new().spawn(move || drop(Cutter::new(&digest).tables()));
    }
}

impl Cutter<'_> {
    pub(super) fn tables(&self) -> Arc<CutTables> {
        let work_out = || {
            Arc::new(CutTables {
                is_narrow: self.narrow_points(),
                points: points(self.digest),
                live_bytes: self.live_bytes(),
                needed: self.where_copies_are_needed(),
            })
        };
        // A kept input stays live, which changes `is_narrow` and `live_bytes`.
        if self.keeps_inputs {
            return work_out();
        }
        self.digest.cut_cache.tables.get_or_init(work_out).clone()
    }

    fn where_copies_are_needed(&self) -> ValueMap<Option<RangeInclusive<Value>>> {
        let mut needed: ValueMap<Option<RangeInclusive<Value>>> = self.graph.table(None);
        for value in self.graph.values().rev() {
            let own =
                if self.is_copied[value] { needed[value].clone() } else { Some(value..=value) };
            let Some((first, last)) = own.map(RangeInclusive::into_inner) else { continue };
            for &operand in self.digest.operands(value).iter().filter(|&&it| self.is_copied[it]) {
                let so_far = needed[operand].take().unwrap_or(first..=last);
                needed[operand] = Some(first.min(*so_far.start())..=last.max(*so_far.end()));
            }
        }
        needed
    }

    /// This is an estimate from the graph alone. Values that share bytes are each counted.
    fn live_bytes(&self) -> ValueMap<usize> {
        let mut live = Spans::new(self.graph);
        for value in self.graph.values().filter(|&value| self.is_activation[value]) {
            let is_parameter = self.digest.class(value).is_parameter();
            let start = if is_parameter { Value::at(0) } else { after(value) };
            let end = if self.is_live_out[value] {
                self.graph.nodes.next_key()
            } else {
                self.readers[value].last.map_or(start, after)
            };
            live.add(start..end, self.digest.bytes(value));
        }
        live.totals()
    }
}
