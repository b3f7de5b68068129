//! The `rewrite` engine: the least cost, and then the fewest ops. An op costs its arithmetic, or
//! what its kernel declares.
//!
//! In each segment it starts from the graph as written, and sweeps over the classes from the first
//! to the last. Each takes the form that is cheapest while all the others stay as they are. From
//! there, `extract::cheapest` looks for the changes that pay only together.
//!
//! Two things reach across segments. Equal ops are computed once however far apart they are, which
//! `share` sees to. And no cut may part two ops that a pattern could match together. A rule may
//! bring such a pair about at a cut, and then the result is cut anew and rewritten once more.
//!
//! A layout may pay only over a whole model. So once a rule has made a kernel with conversions, the
//! graph is rewritten as one segment.

use std::cmp::Reverse;
use std::sync::Arc;

use tuck_ir::{Cause, Diagnostic, Graph, MatchFate, Renumbering};
use tuck_ops::{Checked, Oracle};
use tuck_segment::{Content, Cutter, Joiner, Memo, Recall, Segment, Task};

use crate::egraph::{Duplicates, load};
use crate::extract::{
    Choices, FormCost, Selection, cheapest_selection, extract_graph, lost_matches,
};
use crate::ids::{ClassId, FormId};
use crate::prefixes::with_shared_prefixes;
use crate::rules::{RuleIndex, RuleSet, Rules, Saturation, SegmentRules, rule_warnings, saturate};
use crate::share::without_repeats;

/// A later sweep can use the sharing that an earlier one made.
const MAX_SWEEPS: usize = 3;
/// The most times that the graph is cut and rewritten. The last time, it is one segment.
const MAX_CUTTINGS: usize = 4;

/// Rewriting one segment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RewriteTask {
    content: Content,
    rules: SegmentRules,
}

/// The answer to a [`RewriteTask`].
#[derive(Debug, PartialEq, Eq)]
pub struct RewrittenSegment {
    /// The new graph, unless it is the same as the old.
    graph: Option<Graph>,
    notes: Vec<Diagnostic>,
    saturation: Saturation,
}

impl Task for RewriteTask {
    type Answer = RewrittenSegment;

    fn content(&self) -> &Content {
        &self.content
    }

    fn run(&self, oracle: &dyn Oracle) -> Checked<RewrittenSegment> {
        let rules = RuleSet::new(oracle.library(), &self.rules)?;
        let mut loaded = load(oracle, &self.content, Duplicates::Merge, |_| false)?;
        let saturation = saturate(&mut loaded.egraph, &rules);
        let choices = Choices::with_cycles(loaded, self.content.graph(), &rules);

        let mut selection = Selection::new(&choices);
        for _ in 0..MAX_SWEEPS {
            if !sweep(oracle, &mut selection) {
                break;
            }
        }
        let selection = cheapest_selection(selection);

        let merit = if choices.has_kernels() {
            "costs less, with the copies that kernels need"
        } else {
            "takes less arithmetic, or fewer ops"
        };
        let notes = lost_matches(&selection, merit);
        let graph = Some(extract_graph(&selection).graph).filter(|new| new != self.content.graph());
        Ok(RewrittenSegment { graph, notes, saturation })
    }
}

/// The cheapest form of a graph that was found under some rules, and the decisions made. Equal ops
/// are computed once. A graph that nothing improves is handed back, and not copied.
pub fn rewrite(
    oracle: &dyn Oracle,
    graph: &Arc<Graph>,
    rules: Rules<'_>,
    recall: &Recall,
    memo: Memo<'_, RewriteTask>,
) -> Checked<(Arc<Graph>, Vec<Diagnostic>)> {
    let index = RuleIndex::new(oracle.library(), rules)?;
    let mut graph = without_repeats(oracle, graph)?.map_or_else(|| graph.clone(), Arc::new);
    graph = with_shared_prefixes(oracle, &graph)?.map_or(graph, Arc::new);
    let mut cuttings = 1;
    let mut earlier_choices = Vec::new();
    'cutting: loop {
        let digest = recall.digest(oracle, graph.clone())?;
        let ops = index.ops_of(&digest);
        let mut cutter = Cutter::new(&digest);
        index.tie_matches(&mut cutter, &ops);
        if cuttings == MAX_CUTTINGS {
            cutter.tie_all();
        }
        let segments = cutter.cut(recall);

        let mut answers = Vec::with_capacity(segments.len());
        let mut notes = earlier_choices.clone();
        for segment in &segments {
            let task = |rules| RewriteTask { content: segment.content.clone(), rules };
            let (_, answer) =
                index.solve(segment, &ops, memo, task, |answer| &answer.saturation)?;
            if answer.saturation.has_conversions && segments.len() > 1 {
                cuttings = MAX_CUTTINGS;
                continue 'cutting;
            }
            notes.extend(answer.notes.iter().map(|note| segment.with_real_names(note.clone())));
            answers.push(answer);
        }
        notes.extend(rule_warnings(answers.iter().map(|answer| &answer.saturation)));
        if answers.iter().all(|answer| answer.graph.is_none()) {
            return Ok((graph, notes));
        }

        let joined = join(&graph, &segments, &answers, &index);
        // Two segments may have made the same op, and one may have stopped reading another's value.
        graph = Arc::new(without_repeats(oracle, &joined.graph)?.unwrap_or(joined.graph));
        if !joined.may_match_across_cut {
            return Ok((graph, notes));
        }
        notes.retain(|note| note.cause == Cause::RuleMatch(MatchFate::Chosen));
        earlier_choices = notes;
        cuttings += 1;
    }
}

/// The rewritten segments of a graph, joined again.
struct JoinedGraph {
    graph: Graph,
    may_match_across_cut: bool,
}

fn join(
    whole: &Graph,
    segments: &[Segment<'_>],
    answers: &[Arc<RewrittenSegment>],
    index: &RuleIndex,
) -> JoinedGraph {
    let mut joiner = Joiner::new(whole);
    let mut may_match_across_cut = false;
    for (segment, answer) in segments.iter().zip(answers) {
        let part = answer.graph.as_ref().unwrap_or(segment.graph());
        let placed = joiner.append(segment, part);
        may_match_across_cut |= could_use_inputs(index, part, &placed, joiner.graph());
    }
    JoinedGraph { graph: joiner.finish(), may_match_across_cut }
}

/// Whether a rule might have matched in a segment if it had seen what its inputs have become.
fn could_use_inputs(index: &RuleIndex, part: &Graph, placed: &Renumbering, whole: &Graph) -> bool {
    // A pattern may need two operands to be the same value, as `sub(a, a)` does.
    let mut inputs: Vec<_> = part.inputs().map(|(input, _)| placed[input]).collect();
    inputs.sort_unstable();
    if inputs.windows(2).any(|pair| pair[0] == pair[1]) {
        return true;
    }

    for node in &part.nodes {
        for &operand in node.operands.iter().filter(|&&it| part[it].op.is_parameter()) {
            let op = &whole[placed[operand]].op;
            // A condition may ask whether an operand is static, or for its value.
            let has_become_static = op.is_static_source() && !part[operand].op.is_static_source();
            if has_become_static || index.nests(&node.op, op) {
                return true;
            }
        }
    }
    false
}

/// Gives each class its cheapest form in turn, and says whether any of them changed.
fn sweep(oracle: &dyn Oracle, selection: &mut Selection<'_>) -> bool {
    let mut has_changed = false;
    for (id, class) in selection.choices.classes.iter_enumerated() {
        if class.forms.len() > 1 {
            oracle.poll();
            has_changed |= choose_cheapest(selection, id);
        }
    }
    has_changed
}

/// Gives a class its cheapest form, and of equals the newest. It says whether that is a change.
fn choose_cheapest(selection: &mut Selection<'_>, class: ClassId) -> bool {
    // A class that nothing reads yet is priced as if something did, since a later one may.
    selection.add_readers(&[class]);
    let current = selection.chosen(class);
    let forms = selection.choices.classes[class].forms.iter_enumerated();
    let forms = forms.filter(|(_, form)| !form.reads_later).map(|(id, _)| id);
    let cheapest = forms.min_by_key(|&form| (price(selection, class, form), Reverse(form)));
    let cheapest = cheapest.unwrap_or(current);
    selection.choose(class, cheapest);
    selection.remove_readers(&[class]);
    cheapest != current
}

/// What it would add to the cost to give a class this form.
fn price(selection: &mut Selection<'_>, class: ClassId, form: FormId) -> FormCost {
    let current = selection.chosen(class);
    let change = selection.choose(class, form);
    selection.choose(class, current);
    change
}
