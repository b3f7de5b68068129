//! One file as the database has read it. Nothing is parsed or typed here, so each edit is read
//! once.

use std::sync::Arc;

use tuck_driver::{Compilation, Header, Request};
use tuck_ir::syntax::Unit;
use tuck_ir::{Diagnostic, Graph, Site, Span};
use tuck_ops::Library;

use crate::answers::Location;
use crate::context::FileContext;
use crate::expression::{Mention, mention_at};
use crate::spans::{line_at, shifted};

pub(super) struct ProgramFile<'a> {
    pub(super) context: FileContext<'a>,
    pub(super) units: &'a [Unit],
    pub(super) syntax_errors: &'a [Diagnostic],
    /// How to compile it: as its leading comments say, and otherwise as the settings do.
    pub(super) header: Header,
    /// Why that pipeline can't be used, if it can't.
    pub(super) refusal: Option<Diagnostic>,
    /// What gives it types. While its own pipeline is broken, the default one stands in.
    pub(super) compilation: Option<Compilation<'a>>,
}

impl<'a> ProgramFile<'a> {
    pub(super) fn new(context: FileContext<'a>) -> Self {
        let FileContext { db, path, text, settings, .. } = context;
        let (units, syntax_errors) = db.syntax(path).unwrap_or_default();
        let plain = Request::new(path, "default");
        let mut header = Header::read(db, text, settings.request(path));
        // The settings' options are those of the settings' pipeline. Their target suits any.
        if header.pipeline.is_some() {
            let mut request = plain.clone();
            request.overrides.target = settings.overrides.target.clone();
            header = Header::read(db, text, request);
        }

        let requested = db.compile(&header.request);
        let refusal = requested.as_ref().err().cloned();
        let compilation = requested.or_else(|_| db.compile(&plain)).ok();
        Self { context, units, syntax_errors, header, refusal, compilation }
    }

    pub(super) fn library(&self) -> Option<&Library> {
        Some(self.compilation.as_ref()?.oracle().library())
    }

    /// The values of a graph whose lines are right.
    pub(super) fn typed(&self, unit: &Unit) -> Option<&'a Arc<Graph>> {
        let graphs = &self.compilation.as_ref()?.elaboration().ok()?.graphs;
        // Two graphs may have one name, or even one text, so it is found by its address.
        let position = self.units.iter().position(|own| std::ptr::eq(own, unit))?;
        Some(&graphs.get(position)?.graph)
    }

    /// The last graph that starts at or before an offset.
    pub(super) fn unit_at(&self, offset: usize) -> Option<&'a Unit> {
        self.units.iter().rfind(|unit| unit.extent.span.start <= offset)
    }

    /// The graphs that a graph may call.
    pub(super) fn callable_from(&self, unit: &Unit) -> impl Iterator<Item = &'a Unit> {
        self.units.iter().take_while(|other| other.extent.span.start < unit.extent.span.start)
    }

    /// The bytes of the statement at an offset, which may take several lines, or else of that line.
    pub(super) fn statement_span(&self, offset: usize) -> Span {
        let text = self.context.text;
        let line = line_at(text, offset);
        let statements = self.unit_at(offset).map_or(&[][..], |unit| &unit.statements);
        let Some(statement) = statements.iter().rfind(|it| it.span().start <= offset) else {
            return line;
        };

        let span = &statement.extent.span;
        // A broken statement that stops within brackets goes on wherever the user is typing.
        let is_unfinished =
            statement.value.is_none() && text[span.clone()].ends_with(['(', '[', '{', ',', ';']);
        let reaches_line =
            span.end >= line.start || is_unfinished && text[span.end..line.start].trim().is_empty();
        if reaches_line { span.start..span.end.max(line.end) } else { line }
    }

    /// The word at an offset, as its statement's tokens show it.
    pub(super) fn mention_at(&self, offset: usize) -> Option<Mention> {
        let statement = self.statement_span(offset);
        let mention = mention_at(&self.context.text[statement.clone()], offset - statement.start)?;
        Some(Mention { span: shifted(&mention.span, statement.start), ..mention })
    }

    pub(super) fn location(&self, span: Span) -> Location {
        Location { file: self.context.path.clone(), span }
    }

    /// Where to mark a fault that lies in another file: at the pipeline's name, or else at the
    /// model's or the graph's.
    pub(super) fn anchor(&self, unit: Option<&Unit>) -> Span {
        let model = self.header.model.as_ref().map(|model| &model.site);
        match self.header.pipeline.as_ref().or(model) {
            Some(Site::Text { span, .. }) => span.clone(),
            _ => unit.map_or(0..0, |unit| unit.name.span.clone()),
        }
    }
}
