//! Matching a pattern that has several roots.
//!
//! Each root shares an operand with one before it. So once the first has matched, the others are
//! looked for among the readers of those operands, however far apart they lie in the graph.
//!
//! A term is a root of at most one match. Three sibling products are then merged as two, and the
//! result with the third. Taking every pair would never end, since a merged product is a sibling of
//! its own parts.

use egg::Id;
use rustc_hash::FxHashSet;
use tuck_config::RulePattern;
use tuck_ir::{Diagnostic, Name};
use tuck_ops::Checked;

use super::matcher::{Capture, MAX_MATCHES, Matcher, PatternMatch, Stop, StopCause};
use super::pattern::{OperandPattern, Pattern};
use super::replacement::Replacement;
use super::rule::CompiledPattern;
use crate::egraph::EGraph;
use crate::ids::TermId;

/// The most classes that are looked at to show that a replacement reads none of its roots.
const MAX_VISITS: usize = 4096;

/// An operand that a root shares with an earlier one.
pub(super) struct RootLink {
    variable: Name,
    /// How many ops lie on the way from that operand to the root, the root included.
    depth: usize,
}

/// A link for each root but the first.
pub(super) fn link_roots(roots: &[Pattern], written: &RulePattern) -> Checked<Vec<RootLink>> {
    let mut links = Vec::new();
    for (position, root) in roots.iter().enumerate().skip(1) {
        let known: Vec<RootLink> = roots[..position].iter().flat_map(operand_variables).collect();
        let is_known = |link: &RootLink| known.iter().any(|it| it.variable == link.variable);
        let Some(link) = operand_variables(root).into_iter().find(is_known) else {
            let message = "this root shares no operand with those before it";
            return Err(Diagnostic::error("bad-rule", message)
                .at(written.roots[position].site.clone(), "here")
                .help("use one of their variables in it, or give it a rule of its own"));
        };
        links.push(link);
    }
    Ok(links)
}

/// The variables of a pattern that stand for one operand each, the nearest to its root first.
fn operand_variables(root: &Pattern) -> Vec<RootLink> {
    let mut variables = Vec::new();
    let mut level = vec![root];
    let mut depth = 1;
    while !level.is_empty() {
        for operand in level.iter().flat_map(|pattern| &pattern.operands) {
            if let OperandPattern::Variable(variable) = operand {
                variables.push(RootLink { variable: variable.clone(), depth });
            }
        }
        level = level.into_iter().flat_map(Pattern::inner).collect();
        depth += 1;
    }
    variables
}

impl RootLink {
    fn class(&self, found: &PatternMatch) -> Option<Id> {
        match found.get(&self.variable)? {
            Capture::Class(class) => Some(*class),
            _ => None,
        }
    }
}

impl Matcher<'_, '_> {
    /// The ways in which a pattern matches with its first root in a class. Where it has several
    /// roots, each is a term that `is_free`.
    pub(super) fn matches(
        &self,
        pattern: &CompiledPattern,
        class: Id,
        is_free: &dyn Fn(TermId) -> bool,
    ) -> Vec<PatternMatch> {
        let mut matches = self.match_root(&pattern.roots[0], class, &PatternMatch::default());
        if pattern.links.is_empty() {
            return matches;
        }
        matches.retain(|found| is_free(found.roots[0].term));
        for (root, link) in pattern.roots[1..].iter().zip(&pattern.links) {
            let extend = |so_far: PatternMatch| self.match_next_root(root, link, &so_far, is_free);
            matches = matches.into_iter().flat_map(extend).take(MAX_MATCHES).collect();
        }
        matches
    }

    fn match_next_root(
        &self,
        root: &Pattern,
        link: &RootLink,
        so_far: &PatternMatch,
        is_free: &dyn Fn(TermId) -> bool,
    ) -> Vec<PatternMatch> {
        let egraph = self.egraph;
        let readers = |class: Id| egraph[class].parents().map(|parent| egraph.find(parent));
        let mut below: Vec<Id> = link.class(so_far).into_iter().collect();
        for _ in 1..link.depth {
            below = below.into_iter().flat_map(readers).collect();
            below.sort_unstable();
            below.dedup();
        }

        let op_name = egraph.analysis.op_name(&root.op);
        let mut seen: FxHashSet<Id> = so_far.roots.iter().map(|root| root.class).collect();
        let is_candidate = |class: &Id| {
            let mut terms = egraph[*class].iter();
            terms.any(|term| term.op_name == op_name && is_free(term.id)) && seen.insert(*class)
        };
        let candidates = below.into_iter().flat_map(readers).filter(is_candidate);
        let matches: Vec<_> = candidates
            .flat_map(|class| self.match_root(root, class, so_far))
            .filter(|found| found.roots.iter().all(|root| is_free(root.term)))
            .take(MAX_MATCHES)
            .collect();
        if matches.is_empty() {
            let cause = StopCause::NoOtherRoot { shared: &link.variable };
            self.stop(Stop { so_far, pattern: root, cause });
        }
        matches
    }
}

/// Whether the replacement of several roots may read something that is computed from one of them,
/// as a merge of `matmul(x, a)` and `matmul(x, f(matmul(x, a)))` would.
pub(super) fn reads_a_root(
    egraph: &EGraph<'_>,
    pattern: &CompiledPattern,
    found: &PatternMatch,
    replacement: &Replacement,
) -> bool {
    // What is as old as a shared operand can't be computed from that operand's readers.
    let age = |class: Id| egraph[class].data.oldest_term;
    let shared = pattern.links.iter().filter_map(|link| link.class(found));
    let Some(too_old) = shared.map(age).min() else { return false };
    let is_root = |class: Id| found.roots.iter().any(|root| root.class == class);
    // Nor can a value of the graph be computed from later ones.
    let is_written = |class: Id| egraph.analysis.terms[age(class)].added_by.rule().is_none();
    let precedes_roots = |class: Id| {
        found.roots.iter().all(|root| is_written(root.class) && age(class) < age(root.class))
    };

    // A root that is read by its name is one that the replacement means to keep.
    let mut pending = replacement.read_operands();
    pending.retain(|&class| !is_root(class));
    let mut visited = FxHashSet::default();
    while let Some(class) = pending.pop() {
        if is_root(class) || visited.len() == MAX_VISITS {
            return true;
        }
        let is_clear =
            egraph[class].data.is_static || age(class) <= too_old || precedes_roots(class);
        if !is_clear && visited.insert(class) {
            let operands = egraph[class].iter().flat_map(|term| &term.children);
            pending.extend(operands.map(|&operand| egraph.find(operand)));
        }
    }
    false
}
