//! Definitions, references and the outline.

use rustc_hash::FxHashSet;
use tuck_config::BUILT_IN;
use tuck_ir::syntax::{Spanned, Unit};
use tuck_ir::{Name, Span, listed};

use super::file::ProgramFile;
use super::occurrence::{NameTarget, ProgramOccurrence};
use crate::answers::{Location, NameKind, Symbol};
use crate::context::FileContext;
use crate::expression::declaration;
use crate::language::Language;
use crate::yaml::YamlLanguage;

/// Where a YAML file of the user's declares an op or an attribute.
pub(super) struct YamlDeclaration<'a> {
    pub(super) context: FileContext<'a>,
    pub(super) offset: usize,
}

impl ProgramFile<'_> {
    pub(super) fn definition(&self, offset: usize) -> Option<Location> {
        if let Some((unit, found)) = self.occurrence_at(offset)
            && found.target != NameTarget::Callee
        {
            let namesakes = self.namesakes(unit, found.target, |name| *name == found.name);
            let definition = namesakes.into_iter().find(|namesake| namesake.is_definition)?;
            return Some(self.location(definition.span));
        }
        let site = declaration(self.library()?, &self.mention_at(offset)?)?;
        self.context.locate(&site)
    }

    /// The declaration of the user's op or attribute at an offset. From there, the YAML language
    /// knows all its uses, in every file.
    pub(super) fn yaml_declaration(&self, offset: usize) -> Option<YamlDeclaration<'_>> {
        let home = self.definition(offset).filter(|home| !home.file.starts_with(BUILT_IN))?;
        let mut op_files = self.library()?.iter().filter_map(|op| op.yaml()?.site.file());
        let path = op_files.find(|path| **path == home.file)?;
        let context = FileContext { path, text: self.context.db.text(path)?, ..self.context };
        Some(YamlDeclaration { context, offset: home.span.start })
    }

    pub(super) fn references(&self, offset: usize) -> Vec<Location> {
        if let Some(home) = self.yaml_declaration(offset) {
            return YamlLanguage.references(home.context, home.offset);
        }
        let Some((unit, found)) = self.occurrence_at(offset) else { return Vec::new() };

        // In a loop, one word stands for a name on each turn.
        let mut names = FxHashSet::from_iter([found.name]);
        for turn in self.occurrences(unit, &found.span) {
            if turn.span == found.span {
                names.insert(turn.name);
            }
        }

        let mut references = Vec::new();
        if found.target == NameTarget::Callee {
            references.extend(self.definition(offset));
        }
        for namesake in self.namesakes(unit, found.target, |name| names.contains(name)) {
            references.push(self.location(namesake.span));
        }
        references
    }

    /// The occurrences of a `target` whose names are accepted, in order. Only graphs and ops are
    /// seen beyond `unit`.
    pub(super) fn namesakes(
        &self,
        unit: &Unit,
        target: NameTarget,
        accept: impl Fn(&Name) -> bool,
    ) -> Vec<ProgramOccurrence> {
        let is_global = matches!(target, NameTarget::Graph | NameTarget::Callee);
        let units = if is_global { self.units } else { std::slice::from_ref(unit) };
        let all = units.iter().flat_map(|unit| self.occurrences(unit, &unit.extent.span));
        let mut namesakes: Vec<_> =
            all.filter(|found| found.target == target && accept(&found.name)).collect();
        // The turns of a loop share their text.
        namesakes.sort_by_key(|found| found.span.start);
        namesakes.dedup_by_key(|found| found.span.start);
        namesakes
    }

    pub(super) fn symbols(&self) -> Vec<Symbol> {
        self.units.iter().map(|unit| self.graph_symbol(unit)).collect()
    }

    fn graph_symbol(&self, unit: &Unit) -> Symbol {
        let inputs = listed(unit.parameters.iter().map(|parameter| &parameter.ty));
        let mut graph = self.symbol(
            &unit.name,
            NameKind::Graph,
            Some(format!("({inputs})")),
            &unit.extent.span,
        );

        let types = self.types(unit);
        let mut listed_starts = FxHashSet::default();
        let mut add_value = |name: &Spanned<Name>, definition: &Span| {
            if listed_starts.insert(name.span.start) {
                let ty = types.get(&name.item).map(|ty| ty.to_string());
                graph.children.push(self.symbol(name, NameKind::Value, ty, definition));
            }
        };
        for parameter in &unit.parameters {
            add_value(&parameter.name, &parameter.name.span);
        }
        for statement in &unit.statements {
            for name in &statement.names {
                add_value(name, &statement.extent.span);
            }
        }
        graph
    }

    /// A symbol has its name as it is written, so that one in a loop stands for all its turns.
    fn symbol(
        &self,
        name: &Spanned<Name>,
        kind: NameKind,
        detail: Option<String>,
        span: &Span,
    ) -> Symbol {
        Symbol {
            name: self.context.text[name.span.clone()].into(),
            kind,
            detail,
            span: span.clone(),
            name_span: name.span.clone(),
            children: Vec::new(),
        }
    }
}
