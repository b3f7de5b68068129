//! What `explain` says of the peak and of every name, for the page to show.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde::Serialize;
use tuck_config::Engine;
use tuck_driver::{Compilation, Outcome};
use tuck_ir::{Diagnostic, Graph, Name, OpKind, Site, Value, Variant};
use tuck_program::Program;

use crate::explain::{Explainer, Explanation, tile_ranges};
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
    /// From this the page works out which tensors share bytes with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<PagePlace>,
    #[serde(flatten)]
    answer: PageAnswer,
}

/// Where a value lies, in the first memory that has any of it.
#[derive(Serialize)]
struct PagePlace {
    memory: usize,
    /// The tensor that owns its buffer.
    buffer: usize,
    bytes: Range<usize>,
}

/// An [`Explanation`] that refers to its decisions by position.
#[derive(Serialize)]
struct PageAnswer {
    title: String,
    /// The decisions of `fit` that bear on it, which the page shows before all else.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    splits: Vec<usize>,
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
        let explainer = Explainer::unabridged(compilation, program);
        let mut decisions = KnownDecisions::starting_with_splits(compilation);
        // Every split was made for the sake of the peak, even if it is no longer there.
        let splits = (0..decisions.split_count).collect();
        let peak = PageAnswer { splits, ..PageAnswer::new(explainer.peak(), &mut decisions) };

        let mut tensors = Vec::new();
        for (index, name) in names.into_iter().enumerate() {
            let nodes = explainer.find(name)?;
            let is_in_program = index < graph.nodes.len();
            let aliases = if is_in_program {
                aliased_operands(program, Value::at(index))
            } else {
                Vec::from_iter(nodes.value)
            };
            let mut answer = PageAnswer::new(explainer.tensor(name)?, &mut decisions);
            if is_in_program && let OpKind::Piece(piece) = graph[Value::at(index)].op.kind() {
                answer.splits = decisions.splits_of(&piece.whole.name);
            }
            tensors.push(PageTensor {
                name,
                place: is_in_program.then(|| PagePlace::of(program, Value::at(index))).flatten(),
                parts: aliases.iter().chain(&nodes.pieces).map(|part| part.index()).collect(),
                answer,
            });
        }

        let decisions = decisions.all.into_iter().map(PageDecision::new).collect();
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

impl PagePlace {
    fn of(program: &Program, value: Value) -> Option<Self> {
        let range = tile_ranges(program, value).into_iter().next()?;
        Some(Self {
            memory: range.tile,
            buffer: program.plan[value].buffer.index(),
            bytes: range.bytes,
        })
    }
}

/// The decisions that the page has so far, each once.
struct KnownDecisions {
    all: IndexSet<Diagnostic>,
    /// How many of the first are those of `fit`.
    split_count: usize,
    /// The positions of those, under the name of each value that they point at.
    splits_by_name: FxHashMap<Name, Vec<usize>>,
}

impl KnownDecisions {
    fn starting_with_splits(compilation: &Compilation<'_>) -> Self {
        let mut all = IndexSet::new();
        for (position, listed) in compilation.pipeline().passes.iter().enumerate() {
            if matches!(listed.pass.engine, Engine::Fit { .. }) {
                let earlier = compilation.notes(position).count();
                let notes = compilation.notes(position + 1).skip(earlier);
                all.extend(notes.filter(|note| note.subject().is_some()).cloned());
            }
        }

        let mut splits_by_name = FxHashMap::<Name, Vec<usize>>::default();
        for (position, decision) in all.iter().enumerate() {
            for label in &decision.labels {
                if let Site::Value(name) = &label.site {
                    splits_by_name.entry(name.clone()).or_default().push(position);
                }
            }
        }
        Self { split_count: all.len(), all, splits_by_name }
    }

    fn splits_of(&self, name: &Name) -> Vec<usize> {
        self.splits_by_name.get(name).cloned().unwrap_or_default()
    }
}

impl PageAnswer {
    /// Adds the explanation's decisions to those that are `known`.
    fn new<const N: usize>(explanation: Explanation<N>, known: &mut KnownDecisions) -> Self {
        let mut splits = Vec::new();
        let mut sections = Vec::new();
        for section in explanation.sections {
            let was_empty = section.decisions.is_empty();
            let mut decisions = Vec::new();
            for decision in section.decisions {
                let (position, _) = known.all.insert_full(decision);
                let list = if position < known.split_count { &mut splits } else { &mut decisions };
                list.push(position);
            }
            // A heading with no decisions says that there are none, which would then be untrue.
            if was_empty || !decisions.is_empty() {
                sections.push(PageSection { heading: section.heading, decisions });
            }
        }
        let rows = explanation.rows.into_iter().map(Vec::from).collect();
        Self { title: explanation.title, splits, rows, sections }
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
