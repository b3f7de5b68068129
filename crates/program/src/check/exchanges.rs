//! The proof for exchanges: every access fits its remote buffer, and the transfers of a segment,
//! which are in flight together, give what they would give one after another.

use tuck_ir::{Graph, StorageKind, Value, Variant};
use tuck_ops::{Checked, Direction, Exchange, Oracle, Resource, constant_row, remote_buffers};

use super::Meanings;
use super::bytes::ByteSet;
use super::fault::fault;
use super::in_place::reads;
use crate::Program;

/// A transfer that has been issued.
struct InFlight {
    step: Value,
    exchange: Exchange,
}

pub(super) fn check(oracle: &dyn Oracle, program: &Program, meanings: &Meanings) -> Checked<()> {
    let plan = &program.plan;
    // This refuses an access that doesn't fit its buffer.
    remote_buffers(oracle, &plan.graph)?;

    let mut segment: Vec<InFlight> = Vec::new();
    for (step, node) in plan.graph.iter() {
        let mut exchange = None;
        if plan.does_work(step) {
            exchange = meanings[step].exchange();
        } else if !plan[step].is_merged {
            continue;
        }

        // A step that is not merged waits for all that is in flight.
        if !plan[step].is_merged {
            segment.clear();
            segment.extend(exchange.map(|exchange| InFlight { step, exchange }));
            continue;
        }

        let follows_exchange =
            segment.last().is_some_and(|last| plan[last.step].within == plan[step].within);
        let (Some(exchange), true) = (exchange, follows_exchange) else {
            let what = "is merged, but it and the step before it aren't exchanges of one graph";
            return Err(fault(&node.name, what));
        };
        let transfer = InFlight { step, exchange };
        for earlier in &segment {
            check_independent(oracle, program, &transfer, earlier)?;
        }
        segment.push(transfer);
    }
    Ok(())
}

/// Refuses two transfers whose order would matter.
fn check_independent(
    oracle: &dyn Oracle,
    program: &Program,
    later: &InFlight,
    earlier: &InFlight,
) -> Checked<()> {
    let graph = &program.plan.graph;
    let race = if disturbs(oracle, program, later.step, earlier.step)?
        || disturbs(oracle, program, earlier.step, later.step)?
    {
        "one writes bytes that the other uses"
    } else if may_race_on_row(graph, later, earlier) {
        "one may store the row that the other uses"
    } else {
        return Ok(());
    };

    let other = &graph[earlier.step].name;
    let what = format!("is in flight with `{other}`, but {race}");
    Err(fault(&graph[later.step].name, what).at_value(other, "merged with this"))
}

fn may_race_on_row(graph: &Graph, a: &InFlight, b: &InFlight) -> bool {
    let share_buffer = matches!(a.exchange.resource, Resource::Buffer(_))
        && a.exchange.resource == b.exchange.resource;
    let one_stores = [a.exchange.direction, b.exchange.direction].contains(&Direction::Store);
    // A row that is chosen at run time may be any.
    let may_share_row = || match (constant_row(graph, a.step), constant_row(graph, b.step)) {
        (Some(row_of_a), Some(row_of_b)) => row_of_a == row_of_b,
        _ => true,
    };
    share_buffer && one_stores && may_share_row()
}

/// Whether the result of `writer` meets what `other` reads or writes.
fn disturbs(oracle: &dyn Oracle, program: &Program, writer: Value, other: Value) -> Checked<bool> {
    let graph = &program.plan.graph;
    let meaning = oracle.meaning(graph, other)?;
    for (position, &operand) in graph[other].operands.iter().enumerate() {
        if reads(&meaning, position) && overlap(program, writer, operand)? {
            return Ok(true);
        }
    }
    overlap(program, writer, other)
}

fn overlap(program: &Program, a: Value, b: Value) -> Checked<bool> {
    let plan = &program.plan;
    let has_address = |value: Value| {
        plan.kind(value) == StorageKind::Arena && plan[value].variant != Variant::Unset
    };
    if has_address(a) && has_address(b) {
        Ok(ByteSet::of_value(program, a)?.meets(&ByteSet::of_value(program, b)?))
    } else {
        // Outside the arena, two buffers never share bytes.
        Ok(plan[a].buffer == plan[b].buffer)
    }
}
