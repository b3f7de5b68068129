//! Choosing where to cut a graph.
//!
//! A cut lies between two nodes of the graph's order, and is known by the node before it. It must
//! pass three tests:
//!
//! 1. It parts no two nodes that are **tied**. Some ties hold for every pass (`ties`), and a pass
//!    adds its own, such as between two ops that it might fuse.
//! 2. It lies at a **narrow point**, where no other order of the nodes could save much (`narrow`).
//!    A value that has been read once and waits for another reader, as a mask or a skip connection
//!    does, doesn't make a point wide.
//! 3. Of the points near it that pass those tests, it has the lowest hash (`choose`).
//!
//! What each segment between the cuts reads and leaves is then worked out (`carve`), and it is made
//! into a graph of its own (`nameless`), unless the pass has made that one before. It has its own
//! copy of each weight (`copies`). What doesn't depend on the pass is cached (`tables`).

mod carve;
mod choose;
mod copies;
mod nameless;
mod narrow;
mod readers;
mod spans;
mod tables;
mod ties;

use tuck_ir::{Graph, Value, ValueMap};
use tuck_ops::Meaning;

use self::choose::Candidate;
pub use self::copies::MAX_COPIED_BYTES;
use self::readers::Readers;
use self::spans::Spans;
use self::tables::ValueFacts;
pub(crate) use self::tables::{CutCache, start_tables};
use crate::digest::Digest;
use crate::history::Recall;
use crate::segment::Segment;

/// A graph that is about to be cut.
pub struct Cutter<'a> {
    graph: &'a Graph,
    digest: &'a Digest,
    readers: &'a ValueMap<Readers>,
    /// Whether a value must outlast the run: it is an output, or an input that is kept.
    is_live_out: ValueMap<bool>,
    /// Whether [`Cutter::keep`] has been given any.
    keeps_inputs: bool,
    /// Whether a value is sure to lie in the arena. Only such a value may cross a cut.
    is_activation: &'a ValueMap<bool>,
    /// Whether each segment that reads a value has a copy of it.
    is_copied: &'a ValueMap<bool>,
    ties: Spans,
    loose_ties: Spans,
}

impl<'a> Cutter<'a> {
    /// Starts with the ties that hold for every pass.
    pub fn new(digest: &'a Digest) -> Self {
        let graph = digest.graph();
        let ValueFacts { readers, is_activation, is_copied } = ValueFacts::of(digest);
        let mut cutter = Self {
            graph,
            digest,
            readers,
            is_activation,
            is_copied,
            is_live_out: graph.returned(),
            keeps_inputs: false,
            ties: Spans::new(graph),
            loose_ties: Spans::new(graph),
        };
        cutter.add_common_ties();
        cutter
    }

    /// Says that these inputs must outlast the run.
    pub fn keep(&mut self, inputs: &[Value]) {
        for &input in inputs {
            self.is_live_out[input] = true;
            self.keeps_inputs = true;
        }
    }

    /// The graph.
    pub fn graph(&self) -> &'a Graph {
        self.graph
    }

    /// The graph's digest.
    pub fn digest(&self) -> &'a Digest {
        self.digest
    }

    /// What a node means.
    pub fn meaning(&self, value: Value) -> &'a Meaning {
        self.digest.meaning(value)
    }

    /// Whether a value is sure to lie in the arena.
    pub fn is_activation(&self, value: Value) -> bool {
        self.is_activation[value]
    }

    /// The first node that reads a value.
    pub fn first_reader(&self, value: Value) -> Option<Value> {
        self.readers[value].first
    }

    /// The one node that reads a value, if nothing else needs it.
    pub fn only_reader(&self, value: Value) -> Option<Value> {
        self.readers[value].only().filter(|_| !self.is_live_out[value])
    }

    /// Keeps two nodes in one segment. A tie to a value that every segment can have means nothing.
    pub fn tie(&mut self, one: Value, other: Value) {
        if self.is_in_one_segment(one) && self.is_in_one_segment(other) {
            self.ties.add(one.min(other)..one.max(other), 1);
        }
    }

    /// Keeps a node in one segment with all that read it.
    pub fn tie_to_readers(&mut self, value: Value) {
        if let Some(last) = self.readers[value].last {
            self.tie(value, last);
        }
    }

    /// Keeps a node in one segment with a later one, unless that leaves a very long segment.
    pub fn tie_loosely(&mut self, earlier: Value, later: Value) {
        self.loose_ties.add(earlier..later, 1);
    }

    /// Keeps the whole graph in one segment.
    pub fn tie_all(&mut self) {
        self.ties.add(Value::at(0)..self.graph.nodes.next_key(), 1);
    }

    /// The segments, in order. There is at least one.
    pub fn cut(self, recall: &Recall) -> Vec<Segment<'a>> {
        let tables = self.tables();
        let cuts = choose::cuts(&tables.points, &self.candidates(&tables.is_narrow));
        self.carve(&cuts, &tables, recall)
    }

    /// Whether just one segment computes a value. None computes an input, and any may have a copy.
    fn is_in_one_segment(&self, value: Value) -> bool {
        !self.is_copied[value] && !self.digest.class(value).is_source()
    }

    /// The points that pass the first two tests.
    fn candidates(&self, is_narrow: &ValueMap<bool>) -> Vec<Candidate> {
        let ties = self.ties.totals();
        let loose_ties = self.loose_ties.totals();
        let passes = |&after: &Value| ties[after] == 0 && is_narrow[after];
        let candidate = |after: Value| Candidate { after, breaks_loose_tie: loose_ties[after] > 0 };
        self.graph.values().filter(passes).map(candidate).collect()
    }
}
