//! The indexes behind every answer, and the phrases that the answers share.

use std::cell::OnceCell;

use tuck_driver::{Compilation, Outcome};
use tuck_ir::{Graph, Operands, Value, ValueMap, listed};
use tuck_ops::Checked;
use tuck_program::{Images, Program};

use super::decisions::DecisionIndex;
use super::lookup::{NameIndex, NamedNodes};
use super::sharing::AddressIndex;

/// The most names that one sentence lists.
pub(super) const MAX_NAMED: usize = 6;

/// Answers questions about one program. It indexes the program once, so keep it to ask about many
/// tensors.
pub struct Explainer<'a> {
    pub(super) compilation: &'a Compilation<'a>,
    pub(super) program: &'a Program,
    pub(super) graph: &'a Graph,
    /// The nodes that do work, in order.
    pub(super) steps: Vec<Value>,
    /// The nodes that read each value.
    pub(super) users: ValueMap<Operands>,
    /// Whether each value is an output.
    pub(super) returned: ValueMap<bool>,
    pub(super) states: Vec<tuck_ir::State>,
    /// One for each tile.
    pub(super) addresses: Vec<AddressIndex>,
    pub(super) decisions: DecisionIndex<'a>,
    /// Whether long lists are cut short, as they are in a terminal.
    pub(super) is_abridged: bool,
    /// Made when a tensor is first asked about.
    images: OnceCell<Checked<Images>>,
    /// Made when a tensor is first asked about, since the peak needs no earlier stage.
    stages: OnceCell<Outcome<Vec<NameIndex>>>,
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
            states: graph.states(),
            addresses: AddressIndex::of_tiles(program),
            decisions: DecisionIndex::of(compilation),
            is_abridged: true,
            images: OnceCell::new(),
            stages: OnceCell::new(),
        }
    }

    /// An explainer whose lists are whole, except those of the values that share bytes.
    pub(crate) fn unabridged(compilation: &'a Compilation<'a>, program: &'a Program) -> Self {
        Self { is_abridged: false, ..Self::new(compilation, program) }
    }

    /// The addresses of what lies outside the arena.
    pub(super) fn images(&self) -> Checked<&Images> {
        let find = || Images::of(self.compilation.oracle(), &self.program.plan);
        self.images.get_or_init(find).as_ref().map_err(Clone::clone)
    }

    /// The model as it was read, and after each pass.
    pub(super) fn stages(&self) -> Outcome<&[NameIndex]> {
        let stages = self.stages.get_or_init(|| {
            let counts = 0..=self.compilation.pipeline().passes.len();
            counts.map(|count| self.compilation.after(count).map(NameIndex::new)).collect()
        });
        stages.as_deref().map_err(Vec::clone)
    }

    /// The program's nodes that answer to a name.
    pub(crate) fn find(&self, name: &str) -> Outcome<&NamedNodes> {
        let last_stage = &self.stages()?[self.compilation.pipeline().passes.len()];
        Ok(last_stage.find(name))
    }

    /// A value's name, in backticks.
    pub(super) fn name(&self, value: Value) -> String {
        format!("`{}`", self.graph[value].name)
    }

    /// Names the first few of some values, and counts the rest.
    pub(super) fn names(&self, values: &[Value]) -> String {
        let most = if self.is_abridged { MAX_NAMED } else { usize::MAX };
        self.names_out_of(&values[..most.min(values.len())], values.len())
    }

    /// Names the `first` of `count` values, and counts the rest.
    pub(super) fn names_out_of(&self, first: &[Value], count: usize) -> String {
        let named = listed(first.iter().map(|&value| self.name(value)));
        match count - first.len() {
            0 => named,
            rest => format!("{named} and {rest} more"),
        }
    }

    /// The number of a step, from 1. A node that does no work goes with the step before it.
    pub(super) fn step_number(&self, node: Value) -> usize {
        self.steps.partition_point(|&step| step <= node)
    }

    /// A node and when it runs, as in "`y` (step 3)".
    pub(super) fn name_and_step(&self, node: Value) -> String {
        let after = if self.program.plan.does_work(node) { "" } else { "after " };
        format!("{} ({after}step {})", self.name(node), self.step_number(node))
    }

    /// A node's op and operands, as in "matmul+relu of `x`, `w`".
    pub(super) fn computation(&self, value: Value) -> String {
        let node = &self.graph[value];
        if node.operands.is_empty() {
            return node.op.label();
        }
        format!("{} of {}", node.op.label(), self.names(&node.operands))
    }
}
