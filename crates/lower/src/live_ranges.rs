//! When the bytes of each buffer hold something that is still to be read.
//!
//! The planner takes bytes to be alive from the first node that touches them to the last. That is
//! too coarse here, since the calls of a function take turns at its buffers, which are free between
//! the calls. So the same bytes may have several live ranges.

use std::ops::Range;

use smallvec::SmallVec;
use tuck_ir::{Plan, Value, ValueMap, Variant};
use tuck_plan::{Footprint, PartMap};

use crate::ranges::hull;

/// The live ranges of one part, which most often has one.
pub(crate) type LiveRanges = SmallVec<[Range<usize>; 1]>;

/// For each part of the footprint, its live ranges in order, as positions of nodes.
///
/// An input's starts at position 0. That of an output or a `kept` input reaches one position past
/// the last node, which stands for the time after the run.
pub(crate) fn live_ranges(
    plan: &Plan,
    footprint: &Footprint,
    kept: &[Value],
) -> PartMap<LiveRanges> {
    let mut ranges = footprint.table(LiveRanges::new());
    let mut keep_alive = |value: Value, range: Range<usize>| {
        for part in footprint.parts_of(value) {
            add_range(&mut ranges[part], range.clone());
        }
    };

    // The caller fills every input, so even one that nothing reads lasts until the last is filled.
    let inputs_end = plan.graph.inputs().last().map_or(0, |(input, _)| input.index() + 1);
    // A state that has grown has more bytes than its input, and no argument may lie over any.
    for state in plan.graph.states() {
        keep_alive(state.next, 0..inputs_end);
    }
    // Merged exchanges run at once, so each holds its bytes for as long as any of them runs.
    let flights = plan.flights();

    let mut written_at: ValueMap<usize> = ValueMap::with_capacity(plan.storage.len());
    for (value, node) in plan.graph.iter() {
        let variant = &plan[value].variant;
        let flight = &flights[value];
        written_at.push(match variant {
            Variant::View => written_at[node.operands[0]],
            _ if node.op.is_parameter() => 0,
            _ => flight.start,
        });

        if matches!(variant, Variant::View | Variant::Unset) {
            continue;
        }
        for &operand in &node.operands {
            keep_alive(operand, written_at[operand]..flight.end);
        }
        if let Some(scratch) = plan.scratch(value) {
            keep_alive(scratch, flight.clone());
        }
        keep_alive(value, written_at[value]..inputs_end.max(flight.end));
    }

    let after_the_run = plan.storage.len();
    let outputs = plan.graph.outputs.iter().map(|output| output.value);
    for value in outputs.chain(kept.iter().copied()) {
        keep_alive(value, written_at[value]..after_the_run + 1);
    }
    ranges
}

/// Adds a range to the end of a sorted list, merged with those that reach into it.
fn add_range(ranges: &mut LiveRanges, mut added: Range<usize>) {
    while let Some(earlier) = ranges.last().filter(|earlier| earlier.end > added.start) {
        added = hull(earlier.clone(), added);
        ranges.pop();
    }
    ranges.push(added);
}
