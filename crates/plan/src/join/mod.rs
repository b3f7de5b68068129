//! Making one plan from the plans of a graph's segments.
//!
//! A segment is planned as if each value that it takes from an earlier one were an input, dense and
//! in a buffer of its own. That value really lies wherever the earlier segment put it. So the join
//! merges the two buffers, and a chain of writes in place runs on across the cut:
//!
//! ```text
//! a = exp(x)                 buffer a
//! ─────── cut ───────
//! b = relu(a) over a         the segment's buffer for its input `a` is the buffer a
//! c = concat(b, y) holds b   the buffer a moves into the buffer c, with all that lay in it
//! ```
//!
//! That would be wrong if the buffer held another value that is still needed, so each segment is
//! told of those beforehand (`arrivals`). Its plan depends on nothing else of its neighbours.
//!
//! What a cut costs is that the values which cross it are row-major. `ties` keeps cuts away from
//! the places where that would matter.

mod arrivals;
mod buffers;
mod hazards;
mod ties;

use std::ops::Range;

pub use arrivals::{Arrivals, Crossings};
pub use ties::tie_sharing;
use tuck_ir::{Graph, Plan, Renumbering, Storage, Value, ValueMap};
use tuck_segment::{Joiner, Segment};

use self::buffers::{Buffers, Place};

/// A plan that is being put together from those of its segments.
pub struct PlanJoiner<'a> {
    joiner: Joiner<'a>,
    /// The storage so far. A buffer that has moved since is looked up in `buffers`.
    storage: ValueMap<Storage>,
    buffers: Buffers,
    /// The nodes that each segment has added.
    stretches: Vec<Range<Value>>,
    /// The values that some segment took as inputs, and was free to overwrite.
    handed_over: Vec<Value>,
}

impl<'a> PlanJoiner<'a> {
    /// Starts with the parameters of the graph that was cut.
    pub fn new(whole: &'a Graph) -> Self {
        let joiner = Joiner::new(whole);
        let parameters = joiner.graph();
        let mut storage = ValueMap::with_capacity(whole.nodes.len());
        storage.extend(parameters.iter().map(|(it, node)| Storage::own(it, &node.ty.shape)));
        let buffers = Buffers::default();
        Self { joiner, storage, buffers, stretches: Vec::new(), handed_over: Vec::new() }
    }

    /// Adds the plan of the next segment, which was made for these arrivals. It says where each
    /// value of that plan has gone.
    pub fn append(
        &mut self,
        segment: &Segment<'_>,
        arrivals: &Arrivals,
        plan: &Plan,
    ) -> Renumbering {
        let start = self.joiner.graph().nodes.next_key();
        let placed = self.joiner.append(segment, &plan.graph);
        self.stretches.push(start..self.joiner.graph().nodes.next_key());

        let places = self.place_buffers(arrivals, plan, &placed);
        for (value, storage) in plan.storage.iter_enumerated() {
            let place = places[storage.buffer];
            // Parameters, and constants that an earlier segment added, have their storage already.
            if placed[value] == self.storage.next_key() {
                let view = storage.view.shifted(place.offset);
                let after = placed.all(&storage.after);
                self.storage.push(Storage { buffer: place.buffer, view, after, ..storage.clone() });
            }
        }

        for (input, _) in plan.graph.inputs() {
            let value = placed[input];
            self.storage[value].is_remote |= plan[input].is_remote;
            // A value that shares a buffer with a placed one lies on the same tiles.
            self.joiner.set_placement(value, plan.graph[input].origin.placement);
            let Storage { buffer, view, .. } = &plan[input];
            let wanted = places[*buffer].shifted(view.offset());
            let present = self.place(value);
            // The segment has made this input part of a larger buffer, so its old one goes there.
            if present.buffer != wanted.buffer {
                self.buffers.relocate(present.buffer, wanted.shifted(-present.offset));
            }
            if arrivals.kept.binary_search(&input).is_err() {
                self.handed_over.push(value);
            }
        }
        placed
    }

    /// The whole plan.
    pub fn finish(mut self) -> Plan {
        self.buffers.settle(&mut self.storage);
        let mut plan = Plan { graph: self.joiner.finish(), storage: self.storage };
        hazards::order_earlier_reads(&mut plan, &self.stretches, &self.handed_over);
        plan
    }

    /// Where the first element of a dense value lies now.
    fn place(&self, value: Value) -> Place {
        let storage = &self.storage[value];
        self.buffers.find(storage.buffer).shifted(storage.view.offset())
    }

    /// Where each buffer of a segment's plan starts in the whole plan.
    fn place_buffers(
        &self,
        arrivals: &Arrivals,
        plan: &Plan,
        placed: &Renumbering,
    ) -> ValueMap<Place> {
        let own_place = |owner: Value| Place { buffer: placed[owner], offset: 0 };
        let mut places: ValueMap<Place> = plan.graph.values().map(own_place).collect();

        for input in arrivals.hosts(plan) {
            let storage = &plan[input];
            places[storage.buffer] = self.place(placed[input]).shifted(-storage.view.offset());
        }
        places
    }
}
