//! The checker: a proof that a Program computes its graph, sharing no code with the planner.
//!
//! The argument is an induction over the nodes. Say that a value is **intact** in some of its bytes
//! when no step has written them since the value was made. If every step finds the bytes that it
//! reads intact, and reads nothing after its own writes have covered it, then it computes what the
//! graph says. A view is its operand's bytes, so the checker derives its place again and reads
//! through it. At the end the outputs must be intact. `nodes` is that induction, and `memory` its
//! record of what has been written.
//!
//! Other modules each prove one more thing:
//!
//! - `pieces`, that split values are computed from the right regions.
//! - `overlaps`, that a result which overlaps its operand stays behind what is still to be read.
//! - `bounds`, that the proof at the bound covers every smaller size.
//! - `shards`, that shards which meet were cut alike.
//! - `offload` and `exchanges`, that remote memory is reached only by transfers that don't race.
//! - [`receipts`](crate::receipts), that an input by rows is asked for each row once, in order.
//! - `updates`, that weights are written safely.
//! - `frames` and `code`, that the calls of a function are the same code, and that it is resident.
//! - `memories`, that each value lies in a memory where its steps can reach it.
//! - `formats`, that target kernels have their strides, their padding and their scratch.
//! - `ports`, that the caller can fill the inputs.
//! - `state`, that each state survives until the next run.
//!
//! [`check`] runs all of those. Four more proofs apply only to some programs, so the driver asks
//! for each: [`check_feedback`], [`check_weights_are_remote`], [`check_lifetimes`] and
//! [`check_capacities`].
//!
//! `layouts` shows first that each element has one slot on one tile. The checker then works on the
//! tiles' addresses, and trusts no lifetime, constraint or variant that the planner recorded. Its
//! cost grows with the steps and the shares, not the bytes.
//!
//! It takes from an op what the op is: its types, its attributes and its kernel's steps. What the
//! planner asks about storage it works out again, in `in_place`, `views`, `holding` and
//! `regions`, so that one wrong answer can't be both planned and proved. `claims` checks declared
//! variants against bodies, and `bodies` does so for a target kernel's.

mod bodies;
mod bounds;
mod bytes;
mod claims;
mod code;
mod exchanges;
mod fault;
mod formats;
mod frames;
mod holding;
mod in_place;
mod layouts;
mod lifetimes;
mod memories;
mod memory;
mod nodes;
mod offload;
mod overlaps;
mod pieces;
mod ports;
mod regions;
mod shards;
mod state;
mod strided;
mod updates;
mod views;

use std::sync::Arc;

use tuck_ir::{Graph, StorageKind, Value, ValueMap};
use tuck_ops::{Checked, Meaning, Oracle};

use self::fault::require;
pub use self::lifetimes::check_lifetimes;
pub use self::memories::check_capacities;
use self::nodes::NodeChecker;
pub use self::offload::check_weights_are_remote;
pub use self::ports::check_feedback;
pub use self::regions::computes_region;
use crate::Program;

/// What each node of the program means.
type Meanings = ValueMap<Arc<Meaning>>;

/// Proves a program safe, or gives its first fault. `kept` holds the inputs that must survive a
/// run.
pub fn check(oracle: &dyn Oracle, program: &Program, kept: &[Value]) -> Checked<()> {
    layouts::check(program)?;
    shards::check(oracle, program)?;
    let meanings = oracle.meanings(&program.plan.graph)?;
    claims::check_target_kernels(oracle, &program.plan, &meanings)?;
    check_run(program, &meanings, kept)?;
    overlaps::check(oracle, program, &meanings)?;
    ports::check_inputs_are_apart(program)?;
    state::check(program)?;
    memories::check(program, &meanings)?;
    exchanges::check(oracle, program, &meanings)?;
    if program.plan.graph.inputs().any(|(input, _)| program.plan.is_received(input))
        || meanings.iter().any(|meaning| meaning.receives())
    {
        crate::receipts(oracle, &program.plan)?;
    }
    updates::check(oracle, &program.plan)?;
    frames::check(&program.plan)?;
    code::check(oracle, program)?;
    pieces::check(&program.plan.graph, &meanings)
}

/// The values that a run must leave in the arena: its results, and the next value of each state.
fn left_in_arena(graph: &Graph) -> Vec<Value> {
    let results = graph.results().map(|output| output.value);
    results.chain(graph.states().into_iter().map(|state| state.next)).collect()
}

/// Checks each node in turn, and then that what must outlast the run is intact.
fn check_run(program: &Program, meanings: &Meanings, kept: &[Value]) -> Checked<()> {
    let plan = &program.plan;
    let mut survivors = left_in_arena(&plan.graph);
    survivors.extend(kept.iter().filter(|&&input| !plan.is_received(input)));

    let mut checker = NodeChecker::new(program, &survivors);
    for (value, meaning) in meanings.iter_enumerated() {
        checker.check_node(value, meaning)?;
        checker.release_after(value);
    }

    for value in survivors {
        require(
            plan.kind(value) == StorageKind::Arena && plan[value].view.is_dense(),
            &plan.graph[value].name,
            "is an output, but doesn't lie row-major in the arena",
        )?;
        checker.read_intact(value, None)?;
    }
    Ok(())
}
