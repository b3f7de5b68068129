//! Replicated tensor sharding: each replica holds a shard of every large weight, and gathers the
//! whole for each use.
//!
//! A weight's update is computed on shards too, so an optimiser's state is never gathered at all:
//!
//! ```text
//! y = matmul(x, w)                 y = matmul(x, all_gather(w))
//! g = all_reduce(local)     ─►     g = reduce_scatter(local)
//! w.next = sub(w, g)               w.next = sub(w, g)
//! ```
//!
//! [`choose`] decides what becomes of each value, and [`edit`] carries that out.

mod choose;
mod edit;

use tuck_config::options;
use tuck_ir::{Diagnostic, Graph};
use tuck_ops::{Checked, Grouping, Oracle};

/// What `shard` makes of a graph.
pub struct Sharded {
    /// The graph with its large weights sharded.
    pub graph: Graph,
    /// The decisions that were made.
    pub notes: Vec<Diagnostic>,
}

/// Shards the large weights of a graph over groups of replicas.
pub fn shard(oracle: &dyn Oracle, graph: &Graph, options: &options::Shard) -> Checked<Sharded> {
    let grouping = grouping(options, oracle.library().replicas())?;
    if grouping.size == 1 {
        let note = Diagnostic::note("sharding", "a group has one replica, so nothing is sharded");
        return Ok(Sharded { graph: graph.clone(), notes: vec![note] });
    }
    let plan = tuck_plan::plain(oracle, graph)?;
    let choice = choose::choose(oracle, &plan, grouping, options.least.bytes())?;
    let graph = edit::apply(oracle, &plan, grouping, &choice.treatments)?;
    Ok(Sharded { graph, notes: choice.notes })
}

/// The groups that the options ask for. Unless they give a size, groups are as large as can be.
fn grouping(options: &options::Shard, replicas: usize) -> Checked<Grouping> {
    let stride = options.stride;
    let largest = (replicas / stride.max(1)).max(1);
    let grouping = Grouping { stride, size: options.size.unwrap_or(largest) };
    grouping.check(replicas).map_err(|error| {
        let message = format!("weights can't be sharded: {}", error.message);
        Diagnostic { message, ..error }
    })?;
    Ok(grouping)
}
