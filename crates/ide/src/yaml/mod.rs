//! The answers for YAML files.
//!
//! A file is read as a [`Sheet`]: a list of its scalars, each with the way to it. The JSON Schema
//! of the file's kind says what may stand at the end of each way, so keys, options and their docs
//! are never listed here.

mod complete;
mod family;
mod format;
mod hover;
mod lenses;
mod names;
mod ops;
mod problems;
mod rename;
mod repair;
mod schema;
mod sheet;
mod soundness;
mod symbols;

pub(crate) use complete::file_offers;
pub(crate) use schema::option_names;
use sheet::Sheet;
use tuck_driver::Outcome;
use tuck_ir::Span;

use crate::{Completion, Edit, Hover, Language, Lens, Location, Problem, Source, Symbol};

/// The language of pipelines, passes, rules, ops and targets.
pub(crate) struct Yaml;

/// The answer for one of tuck's files. Any other YAML file gets an empty one.
fn ask<'a, T: Default>(source: Source<'a>, answer: impl FnOnce(&Sheet<'a>) -> T) -> T {
    Sheet::of(source).map(|sheet| answer(&sheet)).unwrap_or_default()
}

impl Language for Yaml {
    fn problems(&self, source: Source<'_>) -> Vec<Problem> {
        ask(source, problems::problems)
    }

    fn hover(&self, source: Source<'_>, offset: usize) -> Option<Hover> {
        ask(source, |sheet| hover::hover(sheet, offset))
    }

    fn completions(&self, source: Source<'_>, offset: usize) -> Vec<Completion> {
        ask(source, |sheet| complete::completions(sheet, offset).unwrap_or_default())
    }

    fn definition(&self, source: Source<'_>, offset: usize) -> Option<Location> {
        ask(source, |sheet| names::definition(sheet, offset))
    }

    fn references(&self, source: Source<'_>, offset: usize) -> Vec<Location> {
        ask(source, |sheet| names::references(sheet, offset))
    }

    fn renamable(&self, source: Source<'_>, offset: usize) -> Result<Span, String> {
        Ok(rename::renamable(&Sheet::of(source).ok_or(rename::NOTHING)?, offset)?.span)
    }

    fn rename(&self, source: Source<'_>, offset: usize, name: &str) -> Result<Vec<Edit>, String> {
        rename::rename(&Sheet::of(source).ok_or(rename::NOTHING)?, offset, name)
    }

    fn symbols(&self, source: Source<'_>) -> Vec<Symbol> {
        ask(source, symbols::symbols)
    }

    fn formatted(&self, source: Source<'_>) -> Option<String> {
        ask(source, format::formatted)
    }

    fn plan_problems(&self, source: Source<'_>) -> Vec<Problem> {
        ask(source, |sheet| {
            let mut problems = soundness::wrong_rules(sheet).unwrap_or_default();
            problems.extend(lenses::plan_problems(sheet));
            problems
        })
    }

    fn lenses(&self, source: Source<'_>) -> Vec<Lens> {
        ask(source, lenses::lenses)
    }

    fn lowered(&self, source: Source<'_>, offset: Option<usize>) -> Outcome<String> {
        lenses::lowered(source, offset)
    }
}
