//! A record of what the rules have done to an e-graph.

use egg::Id;
use rustc_hash::FxHashSet;

use crate::ids::{RuleId, TermId};

/// A match of a rule that met the rule's conditions.
pub(crate) struct Application {
    pub(crate) rule: RuleId,
    pub(crate) class: Id,
    /// The term at the root of the match.
    pub(crate) matched: TermId,
    /// Why its replacement couldn't be used.
    pub(crate) failure: Option<String>,
}

/// What tells one match from all others, from one round to the next.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct MatchKey {
    pub(crate) rule: RuleId,
    /// Which of the rule's patterns it matched.
    pub(crate) pattern: usize,
    pub(crate) terms: Vec<TermId>,
}

/// What the rules have done so far. It lies in the e-graph, which is all that egg lets a rule
/// change.
#[derive(Default)]
pub(crate) struct RuleLog {
    pub(crate) applications: Vec<Application>,
    /// Every round finds the earlier matches again, but each is tried only once.
    pub(crate) tried: FxHashSet<MatchKey>,
    /// The rules whose replacement was well typed at some match.
    pub(crate) well_typed: FxHashSet<RuleId>,
}
