//! The `inplace` engine: choosing variants and forms for the lowest peak.
//!
//! Each class of the e-graph holds its forms, and beside each form the variants that its op
//! proposes. The extractor takes variants by priority, and asks the alias model whether each can
//! hold with those before it. On a refusal the class falls back to its next node. Then it revisits
//! the classes that are alive at the peak.

mod extract;
mod priorities;
mod revisit;
mod writers;

use extract::{Extractor, Stance};
pub use priorities::{check_priorities, unknown_values};
use tuck_config::{Keep, Priority, options};
use tuck_ir::{Diagnostic, Graph, Plan};
use tuck_ops::{Checked, Oracle};

use crate::choices::Choices;
use crate::egraph::load;
use crate::saturate::{RuleSet, Rules, propose};
use crate::selection::Selection;

/// Rules are not run for fewer trials than this, since only a trial can choose a rule's form.
const MIN_TRIALS: u64 = 4;
/// A trial costs as much as planning this many nodes, however few it has.
const LEAST_NODES: usize = 400;

/// What `inplace` is asked for.
#[derive(Clone, Copy)]
pub struct Inplacing<'a> {
    /// The pass's options.
    pub options: &'a options::Inplace,
    /// Rules that add forms.
    pub rules: Rules<'a>,
    /// Priorities by op.
    pub priorities: &'a [Priority],
    /// Priorities by value.
    pub values: &'a [Priority],
    /// The inputs that must survive a run.
    pub keep: &'a Keep,
}

/// The plan of a graph with its variants chosen, and the decisions made.
pub fn inplace(
    oracle: &dyn Oracle,
    graph: &Graph,
    asked: Inplacing<'_>,
) -> Checked<(Plan, Vec<Diagnostic>)> {
    let rules = RuleSet::new(oracle.library(), asked.rules)?;
    // A split graph was revisited before it was split, and its pieces must go on reading the same
    // operands.
    let is_split = graph.has_pieces();
    let trials =
        if is_split { 0 } else { asked.options.effort / graph.nodes.len().max(LEAST_NODES) as u64 };
    let revisits = trials >= MIN_TRIALS;
    let is_fused = |op: &tuck_ir::Op| matches!(op.kind(), tuck_ir::OpKind::Fused(_));
    let (egraph, ids) =
        load(oracle, graph, false, |op| revisits && is_fused(op) && rules.mentions(op))?;
    let (egraph, warnings) = if revisits { rules.saturate(egraph) } else { (egraph, Vec::new()) };
    let choices =
        Choices::new(propose(egraph), graph, &ids, &rules, |meaning| meaning.inlined().is_none());
    let extractor = Extractor::new(oracle, asked);
    let greedy = extractor.extract(Stance::new(Selection::new(&choices), asked.options.reorder))?;
    let best = revisit::lower_peak(&extractor, greedy, trials)?;
    let mut notes = best.refusals(oracle);
    notes.extend(
        choices.lost_matches(|class| best.stance.selection.computed(class), "has a peak as low"),
    );
    notes.extend(warnings.into_iter().chain(unknown_values(asked.values, graph)));
    Ok((best.plan, notes))
}
