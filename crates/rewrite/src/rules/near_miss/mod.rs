//! Finding where a rule nearly applied, and why it didn't.
//!
//! No pass keeps any of this. When someone asks, the pass's graph is loaded and rewritten again, and
//! the rule is matched once more by the same matcher, which now tells where it stops. Of all the
//! attempts at one value, the one that got furthest is reported.

mod wording;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use egg::Id;
use rustc_hash::FxHashSet;
use tuck_config::Rule;
use tuck_ir::{Graph, Name, OpKind, Site, Value};
use tuck_ops::{Checked, Oracle};
use tuck_segment::{Cutter, Recall};

use self::wording::{Reason, describe_refusal, describe_stop};
use super::index::{RuleIndex, Rules};
use super::matcher::{Matcher, PatternMatch, Stop};
use super::rule::CompiledRule;
use super::rule_set::RuleSet;
use super::saturate::saturate;
use crate::egraph::{AddedBy, Duplicates, EGraph, ENode, TermFacts, add_variants, load};
use crate::ids::RuleId;

/// A place where a rule came close to applying.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NearMiss {
    /// The rule's name.
    pub rule: Name,
    /// The value at which it was tried.
    pub value: Name,
    /// The values that the pattern had matched when it failed.
    pub covered: Vec<Name>,
    /// How near it came.
    pub nearness: Nearness,
    /// What was wrong. It names no value, so equal layers give equal reasons.
    pub reason: String,
    /// The part of the rule that is concerned.
    pub site: Site,
}

/// How near a rule came to applying, from the furthest to the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nearness {
    /// The op is in the pattern, but those around it are not.
    OtherOps,
    /// An op has other attributes or other operands than the pattern gives it.
    OtherDetails,
    /// The pattern matched, and the conditions or the replacement were in the way.
    Matched,
    /// The rule did apply. If the op is still there, its replacement lost.
    Applied,
}

/// The near misses in a graph of those of a pass's rules that are asked about, by rule and then in
/// the order of the graph. `opens_fused` says whether the pass matches inside fused ops.
pub fn near_misses(
    oracle: &dyn Oracle,
    graph: &Arc<Graph>,
    rules: Rules<'_>,
    opens_fused: bool,
    is_asked: &dyn Fn(&Rule) -> bool,
) -> Checked<Vec<NearMiss>> {
    let recall = Recall::default();
    let digest = recall.digest(oracle, graph.clone())?;
    let mut cutter = Cutter::new(&digest);
    cutter.tie_all();
    let segment = &cutter.cut(&recall)[0];
    let rules = RuleSet::new(oracle.library(), &RuleIndex::new(oracle.library(), rules)?.all())?;

    let is_opened =
        |it: Value| opens_fused && matches!(segment.graph()[it].op.kind(), OpKind::Fused(_));
    let mut egraph = load(oracle, &segment.content, Duplicates::Merge, is_opened)?.egraph;
    saturate(&mut egraph, &rules);
    if rules.matches_variants() && add_variants(&mut egraph) {
        saturate(&mut egraph, &rules);
    }

    let name = |value: Value| graph[segment.in_whole[value]].name.clone();
    let mut misses = Vec::new();
    for (id, rule) in rules.compiled.iter_enumerated().filter(|(_, it)| is_asked(&it.rule)) {
        for (value, attempt) in (Inquiry { egraph: &egraph, id, rule }).best_attempts() {
            let Reason { nearness, text, site } = attempt.reason;
            misses.push(NearMiss {
                rule: rule.rule.name.clone(),
                value: name(value),
                covered: attempt.covered.into_iter().map(name).collect(),
                nearness,
                reason: text,
                site,
            });
        }
    }
    Ok(misses)
}

/// One failure of a rule at one value.
struct Attempt {
    covered: Vec<Value>,
    reason: Reason,
    /// How many ops and variables had matched.
    progress: usize,
}

impl Attempt {
    fn is_nearer_than(&self, other: &Self) -> bool {
        (self.reason.nearness, self.progress) > (other.reason.nearness, other.progress)
    }
}

/// The search for the near misses of one rule.
struct Inquiry<'e, 'a> {
    egraph: &'e EGraph<'a>,
    id: RuleId,
    rule: &'e CompiledRule,
}

impl Inquiry<'_, '_> {
    /// The nearest attempt at each value.
    fn best_attempts(&self) -> BTreeMap<Value, Attempt> {
        let applications = self.egraph.analysis.log.applications.iter();
        let applied = applications.filter(|it| it.rule == self.id && it.failure.is_none());
        let mut best = BTreeMap::<Value, Attempt>::new();
        for application in applied {
            let covered = self.values(&application.covered);
            if let Some(value) = self.egraph.analysis.value_behind(application.matched.term) {
                let reason = Reason::applied(&self.rule.rule);
                best.insert(value, Attempt { covered, reason, progress: 0 });
            }
        }

        let covered = best.values().flat_map(|attempt| &attempt.covered);
        let mut settled: FxHashSet<Value> = covered.copied().collect();
        for (position, pattern) in self.rule.patterns.iter().enumerate() {
            for (class, value) in self.places_of(&pattern.roots[0].op) {
                if settled.contains(&value) {
                    continue;
                }
                for attempt in self.attempts(position, class) {
                    if best.get(&value).is_none_or(|other| attempt.is_nearer_than(other)) {
                        best.insert(value, attempt);
                    }
                }
            }
        }

        // An op that the pattern has only within another was not even tried, unless that reads it.
        settled.extend(best.values().flat_map(|attempt| &attempt.covered));
        for (pattern, written) in self.rule.patterns.iter().zip(&self.rule.rule.patterns) {
            for inner in pattern.ops().skip(1) {
                for (_, value) in self.places_of(&inner.op) {
                    if settled.insert(value) {
                        let reason = Reason::only_within(&inner.op, written);
                        best.entry(value).or_insert(Attempt {
                            covered: vec![value],
                            reason,
                            progress: 0,
                        });
                    }
                }
            }
        }
        best
    }

    /// Each class with an op of this name, and the value of the graph behind that op.
    fn places_of(&self, op: &str) -> Vec<(Id, Value)> {
        let analysis = &self.egraph.analysis;
        let Some(op_name) = analysis.op_name(op) else { return Vec::new() };
        let mut places = Vec::new();
        for class in self.egraph.classes() {
            for term in class.iter().filter(|term| term.op_name == Some(op_name)) {
                // A conversion that some rule made is no place in the model.
                let TermFacts { added_by, meaning, .. } = &analysis.terms[term.id];
                let is_conversion = added_by.value().is_none() && meaning.is_view();
                let is_derived = [AddedBy::Rule(self.id), AddedBy::Layout].contains(added_by);
                if !is_conversion && !is_derived {
                    places.extend(analysis.value_behind(term.id).map(|value| (class.id, value)));
                }
            }
        }
        places.sort_unstable();
        places.dedup();
        places
    }

    /// Every way in which the pattern at a position fails in a class.
    fn attempts(&self, position: usize, class: Id) -> Vec<Attempt> {
        self.egraph.analysis.oracle.poll();
        let written = &self.rule.rule.patterns[position];
        let attempts = RefCell::new(Vec::new());
        let on_stop = |stop: Stop<'_>| {
            let attempt = self.attempt(stop.so_far, describe_stop(self.egraph, written, &stop));
            attempts.borrow_mut().push(attempt);
        };
        let matcher = Matcher { on_stop: Some(&on_stop), ..Matcher::new(self.egraph, self.rule) };
        let matches = matcher.matches(&self.rule.patterns[position], class, &|_| true);

        let mut attempts = attempts.into_inner();
        for found in &matches {
            let refusal = self.rule.replacement(self.egraph, position, found).err();
            let reason = describe_refusal(self.egraph, self.rule, found, refusal);
            attempts.push(self.attempt(found, reason));
        }
        attempts
    }

    fn attempt(&self, found: &PatternMatch, reason: Reason) -> Attempt {
        let progress = found.nodes.len() + found.bindings.len();
        Attempt { covered: self.values(&found.nodes), reason, progress }
    }

    fn values(&self, nodes: &[ENode]) -> Vec<Value> {
        nodes.iter().filter_map(|node| self.egraph.analysis.value_behind(node.term)).collect()
    }
}
