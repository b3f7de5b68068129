//! The questions that passes ask of ops.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tuck_ir::{Graph, Op, Site, Type, Value, ValueMap, View};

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
        // Most nodes of a large graph repeat an earlier signature. With the types numbered, a table
        // here finds those far sooner than asking again would.
        let mut type_numbers = FxHashMap::<&Type, usize>::default();
        let mut numbers = ValueMap::<usize>::with_capacity(graph.nodes.len());
        let mut known = FxHashMap::<(&Op, SmallVec<[usize; 4]>), Arc<Meaning>>::default();
        let mut meanings = ValueMap::with_capacity(graph.nodes.len());
        for (value, node) in graph.iter() {
            let next_number = type_numbers.len();
            numbers.push(*type_numbers.entry(&node.ty).or_insert(next_number));
            // A parameter has no operands, so only its own type tells it from another.
            let types = node.operands.iter().chain([&value]).map(|&it| numbers[it]).collect();
            meanings.push(match known.entry((&node.op, types)) {
                Entry::Occupied(entry) => entry.get().clone(),
                Entry::Vacant(entry) => entry.insert(self.meaning(graph, value)?).clone(),
            });
        }
        Ok(meanings)
    }
}
