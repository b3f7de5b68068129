//! Keeping the promise that the built-in rules add no arithmetic to a model.
//!
//! A rule with `recompute: true` may compute a value twice to save memory. A built-in one may only
//! spend what earlier passes have saved. No segment knows how much that is, so the whole plan is
//! checked here, and made again without those rules' recomputation if it has spent too much.

use std::sync::Arc;

use tuck_config::Rule;
use tuck_ir::Graph;
use tuck_ops::{Checked, Oracle};
use tuck_rewrite::{Inplaced, Inplacing, Rules};

use super::Settings;

/// What `plan_with` makes of the settings that were `asked` for, or else of stricter ones.
pub(super) fn within_written_arithmetic(
    settings: &dyn Settings,
    asked: Inplacing<'_>,
    plan_with: impl Fn(Inplacing<'_>) -> Checked<Inplaced>,
) -> Checked<Inplaced> {
    let inplaced = plan_with(asked)?;
    if !inplaced.adds_arithmetic
        || run_flops(settings.oracle(), &inplaced.plan.graph)? <= settings.written_flops()?
    {
        return Ok(inplaced);
    }
    let stricter = |rule: &Arc<Rule>| {
        Arc::new(Rule { recompute: rule.recompute && !rule.is_built_in(), ..Rule::clone(rule) })
    };
    let rules: Vec<_> = asked.rules.rules.iter().map(stricter).collect();
    plan_with(Inplacing { rules: Rules { rules: &rules, ..asked.rules }, ..asked })
}

/// The arithmetic of each run. What depends only on weights is done once, and doesn't count.
pub(crate) fn run_flops(oracle: &dyn Oracle, graph: &Graph) -> Checked<u64> {
    let follows_input = graph.follows_input();
    let meanings = oracle.meanings(graph)?;
    let in_each_run = graph.values().filter(|&value| follows_input[value]);
    Ok(in_each_run.fold(0, |total: u64, value| total.saturating_add(meanings[value].flops)))
}
