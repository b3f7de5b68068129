//! Running rules until they add nothing more, and warning of those that didn't work as meant.

use std::sync::Arc;

use egg::{Applier, Id, PatternAst, Rewrite, StopReason, Subst, Symbol};
use tuck_ir::{Diagnostic, Limit, Name};
use typed_index_collections::TiVec;

use super::matcher::{Matcher, PatternMatch};
use super::outcome::{IllTypedRule, Saturation};
use super::rule::CompiledRule;
use super::rule_set::RuleSet;
use crate::egraph::{
    AddedBy, Application, ClassSearch, EGraph, GraphAnalysis, MatchKey, RuleLog, RunLimits, Term,
    TermFacts, add_graph, run_rewrites,
};
use crate::ids::{RuleId, TermId};

/// Room for the forms of a small graph, besides those that the pass's `growth` allows.
const BASE_TERMS: usize = 2_000;

/// Adds the forms that the rules give, until there are no more or a limit is reached.
pub(crate) fn saturate(egraph: &mut EGraph<'_>, rules: &RuleSet) -> Saturation {
    let size = egraph.total_size();
    let asked_terms = BASE_TERMS.saturating_add(size.saturating_mul(rules.growth));
    let max_terms = asked_terms.min(size + Limit::FORMS.most);

    let mut rewrites = Vec::new();
    for (id, rule) in rules.compiled.iter_enumerated() {
        let roots = rule.patterns.iter().map(|pattern| pattern.op.clone()).collect();
        let applier = RuleApplier { id, rule: rule.clone(), max_terms };
        rewrites.extend(Rewrite::new(&*rule.rule.name, ClassSearch::WithOps(roots), applier).ok());
    }
    let stop =
        run_rewrites(egraph, &rewrites, RunLimits { rounds: rules.rounds, terms: max_terms });

    let limit = match stop {
        Some(StopReason::IterationLimit(rounds)) => Some(format!("{rounds} rounds")),
        Some(StopReason::NodeLimit(_)) if max_terms < asked_terms => {
            Some(format!("the limit of {}", Limit::FORMS))
        }
        Some(StopReason::NodeLimit(_)) => Some(format!("its limit of {max_terms} forms")),
        _ => None,
    };

    let analysis = &egraph.analysis;
    let mut ops: Vec<Name> = analysis.op_names().cloned().collect();
    ops.sort_unstable();
    let well_typed = rules.compiled.keys().filter(|rule| analysis.log.well_typed.contains(rule));
    Saturation {
        ops,
        well_typed: well_typed.map(|rule| rules.name(rule).clone()).collect(),
        ill_typed: never_well_typed(rules, &analysis.log),
        stopped: limit.and_then(|limit| still_growing(rules, &analysis.terms, &limit)),
    }
}

/// Applies one rule to a class that holds the root op of one of its patterns.
struct RuleApplier {
    id: RuleId,
    rule: Arc<CompiledRule>,
    /// egg looks at its limit only between rules, and one rule may add any number of terms.
    max_terms: usize,
}

impl Applier<Term, GraphAnalysis<'_>> for RuleApplier {
    fn apply_one(
        &self,
        egraph: &mut EGraph<'_>,
        class: Id,
        _: &Subst,
        _: Option<&PatternAst<Term>>,
        _: Symbol,
    ) -> Vec<Id> {
        egraph.analysis.oracle.poll();
        let mut changed = Vec::new();
        for (position, pattern) in self.rule.patterns.iter().enumerate() {
            let matcher = Matcher { egraph, allows_rounding: self.rule.rule.rounding };
            for found in matcher.matches(pattern, class) {
                if egraph.total_size() > self.max_terms {
                    break;
                }
                let key = MatchKey { rule: self.id, pattern: position, terms: found.terms.clone() };
                let is_new = egraph.analysis.log.tried.insert(key);
                if is_new && self.apply_match(egraph, class, &found) {
                    changed.push(class);
                }
            }
        }
        changed
    }
}

impl RuleApplier {
    /// Adds the replacement for a match to its class, and says whether that changed the class.
    fn apply_match(&self, egraph: &mut EGraph<'_>, class: Id, found: &PatternMatch) -> bool {
        let Some(replacement) = self.rule.replacement(egraph, class, found).transpose() else {
            return false;
        };
        let added = replacement.and_then(|it| {
            add_graph(egraph, &it.graph, &it.operands, &it.variant, AddedBy::Rule(self.id))
        });

        let application =
            |failure| Application { rule: self.id, class, matched: found.terms[0], failure };
        match added {
            Ok(result) => {
                let has_changed = egraph.union(class, result);
                let log = &mut egraph.analysis.log;
                log.well_typed.insert(self.id);
                // A rule that always wins displaces what it matched, even if its form was there.
                if has_changed || self.rule.rule.always {
                    log.applications.push(application(None));
                }
                has_changed
            }
            Err(error) => {
                egraph.analysis.log.applications.push(application(Some(error.message)));
                false
            }
        }
    }
}

/// A warning for each of the user's rules that matched, but whose replacement fitted nowhere.
fn never_well_typed(rules: &RuleSet, log: &RuleLog) -> Vec<IllTypedRule> {
    let mut warnings = Vec::new();
    let mut needs_no_warning = log.well_typed.clone();
    for application in &log.applications {
        let Some(failure) = &application.failure else { continue };
        let rule = &rules.compiled[application.rule].rule;
        if rule.is_built_in() || !needs_no_warning.insert(application.rule) {
            continue;
        }

        let message = format!(
            "the rule `{}` was skipped, since its replacement is ill-typed at every match: \
             {failure}",
            rule.name
        );
        let warning = Diagnostic::warning("rule-skipped", message)
            .at(rule.replacement.site.clone(), "the replacement")
            .help("correct the replacement, or rule these matches out with `when:`");
        warnings.push(IllTypedRule { rule: rule.name.clone(), warning });
    }
    warnings
}

/// The warning that rewriting stopped at a limit. It blames the rule that made the most of the
/// later half of the new terms, since that is the one that was still growing.
fn still_growing(
    rules: &RuleSet,
    terms: &TiVec<TermId, TermFacts>,
    limit: &str,
) -> Option<Diagnostic> {
    let loaded = terms.iter().position(|term| term.added_by.rule().is_some())?;
    let made_after = |rule: RuleId, skipped: usize| {
        terms.iter().skip(skipped).filter(|term| term.added_by == AddedBy::Rule(rule)).count()
    };
    let halfway = loaded.midpoint(terms.len());
    let rule = rules.compiled.keys().max_by_key(|&rule| made_after(rule, halfway))?;
    let made = made_after(rule, loaded);
    if made == 0 {
        return None;
    }

    let name = rules.name(rule);
    let message =
        format!("rewriting stopped at {limit}: `{name}` kept growing, and made {made} forms");
    let help = "give it a `when:` that its own result doesn't meet, or raise the pass's `rounds` \
                or `growth`";
    Some(Diagnostic::warning("unsaturated", message).at(rules.site(rule), "this rule").help(help))
}
