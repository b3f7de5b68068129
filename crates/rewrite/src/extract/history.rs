//! What the rules did to an e-graph, in the terms and classes that it ended with.

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::Value;

use crate::egraph::{Application, EGraph, ENode};
use crate::ids::{ClassId, RuleId, TermId};
use crate::rules::RuleSet;

/// One root of a match that met its rule's conditions.
pub(super) struct Match {
    pub(super) rule: RuleId,
    /// The value of the graph that it is reported at. Only a first root has one.
    pub(super) value: Option<Value>,
    pub(super) class: ClassId,
    pub(super) matched: TermId,
    /// All the terms of the match.
    pub(super) covered: Vec<TermId>,
    /// The terms that do the replacement's real work. There are none if it is just a variable.
    pub(super) core: Vec<TermId>,
    /// Whether it matched the graph as written, and offered something that was not there.
    pub(super) is_notable: bool,
    /// Why the replacement couldn't be used.
    pub(super) failure: Option<String>,
}

/// A term that computes a value of the graph in another layout.
pub(super) struct StandIn {
    pub(super) value: Value,
    pub(super) class: ClassId,
    pub(super) term: TermId,
}

#[derive(Default)]
pub(super) struct History {
    /// Oldest first.
    pub(super) matches: Vec<Match>,
    /// For each elementwise op in another layout, the term that it was made from.
    pub(super) originals: FxHashMap<TermId, TermId>,
    pub(super) stand_ins: Vec<StandIn>,
    /// The terms that a rule which always wins has replaced.
    pub(super) displaced: FxHashSet<TermId>,
    /// For each term that a rule has asked a place for, that rule.
    pub(super) placers: FxHashMap<TermId, RuleId>,
}

impl History {
    pub(super) fn of(
        egraph: &EGraph<'_>,
        rules: &RuleSet,
        class_id: &dyn Fn(Id) -> ClassId,
    ) -> Self {
        let analysis = &egraph.analysis;
        let term = |node: &ENode| node.surviving_term(egraph);
        let stand_in = |node: &ENode| {
            let value = analysis.value_behind(node.term)?;
            Some(StandIn { value, class: class_id(node.class), term: term(node) })
        };
        let is_step = |node: &&ENode| {
            let facts = &analysis.terms[node.term];
            !facts.is_static && !facts.meaning.is_view()
        };

        let mut history = Self::default();
        history.displaced.extend(needless_fallbacks(egraph, rules));
        for application in &analysis.log.applications {
            let rule = application.rule;
            let matched = term(&application.matched);
            let core = analysis.core_of(&application.made);
            let always_wins = rules.always_wins(rule) && application.failure.is_none();
            if always_wins && !application.made.iter().any(|node| term(node) == matched) {
                history.displaced.insert(matched);
            }
            if rules.place(rule).is_some() {
                // A view lies wherever its operand does, which the rule didn't make.
                let steps = application.made.iter().filter(is_step);
                history.placers.extend(steps.map(|node| (term(node), rule)));
            }
            if analysis.log.has_conversions {
                history.stand_ins.extend(core.iter().filter(is_step).filter_map(stand_in));
            }

            let original = application.matched.term;
            let is_as_written = analysis.terms[original].added_by.value().is_some();
            let is_offer = application.is_new || always_wins || application.failure.is_some();
            history.matches.push(Match {
                rule,
                value: analysis.value_behind(original).filter(|_| application.root == 0),
                class: class_id(application.matched.class),
                matched,
                covered: application.covered.iter().map(term).collect(),
                core: core.iter().map(term).collect(),
                is_notable: is_as_written && is_offer,
                failure: application.failure.clone(),
            });
        }

        for moved in &analysis.log.moves {
            let original = term(&moved.from);
            history.originals.insert(term(&moved.to), original);
            history.stand_ins.extend(stand_in(&moved.to));
            // Another layout is no way round a rule that always wins, or one that places the op.
            if history.displaced.contains(&original) {
                history.displaced.insert(term(&moved.to));
            }
            if let Some(&rule) = history.placers.get(&original) {
                history.placers.insert(term(&moved.to), rule);
            }
        }
        history
    }
}

/// What fallback rules offer in place of ops that other rules always replace.
fn needless_fallbacks(egraph: &EGraph<'_>, rules: &RuleSet) -> Vec<TermId> {
    let applications = egraph.analysis.log.applications.iter();
    let forced = applications.filter(|it| rules.always_wins(it.rule) && it.failure.is_none());
    let (fallbacks, others): (Vec<_>, Vec<_>) = forced.partition(|it| rules.is_fallback(it.rule));
    let taken: FxHashSet<_> = others.iter().map(|it| it.matched.surviving_term(egraph)).collect();

    let mut needless = Vec::new();
    for Application { matched, made, .. } in fallbacks {
        if taken.contains(&matched.surviving_term(egraph)) {
            let is_root = |node: &&ENode| egraph.find(node.class) == egraph.find(matched.class);
            needless.extend(made.iter().filter(is_root).map(|node| node.surviving_term(egraph)));
        }
    }
    needless
}
