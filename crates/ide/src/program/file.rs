//! One file as the database has read it. Nothing is parsed or typed here, so each edit is read
//! once.

use tuck_driver::{Compilation, Header, Request};
use tuck_ir::syntax::Unit;
use tuck_ir::{Diagnostic, Graph, Site, Span};
use tuck_ops::Library;

use crate::expression::{Mention, mention_at};
use crate::{Location, Source};

pub(super) struct File<'a> {
    pub(super) source: Source<'a>,
    pub(super) units: &'a [Unit],
    pub(super) syntax_errors: &'a [Diagnostic],
    /// How to compile it: as its leading comments say, and otherwise as the settings do.
    pub(super) header: Header,
    /// Why that pipeline can't be used, if it can't.
    pub(super) refusal: Option<Diagnostic>,
    /// What gives it types. While its own pipeline is broken, the default one stands in.
    pub(super) compilation: Option<Compilation<'a>>,
}

/// Whether two ranges overlap or meet.
pub(super) fn touches(a: &Span, b: &Span) -> bool {
    a.start <= b.end && b.start <= a.end
}

impl<'a> File<'a> {
    pub(super) fn new(source: Source<'a>) -> Self {
        let Source { db, path, text, settings, .. } = source;
        let (units, syntax_errors) = db.syntax(path).unwrap_or_default();
        let plain = Request::new(path, "default");
        let mut header = Header::read(db, text, settings.request(path));
        // The settings' options are those of the settings' pipeline. Their target suits any.
        if header.pipeline.is_some() {
            let mut request = plain.clone();
            request.overrides.target = settings.overrides.target.clone();
            header = Header::read(db, text, request);
        }
        let (compilation, refusal) = match db.compile(&header.request) {
            Ok(compilation) => (Some(compilation), None),
            Err(refusal) => (db.compile(&plain).ok(), Some(refusal)),
        };
        Self { source, units, syntax_errors, header, refusal, compilation }
    }

    pub(super) fn library(&self) -> Option<&Library> {
        Some(self.compilation.as_ref()?.oracle().library())
    }

    /// The values of a graph whose lines are right.
    pub(super) fn typed(&self, unit: &Unit) -> Option<&'a Graph> {
        let graphs = &self.compilation.as_ref()?.elaboration().ok()?.graphs;
        self.units
            .iter()
            .zip(graphs)
            .find(|(own, _)| std::ptr::eq(*own, unit))
            .map(|(_, typed)| &typed.graph)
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
    pub(super) fn line_at(&self, offset: usize) -> Span {
        let text = self.source.text;
        let start = text[..offset].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let end = text[offset..].find(['\n', '\r']).map_or(text.len(), |at| offset + at);
        let statements = self.unit_at(offset).map_or(&[][..], |unit| &unit.statements);
        let Some(last) = statements.iter().rfind(|line| line.extent.span.start <= offset) else {
            return start..end;
        };
        let own = &last.extent.span;
        // A broken line that stops within brackets goes on wherever the user is typing.
        let goes_on =
            last.value.is_none() && text[own.clone()].ends_with(['(', '[', '{', ',', ';']);
        if own.end >= start || goes_on && text[own.end..start].trim().is_empty() {
            own.start..own.end.max(end)
        } else {
            start..end
        }
    }

    /// The word at an offset, as its line's tokens show it.
    pub(super) fn mention_at(&self, offset: usize) -> Option<Mention> {
        let line = self.line_at(offset);
        let mention = mention_at(&self.source.text[line.clone()], offset - line.start)?;
        Some(Mention {
            span: line.start + mention.span.start..line.start + mention.span.end,
            ..mention
        })
    }

    pub(super) fn location(&self, span: Span) -> Location {
        Location { file: self.source.path.clone(), span }
    }

    /// Where to mark a fault that lies in another file: at the pipeline's name, or else at the
    /// graph's.
    pub(super) fn anchor(&self, unit: Option<&Unit>) -> Span {
        match &self.header.pipeline {
            Some(Site::Text { span, .. }) => span.clone(),
            _ => unit.map_or(0..0, |unit| unit.name.span.clone()),
        }
    }
}
