//! Reading a rule's pattern, which may name its parts on lines of their own.
//!
//! The names are only shorthand. `s = add(a, b)` followed by `mul(s, s)` is read as
//! `mul(add(a, b), add(a, b))`.

use std::collections::HashMap;

use tuck_ir::syntax::{Binding, Expr, ExprKind, Spanned, parse_pattern, split_variant};
use tuck_ir::{Diagnostic, Name, Site};

use crate::code::Code;

/// The most ops and variables in a named part. A name that is read twice doubles the size.
const MAX_PART_SIZE: usize = 256;

/// The pattern as one expression, with each named part written where it is read.
pub(crate) fn read_pattern(text: &str, site: Site) -> Result<Code, Diagnostic> {
    let (pattern, variant) = split_variant(text, &site)?;
    let block = parse_pattern(pattern, &site)?;
    let mut parts = HashMap::new();
    for Binding { names, mut value } in block.bindings {
        let refuse = |message: String, help: &str| {
            Diagnostic::error("bad-rule", message)
                .at(site.within(&names[0].span), "here")
                .help(help)
        };
        if substitute(&mut value, &parts) > MAX_PART_SIZE {
            let message = format!("this part has over {MAX_PART_SIZE} ops and variables");
            return Err(refuse(message, "divide the rule into smaller ones"));
        }
        for (position, name) in names.iter().enumerate() {
            let mut part = value.clone();
            // In `a, b = split(x)`, each name stands for the call with its own `result`.
            if names.len() > 1 {
                let ExprKind::Call(call) = &mut part.item else {
                    return Err(refuse("only an op has several results".into(), "give one name"));
                };
                let key = Spanned { item: "result".into(), span: name.span.clone() };
                let result = ExprKind::Literal(position.into());
                call.attributes.push((key, Spanned { item: result, span: name.span.clone() }));
            }
            parts.insert(name.item.clone(), part);
        }
    }
    let mut tree = block.result;
    substitute(&mut tree, &parts);
    Ok(Code { tree, text: text.into(), site, variant })
}

/// Puts the parts in place of their names, and gives the size of the result.
fn substitute(expr: &mut Expr, parts: &HashMap<Name, Expr>) -> usize {
    match &mut expr.item {
        ExprKind::Name(name) if parts.contains_key(name) => {
            *expr = parts[name].clone();
            size(expr)
        }
        ExprKind::Call(call) => {
            1 + call.operands.iter_mut().map(|operand| substitute(operand, parts)).sum::<usize>()
        }
        _ => 1,
    }
}

fn size(expr: &Expr) -> usize {
    match &expr.item {
        ExprKind::Call(call) => 1 + call.operands.iter().map(size).sum::<usize>(),
        _ => 1,
    }
}
