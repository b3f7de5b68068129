//! From a name to the nodes that answer to it.

use rustc_hash::FxHashMap;
use tuck_driver::Ir;
use tuck_ir::{Graph, Name, Node, OpKind, Value};

/// The names that a node answers to. A piece answers to its whole's.
pub(crate) fn names_of(node: &Node) -> impl Iterator<Item = &Name> {
    let whole =
        if let OpKind::Piece(piece) = node.op.kind() { Some(&piece.whole.name) } else { None };
    node.known_as().chain(whole)
}

/// The nodes of a graph that answer to a name.
#[derive(Default)]
pub(crate) struct Found {
    /// The value of that name, or else the one that took its place.
    pub(crate) value: Option<Value>,
    /// The pieces that compute it.
    pub(crate) pieces: Vec<Value>,
}

static NOTHING: Found = Found { value: None, pieces: Vec::new() };

/// The model at one stage, by name.
pub(super) struct Lookup {
    ir: Ir,
    found: FxHashMap<Name, Found>,
}

impl Lookup {
    pub(super) fn new(ir: Ir) -> Self {
        let (graph, mut found) = (ir.graph(), FxHashMap::<Name, Found>::default());
        for (value, node) in graph.iter() {
            for name in names_of(node).filter(|name| **name != node.name) {
                let found = found.entry(name.clone()).or_default();
                match node.op.kind() {
                    OpKind::Piece(_) if found.pieces.last() == Some(&value) => {}
                    OpKind::Piece(_) => found.pieces.push(value),
                    _ => found.value = Some(value),
                }
            }
        }
        // Later claims win: a value's own name counts for more than an output's, and that for more
        // than a source's.
        let outputs = graph.outputs.iter().map(|output| (&output.name, output.value));
        for (name, value) in outputs.chain(graph.iter().map(|(value, node)| (&node.name, value))) {
            found.entry(name.clone()).or_default().value = Some(value);
        }
        Self { ir, found }
    }

    pub(super) fn graph(&self) -> &Graph {
        self.ir.graph()
    }

    pub(super) fn find(&self, name: &str) -> &Found {
        self.found.get(name).unwrap_or(&NOTHING)
    }
}
