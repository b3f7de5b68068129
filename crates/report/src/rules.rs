//! What each rule did on a model: its counts, and the answer of `explain --rule`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use tuck_config::Rule;
use tuck_driver::{Compilation, NearMiss, RuleMatch};
use tuck_ir::{Diagnostic, counted, did_you_mean};
use tuck_ops::Checked;

use crate::explain::{Explanation, Section};
use crate::text::Justify;

/// The most values that are shown for one reason.
const MAX_PLACES: usize = 8;

/// At how many values a rule matched, and at how many of those its replacement was taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct RuleCounts {
    /// Where its pattern matched, its conditions held and its replacement fitted.
    pub matched: usize,
    /// Where the pass took the replacement.
    pub chosen: usize,
}

impl RuleCounts {
    /// The counts of some matches.
    pub fn of<'m, 'db: 'm>(matches: impl IntoIterator<Item = &'m RuleMatch<'db>>) -> Self {
        let mut counts = Self::default();
        for found in matches {
            counts.add(found);
        }
        counts
    }

    fn add(&mut self, found: &RuleMatch<'_>) {
        self.matched += 1;
        self.chosen += usize::from(found.is_chosen);
    }
}

/// The counts of every rule of a pipeline, by name.
pub(crate) fn rule_counts<'db>(compilation: &Compilation<'db>) -> BTreeMap<&'db str, RuleCounts> {
    let rules = compilation.pipeline().rules().into_iter();
    let mut counts: BTreeMap<_, _> = rules.map(|it| (&*it.name, RuleCounts::default())).collect();
    for found in compilation.rule_matches() {
        counts.entry(&*found.rule.name).or_default().add(&found);
    }
    counts
}

/// The matches and the near misses of the rules of this name.
pub fn explain_rule(compilation: &Compilation<'_>, name: &str) -> Checked<Explanation<1>> {
    let pipeline = compilation.pipeline();
    let rules = pipeline.rules();
    let is_asked = |rule: &Rule| *rule.name == *name;
    let Some(rule) = rules.iter().find(|rule| is_asked(rule)) else {
        let message = format!("the pipeline has no rule called `{name}`");
        let help = did_you_mean(name, rules.iter().map(|rule| &rule.name));
        return Err(Diagnostic::error("unknown-name", message).help(help));
    };

    let mut matches = compilation.rule_matches();
    matches.retain(|found| is_asked(found.rule));
    let misses = compilation.near_misses(&is_asked)?;
    let RuleCounts { matched, chosen } = RuleCounts::of(&matches);
    let title = if rule.rounding && !pipeline.rounding {
        format!(
            "`{name}` is turned off, since it may change rounding and the pipeline forbids that."
        )
    } else if matches.is_empty() && misses.is_empty() {
        format!(
            "`{name}` matched nothing, since its pass was given none of the ops in its pattern."
        )
    } else {
        let matched = counted(matched, "value");
        format!("`{name}` matched {matched}, was chosen for {chosen}, and missed {}.", misses.len())
    };

    let rows = matches.iter().map(|found| [found.message.to_string()]).collect();
    let misses = by_reason(&misses).into_iter().map(|alike| describe(&alike)).collect();
    let sections = Vec::from_iter(Section::unless_empty("Near misses, the nearest first:", misses));
    Ok(Explanation { title, rows, sections, columns: [Justify::Left] })
}

/// Near misses in groups that have one reason, the nearest first.
pub fn by_reason(misses: &[NearMiss]) -> Vec<Vec<&NearMiss>> {
    let mut sorted: Vec<&NearMiss> = misses.iter().collect();
    sorted.sort_by_key(|&miss| (Reverse(miss.nearness), &miss.reason));
    sorted.chunk_by(|a, b| a.reason == b.reason).map(<[_]>::to_vec).collect()
}

fn describe(alike: &[&NearMiss]) -> Diagnostic {
    let NearMiss { reason, site, .. } = alike[0];
    let message = format!("at {}: {reason}", counted(alike.len(), "value"));
    let mut note = Diagnostic::note("rule-missed", message);
    for miss in alike.iter().take(MAX_PLACES) {
        note = note.at_value(&miss.value, "here");
    }
    note.at(site.clone(), "the rule")
}
