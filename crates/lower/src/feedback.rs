//! Which outputs may be fed back to which inputs, and the copies that make that safe.
//!
//! A streaming model returns its next state, which its caller copies to the input before the next
//! run. No file says which output goes where, so the k-th output of each type is taken to be the
//! **successor** of the k-th input of that type. Such an input has exactly its successor's bytes or
//! none of them, and no byte of another output.
//!
//! Within one buffer only a copy can make that so. Between buffers, `packing` chooses the offsets.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Inserter, Node, Origin, Plan, Provenance, Storage, Type, Value, Variant};
use tuck_ops::{primitive, taken_names};

/// An input, and the output that may be its next value.
#[derive(Clone, Copy)]
pub(crate) struct Feedback {
    pub(crate) input: Value,
    pub(crate) successor: Value,
    /// The successor's position among the graph's results. One value may be returned twice.
    pub(crate) position: usize,
}

/// The inputs that have a successor and take room.
pub(crate) fn pairs(graph: &Graph) -> Vec<Feedback> {
    let mut inputs: FxHashMap<&Type, Vec<Value>> = FxHashMap::default();
    for (value, node) in graph.inputs().filter(|(_, node)| node.ty.elements() > 0) {
        inputs.entry(&node.ty).or_default().push(value);
    }
    // The next input of each type is then the last of its list.
    inputs.values_mut().for_each(|values| values.reverse());
    let mut pairs = Vec::new();
    for (position, output) in graph.results().enumerate() {
        if let Some(input) = inputs.get_mut(&graph[output.value].ty).and_then(Vec::pop) {
            pairs.push(Feedback { input, successor: output.value, position });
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

impl Feedback {
    /// Whether copying the successor to the input is unsafe, if each value has these `bytes` of one
    /// memory. A value that lies in another memory has none.
    pub(crate) fn is_unsafe(&self, graph: &Graph, bytes: impl Fn(Value) -> Range<usize>) -> bool {
        let input = bytes(self.input);
        graph.results().enumerate().any(|(position, output)| {
            let output = bytes(output.value);
            let overlaps = input.start.max(output.start) < input.end.min(output.end);
            overlaps && (position != self.position || output != input)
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
pub(crate) fn detach_inputs(plan: Plan) -> Plan {
    let mut crowded = pairs(&plan.graph);
    crowded.retain(|pair| pair.is_unsafe_within_buffer(&plan));
    let parameters = plan.graph.iter().filter(|(_, node)| node.op.is_parameter());
    let last_parameter = parameters.map(|(value, _)| value).next_back();
    let Some(last_parameter) = last_parameter.filter(|_| !crowded.is_empty()) else { return plan };

    let names = taken_names(&plan.graph);
    let old_count = plan.storage.len();
    let mut inserter = Inserter::new(plan, names);
    let mut copies = FxHashMap::default();
    for Feedback { input, .. } in crowded {
        let node = &inserter.plan.graph[input];
        let copy = Node {
            name: format!("{}.copy", node.name).into(),
            op: primitive::copy(),
            operands: [input][..].into(),
            ty: node.ty.clone(),
            origin: Origin {
                by: Some(Provenance::Lower),
                placement: node.origin.placement,
                ..Origin::default()
            },
        };
        let own = Storage::own(input, &node.ty.shape);
        let copy = inserter.after(last_parameter, copy, &[]);
        let old = std::mem::replace(&mut inserter.plan.storage[input], own);
        inserter.plan.storage[copy] = Storage { variant: Variant::Fresh, ..old };
        copies.insert(input, copy);
    }

    // Each copy takes over its input's readers, and the buffer that was named after it.
    let redirect = |value: &mut Value| *value = copies.get(value).copied().unwrap_or(*value);
    let Plan { graph, storage } = &mut inserter.plan;
    for node in &mut graph.nodes.raw[..old_count] {
        node.operands.iter_mut().for_each(redirect);
    }
    graph.outputs.iter_mut().for_each(|output| redirect(&mut output.value));
    for (value, storage) in graph.values().zip(storage) {
        if !copies.contains_key(&value) {
            redirect(&mut storage.buffer);
        }
    }
    inserter.finish()
}
