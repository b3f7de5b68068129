//! The answers for YAML files.
//!
//! A file is read as a [`YamlFile`]: a flat list of its scalars, each with its path from the top of
//! the file. The JSON Schema of the file's kind says what may stand at each path, so keys, options
//! and their docs are never listed here.
//!
//! Reading takes three steps. `repair` makes half-typed text parse, `kind` tells which of tuck's
//! files it is, and `classify` says what each scalar is for. `family` then finds the files that are
//! compiled together with it, and the other modules give the answers.

mod classify;
mod complete;
mod family;
mod file;
mod format;
mod hover;
mod kind;
mod lenses;
mod links;
mod names;
mod occurrence;
mod ops;
mod problems;
mod rename;
mod repair;
mod rules;
mod scalar;
mod schema;
mod soundness;
mod symbols;

pub(crate) use complete::file_offers;
use file::YamlFile;
pub(crate) use schema::option_names;
use tuck_driver::Outcome;
use tuck_ir::Span;

use crate::answers::{Completion, Edit, Hover, Lens, Location, Problem, Symbol};
use crate::context::FileContext;
use crate::language::{Language, NOTHING_TO_RENAME};

/// The language of pipelines, passes, rules, ops and targets.
pub(crate) struct YamlLanguage;

/// The answer for one of tuck's files. Any other YAML file gets an empty one.
fn ask<'a, T: Default>(context: FileContext<'a>, answer: impl FnOnce(&YamlFile<'a>) -> T) -> T {
    YamlFile::of(context).map(|yaml| answer(&yaml)).unwrap_or_default()
}

impl Language for YamlLanguage {
    fn problems(&self, context: FileContext<'_>) -> Vec<Problem> {
        ask(context, problems::problems)
    }

    fn hover(&self, context: FileContext<'_>, offset: usize) -> Option<Hover> {
        ask(context, |yaml| hover::hover(yaml, offset))
    }

    fn completions(&self, context: FileContext<'_>, offset: usize) -> Vec<Completion> {
        ask(context, |yaml| complete::completions(yaml, offset).unwrap_or_default())
    }

    fn definition(&self, context: FileContext<'_>, offset: usize) -> Option<Location> {
        ask(context, |yaml| names::definition(yaml, offset))
    }

    fn references(&self, context: FileContext<'_>, offset: usize) -> Vec<Location> {
        ask(context, |yaml| names::references(yaml, offset))
    }

    fn renamable(&self, context: FileContext<'_>, offset: usize) -> Result<Span, String> {
        let yaml = YamlFile::of(context).ok_or(NOTHING_TO_RENAME)?;
        Ok(rename::renamable(&yaml, offset)?.span)
    }

    fn rename(
        &self,
        context: FileContext<'_>,
        offset: usize,
        name: &str,
    ) -> Result<Vec<Edit>, String> {
        let yaml = YamlFile::of(context).ok_or(NOTHING_TO_RENAME)?;
        rename::rename(&yaml, offset, name)
    }

    fn symbols(&self, context: FileContext<'_>) -> Vec<Symbol> {
        ask(context, symbols::symbols)
    }

    fn formatted(&self, context: FileContext<'_>) -> Option<String> {
        ask(context, format::formatted)
    }

    fn plan_problems(&self, context: FileContext<'_>) -> Vec<Problem> {
        ask(context, |yaml| {
            let mut problems = soundness::wrong_rules(yaml).unwrap_or_default();
            problems.extend(lenses::plan_problems(yaml));
            problems
        })
    }

    fn lenses(&self, context: FileContext<'_>) -> Vec<Lens> {
        ask(context, |yaml| {
            let mut lenses = lenses::lenses(yaml);
            lenses.extend(rules::lenses(yaml));
            lenses
        })
    }

    fn plan_hover(&self, context: FileContext<'_>, offset: usize) -> Option<String> {
        ask(context, |yaml| rules::hover(yaml, offset))
    }

    fn lowered(&self, context: FileContext<'_>, offset: Option<usize>) -> Outcome<String> {
        lenses::lowered(context, offset)
    }
}
