//! Choosing the segments: the runs of exchanges that are issued together.
//!
//! Each exchange joins the segment before it if it can. It can't if a step lies between them, if it
//! depends on a transfer that is still in flight, or if holding all their bytes at once would raise
//! the plan's peak.

use rustc_hash::FxHashSet;
use tuck_ir::{Plan, Value};
use tuck_ops::{Checked, Direction, Oracle, Resource, constant_row};
use tuck_plan::{Footprint, PartId};

use super::step::ExchangeStep;
use crate::live_ranges::live_ranges;

/// The most transfers in flight, which bounds the pairs that are compared.
const MAX_SEGMENT: usize = 32;

/// The exchanges that are issued together with the step before them.
pub(super) fn merged_steps(
    oracle: &dyn Oracle,
    plan: &Plan,
    steps: &[ExchangeStep],
    kept: &[Value],
) -> Checked<Vec<Value>> {
    let merger = ExchangeMerger::new(oracle, plan, kept);

    // The calls of a function share its code, so an exchange is merged in all of them or in none.
    // One that is merged in only some is barred, and the segments are chosen again.
    let mut barred = FxHashSet::default();
    loop {
        let mut merged = Vec::new();
        let mut starts_a_segment = FxHashSet::default();
        let mut segment_start = 0;
        for (position, step) in steps.iter().enumerate() {
            let segment = &steps[segment_start..position];
            if !barred.contains(&step.in_first_call) && merger.may_join(segment, step)? {
                merged.push(step);
            } else {
                segment_start = position;
                starts_a_segment.insert(step.in_first_call);
            }
        }

        let mut calls_agree = true;
        for step in &merged {
            if starts_a_segment.contains(&step.in_first_call) {
                barred.insert(step.in_first_call);
                calls_agree = false;
            }
        }
        if calls_agree {
            return Ok(merged.iter().map(|step| step.value).collect());
        }
    }
}

struct ExchangeMerger<'a> {
    oracle: &'a dyn Oracle,
    plan: &'a Plan,
    footprint: Footprint,
    /// For each position in the schedule, the bytes whose live ranges start there.
    allocated: Vec<usize>,
    /// For each position, all the bytes that are alive there.
    live: Vec<usize>,
    peak: usize,
}

impl<'a> ExchangeMerger<'a> {
    fn new(oracle: &'a dyn Oracle, plan: &'a Plan, kept: &[Value]) -> Self {
        let footprint = Footprint::of(plan, kept);
        let node_count = plan.storage.len();

        // The live range of an output includes the position after the run, and ends past that.
        let mut allocated = vec![0; node_count + 2];
        let mut freed = vec![0; node_count + 2];
        for (part, ranges) in footprint.parts.iter().zip(live_ranges(plan, &footprint, kept)) {
            for range in ranges {
                allocated[range.start] += part.bytes.len();
                freed[range.end] += part.bytes.len();
            }
        }

        let mut live = Vec::with_capacity(node_count);
        let mut live_now = 0;
        for (allocated, freed) in allocated.iter().zip(&freed).take(node_count) {
            live_now = live_now + allocated - freed;
            live.push(live_now);
        }
        let peak = live.iter().copied().max().unwrap_or(0);
        Self { oracle, plan, footprint, allocated, live, peak }
    }

    fn may_join(&self, segment: &[ExchangeStep], next: &ExchangeStep) -> Checked<bool> {
        if segment.is_empty()
            || segment.len() >= MAX_SEGMENT
            || !self.follows_directly(segment, next)
            || self.raises_peak(segment[0].value, next.value)
        {
            return Ok(false);
        }
        for earlier in segment {
            if self.contend(earlier, next)
                || self.disturbs(earlier.value, next.value)?
                || self.disturbs(next.value, earlier.value)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether `next` is in the same call as a segment, and nothing has to happen between them.
    fn follows_directly(&self, segment: &[ExchangeStep], next: &ExchangeStep) -> bool {
        let plan = self.plan;
        let last = segment[segment.len() - 1].value;
        let is_in_segment = |value: Value| segment.iter().any(|step| step.value == value);
        // A node that does no work may lie between, if it could as well come before the segment.
        let could_come_earlier =
            |node: Value| !plan.does_work(node) && !plan.predecessors(node).any(is_in_segment);

        let mut between = (last.index() + 1..next.value.index()).map(Value::at);
        plan[last].within == plan[next.value].within && between.all(could_come_earlier)
    }

    /// Whether a segment from `first` to `last` would raise the peak. Nothing is freed within it.
    fn raises_peak(&self, first: Value, last: Value) -> bool {
        let allocated: usize = self.allocated[first.index() + 1..=last.index()].iter().sum();
        self.live[first.index()] + allocated > self.peak
    }

    /// Whether two transfers use one resource in ways that can't be in flight together.
    fn contend(&self, a: &ExchangeStep, b: &ExchangeStep) -> bool {
        if a.exchange.resource != b.exchange.resource {
            return false;
        }
        let directions = [a.exchange.direction, b.exchange.direction];
        let is_same_direction = a.exchange.direction == b.exchange.direction;
        match a.exchange.resource {
            // Any values may be fetched together, but a spill takes bytes that another may have
            // just left.
            Resource::Value => directions.contains(&Direction::Store),
            Resource::Buffer(_) => is_same_direction || self.may_share_row(a.value, b.value),
            _ => is_same_direction,
        }
    }

    /// Whether two accesses to a remote buffer may reach the same row.
    fn may_share_row(&self, a: Value, b: Value) -> bool {
        match (constant_row(&self.plan.graph, a), constant_row(&self.plan.graph, b)) {
            (Some(row_of_a), Some(row_of_b)) => row_of_a == row_of_b,
            _ => true,
        }
    }

    /// Whether `other` needs the result of `writer`, or touches bytes that it writes.
    fn disturbs(&self, writer: Value, other: Value) -> Checked<bool> {
        let operands = &self.plan.graph[other].operands;
        let meaning = self.oracle.meaning(&self.plan.graph, other)?;
        if operands.contains(&writer) {
            return Ok(true);
        }

        let written: FxHashSet<PartId> = self.footprint.parts_of(writer).collect();
        let is_written =
            |value: Value| self.footprint.parts_of(value).any(|part| written.contains(&part));
        let reads_written = |position| meaning.reads(position) && is_written(operands[position]);
        Ok(is_written(other) || (0..operands.len()).any(reads_written))
    }
}
