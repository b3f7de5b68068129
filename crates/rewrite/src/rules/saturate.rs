//! Running rules until they add nothing more, and warning of those that didn't work as meant.

use egg::{Rewrite, StopReason};
use tuck_ir::{Diagnostic, Limit, Name};
use typed_index_collections::TiVec;

use super::apply::RuleApplier;
use super::outcome::{IllTypedRule, Saturation};
use super::rule_set::RuleSet;
use super::transposes::transpose_rewrite;
use crate::egraph::{AddedBy, ClassSearch, EGraph, RuleLog, RunLimits, TermFacts, run_rewrites};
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
        let roots = rule.patterns.iter().map(|pattern| pattern.roots[0].op.clone()).collect();
        let applier = RuleApplier { id, rule: rule.clone(), max_terms };
        rewrites.extend(Rewrite::new(&*rule.rule.name, ClassSearch::WithOps(roots), applier).ok());
    }
    rewrites.extend(transpose_rewrite(max_terms));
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
        has_conversions: analysis.log.has_conversions,
        stopped: limit.and_then(|limit| still_growing(rules, &analysis.terms, &limit)),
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
