//! The answers that take a compile: where values lie and why, and what each graph needs.

use std::sync::Arc;

use tuck_config::Keep;
use tuck_driver::{Compilation, Header, Outcome, Request};
use tuck_ir::syntax::{Form, Unit, quoted};
use tuck_ir::{Diagnostic, Site, Size, Span, counted};
use tuck_ops::{Checked, MAIN};
use tuck_program::{LivePeak, Program};
use tuck_report::{Explainer, Explanation};

use super::file::ProgramFile;
use super::occurrence::NameTarget;
use super::problems::distinct;
use crate::answers::{Lens, Problem};

/// The most decisions under one heading of a hover.
const MAX_DECISIONS: usize = 6;

/// A graph that has been compiled.
pub(super) struct PlannedGraph<'a> {
    pub(super) compilation: Compilation<'a>,
    pub(super) program: Arc<Program>,
}

impl<'a> ProgramFile<'a> {
    fn compile(&self, graph: &str) -> Checked<Compilation<'a>> {
        let mut request =
            Request { graph: graph.into(), is_tolerant: true, ..self.header.request.clone() };
        if let Some(model) = &self.header.model {
            model.apply_to(&mut request);
        }
        // A budget and the inputs to keep are for the model, and not for the graphs that it calls.
        if graph != MAIN {
            request.budget = None;
            if self.context.db.compile(&request)?.pipeline().keep != Keep::All(false) {
                request.overrides.settings.insert("keep".into(), "false".into());
            }
        }
        self.context.db.compile(&request)
    }

    fn compile_unit(&self, unit: &Unit) -> Option<Compilation<'a>> {
        // Of two graphs with one name, only the first has a plan.
        let first = self.units.iter().find(|other| other.name == unit.name)?;
        if !std::ptr::eq(first, unit) {
            return None;
        }
        self.compile(&unit.name).ok()
    }

    pub(super) fn plan(&self, unit: &Unit) -> Option<PlannedGraph<'a>> {
        let compilation = self.compile_unit(unit)?;
        let program = program(&compilation).ok()?;
        Some(PlannedGraph { compilation, program })
    }

    pub(super) fn plan_problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        if self.header.model.is_some() {
            problems.extend(self.findings(MAIN).iter().filter_map(|it| self.problem(None, it)));
        }
        for unit in self.units {
            for diagnostic in self.findings(&unit.name) {
                // What a pipeline asks of the model, such as a priority for a value, is not asked
                // of the other graphs.
                let mut sites = diagnostic.labels.iter().map(|label| &label.site);
                let is_pipelines = sites.all(|site| matches!(site, Site::Yaml { .. }));
                if &**unit.name == MAIN || !is_pipelines {
                    problems.extend(self.problem(Some(unit), &diagnostic));
                }
            }
        }
        distinct(problems.into_iter())
    }

    /// The errors and warnings of a graph's compile.
    fn findings(&self, graph: &str) -> Vec<Diagnostic> {
        let Ok(compilation) = self.compile(graph) else { return Vec::new() };
        if let Some(model) = &self.header.model
            && let Err(errors) = model.check(&compilation)
        {
            return errors;
        }
        let passes = compilation.pipeline().passes.len();
        let errors = match compilation.after(passes) {
            // Only a program can miss its budget.
            Ok(last) if last.form() == Form::Program => compilation.program().err(),
            outcome => outcome.err(),
        };
        let mut findings = errors.unwrap_or_default();
        findings.extend(compilation.warnings(passes).cloned());
        findings
    }

    pub(super) fn plan_hover(&self, offset: usize) -> Option<String> {
        let (unit, found) = self.occurrence_at(offset)?;
        if !matches!(found.target, NameTarget::Value | NameTarget::Output) {
            return None;
        }
        let planned = self.plan(unit)?;
        let explainer = Explainer::new(&planned.compilation, &planned.program);
        let explanation = explainer.tensor(&found.name).ok()?;
        Some(markdown(&found.name, &explanation))
    }

    pub(super) fn lenses(&self) -> Vec<Lens> {
        let of_graph = |unit: &Unit| lens(&self.compile_unit(unit)?, unit.name.span.clone()).ok();
        self.units.iter().filter_map(of_graph).chain(self.lens_of_named_model()).collect()
    }

    fn lens_of_named_model(&self) -> Option<Lens> {
        let span = self.context.locate(&self.header.model.as_ref()?.site)?.span;
        lens(&self.compile(MAIN).ok()?, span).ok()
    }

    pub(super) fn lowered(&self, offset: Option<usize>) -> Outcome<String> {
        let unit = offset
            .and_then(|offset| self.unit_at(offset).filter(|unit| offset <= unit.extent.span.end));
        let compilation = self.compile(unit.map_or(MAIN, |unit| &unit.name))?;
        // With a header, the text compiles again as it did here.
        let header = Header::lines_for(compilation.request());
        Ok(format!("{header}{}", program(&compilation)?))
    }
}

/// A program's figures, to show above these bytes.
fn lens(compilation: &Compilation<'_>, span: Span) -> Outcome<Lens> {
    // The figures of tuck's own plan needn't wait for its proof, which the file's diagnostics ask for
    // next. A plan that the file itself gives may be nonsense until it is proved.
    let program = if compilation.model()?.ir.form() == Form::Graph {
        compilation.after(compilation.pipeline().passes.len())?.lowered(compilation.oracle())?
    } else {
        program(compilation)?
    };
    let mut figures = vec![format!("arena {}", Size(program.arena_bytes()))];
    if let Some(LivePeak { at, bytes: live }) = program.peak() {
        figures.push(format!("peak {} at {}", Size(live), quoted(&program.plan.graph[at].name)));
    }
    let steps = program.plan.graph.values().filter(|&value| program.plan.does_work(value));
    figures.push(counted(steps.count(), "step"));
    Ok(Lens { span, title: figures.join(" · "), needs_model: false })
}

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

/// A decision and its help, in one line.
pub(super) fn reason(decision: &Diagnostic) -> String {
    match &decision.help {
        Some(help) => format!("{}; {help}", decision.message),
        None => decision.message.clone(),
    }
}

fn markdown(name: &str, explanation: &Explanation<2>) -> String {
    let mut text = String::new();
    // The title is left out where it only repeats the name and the type, which the hover has given.
    if !explanation.title.starts_with(&format!("`{name}`: ")) {
        text += &format!("{}\n", explanation.title);
    }
    for [label, fact] in &explanation.rows {
        if label.is_empty() {
            text += &format!("\n  - {fact}");
        } else {
            text += &format!("\n- **{label}**: {fact}");
        }
    }
    for section in &explanation.sections {
        text += &format!("\n\n{}\n", section.heading);
        for decision in section.decisions.iter().take(MAX_DECISIONS) {
            text += &format!("\n- {}", reason(decision));
        }
        let left_out = section.decisions.len().saturating_sub(MAX_DECISIONS);
        if left_out > 0 {
            text += &format!("\n- and {left_out} more, which `tuck explain` lists");
        }
    }
    text.trim_start().into()
}
