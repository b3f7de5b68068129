//! From a name to the nodes that answer to it.

use rustc_hash::FxHashMap;
use tuck_driver::Ir;
use tuck_ir::{Graph, Name, OpKind, Value};

use crate::figures::names_of;

/// The nodes of a graph that answer to a name.
#[derive(Default)]
pub(crate) struct NamedNodes {
    /// The value of that name, or else the one that took its place.
    pub(crate) value: Option<Value>,
    /// The pieces that compute it.
    pub(crate) pieces: Vec<Value>,
}

static NO_NODES: NamedNodes = NamedNodes { value: None, pieces: Vec::new() };

/// The model at one stage of the pipeline, by name.
pub(super) struct NameIndex {
    ir: Ir,
    by_name: FxHashMap<Name, NamedNodes>,
}

impl NameIndex {
    pub(super) fn new(ir: Ir) -> Self {
        let graph = ir.graph();
        let mut by_name = FxHashMap::<Name, NamedNodes>::default();

        // Each loop overrides those before it. So a name finds the value that bears it, or else the
        // output of that name, or else the value that took its place.
        for (value, node) in graph.iter() {
            for name in names_of(node).filter(|name| **name != node.name) {
                let nodes = by_name.entry(name.clone()).or_default();
                if !matches!(node.op.kind(), OpKind::Piece(_)) {
                    nodes.value = Some(value);
                } else if nodes.pieces.last() != Some(&value) {
                    // A piece may have one name twice: as its whole's, and as one that it replaced.
                    nodes.pieces.push(value);
                }
            }
        }
        for output in &graph.outputs {
            by_name.entry(output.name.clone()).or_default().value = Some(output.value);
        }
        for (value, node) in graph.iter() {
            by_name.entry(node.name.clone()).or_default().value = Some(value);
        }
        Self { ir, by_name }
    }

    pub(super) fn graph(&self) -> &Graph {
        self.ir.graph()
    }

    pub(super) fn find(&self, name: &str) -> &NamedNodes {
        self.by_name.get(name).unwrap_or(&NO_NODES)
    }
}
