//! A model with its settings, from which any number of plans can be compiled.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tuck_driver::{Compilation, Database, Outcome, Request};
use tuck_import::Ports;
use tuck_ir::{Diagnostic, Graph};

use crate::Error;
use crate::host::LibraryHost;
use crate::support::replicas::ReplicaAxis;
use crate::support::runnable::{Runnable, on_compiler_thread, return_freed_memory};

pub(crate) struct OpenModel {
    pub(crate) host: Arc<LibraryHost>,
    /// What the user asked for. A plan for particular inputs adds its bindings to this.
    pub(crate) request: Request,
    pub(crate) axis: ReplicaAxis,
    /// What the file declares. A `.tuck` program declares nothing here.
    pub(crate) ports: Ports,
    /// It answers reports from what compiling has left in it, until a runner frees it.
    db: Mutex<Database>,
}

/// One plan of a model, which a program and all its runners share.
pub(crate) struct Compiled {
    pub(crate) model: Arc<OpenModel>,
    pub(crate) request: Request,
    pub(crate) runnable: Runnable,
}

impl OpenModel {
    pub(crate) fn new(host: LibraryHost, mut request: Request) -> Result<Self, Error> {
        let host = Arc::new(host);
        let db = Database::new(host.clone());
        let path = request.model.clone();
        let rendered = |error| Error::rendered(&db, &path, &[error]);
        db.apply_saved_options(&mut request).map_err(rendered)?;
        let axis = ReplicaAxis::of(&db, &request).map_err(rendered)?;
        // A model that can't be read is refused when it is compiled, with all its faults.
        let ports = db.declared_ports(&request).unwrap_or_default();
        Ok(Self { host, request, axis, ports, db: Mutex::new(db) })
    }

    pub(crate) fn compile(self: &Arc<Self>, request: Request) -> Result<Compiled, Error> {
        let runnable = self.query(&request, |it| Runnable::new(it, it.program()?))?;
        Ok(Compiled { model: self.clone(), request, runnable })
    }

    /// Asks something of the compilation of `request`. The database is locked meanwhile.
    pub(crate) fn query<T: Send>(
        &self,
        request: &Request,
        question: impl FnOnce(&Compilation<'_>) -> Outcome<T> + Send,
    ) -> Result<T, Error> {
        let answer = on_compiler_thread(|| {
            let db = self.database();
            let answer = db.compile(request).map_err(Vec::from).and_then(|it| question(&it));
            // A file that changed is the cause of whatever else went wrong.
            self.host.sources.check()?;
            answer
        });
        answer.map_err(|diagnostics| self.errors(&diagnostics))
    }

    /// Frees all that compiling has left behind, which may be more than the arena. A later question
    /// compiles the model again.
    pub(crate) fn forget_compilations(&self) {
        *self.database() = Database::new(self.host.clone());
        return_freed_memory();
    }

    /// Renders a diagnostic against the files that were compiled.
    pub(crate) fn error(&self, diagnostic: Diagnostic) -> Error {
        self.errors(&[diagnostic])
    }

    pub(crate) fn errors(&self, diagnostics: &[Diagnostic]) -> Error {
        Error::rendered(&self.database(), &self.request.model, diagnostics)
    }

    fn database(&self) -> MutexGuard<'_, Database> {
        self.db.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Compiled {
    /// The graph of the lowered program.
    pub(crate) fn graph(&self) -> &Graph {
        &self.runnable.program.plan.graph
    }
}
