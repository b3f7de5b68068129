//! Saying in words why a rule didn't apply.

use tuck_config::{Code, Rule, RulePattern};
use tuck_ir::syntax::{Expr, ExprKind, Infix};
use tuck_ir::{OpKind, Site, counted, listed};

use super::Nearness;
use crate::egraph::{EGraph, Term};
use crate::rules::matcher::{PatternMatch, Stop, StopCause, match_attribute_of};
use crate::rules::pattern::{OperandPattern, Pattern};
use crate::rules::replacement::{BoundMatch, Refusal};
use crate::rules::rule::CompiledRule;

pub(super) struct Reason {
    pub(super) nearness: Nearness,
    pub(super) text: String,
    pub(super) site: Site,
}

impl Reason {
    pub(super) fn applied(rule: &Rule) -> Self {
        let text = "it matched, but another form was cheaper; `always: true` would force it".into();
        Self { nearness: Nearness::Applied, text, site: rule.site.field("name") }
    }

    /// The reason for an op that a pattern has, but not as its first root.
    pub(super) fn only_within(op: &str, pattern: &RulePattern) -> Self {
        let roots = pattern.roots.iter().map(|root| format!("`{}`", on_one_line(&root.text)));
        let text = format!("it takes `{op}` only as a part of {}", listed(roots));
        Self { nearness: Nearness::OtherOps, text, site: pattern.site.clone() }
    }
}

/// Why a pattern stopped matching.
pub(super) fn describe_stop(egraph: &EGraph<'_>, written: &RulePattern, stop: &Stop<'_>) -> Reason {
    let op = &stop.pattern.op;
    let text = match stop.cause {
        StopCause::NoSuchOp(class) => {
            let actual = &egraph.analysis.terms[egraph[class].data.oldest_term].meaning.op;
            match actual.kind() {
                OpKind::Input => format!("the pattern has `{op}` where the model has an input"),
                OpKind::Weight => format!("the pattern has `{op}` where the model has a weight"),
                OpKind::Constant(_) => {
                    format!("the pattern has `{op}` where the model has a constant")
                }
                OpKind::Named { name, .. } if name == op && stop.pattern.variant.is_none() => {
                    format!("`{op}` is placed or transfers data, so no rule may match it")
                }
                OpKind::Named { name, .. } if name == op => format!("`{op}` has no variants here"),
                _ => format!("the pattern has `{op}` where the model has `{}`", actual.label()),
            }
        }
        StopCause::NoOtherRoot { shared } => {
            format!("no other `{op}` that is computed from `{shared}` suits its next root")
        }
        StopCause::Signature(term) => {
            signature_differences(egraph, stop.pattern, term, stop.so_far)
        }
        StopCause::Operand(OperandPattern::Variable(name) | OperandPattern::Rest(name)) => {
            format!("`{name}` would stand for two different values")
        }
        StopCause::Operand(OperandPattern::Literal(number)) => {
            format!("an operand of `{op}` is not the scalar constant {number}")
        }
        StopCause::Operand(OperandPattern::Tensor(tensor)) => {
            format!("an operand of `{op}` is not the constant {tensor}")
        }
        StopCause::Operand(OperandPattern::Op(inner)) => format!("`{}` doesn't match", inner.op),
        StopCause::Variant => format!("`{op}` doesn't offer the pattern's variant here"),
    };
    let nearness = match stop.cause {
        StopCause::NoSuchOp(_) | StopCause::NoOtherRoot { .. } => Nearness::OtherOps,
        _ => Nearness::OtherDetails,
    };
    Reason { nearness, text, site: written.site.clone() }
}

/// All the ways in which a term's attributes, and its count of operands, differ from a pattern's.
fn signature_differences(
    egraph: &EGraph<'_>,
    pattern: &Pattern,
    term: &Term,
    so_far: &PatternMatch,
) -> String {
    let op = &pattern.op;
    let mut differences = Vec::new();
    if pattern.rest_length(term.children.len()).is_none() {
        let actual = counted(term.children.len(), "operand");
        let wanted = pattern.operands.iter().filter(|operand| !operand.is_rest()).count();
        differences.push(format!("`{op}` has {actual}, where the pattern has {wanted}"));
    }

    let mut so_far = so_far.clone();
    for attribute in egraph.analysis.terms[term.id].meaning.op.attributes() {
        if match_attribute_of(egraph, pattern, term, attribute, &mut so_far) {
            continue;
        }
        let name = &attribute.name;
        let actual = format!("`{op}` has `{name}={}`", attribute.value);
        differences.push(match pattern.attributes.iter().find(|given| given.name == *name) {
            Some(given) => format!("{actual}, where the pattern has `{name}={}`", given.value),
            None => format!("{actual}, and the pattern leaves `{name}` at its default"),
        });
    }
    differences.join("; ")
}

/// Why a rule was not applied to a whole match. Without a refusal, it never got to try.
pub(super) fn describe_refusal(
    egraph: &EGraph<'_>,
    compiled: &CompiledRule,
    found: &PatternMatch,
    refusal: Option<Refusal>,
) -> Reason {
    let rule = &compiled.rule;
    let mut site = rule.replacement.site.clone();
    let text = match refusal {
        Some(Refusal::Condition(position)) => {
            let condition = &rule.conditions[position];
            match BoundMatch::new(egraph, compiled, found) {
                Ok(bound) => return describe_condition(bound, condition),
                Err(error) => error.message,
            }
        }
        Some(Refusal::IllTyped(error)) => format!("its replacement is ill-typed: {error}"),
        Some(Refusal::Recomputes(node)) => {
            let op = egraph.analysis.terms[node.term].meaning.op.label();
            format!(
                "the `{op}` is needed elsewhere too, and would be computed twice; a rule may do that \
                 only if its `when` asks for `readers`"
            )
        }
        Some(Refusal::ReadsRoot) => {
            "its replacement would read a value that is computed from one of its roots".into()
        }
        None if found.roots.len() > 1 => {
            site = rule.site.field("match");
            "each op that could be its other root belongs to another match".into()
        }
        None => {
            site = rule.site.field("name");
            "rewriting stopped at a limit before it got here".into()
        }
    };
    Reason { nearness: Nearness::Matched, text, site }
}

/// The first conjunct of a condition that doesn't hold, with the values that it compares.
fn describe_condition(mut bound: BoundMatch<'_>, condition: &Code) -> Reason {
    let as_code = |expr: &Expr| Code { tree: expr.clone(), ..condition.clone() };
    let quoted =
        |expr: &Expr| on_one_line(condition.text.get(expr.span.clone()).unwrap_or_default());

    let mut failed = &condition.tree;
    while let ExprKind::Infix(Infix::And, pair) = &failed.item {
        let left_holds = bound.scope.truth(&mut bound.builder, &as_code(&pair[0])).unwrap_or(false);
        failed = &pair[usize::from(left_holds)];
    }

    let mut text = format!("the condition `{}` ", quoted(failed));
    if let Err(error) = bound.scope.truth(&mut bound.builder, &as_code(failed)) {
        text += &format!("has no value: {error}");
    } else {
        text += "is false";
        let sides = match &failed.item {
            ExprKind::Infix(infix, pair) if *infix != Infix::Or => &pair[..],
            _ => &[],
        };
        let mut values = Vec::new();
        for side in sides {
            let value = bound.scope.attr(&mut bound.builder, &as_code(side));
            // A literal says its own value.
            if let Some(value) =
                value.ok().map(|it| it.to_string()).filter(|it| *it != quoted(side))
            {
                values.push(format!("`{}` is {value}", quoted(side)));
            }
        }
        if !values.is_empty() {
            text += &format!(", since {}", values.join(" and "));
        }
    }
    Reason { nearness: Nearness::Matched, text, site: condition.site.within(&failed.span) }
}

fn on_one_line(text: &str) -> String {
    text.trim().lines().map(str::trim).collect::<Vec<_>>().join("; ")
}
