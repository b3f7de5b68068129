//! The rules that run on one segment.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tuck_config::{Place, Rule};
use tuck_ir::{Name, Site};
use tuck_ops::{Checked, Library};
use typed_index_collections::TiVec;

use super::rule::CompiledRule;
use crate::ids::RuleId;

/// Those of a pass's rules that may match in one segment, and how far they may run.
#[derive(Clone, Debug, Eq)]
pub(crate) struct SegmentRules {
    pub(super) rules: Vec<Arc<Rule>>,
    pub(super) rounds: usize,
    pub(super) growth: usize,
}

impl PartialEq for SegmentRules {
    fn eq(&self, other: &Self) -> bool {
        // Rules compare without their spacing, but a warning may point into a replacement's text.
        let is_same = |(a, b): (&Arc<Rule>, &Arc<Rule>)| {
            Arc::ptr_eq(a, b) || a == b && a.replacement.text == b.replacement.text
        };
        self.rounds == other.rounds
            && self.growth == other.growth
            && self.rules.len() == other.rules.len()
            && self.rules.iter().zip(&other.rules).all(is_same)
    }
}

impl Hash for SegmentRules {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Equality tells the rest apart, and most often sees that the rules are the very same.
        for rule in &self.rules {
            rule.name.hash(state);
        }
    }
}

/// The rules that take part, ready to run.
pub(crate) struct RuleSet {
    pub(super) compiled: TiVec<RuleId, Arc<CompiledRule>>,
    pub(super) rounds: usize,
    pub(super) growth: usize,
}

impl RuleSet {
    pub(crate) fn new(library: &Library, asked: &SegmentRules) -> Checked<Self> {
        let mut compiled = TiVec::new();
        for rule in &asked.rules {
            compiled.push(Arc::new(CompiledRule::new(library, rule)?));
        }
        Ok(Self { compiled, rounds: asked.rounds, growth: asked.growth })
    }

    pub(crate) fn name(&self, rule: RuleId) -> &Name {
        &self.compiled[rule].rule.name
    }

    /// Whether a rule may add arithmetic to save memory.
    pub(crate) fn may_recompute(&self, rule: RuleId) -> bool {
        self.compiled[rule].rule.recompute
    }

    /// Where a rule's name is written.
    pub(crate) fn site(&self, rule: RuleId) -> Site {
        self.compiled[rule].rule.site.field("name")
    }

    /// Where a rule asks for its results to lie.
    pub(crate) fn place(&self, rule: RuleId) -> Option<&Place> {
        self.compiled[rule].rule.place.as_ref()
    }

    /// Whether a rule's replacement is taken whatever it costs.
    pub(crate) fn always_wins(&self, rule: RuleId) -> bool {
        self.compiled[rule].rule.always
    }

    /// Whether a rule gives way to any other that always wins.
    pub(crate) fn is_fallback(&self, rule: RuleId) -> bool {
        self.compiled[rule].rule.fallback
    }
}
