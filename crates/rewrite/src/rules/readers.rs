//! Keeping a rule from computing a shared op twice.
//!
//! ```text
//! c = conv(x, w)
//! y = relu(c)       a rule makes this conv_relu(x, w)
//! z = neg(c)        but this still needs the conv
//! ```
//!
//! Where ops cost their arithmetic, extraction sees that the second conv is dear. It can't if the
//! rule always wins, and it may not if a kernel declares a cost of its own. So such a match is
//! refused, unless the rule asks for `readers` and so has taken that decision itself.

use egg::Id;
use tuck_ops::Meaning;

use super::matcher::PatternMatch;
use super::replacement::Replacement;
use super::rule::CompiledRule;
use crate::egraph::{EGraph, ENode};

/// A dear op within a match that others need too, and whose work the replacement would repeat.
pub(super) fn recomputed_op(
    egraph: &EGraph<'_>,
    rule: &CompiledRule,
    found: &PatternMatch,
    replacement: &Replacement,
) -> Option<ENode> {
    let meaning_of = |node: &ENode| &*egraph.analysis.terms[node.term].meaning;
    let has_dear_part = found.inner_nodes().any(|node| is_dear(meaning_of(node)));
    if rule.counts_readers || !has_dear_part {
        return None;
    }

    let made = egraph.analysis.oracle.meanings(&replacement.graph).ok()?;
    let may_be_underpriced = |it: &Meaning| it.is_external() || (rule.rule.always && is_dear(it));
    if !made.iter().any(|meaning| may_be_underpriced(meaning)) {
        return None;
    }

    let read = replacement.read_operands();
    let is_reused = |node: &ENode| {
        let matched = meaning_of(node);
        read.contains(&node.class)
            || made.iter().any(|it| it.op == matched.op && it.operands == matched.operands)
    };
    let mut kept = kept_nodes(egraph, found).into_iter();
    kept.find(|node| is_dear(meaning_of(node)) && !is_reused(node))
}

/// Whether an op is a product, or runs code that is not tuck's.
fn is_dear(meaning: &Meaning) -> bool {
    meaning.accumulates() || meaning.is_external()
}

/// The ops within a match that would still be computed once its roots were replaced.
fn kept_nodes(egraph: &EGraph<'_>, found: &PatternMatch) -> Vec<ENode> {
    let reads = |reader: &ENode, class: Id| {
        let operands = &egraph.analysis.terms[reader.term].children;
        operands.iter().any(|&operand| egraph.find(operand) == class)
    };

    // A reader comes before its operands, so one pass finds all that a kept op needs.
    let mut kept: Vec<ENode> = Vec::new();
    for node in found.inner_nodes() {
        let readers = found.nodes.iter().filter(|reader| reads(reader, node.class));
        let mut readers_within: Vec<Id> = readers.map(|reader| reader.class).collect();
        readers_within.sort_unstable();
        readers_within.dedup();

        let is_read_outside = egraph[node.class].data.readers > readers_within.len();
        if is_read_outside || kept.iter().any(|reader| reads(reader, node.class)) {
            kept.push(*node);
        }
    }
    kept
}

impl Replacement {
    /// The classes that it reads. A variable that only the conditions use is not among them.
    pub(super) fn read_operands(&self) -> Vec<Id> {
        let mut is_read = self.graph.returned();
        for &operand in self.graph.nodes.iter().flat_map(|node| &node.operands) {
            is_read[operand] = true;
        }
        let parameters = self.operands.iter().zip(&is_read);
        parameters.filter(|&(_, &is_read)| is_read).map(|(&class, _)| class).collect()
    }
}
