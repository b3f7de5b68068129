//! Explaining a refusal of `legalize`: for each op that is left, the rules that nearly took it.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use tuck_config::{Engine, ListedPass, Rule};
use tuck_ir::syntax::{Expr, ExprKind};
use tuck_ir::{Diagnostic, Name, Site, counted, nearest};
use tuck_passes::is_allowed;
use tuck_rewrite::NearMiss;

use crate::compilation::Compilation;

/// The most rules that are named for one op.
const MAX_RULES: usize = 6;

/// Ops that are left for the same reasons.
#[derive(PartialEq, Eq, Hash)]
struct Complaint<'a> {
    op: &'a str,
    reasons: Vec<String>,
}

/// One error for each kind of op in the `refusal` of the pass at a position.
pub(crate) fn explain(
    compilation: &Compilation<'_>,
    position: usize,
    refusal: &Diagnostic,
) -> Vec<Diagnostic> {
    let ListedPass { pass, site } = &compilation.pipeline().passes[position];
    let mut allow = Vec::new();
    for nested in pass.with_nested() {
        if let Engine::Legalize(options) = &nested.engine {
            allow.extend(options.allow.iter().cloned());
        }
    }
    let reasons = Reasons::gather(compilation, &allow);
    let ir = compilation.input_of(position);
    let nodes = ir.iter().flat_map(|ir| &ir.graph().nodes);
    let nodes: FxHashMap<_, _> = nodes.map(|node| (&node.name, node)).collect();

    let mut complaints = IndexMap::<Complaint<'_>, Vec<&Name>>::new();
    for label in &refusal.labels {
        let Site::Value(name) = &label.site else { continue };
        let names = nodes.get(name).map_or(vec![name], |node| node.known_as().collect());
        let complaint = Complaint { op: &label.text, reasons: reasons.about(&names, &label.text) };
        complaints.entry(complaint).or_default().push(name);
    }

    let mut errors = Vec::new();
    for (Complaint { op, reasons }, values) in complaints {
        let places = counted(values.len(), "place");
        let mut message = format!("`{op}` is not allowed, and is left in {places}");
        for reason in &reasons {
            message += &format!("\n{reason}");
        }
        let help = match nearest(op, &allow) {
            Some(entry) => format!("`allow` has `{entry}`; if that is misspelt, write `{op}`"),
            None if reasons.is_empty() => {
                format!(
                    "no rule before `{}` makes an allowed op of it: write one, or add `{op}` to `allow`",
                    pass.name
                )
            }
            None => format!("change one of those rules, write another, or add `{op}` to `allow`"),
        };
        let mut error = Diagnostic { message, labels: Vec::new(), ..refusal.clone() }.help(help);
        for value in values {
            error = error.at_value(value, format!("`{op}`"));
        }
        errors.push(error.at(site.clone(), "the pass that refuses it"));
    }
    errors
}

/// Why the rules that make allowed ops didn't.
struct Reasons<'a> {
    rules: Vec<&'a Rule>,
    misses: Vec<NearMiss>,
    /// Positions in `misses`, under the name of each value that they cover.
    by_value: FxHashMap<Name, Vec<usize>>,
}

impl<'a> Reasons<'a> {
    fn gather(compilation: &Compilation<'a>, allow: &[String]) -> Self {
        let makes_allowed_op = |rule: &Rule| {
            let made = calls(rule.replacement.tree.parts());
            // One that only rearranges an illegal op could not have helped.
            let keeps_illegal_op =
                made.iter().any(|op| !is_allowed(allow, op) && matches_op(rule, op));
            !keeps_illegal_op
                && made.iter().any(|op| is_allowed(allow, op) && !matches_op(rule, op))
        };
        // The ops are refused whether or not the reasons can be found.
        let misses = compilation.attempts(&makes_allowed_op).unwrap_or_default();
        let mut by_value = FxHashMap::<Name, Vec<usize>>::default();
        for (position, miss) in misses.iter().enumerate() {
            for value in &miss.covered {
                by_value.entry(value.clone()).or_default().push(position);
            }
        }
        Self { rules: compilation.pipeline().rules(), misses, by_value }
    }

    /// The nearest miss of each rule for an op whose value has these names, the nearest first.
    fn about(&self, names: &[&Name], op: &str) -> Vec<String> {
        let positions = names.iter().filter_map(|&name| self.by_value.get(name)).flatten();
        let mut misses: Vec<&NearMiss> = positions.map(|&it| &self.misses[it]).collect();
        // A value also answers for the ops that were merged into it, which are not at fault.
        if names.len() > 1 {
            let has_op =
                |name: &Name| self.rules.iter().any(|it| it.name == *name && matches_op(it, op));
            misses.retain(|miss| has_op(&miss.rule));
        }
        misses.sort_by_key(|miss| Reverse(miss.nearness));

        let mut by_rule = IndexMap::new();
        for miss in misses {
            by_rule.entry(&miss.rule).or_insert(&miss.reason);
        }
        let nearest = by_rule.into_iter().take(MAX_RULES);
        nearest.map(|(rule, reason)| format!("`{rule}` didn't take it: {reason}")).collect()
    }
}

/// Whether one of a rule's patterns has an op.
fn matches_op(rule: &Rule, op: &str) -> bool {
    calls(rule.roots().map(|root| &root.tree).collect()).into_iter().any(|name| **name == *op)
}

/// The names of the ops and functions that some expressions call.
fn calls(mut pending: Vec<&Expr>) -> Vec<&Name> {
    let mut names = Vec::new();
    while let Some(expr) = pending.pop() {
        if let ExprKind::Call(call) = &expr.item {
            names.push(&call.name.item);
        }
        pending.extend(expr.children());
    }
    names
}
