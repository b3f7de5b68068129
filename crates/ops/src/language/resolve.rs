//! Checking the names in an expression before anything is known of its operands.

use tuck_config::Code;
use tuck_ir::syntax::{Block, Call, Expr, ExprKind};
use tuck_ir::{Diagnostic, Help, Name, Site, did_you_mean, nearest};

use super::{FUNCTIONS, is_function};
use crate::attributes::{check_arity, slot};
use crate::{Checked, Library};

/// Refuses unknown variables, ops, functions and attributes, and calls with the wrong number of operands.
pub struct Resolver<'a> {
    library: &'a Library,
    bound: Vec<Name>,
    calls: Vec<(Name, Site)>,
}

impl<'a> Resolver<'a> {
    /// A resolver that knows these variables.
    pub fn new(library: &'a Library, bound: impl IntoIterator<Item = Name>) -> Self {
        Self { library, bound: bound.into_iter().collect(), calls: Vec::new() }
    }

    pub(crate) fn bind(&mut self, name: &Name) {
        self.bound.push(name.clone());
    }

    /// The ops that were called, and where.
    pub fn into_calls(self) -> Vec<(Name, Site)> {
        self.calls
    }

    /// Checks an expression.
    pub fn code(&mut self, code: &Code) -> Checked<()> {
        self.expression(&code.tree, &code.site)
    }

    /// Checks a block, whose text `site` holds.
    pub fn block(&mut self, block: &Block, site: &Site) -> Checked<()> {
        let outer = self.bound.len();
        for (name, expr) in &block.bindings {
            self.expression(expr, site)?;
            self.bind(name);
        }
        self.expression(&block.result, site)?;
        self.bound.truncate(outer);
        Ok(())
    }

    fn expression(&mut self, expr: &Expr, site: &Site) -> Checked<()> {
        let outer = self.bound.len();
        match &expr.item {
            ExprKind::Name(name) | ExprKind::Rest(name) if !self.bound.contains(name) => {
                return Err(Diagnostic::error("unknown-name", format!("`{name}` is not defined"))
                    .at(site.within(&expr.span), "unknown name")
                    .help(did_you_mean(name, &self.bound)));
            }
            ExprKind::Fused(block) => return self.block(block, site),
            ExprKind::Each(each) => {
                self.expression(&each.list, site)?;
                self.bind(&each.variable);
            }
            ExprKind::Call(call) if is_function(&call.name).is_none() || !call.attributes.is_empty() => {
                self.op(call, site)?
            }
            _ => {}
        }
        expr.children().into_iter().try_for_each(|child| self.expression(child, site))?;
        self.bound.truncate(outer);
        Ok(())
    }

    /// Checks a call of an op, but not its arguments.
    pub fn op(&mut self, call: &Call, site: &Site) -> Checked<()> {
        let here = site.within(&call.name.span);
        let declaration = self.library.get(&call.name).map_err(|error| {
            match nearest(&call.name, FUNCTIONS.map(|function| function.0)) {
                Some(function) if error.typo.is_none() => error.help(Help::respell(&call.name, &function)),
                _ => error,
            }
        });
        let header = declaration.map_err(|error| error.at(here.clone(), "unknown op"))?.header();
        if !call.operands.iter().any(|operand| matches!(operand.item, ExprKind::Rest(_))) {
            check_arity(header, call.operands.len()).map_err(|error| error.at(here.clone(), "here"))?;
        }
        for (key, _) in &call.attributes {
            slot(header, key).map_err(|error| error.at(site.within(&key.span), "unknown attribute"))?;
        }
        self.calls.push((call.name.item.clone(), here));
        Ok(())
    }
}

fn mentioned_in(mut pending: Vec<&Expr>) -> Vec<Name> {
    let mut names = Vec::new();
    while let Some(expr) = pending.pop() {
        if let ExprKind::Name(name) | ExprKind::Rest(name) = &expr.item {
            names.push(name.clone());
        } else if let ExprKind::Piece(whole, ..) = &expr.item {
            names.push(whole.item.clone());
        }
        pending.extend(expr.children());
    }
    names.sort();
    names.dedup();
    names
}

/// Every name that a block mentions, once.
pub(super) fn mentions(block: &Block) -> Vec<Name> {
    mentioned_in(block.parts())
}

/// Every name that an expression mentions, once.
pub fn names_in(expr: &Expr) -> Vec<Name> {
    mentioned_in(vec![expr])
}
