//! Applying one rule to one class.

use std::sync::Arc;

use egg::{Applier, Id, PatternAst, Subst, Symbol};
use tuck_ir::Diagnostic;

use super::matcher::{Matcher, PatternMatch};
use super::replacement::Refusal;
use super::rule::CompiledRule;
use super::transposes::converts_layout;
use crate::egraph::{
    Added, AddedBy, Application, Claim, EGraph, ENode, GraphAnalysis, MatchKey, Term, add_graph,
};
use crate::ids::{RuleId, TermId};

/// Applies one rule to a class that holds the first root op of one of its patterns.
pub(super) struct RuleApplier {
    pub(super) id: RuleId,
    pub(super) rule: Arc<CompiledRule>,
    /// egg looks at its limit only between rules, and one rule may add any number of terms.
    pub(super) max_terms: usize,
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
            let matcher = Matcher::new(egraph, &self.rule);
            let matches = matcher.matches(pattern, class, &|term| self.is_free(egraph, term));
            for found in matches {
                if egraph.total_size() > self.max_terms {
                    break;
                }
                // An earlier match of this very list may have claimed a root.
                let has_several_roots = found.roots.len() > 1;
                if has_several_roots && !found.roots.iter().all(|it| self.is_free(egraph, it.term))
                {
                    continue;
                }
                let terms = found.nodes.iter().map(|node| node.term).collect();
                let key = MatchKey { rule: Some(self.id), pattern: position, terms };
                let is_new = egraph.analysis.log.tried.insert(key);
                if is_new && self.apply_match(egraph, position, &found) {
                    changed.push(class);
                }
            }
        }
        changed
    }
}

impl RuleApplier {
    /// A term is a root of at most one match of each rule. The rules that always win share one
    /// claim, so only one of them takes it.
    fn claim(&self, term: TermId) -> Claim {
        Claim { rule: (!self.rule.rule.always).then_some(self.id), term }
    }

    fn is_free(&self, egraph: &EGraph<'_>, term: TermId) -> bool {
        !egraph.analysis.log.claims.contains(&self.claim(term))
    }

    /// Adds the replacement for a match, and says whether that changed any class.
    fn apply_match(&self, egraph: &mut EGraph<'_>, pattern: usize, found: &PatternMatch) -> bool {
        let added = match self.rule.replacement(egraph, pattern, found) {
            Ok(it) => {
                add_graph(egraph, &it.graph, &it.operands, &it.variant, AddedBy::Rule(self.id))
            }
            Err(Refusal::IllTyped(error)) if is_plain(egraph, found) => Err(error),
            Err(_) => return false,
        };
        match added {
            Ok(added) => self.join_roots(egraph, found, &added),
            Err(Diagnostic { message, .. }) => {
                let failed = Application { failure: Some(message), ..self.application(found, 0) };
                egraph.analysis.log.applications.push(failed);
                false
            }
        }
    }

    /// Puts each result of a replacement in the class of its root.
    fn join_roots(&self, egraph: &mut EGraph<'_>, found: &PatternMatch, added: &Added) -> bool {
        let first = found.roots[0];
        egraph.analysis.log.well_typed.insert(self.id);
        egraph.analysis.note_made_from(&added.nodes, first.term);
        if converts_layout(egraph, &added.nodes) {
            egraph.analysis.log.has_conversions = true;
            // Once the conversions have cancelled, the root's readers read the kernel itself.
            let readers = egraph[first.class].data.readers;
            for node in egraph.analysis.core_of(&added.nodes) {
                let facts = &mut egraph[node.class].data;
                facts.readers = facts.readers.max(readers);
            }
        }

        let mut has_changed = false;
        for (position, (root, &result)) in found.roots.iter().zip(&added.outputs).enumerate() {
            let is_new = egraph.union(root.class, result);
            has_changed |= is_new;

            let log = &mut egraph.analysis.log;
            let made = added.nodes.clone();
            log.applications.push(Application {
                made,
                is_new,
                ..self.application(found, position)
            });
            if found.roots.len() > 1 {
                log.claims.insert(self.claim(root.term));
            }
        }
        has_changed
    }

    /// An application at one root that has made nothing.
    fn application(&self, found: &PatternMatch, root: usize) -> Application {
        Application {
            rule: self.id,
            root,
            matched: found.roots[root],
            covered: found.nodes.clone(),
            made: Vec::new(),
            is_new: false,
            failure: None,
        }
    }
}

/// Whether a match is of whole, static tensors. Rules are written for those, so one that doesn't
/// suit a shard or a bounded type is not at fault.
fn is_plain(egraph: &EGraph<'_>, found: &PatternMatch) -> bool {
    let is_bounded = |node: &ENode| egraph.analysis.terms[node.term].meaning.is_bounded();
    !egraph[found.roots[0].class].data.ty.is_shard() && !found.nodes.iter().any(is_bounded)
}
