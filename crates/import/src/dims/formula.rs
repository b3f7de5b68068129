//! The names of dimensions that are arithmetic on other names, such as `past + 1`.

use tuck_ir::syntax::{Expr, ExprKind, Infix, parse_expression};
use tuck_ir::{Extent, Name, Site};
use tuck_ops::language::names_in;

/// Arithmetic on the names of dimensions.
pub(crate) struct Formula(Expr);

impl Formula {
    /// A dimension's name as a formula, unless it is just a name.
    pub(crate) fn of(name: &Name) -> Option<Self> {
        // Exporters write Python, where only `//` divides integers. A lone `/` is part of a path.
        if name.replace("//", "").contains('/') {
            return None;
        }
        let expr = parse_expression(&name.replace("//", "/"), &Site::Value(name.clone())).ok()?;
        match expr.item {
            ExprKind::Name(_) => None,
            _ => Some(Self(expr)),
        }
    }

    /// The names that a dimension's formula reads. There are none if it is no formula.
    pub(crate) fn variables_of(name: &Name) -> Vec<Name> {
        Self::of(name).map(|formula| names_in(&formula.0)).unwrap_or_default()
    }

    /// The name that it adds 1 to, if it is just that.
    pub(crate) fn incremented(&self) -> Option<&Name> {
        let ExprKind::Infix(Infix::Add, operands) = &self.0.item else { return None };
        match (&operands[0].item, &operands[1].item) {
            (ExprKind::Name(name), ExprKind::Literal(one)) if one.as_int() == Some(1) => Some(name),
            _ => None,
        }
    }

    /// Its value, if all its names have one and it can be the extent of an axis.
    pub(crate) fn evaluate(&self, extent_of: &dyn Fn(&Name) -> Option<Extent>) -> Option<Extent> {
        evaluate(&self.0, extent_of).filter(|extent| extent.at_bound() >= 0)
    }
}

fn evaluate(expr: &Expr, extent_of: &dyn Fn(&Name) -> Option<Extent>) -> Option<Extent> {
    let extent = match &expr.item {
        ExprKind::Name(name) => extent_of(name)?,
        ExprKind::Literal(literal) => literal.as_int()?.into(),
        ExprKind::Infix(operator, operands) => {
            let left = evaluate(&operands[0], extent_of)?;
            let right = evaluate(&operands[1], extent_of)?;
            match operator {
                Infix::Add | Infix::Subtract | Infix::Multiply => left.apply(*operator, &right)?,
                // This was Python's `//`, which rounds down.
                Infix::Divide => left.floor_div(right.constant().filter(|&it| it > 0)?),
                _ => return None,
            }
        }
        _ => return None,
    };
    (!extent.is_too_large()).then_some(extent)
}
