//! What became of a pipeline's rules on a model.
//!
//! Matches are notes that the passes left, so counting them is cheap. Near misses are found only
//! here, by rewriting again, and outside any query.

use rustc_hash::FxHashMap;
use tuck_config::{Engine, Pass, Rule};
use tuck_ir::{Cause, Diagnostic, MatchFate, Name, Site};
use tuck_ops::Checked;
use tuck_rewrite::{NearMiss, Nearness, Rules};

use crate::compilation::Compilation;
use crate::ir::Ir;

/// A value at which a rule's pattern matched, its conditions held and its replacement fitted.
pub struct RuleMatch<'db> {
    /// The rule.
    pub rule: &'db Rule,
    /// The value.
    pub value: &'db Name,
    /// Whether the pass took the replacement.
    pub is_chosen: bool,
    /// The same in words, with the reason if it lost.
    pub message: &'db str,
}

impl<'db> Compilation<'db> {
    /// The matches of every rule, in the passes up to the first that fails.
    pub fn rule_matches(&self) -> Vec<RuleMatch<'db>> {
        let rules = self.pipeline().rules().into_iter();
        let rules: FxHashMap<Site, &Rule> = rules.map(|it| (it.site.field("name"), it)).collect();

        let mut matches = Vec::<RuleMatch<'db>>::new();
        for position in 0..self.pipeline().passes.len() {
            // A pass that rewrites a value twice tells of it twice.
            let mut positions = FxHashMap::default();
            for note in self.notes_of(position) {
                let Some(found) = as_match(note, &rules) else { continue };
                let at = *positions.entry((&found.rule.site, found.value)).or_insert(matches.len());
                match matches.get_mut(at) {
                    Some(earlier) if found.is_chosen => *earlier = found,
                    Some(_) => {}
                    None => matches.push(found),
                }
            }
        }
        matches
    }

    /// The near misses of the rules that are asked about, in the passes up to the first that fails.
    /// This is as slow as those passes are.
    pub fn near_misses(&self, is_asked: &dyn Fn(&Rule) -> bool) -> Checked<Vec<NearMiss>> {
        let mut misses = self.attempts(is_asked)?;
        misses.retain(|miss| miss.nearness != Nearness::Applied);
        Ok(misses)
    }

    /// The near misses, together with the places where those rules did apply.
    pub(crate) fn attempts(&self, is_asked: &dyn Fn(&Rule) -> bool) -> Checked<Vec<NearMiss>> {
        let mut misses = Vec::new();
        for (position, listed) in self.pipeline().passes.iter().enumerate() {
            let passes = match &listed.pass.engine {
                Engine::Repeat { .. } => listed.pass.with_nested(),
                _ => vec![&listed.pass],
            };
            for pass in passes.into_iter().filter(|pass| pass.rules().iter().any(|it| is_asked(it)))
            {
                let Some(ir) = self.input_of(position) else { return Ok(misses) };
                let Ir::Graph(graph) = &ir else { continue };
                let Some(rules) = self.rules_of(pass) else { continue };
                let opens_fused = matches!(pass.engine, Engine::Inplace { .. });
                misses.extend(tuck_rewrite::near_misses(
                    self.oracle(),
                    graph,
                    rules,
                    opens_fused,
                    is_asked,
                )?);
            }
        }
        Ok(misses)
    }

    fn rules_of<'p>(&self, pass: &'p Pass) -> Option<Rules<'p>> {
        let (rounds, growth) = match &pass.engine {
            Engine::Rewrite { options, .. } => (options.rounds, options.growth),
            Engine::Inplace { options, .. } => (options.rounds, options.growth),
            _ => return None,
        };
        Some(Rules { rules: pass.rules(), rounding: self.pipeline().rounding, rounds, growth })
    }
}

fn as_match<'db>(
    note: &'db Diagnostic,
    rules: &FxHashMap<Site, &'db Rule>,
) -> Option<RuleMatch<'db>> {
    let Cause::RuleMatch(fate) = note.cause else { return None };
    Some(RuleMatch {
        rule: note.labels.iter().find_map(|label| rules.get(&label.site))?,
        value: note.subject()?,
        is_chosen: fate == MatchFate::Chosen,
        message: &note.message,
    })
}
