//! Telling each segment what it may do with the values that earlier ones have left.
//!
//! A value may not be overwritten while anything else needs its bytes, and it may not move unless
//! its whole buffer can. Both follow from which of the values that cross a cut share a buffer. So
//! segments can be planned, and planned again, before any whole plan is put together.

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Plan, StorageKind, Value, typed_id};
use tuck_segment::Segment;
use typed_index_collections::TiVec;

/// What a plan may not do with its inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arrivals {
    /// Those that it may not overwrite, in order.
    pub kept: Vec<Value>,
    /// Those that it may not move into a larger buffer, in order.
    pub pinned: Vec<Value>,
}

typed_id! {
    struct BufferId;
}

/// A buffer that holds a value which crosses a cut.
struct CrossingBuffer {
    elements: usize,
    /// How many values lie in it that a later segment or the caller will read.
    live_values: usize,
    /// The buffer that it has become a part of.
    moved_to: Option<BufferId>,
}

/// The values that the segments so far have left for later ones.
#[derive(Default)]
pub struct Crossings {
    buffers: TiVec<BufferId, CrossingBuffer>,
    /// For each such value of the graph that was cut, the buffer that it was left in.
    left_in: FxHashMap<Value, BufferId>,
}

impl Crossings {
    /// Starts with the inputs of the graph that was cut.
    pub fn new(whole: &Graph) -> Self {
        let mut crossings = Self::default();
        for (input, node) in whole.inputs() {
            let buffer = crossings.add_buffer(node.ty.elements());
            crossings.buffers[buffer].live_values = 1;
            crossings.left_in.insert(input, buffer);
        }
        crossings
    }

    /// How the inputs of the next segment arrive.
    pub fn arrivals(&self, segment: &Segment<'_>) -> Arrivals {
        let mut arrivals = Arrivals::default();
        for (input, node) in segment.graph().inputs() {
            let buffer = &self.buffers[self.buffer_of(segment, input)];
            // The segment can't see another value in the buffer, even if that is one of its inputs.
            let is_alone = buffer.live_values == 1;
            if !is_alone || segment.outlives(input) {
                arrivals.kept.push(input);
            }
            if !is_alone || node.ty.elements() != buffer.elements {
                arrivals.pinned.push(input);
            }
        }
        arrivals
    }

    /// Goes past the next segment, whose plan was made for these arrivals.
    pub fn pass(&mut self, segment: &Segment<'_>, arrivals: &Arrivals, plan: &Plan) {
        // The plan's buffers that reach a cut, by their owners.
        let mut known = FxHashMap::default();
        for input in arrivals.hosts(plan) {
            known.insert(plan[input].buffer, self.buffer_of(segment, input));
        }
        let mut buffer_in_plan = |crossings: &mut Self, value: Value| {
            let owner = plan[value].buffer;
            let add = || crossings.add_buffer(plan.graph[owner].ty.elements());
            let buffer = *known.entry(owner).or_insert_with(add);
            crossings.find(buffer)
        };

        for (input, _) in plan.graph.inputs() {
            let present = self.buffer_of(segment, input);
            let wanted = buffer_in_plan(self, input);
            // The segment has made this input part of a larger buffer, so its old one goes there.
            if present != wanted {
                self.buffers[present].moved_to = Some(wanted);
                self.buffers[wanted].live_values += self.buffers[present].live_values;
            }
            if !segment.outlives(input) {
                // A value that a rule has made a constant lies in no arena, and was never counted.
                let count = &mut self.buffers[wanted].live_values;
                *count = count.saturating_sub(1);
            }
        }
        for (exit, output) in segment.exits.iter().zip(&plan.graph.outputs) {
            let buffer = buffer_in_plan(self, output.value);
            self.left_in.insert(exit.value(segment.whole), buffer);
            if plan.kind(output.value) == StorageKind::Arena {
                self.buffers[buffer].live_values += 1;
            }
        }
    }

    fn add_buffer(&mut self, elements: usize) -> BufferId {
        self.buffers.push_and_get_key(CrossingBuffer { elements, live_values: 0, moved_to: None })
    }

    /// The buffer that an input of a segment lies in now.
    fn buffer_of(&self, segment: &Segment<'_>, input: Value) -> BufferId {
        self.find(self.left_in[&segment.in_whole[input]])
    }

    fn find(&self, mut buffer: BufferId) -> BufferId {
        while let Some(larger) = self.buffers[buffer].moved_to {
            buffer = larger;
        }
        buffer
    }
}

impl Arrivals {
    /// The inputs whose buffer in a segment's plan is the one that they arrived in: those that own
    /// it, and then the pinned ones. Of two in one buffer, the later must prevail.
    pub(super) fn hosts(&self, plan: &Plan) -> impl Iterator<Item = Value> {
        let inputs = plan.graph.inputs().map(|(input, _)| input);
        inputs.filter(|&input| plan[input].buffer == input).chain(self.pinned.iter().copied())
    }
}
