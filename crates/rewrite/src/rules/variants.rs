//! Rules that match or make a variant, as in `whiten_inplace(x) over x`.

use egg::Id;
use tuck_config::{Arity, Code, OpDefinition, Rule};
use tuck_ir::syntax::{Call, Expr, ExprKind, VariantNote};
use tuck_ir::{Diagnostic, Name, Site, Variant};
use tuck_ops::{Checked, Library};

use super::matcher::{Capture, PatternMatch};
use super::rule_set::{RuleSet, SegmentRules};
use crate::egraph::{EGraph, Term};

/// Refuses a variant that is wrong whatever the operands are. The rest shows only at a match.
pub(super) fn check_variants(library: &Library, rule: &Rule) -> Checked<()> {
    for Code { tree, site, variant, .. } in rule.roots() {
        if let Some(note) = variant {
            check_variant(library, tree, note, site)?;
        }
    }

    let Code { tree, site, variant: Some(note), .. } = &rule.replacement else { return Ok(()) };
    if rule.always {
        let message =
            format!("`{}` can't always win, since `{note}` is not always safe", rule.name);
        return Err(Diagnostic::error("bad-rule", message)
            .at(rule.site.field("always"), "here")
            .at(site.within(&note.word.span), "the variant")
            .help("remove `always`; the replacement is preferred wherever it costs no memory"));
    }
    check_variant(library, &tree.result, note, site)
}

fn check_variant(library: &Library, root: &Expr, note: &VariantNote, site: &Site) -> Checked<()> {
    let ExprKind::Call(call) = &root.item else { return Ok(()) };
    let mut positions = Vec::new();
    for name in &note.operands {
        let Some(position) = call.operands.iter().position(|operand| is_named(operand, name))
        else {
            let message = format!("`{}` is not an operand of `{}`", **name, *call.name);
            let help = "name a variable that the op reads; in a replacement, a name from an \
                        earlier line will do too";
            return Err(Diagnostic::error("bad-rule", message)
                .at(site.within(&name.span), "here")
                .help(help));
        };
        positions.push(position);
    }
    if may_offer(library, call, &note.word, positions.first().copied()) {
        return Ok(());
    }

    let op = &*call.name;
    let help = match &**note.word {
        "holds" => {
            "only an op that contains its operands, such as `concat` or `pad`, holds them".into()
        }
        word => {
            format!("add `{{ {word}: INPUT }}` to the `variants` of `{op}`, or remove `{note}`")
        }
    };
    Err(Diagnostic::error("bad-rule", format!("`{op}` doesn't offer the variant `{note}`"))
        .at(site.within(&note.word.span), "here")
        .help(help))
}

fn is_named(operand: &Expr, wanted: &Name) -> bool {
    matches!(&operand.item, ExprKind::Name(name) | ExprKind::Rest(name) if name == wanted)
}

/// Whether an op's declaration leaves it possible that it offers a variant on this operand.
fn may_offer(library: &Library, call: &Call, word: &str, position: Option<usize>) -> bool {
    let Some(op) = library.find(&call.name).and_then(|op| op.yaml()) else { return true };
    if op.variants.is_none() && matches!(op.definition, OpDefinition::Body(_)) {
        return true;
    }
    // Where either side has any number of operands, a position says nothing.
    let is_rest = |operand: &Expr| matches!(operand.item, ExprKind::Rest(_));
    let is_position_open = call.operands.iter().any(is_rest)
        || op.header.inputs.iter().any(|input| input.arity == Arity::Many);
    op.variants.iter().flatten().any(|declared| match (word, declared.over) {
        ("view", None) => true,
        ("over", Some(over)) => is_position_open || position == Some(over),
        _ => false,
    })
}

/// Whether a term is in the variant that a pattern ends in. `found` has bound its operands.
pub(super) fn has_variant(
    egraph: &EGraph<'_>,
    term: &Term,
    note: &VariantNote,
    found: &PatternMatch,
) -> bool {
    let shared: &[usize] = match (&**note.word, &term.variant) {
        ("view", Variant::View) => return true,
        ("over", Variant::Over(position)) => std::slice::from_ref(position),
        ("holds", Variant::Holds(held)) => held,
        _ => return false,
    };
    let is_shared = |&class: &Id| shared.iter().any(|&it| egraph.find(term.children[it]) == class);
    let mut named = found
        .bindings
        .iter()
        .filter(|binding| note.operands.iter().any(|name| name.item == binding.variable));
    named.all(|binding| match &binding.capture {
        Capture::Class(class) => is_shared(class),
        Capture::Classes(classes) => classes.iter().all(is_shared),
        Capture::Attr(_) => false,
    })
}

impl SegmentRules {
    /// Just the rules that make a variant.
    pub(crate) fn making_variants(&self) -> Self {
        let mut rules = self.clone();
        rules.rules.retain(|rule| rule.replacement.variant.is_some());
        rules
    }
}

impl RuleSet {
    /// Whether some pattern ends in a variant.
    pub(crate) fn matches_variants(&self) -> bool {
        let mut patterns = self.compiled.iter().flat_map(|compiled| compiled.rule.roots());
        patterns.any(|pattern| pattern.variant.is_some())
    }

    /// The most rounds of matching.
    pub(crate) fn rounds(&self) -> usize {
        self.rounds
    }
}
