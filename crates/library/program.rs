//! A compiled program, and what can be asked of it.

use std::fmt;
use std::sync::Arc;

use tuck_ir::{Diagnostic, Severity};
use tuck_report::MemoryUse;

use crate::open_model::Compiled;
use crate::{Error, Node, RunnerBuilder};

/// One of a program's memories, and how much of it the program uses.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// The target's name for it. A buffer of the caller's is named as in `input.x`.
    pub name: String,
    /// The size of the program's arena in it.
    pub bytes: usize,
    /// Its own size, unless it has no limit.
    pub capacity: Option<usize>,
    /// Whether it is the caller's buffer for an input or an output.
    pub is_callers: bool,
}

/// A lowered program, proved safe. It displays as the text of a `program`.
///
/// Cloning it is cheap, since its clones and its runners all share one compilation.
#[derive(Clone)]
pub struct Program {
    pub(crate) compiled: Arc<Compiled>,
}

impl Program {
    pub(crate) fn new(compiled: Compiled) -> Self {
        Self { compiled: Arc::new(compiled) }
    }

    /// The size of the one block that holds the inputs, the outputs and everything between. Weights
    /// lie outside it. With several [memories](Self::memories), it is the sum of their arenas.
    pub fn arena_bytes(&self) -> usize {
        self.compiled.runnable.program.arena_bytes()
    }

    /// Each memory that the program has an arena in, in the target's order, and then the caller's
    /// own buffers. A target that lists no memories has one, called `arena`.
    pub fn memories(&self) -> Result<Vec<Memory>, Error> {
        let Compiled { model, request, runnable } = &*self.compiled;
        let program = &runnable.program;
        model.query(request, |compilation| {
            let uses = tuck_report::memory_uses(&compilation.pipeline().target, program);
            let memory = |MemoryUse { name, bytes, capacity, caller }| Memory {
                name,
                bytes,
                capacity,
                is_callers: caller,
            };
            Ok(uses.into_iter().map(memory).collect())
        })
    }

    /// What each run must be given. An ONNX input that has an initializer may be given too.
    pub fn inputs(&self) -> Vec<Node> {
        let graph = self.compiled.graph();
        graph.arguments().map(|(input, _)| Node::of(graph, input)).collect()
    }

    /// What lasts from one run to the next.
    pub fn states(&self) -> Vec<Node> {
        let graph = self.compiled.graph();
        graph.states().iter().map(|state| Node::of(graph, state.input)).collect()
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
        self.compiled.runnable.program.steps().map(|step| Node::of(graph, step.value)).collect()
    }

    /// The passes' warnings, as the command line shows them. It is empty if there are none.
    pub fn warnings(&self) -> String {
        let request = &self.compiled.request;
        let warnings = self.compiled.model.query(request, |compilation| {
            let notes = compilation.notes(compilation.pipeline().passes.len());
            let warnings = notes.filter(|note| note.severity == Severity::Warning);
            Ok(warnings.cloned().collect::<Vec<Diagnostic>>())
        });
        // Asking again fails only if the model's file has changed, and that is worth a warning too.
        warnings.map_or_else(|error| error, |it| self.compiled.model.errors(&it)).to_string()
    }

    /// Sizes, offsets, steps, buffers and decisions, as `--emit json` prints them.
    pub fn json(&self) -> Result<String, Error> {
        let Compiled { model, request, runnable } = &*self.compiled;
        let program = &runnable.program;
        model.query(request, |compilation| tuck_report::json(compilation, program))
    }

    /// The memory map, as `--emit html` writes it.
    pub fn html(&self) -> Result<String, Error> {
        let Compiled { model, request, runnable } = &*self.compiled;
        model.query(request, |it| tuck_report::html(request, it, &runnable.program))
    }

    /// The text to keep in a `.tuck` file, for [`Compiler::plan`](crate::Compiler::plan). It is what
    /// `--emit program` prints: the program, below some lines that say what it was compiled from.
    pub fn saved(&self) -> Result<String, Error> {
        let Compiled { model, request, runnable } = &*self.compiled;
        model.query(request, |compilation| compilation.saved_text(&runnable.program))
    }

    /// Starts to set up a [`Runner`](crate::Runner). A program can have any number, each with its
    /// own arena, and they may outlive it.
    pub fn runner(&self) -> RunnerBuilder {
        RunnerBuilder::new(self.compiled.model.clone(), Some(self.compiled.clone()))
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.compiled.runnable.program, f)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("arena_bytes", &self.arena_bytes()).finish_non_exhaustive()
    }
}
