//! A record of what the rules have done to an e-graph.

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::Value;

use super::analysis::{EGraph, GraphAnalysis};
use crate::ids::{RuleId, TermId};

/// A term in its class. The class may have been merged since, and the term dropped for an equal one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ENode {
    pub(crate) class: Id,
    pub(crate) term: TermId,
}

impl ENode {
    /// The term that stands for this one now.
    pub(crate) fn surviving_term(self, egraph: &EGraph<'_>) -> TermId {
        let terms = &egraph.analysis.terms;
        let own = &terms[self.term];
        let own_operands = || own.children.iter().map(|&child| egraph.find(child));
        let equal = egraph[self.class].iter().filter(|term| {
            terms[term.id].meaning.op == own.meaning.op
                && term.children.iter().map(|&child| egraph.find(child)).eq(own_operands())
        });
        equal.min_by_key(|term| !term.is_fresh()).map_or(self.term, |term| term.id)
    }
}

/// One root of a match that met its rule's conditions.
pub(crate) struct Application {
    pub(crate) rule: RuleId,
    /// The position of the root in the pattern.
    pub(crate) root: usize,
    /// The term at that root.
    pub(crate) matched: ENode,
    /// All the terms of the match.
    pub(crate) covered: Vec<ENode>,
    /// The ops of the replacement.
    pub(crate) made: Vec<ENode>,
    /// Whether the replacement was not in the root's class already.
    pub(crate) is_new: bool,
    /// Why the replacement couldn't be used.
    pub(crate) failure: Option<String>,
}

/// An elementwise op, and the same op with its axes in another order.
pub(crate) struct Move {
    pub(crate) from: ENode,
    pub(crate) to: ENode,
}

/// What tells one match from all others, from one round to the next.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct MatchKey {
    /// There is none for what tuck itself does with transposes.
    pub(crate) rule: Option<RuleId>,
    /// Which of the rule's patterns it matched.
    pub(crate) pattern: usize,
    pub(crate) terms: Vec<TermId>,
}

/// That a term is a root of a match with several, and so of no other.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Claim {
    /// The rule that is held to this. There is none for a claim among all the rules that always win.
    pub(crate) rule: Option<RuleId>,
    pub(crate) term: TermId,
}

/// What the rules have done so far. It lies in the e-graph, which is all that egg lets a rule
/// change.
#[derive(Default)]
pub(crate) struct RuleLog {
    pub(crate) applications: Vec<Application>,
    pub(crate) moves: Vec<Move>,
    /// Every round finds the earlier matches again, but each is tried only once.
    pub(crate) tried: FxHashSet<MatchKey>,
    pub(crate) claims: FxHashSet<Claim>,
    /// The rules whose replacement was well typed at some match.
    pub(crate) well_typed: FxHashSet<RuleId>,
    /// Whether some rule has made a kernel that needs its tensors in another layout.
    pub(crate) has_conversions: bool,
    /// For each term that was made, the value of the graph where that began.
    made_at: FxHashMap<TermId, Value>,
}

impl GraphAnalysis<'_> {
    /// The value of the graph that a term is, is a part of, or was made for.
    pub(crate) fn value_behind(&self, term: TermId) -> Option<Value> {
        self.terms[term].added_by.value().or_else(|| self.log.made_at.get(&term).copied())
    }

    /// Records that some terms were made from another.
    pub(crate) fn note_made_from(&mut self, made: &[ENode], original: TermId) {
        if let Some(value) = self.value_behind(original) {
            self.log.made_at.extend(made.iter().map(|node| (node.term, value)));
        }
    }

    /// Those ops of a replacement that do its real work, as opposed to converting what that reads
    /// and gives.
    pub(crate) fn core_of(&self, made: &[ENode]) -> Vec<ENode> {
        let importance = |node: &ENode| {
            let facts = &self.terms[node.term];
            (!facts.is_static, facts.meaning.flops > 0, facts.meaning.is_external())
        };
        let highest = made.iter().map(importance).max();
        made.iter().copied().filter(|node| Some(importance(node)) == highest).collect()
    }
}
