//! A compiled program, and what can be asked of it.

use std::fmt;
use std::sync::Arc;

use tuck_ir::{Diagnostic, Severity};

use crate::compiled::Compiled;
use crate::{Error, Node, RunnerBuilder};

/// A lowered program, proved safe. It displays as `--emit program` prints it.
///
/// Cloning it is cheap, since its clones and its runners all share one compilation.
#[derive(Clone)]
pub struct Program {
    compiled: Arc<Compiled>,
}

impl Program {
    pub(crate) fn new(compiled: Compiled) -> Self {
        Self { compiled: Arc::new(compiled) }
    }

    /// The size of the one block that holds the inputs, the outputs and everything between. Weights
    /// lie outside it.
    pub fn arena_bytes(&self) -> usize {
        self.compiled.program.arena_bytes()
    }

    /// What each run must be given. An ONNX input that has an initializer may be given too.
    pub fn inputs(&self) -> Vec<Node> {
        let graph = self.compiled.graph();
        graph.inputs().map(|(input, _)| Node::of(graph, input)).collect()
    }

    /// The weights. An ONNX model has their values, and a `.tuck` program's are given to its
    /// runner.
    pub fn weights(&self) -> Vec<Node> {
        let graph = self.compiled.graph();
        graph.weights().map(|(weight, _)| Node::of_weight(graph, weight)).collect()
    }

    /// What a run returns, under the names that it returns them by.
    pub fn outputs(&self) -> Vec<Node> {
        let graph = self.compiled.graph();
        graph.results().map(|output| Node::of_output(graph, output)).collect()
    }

    /// The ops that a run executes, in order.
    pub fn steps(&self) -> Vec<Node> {
        let graph = self.compiled.graph();
        self.compiled.program.steps().map(|step| Node::of(graph, step.value)).collect()
    }

    /// The passes' warnings, as the command line shows them. It is empty if there are none.
    pub fn warnings(&self) -> String {
        let request = &self.compiled.request;
        let warnings = self.compiled.query(request, |compilation| {
            let notes = compilation.notes(compilation.pipeline().passes.len());
            let warnings = notes.filter(|note| note.severity == Severity::Warning);
            Ok(warnings.cloned().collect::<Vec<Diagnostic>>())
        });
        // The request has been compiled already, so asking again can't fail.
        let warnings = warnings.unwrap_or_default();
        Error::rendered(&self.compiled.database(), &request.model, &warnings).to_string()
    }

    /// Sizes, offsets, steps, buffers and decisions, as `--emit json` prints them.
    pub fn json(&self) -> Result<String, Error> {
        let Compiled { request, program, .. } = &*self.compiled;
        self.compiled.query(request, |compilation| tuck_report::json(compilation, program))
    }

    /// Starts to set up a [`Runner`](crate::Runner). A program can have any number, each with its
    /// own arena, and they may outlive it.
    pub fn runner(&self) -> RunnerBuilder {
        RunnerBuilder::new(self.compiled.clone())
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.compiled.program, f)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("arena_bytes", &self.arena_bytes()).finish_non_exhaustive()
    }
}
