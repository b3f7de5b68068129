//! The queries that read a pipeline.
//!
//! One query reads all of it, and runs again after any edit to its files. The others each project
//! one part of that. Passes read only projections, so an edit reaches just the passes whose part it
//! has changed.

use std::collections::{BTreeMap, BTreeSet};

use tuck_config::options::Autodiff;
use tuck_config::{
    Engine, Keep, ListedPass, Overrides, Pass, Pipeline, PortPlaces, Target, read_pipeline,
};
use tuck_ir::{Diagnostic, DimSize, Name};
use tuck_ops::{Checked, Library};

use crate::database::Db;
use crate::files::YamlFiles;
use crate::keys::key;
use crate::library::library;
use crate::request::Request;

key! {
    /// A pipeline, as the command line asks for it.
    pub(crate) struct Setup(SetupFields, weight = 256) {
        name: str,
        overrides: Overrides,
    }
}

impl Setup {
    pub(crate) fn of_request(db: &dyn Db, request: &Request) -> Self {
        Self::intern(db, &request.pipeline, &request.overrides)
    }
}

/// What came of reading a pipeline.
pub(crate) struct PipelineReading {
    pub(crate) pipeline: Checked<Pipeline>,
    /// The files that were asked for, including any that is missing or broken.
    pub(crate) files: BTreeSet<Name>,
}

/// Reads a pipeline. The result is never taken as unchanged, so that its projections always hold
/// the present wording of its expressions.
#[salsa::tracked(no_eq)]
pub(crate) fn reading(db: &dyn Db, setup: Setup) -> PipelineReading {
    let files = YamlFiles::new(db);
    let pipeline = read_pipeline(&files, setup.name(db), setup.overrides(db));
    PipelineReading { pipeline, files: files.into_paths() }
}

/// The whole pipeline. A query that calls this runs again after any edit to it.
pub(crate) fn pipeline(db: &dyn Db, setup: Setup) -> Checked<&Pipeline> {
    reading(db, setup).pipeline.as_ref().map_err(Diagnostic::clone)
}

/// Refuses a pipeline whose formulas, rules or priorities name something that doesn't exist,
/// whether or not a model would reach them.
#[salsa::tracked]
pub(crate) fn resolved(db: &dyn Db, setup: Setup) -> Checked<()> {
    let pipeline = pipeline(db, setup)?;
    let outcome = library(db, setup).clone().and_then(|library| check_names(&library, pipeline));
    outcome.map_err(|error| pipeline.with_includes(error))
}

fn check_names(library: &Library, pipeline: &Pipeline) -> Checked<()> {
    for pass in pipeline.passes.iter().flat_map(|listed| listed.pass.with_nested()) {
        tuck_passes::check_formulas(library, pass)?;
    }
    for ListedPass { pass, .. } in &pipeline.passes {
        if let Some(error) = tuck_rewrite::check_pass(library, pass).into_iter().next() {
            return Err(error);
        }
    }
    pipeline.rules().into_iter().try_for_each(|rule| rule.check_place(&pipeline.target))
}

#[salsa::tracked]
pub(crate) fn pass_at(db: &dyn Db, setup: Setup, position: usize) -> Checked<Pass> {
    match pipeline(db, setup)?.passes.get(position) {
        Some(ListedPass { pass, .. }) => Ok(pass.clone()),
        None => Err(Diagnostic::bug("a stage is past the last pass")),
    }
}

#[salsa::tracked]
pub(crate) fn has_remote_weights(db: &dyn Db, setup: Setup) -> Checked<bool> {
    let asks =
        |pass: &Pass| matches!(&pass.engine, Engine::Fit { options, .. } if options.remote_weights);
    Ok(pipeline(db, setup)?.passes.iter().any(|listed| asks(&listed.pass)))
}

/// The options of the pass that takes gradients, if there is one.
#[salsa::tracked]
pub(crate) fn autodiff(db: &dyn Db, setup: Setup) -> Checked<Option<Autodiff>> {
    Ok(pipeline(db, setup)?.autodiff().cloned())
}

#[salsa::tracked]
pub(crate) fn keep(db: &dyn Db, setup: Setup) -> Checked<Keep> {
    Ok(pipeline(db, setup)?.keep.clone())
}

#[salsa::tracked]
fn pipeline_dims(db: &dyn Db, setup: Setup) -> Checked<BTreeMap<Name, DimSize>> {
    Ok(pipeline(db, setup)?.dims.clone())
}

/// The sizes of dimensions. The request's win over the pipeline's.
pub(crate) fn dims(
    db: &dyn Db,
    setup: Setup,
    request: &Request,
) -> Checked<BTreeMap<Name, DimSize>> {
    let mut dims = pipeline_dims(db, setup).clone()?;
    dims.extend(request.bindings.dims.clone());
    Ok(dims)
}

#[salsa::tracked]
pub(crate) fn input_places(db: &dyn Db, setup: Setup) -> Checked<PortPlaces> {
    Ok(pipeline(db, setup)?.target.inputs.clone())
}

#[salsa::tracked]
pub(crate) fn rounding(db: &dyn Db, setup: Setup) -> Checked<bool> {
    Ok(pipeline(db, setup)?.rounding)
}

#[salsa::tracked]
pub(crate) fn quantized_io(db: &dyn Db, setup: Setup) -> Checked<bool> {
    Ok(pipeline(db, setup)?.quantized_io)
}

#[salsa::tracked]
pub(crate) fn tile_count(db: &dyn Db, setup: Setup) -> Checked<usize> {
    Ok(pipeline(db, setup)?.target.tile_count())
}

#[salsa::tracked]
pub(crate) fn target(db: &dyn Db, setup: Setup) -> Checked<Target> {
    Ok(pipeline(db, setup)?.target.clone())
}
