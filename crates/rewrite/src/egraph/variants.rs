//! The rewrite that puts each in-place variant of an op in the op's class.

use egg::{Applier, Id, PatternAst, Rewrite, Subst, Symbol};
use rustc_hash::FxHashSet;

use super::analysis::{EGraph, GraphAnalysis, add_with_facts};
use super::runner::{ClassSearch, RunLimits, run_rewrites};
use super::term::Term;

/// Adds every variant that the op of some term proposes.
pub(crate) fn add_variants(egraph: &mut EGraph<'_>) {
    let rewrite = Rewrite::new("propose", ClassSearch::All, ProposeVariants).ok();
    // A variant proposes none of its own, so one round adds them all.
    run_rewrites(egraph, rewrite.as_slice(), RunLimits { rounds: 1, terms: usize::MAX });
}

struct ProposeVariants;

impl Applier<Term, GraphAnalysis<'_>> for ProposeVariants {
    fn apply_one(
        &self,
        egraph: &mut EGraph<'_>,
        class: Id,
        _: &Subst,
        _: Option<&PatternAst<Term>>,
        _: Symbol,
    ) -> Vec<Id> {
        let mut changed = Vec::new();
        let terms: Vec<Term> = egraph[class].iter().filter(|it| it.is_fresh()).cloned().collect();
        for term in terms {
            let analysis = &egraph.analysis;
            let proposals = analysis.oracle.proposals(&analysis.terms[term.id].meaning);
            let mut shared_operands = FxHashSet::default();
            for proposal in proposals.iter() {
                // `mul(x, x)` gets one variant that writes over `x`, not two.
                if !shared_operands.insert(term.children[proposal.variant.operand()]) {
                    continue;
                }
                let facts = egraph[class].data.clone();
                let added =
                    add_with_facts(egraph, term.in_variant(proposal.variant.clone()), facts);
                if egraph.union(class, added) {
                    changed.push(class);
                }
            }
        }
        changed
    }
}
