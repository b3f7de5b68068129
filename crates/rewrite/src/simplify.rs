//! The `rewrite` engine: the least arithmetic, and then the fewest ops.
//!
//! It starts from the graph as written, and sweeps over the classes from the first to the last.
//! Each takes the form that is cheapest while all the others stay as they are.

use std::cmp::Reverse;

use tuck_ir::{Diagnostic, Graph};
use tuck_ops::{Checked, Oracle};

use crate::egraph::{Duplicates, load};
use crate::extract::{Choices, FormCost, Selection, extract_graph, lost_matches};
use crate::ids::{ClassId, FormId};
use crate::rules::{RuleSet, Rules, saturate};

/// A later sweep can use the sharing that an earlier one made.
const MAX_SWEEPS: usize = 3;

/// The cheapest form of a graph that was found under some rules, and the decisions made. Equal ops
/// are computed once.
pub fn rewrite(
    oracle: &dyn Oracle,
    graph: &Graph,
    rules: Rules<'_>,
) -> Checked<(Graph, Vec<Diagnostic>)> {
    let rules = RuleSet::new(oracle.library(), rules)?;
    let mut loaded = load(oracle, graph, Duplicates::Merge, |_| false)?;
    let warnings = saturate(&mut loaded.egraph, &rules);
    let choices = Choices::new(loaded, graph, &rules, |_| true);

    let mut selection = Selection::new(&choices);
    for _ in 0..MAX_SWEEPS {
        if !sweep(oracle, &mut selection) {
            break;
        }
    }

    let mut notes = lost_matches(&selection, "takes less arithmetic, or fewer ops");
    notes.extend(warnings);
    Ok((extract_graph(&selection).graph, notes))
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
    let forms = selection.choices.classes[class].forms.keys();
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
