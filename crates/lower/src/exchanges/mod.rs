//! Describing exchanges, merging them, and giving them landing pads.
//!
//! The transfers of a **segment** are in flight together.

mod merge;
mod pads;

use rustc_hash::FxHashMap;
use tuck_config::Target;
use tuck_ir::{Diagnostic, Frame, Name, Plan, Size, Value};
use tuck_ops::{Checked, Exchange, Oracle, Resource};
use tuck_program::RemoteUse;

use crate::Lowering;
use crate::layouts::Layouts;

/// What lowering knows of one exchange.
struct Descriptor {
    value: Value,
    exchange: Exchange,
    /// The same exchange in the first call of its function, whose code it shares. Outside a call it
    /// is itself.
    twin: Value,
}

impl Descriptor {
    /// The remote buffer, if a row is transferred.
    fn buffer(&self) -> Option<usize> {
        if let Resource::Buffer(id) = self.exchange.resource { Some(id) } else { None }
    }
}

fn descriptors(oracle: &dyn Oracle, plan: &Plan) -> Checked<Vec<Descriptor>> {
    let (mut descriptors, mut counts) = (Vec::new(), FxHashMap::<&Frame, usize>::default());
    let mut twins = FxHashMap::<(&Name, usize), Value>::default();
    for value in plan.graph.values().filter(|&value| plan.does_work(value)) {
        let Some(exchange) = oracle.meaning(&plan.graph, value)?.exchange() else { continue };
        let twin = plan[value].within.last().map_or(value, |frame| {
            let count = counts.entry(frame).or_default();
            *count += 1;
            *twins.entry((&frame.function, *count)).or_insert(value)
        });
        descriptors.push(Descriptor { value, exchange, twin });
    }
    Ok(descriptors)
}

/// The plan with its exchanges merged and padded. It refuses remote buffers that are misused or too
/// large.
pub(crate) fn lower(
    oracle: &dyn Oracle,
    mut plan: Plan,
    layouts: &mut Layouts,
    asked: Lowering<'_>,
) -> Checked<Plan> {
    check_room(&plan, &RemoteUse::of(oracle, &plan)?, asked.target)?;
    let descriptors = descriptors(oracle, &plan)?;
    if asked.options.merge_exchanges && descriptors.len() > 1 {
        for value in merge::merged(oracle, &plan, &descriptors, asked.kept)? {
            plan.storage[value].is_merged = true;
        }
    }
    Ok(pads::insert(plan, &descriptors, layouts, asked.target))
}

fn check_room(plan: &Plan, used: &RemoteUse, target: &Target) -> Checked<()> {
    let Some(room) = target.remote_memory.map(|room| room.0).filter(|&room| used.bytes > room)
    else {
        return Ok(());
    };
    let buffers = used.buffers.values().map(|buffer| (buffer.bytes(), &buffer.first));
    let values =
        used.values.iter().map(|&value| (plan.graph[value].ty.bytes(), &plan.graph[value].name));
    let message = format!(
        "the program needs {} of remote memory, but the target has {}",
        Size(used.bytes),
        Size(room)
    );
    let error = Diagnostic::error("remote-memory", message)
        .help("store less, or raise the target's `remote_memory`");
    let largest = buffers.chain(values).max().into_iter();
    Err(largest.fold(error, |error, (bytes, name)| {
        error.at_value(name, format!("the largest takes {}", Size(bytes)))
    }))
}
