//! Recording that a write follows the reads of earlier segments.
//!
//! The joined plan is in a safe order as it stands. But later passes may move nodes, and they know
//! of a read that must come before a write only from the writer's `after`. A segment has listed its
//! own readers there, and this adds those that it couldn't see.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tuck_ir::{Plan, Value, ValueMap, ValueSets, Variant};

use crate::intersection::may_overlap;

/// A node, and one of its operands.
#[derive(Clone, Copy)]
struct Read {
    reader: Value,
    operand: Value,
}

/// `stretches` holds the nodes of each segment, and `handed_over` the values that one was free to
/// overwrite although it didn't compute them.
pub(super) fn order_earlier_reads(
    plan: &mut Plan,
    stretches: &[Range<Value>],
    handed_over: &[Value],
) {
    if stretches.len() <= 1 {
        return;
    }
    let versions = versions(plan);
    let mut is_handed_over = plan.graph.table(false);
    for &value in handed_over {
        is_handed_over[versions[value]] = true;
    }

    // The reads of each such version in the segments so far.
    let mut reads = FxHashMap::<Value, Vec<Read>>::default();
    for stretch in stretches {
        let nodes = (stretch.start.index()..stretch.end.index()).map(Value::at);
        for writer in nodes.clone() {
            if let Variant::Over(position) = plan[writer].variant
                && let version = versions[plan.graph[writer].operands[position]]
                && is_handed_over[version]
                && let Some(earlier) = reads.get(&version)
            {
                order_after(plan, writer, earlier);
            }
        }
        for reader in nodes.filter(|&node| plan[node].variant != Variant::View) {
            for &operand in &plan.graph[reader].operands {
                if is_handed_over[versions[operand]] {
                    reads.entry(versions[operand]).or_default().push(Read { reader, operand });
                }
            }
        }
    }
}

/// Makes a writer follow those of these reads whose elements it overwrites.
fn order_after(plan: &mut Plan, writer: Value, reads: &[Read]) {
    for &Read { reader, operand } in reads {
        // A node follows its operands without being told.
        let is_implied = plan.graph[writer].operands.contains(&reader);
        if !is_implied && may_overlap(&plan[writer].view, &plan[operand].view) {
            plan.storage[writer].after.push(reader);
        }
    }
    let after = &mut plan.storage[writer].after;
    after.sort_unstable();
    after.dedup();
}

/// For each value, the earliest of those that hold the same data: its views, and its parts.
fn versions(plan: &Plan) -> ValueMap<Value> {
    let mut sets = ValueSets::new(&plan.graph);
    for (value, node) in plan.graph.iter() {
        match &plan[value].variant {
            Variant::View => sets.merge(value, node.operands[0]),
            Variant::Holds(held) => {
                for &position in held {
                    sets.merge(value, node.operands[position]);
                }
            }
            _ => {}
        }
    }
    sets.into_leaders()
}
