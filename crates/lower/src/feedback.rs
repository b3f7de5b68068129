//! Which outputs may be fed back to which inputs, and the copies that make that safe.
//!
//! A streaming model returns its next state, which its caller copies to the input before the next
//! run. No file says which output goes where, so the k-th output of each type is taken to be the
//! **successor** of the k-th input of that type. Such an input must have exactly its successor's
//! bytes or none of them, and no byte of another output. Otherwise the caller's copy would destroy
//! an output that it has yet to read.
//!
//! Within one buffer only a copy can make that so. Between buffers, `packing` chooses the offsets.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Inserter, Origin, Plan, Provenance, Storage, Type, Value, Variant};
use tuck_ops::taken_names;

use crate::copy::copy_node;
use crate::ranges::intersect;
use crate::revision::Revision;

/// An input, and the output that may be its next value.
#[derive(Clone, Copy)]
pub(crate) struct FeedbackPair {
    pub(crate) input: Value,
    pub(crate) successor: Value,
    /// The successor's position among the graph's results. One value may be returned twice.
    position: usize,
}

/// The inputs that have a successor and take room.
pub(crate) fn feedback_pairs(graph: &Graph) -> Vec<FeedbackPair> {
    let mut unpaired: FxHashMap<&Type, VecDeque<Value>> = FxHashMap::default();
    for (input, node) in graph.arguments() {
        if node.ty.elements() > 0 {
            unpaired.entry(&node.ty).or_default().push_back(input);
        }
    }

    let mut pairs = Vec::new();
    for (position, output) in graph.results().enumerate() {
        let same_type = unpaired.get_mut(&graph[output.value].ty);
        if let Some(input) = same_type.and_then(VecDeque::pop_front) {
            pairs.push(FeedbackPair { input, successor: output.value, position });
        }
    }
    pairs
}

/// The bytes that an input or an output has in its buffer.
pub(crate) fn bytes_in_buffer(plan: &Plan, value: Value) -> Range<usize> {
    let width = plan.graph[value].ty.dtype.bytes();
    let elements = plan[value].view.span();
    let byte = |element: isize| element.max(0) as usize * width;
    byte(elements.start)..byte(elements.end)
}

impl FeedbackPair {
    /// Whether copying the successor to the input is unsafe, if each value has these `bytes` of one
    /// memory. A value that lies in another memory has none.
    pub(crate) fn is_unsafe(&self, graph: &Graph, bytes: impl Fn(Value) -> Range<usize>) -> bool {
        let input_bytes = bytes(self.input);
        graph.results().enumerate().any(|(position, output)| {
            let output_bytes = bytes(output.value);
            let is_already_there = position == self.position && output_bytes == input_bytes;
            intersect(&input_bytes, &output_bytes) && !is_already_there
        })
    }

    /// Whether the input's own buffer has an output in the way, which no offset can mend.
    pub(crate) fn is_unsafe_within_buffer(&self, plan: &Plan) -> bool {
        let buffer = plan[self.input].buffer;
        self.is_unsafe(&plan.graph, |value| {
            if plan[value].buffer == buffer { bytes_in_buffer(plan, value) } else { 0..0 }
        })
    }
}

/// The plan in which each input that has an output in its way has a buffer of its own.
///
/// The run starts by copying such an input to its old place. Copying the outputs away at the end
/// would do too, but they may be many and large, and the input's bytes are set aside in any case.
pub(crate) fn detach_inputs(plan: Arc<Plan>) -> Revision {
    let mut unsafe_pairs = feedback_pairs(&plan.graph);
    unsafe_pairs.retain(|pair| pair.is_unsafe_within_buffer(&plan));
    detach_each(plan, &Vec::from_iter(unsafe_pairs.iter().map(|pair| pair.input)))
}

/// The plan in which each of these inputs has a buffer of its own, and is copied to its old place.
pub(crate) fn detach_each(plan: Arc<Plan>, inputs: &[Value]) -> Revision {
    if inputs.is_empty() {
        return Revision::unmoved(plan);
    }

    let last_parameter = plan.graph.values().rfind(|&value| plan.graph[value].op.is_parameter());
    let last_parameter = last_parameter.expect("an input is a parameter");
    let old_values = plan.graph.values();
    let names = taken_names(&plan.graph);
    let mut inserter = Inserter::new(Arc::unwrap_or_clone(plan), names);

    let mut copies = FxHashMap::default();
    for &input in inputs {
        copies.insert(input, detach(&mut inserter, input, last_parameter));
    }

    // Each copy takes over its input's readers, and the buffer that was named after the input.
    let redirected = |value: Value| copies.get(&value).copied().unwrap_or(value);
    let Plan { graph, storage } = &mut inserter.plan;
    for reader in old_values {
        for operand in &mut graph.nodes[reader].operands {
            *operand = redirected(*operand);
        }
    }
    for output in &mut graph.outputs {
        output.value = redirected(output.value);
    }
    for (value, storage) in storage.iter_mut_enumerated() {
        let is_detached = copies.contains_key(&value);
        if !is_detached {
            storage.buffer = redirected(storage.buffer);
        }
    }
    inserter.finish().into()
}

/// Moves an input to a buffer of its own, and adds the copy that fills its old place.
fn detach(inserter: &mut Inserter, input: Value, last_parameter: Value) -> Value {
    let node = &inserter.plan.graph[input];
    let own_storage = Storage::own(input, &node.ty.shape);
    let origin = Origin::made_by(Provenance::Lower).placed(node.origin.placement);
    let copy = copy_node(format!("{}.copy", node.name).into(), input, &node.ty, origin);

    let copy = inserter.after(last_parameter, copy, &[]);
    let old_storage = std::mem::replace(&mut inserter.plan.storage[input], own_storage);
    inserter.plan.storage[copy] = Storage { variant: Variant::Fresh, ..old_storage };
    copy
}
