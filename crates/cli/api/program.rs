//! A compiled program, and what can be asked of it.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tuck_driver::{Compilation, Database, Outcome, Request};
use tuck_ir::{Severity, Value};

use super::sources::Sources;
use super::{Error, Node, RunnerBuilder};
use crate::replicas::ReplicaAxis;

/// A lowered program, proved safe. It displays as `--emit program` prints it.
pub struct Program {
    db: Mutex<Database>,
    pub(super) request: Request,
    pub(super) lowered: Arc<tuck_program::Program>,
    pub(super) axis: ReplicaAxis,
    pub(super) sources: Sources,
}

fn ask<T>(
    db: &Database,
    request: &Request,
    question: impl FnOnce(&Compilation<'_>) -> Outcome<T>,
) -> Result<T, Error> {
    let answer =
        db.compile(request).map_err(Vec::from).and_then(|compilation| question(&compilation));
    answer.map_err(|diagnostics| Error::rendered(db, &request.model, &diagnostics))
}

impl Program {
    pub(super) fn new(db: Database, request: Request, sources: Sources) -> Result<Self, Error> {
        let (lowered, axis) = ask(&db, &request, |compilation| {
            let lowered = compilation.program();
            // A file that changed is the cause of whatever else went wrong.
            sources.check()?;
            Ok((lowered?, ReplicaAxis::of(&db, &request)?))
        })?;
        Ok(Self { db: Mutex::new(db), request, lowered, axis, sources })
    }

    /// Asks the finished compilation something, and renders a refusal against its files.
    pub(super) fn ask<T>(
        &self,
        question: impl FnOnce(&Compilation<'_>) -> Outcome<T>,
    ) -> Result<T, Error> {
        self.ask_of(&self.request, question)
    }

    /// The same, of another compilation of the same files.
    pub(super) fn ask_of<T>(
        &self,
        request: &Request,
        question: impl FnOnce(&Compilation<'_>) -> Outcome<T>,
    ) -> Result<T, Error> {
        ask(&self.database(), request, question)
    }

    pub(super) fn database(&self) -> MutexGuard<'_, Database> {
        self.db.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn node(&self, value: Value) -> Node {
        Node::of(&self.lowered.plan.graph, value)
    }

    /// The size of the one block that holds the inputs, the outputs and everything between. Weights
    /// lie outside it.
    pub fn arena_bytes(&self) -> usize {
        self.lowered.arena_bytes()
    }

    /// What each run must be given. An ONNX input that has an initializer may be given too.
    pub fn inputs(&self) -> Vec<Node> {
        self.lowered.plan.graph.inputs().map(|(value, _)| self.node(value)).collect()
    }

    /// The weights. An ONNX model has their values, and a `.tuck` program's are given to its
    /// runner.
    pub fn weights(&self) -> Vec<Node> {
        self.lowered.plan.graph.weights().map(|(value, _)| self.node(value).whole()).collect()
    }

    /// What a run returns, under the names that it returns them by.
    pub fn outputs(&self) -> Vec<Node> {
        self.lowered
            .plan
            .graph
            .results()
            .map(|output| self.node(output.value).renamed(&output.name))
            .collect()
    }

    /// The ops that a run executes, in order.
    pub fn steps(&self) -> Vec<Node> {
        self.lowered.steps().map(|step| self.node(step.value)).collect()
    }

    /// The passes' warnings, as the command line shows them. It is empty if there are none.
    pub fn warnings(&self) -> String {
        let shown = self.ask(|compilation| {
            let notes = compilation.notes(compilation.pipeline().passes.len());
            Err::<(), _>(notes.filter(|note| note.severity == Severity::Warning).cloned().collect())
        });
        shown.err().map(|warnings| warnings.to_string()).unwrap_or_default()
    }

    /// Sizes, offsets, steps, buffers and decisions, as `--emit json` prints them.
    pub fn json(&self) -> Result<String, Error> {
        self.ask(|compilation| tuck_report::json(compilation, &self.lowered))
    }

    /// Starts to set up a [`Runner`](super::Runner). A program can have any number, each with its
    /// own arena.
    pub fn runner(&self) -> RunnerBuilder<'_> {
        RunnerBuilder::new(self)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.lowered, f)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("arena_bytes", &self.arena_bytes()).finish_non_exhaustive()
    }
}
