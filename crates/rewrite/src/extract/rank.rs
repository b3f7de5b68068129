//! An order of the classes that no choice of forms can contradict.
//!
//! An e-graph has cycles: once `neg(neg(x))` has joined the class of `x`, that class reads itself.
//! So the classes are ranked, and a form may be chosen only if it reads classes that come before
//! its own. The ranks are such that each class keeps at least one form.

use egg::Id;
use rustc_hash::FxHashMap;

use crate::egraph::{AddedBy, EGraph};
use crate::ids::TermId;
use crate::rules::RuleSet;

/// The fields are compared in order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// How many nodes of the graph must have run.
    time: usize,
    /// How many ops lie between the last of those and this class.
    depth: usize,
}

/// The classes, from the lowest rank to the highest.
pub(super) fn ranked_classes(egraph: &EGraph<'_>, rules: &RuleSet) -> Vec<Id> {
    let mut ranking = Ranking { egraph, ranks: FxHashMap::default() };
    ranking.rank_by_oldest_terms();
    ranking.lower_for_forced_terms(rules);

    let mut ranked: Vec<_> = ranking.ranks.into_iter().collect();
    ranked.sort_unstable_by_key(|&(class, rank)| (rank, class));
    ranked.into_iter().map(|(class, _)| class).collect()
}

struct Ranking<'e, 'a> {
    egraph: &'e EGraph<'a>,
    ranks: FxHashMap<Id, Rank>,
}

impl Ranking<'_, '_> {
    /// A step of the graph ranks by its position. Any other class ranks just above the operands of
    /// its oldest term. That keeps weights below every step, so a rule may move one to an earlier
    /// op.
    fn rank_by_oldest_terms(&mut self) {
        // A term is younger than its operands, so in this order they are always ranked first.
        let mut classes: Vec<_> = self.egraph.classes().collect();
        classes.sort_unstable_by_key(|class| (class.data.oldest_term, class.id));

        for class in classes {
            let term = &self.egraph.analysis.terms[class.data.oldest_term];
            let is_step = !term.is_static && !term.children.is_empty();
            let rank = match term.added_by {
                AddedBy::Source(value) if is_step => Rank { time: value.index() + 1, depth: 0 },
                _ => self.just_above_operands(class.data.oldest_term),
            };
            self.ranks.insert(class.id, rank);
        }
    }

    /// What a rule that always wins has made ranks as low as it can, so that it is sure to be
    /// within reach of the form that reads it.
    fn lower_for_forced_terms(&mut self, rules: &RuleSet) {
        let mut forced = Vec::new();
        for class in self.egraph.classes() {
            for term in class.iter() {
                let rule = self.egraph.analysis.terms[term.id].added_by.rule();
                if rule.is_some_and(|rule| rules.always_wins(rule)) {
                    forced.push((term.id, class.id));
                }
            }
        }

        forced.sort_unstable();
        for (term, class) in forced {
            let rank = self.just_above_operands(term).min(self.ranks[&class]);
            self.ranks.insert(class, rank);
        }
    }

    fn just_above_operands(&self, term: TermId) -> Rank {
        let operands = &self.egraph.analysis.terms[term].children;
        let highest = operands.iter().map(|&child| self.ranks[&self.egraph.find(child)]).max();
        highest.map_or(Rank::default(), |rank| Rank { depth: rank.depth + 1, ..rank })
    }
}
