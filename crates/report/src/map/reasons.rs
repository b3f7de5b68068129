//! What `explain` says of the peak and of every name, for the page to show.

use indexmap::IndexSet;
use serde::Serialize;
use tuck_driver::{Compilation, Outcome};
use tuck_ir::{Diagnostic, Name, Site, Value, Variant};
use tuck_program::Program;

use crate::{Explainer, Explanation, Section};

#[derive(Serialize)]
pub(super) struct Reasons<'a> {
    peak: Answer,
    /// The program's values in order, then the model's other names.
    tensors: Vec<Tensor<'a>>,
    /// Each decision once, though it may concern thousands of pieces.
    decisions: Vec<Decision>,
}

#[derive(Serialize)]
struct Tensor<'a> {
    name: &'a str,
    /// The tensors whose bytes are also this one's: what it is a view of, holds, or has become.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<usize>,
    #[serde(flatten)]
    answer: Answer,
}

#[derive(Serialize)]
struct Answer {
    title: String,
    rows: Vec<Vec<String>>,
    /// Each heading, with the positions of its decisions.
    sections: Vec<(&'static str, Vec<usize>)>,
}

#[derive(Serialize)]
struct Decision {
    message: String,
    places: Vec<Place>,
    help: Option<String>,
}

/// A value, or else a file, and a few words on it.
#[derive(Serialize)]
struct Place {
    name: Name,
    text: String,
}

pub(super) fn of<'a>(
    compilation: &'a Compilation<'a>,
    program: &'a Program,
) -> Outcome<Reasons<'a>> {
    let (graph, source) = (&program.plan.graph, compilation.model()?.ir.graph());
    let own = graph
        .nodes
        .iter()
        .map(|node| &node.name)
        .chain(graph.outputs.iter().map(|output| &output.name));
    let former = source.nodes.iter().chain(&graph.nodes).flat_map(crate::explain::names_of);
    let names: IndexSet<&Name> = own.chain(former).collect();

    let (explainer, mut decisions) = (Explainer::new(compilation, program), IndexSet::new());
    let peak = answer(explainer.peak(), &mut decisions);
    let tensor = |(index, name): (usize, &'a Name)| {
        let found = explainer.find(name)?;
        let shared = match index < graph.nodes.len() {
            true => shared_with(program, Value::at(index)),
            false => Vec::from_iter(found.value),
        };
        let parts = shared.iter().chain(&found.pieces).map(|part| part.index()).collect();
        Ok(Tensor { name, parts, answer: answer(explainer.tensor(name)?, &mut decisions) })
    };
    let tensors = names.into_iter().enumerate().map(tensor).collect::<Outcome<_>>()?;
    Ok(Reasons { peak, tensors, decisions: decisions.into_iter().map(decision).collect() })
}

/// The operands that a value takes its bytes from, with no write.
fn shared_with(program: &Program, value: Value) -> Vec<Value> {
    let operands = &program.plan.graph[value].operands;
    match &program.plan[value].variant {
        Variant::View => vec![operands[0]],
        Variant::Holds(held) => held.iter().map(|&position| operands[position]).collect(),
        Variant::Fresh | Variant::Over(_) | Variant::Lazy | Variant::Unset => Vec::new(),
    }
}

fn answer<const N: usize>(explanation: Explanation<N>, known: &mut IndexSet<Diagnostic>) -> Answer {
    let section = |Section { heading, decisions }| {
        (heading, decisions.into_iter().map(|decision| known.insert_full(decision).0).collect())
    };
    Answer {
        title: explanation.title,
        rows: explanation.rows.into_iter().map(Vec::from).collect(),
        sections: explanation.sections.into_iter().map(section).collect(),
    }
}

fn decision(Diagnostic { message, labels, help, .. }: Diagnostic) -> Decision {
    let places = labels.into_iter().map(|label| {
        let (Site::Value(name) | Site::Text { file: name, .. } | Site::Yaml { file: name, .. }) =
            label.site;
        Place { name, text: label.text }
    });
    Decision { message, places: places.collect(), help }
}
