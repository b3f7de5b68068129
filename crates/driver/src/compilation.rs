//! The handle through which callers ask for a model, its stages and its program.

use std::collections::BTreeSet;
use std::sync::Arc;

use tuck_config::{BUILT_IN, Keep, ListedPass, Overrides, Pipeline};
use tuck_ir::syntax::Form;
use tuck_ir::{Cause, Diagnostic, Graph, MatchFate, Name, Severity, Site, did_you_mean};
use tuck_ops::{Checked, Elaboration, Oracle};
use tuck_program::Program;

use crate::database::{Database, Db};
use crate::engines::Settings;
use crate::ir::Ir;
use crate::model::Model;
use crate::oracle::DbOracle;
use crate::request::{Outcome, Request};
use crate::setup::{self, Setup};
use crate::stages::{self, Job, JobSettings};
use crate::{budget, illegal, interface, memories, saved, text};

/// A model, with a pipeline that has been read. Each answer is computed when it is first asked for.
pub struct Compilation<'db> {
    db: &'db dyn Db,
    job: Job,
    settings: JobSettings<'db>,
    pipeline: &'db Pipeline,
}

impl Database {
    /// A pipeline in which every name is known, and the oracle for its ops.
    pub fn pipeline(
        &self,
        name: &str,
        overrides: &Overrides,
    ) -> Checked<(&Pipeline, impl Oracle + use<'_>)> {
        let setup = Setup::intern(self, name, overrides);
        setup::resolved(self, setup).clone()?;
        Ok((setup::pipeline(self, setup)?, DbOracle::new(self, setup)?))
    }

    /// Reads the pipeline of a request. The model is not read until something needs it.
    pub fn compile(&self, request: &Request) -> Checked<Compilation<'_>> {
        let (pipeline, _) = self.pipeline(&request.pipeline, &request.overrides)?;
        let setup = Setup::of_request(self, request);
        let job = Job::intern(self, &setup, request);
        let settings = JobSettings::new(self, job, DbOracle::new(self, setup)?);
        Ok(Compilation { db: self, job, settings, pipeline })
    }

    /// The files that a request now reads, except the embedded ones: its model, its pipeline's YAML
    /// files, and those of its fixed inputs. A file that is missing or broken is listed too, since
    /// mending it changes the result.
    pub fn sources(&self, request: &Request) -> BTreeSet<Name> {
        let reading = setup::reading(self, Setup::of_request(self, request));
        let mut paths = reading.files.clone();
        paths.insert(request.model.clone());
        paths.extend(request.plan.clone());
        if let Ok(pipeline) = &reading.pipeline {
            paths.extend(interface::files(pipeline).cloned());
        }
        paths.retain(|path| !path.starts_with(BUILT_IN));
        paths
    }
}

impl<'db> Compilation<'db> {
    /// The pipeline.
    pub fn pipeline(&self) -> &'db Pipeline {
        self.pipeline
    }

    /// What was asked for.
    pub fn request(&self) -> &'db Request {
        self.job.request(self.db)
    }

    /// The oracle for the pipeline's ops.
    pub fn oracle(&self) -> &dyn Oracle {
        self.settings.oracle()
    }

    /// The graphs of a `.tuck` file, typed as far as they can be.
    pub fn elaboration(&self) -> Checked<&'db Elaboration> {
        let file = self.db.file(&self.request().model);
        let elaboration = text::elaboration(self.db, *self.job.setup(self.db), file);
        elaboration.as_deref().map_err(Diagnostic::clone)
    }

    /// The errors in the syntax and the types of a `.tuck` file.
    pub fn text_errors(&self) -> Vec<Diagnostic> {
        let Request { model, graph, .. } = self.request();
        match text::typed(self.db, *self.job.setup(self.db), self.db.file(model), graph) {
            Ok(_) => Vec::new(),
            Err(errors) => self.with_includes(&errors),
        }
    }

    /// The model as it was read, if it suits the pipeline.
    pub fn model(&self) -> Outcome<&'db Model> {
        let model = stages::model(self.db, self.job)
            .as_ref()
            .map_err(|errors| self.with_includes(errors))?;
        check_kept_inputs(self.pipeline, model.ir.graph())?;
        check_first_pass(self.pipeline, model.ir.form())?;
        Ok(model)
    }

    /// The model after the first `count` passes.
    pub fn after(&self, count: usize) -> Outcome<Ir> {
        self.model()?;
        // Asking in order keeps the queries from nesting as deep as the pipeline is long.
        for earlier in 0..count {
            _ = stages::after(self.db, self.job, earlier);
        }
        match stages::after(self.db, self.job, count) {
            Ok(ir) => Ok(ir.clone()),
            Err(errors) if errors.iter().any(|error| error.cause == Cause::IllegalOps) => {
                let failed = (0..count).rfind(|&it| self.input_of(it).is_some()).unwrap_or(0);
                Err(illegal::explain(self, failed, &errors[0]))
            }
            Err(errors) => Err(self.with_includes(errors)),
        }
    }

    /// The model that the pass at a position is given, unless an earlier one fails.
    pub(crate) fn input_of(&self, position: usize) -> Option<Ir> {
        stages::after(self.db, self.job, position).as_ref().ok().cloned()
    }

    /// What the program must compute: the model after the last pass that changes its results, or
    /// else as it was read.
    pub fn source(&self) -> Outcome<Ir> {
        match self.pipeline.passes.iter().rposition(|listed| listed.pass.changes_results()) {
            Some(last) => self.after(last + 1),
            None => Ok(self.model()?.ir.clone()),
        }
    }

    /// The program, proved safe and within its budget.
    pub fn program(&self) -> Outcome<Arc<Program>> {
        let program = self.unbudgeted()?;
        if let Some(capacity) = self.settings.target()?.tile_memory {
            budget::check_tiles(self.oracle(), &program, capacity.bytes())?;
        }
        memories::check(&program, self.pipeline, &self.model()?.ir)?;
        if let Some(budget) = self.settings.budget()?
            && program.arena_bytes() > budget
        {
            return Err(budget::refusal(&program, budget, self.pipeline, &self.model()?.ir).into());
        }
        Ok(program)
    }

    /// The program, proved safe, whether or not it meets its budget.
    pub fn unbudgeted(&self) -> Outcome<Arc<Program>> {
        let count = self.pipeline.passes.len();
        let form = self.after(count)?.form();
        let program = stages::checked(self.db, self.job, count).clone()?;
        program.ok_or_else(|| ends_too_early(self.pipeline, form).into())
    }

    /// The text of `program`, which is this compilation's, as [`Request::plan`] takes it back.
    pub fn saved_text(&self, program: &Program) -> Outcome<String> {
        Ok(format!("{}{program}", saved::header(self.db, self.job)?))
    }

    /// The decisions and warnings of the first `count` passes.
    pub fn notes(&self, count: usize) -> impl Iterator<Item = &'db Diagnostic> + use<'db> {
        let Self { db, job, .. } = *self;
        let outputs =
            (0..count).filter_map(move |position| stages::stage(db, job, position).as_ref().ok());
        // A rule that is chosen or not needed is no decision that anyone would question.
        outputs.flat_map(|output| output.notes.iter()).filter(|note| {
            !matches!(note.cause, Cause::RuleMatch(MatchFate::Chosen | MatchFate::Unneeded))
        })
    }

    /// The warnings of the first `count` passes. This is quicker than picking them from all the
    /// notes.
    pub fn warnings(&self, count: usize) -> impl Iterator<Item = &'db Diagnostic> + use<'db> {
        let Self { db, job, .. } = *self;
        let outputs = (0..count).flat_map(move |position| stages::stage(db, job, position));
        let notes = outputs.flat_map(|output| output.notes.worded());
        notes.filter(|note| note.severity > Severity::Note)
    }

    /// Every note of the pass at a position.
    pub(crate) fn notes_of(
        &self,
        position: usize,
    ) -> impl Iterator<Item = &'db Diagnostic> + use<'db> {
        stages::stage(self.db, self.job, position).iter().flat_map(|output| output.notes.iter())
    }

    /// Adds the chain of includes to errors that lie in the pipeline's files. A body or a rule
    /// there may turn out to be at fault only once it meets the model's types.
    fn with_includes(&self, errors: &[Diagnostic]) -> Vec<Diagnostic> {
        errors.iter().map(|error| self.pipeline.with_includes(error.clone())).collect()
    }
}

/// Refuses a name under the pipeline's `keep` that is no input of the model.
fn check_kept_inputs(pipeline: &Pipeline, graph: &Graph) -> Checked<()> {
    let Keep::Named(names) = &pipeline.keep else { return Ok(()) };
    let inputs = || graph.arguments().map(|(_, node)| &node.name);
    let Some(unknown) = names.iter().find(|&name| !inputs().any(|input| input == name)) else {
        return Ok(());
    };
    let message = format!("the model has no input called `{unknown}` to keep");
    Err(Diagnostic::error("unknown-name", message)
        .at(Site::yaml(&pipeline.file).field("keep"), "here")
        .help(did_you_mean(unknown, inputs())))
}

/// Refuses a pipeline that starts from a later form than the model has.
fn check_first_pass(pipeline: &Pipeline, form: Form) -> Checked<()> {
    let Some(ListedPass { pass: first, site }) = pipeline.passes.first() else { return Ok(()) };
    let takes = first.forms().takes;
    if form < takes && !first.takes(form) {
        return Err(first.misplaced(form, site.clone()));
    }
    Ok(())
}

fn ends_too_early(pipeline: &Pipeline, form: Form) -> Diagnostic {
    let site = match pipeline.passes.last() {
        Some(last) => last.site.clone(),
        None => Site::yaml(&pipeline.file),
    };
    let message = format!("the pipeline ends in a {}, not a program", form.keyword());
    Diagnostic::error("pass-order", message)
        .at(site, "the last pass")
        .help("add `lower` and `pack`, or ask for `--emit ir`")
}
