//! Planning one segment.

use std::rc::Rc;

use tuck_ir::{Diagnostic, OpClass, Plan, Value};
use tuck_ops::{Checked, Meaning, Oracle};
use tuck_plan::{Arrivals, Reordering};
use tuck_segment::{Content, Segment, Task};

use super::arithmetic::ArithmeticLimit;
use super::draft::RefusedVariant;
use super::notes::is_worth_telling;
use super::priorities::{GivenPriorities, Priorities};
use super::request::Inplacing;
use super::search::{Depth, Found, search};
use super::strategy::Strategy;
use super::trial::{Trial, TrialRunner};
use super::twins::{explain_matches, take_twins};
use crate::chains::add_chains;
use crate::egraph::{Duplicates, EGraph, add_variants, load};
use crate::extract::{Choices, Selection};
use crate::rules::{GraphOps, RuleIndex, RuleSet, Saturation, SegmentRules, saturate};

/// Choosing the forms and the variants of one segment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InplaceTask {
    content: Content,
    arrivals: Arrivals,
    rules: SegmentRules,
    /// The fused nodes that are opened up, since a rule might match inside them.
    opened: Vec<Value>,
    priorities: GivenPriorities,
    may_reorder: bool,
    may_overlap: bool,
    may_chain: bool,
    depth: Depth,
}

/// The answer to an [`InplaceTask`].
#[derive(Debug, PartialEq, Eq)]
pub struct PlannedSegment {
    pub(super) plan: Plan,
    pub(super) peak: usize,
    pub(super) refused: Vec<RefusedVariant>,
    pub(super) lost_matches: Vec<Diagnostic>,
    pub(super) saturation: Saturation,
    /// Whether a rule has bought memory with arithmetic.
    pub(super) adds_arithmetic: bool,
    /// Whether the search ran out of effort.
    pub(super) is_cut_short: bool,
    /// After a full search, notes on how good the plan is and on the runner-up.
    pub(super) verdict: Vec<Diagnostic>,
}

impl InplaceTask {
    /// The task, with no rules yet.
    pub(super) fn new(
        segment: &Segment<'_>,
        arrivals: Arrivals,
        index: &RuleIndex,
        ops: &GraphOps<'_>,
        asked: Inplacing<'_>,
        depth: Depth,
    ) -> Self {
        let is_opened = |&(_, in_whole): &(Value, Value)| {
            ops[in_whole].is_mentioned() && segment.whole[in_whole].op.class() == OpClass::Fused
        };
        Self {
            content: segment.content.clone(),
            arrivals,
            rules: index.no_rules(),
            opened: segment.own_values().filter(is_opened).map(|(own, _)| own).collect(),
            priorities: GivenPriorities::of_segment(segment, asked),
            may_reorder: asked.options.reorder,
            may_overlap: asked.options.overlap,
            may_chain: asked.allows_chains(),
            depth,
        }
    }

    pub(super) fn with_rules(&self, rules: SegmentRules) -> Self {
        Self { rules, ..self.clone() }
    }

    pub(super) fn with_depth(&self, depth: Depth) -> Self {
        Self { depth, ..self.clone() }
    }

    pub(super) fn arrivals(&self) -> &Arrivals {
        &self.arrivals
    }
}

impl Task for InplaceTask {
    type Answer = PlannedSegment;

    fn content(&self) -> &Content {
        &self.content
    }

    fn run(&self, oracle: &dyn Oracle) -> Checked<PlannedSegment> {
        let graph = self.content.graph();
        let runs_rules = self.depth != Depth::None;
        // Pieces must go on reading the same operands, so only twins are of use beside them.
        let has_pieces = graph.has_pieces();
        let rules = if has_pieces { &self.rules.making_variants() } else { &self.rules };
        let rules = RuleSet::new(oracle.library(), rules)?;

        // Gather the forms and their variants.
        let wants_body_of =
            |value: Value| runs_rules && !has_pieces && self.opened.binary_search(&value).is_ok();
        let mut loaded = load(oracle, &self.content, Duplicates::Keep, wants_body_of)?;
        let saturation =
            if runs_rules { run_rules(&mut loaded.egraph, &rules) } else { Saturation::default() };
        // Only a full search would take one.
        if matches!(self.depth, Depth::Full { .. }) && self.may_chain {
            add_chains(&mut loaded, graph)?;
        }
        add_variants(&mut loaded.egraph);
        // An op that will be written out has no variants, but the ops of its body may.
        let is_one_step = |meaning: &Meaning| meaning.inlined().is_none();
        let choices = Choices::new(loaded, graph, &rules, is_one_step);

        // Choose among them.
        let reordering = if self.may_reorder { Reordering::Allowed } else { Reordering::Forbidden };
        let selection = Selection::new(&choices);
        let runner = TrialRunner {
            oracle,
            arrivals: &self.arrivals,
            shared_weights: self.content.shared_weights(),
            priorities: Priorities::new(&self.priorities),
            may_overlap: self.may_overlap,
            arithmetic: ArithmeticLimit::new(&selection, &rules),
            reordering,
            depth: self.depth,
        };
        let as_written = runner.run(Strategy::new(selection, reordering))?;
        let Found { best, is_cut_short, notes } =
            search(&runner, take_twins(&runner, as_written)?)?;

        let Trial { strategy, plan, peak, mut refused, .. } = Rc::unwrap_or_clone(best);
        refused.retain(|refused| is_worth_telling(&plan, refused));
        Ok(PlannedSegment {
            lost_matches: explain_matches(&strategy),
            adds_arithmetic: runner.arithmetic.is_exceeded_by(&strategy.selection),
            plan,
            peak: peak.bytes,
            refused,
            saturation,
            is_cut_short,
            verdict: notes,
        })
    }
}

/// Runs the rules. If they match variants, they take turns with the rewrites that add those.
fn run_rules(egraph: &mut EGraph<'_>, rules: &RuleSet) -> Saturation {
    let mut saturation = saturate(egraph, rules);
    if rules.matches_variants() {
        for _ in 0..rules.rounds() {
            if !add_variants(egraph) {
                break;
            }
            saturation = saturate(egraph, rules);
        }
    }
    saturation
}
