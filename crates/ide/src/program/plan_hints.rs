//! The hints that say how each value is stored: in place, as a view, in pieces or not at all.

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::syntax::{Form, Line, quoted};
use tuck_ir::{Diagnostic, Graph, Name, OpKind, Span, Value, Variant, counted, listed};
use tuck_ops::Oracle;
use tuck_program::Program;
use tuck_report::is_refusal;

use super::file::ProgramFile;
use super::plan::{PlannedGraph, reason};
use super::types::one_per_offset;
use crate::answers::Hint;
use crate::spans::{is_at, touches};

impl ProgramFile<'_> {
    pub(super) fn plan_hints(&self, span: &Span) -> Vec<Hint> {
        let mut hints = Vec::new();
        for unit in self.units {
            // A plan or a program already says its choices in its text.
            if unit.form != Form::Graph || !touches(&unit.extent.span, span) {
                continue;
            }
            let Some(planned) = self.plan(unit) else { continue };
            let storage = StorageByName::new(&planned);
            for line in unit.statements.iter().filter(|line| is_at(span, line.span().end)) {
                let names = &line.as_parsed().names;
                let notes: Vec<_> = names.iter().map(|name| storage.note(name)).collect();
                hints.extend(storage_hint(line, &notes.iter().collect::<Vec<_>>()));
            }
        }
        one_per_offset(hints)
    }
}

/// What became of one name.
pub(super) struct StorageNote {
    /// The value of the program that it is, or is part of.
    pub(super) value: Option<Value>,
    /// How it is stored, unless that is simply in new bytes.
    pub(super) label: Option<String>,
    /// Why it is not in place.
    pub(super) reasons: Vec<String>,
}

/// The hint for a line whose names have these notes.
pub(super) fn storage_hint(line: &Line, notes: &[&StorageNote]) -> Option<Hint> {
    let mut labels: Vec<_> = notes.iter().filter_map(|note| note.label.as_deref()).collect();
    labels.dedup();
    if labels.is_empty() {
        return None;
    }
    let reasons: Vec<_> = notes.iter().flat_map(|note| &note.reasons).cloned().collect();
    let tooltip = (!reasons.is_empty()).then(|| reasons.join("\n\n"));
    Some(Hint { offset: line.span().end, label: labels.join("; "), tooltip })
}

/// What became of each name of a graph, found in one pass over its program.
pub(super) struct StorageByName<'a> {
    program: &'a Program,
    /// The value of each name, or else the last one that stands for it.
    values: FxHashMap<&'a Name, Value>,
    /// The names that are now only a step on the way to their value, as after fusion. Any other is
    /// that very value, merged or renamed.
    absorbed: FxHashSet<Name>,
    /// How many pieces compute each name that was split.
    pieces: FxHashMap<&'a Name, usize>,
    refusals: FxHashMap<&'a Name, Vec<&'a Diagnostic>>,
}

impl<'a> StorageByName<'a> {
    pub(super) fn new(planned: &'a PlannedGraph<'_>) -> Self {
        let PlannedGraph { compilation, program } = planned;
        let mut storage = Self {
            program,
            values: FxHashMap::default(),
            absorbed: FxHashSet::default(),
            pieces: FxHashMap::default(),
            refusals: FxHashMap::default(),
        };
        let oracle = compilation.oracle();
        storage.index_names(oracle, &program.plan.graph);

        let passes = compilation.pipeline().passes.len();
        for note in compilation.notes(passes) {
            if is_refusal(note)
                && let Some(name) = note.subject()
            {
                storage.refusals.entry(name).or_default().push(note);
            }
        }
        let mut stages: Vec<_> = (0..=passes).filter_map(|it| compilation.after(it).ok()).collect();
        // A pass that changes nothing hands on the very same graph.
        stages.dedup_by(|a, b| std::ptr::eq(a.graph(), b.graph()));
        for stage in &stages {
            storage.note_absorbed(oracle, stage.graph());
        }
        storage
    }

    fn index_names(&mut self, oracle: &dyn Oracle, graph: &'a Graph) {
        for (value, node) in graph.iter() {
            oracle.poll();
            if let OpKind::Piece(piece) = node.op.kind() {
                let others = node.origin.sources.iter().filter(|name| **name != piece.whole.name);
                for whole in others.chain([&piece.whole.name]) {
                    *self.pieces.entry(whole).or_default() += 1;
                }
            } else {
                self.values.extend(node.origin.sources.iter().map(|name| (name, value)));
            }
        }
        // Later entries win, so a value's own name counts for most.
        self.values.extend(graph.outputs.iter().map(|output| (&output.name, output.value)));
        self.values.extend(graph.iter().map(|(value, node)| (&node.name, value)));
    }

    /// A name has been absorbed if it ends as the same value as an op that read it, and did more
    /// than copy it.
    fn note_absorbed(&mut self, oracle: &dyn Oracle, stage: &Graph) {
        for reader in &stage.nodes {
            oracle.poll();
            let Some(value) = self.values.get(&reader.name) else { continue };
            for &operand in &reader.operands {
                let name = &stage[operand].name;
                if self.values.get(name) == Some(value) && reader.op != tuck_ops::primitive::copy()
                {
                    self.absorbed.insert(name.clone());
                }
            }
        }
    }

    /// The name that a value goes by in the program, unless it is no longer there on its own.
    fn final_name(&self, name: &Name) -> Option<&'a Name> {
        let own = &self.program.plan.graph[*self.values.get(name)?].name;
        (own == name || !self.absorbed.contains(name)).then_some(own)
    }

    pub(super) fn note(&self, name: &Name) -> StorageNote {
        let refusals = self.refusals.get(self.final_name(name).unwrap_or(name));
        StorageNote {
            value: self.values.get(name).copied(),
            label: self.label(name),
            reasons: refusals.into_iter().flatten().map(|it| reason(it)).collect(),
        }
    }

    /// A value in new bytes gets no words, unless it could have been in place.
    fn label(&self, name: &Name) -> Option<String> {
        if let Some(&count) = self.pieces.get(name) {
            return Some(format!("in {}", counted(count, "piece")));
        }
        let Some(&value) = self.values.get(name) else { return Some("not stored".into()) };
        let plan = &self.program.plan;
        let node = &plan.graph[value];
        if self.final_name(name).is_none() {
            return Some(format!("part of {}", quoted(&node.name)));
        }

        let operand = |&position: &usize| quoted(&plan.graph[node.operands[position]].name);
        match &plan[value].variant {
            Variant::Over(position) => Some(format!("over {}", operand(position))),
            Variant::Overlaps { operand: position, .. } => {
                Some(format!("overlaps {}", operand(position)))
            }
            Variant::View => Some(format!("view of {}", operand(&0))),
            Variant::Holds(held) => Some(format!("holds {}", listed(held.iter().map(operand)))),
            Variant::Lazy => Some("lazy".into()),
            Variant::Fresh if self.refusals.contains_key(&node.name) => Some("not in place".into()),
            Variant::Fresh | Variant::Unset => None,
        }
    }
}
