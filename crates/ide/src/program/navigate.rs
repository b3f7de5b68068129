//! Definitions, references and the outline.

use rustc_hash::FxHashSet;
use tuck_config::BUILT_IN;
use tuck_ir::syntax::{Spanned, Unit};
use tuck_ir::{Name, Span, listed};

use super::file::File;
use super::occurrence::{Occurrence, Target};
use crate::expression::declaration;
use crate::yaml::Yaml;
use crate::{Kind, Language, Location, Source, Symbol};

impl File<'_> {
    pub(super) fn definition(&self, offset: usize) -> Option<Location> {
        match self.occurrence_at(offset) {
            Some((unit, found)) if found.target != Target::Callee => {
                let same = self.namesakes(unit, found.target, |name| *name == found.name);
                same.into_iter()
                    .find(|same| same.is_definition)
                    .map(|definition| self.location(definition.span))
            }
            _ => {
                let site = declaration(self.library()?, &self.mention_at(offset)?)?;
                self.source
                    .db
                    .locate(&site, None)
                    .map(|found| Location { file: found.file, span: found.span })
            }
        }
    }

    /// The declaration of the user's op or attribute at an offset, from where the YAML language
    /// knows all its uses.
    pub(super) fn in_yaml(&self, offset: usize) -> Option<(Source<'_>, usize)> {
        let Location { file, span } =
            self.definition(offset).filter(|home| !home.file.starts_with(BUILT_IN))?;
        let mut files = self.library()?.iter().filter_map(|op| op.yaml()?.site.file());
        let path = files.find(|path| **path == file)?;
        Some((Source { path, text: self.source.db.text(path)?, ..self.source }, span.start))
    }

    pub(super) fn references(&self, offset: usize) -> Vec<Location> {
        if let Some((source, offset)) = self.in_yaml(offset) {
            return Yaml.references(source, offset);
        }
        let Some((unit, found)) = self.occurrence_at(offset) else { return Vec::new() };
        let turns =
            self.occurrences(unit, &found.span).into_iter().filter(|turn| turn.span == found.span);
        let names: FxHashSet<Name> = turns.map(|turn| turn.name).chain([found.name]).collect();
        let same = self.namesakes(unit, found.target, |name| names.contains(name));
        let declaration =
            (found.target == Target::Callee).then(|| self.definition(offset)).flatten();
        declaration
            .into_iter()
            .chain(same.into_iter().map(|same| self.location(same.span)))
            .collect()
    }

    /// The places where such a thing has an accepted name, in order. Only graphs and ops are seen
    /// beyond `unit`.
    pub(super) fn namesakes(
        &self,
        unit: &Unit,
        target: Target,
        accept: impl Fn(&Name) -> bool,
    ) -> Vec<Occurrence> {
        let is_global = matches!(target, Target::Graph | Target::Callee);
        let units = if is_global { self.units } else { std::slice::from_ref(unit) };
        let all = units.iter().flat_map(|unit| self.occurrences(unit, &unit.extent.span));
        let mut same: Vec<_> =
            all.filter(|found| found.target == target && accept(&found.name)).collect();
        same.sort_by_key(|found| found.span.start);
        same.dedup_by_key(|found| found.span.start);
        same
    }

    pub(super) fn symbols(&self) -> Vec<Symbol> {
        let graph = |unit: &Unit| {
            let (types, mut seen) = (self.types(unit), FxHashSet::default());
            let parameters =
                unit.parameters.iter().map(|parameter| (&parameter.name, &parameter.name.span));
            let lines = unit
                .statements
                .iter()
                .flat_map(|line| line.names.iter().map(|name| (name, &line.extent.span)));
            let value = |(name, span): (&Spanned<Name>, &Span)| {
                self.symbol(name, Kind::Value, types.get(&name.item).map(|ty| ty.to_string()), span)
            };
            let children = parameters
                .chain(lines)
                .filter(|(name, _)| seen.insert(name.span.start))
                .map(value)
                .collect();
            let inputs =
                format!("({})", listed(unit.parameters.iter().map(|parameter| &parameter.ty)));
            Symbol {
                children,
                ..self.symbol(&unit.name, Kind::Graph, Some(inputs), &unit.extent.span)
            }
        };
        self.units.iter().map(graph).collect()
    }

    /// A symbol has its name as it is written, so that one in a loop stands for all its turns.
    fn symbol(
        &self,
        name: &Spanned<Name>,
        kind: Kind,
        detail: Option<String>,
        span: &Span,
    ) -> Symbol {
        let (name, name_span) = (self.source.text[name.span.clone()].into(), name.span.clone());
        Symbol { name, kind, detail, span: span.clone(), name_span, children: Vec::new() }
    }
}
