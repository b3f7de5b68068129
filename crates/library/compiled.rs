//! A finished compilation, which a program and all its runners share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tuck_driver::{Compilation, Database, Outcome, Request};
use tuck_ir::{Diagnostic, Graph};
use tuck_program::Program;

use crate::Error;
use crate::sources::Sources;
use crate::support::replicas::ReplicaAxis;

pub(crate) struct Compiled {
    /// It is kept for reports, for quoting files in errors, and for planning with optional inputs.
    db: Mutex<Database>,
    pub(crate) request: Request,
    pub(crate) program: Arc<Program>,
    pub(crate) axis: ReplicaAxis,
    pub(crate) sources: Sources,
}

impl Compiled {
    /// Compiles `request`. The database's host fills `sources` as it goes.
    pub(crate) fn new(db: Database, request: Request, sources: Sources) -> Result<Self, Error> {
        let program = query(&db, &request, |compilation| {
            let program = compilation.program();
            // A file that changed is the cause of whatever else went wrong.
            sources.check()?;
            program
        })?;
        let axis = ReplicaAxis::of(&db, &request)
            .map_err(|error| Error::rendered(&db, &request.model, &[error]))?;
        Ok(Self { db: Mutex::new(db), request, program, axis, sources })
    }

    /// The graph of the lowered program.
    pub(crate) fn graph(&self) -> &Graph {
        &self.program.plan.graph
    }

    pub(crate) fn database(&self) -> MutexGuard<'_, Database> {
        self.db.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks something of the compilation of `request`, which may differ from the original one. The
    /// database is locked meanwhile.
    pub(crate) fn query<T>(
        &self,
        request: &Request,
        question: impl FnOnce(&Compilation<'_>) -> Outcome<T>,
    ) -> Result<T, Error> {
        query(&self.database(), request, question)
    }

    /// Renders a diagnostic against the files that were compiled.
    pub(crate) fn error(&self, diagnostic: Diagnostic) -> Error {
        Error::rendered(&self.database(), &self.request.model, &[diagnostic])
    }
}

fn query<T>(
    db: &Database,
    request: &Request,
    question: impl FnOnce(&Compilation<'_>) -> Outcome<T>,
) -> Result<T, Error> {
    let answer = match db.compile(request) {
        Ok(compilation) => question(&compilation),
        Err(error) => Err(vec![error]),
    };
    answer.map_err(|diagnostics| Error::rendered(db, &request.model, &diagnostics))
}
