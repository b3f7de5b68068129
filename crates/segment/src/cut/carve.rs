//! Working out what each stretch between two cuts reads, and what it leaves for later ones.

use std::ops::Range;

use tuck_ir::{OpClass, Renumbering, Value, ValueMap};

use super::Cutter;
use super::nameless::nameless;
use super::spans::after;
use super::tables::CutTables;
use crate::carving::Outline;
use crate::history::Recall;
use crate::segment::{Exit, Segment};

impl<'a> Cutter<'a> {
    /// The segments between these cuts.
    pub(super) fn carve(
        &self,
        cuts: &[Value],
        tables: &CutTables,
        recall: &Recall,
    ) -> Vec<Segment<'a>> {
        let end = self.graph.nodes.next_key();
        let mut bounds = vec![Value::at(0)];
        bounds.extend(cuts.iter().copied().map(after));
        bounds.push(end);

        recall.reserve(cuts.len() + 1);
        let mut carver = Carver::new(self, tables, recall);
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
}

/// Carves segments one after another, and holds what they share.
struct Carver<'c, 'a> {
    cutter: &'c Cutter<'a>,
    recall: &'c Recall,
    tables: &'c CutTables,
    /// Where values are in the latest segment's graph. Entries from earlier segments are stale.
    local: Renumbering,
    /// Each update's position among the outputs, and its weight.
    updates: Vec<(usize, Value)>,
}

/// The values that a segment computes, reads or returns.
struct Members {
    /// Its parameters come first, and otherwise they keep their order.
    in_whole: ValueMap<Value>,
    /// How many are parameters of the whole, or are computed by earlier segments.
    parameters: usize,
}

impl<'c, 'a> Carver<'c, 'a> {
    fn new(cutter: &'c Cutter<'a>, tables: &'c CutTables, recall: &'c Recall) -> Self {
        Self {
            cutter,
            recall,
            tables,
            local: Renumbering::empty(cutter.graph),
            updates: cutter.graph.updates(),
        }
    }

    fn carve(&mut self, stretch: Range<Value>, outputs: &[usize]) -> Segment<'a> {
        let Cutter { graph: whole, digest, readers, is_live_out, .. } = self.cutter;
        let Members { in_whole, parameters } = self.members(&stretch, outputs);

        let is_read_later = |value: Value| readers[value].last.is_some_and(|it| it >= stretch.end);
        let mut exits: Vec<Exit> = outputs.iter().copied().map(Exit::Output).collect();
        let mut shared_weights = Vec::new();
        let mut needed_later = Vec::new();
        let mut input_bytes = 0;
        for (local, &value) in in_whole.iter_enumerated() {
            self.local.set(value, local);
            if self.cutter.is_copied[value] {
                let is_weight = digest.class(value) == OpClass::Weight;
                if is_weight && self.is_needed_outside(value, &stretch) {
                    shared_weights.push(local);
                }
            } else if local.index() < parameters {
                input_bytes += digest.bytes(value);
                if is_read_later(value) || is_live_out[value] {
                    needed_later.push(local);
                }
            } else if is_read_later(value) && !is_live_out[value] {
                exits.push(Exit::Crossing(value));
            }
        }

        let outline = Outline {
            stamps: in_whole.iter().map(|&value| digest.stamp(value)).collect(),
            parameters,
            outputs: exits.iter().map(|exit| self.local[exit.value(whole)]).collect(),
            shared_weights,
            // A graph with updates is one segment, which has all its outputs and all its weights.
            updates: self.updates.iter().map(|&(at, weight)| (at, self.local[weight])).collect(),
        };
        let carve = |outline: &Outline| nameless(whole, &in_whole, &self.local, outline);
        let carving = self.recall.carving(outline, carve);
        Segment {
            whole,
            content: carving.content.clone(),
            carving,
            in_whole,
            parameters,
            exits,
            needed_later,
            passing_bytes: self.tables.live_bytes[stretch.start].saturating_sub(input_bytes),
        }
    }

    fn members(&self, stretch: &Range<Value>, outputs: &[usize]) -> Members {
        let Cutter { graph: whole, digest, is_copied, .. } = self.cutter;
        let is_whole_graph = stretch.start == Value::at(0) && stretch.end == whole.nodes.next_key();
        let positions = stretch.start.index()..stretch.end.index();

        let mut own = Vec::with_capacity(positions.len());
        let mut wanted: Vec<Value> = outputs.iter().map(|&it| whole.outputs[it].value).collect();
        for value in positions.map(Value::at) {
            if self.cutter.is_in_one_segment(value) {
                own.push(value);
                let is_foreign = |&operand: &Value| {
                    operand < stretch.start || !self.cutter.is_in_one_segment(operand)
                };
                wanted.extend(digest.operands(value).iter().copied().filter(is_foreign));
            } else if is_whole_graph && digest.class(value).is_parameter() {
                // An update may go into a weight that nothing reads.
                wanted.push(value);
            }
        }

        let mut members = Vec::with_capacity(own.len() + wanted.len());
        while let Some(value) = wanted.pop() {
            if digest.class(value).is_parameter() || self.arrives(value, stretch) {
                members.push(value);
            } else if is_copied[value] {
                own.push(value);
                // A copy needs copies of its own operands.
                wanted.extend(digest.operands(value));
            }
        }
        for list in [&mut members, &mut own] {
            list.sort();
            list.dedup();
        }
        let parameters = members.len();
        members.extend(own);
        Members { in_whole: members.into(), parameters }
    }

    /// Whether another segment reads a weight, or a copied value that is made from it.
    fn is_needed_outside(&self, weight: Value, stretch: &Range<Value>) -> bool {
        let Some(needed) = &self.tables.needed[weight] else { return false };
        *needed.start() < stretch.start || *needed.end() >= stretch.end
    }

    /// Whether an earlier segment computes a value.
    fn arrives(&self, value: Value, stretch: &Range<Value>) -> bool {
        value < stretch.start && self.cutter.is_in_one_segment(value)
    }
}
