//! The table of engines: what running a pass means.
//!
//! A pass is an engine with options. [`PassRunner::run_alone`] has one arm for each engine, which
//! hands the model to the crate that does the work. Nothing here knows of salsa.

mod arithmetic;
mod fit;
mod measure;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tuck_config::{Engine, Keep, Pass, PortPlaces, Priority, Target, options};
use tuck_ir::syntax::Form;
use tuck_ir::{Cause, Diagnostic, Function, FunctionBody, Graph, Name, Plan, Value, listed};
use tuck_lower::{Lowered, Lowering, Proof};
use tuck_ops::{Checked, Oracle};
use tuck_passes::{Frozen, Outlining};
use tuck_plan::{Reordered, kept_inputs, schedule_by_segments};
use tuck_rewrite::{Inplaced, Inplacing, Rules};
use tuck_segment::Recall;

pub(crate) use self::arithmetic::run_flops;
use self::arithmetic::within_written_arithmetic;
use crate::history::RecallingOracle;
use crate::host::Host;
use crate::ir::Ir;
use crate::notes::Notes;
use crate::segments::SegmentMemo;

/// What all the passes of a pipeline share.
///
/// An engine asks only for what it needs. Each answer is a query, so a change to any other setting
/// doesn't run that pass again.
pub(crate) trait Settings {
    fn oracle(&self) -> &dyn Oracle;

    /// Where passes get the answers for segments.
    fn segments(&self) -> &dyn SegmentMemo;

    fn host(&self) -> &dyn Host;

    /// Which inputs must outlast the run.
    fn keep(&self) -> Checked<Keep>;

    /// Whether a pass may change how results are rounded.
    fn rounding(&self) -> Checked<bool>;

    fn target(&self) -> Checked<Target>;

    /// How many tiles the target has.
    fn tile_count(&self) -> Checked<usize>;

    /// The size of arena that the request says is small enough.
    fn requested_budget(&self) -> Option<usize>;

    /// The arithmetic of the model as it is written, with its gradients if it has any.
    fn written_flops(&self) -> Checked<u64>;

    /// The priorities for `schedule` that the model's own file gives.
    fn priorities(&self) -> BTreeMap<Name, i64>;

    /// The model's weights that stand for constants.
    fn untrained(&self) -> BTreeSet<Name>;

    /// The memoised [`run_on_function`].
    fn run_on_function(&self, pass: &Pass, function: Function) -> Checked<Arc<Function>>;

    /// Where the target puts the inputs.
    fn input_places(&self) -> Checked<PortPlaces>;

    /// The most bytes that the arena may take, by the request or by the target.
    fn budget(&self) -> Checked<Option<usize>> {
        let memory = self.target()?.memory.map(|size| size.bytes());
        Ok(self.requested_budget().into_iter().chain(memory).min())
    }

    /// The inputs of this graph that must outlast the run. Those in the caller's own buffers do.
    fn kept_inputs(&self, graph: &Graph) -> Checked<Vec<Value>> {
        let keep = self.keep()?;
        let places = self.input_places()?;
        Ok(kept_inputs(graph, |name| keep.keeps(name) || places.is_callers(name)))
    }
}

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

    fn schedule(
        &mut self,
        ir: &Ir,
        options: &options::Schedule,
        given: &[Priority],
    ) -> Checked<Ir> {
        let oracle = self.oracle;
        let plan = ir.planned(oracle)?;
        self.notes.extend(tuck_rewrite::unknown_values(given, ir.graph()));
        // The pipeline's priorities override the model's.
        let mut priorities = self.settings.priorities();
        priorities.extend(given.iter().map(|given| (given.key.clone(), given.priority)));
        let kept = self.settings.kept_inputs(&plan.graph)?;
        let memo = |task: &_| self.segments.schedule(task);
        let Reordered { order, notes } = schedule_by_segments(
            oracle,
            &plan,
            &kept,
            &priorities,
            options.effort,
            self.recall,
            &memo,
        )?;
        self.notes.extend(notes);
        // `inplace` leaves most plans in their best order.
        if order.is_sorted() {
            return Ok(Ir::Plan(plan));
        }
        Ok(plan.reordered(&order).plan.into())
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

    fn pack(&mut self, ir: &Ir, options: &options::Pack) -> Checked<Ir> {
        let oracle = self.oracle;
        let alignment = options.align.unwrap_or(self.settings.target()?.alignment);
        let unpacked = ir.lowered(oracle)?;
        let (program, proof) =
            tuck_lower::pack(&unpacked, alignment.bytes(), options, &|| oracle.poll());
        let verdict = if proof == Proof::Optimal { "proved optimal" } else { "the best found" };
        self.notes.push(Diagnostic::note("packing", verdict).because(Cause::Packed));
        if proof == Proof::BestFound && options.effort > 0 {
            let message = "the packer stopped before it had a proof, so a smaller arena may exist";
            self.notes.push(Diagnostic::cut_short(message).help("raise `pack.effort`"));
        }

        // Only lowering can copy an input out of the way, and a written program is past that.
        if options.feedback
            && let Err(error) = tuck_program::check_feedback(&program)
        {
            let help = "if that output is the input's next value, compile the graph or the plan";
            let warning = Diagnostic::warning("feedback", error.message).help(help);
            self.notes.push(Diagnostic { labels: error.labels, ..warning });
        }
        Ok(program.into())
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

/// Refuses a bounded graph for a pass that takes only static shapes. Each engine is listed, so that
/// a new one must say which it is.
fn check_carries_bounds(settings: &dyn Settings, pass: &Pass, graph: &Graph) -> Checked<()> {
    let why = match &pass.engine {
        Engine::Loss(_) | Engine::Autodiff(_) | Engine::Optimiser(_) => {
            "training takes static shapes"
        }
        Engine::Shard(_) => "a shard has a fixed part of its tensor",
        Engine::Lower(_) if graph.is_bounded() && settings.tile_count()? > 1 => {
            "a layout over several tiles takes a static shape"
        }
        Engine::Inline(_)
        | Engine::Select(_)
        | Engine::Fold(_)
        | Engine::Legalize(_)
        | Engine::Narrow(_)
        | Engine::Fuse(_)
        | Engine::Fit { .. }
        | Engine::Rewrite { .. }
        | Engine::Inplace { .. }
        | Engine::Schedule { .. }
        | Engine::Outline { .. }
        | Engine::Lower(_)
        | Engine::Pack(_)
        | Engine::Repeat { .. }
        | Engine::Custom { .. } => return Ok(()),
    };
    if !graph.is_bounded() {
        return Ok(());
    }
    let subject = format!("the pass `{}`", pass.name);
    Err(tuck_ops::cannot_carry(&subject, &graph.dimensions(), why))
}

fn lower(
    settings: &dyn Settings,
    oracle: &dyn Oracle,
    plan: Arc<Plan>,
    options: &options::Lower,
) -> Checked<Lowered> {
    let target = settings.target()?;
    let kept = settings.kept_inputs(&plan.graph)?;
    tuck_lower::check_memory_names(oracle, &plan.graph, &target)?;
    tuck_lower::lower(oracle, plan, Lowering { options, target: &target, kept: &kept })
}
