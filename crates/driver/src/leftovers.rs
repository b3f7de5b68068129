//! Freeing the stages of an earlier version of a model, beside the work on the new one.
//!
//! Salsa drops the memos that were replaced when the next edit comes, and that edit waits for it.
//! For a large model, that is a tenth of the time to the new plan. So each large stage is also held
//! here, and once nothing else holds it, it is dropped on a thread of its own.

use std::sync::Arc;
use std::thread;

use crate::ir::Ir;

/// A stage with fewer nodes is freed in less time than it takes to start a thread.
const LEAST_NODES: usize = 2000;

/// The large stages that passes have made, until they are no longer in use.
#[derive(Default)]
pub(crate) struct Leftovers {
    held: Vec<Ir>,
}

impl Leftovers {
    pub(crate) fn hold(&mut self, stage: &Ir) {
        let is_large = stage.graph().nodes.len() >= LEAST_NODES;
        // A pass that changes nothing hands on the very same stage.
        if is_large && !self.held.iter().any(|held| address(held) == address(stage)) {
            self.held.push(stage.clone());
        }
    }

    /// Frees the stages that only this holds, and doesn't wait for that.
    pub(crate) fn free_unused(&mut self) {
        let unused: Vec<Ir> = self.held.extract_if(.., |stage| holders(stage) == 1).collect();
        if !unused.is_empty() {
            // If no thread can start, they are dropped here.
            _ = thread::Builder::new().spawn(move || drop(unused));
        }
    }
}

fn address(stage: &Ir) -> *const () {
    match stage {
        Ir::Graph(graph) => Arc::as_ptr(graph).cast(),
        Ir::Plan(plan) => Arc::as_ptr(plan).cast(),
        Ir::Program(program) => Arc::as_ptr(program).cast(),
    }
}

fn holders(stage: &Ir) -> usize {
    match stage {
        Ir::Graph(graph) => Arc::strong_count(graph),
        Ir::Plan(plan) => Arc::strong_count(plan),
        Ir::Program(program) => Arc::strong_count(program),
    }
}
