//! Why a program is as it is: its peak, and each of its tensors.

mod history;
mod peak;
mod tensor;

use tuck_driver::Compilation;
use tuck_ir::{Diagnostic, Graph, Name, Severity, Site, Value, listed};
use tuck_program::Program;

use crate::text::table;

/// The most names that one sentence lists.
const MAX_NAMED: usize = 6;

/// An answer: a sentence, a table of `N` columns, and the decisions behind them. Names stand in backticks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation<const N: usize> {
    /// The gist.
    pub title: String,
    /// The facts.
    pub rows: Vec<[String; N]>,
    /// The decisions.
    pub sections: Vec<Section>,
    /// How the columns are aligned in text.
    sides: &'static str,
}

/// Decisions under a heading.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// What they have in common.
    pub heading: &'static str,
    /// The decisions, in the order that they were made.
    pub decisions: Vec<Diagnostic>,
}

impl Section {
    /// Nothing, if there are no decisions.
    fn of(heading: &'static str, decisions: Vec<Diagnostic>) -> Option<Self> {
        (!decisions.is_empty()).then_some(Self { heading, decisions })
    }
}

impl<const N: usize> Explanation<N> {
    /// As plain text, with each section's decisions as `show` gives them.
    pub fn text(&self, show: impl Fn(&[Diagnostic]) -> String) -> String {
        let sections =
            self.sections.iter().flat_map(|section| [format!("{}\n", section.heading), show(&section.decisions)]);
        let parts = [format!("{}\n", self.title), table(self.sides, &self.rows)].into_iter().chain(sections);
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

/// Answers questions about one program.
pub struct Explainer<'a> {
    compilation: &'a Compilation<'a>,
    program: &'a Program,
    graph: &'a Graph,
    steps: Vec<Value>,
}

impl<'a> Explainer<'a> {
    /// `program` is the one that `compilation` gives.
    pub fn new(compilation: &'a Compilation<'a>, program: &'a Program) -> Self {
        let steps = program.steps().map(|step| step.value).collect();
        Self { compilation, program, graph: &program.plan.graph, steps }
    }

    /// The passes' decisions, in the order that they were made.
    fn decisions(&self) -> impl Iterator<Item = &'a Diagnostic> + use<'a> {
        let notes = self.compilation.notes(self.compilation.pipeline().passes.len());
        notes.filter(|note| note.severity == Severity::Note)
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
pub fn is_refusal(decision: &Diagnostic) -> bool {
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
