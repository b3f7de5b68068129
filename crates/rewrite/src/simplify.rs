//! The `rewrite` engine: the least arithmetic, then the fewest ops.

use tuck_ir::{Diagnostic, Graph};
use tuck_ops::{Checked, Oracle};

use crate::choices::{Choices, Cost};
use crate::egraph::load;
use crate::saturate::{RuleSet, Rules};
use crate::selection::Selection;

/// Later sweeps see the sharing that earlier ones made.
const SWEEPS: usize = 3;

/// The cheapest form found of a graph under some rules, and the decisions made. Equal ops are
/// computed once.
pub fn rewrite(
    oracle: &dyn Oracle,
    graph: &Graph,
    rules: Rules<'_>,
) -> Checked<(Graph, Vec<Diagnostic>)> {
    let rules = RuleSet::new(oracle.library(), rules)?;
    let (egraph, ids) = load(oracle, graph, true, |_| false)?;
    let (egraph, warnings) = rules.saturate(egraph);
    let choices = Choices::new(egraph, graph, &ids, &rules, |_| true);
    let mut selection = Selection::new(&choices);
    for _ in 0..SWEEPS {
        let open =
            (0..choices.classes.len()).filter(|&class| choices.classes[class].forms.len() > 1);
        if open.inspect(|_| oracle.poll()).filter(|&class| improve(&mut selection, class)).count()
            == 0
        {
            break;
        }
    }
    let mut notes = choices
        .lost_matches(|class| selection.computed(class), "takes less arithmetic, or fewer ops");
    notes.extend(warnings);
    Ok((selection.graph().0, notes))
}

/// Gives a class its cheapest form, and of equals the newest. It says whether that is a change.
fn improve(selection: &mut Selection<'_>, class: usize) -> bool {
    // A class that nothing reads yet is priced as if something did.
    selection.count(&[class], true);
    let (current, forms) = (selection.chosen(class), selection.choices.classes[class].forms.len());
    let price = |form: usize| -> (Cost, _) {
        let change = selection.switch(class, form);
        selection.switch(class, current);
        (change, std::cmp::Reverse(form))
    };
    let best = (0..forms).map(price).min().map_or(current, |(_, form)| form.0);
    selection.switch(class, best);
    selection.count(&[class], false);
    best != current
}
