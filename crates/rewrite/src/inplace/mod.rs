//! The `inplace` engine: letting values share bytes, for the lowest peak.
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
//! (`priorities`). The model accepts each one that is safe together with those before it. Above,
//! `b` is accepted and `c` is refused. The plan is then scheduled, which gives its **peak**: the
//! most bytes that are live at once.
//!
//! The first trial takes the graph as it is written. It is greedy, and so may be wrong. The search
//! (`search`) then runs more trials, each with one decision made otherwise for a value that is live
//! at the peak (`changes`), and keeps those that lower the peak. Such a decision may be to use a
//! form that a rule added, to give a variant up, or to compute a value twice.
//!
//! The result is the plan of the best trial, with the reason for each variant that it refused
//! (`notes`).

mod changes;
mod last_readers;
mod notes;
mod priorities;
mod request;
mod search;
mod strategy;
mod trial;

pub use priorities::{check_priorities, unknown_values};
pub use request::Inplacing;
use strategy::Strategy;
use trial::TrialRunner;
use tuck_ir::{Diagnostic, Graph, Op, OpKind, Plan};
use tuck_ops::{Checked, Meaning, Oracle};
use tuck_plan::Reordering;

use crate::egraph::{Duplicates, add_variants, load};
use crate::extract::{Choices, Selection, lost_matches};
use crate::rules::{RuleSet, saturate};

/// Only a trial can choose the form of a rule, so with fewer trials than this the rules are not
/// run.
const MIN_TRIALS_FOR_RULES: u64 = 4;
/// A trial is charged for each node of the graph, but for no fewer than this.
const MIN_TRIAL_COST: usize = 400;

/// The plan of a graph with its variants chosen, and the decisions made.
pub fn inplace(
    oracle: &dyn Oracle,
    graph: &Graph,
    asked: Inplacing<'_>,
) -> Checked<(Plan, Vec<Diagnostic>)> {
    let rules = RuleSet::new(oracle.library(), asked.rules)?;
    let max_trials = affordable_trials(graph, asked.options.effort);
    let runs_rules = max_trials >= MIN_TRIALS_FOR_RULES;

    // Gather the forms and their variants. A fused op is opened up if a rule might match inside it.
    let wants_body_of =
        |op: &Op| runs_rules && matches!(op.kind(), OpKind::Fused(_)) && rules.mentions(op);
    let mut loaded = load(oracle, graph, Duplicates::Keep, wants_body_of)?;
    let warnings = if runs_rules { saturate(&mut loaded.egraph, &rules) } else { Vec::new() };
    add_variants(&mut loaded.egraph);
    // An op that will be written out has no variants, but the ops of its body may.
    let is_one_step = |meaning: &Meaning| meaning.inlined().is_none();
    let choices = Choices::new(loaded, graph, &rules, is_one_step);

    // Choose among them.
    let runner = TrialRunner::new(oracle, asked);
    let reordering =
        if asked.options.reorder { Reordering::Allowed } else { Reordering::Forbidden };
    let first = runner.run(Strategy::new(Selection::new(&choices), reordering))?;
    let best = search::lower_peak(&runner, first, max_trials)?;

    let mut notes = notes::explain_refusals(oracle, &best);
    notes.extend(lost_matches(&best.strategy.selection, "has a peak as low"));
    notes.extend(warnings);
    notes.extend(unknown_values(asked.values, graph));
    Ok((best.plan, notes))
}

/// How many changes the search may try.
fn affordable_trials(graph: &Graph, effort: u64) -> u64 {
    // A graph with pieces was searched before it was split, and its pieces must go on reading the
    // same operands.
    if graph.has_pieces() {
        return 0;
    }
    effort / graph.nodes.len().max(MIN_TRIAL_COST) as u64
}
