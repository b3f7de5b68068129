//! The `inplace` engine: letting values share bytes, for the least arena.
//!
//! An op offers **variants** in which its result shares bytes with an operand: it may write over
//! the operand, be a view of it, or have it written straight into the result. Variants can exclude
//! each other:
//!
//! ```text
//! a = exp(x)
//! b = relu(a)       could write over a, if c runs first
//! c = neg(a)        could write over a, if b runs first
//! y = mul(b, c)
//! ```
//!
//! The engine works in **trials** (`trial`). A trial takes one form for each class of the e-graph,
//! and offers their variants to the [alias model](tuck_plan::AliasModel), best first
//! (`offers`, `draft`). The model accepts each one that is safe together with those before it.
//! Above, `b` is accepted and `c` is refused. The plan is then scheduled, which gives its **peak**:
//! the most bytes that are live at once.
//!
//! The first trial takes the graph as it is written, with the twins that rules have made (`twins`).
//! It is greedy, and so may be wrong. The search (`search`) looks among all forms, variants and
//! orders for the least packed arena, and then the least cost (`score`, `podium`). On any segment
//! it changes one decision at a time at the peak (`beam`, `changes`), and on a small one it then
//! tries them all (`exact`). Both skip the plans that a lower bound rules out (`bound`).
//!
//! All of that happens in one segment (`task`), and the plans of the segments are then joined. Each
//! gets a first trial, and only those that set the peak of the whole graph get a search. The result
//! comes with the reason for each variant that was refused (`notes`), and with how good it is known
//! to be (`verdict`).

mod arithmetic;
mod beam;
mod bound;
mod changes;
mod draft;
mod exact;
mod last_readers;
mod notes;
mod offers;
mod podium;
mod priorities;
mod request;
mod score;
mod search;
mod strategy;
mod task;
mod trial;
mod twins;
mod verdict;

use std::sync::Arc;

use draft::RefusedVariant;
pub use notes::Refusals;
use priorities::{GivenPriorities, Priorities};
pub use priorities::{check_priorities, unknown_values};
pub use request::Inplacing;
use rustc_hash::FxHashMap;
use search::Depth;
pub use task::{InplaceTask, PlannedSegment};
use tuck_ir::{Cause, Diagnostic, Graph, Node, Plan};
use tuck_ops::{Checked, Oracle};
use tuck_plan::{Crossings, Overlapping, PlanJoiner, take_overlaps, tie_sharing};
use tuck_segment::{Cutter, Digest, Memo, Recall, Segment, search_highest_peaks};

use crate::chains::tie_chains;
use crate::rules::{GraphOps, RuleIndex, rule_warnings};

/// What `inplace` makes of a graph.
pub struct Inplaced {
    /// The plan, with its variants chosen.
    pub plan: Plan,
    /// The variants that it didn't get.
    pub refusals: Refusals,
    /// The other decisions.
    pub notes: Vec<Diagnostic>,
    /// Whether a rule has bought memory with arithmetic.
    pub adds_arithmetic: bool,
}

/// The plan of a graph with its variants chosen, and the decisions made.
pub fn inplace(
    oracle: &dyn Oracle,
    digest: &Digest,
    asked: Inplacing<'_>,
    recall: &Recall,
    memo: Memo<'_, InplaceTask>,
) -> Checked<Inplaced> {
    let rules = RuleIndex::new(oracle.library(), asked.rules)?;
    let graph = digest.graph();
    let ops = &rules.ops_of(digest);
    let mut cutter = Cutter::new(digest);
    cutter.keep(asked.kept);
    rules.tie_matches(&mut cutter, ops);
    tie_sharing(&mut cutter);
    if asked.allows_chains() {
        tie_chains(&mut cutter);
    }
    let segments = cutter.cut(recall);
    let planner = SegmentPlanner { graph, segments: &segments, rules: &rules, ops, asked, memo };

    // A graph of one segment is sure to be searched.
    let mut depths = match &segments[..] {
        [only] => vec![planner.full_depth(only, 0)],
        _ => vec![planner.quick_depth(); segments.len()],
    };
    let mut plans = planner.plan_all(&depths)?;

    let searched = planner.search_peaks(&plans, &mut depths)?;
    // A search may change how values reach later segments, so those are asked again too.
    if searched.has_changed {
        plans = planner.plan_all(&depths)?;
    }
    let mut joined = planner.join(&plans);

    // Only the whole plan shows which steps are at the peak, and no cut hides an axis order there.
    if asked.options.overlap {
        let given = GivenPriorities::of_graph(asked);
        let priorities = Priorities::new(&given);
        let is_allowed = &|node: &Node, operand: usize| priorities.allows_overlap(node, operand);
        take_overlaps(oracle, &mut joined.plan, Overlapping { kept: asked.kept, is_allowed })?;
    }

    let (refusals, mut notes) =
        Refusals::with_warnings(oracle, &joined.plan.graph, asked.kept, joined.refused);
    for (segment, answer) in segments.iter().zip(&plans.answers) {
        notes.extend(answer.lost_matches.iter().map(|note| segment.with_real_names(note.clone())));
    }
    notes.extend(rule_warnings(plans.answers.iter().map(|answer| &answer.saturation)));
    notes.extend(unknown_values(asked.values, graph));
    notes.extend(searched.notes);
    let adds_arithmetic = plans.answers.iter().any(|answer| answer.adds_arithmetic);
    Ok(Inplaced { plan: joined.plan, refusals, notes, adds_arithmetic })
}

/// Asks for the plans of a graph's segments.
struct SegmentPlanner<'a> {
    graph: &'a Graph,
    segments: &'a [Segment<'a>],
    rules: &'a RuleIndex,
    ops: &'a GraphOps<'a>,
    asked: Inplacing<'a>,
    memo: Memo<'a, InplaceTask>,
}

/// For each segment, what was asked and its answer.
struct SegmentPlans {
    tasks: Vec<InplaceTask>,
    answers: Vec<Arc<PlannedSegment>>,
}

/// What the searches of the highest segments came to.
struct SearchedPeaks {
    /// Whether any found another plan than its segment's quick one.
    has_changed: bool,
    /// Which limits they met, and how good the plan at the peak is known to be.
    notes: Vec<Diagnostic>,
}

/// The plan of the whole graph.
struct JoinedPlan {
    plan: Plan,
    refused: Vec<RefusedVariant>,
}

impl SegmentPlanner<'_> {
    /// Plans the segments in order, since each must know how the earlier ones leave its inputs.
    fn plan_all(&self, depths: &[Depth]) -> Checked<SegmentPlans> {
        let mut crossings = Crossings::new(self.graph);
        let mut tasks = Vec::new();
        let mut answers = Vec::new();
        for (segment, &depth) in self.segments.iter().zip(depths) {
            let arrivals = crossings.arrivals(segment);
            let task = InplaceTask::new(segment, arrivals, self.rules, self.ops, self.asked, depth);
            let with_rules = |rules| task.with_rules(rules);
            let (task, answer) =
                self.rules
                    .solve(segment, self.ops, self.memo, with_rules, |answer| &answer.saturation)?;

            crossings.pass(segment, task.arrivals(), &answer.plan);
            tasks.push(task);
            answers.push(answer);
        }
        Ok(SegmentPlans { tasks, answers })
    }

    /// Searches the segments that set the peak, and gives each of those the depth of its search.
    fn search_peaks(&self, plans: &SegmentPlans, depths: &mut [Depth]) -> Checked<SearchedPeaks> {
        let with_peak = |(segment, answer): (&Segment<'_>, &Arc<PlannedSegment>)| {
            segment.passing_bytes + answer.peak
        };
        let peaks: Vec<usize> = self.segments.iter().zip(&plans.answers).map(with_peak).collect();

        let mut has_changed = false;
        let mut limits = Vec::new();
        let mut highest_peak = 0usize;
        let mut verdict = Vec::new();
        let mut first_depths = FxHashMap::default();
        search_highest_peaks(&peaks, |index| {
            let segment = &self.segments[index];
            let task = &plans.tasks[index];
            // A segment need go no lower than one that has had its search. Equal layers are asked
            // alike even so, since the first one's answer then serves for all.
            let enough = highest_peak.saturating_sub(segment.passing_bytes);
            depths[index] = *first_depths.entry(task).or_insert(self.full_depth(segment, enough));

            let found = self.search(index, &task.with_depth(depths[index]))?;
            has_changed |= found.plan != plans.answers[index].plan;
            limits.extend(self.limit_of_search(index, &found));
            let peak = segment.passing_bytes + found.peak;
            if peak > highest_peak {
                highest_peak = peak;
                let named = |note: &Diagnostic| segment.with_real_names(note.clone());
                verdict = found.verdict.iter().map(named).collect();
            }
            Ok(peak)
        })?;

        // Each kind of limit is told once.
        limits.sort_by_key(|note| note.cause == Cause::CutShort);
        limits.dedup_by_key(|note| note.cause);
        Ok(SearchedPeaks { has_changed, notes: [limits, verdict].concat() })
    }

    fn join(&self, plans: &SegmentPlans) -> JoinedPlan {
        let mut joiner = PlanJoiner::new(self.graph);
        let mut refused = Vec::new();
        for (index, segment) in self.segments.iter().enumerate() {
            let answer = &plans.answers[index];
            let placed = joiner.append(segment, plans.tasks[index].arrivals(), &answer.plan);
            refused.extend(answer.refused.iter().map(|it| it.renumbered(&placed)));
        }
        JoinedPlan { plan: joiner.finish(), refused }
    }

    fn search(&self, index: usize, task: &InplaceTask) -> Checked<Arc<PlannedSegment>> {
        (self.memo)(task).map_err(|error| self.segments[index].with_real_names(error))
    }

    fn quick_depth(&self) -> Depth {
        if self.asked.options.effort == 0 { Depth::None } else { Depth::Quick }
    }

    fn full_depth(&self, segment: &Segment<'_>, enough: usize) -> Depth {
        let effort = self.asked.options.effort;
        // Pieces were searched before they were split, and must go on reading the same operands.
        if effort == 0 || segment.graph().has_pieces() {
            return self.quick_depth();
        }
        Depth::Full { effort, enough, is_whole_graph: self.segments.len() == 1 }
    }

    /// A note if a segment had less than a full search.
    fn limit_of_search(&self, index: usize, found: &PlannedSegment) -> Option<Diagnostic> {
        let segment = &self.segments[index];
        if segment.graph().has_pieces() {
            let message = "the peak lies among pieces, where `inplace` runs no rule and tries no \
                           other form, since `fit` started from a graph that had been through those";
            return Some(Diagnostic::note("pieces-not-searched", message));
        }
        if !found.is_cut_short {
            return None;
        }
        let message = format!(
            "the search at the peak used up its effort on a segment of {} ops, so a smaller arena may \
             exist",
            segment.graph().nodes.iter().filter(|node| !node.op.is_source()).count()
        );
        Some(Diagnostic::cut_short(message).help("raise `inplace.effort`"))
    }
}
