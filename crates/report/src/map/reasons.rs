//! What `explain` says of the peak and of every name, for the page to show.

use indexmap::IndexSet;
use serde::Serialize;
use tuck_driver::{Compilation, Outcome};
use tuck_ir::{Diagnostic, Graph, Name, Site, Value, Variant};
use tuck_program::Program;

use crate::explain::{Explainer, Explanation};
use crate::figures::names_of;

#[derive(Serialize)]
pub(super) struct PageReasons<'a> {
    peak: PageAnswer,
    /// The program's values in order, then the model's other names.
    tensors: Vec<PageTensor<'a>>,
    /// Each decision once, though it may concern thousands of pieces.
    decisions: Vec<PageDecision>,
}

#[derive(Serialize)]
struct PageTensor<'a> {
    name: &'a str,
    /// The tensors whose bytes are also this one's: what it is a view of, holds, or has become.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<usize>,
    #[serde(flatten)]
    answer: PageAnswer,
}

/// An [`Explanation`] that refers to its decisions by position.
#[derive(Serialize)]
struct PageAnswer {
    title: String,
    rows: Vec<Vec<String>>,
    sections: Vec<PageSection>,
}

#[derive(Serialize)]
struct PageSection {
    heading: &'static str,
    /// Positions in [`PageReasons::decisions`].
    decisions: Vec<usize>,
}

#[derive(Serialize)]
struct PageDecision {
    message: String,
    places: Vec<PageLabel>,
    help: Option<String>,
}

/// A value, or else a file, and a few words on it.
#[derive(Serialize)]
struct PageLabel {
    name: Name,
    text: String,
}

impl<'a> PageReasons<'a> {
    pub(super) fn of(compilation: &'a Compilation<'a>, program: &'a Program) -> Outcome<Self> {
        let graph = &program.plan.graph;
        let names = all_names(graph, compilation.model()?.ir.graph());
        let explainer = Explainer::new(compilation, program);
        let mut decisions = IndexSet::new();
        let peak = PageAnswer::new(explainer.peak(), &mut decisions);

        let mut tensors = Vec::new();
        for (index, name) in names.into_iter().enumerate() {
            let nodes = explainer.find(name)?;
            let is_in_program = index < graph.nodes.len();
            let aliases = if is_in_program {
                aliased_operands(program, Value::at(index))
            } else {
                Vec::from_iter(nodes.value)
            };
            tensors.push(PageTensor {
                name,
                parts: aliases.iter().chain(&nodes.pieces).map(|part| part.index()).collect(),
                answer: PageAnswer::new(explainer.tensor(name)?, &mut decisions),
            });
        }

        let decisions = decisions.into_iter().map(PageDecision::new).collect();
        Ok(Self { peak, tensors, decisions })
    }
}

/// Every name that a user may search for. The program's values come first, so that a value's
/// position here is its index.
fn all_names<'a>(program: &'a Graph, source: &'a Graph) -> IndexSet<&'a Name> {
    let mut names: IndexSet<&Name> = program.nodes.iter().map(|node| &node.name).collect();
    names.extend(program.outputs.iter().map(|output| &output.name));
    names.extend(source.nodes.iter().chain(&program.nodes).flat_map(names_of));
    names
}

/// The operands that a value takes its bytes from, with no write.
fn aliased_operands(program: &Program, value: Value) -> Vec<Value> {
    let operands = &program.plan.graph[value].operands;
    match &program.plan[value].variant {
        Variant::View => vec![operands[0]],
        Variant::Holds(held) => held.iter().map(|&position| operands[position]).collect(),
        Variant::Fresh
        | Variant::Over(_)
        | Variant::Overlaps { .. }
        | Variant::Lazy
        | Variant::Unset => Vec::new(),
    }
}

impl PageAnswer {
    /// Adds the explanation's decisions to those that are `known`.
    fn new<const N: usize>(explanation: Explanation<N>, known: &mut IndexSet<Diagnostic>) -> Self {
        let mut sections = Vec::new();
        for section in explanation.sections {
            let mut decisions = Vec::new();
            for decision in section.decisions {
                let (position, _) = known.insert_full(decision);
                decisions.push(position);
            }
            sections.push(PageSection { heading: section.heading, decisions });
        }
        let rows = explanation.rows.into_iter().map(Vec::from).collect();
        Self { title: explanation.title, rows, sections }
    }
}

impl PageDecision {
    fn new(decision: Diagnostic) -> Self {
        let mut places = Vec::new();
        for label in decision.labels {
            let name = match label.site {
                Site::Value(name) => name,
                Site::Text { file, .. } | Site::Yaml { file, .. } => file,
            };
            places.push(PageLabel { name, text: label.text });
        }
        Self { message: decision.message, places, help: decision.help }
    }
}
