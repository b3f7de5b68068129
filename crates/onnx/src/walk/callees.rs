//! PopART's `Call`, which holds the graph that it calls.
//!
//! The graph has a name, by which a code load refers to it. Each call has its own copy in the file,
//! but equal copies are one function with one set of weights.

use tuck_ir::{Name, Value};

use super::Walker;
use super::subgraph::{ConstructNode, Walked};
use crate::convert::extensions::GRAPHCORE;
use crate::errors::{malformed, missing, unsupported};
use crate::proto::{Graph, Node, OpId};
use crate::scope::OnnxValue;

pub(crate) const CALL: OpId = OpId { domain: GRAPHCORE, name: "Call" };
const CALLEE: &str = "callee";

/// The graph that a node holds, if the node is a `Call`.
pub(super) fn callee_of(node: &Node) -> Option<&Graph> {
    if node.op_id() != CALL {
        return None;
    }
    node.attributes.iter().find(|attribute| attribute.name == CALLEE)?.graph.as_deref()
}

pub(super) fn name_of(callee: &Graph) -> Name {
    String::from_utf8_lossy(&callee.name).as_ref().into()
}

impl<'m> Walker<'_, 'm> {
    /// Writes out the callee, which may also read the names round the call.
    pub(super) fn inline_callee(
        &mut self,
        owner: &ConstructNode<'_, 'm>,
        inputs: &[OnnxValue],
    ) -> Walked<Vec<OnnxValue>> {
        if let Some(other) = owner.attributes.iter().find(|attribute| attribute.name != CALLEE) {
            return Err(unsupported(format_args!("the attribute `{}`", other.name)).into());
        }
        let callee = callee_of(owner.node).ok_or_else(|| missing(CALLEE))?;
        if callee.name.is_empty() {
            return Err(malformed("its callee has no name").into());
        }
        let callee = self.functions.first_copy(callee);
        self.walk_subgraph(owner, callee, "", Some(""), inputs.to_vec(), None)
    }

    /// If the construct is a `Call`, has the importer make a call of its values, from `first` on.
    pub(super) fn note_call_of_callee(&mut self, owner: &ConstructNode<'_, 'm>, first: Value) {
        if let Some(callee) = callee_of(owner.node) {
            let values = self.importer.values_since(first);
            let depth = owner.scope.depth;
            self.importer.note_inlined_call(name_of(callee), owner.prefix(""), depth, values);
        }
    }
}
