//! The queries that take a model through its passes, and check the program that results.
//!
//! [`stage`] runs one pass, and [`after`] is its result without the decisions. The next pass reads
//! only `after`. So where an edit leaves a pass's model as it was, no later pass runs again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tuck_config::{Engine, Keep, Pass, PortPlaces, Target};
use tuck_ir::syntax::Form;
use tuck_ir::{Cause, Diagnostic, Function, Name, Site};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;
use tuck_segment::Recall;

use crate::database::Db;
use crate::derived::DerivedPieces;
use crate::engines::{self, PassOutput, Rehearsal, Settings, run_flops};
use crate::files::{depend_on_labels, depend_on_wording};
use crate::history::{RecallingOracle, Stage, history};
use crate::host::Host;
use crate::ir::Ir;
use crate::keys::key;
use crate::machine;
use crate::model::Model;
use crate::oracle::{DbOracle, with_oracle};
use crate::request::{Outcome, Request};
use crate::saved;
use crate::segments::{SegmentMemo, SegmentQueries};
use crate::setup::{self, Setup};

key! {
    /// A request, as the key of its queries. Its memos hold every stage of a model.
    pub(crate) struct Job(JobFields, weight = 256) {
        pub(crate) setup: Setup,
        pub(crate) request: Request,
    }
}

/// The model as it was read.
#[salsa::tracked]
pub(crate) fn model(db: &dyn Db, job: Job) -> Outcome<Model> {
    let read = |recall: &_| crate::model::read(db, *job.setup(db), job.request(db), recall);
    history(db, job).run_stage(Stage::Read, read)
}

/// This is a query of its own so that `autodiff` depends on nothing else of the model as read.
#[salsa::tracked]
fn untrained(db: &dyn Db, job: Job) -> BTreeSet<Name> {
    model(db, job).as_ref().map(|model| model.promotions.untrained.clone()).unwrap_or_default()
}

/// This is a query of its own so that `schedule` depends on nothing else of the model as read.
#[salsa::tracked]
fn priorities(db: &dyn Db, job: Job) -> BTreeMap<Name, i64> {
    model(db, job).as_ref().map(|model| model.priorities.clone()).unwrap_or_default()
}

/// The model after `count` passes.
#[salsa::tracked]
pub(crate) fn after(db: &dyn Db, job: Job, count: usize) -> Outcome<Ir> {
    if let Some(last) = count.checked_sub(1) {
        let output = stage(db, job, last).as_ref().map_err(Vec::clone)?;
        return Ok(output.ir.clone());
    }
    let model = model(db, job).as_ref().map_err(Vec::clone)?;
    with_settings(db, job, |settings| {
        Ok(machine::adapt(settings.oracle(), &model.ir, &settings.target()?)?)
    })
}

/// What the stage before this position knows of the pass after it. As with [`after`], reading this
/// and not that stage keeps its decisions from mattering.
#[salsa::tracked]
fn rehearsal(db: &dyn Db, job: Job, position: usize) -> Option<Arc<Rehearsal>> {
    stage(db, job, position.checked_sub(1)?).as_ref().ok()?.next.clone()
}

/// Runs the pass at a position of the pipeline. The queries that read this compare what they take
/// from it, so salsa needn't.
#[salsa::tracked(no_eq)]
pub(crate) fn stage(db: &dyn Db, job: Job, position: usize) -> Outcome<PassOutput> {
    if saved::replaces_pass(db, job, position)? {
        return Ok(PassOutput::new(saved::program(db, job).clone()?, Vec::new()));
    }
    let before = after(db, job, position).clone()?;
    let pass = setup::pass_at(db, *job.setup(db), position).as_ref().map_err(Diagnostic::clone)?;
    // A model that starts as a plan or a program skips the passes that lead up to that form.
    if before.form() > pass.forms().takes {
        return Ok(engines::skip(pass, before));
    }

    db.poll();
    db.host().running(position, &pass.name);
    let output = match rehearsal(db, job, position) {
        Some(rehearsal) if rehearsal.pass == *pass => {
            db.poll();
            rehearsal.output.clone()
        }
        _ => {
            let output = with_settings(db, job, |settings| {
                let settings = JobSettings { stage: position, ..settings };
                let run = |recall: &_| engines::run(&settings, recall, pass, &before);
                history(db, job).run_stage(Stage::Pass(position), run)
            });
            output.inspect_err(|error| depend_on_labels(db, error))?
        }
    };
    db.leftovers().hold(&output.ir);
    for label in output.notes.worded().flat_map(|note| &note.labels) {
        // A note on a whole rule stays true however the rule is spaced.
        if matches!(label.site, Site::Yaml { within: Some(_), .. }) {
            depend_on_wording(db, &label.site);
        }
    }

    if job.request(db).verify_each {
        let written_as = written_form(db, job)?;
        let blame_pass = |error| match output.ir.form() {
            // A fault in storage that the user wrote may show only once it is packed.
            Form::Program if written_as != Form::Graph => error,
            _ => as_bug(error, &format!("after `{}`", pass.name)),
        };
        with_oracle(db, *job.setup(db), |oracle| output.ir.verify(&oracle)).map_err(blame_pass)?;
    }
    Ok(output)
}

key! {
    /// A function, as one pass finds it.
    struct CalleeAtPass(CalleeAtPassFields, weight = 8) {
        job: Job,
        /// The position of the stage in the pipeline.
        stage: usize,
        /// The position of the pass among those nested in that stage, which is itself the first.
        nested: usize,
        function: Arc<Function>,
    }
}

/// Runs a pass on one function. So an edit to a graph runs no pass again on the functions that it
/// calls.
#[salsa::tracked]
fn callee_stage(db: &dyn Db, callee: CalleeAtPass) -> Checked<Arc<Function>> {
    let job = *callee.job(db);
    let stage = *callee.stage(db);
    let outer = setup::pass_at(db, *job.setup(db), stage).clone()?;
    let pass = outer.with_nested().get(*callee.nested(db)).copied().unwrap_or(&outer);

    let function = with_settings(db, job, |settings| {
        let settings = JobSettings { stage, is_in_callee: true, ..settings };
        engines::run_on_function(&settings, pass, callee.function(db))
    });
    function.inspect_err(|error| depend_on_labels(db, error))
}

/// The program after `count` passes, once the checker has proved it. There is none if those passes
/// end in an earlier form.
#[salsa::tracked(no_eq)]
pub(crate) fn checked(db: &dyn Db, job: Job, count: usize) -> Outcome<Option<Arc<Program>>> {
    let Ir::Program(program) = after(db, job, count).clone()? else { return Ok(None) };
    with_settings(db, job, |settings| {
        history(db, job).run_stage(Stage::Check, |recall| check(&settings, recall, &program, count))
    })?;
    Ok(Some(program))
}

/// Proves the program that the first `count` passes have made.
fn check(
    settings: &JobSettings<'_>,
    recall: &Recall,
    program: &Arc<Program>,
    count: usize,
) -> Outcome<()> {
    let JobSettings { db, job, .. } = *settings;
    let model_now = &Ir::Program(program.clone());
    let oracle = &RecallingOracle { oracle: settings.oracle(), recall, model: model_now };
    let kept = settings.kept_inputs(&program.plan.graph)?;
    let written_as = written_form(db, job)?;
    let blame_tuck = |error| as_bug(error, "the checker refuses the program");

    if let Err(error) = tuck_program::check(oracle, program, &kept) {
        // If the user wrote the storage, the fault may well be theirs.
        let error = if written_as == Form::Graph { blame_tuck(error) } else { error };
        return Err(error.into());
    }
    // A program that is given as text keeps its steps, so it may lack a copy that this needs.
    if written_as != Form::Program
        && let Err(error) = tuck_program::check_feedback(program)
        && !waives_feedback(db, job, count)?
    {
        return Err(blame_tuck(error).into());
    }
    if setup::has_remote_weights(db, *job.setup(db)).clone()? {
        tuck_program::check_weights_are_remote(oracle, program)?;
    }
    Ok(())
}

/// The form in which the user gave the model. This is a query of its own so that a stage depends on
/// nothing else of the model as read.
#[salsa::tracked(returns(clone))]
fn written_form(db: &dyn Db, job: Job) -> Outcome<Form> {
    if job.request(db).plan.is_some() {
        return Ok(Form::Program);
    }
    Ok(model(db, job).as_ref().map_err(Vec::clone)?.ir.form())
}

/// Whether one of the first `count` passes packs with `feedback: false`.
fn waives_feedback(db: &dyn Db, job: Job, count: usize) -> Checked<bool> {
    let waives = |pass: &Pass| matches!(&pass.engine, Engine::Pack(options) if !options.feedback);
    for position in 0..count {
        let pass = setup::pass_at(db, *job.setup(db), position).clone()?;
        if pass.with_nested().into_iter().any(waives) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Reports a fault in something that tuck made as a bug, unless it is the model's own misuse, which
/// may show only in a whole program.
fn as_bug(error: Diagnostic, context: &str) -> Diagnostic {
    if error.cause == Cause::Misuse {
        return error;
    }
    Diagnostic { labels: error.labels, ..Diagnostic::bug(format!("{context}: {}", error.message)) }
}

/// Runs the `work` of a query with the settings of a job, as [`with_oracle`] does with an oracle.
fn with_settings<T, E: From<Diagnostic>>(
    db: &dyn Db,
    job: Job,
    work: impl FnOnce(JobSettings<'_>) -> Result<T, E>,
) -> Result<T, E> {
    with_oracle(db, *job.setup(db), |oracle| work(JobSettings::new(db, job, oracle)))
}

/// The settings of a job, each of which is answered by a query.
pub(crate) struct JobSettings<'db> {
    db: &'db dyn Db,
    job: Job,
    oracle: DbOracle<'db>,
    segments: SegmentQueries<'db>,
    /// The position of the pass that is running.
    stage: usize,
    /// Whether that pass is running on a function.
    is_in_callee: bool,
}

impl<'db> JobSettings<'db> {
    pub(crate) fn new(db: &'db dyn Db, job: Job, oracle: DbOracle<'db>) -> Self {
        let segments = SegmentQueries { db, setup: *job.setup(db) };
        Self { db, job, oracle, segments, stage: 0, is_in_callee: false }
    }

    fn setup(&self) -> Setup {
        *self.job.setup(self.db)
    }
}

impl Settings for JobSettings<'_> {
    fn oracle(&self) -> &dyn Oracle {
        &self.oracle
    }

    fn segments(&self) -> &dyn SegmentMemo {
        &self.segments
    }

    fn host(&self) -> &dyn Host {
        self.db.host()
    }

    fn keep(&self) -> Checked<Keep> {
        // A function's inputs are copies of its arguments, which it is free to overwrite.
        if self.is_in_callee {
            return Ok(Keep::All(false));
        }
        setup::keep(self.db, self.setup()).clone()
    }

    fn input_places(&self) -> Checked<PortPlaces> {
        if self.is_in_callee {
            return Ok(PortPlaces::default());
        }
        setup::input_places(self.db, self.setup()).clone()
    }

    fn rounding(&self) -> Checked<bool> {
        setup::rounding(self.db, self.setup()).clone()
    }

    fn tile_count(&self) -> Checked<usize> {
        setup::tile_count(self.db, self.setup()).clone()
    }

    fn target(&self) -> Checked<Target> {
        setup::target(self.db, self.setup()).clone()
    }

    fn requested_budget(&self) -> Option<usize> {
        self.job.request(self.db).budget
    }

    fn written_flops(&self) -> Checked<u64> {
        // What a function has saved is not known apart from its callers.
        if self.is_in_callee {
            return Ok(0);
        }
        // Passes only lower the arithmetic, but for those that add gradients, and for `fit`.
        let mut most = 0;
        for count in 0..=self.stage {
            if let Ok(earlier) = after(self.db, self.job, count) {
                most = most.max(run_flops(&self.oracle, earlier.graph())?);
            }
            let next = setup::pass_at(self.db, self.setup(), count).clone()?;
            if matches!(next.engine, Engine::Fit { .. }) {
                break;
            }
        }
        Ok(most)
    }

    fn priorities(&self) -> BTreeMap<Name, i64> {
        priorities(self.db, self.job).clone()
    }

    fn untrained(&self) -> BTreeSet<Name> {
        untrained(self.db, self.job).clone()
    }

    fn keep_pieces(&self, pieces: DerivedPieces) {
        *self.db.derived_pieces() = pieces;
    }

    fn run_on_function(&self, pass: &Pass, function: Function) -> Checked<Arc<Function>> {
        // The key holds the pass's position and not the pass, so an edit to it makes no new key.
        let outer = setup::pass_at(self.db, self.setup(), self.stage).clone()?;
        let nested = outer.with_nested().iter().position(|&nested| nested == pass).unwrap_or(0);
        let callee =
            CalleeAtPass::intern(self.db, &self.job, &self.stage, &nested, &Arc::new(function));
        callee_stage(self.db, callee).clone()
    }
}
