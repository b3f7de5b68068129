//! The questions that passes ask of ops.

use std::sync::Arc;

use tuck_ir::{Graph, Op, Site, Type, Value, ValueMap, View};

use crate::signatures::Signatures;
use crate::{Checked, Library, Meaning, Proposal};

/// Answers questions on ops. The driver's oracle memoises each answer by the op and its operands'
/// types.
pub trait Oracle {
    /// The ops that are declared.
    fn library(&self) -> &Library;

    /// What `op` means on operands of these types, or why it can't take them.
    fn shape(&self, op: &Op, operands: &[Type]) -> Checked<Arc<Meaning>>;

    /// The result as a view of its operand's elements, where the op is a view and these strides
    /// allow it.
    fn aliases(&self, meaning: &Meaning, operand: &View) -> Option<View> {
        meaning.view(operand)
    }

    /// The variants that the op offers.
    fn proposals(&self, meaning: &Meaning) -> Arc<[Proposal]> {
        meaning.proposals().into()
    }

    /// Unwinds if the work in hand is no longer wanted. A long loop that asks nothing else calls
    /// this.
    fn poll(&self) {}

    /// What a node of a graph means.
    fn meaning(&self, graph: &Graph, value: Value) -> Checked<Arc<Meaning>> {
        let node = &graph[value];
        if node.op.is_source() {
            return Ok(Arc::new(Meaning::source(&node.op, &node.ty)));
        }
        self.shape(&node.op, &graph.operand_types(value))
            .map_err(|error| error.first_at(Site::Value(node.name.clone()), "here"))
    }

    /// What each node of a graph means.
    fn meanings(&self, graph: &Graph) -> Checked<ValueMap<Arc<Meaning>>> {
        let mut signatures = Signatures::new(graph);
        let mut meanings = ValueMap::<Arc<Meaning>>::with_capacity(graph.nodes.len());
        for value in graph.values() {
            meanings.push(match signatures.earlier_like(value) {
                Some(earlier) => meanings[earlier].clone(),
                None => self.meaning(graph, value)?,
            });
        }
        Ok(meanings)
    }
}
