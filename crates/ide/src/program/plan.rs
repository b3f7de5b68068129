//! The answers that take a compile: where values lie and why, and what each graph needs.

use std::fmt::Write;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_config::Keep;
use tuck_driver::{Compilation, Header, Outcome, Request};
use tuck_ir::syntax::{Form, Statement, Unit, quoted};
use tuck_ir::{
    Diagnostic, Graph, Name, OpKind, Severity, Site, Size, Span, Value, Variant, counted, listed,
};
use tuck_ops::{Checked, MAIN};
use tuck_program::Program;
use tuck_report::{Explainer, Explanation, is_refusal};

use super::file::{File, touches};
use super::occurrence::Target;
use super::problems::distinct;
use super::types::merged;
use crate::{Hint, Lens, Problem};

/// The most decisions under one heading of a hover.
const MAX_DECISIONS: usize = 6;

/// The program, whatever its budget. A pipeline that stops short of one is finished in the plainest
/// way.
fn program(compilation: &Compilation<'_>) -> Outcome<Arc<Program>> {
    let last = compilation.after(compilation.pipeline().passes.len())?;
    if last.form() == Form::Program {
        compilation.unbudgeted()
    } else {
        Ok(last.lowered(compilation.oracle())?)
    }
}

fn notes<'a>(compilation: &Compilation<'a>) -> impl Iterator<Item = &'a Diagnostic> + use<'a> {
    compilation.notes(compilation.pipeline().passes.len())
}

fn reason(decision: &Diagnostic) -> String {
    decision.help.iter().fold(decision.message.clone(), |text, help| format!("{text}; {help}"))
}

/// The title is left out where it only repeats the name and the type, which the hover has given.
fn markdown(name: &str, explanation: &Explanation<2>) -> String {
    let Explanation { title, rows, sections, .. } = explanation;
    let mut text = if title.starts_with(&format!("`{name}`: ")) {
        String::new()
    } else {
        format!("{title}\n")
    };
    for [label, fact] in rows {
        let _ = if label.is_empty() {
            write!(text, "\n  - {fact}")
        } else {
            write!(text, "\n- **{label}**: {fact}")
        };
    }
    for section in sections {
        let _ = write!(text, "\n\n{}\n", section.heading);
        text.extend(
            section
                .decisions
                .iter()
                .take(MAX_DECISIONS)
                .map(|decision| format!("\n- {}", reason(decision))),
        );
        if let Some(rest @ [_, ..]) = section.decisions.get(MAX_DECISIONS..) {
            let _ = write!(text, "\n- and {} more, which `tuck explain` lists", rest.len());
        }
    }
    text.trim_start().into()
}

impl<'a> File<'a> {
    /// A budget and the inputs to keep are for the model, and not for the graphs that it calls.
    fn compile(&self, graph: &str) -> Checked<Compilation<'a>> {
        let mut request =
            Request { graph: graph.into(), is_tolerant: true, ..self.header.request.clone() };
        if graph != MAIN {
            request.budget = None;
            if self.source.db.compile(&request)?.pipeline().keep != Keep::All(false) {
                request.overrides.settings.insert("keep".into(), "false".into());
            }
        }
        self.source.db.compile(&request)
    }

    fn plan(&self, unit: &Unit) -> Option<(Compilation<'a>, Arc<Program>)> {
        // Of two graphs with one name, only the first has a plan.
        let first = self
            .units
            .iter()
            .find(|other| other.name == unit.name)
            .filter(|first| std::ptr::eq(*first, unit))?;
        let compilation = self.compile(&first.name).ok()?;
        program(&compilation).ok().map(|program| (compilation, program))
    }

    pub(super) fn plan_problems(&self) -> Vec<Problem> {
        let problems = self.units.iter().flat_map(|unit| {
            // What a pipeline asks of the model, such as a priority for a value, is not asked of
            // the other graphs.
            let is_own = |said: &Diagnostic| {
                said.labels.iter().any(|label| !matches!(label.site, Site::Yaml { .. }))
            };
            let said = self
                .findings(unit)
                .into_iter()
                .filter(move |said| &**unit.name == MAIN || is_own(said));
            said.filter_map(|diagnostic| self.problem(Some(unit), &diagnostic))
        });
        distinct(problems)
    }

    /// The errors and warnings of a graph's compile.
    fn findings(&self, unit: &Unit) -> Vec<Diagnostic> {
        let Ok(compilation) = self.compile(&unit.name) else { return Vec::new() };
        let errors = match compilation.after(compilation.pipeline().passes.len()) {
            Ok(last) if last.form() == Form::Program => compilation.program().err(),
            outcome => outcome.err(),
        };
        errors
            .into_iter()
            .flatten()
            .chain(notes(&compilation).filter(|note| note.severity > Severity::Note).cloned())
            .collect()
    }

    pub(super) fn plan_hover(&self, offset: usize) -> Option<String> {
        let (unit, found) = self.occurrence_at(offset)?;
        let (compilation, program) =
            matches!(found.target, Target::Value | Target::Output).then(|| self.plan(unit))??;
        Some(markdown(
            &found.name,
            &Explainer::new(&compilation, &program).tensor(&found.name).ok()?,
        ))
    }

    /// A plan or a program already says its choices in its text.
    pub(super) fn plan_hints(&self, span: &Span) -> Vec<Hint> {
        let mut hints = Vec::new();
        for unit in self
            .units
            .iter()
            .filter(|unit| unit.form == Form::Graph && touches(&unit.extent.span, span))
        {
            let Some((compilation, program)) = self.plan(unit) else { continue };
            let fates = Fates::new(&compilation, &program);
            let lines = unit
                .statements
                .iter()
                .filter(|line| touches(&(line.extent.span.end..line.extent.span.end), span));
            hints.extend(lines.filter_map(|line| fates.hint(line)));
        }
        merged(hints.into_iter())
    }

    pub(super) fn lenses(&self) -> Vec<Lens> {
        let lens = |unit: &Unit| {
            let (_, program) = self.plan(unit)?;
            let peak = program.peak().map_or(String::new(), |(at, live)| {
                format!(" · peak {} at {}", Size(live), quoted(&program.plan.graph[at].name))
            });
            let (arena, steps) =
                (Size(program.arena_bytes()), counted(program.steps().count(), "step"));
            Some(Lens {
                span: unit.name.span.clone(),
                title: format!("arena {arena}{peak} · {steps}"),
                needs_model: false,
            })
        };
        self.units.iter().filter_map(lens).collect()
    }

    pub(super) fn lowered(&self, offset: Option<usize>) -> Outcome<String> {
        let unit = offset
            .and_then(|offset| self.unit_at(offset).filter(|unit| offset <= unit.extent.span.end));
        let compilation = self.compile(unit.map_or(MAIN, |unit| &unit.name))?;
        Ok(format!("{}{}", Header::lines_for(compilation.request()), program(&compilation)?))
    }
}

/// What became of each name of a graph, found in one pass over its program.
struct Fates<'a> {
    program: &'a Program,
    /// The value of each name, or else the last one that stands for it.
    holders: FxHashMap<&'a Name, Value>,
    /// The names that are a step on the way to their holder. Any other is the same value, merged or
    /// renamed.
    absorbed: FxHashSet<Name>,
    pieces: FxHashMap<&'a Name, usize>,
    refusals: FxHashMap<&'a Name, Vec<&'a Diagnostic>>,
}

impl<'a> Fates<'a> {
    fn new(compilation: &Compilation<'a>, program: &'a Program) -> Self {
        let (holders, absorbed, pieces, refusals) = Default::default();
        let (mut fates, graph) =
            (Self { program, holders, absorbed, pieces, refusals }, &program.plan.graph);
        for (value, node) in graph.iter() {
            if let OpKind::Piece(piece) = node.op.kind() {
                let wholes =
                    node.origin.sources.iter().filter(|source| **source != piece.whole.name);
                wholes
                    .chain([&piece.whole.name])
                    .for_each(|whole| *fates.pieces.entry(whole).or_default() += 1);
            } else {
                fates.holders.extend(node.origin.sources.iter().map(|source| (source, value)));
            }
        }
        fates.holders.extend(graph.outputs.iter().map(|output| (&output.name, output.value)));
        fates.holders.extend(graph.iter().map(|(value, node)| (&node.name, value)));
        for (subject, note) in notes(compilation)
            .filter(|note| is_refusal(note))
            .filter_map(|note| Some((note.subject()?, note)))
        {
            fates.refusals.entry(subject).or_default().push(note);
        }
        let stages = (0..=compilation.pipeline().passes.len())
            .filter_map(|count| compilation.after(count).ok());
        stages.for_each(|stage| fates.note_absorbed(stage.graph()));
        fates
    }

    /// A value has been absorbed if it shares its holder with an op that read it, and did more than
    /// copy it.
    fn note_absorbed(&mut self, stage: &Graph) {
        for reader in &stage.nodes {
            let Some(&holder) = self.holders.get(&reader.name) else { continue };
            let shares = |name: &&Name| {
                self.holders.get(*name) == Some(&holder) && reader.op != tuck_ops::primitive::copy()
            };
            self.absorbed.extend(
                reader.operands.iter().map(|&operand| &stage[operand].name).filter(shares).cloned(),
            );
        }
    }

    /// The name that a value goes by in the program, unless it is no longer there on its own.
    fn alias(&self, name: &Name) -> Option<&'a Name> {
        let own = &self.program.plan.graph[*self.holders.get(name)?].name;
        (own == name || !self.absorbed.contains(name)).then_some(own)
    }

    fn hint(&self, line: &Statement) -> Option<Hint> {
        let mut labels: Vec<_> = line.names.iter().filter_map(|name| self.label(name)).collect();
        labels.dedup();
        let refusals = line
            .names
            .iter()
            .filter_map(|name| self.refusals.get(self.alias(name).unwrap_or(name)))
            .flatten();
        let reasons: Vec<_> = refusals.map(|refusal| reason(refusal)).collect();
        let tooltip = (!reasons.is_empty()).then(|| reasons.join("\n\n"));
        (!labels.is_empty()).then(|| Hint {
            offset: line.extent.span.end,
            label: labels.join("; "),
            tooltip,
        })
    }

    /// A fresh value gets no words, unless it could have been in place.
    fn label(&self, name: &Name) -> Option<String> {
        if let Some(&count) = self.pieces.get(name) {
            return Some(format!("in {}", counted(count, "piece")));
        }
        let Some(&value) = self.holders.get(name) else { return Some("not stored".into()) };
        let plan = &self.program.plan;
        let node = &plan.graph[value];
        let operand = |&position: &usize| quoted(&plan.graph[node.operands[position]].name);
        Some(match &plan[value].variant {
            _ if self.alias(name).is_none() => format!("part of {}", quoted(&node.name)),
            Variant::Over(position) => format!("over {}", operand(position)),
            Variant::View => format!("view of {}", operand(&0)),
            Variant::Holds(held) => format!("holds {}", listed(held.iter().map(operand))),
            Variant::Lazy => "lazy".into(),
            Variant::Unset => return None,
            Variant::Fresh => {
                self.refusals.contains_key(&node.name).then(|| "not in place".into())?
            }
        })
    }
}
