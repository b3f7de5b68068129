//! The queries that make a pipeline's library, and that let other queries depend on parts of it.
//!
//! A query gets the newest library without depending on what it holds, and that library logs each
//! [`Lookup`]. When the query is done, it depends on the [`answer`] to each. An answer holds no
//! `doc` and no position, so it changes only when the meaning of that one op does.

use std::thread;

use tuck_config::{Document, Folder, OpDeclaration, OpHeader, UnreadOp, read_ops};
use tuck_ir::{Diagnostic, Name};
use tuck_ops::{Checked, Declaration, Library, Lookup};

use crate::database::{Database, Db};
use crate::files::{YamlFiles, document};
use crate::keys::key;
use crate::setup::{self, Setup};

#[salsa::tracked]
fn built_in_library(db: &dyn Db) -> Checked<Library> {
    let mut ops = Vec::new();
    for name in Folder::Ops.names(&YamlFiles::new(db)) {
        let file = db.file(&Folder::Ops.path(&name));
        ops.extend(UnreadOp::all_in(document(db, file).as_ref().map_err(Diagnostic::clone)?)?);
    }
    Ok(Library::built_in(ops))
}

impl Database {
    /// Starts to read the built-in ops on another thread, while the caller goes on to its pipeline.
    pub fn start_reading_ops(&self) {
        let db = self.clone();
        // If no thread can start, they are read when they are needed.
        _ = thread::Builder::new().spawn(move || db.cancellable(|db| _ = built_in_library(db)));
    }
}

/// An op that a pipeline declares.
#[derive(PartialEq, Eq)]
struct PipelineOp {
    declaration: OpDeclaration,
    /// Its YAML. Since this is compared too, the library is made again if just the wording changes.
    wording: Option<Document>,
}

impl PipelineOp {
    /// The declaration as it would be in a file with no other op. That is the same however many ops
    /// are put before it.
    fn alone(&self) -> Option<OpDeclaration> {
        read_ops(&self.wording.clone()?.moved_to_top()).ok()?.pop()
    }
}

#[salsa::tracked]
fn own_ops(db: &dyn Db, setup: Setup) -> Checked<Vec<PipelineOp>> {
    let files = YamlFiles::new(db);
    let with_wording = |op: &OpDeclaration| PipelineOp {
        declaration: op.clone(),
        wording: Document::at(&files, &op.site).ok(),
    };
    Ok(setup::pipeline(db, setup)?.ops.iter().map(with_wording).collect())
}

/// The built-in ops, together with the pipeline's own. A query that calls this runs again after any
/// edit to an op, even to its spacing.
#[salsa::tracked(no_eq)]
pub(crate) fn library(db: &dyn Db, setup: Setup) -> Checked<Library> {
    let own = own_ops(db, setup).as_ref().map_err(Diagnostic::clone)?;
    let built_in = built_in_library(db).as_ref().map_err(Diagnostic::clone)?;
    let library = built_in.with_ops(own.iter().map(|op| op.declaration.clone()))?;
    let replicas = setup::target(db, setup).clone()?.replicas;
    Ok(library.with_replicas(replicas))
}

/// A library that equals any other for as many replicas. Salsa always hands out the newest value of
/// a query, but runs nothing again for one that equals the last.
struct AnyOps(Library);

impl PartialEq for AnyOps {
    fn eq(&self, other: &Self) -> bool {
        self.0.replicas() == other.0.replicas()
    }
}

#[salsa::tracked]
fn newest_library(db: &dyn Db, setup: Setup) -> Checked<AnyOps> {
    library(db, setup).clone().map(AnyOps)
}

/// Runs `work` with the library, and makes the running query depend on just what it looks up.
pub(crate) fn with_library<T>(
    db: &dyn Db,
    setup: Setup,
    work: impl FnOnce(&Library) -> T,
) -> Checked<T> {
    let AnyOps(newest) = newest_library(db, setup).as_ref().map_err(Diagnostic::clone)?;
    let library = newest.logging();
    let result = work(&library);
    for lookup in library.lookups() {
        answer(db, Question::intern(db, &setup, &lookup));
    }
    Ok(result)
}

key! {
    /// A lookup in the library of one pipeline.
    struct Question(QuestionFields, weight = 1) {
        setup: Setup,
        lookup: Lookup,
    }
}

/// What a lookup finds. It is only compared.
#[derive(PartialEq)]
enum Answer {
    Header { header: OpHeader, has_effects: bool },
    Declaration(Box<OpDeclaration>),
    Name(Name),
    All(Library),
}

#[salsa::tracked]
fn answer(db: &dyn Db, question: Question) -> Option<Answer> {
    let setup = *question.setup(db);
    let library = library(db, setup).as_ref().ok()?;
    Some(match question.lookup(db) {
        Lookup::Header(name) => {
            let op = library.find(name)?;
            Answer::Header { header: essence(db, setup, op)?.header, has_effects: op.has_effects() }
        }
        Lookup::Declaration(name) => {
            Answer::Declaration(Box::new(essence(db, setup, library.find(name)?)?))
        }
        Lookup::Onnx { domain, name } => {
            Answer::Name(library.for_onnx(domain, name)?.header.name.clone())
        }
        Lookup::Tflite(name) => Answer::Name(library.for_tflite(name)?.header.name.clone()),
        Lookup::Nearest(name) => Answer::Name(library.nearest(name)?.into()),
        Lookup::All => Answer::All(library.clone()),
    })
}

/// A YAML op's declaration, without its docs and without its place in its file. An error that
/// points into the op depends on that file anyway.
fn essence(db: &dyn Db, setup: Setup, op: &Declaration) -> Option<OpDeclaration> {
    let op = op.yaml()?;
    let own_ops = own_ops(db, setup).as_ref().ok()?;
    let own = own_ops.iter().find(|own| own.declaration.header.name == op.header.name);
    let mut essence = own.and_then(PipelineOp::alone).unwrap_or_else(|| op.clone());
    essence.header.doc.clear();
    for attribute in &mut essence.header.attributes {
        attribute.doc.clear();
    }
    Some(essence)
}
