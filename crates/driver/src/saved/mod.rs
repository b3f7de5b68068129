//! A program that was saved from a model, and is taken back in place of planning.
//!
//! The text of a program holds its steps and its constants, but not its weights. So the model is
//! still imported, to learn where those lie. Then the saved program stands for the result of every
//! pass that only changes how the model is computed, and goes to the checker like any other.
//!
//! The checker proves a program safe, but can't tell what it was compiled from. The header of the
//! text says that:
//!
//! ```text
//! # fingerprint: 5d1c07a9e2b4f830-09c2aa41d7be33c0
//! # dim: batch=1
//! # fix: sr=16000
//! ```
//!
//! The [`Fingerprint`] must be that of the model which is given. The other lines are the options
//! that the model was imported with, so that nobody need give them again.

mod fingerprint;
mod ports;

use tuck_config::GivenValue;
use tuck_ir::{Diagnostic, Name};
use tuck_ops::Checked;

use self::fingerprint::Fingerprint;
use crate::database::{Database, Db};
use crate::directives::{Directive, HeaderKey, check_versions, directives};
use crate::format::ModelFormat;
use crate::header::Header;
use crate::ir::Ir;
use crate::request::{Outcome, Request};
use crate::stages::{self, Job};
use crate::{files, model, setup};

impl Database {
    /// If a request has a saved plan, gives it the options that the plan was saved with. A plan of
    /// another model is refused.
    pub fn apply_saved_options(&self, request: &mut Request) -> Checked<()> {
        let Some(plan) = request.plan.clone() else { return Ok(()) };
        let directives = read_header(self, &plan)?;
        // The options may not suit another model, so the real cause is looked for first.
        Fingerprint::of_header(&plan, &directives)?.check_model(self, &plan, &request.model)?;
        Header::apply_model_options(self, &directives, request)
    }
}

fn read_header<'db>(db: &'db dyn Db, plan: &Name) -> Checked<Vec<Directive<'db>>> {
    if ModelFormat::of(plan) != Ok(ModelFormat::Text) {
        return Err(refusal(format!("`{plan}` is not a saved plan"))
            .help("give the `.tuck` file that `tuck compile --emit program` wrote"));
    }
    let directives = directives(plan, files::text(db, db.file(plan))?);
    check_versions(&directives)?;
    Ok(directives)
}

/// How many passes it takes to settle what the model computes. Only training needs any.
fn deciding_passes(db: &dyn Db, job: Job) -> Checked<usize> {
    let passes = &setup::pipeline(db, *job.setup(db))?.passes;
    Ok(passes.iter().rposition(|listed| listed.pass.changes_results()).map_or(0, |last| last + 1))
}

/// Whether a job has a saved program that stands for the result of the pass at this position.
pub(crate) fn replaces_pass(db: &dyn Db, job: Job, position: usize) -> Checked<bool> {
    Ok(job.request(db).plan.is_some() && position >= deciding_passes(db, job)?)
}

/// The saved program of a job, if it was saved from the job's model with the job's options.
#[salsa::tracked]
pub(crate) fn program(db: &dyn Db, job: Job) -> Outcome<Ir> {
    let request = job.request(db);
    let Some(plan) = &request.plan else { return Err(Diagnostic::bug("no plan is given").into()) };
    let fingerprint = Fingerprint::of_header(plan, &read_header(db, plan)?)?;
    fingerprint.check_model(db, plan, &request.model)?;

    let as_model = Request::new(plan, &request.pipeline);
    let in_plan = |error: Diagnostic| Diagnostic {
        message: format!("in the plan `{plan}`: {}", error.message),
        ..error
    };
    let saved = model::read_as_written(db, *job.setup(db), &as_model)
        .map_err(|errors| errors.into_iter().map(in_plan).collect::<Vec<_>>())?;
    if !matches!(saved, Ir::Program(_)) {
        let form = saved.form().keyword();
        let message = format!("`{plan}` holds a `{form}`, and not a `program`");
        return Err(refusal(message).help(SAVE_AGAIN).into());
    }

    let source = stages::after(db, job, deciding_passes(db, job)?).clone()?;
    ports::check(plan, saved.graph(), source.graph())?;
    let given = Fingerprint::of_job(db, job)?;
    fingerprint.check_weights(plan, &request.model, &given)?;
    fingerprint.check_options(plan, &given)?;
    Ok(saved)
}

/// The lines that go above a job's program when it is saved. A text has no weights to come back
/// for, so its program needs none.
pub(crate) fn header(db: &dyn Db, job: Job) -> Outcome<String> {
    let request = job.request(db);
    if ModelFormat::of(&request.model)? == ModelFormat::Text {
        return Ok(String::new());
    }
    let mut text = format!("# {}: {}\n", Directive::FINGERPRINT, Fingerprint::of_job(db, job)?);
    let mut add = |key: HeaderKey, name: &str, value: Option<String>| {
        // An option that no line can hold is left out. It must then be given again.
        if name.trim() == name && !name.contains(|c: char| c == '=' || c.is_control()) {
            let value = value.map(|value| format!("={value}")).unwrap_or_default();
            text += &format!("# {}: {name}{value}\n", key.name());
        }
    };
    let pipeline = setup::pipeline(db, *job.setup(db))?;
    for (name, size) in &setup::dims(db, *job.setup(db), request)? {
        add(HeaderKey::Dim, name, Some(size.to_string()));
    }
    for (name, fix) in &pipeline.fixed {
        if let GivenValue::Number(number) = &fix.value {
            add(HeaderKey::Fix, name, Some(number.to_string()));
        }
    }
    for returned in &pipeline.returned {
        add(HeaderKey::Return, &returned.name, None);
    }
    for tie in pipeline.ties.iter().filter(|tie| !tie.output.contains(char::is_control)) {
        add(HeaderKey::State, &tie.input, Some(tie.output.to_string()));
    }
    Ok(text)
}

const SAVE_AGAIN: &str = "save the plan again, with `tuck compile MODEL --emit program`";

fn refusal(message: String) -> Diagnostic {
    Diagnostic::error("saved-plan", message)
}
