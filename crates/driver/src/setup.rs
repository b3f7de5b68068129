//! The queries that read a pipeline.
//!
//! One query reads all of it, and runs again after any edit to its files. The others each project
//! one part of that. Passes read only projections, so an edit reaches just the passes whose part it
//! has changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use tuck_config::options::Autodiff;
use tuck_config::{
    Document, Engine, Files, Folder, Keep, ListedPass, OpDeclaration, Overrides, Pass, Pipeline,
    Target, read_ops, read_pipeline,
};
use tuck_ir::{Diagnostic, Name};
use tuck_ops::{Checked, Library};

use crate::database::Db;
use crate::files::YamlFiles;
use crate::request::Request;

/// A pipeline, as the command line asks for it.
#[salsa::interned]
pub(crate) struct Setup<'db> {
    name: String,
    overrides: Overrides,
}

impl<'db> Setup<'db> {
    pub(crate) fn of_request(db: &'db dyn Db, request: &Request) -> Self {
        Self::new(db, request.pipeline.clone(), request.overrides.clone())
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
pub(crate) fn reading<'db>(db: &'db dyn Db, setup: Setup<'db>) -> PipelineReading {
    let files = YamlFiles::new(db);
    let pipeline = read_pipeline(&files, setup.name(db), setup.overrides(db));
    PipelineReading { pipeline, files: files.into_paths() }
}

/// The whole pipeline. A query that calls this runs again after any edit to it.
pub(crate) fn pipeline<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<&'db Pipeline> {
    reading(db, setup).pipeline.as_ref().map_err(Diagnostic::clone)
}

#[salsa::tracked]
fn built_in_ops(db: &dyn Db) -> Checked<Vec<OpDeclaration>> {
    let files = YamlFiles::new(db);
    let mut ops = Vec::new();
    for name in Folder::Ops.names(&files) {
        let document = files.document(&Folder::Ops.path(&name))?;
        ops.extend(read_ops(&document)?);
    }
    Ok(ops)
}

/// An op that a pipeline declares.
#[derive(PartialEq, Eq)]
struct PipelineOp {
    declaration: OpDeclaration,
    /// Its YAML, which is only compared. So the library is made again if just the wording changes.
    wording: Option<Document>,
}

#[salsa::tracked]
fn own_ops<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<Vec<PipelineOp>> {
    let files = YamlFiles::new(db);
    let with_wording = |op: &OpDeclaration| PipelineOp {
        declaration: op.clone(),
        wording: Document::at(&files, &op.site).ok(),
    };
    Ok(pipeline(db, setup)?.ops.iter().map(with_wording).collect())
}

/// The built-in ops, together with the pipeline's own.
#[salsa::tracked]
pub(crate) fn library<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<Arc<Library>> {
    let own = own_ops(db, setup).as_ref().map_err(Diagnostic::clone)?;
    let mut declarations = built_in_ops(db).clone()?;
    declarations.extend(own.iter().map(|op| op.declaration.clone()));
    let library = Library::new(declarations)?;
    let replicas = target(db, setup).clone()?.replicas;
    Ok(Arc::new(library.with_replicas(replicas)))
}

/// Refuses a pipeline whose formulas, rules or priorities name something that doesn't exist,
/// whether or not a model would reach them.
#[salsa::tracked]
pub(crate) fn resolved<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<()> {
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
    Ok(())
}

#[salsa::tracked]
pub(crate) fn pass_at<'db>(db: &'db dyn Db, setup: Setup<'db>, position: usize) -> Checked<Pass> {
    match pipeline(db, setup)?.passes.get(position) {
        Some(ListedPass { pass, .. }) => Ok(pass.clone()),
        None => Err(Diagnostic::bug("a stage is past the last pass")),
    }
}

#[salsa::tracked]
pub(crate) fn has_remote_weights<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<bool> {
    let asks =
        |pass: &Pass| matches!(&pass.engine, Engine::Fit { options, .. } if options.remote_weights);
    Ok(pipeline(db, setup)?.passes.iter().any(|listed| asks(&listed.pass)))
}

/// The options of the pass that takes gradients, if there is one.
#[salsa::tracked]
pub(crate) fn autodiff<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<Option<Autodiff>> {
    Ok(pipeline(db, setup)?.autodiff().cloned())
}

#[salsa::tracked]
pub(crate) fn keep<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<Keep> {
    Ok(pipeline(db, setup)?.keep.clone())
}

#[salsa::tracked]
pub(crate) fn rounding<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<bool> {
    Ok(pipeline(db, setup)?.rounding)
}

#[salsa::tracked]
pub(crate) fn quantized_io<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<bool> {
    Ok(pipeline(db, setup)?.quantized_io)
}

#[salsa::tracked]
pub(crate) fn target<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<Target> {
    Ok(pipeline(db, setup)?.target.clone())
}
