//! Lowering exchanges, which are the transfers to and from the host and remote memory.
//!
//! Exchanges that follow one another can be issued together, so that their latencies overlap. Such
//! a run is a **segment**. `merge` chooses the segments, and `pads` adds the copies that give all
//! the accesses to one remote buffer the same layout.

mod merge;
mod pads;
mod step;

use std::sync::Arc;

use tuck_config::Target;
use tuck_config::options::{self, Bytes};
use tuck_ir::{Diagnostic, Plan, Size, Value};
use tuck_ops::{Checked, Oracle, remote_buffers};
use tuck_program::RemoteUse;

use crate::layouts::Layouts;
use crate::revision::Revision;

/// The plan with its exchanges merged and padded. The `layouts` become those of the new plan.
///
/// It refuses remote buffers that are misused or too large.
pub(crate) fn lower(
    oracle: &dyn Oracle,
    mut plan: Arc<Plan>,
    layouts: &mut Layouts,
    options: &options::Lower,
    target: &Target,
    kept: &[Value],
) -> Checked<Revision> {
    // This refuses an access that doesn't fit its buffer.
    remote_buffers(oracle, &plan.graph)?;
    if let Some(Bytes(room)) = target.remote_memory {
        check_room(&plan, &RemoteUse::of(oracle, &plan)?, room)?;
    }

    let steps = step::exchange_steps(oracle, &plan)?;
    if options.merge_exchanges && steps.len() > 1 {
        for value in merge::merged_steps(oracle, &plan, &steps, kept)? {
            Arc::make_mut(&mut plan).storage[value].is_merged = true;
        }
    }

    // On one tile, all tensors are laid out alike.
    if target.tile_count() == 1 {
        return Ok(Revision::unmoved(plan));
    }
    Ok(pads::insert(Arc::unwrap_or_clone(plan), &steps, layouts).into())
}

/// Refuses a plan that needs more remote memory than the target has.
fn check_room(plan: &Plan, used: &RemoteUse, room: usize) -> Checked<()> {
    if used.bytes <= room {
        return Ok(());
    }

    let message = format!(
        "the program needs {} of remote memory, but the target has {}",
        Size(used.bytes),
        Size(room)
    );
    let mut error = Diagnostic::error("remote-memory", message)
        .help("store less, or raise the target's `remote_memory`");

    let buffers = used.buffers.values().map(|buffer| (buffer.bytes(), &buffer.first));
    let spilled = used.values.iter().map(|&value| &plan.graph[value]);
    let spilled = spilled.map(|node| (node.ty.bytes(), &node.name));
    if let Some((bytes, name)) = buffers.chain(spilled).max() {
        error = error.at_value(name, format!("the largest takes {}", Size(bytes)));
    }
    Err(error)
}
