//! Choosing the segments: the runs of exchanges that are issued together.

use rustc_hash::FxHashSet;
use tuck_ir::{Plan, Value};
use tuck_ops::{Checked, Direction, Oracle, Resource, constant_row};
use tuck_plan::Footprint;

use super::Descriptor;
use crate::members::spells;

/// The most transfers in flight, which bounds the pairs that are compared.
const MAX_SEGMENT: usize = 32;

struct Merger<'a> {
    oracle: &'a dyn Oracle,
    plan: &'a Plan,
    footprint: Footprint,
    /// The bytes that come alive at each node, and all that are alive there.
    born: Vec<usize>,
    live: Vec<usize>,
    peak: usize,
}

/// The exchanges that are issued together with the step before them.
pub(super) fn merged(
    oracle: &dyn Oracle,
    plan: &Plan,
    all: &[Descriptor],
    kept: &[Value],
) -> Checked<Vec<Value>> {
    let (merger, mut barred) = (Merger::new(oracle, plan, kept), FxHashSet::default());
    // The calls of a function share its code, so an exchange is merged in all of them or in none.
    loop {
        let (mut merged, mut alone, mut start) = (Vec::new(), FxHashSet::default(), 0);
        for (index, next) in all.iter().enumerate() {
            if !barred.contains(&next.twin) && merger.may_join(&all[start..index], next)? {
                merged.push(next);
            } else {
                start = index;
                alone.insert(next.twin);
            }
        }
        let before = barred.len();
        barred.extend(
            merged.iter().map(|descriptor| descriptor.twin).filter(|twin| alone.contains(twin)),
        );
        if barred.len() == before {
            return Ok(merged.iter().map(|descriptor| descriptor.value).collect());
        }
    }
}

impl<'a> Merger<'a> {
    fn new(oracle: &'a dyn Oracle, plan: &'a Plan, kept: &[Value]) -> Self {
        let (footprint, count) = (Footprint::of(plan, kept), plan.storage.len());
        let (mut born, mut dead) = (vec![0; count + 2], vec![0; count + 2]);
        for (part, spells) in footprint.parts.iter().zip(spells(plan, &footprint, kept)) {
            for spell in spells {
                born[spell.start] += part.bytes.len();
                dead[spell.end] += part.bytes.len();
            }
        }
        let advance = |live: &mut usize, position: usize| {
            *live = *live + born[position] - dead[position];
            Some(*live)
        };
        let live: Vec<_> = (0..count).scan(0, advance).collect();
        Self { oracle, plan, footprint, born, peak: live.iter().copied().max().unwrap_or(0), live }
    }

    fn may_join(&self, segment: &[Descriptor], next: &Descriptor) -> Checked<bool> {
        let ([first, ..], [.., last], plan) = (segment, segment, self.plan) else {
            return Ok(false);
        };
        let (start, end) = (first.value.index(), next.value.index());
        // A node that does no work may lie between, if it could as well come before the segment.
        let is_idle = |between: Value| {
            !plan.does_work(between)
                && segment
                    .iter()
                    .all(|earlier| plan.predecessors(between).all(|needed| needed != earlier.value))
        };
        let is_open = segment.len() < MAX_SEGMENT
            && plan[last.value].within == plan[next.value].within
            && (last.value.index() + 1..end).map(Value::at).all(is_idle)
            && self.live[start] + self.born[start + 1..=end].iter().sum::<usize>() <= self.peak;
        for earlier in segment.iter().filter(|_| is_open) {
            if self.shares_resource(earlier, next)
                || self.disturbs(earlier, next)?
                || self.disturbs(next, earlier)?
            {
                return Ok(false);
            }
        }
        Ok(is_open)
    }

    /// Whether a resource and a direction repeat, or a load and a store may reach the same row.
    fn shares_resource(&self, a: &Descriptor, b: &Descriptor) -> bool {
        let [first, second] = [a, b].map(|access| constant_row(&self.plan.graph, access.value));
        let may_share_row =
            a.buffer().is_some() && first.zip(second).is_none_or(|(first, second)| first == second);
        let directions = [a.exchange.direction, b.exchange.direction];
        a.exchange.resource == b.exchange.resource
            && match a.exchange.resource {
                // Any values may be fetched together, but a spill takes bytes that another may have
                // just left.
                Resource::Value => directions.contains(&Direction::Store),
                _ => directions[0] == directions[1] || may_share_row,
            }
    }

    /// Whether `other` needs the result of `writer`, or touches bytes that it writes.
    fn disturbs(&self, writer: &Descriptor, other: &Descriptor) -> Checked<bool> {
        let (node, meaning) =
            (&self.plan.graph[other.value], self.oracle.meaning(&self.plan.graph, other.value)?);
        let written: FxHashSet<usize> = self.footprint.parts_of(writer.value).collect();
        let read =
            node.operands.iter().enumerate().filter(|(position, _)| meaning.reads(*position));
        let mut used = read.map(|(_, &operand)| operand).chain([other.value]);
        Ok(node.operands.contains(&writer.value)
            || used.any(|value| self.footprint.parts_of(value).any(|part| written.contains(&part))))
    }
}
