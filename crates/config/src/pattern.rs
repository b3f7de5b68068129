//! Reading a rule's pattern, which may name its parts on lines of their own, and may have several
//! roots.
//!
//! The names are shorthand. `s = add(a, b)` followed by `mul(s, s)` is read as
//! `mul(add(a, b), add(a, b))`, with a note of what `s` stands for.

use std::collections::BTreeMap;

use tuck_ir::syntax::{Binding, Expr, ExprKind, Spanned, parse_pattern, split_variant};
use tuck_ir::{Diagnostic, Name, Site, Span};

use crate::code::{Code, Source};
use crate::training::NamedCode;
use crate::yaml::Document;

/// The most ops and variables in a named part. A name that is read twice doubles the size.
const MAX_PART_SIZE: usize = 256;
/// The most roots of one pattern.
const MAX_ROOTS: usize = 16;

/// What a rule matches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RulePattern {
    /// The values that the rule replaces, each as one expression. Most rules have one.
    pub roots: Vec<Code>,
    /// The ops within the roots that have names. A root with a name is one of them.
    pub parts: Vec<NamedCode>,
    /// Where it is written.
    pub site: Site,
}

impl RulePattern {
    /// Reads a pattern with one root.
    pub(crate) fn of_text(text: &str, site: Site) -> Result<Self, Diagnostic> {
        let mut parts = Parts::default();
        let root = parts.read_root(text, site.clone())?;
        Ok(parts.into_pattern(vec![root], site))
    }

    /// Reads a pattern from the entries of a mapping, each of which is a root with its name. A root
    /// may read those before it.
    pub(crate) fn of_roots(entries: &[(String, Document)], site: Site) -> Result<Self, Diagnostic> {
        if !(1..=MAX_ROOTS).contains(&entries.len()) {
            let message = format!("a pattern has from 1 to {MAX_ROOTS} roots");
            return Err(Diagnostic::error("bad-rule", message)
                .at(site, format!("this has {}", entries.len()))
                .help("write each as in `q: matmul(x, w)`"));
        }

        let mut parts = Parts::default();
        let mut roots: Vec<Code> = Vec::new();
        for (name, entry) in entries {
            let root = parts.read_root(&entry.read::<Source>()?.text, entry.site.clone())?;
            roots.push(root.clone());
            if roots.iter().any(|root| has_variable(&root.tree, name)) {
                let message = format!("`{name}` is both a root and a variable");
                return Err(Diagnostic::error("bad-rule", message)
                    .at(site.key(name), "here")
                    .help("rename one of them, or list this root before those that read it"));
            }
            parts.by_name.insert(name.as_str().into(), root);
        }
        Ok(parts.into_pattern(roots, site))
    }
}

/// The parts that have been named so far.
#[derive(Default)]
struct Parts {
    by_name: BTreeMap<Name, Code>,
}

impl Parts {
    /// A root as one expression, with each named part written where it is read.
    fn read_root(&mut self, text: &str, site: Site) -> Result<Code, Diagnostic> {
        let (pattern, variant) = split_variant(text, &site)?;
        let block = parse_pattern(pattern, &site)?;
        let code = |tree| Code { tree, text: text.into(), site: site.clone(), variant: None };
        for Binding { names, mut value } in block.bindings {
            let refuse = |message: String, help: &str| {
                Diagnostic::error("bad-rule", message)
                    .at(site.within(&names[0].span), "here")
                    .help(help)
            };
            if self.substitute(&mut value, &site) > MAX_PART_SIZE {
                return Err(too_large(site.within(&names[0].span)));
            }
            for (position, name) in names.iter().enumerate() {
                let mut part = value.clone();
                // In `a, b = split(x)`, each name stands for the call with its own `result`.
                if names.len() > 1 {
                    let ExprKind::Call(call) = &mut part.item else {
                        let message = "only an op has several results".into();
                        return Err(refuse(message, "give one name"));
                    };
                    let key = Spanned { item: "result".into(), span: name.span.clone() };
                    let result = ExprKind::Literal(position.into());
                    call.attributes.push((key, Spanned { item: result, span: name.span.clone() }));
                }
                self.by_name.insert(name.item.clone(), code(part));
            }
        }

        let mut tree = block.result;
        // A root that reads earlier roots can double in size as a part can.
        let reads_other_roots = self.by_name.values().any(|part| part.site != site);
        if self.substitute(&mut tree, &site) > MAX_PART_SIZE && reads_other_roots {
            return Err(too_large(site));
        }
        Ok(Code { variant, ..code(tree) })
    }

    /// Puts the parts in place of their names, and gives the size of the result. The expression is
    /// written at `site`.
    fn substitute(&self, expr: &mut Expr, site: &Site) -> usize {
        match &mut expr.item {
            ExprKind::Name(name) => {
                let Some(part) = self.by_name.get(name) else { return 1 };
                let span = expr.span.clone();
                *expr = part.tree.clone();
                if part.site != *site {
                    move_to(expr, &span);
                }
                size(expr)
            }
            ExprKind::Call(call) => {
                let sizes = call.operands.iter_mut().map(|operand| self.substitute(operand, site));
                1 + sizes.sum::<usize>()
            }
            _ => 1,
        }
    }

    fn into_pattern(self, roots: Vec<Code>, site: Site) -> RulePattern {
        let mut parts = Vec::new();
        for (name, code) in self.by_name {
            // After `x = neg(x)`, the rest of the rule still means the variable by `x`.
            let is_hidden = roots.iter().any(|root| has_variable(&root.tree, &name));
            let is_used = roots.iter().any(|root| contains(&root.tree, &|it| *it == code.tree));
            if is_used && !is_hidden && matches!(code.tree.item, ExprKind::Call(_)) {
                parts.push(NamedCode { name, code });
            }
        }
        RulePattern { roots, parts, site }
    }
}

fn too_large(site: Site) -> Diagnostic {
    Diagnostic::error("bad-rule", format!("this part has over {MAX_PART_SIZE} ops and variables"))
        .at(site, "here")
        .help("divide the rule into smaller ones")
}

/// Gives a part from another text the span of the name that it replaces.
fn move_to(expr: &mut Expr, span: &Span) {
    expr.span = span.clone();
    if let ExprKind::Call(call) = &mut expr.item {
        call.name.span = span.clone();
        for operand in &mut call.operands {
            move_to(operand, span);
        }
        for (key, value) in &mut call.attributes {
            key.span = span.clone();
            move_to(value, span);
        }
    }
}

fn has_variable(expr: &Expr, wanted: &str) -> bool {
    let is_it = |expr: &Expr| match &expr.item {
        ExprKind::Name(name) | ExprKind::Rest(name) => **name == *wanted,
        _ => false,
    };
    contains(expr, &is_it)
}

/// Whether an expression, or any within it, passes a test.
pub(crate) fn contains(expr: &Expr, test: &dyn Fn(&Expr) -> bool) -> bool {
    test(expr) || expr.children().into_iter().any(|child| contains(child, test))
}

fn size(expr: &Expr) -> usize {
    match &expr.item {
        ExprKind::Call(call) => 1 + call.operands.iter().map(size).sum::<usize>(),
        _ => 1,
    }
}
