//! Why a program is as it is: its peak, and each of its tensors.

mod decisions;
mod history;
mod intervals;
mod lookup;
mod peak;
mod sharing;
mod tensor;

use std::cell::OnceCell;

use decisions::Decisions;
pub use decisions::is_refusal;
pub(crate) use lookup::names_of;
use lookup::{Found, Lookup};
use sharing::Sharing;
use tuck_driver::{Compilation, Outcome};
use tuck_ir::{Diagnostic, Graph, Operands, Value, listed};
use tuck_program::Program;

use crate::text::table;

/// The most names that one sentence lists.
const MAX_NAMED: usize = 6;

/// An answer: a sentence, a table of `N` columns, and the decisions behind them. Names stand in
/// backticks.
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
    /// As text, with each section's decisions as `show` gives them, and all else as `plain` does.
    pub fn text(
        &self,
        plain: impl Fn(&str) -> String,
        show: impl Fn(&[Diagnostic]) -> String,
    ) -> String {
        let sections = self
            .sections
            .iter()
            .flat_map(|section| [plain(&section.heading) + "\n", show(&section.decisions)]);
        let rows: Vec<_> =
            self.rows.iter().map(|row| row.each_ref().map(|cell| plain(cell))).collect();
        let parts =
            [plain(&self.title) + "\n", table(self.sides, &rows)].into_iter().chain(sections);
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

/// Answers questions about one program. It indexes the program once, so keep it to ask about many
/// tensors.
pub struct Explainer<'a> {
    compilation: &'a Compilation<'a>,
    program: &'a Program,
    graph: &'a Graph,
    steps: Vec<Value>,
    users: Vec<Operands>,
    returned: Vec<bool>,
    sharing: Vec<Sharing>,
    decisions: Decisions<'a>,
    stages: OnceCell<Outcome<Vec<Lookup>>>,
}

impl<'a> Explainer<'a> {
    /// `program` is the one that `compilation` gives.
    pub fn new(compilation: &'a Compilation<'a>, program: &'a Program) -> Self {
        let graph = &program.plan.graph;
        Self {
            compilation,
            program,
            graph,
            steps: program.steps().map(|step| step.value).collect(),
            users: graph.users(),
            returned: graph.returned(),
            sharing: Sharing::of_tiles(program),
            decisions: Decisions::of(compilation),
            stages: OnceCell::new(),
        }
    }

    /// The model as it was read, and after each pass.
    fn stages(&self) -> Outcome<&[Lookup]> {
        let counts = 0..=self.compilation.pipeline().passes.len();
        let index = || counts.map(|count| self.compilation.after(count).map(Lookup::new)).collect();
        self.stages.get_or_init(index).as_deref().map_err(Vec::clone)
    }

    /// The program's nodes that answer to a name.
    pub(crate) fn find(&self, name: &str) -> Outcome<&Found> {
        Ok(self.stages()?[self.compilation.pipeline().passes.len()].find(name))
    }

    fn name(&self, value: Value) -> String {
        format!("`{}`", self.graph[value].name)
    }

    fn names(&self, values: &[Value]) -> String {
        self.some_names(values, values.len())
    }

    /// Names the first few of `count` values.
    fn some_names(&self, first: &[Value], count: usize) -> String {
        let named = listed(first.iter().take(MAX_NAMED).map(|&value| self.name(value)));
        if count > MAX_NAMED { format!("{named} and {} more", count - MAX_NAMED) } else { named }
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
