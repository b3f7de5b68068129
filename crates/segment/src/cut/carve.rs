//! Making a graph of its own from each stretch between two cuts.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, LazyLock};

use tuck_ir::{Graph, Name, Node, Op, OpKind, Origin, Output, Renumbering, Value, ValueMap};

use super::Cutter;
use super::spans::{Spans, after};
use crate::placeholder::Placeholder;
use crate::segment::{Content, Exit, Segment};

impl<'a> Cutter<'a> {
    /// The segments between these cuts.
    pub(super) fn carve(&self, cuts: &[Value]) -> Vec<Segment<'a>> {
        let end = self.graph.nodes.next_key();
        let mut bounds = vec![Value::at(0)];
        bounds.extend(cuts.iter().copied().map(after));
        bounds.push(end);

        let mut carver = Carver::new(self);
        let outputs = self.outputs_by_segment(cuts);
        let carve =
            |(pair, outputs): (&[Value], &Vec<usize>)| carver.carve(pair[0]..pair[1], outputs);
        bounds.windows(2).zip(&outputs).map(carve).collect()
    }

    /// The positions of the outputs that each segment gives. The last has those that nothing
    /// computes, such as an input that is returned as it is.
    fn outputs_by_segment(&self, cuts: &[Value]) -> Vec<Vec<usize>> {
        let mut outputs = vec![Vec::new(); cuts.len() + 1];
        for (position, output) in self.graph.outputs.iter().enumerate() {
            let segment = if self.graph[output.value].op.is_source() {
                cuts.len()
            } else {
                cuts.partition_point(|&cut| cut < output.value)
            };
            outputs[segment].push(position);
        }
        outputs
    }

    /// For each weight and each copied value, the first and the last node that needs it, directly or
    /// through copied values.
    fn where_copies_are_needed(&self) -> ValueMap<Option<RangeInclusive<Value>>> {
        let mut needed: ValueMap<Option<RangeInclusive<Value>>> = self.graph.table(None);
        for (value, node) in self.graph.iter().rev() {
            let own =
                if self.is_copied[value] { needed[value].clone() } else { Some(value..=value) };
            let Some((first, last)) = own.map(RangeInclusive::into_inner) else { continue };
            for &operand in node.operands.iter().filter(|&&operand| self.is_copied[operand]) {
                let so_far = needed[operand].take().unwrap_or(first..=last);
                needed[operand] = Some(first.min(*so_far.start())..=last.max(*so_far.end()));
            }
        }
        needed
    }

    /// The bytes of the arena that are live just before each node.
    ///
    /// This is an estimate from the graph alone. Values that share bytes are each counted.
    fn live_bytes(&self) -> ValueMap<usize> {
        let mut live = Spans::new(self.graph);
        for (value, node) in self.graph.iter().filter(|&(value, _)| self.is_activation[value]) {
            let start = if node.op.is_parameter() { Value::at(0) } else { after(value) };
            let end = if self.is_live_out[value] {
                self.graph.nodes.next_key()
            } else {
                self.readers[value].last.map_or(start, after)
            };
            live.add(start..end, node.ty.bytes());
        }
        live.totals()
    }
}

/// Carves segments one after another, and holds what they share.
struct Carver<'c, 'a> {
    cutter: &'c Cutter<'a>,
    live_bytes: ValueMap<usize>,
    needed: ValueMap<Option<RangeInclusive<Value>>>,
    /// Where values are in the latest segment's graph. Entries from earlier segments are stale.
    local: Renumbering,
    input: Op,
    /// Each update's position among the outputs, and its weight.
    updates: Vec<(usize, Value)>,
}

/// The placeholders for the node at one position of a segment's graph.
#[derive(Clone)]
struct NodePlaceholders {
    name: Name,
    sources: Arc<[Name]>,
}

impl NodePlaceholders {
    fn at(value: Value) -> Self {
        let sources = [Placeholder::Sources(value).name()].into();
        Self { name: Placeholder::Value(value).name(), sources }
    }
}

/// Those for the positions that most segments have. Every segment shares them, so two equal names
/// are told to be equal by their address.
static USUAL_PLACEHOLDERS: LazyLock<ValueMap<NodePlaceholders>> =
    LazyLock::new(|| (0..256).map(Value::at).map(NodePlaceholders::at).collect());

impl<'c, 'a> Carver<'c, 'a> {
    fn new(cutter: &'c Cutter<'a>) -> Self {
        Self {
            cutter,
            live_bytes: cutter.live_bytes(),
            needed: cutter.where_copies_are_needed(),
            local: Renumbering::empty(cutter.graph),
            input: OpKind::Input.into(),
            updates: cutter.graph.updates(),
        }
    }

    fn carve(&mut self, stretch: Range<Value>, outputs: &[usize]) -> Segment<'a> {
        let Cutter { graph: whole, readers, is_live_out, .. } = self.cutter;
        let in_whole = self.members(&stretch, outputs);
        let mut graph =
            Graph { nodes: ValueMap::with_capacity(in_whole.len()), outputs: Vec::new() };
        for (local, &value) in in_whole.iter_enumerated() {
            self.local.set(value, local);
            graph.nodes.push(self.nameless_node(value, local, &stretch));
        }

        let is_read_later = |value: Value| readers[value].last.is_some_and(|it| it >= stretch.end);
        let mut exits: Vec<Exit> = outputs.iter().copied().map(Exit::Output).collect();
        let mut shared_weights = Vec::new();
        let mut needed_later = Vec::new();
        let mut input_bytes = 0;
        for (local, &value) in in_whole.iter_enumerated() {
            match graph[local].op.kind() {
                OpKind::Weight if self.is_needed_outside(value, &stretch) => {
                    shared_weights.push(local);
                }
                _ if self.cutter.is_copied[value] => {}
                OpKind::Input => {
                    input_bytes += graph[local].ty.bytes();
                    if is_read_later(value) || is_live_out[value] {
                        needed_later.push(local);
                    }
                }
                _ if is_read_later(value) => {
                    exits.push(Exit::Crossing { value, is_returned: is_live_out[value] });
                }
                _ => {}
            }
        }
        graph.outputs = self.nameless_outputs(&graph, &exits);

        Segment {
            whole,
            content: Content::new(graph, shared_weights),
            in_whole,
            exits,
            needed_later,
            passing_bytes: self.live_bytes[stretch.start].saturating_sub(input_bytes),
        }
    }

    /// The values that a segment computes, reads or returns. Its parameters come first, and
    /// otherwise they keep their order.
    fn members(&self, stretch: &Range<Value>, outputs: &[usize]) -> ValueMap<Value> {
        let whole = self.cutter.graph;
        let mut members: Vec<Value> = outputs.iter().map(|&it| whole.outputs[it].value).collect();
        let is_whole_graph = stretch.start == Value::at(0) && stretch.end == whole.nodes.next_key();
        let mut copies = Vec::new();
        for value in (stretch.start.index()..stretch.end.index()).map(Value::at) {
            let node = &whole[value];
            // An update may go into a weight that nothing reads.
            if is_whole_graph && node.op.is_parameter() {
                members.push(value);
            }
            if !self.cutter.is_in_one_segment(value) {
                continue;
            }
            members.push(value);
            for &operand in &node.operands {
                if self.cutter.is_copied[operand] {
                    copies.push(operand);
                } else if operand < stretch.start || whole[operand].op.is_source() {
                    members.push(operand);
                }
            }
        }
        // A copy needs copies of its own operands.
        while let Some(copy) = copies.pop() {
            members.push(copy);
            copies.extend(&whole[copy].operands);
        }
        members.sort_unstable();
        members.dedup();

        let is_parameter =
            |&value: &Value| whole[value].op.is_parameter() || self.arrives(value, stretch);
        let (mut parameters, others): (Vec<_>, Vec<_>) =
            members.into_iter().partition(is_parameter);
        parameters.extend(others);
        parameters.into()
    }

    /// Whether another segment reads a weight, or a copied value that is made from it.
    fn is_needed_outside(&self, weight: Value, stretch: &Range<Value>) -> bool {
        let Some(needed) = &self.needed[weight] else { return false };
        *needed.start() < stretch.start || *needed.end() >= stretch.end
    }

    /// Whether an earlier segment computes a value.
    fn arrives(&self, value: Value, stretch: &Range<Value>) -> bool {
        value < stretch.start && self.cutter.is_in_one_segment(value)
    }

    fn nameless_node(&self, value: Value, local: Value, stretch: &Range<Value>) -> Node {
        let usual = USUAL_PLACEHOLDERS.get(local).map(Cow::Borrowed);
        let placeholders = usual.unwrap_or_else(|| Cow::Owned(NodePlaceholders::at(local)));
        let name = placeholders.name.clone();
        let node = &self.cutter.graph[value];
        let ty = node.ty.clone();
        if self.arrives(value, stretch) {
            let op = self.input.clone();
            return Node { name, op, operands: Default::default(), ty, origin: Origin::default() };
        }

        let Origin { sources, by, placement } = &node.origin;
        let sources = if sources.is_empty() { sources } else { &placeholders.sources };
        let origin = Origin { sources: sources.clone(), by: by.clone(), placement: *placement };
        Node { name, op: node.op.clone(), operands: self.local.all(&node.operands), ty, origin }
    }

    fn nameless_outputs(&self, graph: &Graph, exits: &[Exit]) -> Vec<Output> {
        let whole = self.cutter.graph;
        let mut outputs = Vec::with_capacity(exits.len());
        for (position, &exit) in exits.iter().enumerate() {
            let value = match exit {
                Exit::Output(output) => whole.outputs[output].value,
                Exit::Crossing { value, .. } => value,
            };
            outputs.push(Output::new(Placeholder::Output(position).name(), self.local[value]));
        }
        // A graph with updates is one segment, which has all its outputs and all its weights.
        for &(position, weight) in &self.updates {
            outputs[position].into = Some(graph[self.local[weight]].name.clone());
        }
        outputs
    }
}
