//! Why a program is as it is: its peak, and each of its tensors.

mod history;
mod peak;
mod tensor;

use tuck_driver::Compilation;
use tuck_ir::{Diagnostic, Graph, Name, Severity, Site, Value, listed};
use tuck_program::Program;

use crate::render::Renderer;

/// The most names that one sentence lists.
const MAX_NAMED: usize = 6;

/// Answers questions about one program.
pub(crate) struct Explainer<'a> {
    compilation: &'a Compilation<'a>,
    program: &'a Program,
    graph: &'a Graph,
    steps: Vec<Value>,
    renderer: Renderer<'a>,
}

impl<'a> Explainer<'a> {
    pub(crate) fn new(compilation: &'a Compilation<'a>, program: &'a Program, renderer: Renderer<'a>) -> Self {
        let steps = program.steps().map(|step| step.value).collect();
        Self { compilation, program, graph: &program.plan.graph, steps, renderer }
    }

    /// The passes' decisions, in the order that they were made.
    fn decisions(&self) -> impl Iterator<Item = &'a Diagnostic> + use<'a> {
        let notes = self.compilation.notes(self.compilation.pipeline().passes.len());
        notes.filter(|note| note.severity == Severity::Note)
    }

    /// Decisions under a heading, or nothing if there are none.
    fn section(&self, heading: &str, decisions: &[Diagnostic]) -> String {
        if decisions.is_empty() { String::new() } else { format!("\n{heading}\n\n{}", self.renderer.all(decisions)) }
    }

    fn name(&self, value: Value) -> String {
        format!("`{}`", self.graph[value].name)
    }

    fn names(&self, values: &[Value]) -> String {
        let named = listed(values.iter().take(MAX_NAMED).map(|&value| self.name(value)));
        if values.len() > MAX_NAMED { format!("{named} and {} more", values.len() - MAX_NAMED) } else { named }
    }

    /// The number of a step, from 1. A node that does no work goes with the step before it.
    fn number(&self, node: Value) -> usize {
        self.steps.partition_point(|&step| step <= node)
    }

    /// A node and when it runs, as in "`y` (step 3)".
    fn step(&self, node: Value) -> String {
        let after = if self.program.plan.does_work(node) { "" } else { "after " };
        format!("{} ({after}step {})", self.name(node), self.number(node))
    }

    /// A node's op and operands, as in "matmul+relu of `x`, `w`".
    fn computation(&self, value: Value) -> String {
        let node = &self.graph[value];
        match node.operands.is_empty() {
            true => node.op.label(),
            false => format!("{} of {}", node.op.label(), self.names(&node.operands)),
        }
    }
}

/// Whether a decision is the refusal of a variant.
fn is_refusal(decision: &Diagnostic) -> bool {
    ["not-in-place", "copied-in", "not-a-view"].contains(&decision.code)
}

/// The values that a decision was made for. A refusal also points at others, which are only its reasons.
fn subjects(decision: &Diagnostic) -> impl Iterator<Item = &Name> {
    let labels = decision.labels.iter().take(if is_refusal(decision) { 1 } else { usize::MAX });
    labels.filter_map(|label| if let Site::Value(name) = &label.site { Some(name) } else { None })
}

/// Whether a decision's message speaks of this name.
fn mentions(decision: &Diagnostic, name: &str) -> bool {
    decision.message.contains(&format!("`{name}`"))
}
