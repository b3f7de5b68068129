//! The rules of one pass.

use std::sync::Arc;

use tuck_config::Rule;
use tuck_ir::{Name, Op, Site};
use tuck_ops::{Checked, Library};
use typed_index_collections::TiVec;

use super::rule::CompiledRule;
use crate::ids::RuleId;

/// A pass's rules, and how far they may run.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    /// The rules.
    pub rules: &'a [Rule],
    /// Whether those that change rounding take part.
    pub rounding: bool,
    /// The most rounds of matching.
    pub rounds: usize,
    /// The most forms for each node of the graph.
    pub growth: usize,
}

/// The rules that take part, ready to run.
pub(crate) struct RuleSet {
    pub(super) compiled: TiVec<RuleId, Arc<CompiledRule>>,
    pub(super) rounds: usize,
    pub(super) growth: usize,
}

impl RuleSet {
    pub(crate) fn new(library: &Library, asked: Rules<'_>) -> Checked<Self> {
        let mut compiled = TiVec::new();
        for rule in asked.rules.iter().filter(|rule| asked.rounding || !rule.rounding) {
            compiled.push(Arc::new(CompiledRule::new(library, rule)?));
        }
        Ok(Self { compiled, rounds: asked.rounds, growth: asked.growth })
    }

    pub(crate) fn name(&self, rule: RuleId) -> &Name {
        &self.compiled[rule].rule.name
    }

    /// Where a rule's name is written.
    pub(crate) fn site(&self, rule: RuleId) -> Site {
        self.compiled[rule].rule.site.field("name")
    }

    /// Whether a rule's replacement is taken whatever it costs.
    pub(crate) fn always_wins(&self, rule: RuleId) -> bool {
        self.compiled[rule].rule.always
    }

    /// Whether some pattern names one of the ops that this one is made of.
    pub(crate) fn mentions(&self, op: &Op) -> bool {
        let is_matched = |name: &str| {
            self.compiled.iter().flat_map(|rule| &rule.matched_ops).any(|it| **it == *name)
        };
        op.names().iter().any(|name| is_matched(name))
    }
}
