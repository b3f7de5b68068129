//! One query for each pass, and the handle through which callers ask for them.

use std::collections::BTreeSet;
use std::sync::Arc;

use tuck_config::{BUILT_IN, Engine, Keep, Overrides, Pass, Pipeline, Target};
use tuck_import::Bindings;
use tuck_ir::syntax::Form;
use tuck_ir::{Diagnostic, Function, Name, Site, did_you_mean};
use tuck_ops::{Checked, Elaboration, MAIN, Oracle};
use tuck_program::Program;

use crate::database::{Db, quote, quoting};
use crate::engines::{self, Settings};
use crate::oracle::Queries;
use crate::setup::{self, Setup};
use crate::{Database, Ir, Model, Outcome, budget};

/// What to compile, and how.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    /// The path of the model.
    pub model: Name,
    /// Which graph of a `.tuck` file to compile.
    pub graph: Name,
    /// The pipeline's name or path.
    pub pipeline: String,
    /// What the command line changes in it.
    pub overrides: Overrides,
    /// The model's dimensions.
    pub bindings: Bindings,
    /// The names that the caller has values for, in place of the model's. A constant among them is
    /// compiled as a weight.
    pub replaced: BTreeSet<Name>,
    /// The most bytes that the arena may take.
    pub budget: Option<usize>,
    /// Whether to run the verifier after every pass. The checker runs on the program regardless.
    pub verify_each: bool,
    /// Whether to go on despite errors in those graphs of the file that this one doesn't call.
    pub is_tolerant: bool,
}

impl Request {
    /// A model through a pipeline, with nothing else set.
    pub fn new(model: &str, pipeline: &str) -> Self {
        Self {
            model: model.into(),
            graph: MAIN.into(),
            pipeline: pipeline.into(),
            overrides: Overrides::default(),
            bindings: Bindings::default(),
            replaced: BTreeSet::new(),
            budget: None,
            verify_each: false,
            is_tolerant: false,
        }
    }
}

/// A request, as the key of its queries.
#[salsa::interned]
struct Job<'db> {
    setup: Setup<'db>,
    request: Request,
}

#[salsa::tracked]
fn model<'db>(db: &'db dyn Db, job: Job<'db>) -> Outcome<Model> {
    crate::model::read(db, *job.setup(db), job.request(db))
}

/// A query of its own, so that `autodiff` hears of no other change to the model.
#[salsa::tracked]
fn untrained<'db>(db: &'db dyn Db, job: Job<'db>) -> BTreeSet<Name> {
    model(db, job).as_ref().map(|model| model.promotions.untrained.clone()).unwrap_or_default()
}

/// The model after `count` passes. Where a pass leaves it as it was before an edit, no later pass
/// runs again.
#[salsa::tracked]
fn after<'db>(db: &'db dyn Db, job: Job<'db>, count: usize) -> Outcome<Ir> {
    if let Some(last) = count.checked_sub(1) {
        return stage(db, job, last).as_ref().map(|(ir, _)| ir.clone()).map_err(Vec::clone);
    }
    let (model, context) = (model(db, job).as_ref().map_err(Vec::clone)?, Context::new(db, job)?);
    Ok(crate::machine::suited(&context.oracle, &model.ir, &context.target()?)?)
}

/// What the pass at a position makes, and its decisions.
#[salsa::tracked]
fn stage<'db>(db: &'db dyn Db, job: Job<'db>, index: usize) -> Outcome<(Ir, Vec<Diagnostic>)> {
    let (before, pass) =
        (after(db, job, index).clone()?, setup::pass_at(db, *job.setup(db), index).clone()?);
    // A model that starts as a plan or a program skips the passes that lead up to that form.
    if before.form() > pass.forms().0 {
        let missed = engines::missed(&pass, &before);
        return Ok((before, Vec::from_iter(missed)));
    }
    db.poll();
    db.host().running(index, &pass.name);
    let (context, mut notes) = (Context { stage: index, ..Context::new(db, job)? }, Vec::new());
    let ir =
        engines::run(&context, &pass, &before, &mut notes).map_err(|error| quoting(db, error))?;
    // A note on a whole rule stays true however the rule is spaced.
    let sites = notes.iter().flat_map(|note| &note.labels).map(|label| &label.site);
    sites
        .filter(|site| matches!(site, Site::Yaml { within: Some(_), .. }))
        .for_each(|site| quote(db, site));
    if job.request(db).verify_each {
        ir.verify(&context.oracle)
            .map_err(|error| as_bug(error, &format!("after `{}`", pass.name)))?;
    }
    Ok((ir, notes))
}

/// A function as one pass finds it. `nested` is that pass's position among those of its stage.
#[salsa::interned]
struct Callee<'db> {
    job: Job<'db>,
    stage: usize,
    nested: usize,
    function: Arc<Function>,
}

/// Editing a graph doesn't run a pass again on the functions that it calls.
#[salsa::tracked]
fn callee_stage<'db>(db: &'db dyn Db, callee: Callee<'db>) -> Checked<Arc<Function>> {
    let (job, stage) = (*callee.job(db), *callee.stage(db));
    let outer = setup::pass_at(db, *job.setup(db), stage).clone()?;
    let pass = outer.with_nested().get(*callee.nested(db)).copied().unwrap_or(&outer);
    db.growth().count_callee();
    let context = Context { stage, is_callee: true, ..Context::new(db, job)? };
    engines::run_on_function(&context, pass, callee.function(db))
        .map_err(|error| quoting(db, error))
}

#[salsa::tracked]
fn checked<'db>(db: &'db dyn Db, job: Job<'db>, count: usize) -> Outcome<Option<Arc<Program>>> {
    let Ir::Program(program) = after(db, job, count).clone()? else { return Ok(None) };
    let context = Context::new(db, job)?;
    let verdict =
        tuck_program::check(&context.oracle, &program, &context.kept(&program.plan.graph)?);
    let written = model(db, job).as_ref().map_err(Vec::clone)?.ir.form();
    let refusal = |error| as_bug(error, "the checker refuses the program");
    verdict.map_err(|error| if written == Form::Graph { refusal(error) } else { error })?;
    // A program that is given as text keeps its steps, so it may lack a copy that this needs.
    if written != Form::Program
        && let Err(error) = tuck_program::check_feedback(&program)
        && !waives_feedback(db, job, count)?
    {
        return Err(refusal(error).into());
    }
    if setup::has_remote_weights(db, *job.setup(db)).clone()? {
        tuck_program::check_weights_are_remote(&context.oracle, &program)?;
    }
    Ok(Some(program))
}

/// Whether one of the first `count` passes packs with `feedback: false`.
fn waives_feedback<'db>(db: &'db dyn Db, job: Job<'db>, count: usize) -> Checked<bool> {
    let waives = |pass: &Pass| matches!(&pass.engine, Engine::Pack(options) if !options.feedback);
    for index in 0..count {
        let pass = setup::pass_at(db, *job.setup(db), index).clone()?;
        if pass.with_nested().into_iter().any(waives) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn as_bug(error: Diagnostic, context: &str) -> Diagnostic {
    // Only a whole program shows that a remote buffer, a shard or a move of code is misused, or
    // that an op declares a false variant, and that is the model's fault.
    if matches!(error.code, "remote-buffer" | "code-loading" | "linked-group" | "shard" | "bad-op")
    {
        return error;
    }
    Diagnostic { labels: error.labels, ..Diagnostic::bug(format!("{context}: {}", error.message)) }
}

struct Context<'db> {
    db: &'db dyn Db,
    job: Job<'db>,
    oracle: Queries<'db>,
    /// The position of the pass that is running.
    stage: usize,
    /// Whether it is running on a function, whose inputs are its own to overwrite.
    is_callee: bool,
}

impl<'db> Context<'db> {
    fn new(db: &'db dyn Db, job: Job<'db>) -> Checked<Self> {
        Ok(Self { db, job, oracle: Queries::new(db, *job.setup(db))?, stage: 0, is_callee: false })
    }
}

impl Settings for Context<'_> {
    fn oracle(&self) -> &dyn Oracle {
        &self.oracle
    }

    fn host(&self) -> &dyn crate::Host {
        self.db.host()
    }

    fn keep(&self) -> Checked<Keep> {
        if self.is_callee {
            Ok(Keep::All(false))
        } else {
            setup::keep(self.db, *self.job.setup(self.db)).clone()
        }
    }

    fn rounding(&self) -> Checked<bool> {
        setup::rounding(self.db, *self.job.setup(self.db)).clone()
    }

    fn target(&self) -> Checked<Target> {
        setup::target(self.db, *self.job.setup(self.db)).clone()
    }

    fn budget(&self) -> Checked<Option<usize>> {
        Ok(self
            .job
            .request(self.db)
            .budget
            .into_iter()
            .chain(self.target()?.memory.map(|bytes| bytes.0))
            .min())
    }

    fn untrained(&self) -> BTreeSet<Name> {
        untrained(self.db, self.job).clone()
    }

    fn progress(&self, message: &str) {
        self.db.host().progress(message);
    }

    fn run_on_function(&self, pass: &Pass, function: Function) -> Checked<Arc<Function>> {
        let outer = setup::pass_at(self.db, *self.job.setup(self.db), self.stage).clone()?;
        let nested = outer.with_nested().iter().position(|&nested| nested == pass).unwrap_or(0);
        callee_stage(
            self.db,
            Callee::new(self.db, self.job, self.stage, nested, Arc::new(function)),
        )
        .clone()
    }
}

/// A model and a pipeline that has been read. Each answer is computed when it is first asked for.
pub struct Compilation<'db> {
    context: Context<'db>,
    pipeline: &'db Pipeline,
}

impl Database {
    /// A pipeline in which every name is known, and the oracle for its ops.
    pub fn pipeline(
        &self,
        name: &str,
        overrides: &Overrides,
    ) -> Checked<(&Pipeline, impl Oracle + use<'_>)> {
        let setup = Setup::new(self, name.to_string(), overrides.clone());
        setup::resolved(self, setup).clone()?;
        Ok((
            setup::pipeline(self, setup).as_ref().map_err(Diagnostic::clone)?,
            Queries::new(self, setup)?,
        ))
    }

    /// Reads the pipeline of a request.
    pub fn compile(&self, request: &Request) -> Checked<Compilation<'_>> {
        let (pipeline, _) = self.pipeline(&request.pipeline, &request.overrides)?;
        let setup = Setup::new(self, request.pipeline.clone(), request.overrides.clone());
        self.growth().count_request(request);
        Ok(Compilation { context: Context::new(self, Job::new(self, setup, request))?, pipeline })
    }

    /// The files that a request now reads, but for the embedded ones: its model, its pipeline's
    /// YAML files, and those of fixed inputs. They include any that is missing or broken, since
    /// mending it changes the result.
    pub fn sources(&self, request: &Request) -> BTreeSet<Name> {
        let (pipeline, files) = setup::reading(
            self,
            Setup::new(self, request.pipeline.clone(), request.overrides.clone()),
        );
        files
            .iter()
            .chain([&request.model])
            .chain(pipeline.iter().flat_map(crate::interface::files))
            .filter(|path| !path.starts_with(BUILT_IN))
            .cloned()
            .collect()
    }
}

impl<'db> Compilation<'db> {
    /// The pipeline.
    pub fn pipeline(&self) -> &'db Pipeline {
        self.pipeline
    }

    /// What was asked for.
    pub fn request(&self) -> &'db Request {
        self.context.job.request(self.context.db)
    }

    /// The oracle for the pipeline's ops.
    pub fn oracle(&self) -> &dyn Oracle {
        &self.context.oracle
    }

    /// The graphs of a `.tuck` file, typed as far as they can be.
    pub fn elaboration(&self) -> Checked<&'db Elaboration> {
        let Context { db, job, .. } = self.context;
        crate::model::elaboration(db, *job.setup(db), db.file(&job.request(db).model))
            .as_ref()
            .map_err(Diagnostic::clone)
    }

    /// The errors in the syntax and the types of a `.tuck` file.
    pub fn text_errors(&self) -> Vec<Diagnostic> {
        let Context { db, job, .. } = self.context;
        let Request { model, graph, .. } = job.request(db);
        let errors = crate::model::typed(db, *job.setup(db), db.file(model), graph).err();
        self.with_includes(&errors.unwrap_or_default())
    }

    /// The model as it was read.
    pub fn model(&self) -> Outcome<&'db Model> {
        let model = model(self.context.db, self.context.job)
            .as_ref()
            .map_err(|errors| self.with_includes(errors))?;
        let inputs = || model.ir.graph().inputs().map(|(_, node)| &node.name);
        if let Keep::Named(names) = &self.pipeline.keep
            && let Some(name) = names.iter().find(|name| !inputs().any(|input| input == *name))
        {
            let site = Site::yaml(&self.pipeline.file).field("keep");
            return Err(Diagnostic::error(
                "unknown-name",
                format!("the model has no input called `{name}` to keep"),
            )
            .at(site, "here")
            .help(did_you_mean(name, inputs()))
            .into());
        }
        match self.pipeline.passes.first() {
            Some((first, site))
                if model.ir.form() < first.forms().0 && !first.takes(model.ir.form()) =>
            {
                Err(first.misplaced(model.ir.form(), site.clone()).into())
            }
            _ => Ok(model),
        }
    }

    /// The model after the first `count` passes.
    pub fn after(&self, count: usize) -> Outcome<Ir> {
        self.model()?;
        // Asking in order keeps the queries from nesting as deep as the pipeline is long.
        (0..count).for_each(|count| _ = after(self.context.db, self.context.job, count));
        after(self.context.db, self.context.job, count)
            .clone()
            .map_err(|errors| self.with_includes(&errors))
    }

    /// What the program must compute: the model after the last pass that changes its results, or
    /// else as it was read.
    pub fn source(&self) -> Outcome<Ir> {
        match self.pipeline.passes.iter().rposition(|(pass, _)| pass.changes_results()) {
            Some(last) => self.after(last + 1),
            None => Ok(self.model()?.ir.clone()),
        }
    }

    /// A body or a rule may be at fault only once it meets the model's types.
    fn with_includes(&self, errors: &[Diagnostic]) -> Vec<Diagnostic> {
        errors.iter().map(|error| self.pipeline.with_includes(error.clone())).collect()
    }

    /// The program, proved safe and within its budget.
    pub fn program(&self) -> Outcome<Arc<Program>> {
        let program = self.unbudgeted()?;
        if let Some(capacity) = self.context.target()?.tile_memory {
            budget::check_tiles(&self.context.oracle, &program, capacity.0)?;
        }
        match self.context.budget()? {
            Some(budget) if program.arena_bytes() > budget => {
                Err(budget::refusal(&program, budget, self.pipeline, self.model()?.ir.is_plain())
                    .into())
            }
            _ => Ok(program),
        }
    }

    /// The program, proved safe, whether or not it meets its budget.
    pub fn unbudgeted(&self) -> Outcome<Arc<Program>> {
        let count = self.pipeline.passes.len();
        let form = self.after(count)?.form();
        checked(self.context.db, self.context.job, count).clone()?.ok_or_else(|| {
            let site = self
                .pipeline
                .passes
                .last()
                .map_or(Site::yaml(&self.pipeline.file), |(_, site)| site.clone());
            let error = Diagnostic::error(
                "pass-order",
                format!("the pipeline ends in a {}, not a program", form.keyword()),
            );
            error
                .at(site, "the last pass")
                .help("add `lower` and `pack`, or ask for `--emit ir`")
                .into()
        })
    }

    /// The decisions and warnings of the first `count` passes.
    pub fn notes(&self, count: usize) -> impl Iterator<Item = &'db Diagnostic> + use<'db> {
        let Context { db, job, .. } = self.context;
        (0..count)
            .filter_map(move |index| stage(db, job, index).as_ref().ok())
            .flat_map(|(_, notes)| notes)
    }
}
