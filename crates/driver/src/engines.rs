//! The table of engines: what running a pass means.
//!
//! A pass is an engine with options. [`PassRunner::run_alone`] has one arm for each engine, which
//! hands the model to the crate that does the work. Nothing here knows of salsa.

mod arithmetic;
mod bounds;
mod fit;
mod measure;
mod placing;
mod settings;

use std::sync::Arc;

use tuck_config::{Engine, Pass, options};
use tuck_ir::syntax::Form;
use tuck_ir::{Diagnostic, Function, FunctionBody, Graph, Plan, listed};
use tuck_ops::{Checked, Oracle};
use tuck_passes::{Frozen, Outlining};
use tuck_rewrite::{Inplaced, Inplacing, Rules};
use tuck_segment::Recall;

pub(crate) use self::arithmetic::run_flops;
use self::arithmetic::within_written_arithmetic;
use self::bounds::check_carries_bounds;
use self::placing::lower;
pub(crate) use self::settings::Settings;
use crate::history::RecallingOracle;
use crate::ir::Ir;
use crate::notes::Notes;
use crate::segments::SegmentMemo;

/// What a pass makes of a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PassOutput {
    pub(crate) ir: Ir,
    /// Its decisions and warnings.
    pub(crate) notes: Notes,
    /// What another pass is already known to make of `ir`.
    pub(crate) next: Option<Arc<Rehearsal>>,
}

/// A pass that `fit` has run on its answer while measuring it. If the pipeline goes on with the
/// same pass, that needn't run again.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Rehearsal {
    pub(crate) pass: Pass,
    pub(crate) output: PassOutput,
}

impl PassOutput {
    pub(crate) fn new(ir: Ir, notes: impl Into<Notes>) -> Self {
        Self { ir, notes: notes.into(), next: None }
    }
}

/// Runs a pass on a model and on the functions that it calls.
pub(crate) fn run(
    settings: &dyn Settings,
    recall: &Recall,
    pass: &Pass,
    ir: &Ir,
) -> Checked<PassOutput> {
    run_all(settings, recall, std::slice::from_ref(pass), ir)
}

/// Runs some passes in order.
fn run_all(
    settings: &dyn Settings,
    recall: &Recall,
    passes: &[Pass],
    ir: &Ir,
) -> Checked<PassOutput> {
    let mut runner = PassRunner::new(settings, recall);
    let mut ir = ir.clone();
    for pass in passes {
        ir = runner.run(pass, &ir)?;
    }
    Ok(PassOutput { ir, notes: runner.notes, next: runner.rehearsal })
}

/// Runs a pass on a function whose own callees have had it. A function that is already past the
/// pass's form stays as it is.
pub(crate) fn run_on_function(
    settings: &dyn Settings,
    pass: &Pass,
    function: &Function,
) -> Checked<Arc<Function>> {
    let mut ir = match &function.body {
        FunctionBody::Graph(graph) => Ir::from(graph.clone()),
        FunctionBody::Plan(plan) => Ir::from(plan.clone()),
    };
    if pass.takes(ir.form()) {
        ir = PassRunner::new(settings, &Recall::default()).run_alone(pass, &ir)?;
    }
    let body = match &ir {
        Ir::Plan(plan) => FunctionBody::Plan(Plan::clone(plan)),
        _ => FunctionBody::Graph(ir.graph().clone()),
    };
    Ok(Arc::new(function.with_body(body)))
}

/// Skips a pass that comes too late for this form. That is worth a warning only if it leaves
/// outputs that the pass was told to drop.
pub(crate) fn skip(pass: &Pass, ir: Ir) -> PassOutput {
    let mut notes = Vec::new();
    if let Engine::Select(options) = &pass.engine
        && !options.outputs.is_empty()
        && !ir.graph().results().map(|output| &*output.name).eq(&options.outputs)
    {
        let message = format!(
            "`{}` is skipped, since the model is already a {}",
            pass.name,
            ir.form().keyword()
        );
        notes.push(
            Diagnostic::warning("skipped-pass", message)
                .help("to choose outputs, start from the graph"),
        );
    }
    PassOutput::new(ir, notes)
}

/// Runs passes, and gathers their decisions.
struct PassRunner<'a> {
    settings: &'a dyn Settings,
    oracle: &'a dyn Oracle,
    segments: &'a dyn SegmentMemo,
    recall: &'a Recall,
    notes: Notes,
    /// What the latest pass knows of the one after it.
    rehearsal: Option<Arc<Rehearsal>>,
}

impl<'a> PassRunner<'a> {
    fn new(settings: &'a dyn Settings, recall: &'a Recall) -> Self {
        Self {
            settings,
            oracle: settings.oracle(),
            segments: settings.segments(),
            recall,
            notes: Notes::default(),
            rehearsal: None,
        }
    }

    fn run(&mut self, pass: &Pass, ir: &Ir) -> Checked<Ir> {
        self.rehearsal = None;
        let with_new_callees = self.run_on_callees(pass, ir)?;
        let made = self.run_alone(pass, with_new_callees.as_ref().unwrap_or(ir))?;
        // Later forms only divide these bytes, or share them.
        if made.form() == Form::Graph && !std::ptr::eq(made.graph(), ir.graph()) {
            made.check_bytes()?;
        }
        Ok(made)
    }

    /// The model after a pass has run on its functions, unless there was nothing to do.
    fn run_on_callees(&self, pass: &Pass, ir: &Ir) -> Checked<Option<Ir>> {
        if !pass.enters_functions() {
            return Ok(None);
        }
        let run = |function| self.settings.run_on_function(pass, function);
        let Some(graph) = tuck_ops::map_functions(ir.graph(), run)? else { return Ok(None) };
        Ok(Some(match ir {
            Ir::Plan(plan) => Ir::from(Plan { graph, storage: plan.storage.clone() }),
            _ => Ir::from(graph),
        }))
    }

    /// Runs a pass on a model, but not on its functions.
    fn run_alone(&mut self, pass: &Pass, ir: &Ir) -> Checked<Ir> {
        let Self { settings, oracle, segments, recall, .. } = *self;
        let graph = ir.graph();
        check_carries_bounds(settings, pass, graph)?;
        let digest = || recall.digest(oracle, ir.shared());
        Ok(match &pass.engine {
            Engine::Inline(options) => ir.or_replaced(self.inline(graph, options)?),
            Engine::Select(options) => tuck_passes::select(oracle, graph, &options.outputs)?.into(),
            Engine::Fold(options) => {
                ir.or_replaced(tuck_passes::fold(oracle, graph, options.limit.bytes())?)
            }
            Engine::Legalize(options) => {
                tuck_passes::legalize(oracle, graph, &options.allow)?;
                ir.clone()
            }
            Engine::Narrow(_) => ir.or_replaced(tuck_passes::narrow(oracle, &*digest()?)?),
            Engine::Fuse(options) => {
                let memo = |task: &_| segments.fuse(task);
                tuck_passes::fuse(&*digest()?, options.max_ops, recall, &memo)?.into()
            }
            Engine::Loss(loss) => tuck_passes::add_loss(oracle, graph, loss)?.into(),
            Engine::Autodiff(options) => self.autodiff(graph, options)?.into(),
            Engine::Optimiser(optimiser) => {
                tuck_passes::add_optimiser(oracle, graph, optimiser)?.into()
            }
            Engine::Shard(options) => {
                let sharded = tuck_passes::shard(oracle, graph, options)?;
                self.notes.extend(sharded.notes);
                sharded.graph.into()
            }
            Engine::Fit { options, measure } => self.fit(graph, options, measure)?.into(),
            Engine::Rewrite { options, rules } => {
                let rounding = settings.rounding()?;
                let rules =
                    Rules { rules, rounding, rounds: options.rounds, growth: options.growth };
                let memo = |task: &_| segments.rewrite(task);
                let (graph, notes) =
                    tuck_rewrite::rewrite(oracle, &ir.to_graph(), rules, recall, &memo)?;
                self.notes.extend(notes);
                Ir::Graph(graph)
            }
            Engine::Inplace { options, rules, priorities, values } => {
                let rounding = settings.rounding()?;
                let rules =
                    Rules { rules, rounding, rounds: options.rounds, growth: options.growth };
                let kept = &settings.kept_inputs(graph)?;
                // A layout deals a buffer's bytes out to the tiles, and no lead survives that.
                let overlap =
                    options.overlap && options.priority > 0 && settings.tile_count()? == 1;
                let options = &options::Inplace { overlap, ..options.clone() };
                let asked = Inplacing { options, rules, priorities, values, kept };
                let memo = |task: &_| segments.inplace(task);
                let digest = digest()?;
                let plan_with = |asked: Inplacing<'_>| {
                    tuck_rewrite::inplace(oracle, &digest, asked, recall, &memo)
                };
                let Inplaced { plan, refusals, notes, .. } =
                    within_written_arithmetic(settings, asked, plan_with)?;
                let plan = Arc::new(plan);
                let refused_plan = plan.clone();
                self.notes.defer(move || refusals.explain(&refused_plan.graph));
                self.notes.extend(notes);
                Ir::Plan(plan)
            }
            Engine::Schedule { options, priorities } => self.schedule(ir, options, priorities)?,
            Engine::Outline { options, replan } => self.outline(ir, options, replan)?.into(),
            Engine::Lower(options) => {
                let oracle = &RecallingOracle { oracle, recall, model: ir };
                let lowered = lower(settings, oracle, ir.planned(oracle)?, options)?;
                self.notes.extend(lowered.notes);
                lowered.program.into()
            }
            Engine::Pack(options) => self.pack(ir, options)?,
            Engine::Repeat { passes, limit } => self.repeat(ir, passes, *limit)?,
            Engine::Custom { name, options } => {
                let made = settings.host().run_engine(name, options, oracle, graph)?;
                // The later passes trust their input, and this one is not tuck's own.
                tuck_ops::verify(oracle, &made)?;
                made.into()
            }
        })
    }

    fn inline(&mut self, graph: &Graph, options: &options::Inline) -> Checked<Option<Graph>> {
        self.notes.extend(tuck_passes::unknown_functions(graph, &options.keep));
        // Where the memory for code is limited, every function stays, so that it can be loaded
        // alone.
        if graph.functions().is_empty() || self.settings.target()?.code_memory.is_some() {
            return Ok(None);
        }
        tuck_passes::inline(self.oracle, graph, &options.keep).map(Some)
    }

    fn autodiff(&self, graph: &Graph, options: &options::Autodiff) -> Checked<Graph> {
        let mut frozen = Frozen { patterns: &options.frozen, names: self.settings.untrained() };
        if options.freeze_statistics {
            let statistics = tuck_passes::statistics(self.oracle, graph, &frozen)?;
            frozen.names.extend(statistics);
        }
        let graph = tuck_passes::autodiff_except(self.oracle, graph, &frozen)?;
        if options.average { tuck_passes::average_gradients(self.oracle, graph) } else { Ok(graph) }
    }

    fn outline(
        &mut self,
        ir: &Ir,
        options: &options::Outline,
        planning_passes: &[Pass],
    ) -> Checked<Plan> {
        let Self { settings, oracle, recall, .. } = *self;
        // The graph may be planned several times, and only the last plan's decisions hold.
        let mut planning_notes = Notes::default();
        let mut replan = |graph: Graph| {
            let output = run_all(settings, recall, planning_passes, &graph.into())?;
            planning_notes = output.notes;
            output.ir.planned(oracle).map(Arc::unwrap_or_clone)
        };
        let asked = Outlining { options, replan: &mut replan };
        let outlined = tuck_passes::outline(oracle, &*ir.planned(oracle)?, asked)?;
        self.notes.extend(outlined.notes);
        self.notes.append(planning_notes);
        Ok(outlined.plan)
    }

    /// Runs some passes until they change nothing, or for `limit` rounds. Only the last round's
    /// decisions are kept, since the earlier ones may have been overturned.
    fn repeat(&mut self, ir: &Ir, passes: &[Pass], limit: usize) -> Checked<Ir> {
        let mut latest = PassOutput::new(ir.clone(), Vec::new());
        for _ in 0..limit {
            let next = run_all(self.settings, self.recall, passes, &latest.ir)?;
            if next.ir == latest.ir {
                self.notes.append(next.notes);
                return Ok(next.ir);
            }
            latest = next;
        }

        let names = listed(passes.iter().map(|pass| &pass.name));
        let message = format!("repeating {names} still changed the model after {limit} rounds");
        let help = "raise `limit`, or look for two passes that undo each other";
        self.notes.append(latest.notes);
        self.notes.push(Diagnostic::warning("unsaturated", message).help(help));
        Ok(latest.ir)
    }
}
