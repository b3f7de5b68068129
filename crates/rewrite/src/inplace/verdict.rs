//! Telling the user how good a plan is known to be, and what came second.

use rustc_hash::FxHashMap;
use tuck_ir::{Cause, Diagnostic, Name, Plan, Size, Value, Variant, counted, listed};

use super::podium::{PackedTrial, Podium};

/// How many of the runner-up's differences are spelt out.
const MAX_DIFFERENCES: usize = 3;

/// What a search knows of the plans that it did not choose.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    /// None has a smaller arena.
    Proved,
    /// None has a lower peak.
    LowestPeak,
    /// One that it had no cause to try may be better.
    BestFound,
    /// It ran out of effort.
    CutShort,
}

/// A note on the best plan, and one on the runner-up if there is one.
pub(super) fn verdict_notes(
    verdict: Verdict,
    podium: &Podium<'_>,
    is_whole_graph: bool,
) -> Vec<Diagnostic> {
    let plan = if is_whole_graph { "this plan" } else { "the plan of the segment at the peak" };
    let message = match verdict {
        Verdict::Proved => {
            format!("{plan} is proved best: no other forms, variants or order take less memory")
        }
        Verdict::LowestPeak => format!("{plan} is proved to have the lowest peak"),
        Verdict::BestFound | Verdict::CutShort => format!("{plan} is the best that was found"),
    };
    let mut notes = vec![Diagnostic::note("best-plan", message).because(Cause::Chosen)];
    notes.extend(podium.runner_up.as_ref().map(|it| runner_up_note(&podium.best, it)));
    notes
}

fn runner_up_note(best: &PackedTrial<'_>, runner_up: &PackedTrial<'_>) -> Diagnostic {
    let ours = best.score;
    let theirs = runner_up.score;
    let loss = if theirs.arena > ours.arena {
        format!("would take {} more", Size(theirs.arena - ours.arena))
    } else if theirs.tie_break.twins != ours.tie_break.twins {
        "would take as much memory, but use fewer of the variants that rules make".into()
    } else {
        let extra = theirs.tie_break.cost - ours.tie_break.cost;
        format!("would take as much memory, but cost {extra} more in arithmetic and copies")
    };

    let differences = differences(&best.trial.plan, &runner_up.trial.plan);
    let (told, untold) = differences.split_at(differences.len().min(MAX_DIFFERENCES));
    let mut how = listed(told.iter().map(|it| format!("`{}` {}", it.name, it.phrase)));
    if told.is_empty() {
        how = "the steps run in another order".into();
    } else if !untold.is_empty() {
        how += &format!(", with {}", counted(untold.len(), "other difference"));
    }

    let message = format!("the runner-up {loss}: in it {how}");
    let note = Diagnostic::note("runner-up", message).because(Cause::Chosen);
    let in_best = told.iter().filter(|it| it.is_in_best);
    in_best.fold(note, |note, it| note.at_value(it.name, "the runner-up differs here"))
}

/// What the runner-up does otherwise with one value.
struct Difference<'a> {
    name: &'a Name,
    phrase: String,
    /// Whether the best plan has a value of that name.
    is_in_best: bool,
}

fn differences<'a>(best: &Plan, other: &'a Plan) -> Vec<Difference<'a>> {
    // The two plans number their values differently, but name them alike.
    let by_name: FxHashMap<&Name, Value> =
        best.graph.iter().map(|(value, node)| (&node.name, value)).collect();

    let mut differences = Vec::new();
    for (value, node) in other.graph.iter().filter(|(_, node)| !node.op.is_source()) {
        let namesake = by_name.get(&node.name).copied();
        let op = node.op.label();
        let phrase = match namesake {
            None if other.does_work(value) => format!("is a step of its own ({op})"),
            Some(it) if best.graph[it].op != node.op => format!("is computed by {op}"),
            Some(it) if best[it].variant != other[value].variant => storage_phrase(other, value),
            _ => continue,
        };
        differences.push(Difference { name: &node.name, phrase, is_in_best: namesake.is_some() });
    }
    differences
}

fn storage_phrase(plan: &Plan, value: Value) -> String {
    let operand =
        |position: usize| format!("`{}`", plan.graph[plan.graph[value].operands[position]].name);
    match &plan[value].variant {
        Variant::View => format!("is a view of {}", operand(0)),
        Variant::Over(position) => format!("is written over {}", operand(*position)),
        Variant::Holds(held) => format!("holds {}", listed(held.iter().copied().map(operand))),
        _ => "shares no operand's bytes".into(),
    }
}
