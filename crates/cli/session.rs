//! The database that a command works in, and how it shows diagnostics.

use std::sync::Arc;

use tuck_driver::{Compilation, Database, Header, NamedModel, Outcome, Request};
use tuck_ir::{Diagnostic, Name, Severity};
use tuck_ops::MAIN;
use tuck_program::Program;

use super::output::tell_styled;
use crate::support::disk::Disk;
use crate::support::render::Renderer;

#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) db: Database,
    /// The model that diagnostics are about.
    pub(crate) model: Option<Name>,
    /// The graph of that model that they are about.
    pub(crate) graph: Name,
    /// Whether to print no diagnostics, since another process prints the same.
    pub(crate) is_quiet: bool,
    colour: bool,
}

impl Session {
    pub(crate) fn new(db: Database, colour: bool) -> Self {
        Self { db, model: None, graph: MAIN.into(), is_quiet: false, colour }
    }

    /// Drops all that was compiled. Diagnostics can still be shown, since their files are read
    /// again.
    pub(crate) fn forget_compilations(&mut self) {
        self.db = Database::new(Arc::new(Disk::default()));
    }

    pub(crate) fn renderer(&self) -> Renderer<'_> {
        Renderer {
            db: &self.db,
            model: self.model.as_ref(),
            graph: &self.graph,
            colour: self.colour,
        }
    }

    /// Prints diagnostics to standard error.
    pub(crate) fn show(&self, diagnostics: &[Diagnostic]) {
        if !self.is_quiet {
            tell_styled(&self.renderer().all(diagnostics));
        }
    }

    /// Refuses a header that has errors, or prints its warnings.
    pub(crate) fn check_header(&self, header: &Header) -> Outcome<()> {
        if header.doubts.iter().any(|doubt| doubt.severity == Severity::Error) {
            return Err(header.doubts.clone());
        }
        self.show(&header.doubts);
        Ok(())
    }

    /// For a command that takes no settings from a header: if the request's file only names an ONNX
    /// model, makes the request one for that model. Diagnostics are about its model from now on.
    pub(crate) fn follow_to_model(&mut self, request: &mut Request) -> Outcome<Option<NamedModel>> {
        let header = Header::of_model(&self.db, request.clone()).with_model_alone(request.clone());
        self.check_header(&header)?;
        if let Some(model) = &header.model {
            model.apply_to(request);
        }
        self.model = Some(request.model.clone());
        Ok(header.model)
    }

    /// Prints the warnings of the first `count` passes.
    pub(crate) fn show_warnings(&self, compilation: &Compilation<'_>, count: usize) {
        let warnings: Vec<Diagnostic> = compilation
            .notes(count)
            .filter(|note| note.severity == Severity::Warning)
            .map(|warning| compilation.pipeline().with_includes(warning.clone()))
            .collect();
        self.show(&warnings);
    }

    /// Prints the warnings of every pass.
    pub(crate) fn show_all_warnings(&self, compilation: &Compilation<'_>) {
        self.show_warnings(compilation, compilation.pipeline().passes.len());
    }

    /// The checked program, after its warnings have been shown.
    pub(crate) fn program(&self, compilation: &Compilation<'_>) -> Outcome<Arc<Program>> {
        // A pass's error comes alone. A missed budget follows the warnings, which may explain it.
        compilation.after(compilation.pipeline().passes.len())?;
        self.show_all_warnings(compilation);
        compilation.program()
    }
}
