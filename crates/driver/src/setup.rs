//! The queries that read a pipeline, and the projections that let each pass depend on only its own
//! part.

use std::collections::BTreeSet;
use std::sync::Arc;

use tuck_config::options::Autodiff;
use tuck_config::{
    Document, Files, Folder, Keep, OpDeclaration, Overrides, Pass, Pipeline, Target, read_ops,
    read_pipeline,
};
use tuck_ir::{Diagnostic, Name};
use tuck_ops::{Checked, Library};

use crate::database::{Db, Yaml};

/// A pipeline, as the command line asks for it.
#[salsa::interned]
pub(crate) struct Setup<'db> {
    name: String,
    overrides: Overrides,
}

/// A pipeline, and the files that were read for it, even if in vain.
///
/// It is never taken as unchanged, so that its projections always hold the present wording of its
/// expressions.
#[salsa::tracked(no_eq)]
pub(crate) fn reading<'db>(
    db: &'db dyn Db,
    setup: Setup<'db>,
) -> (Checked<Pipeline>, BTreeSet<Name>) {
    let files = Yaml::new(db);
    (read_pipeline(&files, setup.name(db), setup.overrides(db)), files.asked.into_inner())
}

pub(crate) fn pipeline<'db>(db: &'db dyn Db, setup: Setup<'db>) -> &'db Checked<Pipeline> {
    &reading(db, setup).0
}

/// Reads one part of a pipeline.
fn part<T>(db: &dyn Db, setup: Setup<'_>, read: impl FnOnce(&Pipeline) -> T) -> Checked<T> {
    pipeline(db, setup).as_ref().map(read).map_err(Diagnostic::clone)
}

#[salsa::tracked]
pub(crate) fn built_in_ops(db: &dyn Db) -> Checked<Vec<OpDeclaration>> {
    let files = Yaml::new(db);
    let read = |name: &String| read_ops(&files.document(&Folder::Ops.path(name))?);
    Ok(Folder::Ops.names(&files).iter().map(read).collect::<Checked<Vec<_>>>()?.concat())
}

/// Each op comes with its node, so that the library is made again when just the wording changes.
#[salsa::tracked]
fn own_ops<'db>(
    db: &'db dyn Db,
    setup: Setup<'db>,
) -> Checked<Vec<(OpDeclaration, Option<Document>)>> {
    let with_node = |op: &OpDeclaration| (op.clone(), Document::at(&Yaml::new(db), &op.site).ok());
    part(db, setup, |pipeline| pipeline.ops.iter().map(with_node).collect())
}

#[salsa::tracked]
pub(crate) fn library<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<Arc<Library>> {
    let own =
        own_ops(db, setup).as_ref().map_err(Diagnostic::clone)?.iter().map(|(op, _)| op.clone());
    let library = Library::new(built_in_ops(db).clone()?.into_iter().chain(own))?;
    Ok(Arc::new(library.with_replicas(target(db, setup).clone()?.replicas)))
}

/// Refuses a pipeline whose rules or priorities name what doesn't exist, whether or not they would
/// be reached.
#[salsa::tracked]
pub(crate) fn resolved<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<()> {
    let pipeline = pipeline(db, setup).as_ref().map_err(Diagnostic::clone)?;
    let check = || {
        let library = library(db, setup).clone()?;
        let mut passes = pipeline.passes.iter().flat_map(|(pass, _)| pass.with_nested());
        passes.try_for_each(|pass| tuck_passes::check_formulas(&library, pass))?;
        pipeline
            .passes
            .iter()
            .flat_map(|(pass, _)| tuck_rewrite::check_pass(&library, pass))
            .next()
            .map_or(Ok(()), Err)
    };
    check().map_err(|error| pipeline.with_includes(error))
}

#[salsa::tracked]
pub(crate) fn pass_at<'db>(db: &'db dyn Db, setup: Setup<'db>, index: usize) -> Checked<Pass> {
    part(db, setup, |pipeline| pipeline.passes.get(index).map(|(pass, _)| pass.clone()))?
        .ok_or_else(|| Diagnostic::bug("a stage is past the last pass"))
}

#[salsa::tracked]
pub(crate) fn has_remote_weights<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<bool> {
    let asks = |pass: &Pass| matches!(&pass.engine, tuck_config::Engine::Fit { options, .. } if options.remote_weights);
    part(db, setup, |pipeline| pipeline.passes.iter().any(|(pass, _)| asks(pass)))
}

/// The options of the pass that takes gradients, if there is one.
#[salsa::tracked]
pub(crate) fn autodiff<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<Option<Autodiff>> {
    let options = |pass: &Pass| match &pass.engine {
        tuck_config::Engine::Autodiff(options) => Some(options.clone()),
        _ => None,
    };
    part(db, setup, |pipeline| pipeline.passes.iter().find_map(|(pass, _)| options(pass)))
}

#[salsa::tracked]
pub(crate) fn keep<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<Keep> {
    part(db, setup, |pipeline| pipeline.keep.clone())
}

#[salsa::tracked]
pub(crate) fn rounding<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<bool> {
    part(db, setup, |pipeline| pipeline.rounding)
}

#[salsa::tracked]
pub(crate) fn quantized_io<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<bool> {
    part(db, setup, |pipeline| pipeline.quantized_io)
}

#[salsa::tracked]
pub(crate) fn target<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<Target> {
    part(db, setup, |pipeline| pipeline.target.clone())
}
