//! The table of engines: what running a pass means.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use tuck_config::{Engine, Keep, Pass, Target};
use tuck_ir::syntax::Form;
use tuck_ir::{Diagnostic, Function, FunctionBody, Graph, Limit, Plan, Storage, Value};
use tuck_lower::{Lowering, Proof};
use tuck_ops::{Checked, Oracle};
use tuck_passes::{Fitting, Measured, Outlining};
use tuck_plan::{Scheduling, kept_inputs};
use tuck_program::Program;
use tuck_rewrite::{Inplacing, Rules};

/// A model in one of its three forms.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Ir {
    Graph(Arc<Graph>),
    Plan(Arc<Plan>),
    Program(Arc<Program>),
}

impl Ir {
    /// Which form this is.
    pub fn form(&self) -> Form {
        match self {
            Self::Graph(_) => Form::Graph,
            Self::Plan(_) => Form::Plan,
            Self::Program(_) => Form::Program,
        }
    }

    /// The values and their ops.
    pub fn graph(&self) -> &Graph {
        match self {
            Self::Graph(graph) => graph,
            Self::Plan(plan) => &plan.graph,
            Self::Program(program) => &program.plan.graph,
        }
    }

    /// This as a plan. A graph is the plan with nothing in place.
    fn plan(&self, oracle: &dyn Oracle) -> Checked<Arc<Plan>> {
        match self {
            Self::Graph(graph) => tuck_plan::plain(oracle, graph).map(Arc::new),
            Self::Plan(plan) => Ok(plan.clone()),
            Self::Program(program) => Ok(Arc::new(program.plan.clone())),
        }
    }

    /// This as a program. One that isn't lowered yet gets bytes of its own for each buffer.
    pub fn lowered(&self, oracle: &dyn Oracle) -> Checked<Arc<Program>> {
        match self {
            Self::Program(program) => Ok(program.clone()),
            _ => {
                let asked = Lowering {
                    options: &Default::default(),
                    target: &Target::default(),
                    kept: &[],
                };
                Ok(Arc::new(tuck_lower::lower(oracle, &*self.plan(oracle)?, asked)?.program))
            }
        }
    }

    /// Whether this is a graph without pieces, which is right whenever it is well typed.
    pub(crate) fn is_plain(&self) -> bool {
        let is_plain =
            |function: &&Arc<Function>| function.plan().is_none() && !function.graph().has_pieces();
        matches!(self, Self::Graph(graph) if !graph.has_pieces() && graph.functions().iter().all(is_plain))
    }

    /// Refuses a form whose sizes could overflow when they are added up. A written plan may reach
    /// past its values.
    pub(crate) fn check_bytes(&self) -> Checked<()> {
        let bytes = |graph: &Graph, storage: &[Storage]| {
            let reach = |at: usize| {
                storage.get(at).map_or(0, |storage| storage.view.span().end.max(0) as usize)
            };
            let each = graph.nodes.iter().enumerate();
            each.map(|(at, node)| node.ty.elements().max(reach(at)) * node.ty.dtype.bytes())
                .fold(0, usize::saturating_add)
        };
        let own = match self {
            Self::Graph(graph) => bytes(graph, &[]),
            Self::Plan(plan) => bytes(&plan.graph, &plan.storage.raw),
            Self::Program(program) => bytes(&program.plan.graph, &program.plan.storage.raw),
        };
        let called = self.graph().functions().into_iter();
        let called = called.map(|function| {
            bytes(function.graph(), function.plan().map_or(&[], |plan| &plan.storage.raw))
        });
        Limit::TOTAL_BYTES.check(called.fold(own, usize::saturating_add), "the model")
    }

    /// Refuses a form that is ill-formed, or whose storage is unsafe.
    pub fn verify(&self, oracle: &dyn Oracle) -> Checked<()> {
        tuck_ops::verify(oracle, self.graph())?;
        let callees = self
            .graph()
            .functions()
            .into_iter()
            .filter_map(|function| function.plan())
            .map(|plan| (&plan.graph, &plan.storage));
        let own =
            if let Self::Plan(plan) = self { Some((&plan.graph, &plan.storage)) } else { None };
        let mut stored =
            callees.chain(own).flat_map(|(graph, storage)| graph.nodes.iter().zip(storage));
        if let Some((tuck_ir::Node { name, .. }, _)) =
            stored.find(|(_, storage)| storage.view.span().start < 0)
        {
            return Err(Diagnostic::error(
                "unsafe",
                format!("`{name}` lies before the start of its buffer"),
            )
            .at_value(name, "here"));
        }
        if self.is_plain() {
            Ok(())
        } else {
            tuck_program::check(oracle, &*self.lowered(oracle)?, &[])
        }
    }
}

impl fmt::Display for Ir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Graph(graph) => graph.fmt(f),
            Self::Plan(plan) => plan.fmt(f),
            Self::Program(program) => program.fmt(f),
        }
    }
}

/// What passes share. Each is asked for only by the engines that need it, so only they depend on
/// it.
pub(crate) trait Settings {
    fn oracle(&self) -> &dyn Oracle;

    fn host(&self) -> &dyn crate::Host;

    fn keep(&self) -> Checked<Keep>;

    fn rounding(&self) -> Checked<bool>;

    fn target(&self) -> Checked<Target>;

    fn budget(&self) -> Checked<Option<usize>>;

    /// The model's weights that stand for constants.
    fn untrained(&self) -> BTreeSet<tuck_ir::Name>;

    fn progress(&self, message: &str);

    /// [`run_on_function`], remembered for each function, with no input kept.
    fn run_on_function(&self, pass: &Pass, function: Function) -> Checked<Arc<Function>>;

    fn kept(&self, graph: &Graph) -> Checked<Vec<Value>> {
        self.keep().map(|keep| kept_inputs(graph, |name| keep.keeps(name)))
    }
}

/// Runs a pass on a form that it takes, and on the functions that it calls, and adds its decisions
/// to `notes`.
pub(crate) fn run(
    settings: &dyn Settings,
    pass: &Pass,
    ir: &Ir,
    notes: &mut Vec<Diagnostic>,
) -> Checked<Ir> {
    let edit = |function| settings.run_on_function(pass, function);
    let graph = pass
        .enters_functions()
        .then(|| tuck_ops::map_functions(ir.graph(), edit))
        .transpose()?
        .flatten();
    let made = match (graph, ir) {
        (Some(graph), Ir::Plan(plan)) => run_alone(
            settings,
            pass,
            &Ir::Plan(Arc::new(Plan { graph, storage: plan.storage.clone() })),
            notes,
        ),
        (Some(graph), _) => run_alone(settings, pass, &Ir::Graph(Arc::new(graph)), notes),
        (None, _) => run_alone(settings, pass, ir, notes),
    }?;
    // Later forms only divide these bytes, or share them.
    if made.form() == Form::Graph {
        made.check_bytes()?;
    }
    Ok(made)
}

/// A warning, if skipping a pass that comes too late for this form leaves outputs that it was told
/// to drop.
pub(crate) fn missed(pass: &Pass, ir: &Ir) -> Option<Diagnostic> {
    let Engine::Select(options) = &pass.engine else { return None };
    let is_done = options.outputs.is_empty()
        || ir.graph().results().map(|output| &*output.name).eq(&options.outputs);
    let message =
        format!("`{}` is skipped, since the model is already a {}", pass.name, ir.form().keyword());
    (!is_done).then(|| {
        Diagnostic::warning("skipped-pass", message).help("to choose outputs, start from the graph")
    })
}

/// Runs a pass on a function whose own callees have had it. One that is past the pass's form stays
/// as it is.
pub(crate) fn run_on_function(
    settings: &dyn Settings,
    pass: &Pass,
    function: &Function,
) -> Checked<Arc<Function>> {
    let ir = match &function.body {
        FunctionBody::Graph(graph) => Ir::Graph(Arc::new(graph.clone())),
        FunctionBody::Plan(plan) => Ir::Plan(Arc::new(plan.clone())),
    };
    let ir =
        if pass.takes(ir.form()) { run_alone(settings, pass, &ir, &mut Vec::new())? } else { ir };
    let body = match &ir {
        Ir::Plan(plan) => FunctionBody::Plan(Plan::clone(plan)),
        _ => FunctionBody::Graph(ir.graph().clone()),
    };
    Ok(Arc::new(function.with_body(body)))
}

fn run_alone(
    settings: &dyn Settings,
    pass: &Pass,
    ir: &Ir,
    notes: &mut Vec<Diagnostic>,
) -> Checked<Ir> {
    let (oracle, graph) = (settings.oracle(), ir.graph());
    let as_graph = |graph: Graph| Ir::Graph(Arc::new(graph));
    Ok(match &pass.engine {
        Engine::Inline(options) => {
            let has_code_limit =
                !graph.functions().is_empty() && settings.target()?.code_memory.is_some();
            notes.extend(tuck_passes::unknown_functions(graph, &options.keep));
            as_graph(tuck_passes::inline(oracle, graph, &options.keep, has_code_limit)?)
        }
        Engine::Autodiff(options) => {
            let mut frozen =
                tuck_passes::Frozen { patterns: &options.frozen, names: settings.untrained() };
            if options.freeze_statistics {
                let statistics = tuck_passes::statistics(oracle, graph, &frozen)?;
                frozen.names.extend(statistics);
            }
            let local = tuck_passes::autodiff_except(oracle, graph, &frozen)?;
            as_graph(if options.average {
                tuck_passes::average_gradients(oracle, local)?
            } else {
                local
            })
        }
        Engine::Loss(loss) => as_graph(tuck_passes::add_loss(oracle, graph, loss)?),
        Engine::Optimiser(optimiser) => {
            as_graph(tuck_passes::add_optimiser(oracle, graph, optimiser)?)
        }
        Engine::Fold(options) => as_graph(tuck_passes::fold(oracle, graph, options.limit.0)?),
        Engine::Rewrite { options, rules } => {
            let rules = Rules {
                rules,
                rounding: settings.rounding()?,
                rounds: options.rounds,
                growth: options.growth,
            };
            as_graph(noting(tuck_rewrite::rewrite(oracle, graph, rules)?, notes))
        }
        Engine::Shard(options) => {
            as_graph(noting(tuck_passes::shard(oracle, graph, options)?, notes))
        }
        Engine::Select(options) => as_graph(tuck_passes::select(oracle, graph, &options.outputs)?),
        Engine::Narrow(_) => as_graph(tuck_passes::narrow(oracle, graph)?),
        Engine::Fuse(options) => as_graph(tuck_passes::fuse(oracle, graph, options.max_ops)?),
        Engine::Fit { options, measure } => {
            let measure = |graph: &Graph| measured(settings, measure, graph);
            let remote_memory = settings.target()?.remote_memory.map(|bytes| bytes.0);
            let (budget, rounding, progress) =
                (settings.budget()?, settings.rounding()?, |text: &str| settings.progress(text));
            let asked = Fitting {
                options,
                budget,
                remote_memory,
                rounding,
                measure: &measure,
                progress: &progress,
            };
            let mut fitted = tuck_passes::fit(oracle, graph, asked)?;
            // A budget is for all the tiles together, so meeting it may leave one too full.
            if let Some(capacity) = settings.target()?.tile_memory.filter(|_| budget.is_some())
                && crate::budget::check_tiles(oracle, &measure(&fitted.0)?.program, capacity.0)
                    .is_err()
            {
                fitted = tuck_passes::fit(oracle, graph, Fitting { budget: None, ..asked })?;
            }
            as_graph(noting(fitted, notes))
        }
        Engine::Inplace { options, rules, priorities, values } => {
            let rules = Rules {
                rules,
                rounding: settings.rounding()?,
                rounds: options.rounds,
                growth: options.growth,
            };
            let asked = Inplacing { options, rules, priorities, values, keep: &settings.keep()? };
            Ir::Plan(Arc::new(noting(tuck_rewrite::inplace(oracle, graph, asked)?, notes)))
        }
        Engine::Schedule { options, priorities } => {
            let plan = ir.plan(oracle)?;
            notes.extend(tuck_rewrite::unknown_values(priorities, graph));
            let priorities =
                priorities.iter().map(|given| (given.key.clone(), given.priority)).collect();
            let asked = Scheduling {
                kept: &settings.kept(&plan.graph)?,
                priorities: &priorities,
                fetches: &tuck_plan::fetches(oracle, &plan)?,
                effort: options.effort,
                poll: &|| oracle.poll(),
            };
            Ir::Plan(Arc::new(plan.reordered(&tuck_plan::schedule(&plan, asked).order).plan))
        }
        Engine::Outline { options, replan } => {
            let mut latest = Vec::new();
            let mut replan = |graph: Graph| -> Checked<Plan> {
                latest.clear();
                run_all(settings, replan, &as_graph(graph), &mut latest)?
                    .plan(oracle)
                    .map(Arc::unwrap_or_clone)
            };
            let outlined = tuck_passes::outline(
                oracle,
                &*ir.plan(oracle)?,
                Outlining { options, replan: &mut replan },
            )?;
            let plan = noting(outlined, notes);
            Ir::Plan(Arc::new(noting((plan, latest), notes)))
        }
        Engine::Lower(options) => {
            let plan = ir.plan(oracle)?;
            let asked = Lowering {
                options,
                target: &settings.target()?,
                kept: &settings.kept(&plan.graph)?,
            };
            let lowered = tuck_lower::lower(oracle, &plan, asked)?;
            notes.extend(lowered.notes);
            Ir::Program(Arc::new(lowered.program))
        }
        Engine::Pack(options) => {
            let alignment = options.align.unwrap_or(settings.target()?.alignment).0;
            let (program, proof) =
                tuck_lower::pack(&*ir.lowered(oracle)?, alignment, options, &|| oracle.poll());
            let verdict = if proof == Proof::Optimal { "proved optimal" } else { "the best found" };
            notes.push(Diagnostic::note("packing", verdict));
            // Only lowering can copy an input out of the way, and a written program is past it.
            if options.feedback
                && let Err(error) = tuck_program::check_feedback(&program)
            {
                let warning = Diagnostic::warning("feedback", error.message).help(
                    "if that output is the input's next value, compile the graph or the plan",
                );
                notes.push(Diagnostic { labels: error.labels, ..warning });
            }
            Ir::Program(Arc::new(program))
        }
        Engine::Repeat { passes, limit } => repeat(settings, passes, *limit, ir, notes)?,
        Engine::Custom { name, options } => {
            let made = settings.host().run_engine(name, options, oracle, graph)?;
            tuck_ops::verify(oracle, &made)?;
            as_graph(made)
        }
    })
}

/// What these passes make of a graph, and the last plan on the way.
fn measured(settings: &dyn Settings, passes: &[Pass], graph: &Graph) -> Checked<Measured> {
    let mut ir = Ir::Graph(Arc::new(graph.clone()));
    let mut unlowered = ir.clone();
    for pass in passes {
        ir = run(settings, pass, &ir, &mut Vec::new())?;
        if ir.form() < Form::Program {
            unlowered = ir.clone();
        }
    }
    Ok(Measured {
        plan: unlowered.plan(settings.oracle())?,
        program: ir.lowered(settings.oracle())?,
    })
}

fn noting<T>((made, decisions): (T, Vec<Diagnostic>), notes: &mut Vec<Diagnostic>) -> T {
    notes.extend(decisions);
    made
}

fn run_all(
    settings: &dyn Settings,
    passes: &[Pass],
    ir: &Ir,
    notes: &mut Vec<Diagnostic>,
) -> Checked<Ir> {
    passes.iter().try_fold(ir.clone(), |ir, pass| run(settings, pass, &ir, notes))
}

/// Only the last round's decisions are kept, since the earlier ones may have been overturned.
fn repeat(
    settings: &dyn Settings,
    passes: &[Pass],
    limit: usize,
    ir: &Ir,
    notes: &mut Vec<Diagnostic>,
) -> Checked<Ir> {
    let (mut current, mut latest) = (ir.clone(), Vec::new());
    for _ in 0..limit {
        latest.clear();
        let next = run_all(settings, passes, &current, &mut latest)?;
        if next == current {
            return Ok(noting((next, latest), notes));
        }
        current = next;
    }
    let names = tuck_ir::listed(passes.iter().map(|pass| &pass.name));
    latest.push(
        Diagnostic::warning(
            "unsaturated",
            format!("repeating {names} still changed the model after {limit} rounds"),
        )
        .help("raise `limit`, or look for two passes that undo each other"),
    );
    Ok(noting((current, latest), notes))
}
