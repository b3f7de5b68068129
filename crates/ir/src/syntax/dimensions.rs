//! The grammar of bounded dimensions, and of the extents that name them.
//!
//! A file declares its dimensions before its graphs. So the parser knows them all when it meets a
//! name in a type or an attribute, and puts the extent itself in the tree.

use super::cursor::{Cursor, Parsed};
use super::lexer::TokenKind;
use super::{Call, Expr, ExprKind, Infix};
use crate::{Diagnostic, Dimension, Extent, Limit, did_you_mean};

impl Cursor<'_> {
    /// Reads the lines such as `dim n: 1..128` that start a file, and gives their errors.
    pub(super) fn declare_dimensions(&mut self) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        while self.is_at_dimension() {
            errors.extend(self.declare_dimension().err());
            while !self.ahead(0).starts_line {
                self.bump();
            }
        }
        errors
    }

    pub(super) fn is_at_dimension(&self) -> bool {
        self.is("dim") && self.is_name_ahead(1)
    }

    fn declare_dimension(&mut self) -> Parsed<()> {
        self.bump();
        let name = self.name()?;
        self.expect(":")?;
        let start = self.start();
        let low = self.count()?;
        self.expect("..")?;
        let high = self.count()?;

        let span = self.span_since(start);
        if low > high {
            let error = self.error(&span, format!("no size is from {low} to {high}"));
            return Err(error.help("write the least size first"));
        }
        let checked = Limit::ELEMENTS.check(high, "this bound");
        checked.map_err(|error| self.placed(&span, error))?;
        if self.dimensions.contains_key(&name.item) {
            let error = self.error(&name.span, format!("`{}` is declared twice", *name));
            return Err(error.help("remove one"));
        }
        if !self.ahead(0).starts_line {
            return Err(self.unexpected("the end of the line"));
        }
        self.dimensions.insert(name.item.clone(), Dimension { name: name.item, low, high });
        Ok(())
    }

    /// Runs `rule` with names standing for the dimensions that have them, or else for values.
    pub(super) fn naming_dimensions<T>(
        &mut self,
        names_dimensions: bool,
        rule: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.names_dimensions, names_dimensions);
        let parsed = rule(self);
        self.names_dimensions = outer;
        parsed
    }

    /// The extent of one axis of a type: `8`, or `past + sequence`.
    pub(super) fn extent(&mut self) -> Parsed<Extent> {
        let is_number = matches!(self.peek(), TokenKind::Int(_));
        let goes_on = self.ahead(1).is_any(&["+", "-", "*"]);
        if (is_number && !goes_on) || !(is_number || self.is_name_ahead(0) || self.is("(")) {
            return self.count().map(Extent::from);
        }
        let expr = self.naming_dimensions(true, Self::expression)?;
        let extent = self.extent_of(&expr)?;
        if extent.at_bound() < 0 {
            let error = self.error(&expr.span, format!("an axis can't have {extent} indices"));
            return Err(error.help("write an extent that is not negative"));
        }
        Ok(extent)
    }

    /// What an expression in a type comes to. The parser has bounded its depth.
    fn extent_of(&self, expr: &Expr) -> Parsed<Extent> {
        let extent = match &expr.item {
            ExprKind::Literal(attr) => attr.as_extent(),
            ExprKind::Infix(infix, pair) => {
                self.extent_of(&pair[0])?.apply(*infix, &self.extent_of(&pair[1])?)
            }
            ExprKind::Call(call) => self.extent_of_call(call)?,
            ExprKind::Name(name) => return Err(self.undeclared(name, expr)),
            _ => None,
        };
        extent.filter(|extent| !extent.is_too_large()).ok_or_else(|| {
            let help =
                "combine dimensions and integers by `+`, `-`, `*`, `int(a / 2)`, `min` and `max`";
            self.error(&expr.span, "this is not the extent of an axis").help(help)
        })
    }

    fn extent_of_call(&self, call: &Call) -> Parsed<Option<Extent>> {
        if let Some([dividend, divisor]) = call.floored_quotient() {
            let divisor = self.extent_of(divisor)?.constant().filter(|&divisor| divisor > 0);
            let dividend = self.extent_of(dividend)?;
            return Ok(divisor.map(|divisor| dividend.floor_div(divisor)));
        }
        Ok(match (&**call.name, &call.operands[..], call.attributes.is_empty()) {
            ("min", [a, b], true) => self.extent_of(a)?.lesser(&self.extent_of(b)?),
            ("max", [a, b], true) => self.extent_of(a)?.greater(&self.extent_of(b)?),
            _ => None,
        })
    }

    fn undeclared(&self, name: &str, expr: &Expr) -> Diagnostic {
        let error = self.error(&expr.span, format!("`{name}` is not a dimension"));
        if crate::nearest(name, self.dimensions.keys()).is_some() {
            return error.help(did_you_mean(name, self.dimensions.keys()));
        }
        error.help(format!("write a number, or start the file with `dim {name}: 1..128`"))
    }
}

impl Call {
    /// The two sides of the division, if this is `int(a / b)`.
    pub fn floored_quotient(&self) -> Option<&[Expr; 2]> {
        let [only] = &self.operands[..] else { return None };
        let ExprKind::Infix(Infix::Divide, pair) = &only.item else { return None };
        (&**self.name == "int" && self.attributes.is_empty()).then_some(pair)
    }
}

impl Extent {
    /// What an arithmetic operator gives, if that is one extent at every size.
    pub fn apply(&self, infix: Infix, other: &Self) -> Option<Self> {
        if self.is_too_large() || other.is_too_large() {
            return None;
        }
        let result = match infix {
            Infix::Add => self + other,
            Infix::Subtract => self - other,
            Infix::Multiply => self * other,
            Infix::Divide if other.least() > 0 => self.exact_div(other)?,
            Infix::Remainder if other.least() > 0 => self.remainder(other)?,
            _ => return None,
        };
        (!result.is_too_large()).then_some(result)
    }

    /// The remainder, which is not negative, of a division by something positive.
    fn remainder(&self, divisor: &Self) -> Option<Self> {
        if let Some(divisor) = divisor.constant() {
            return Some(self - &(&self.floor_div(divisor) * divisor));
        }
        if self.exact_div(divisor).is_some() {
            return Some(Self::default());
        }
        // This is how an index that may count from the end is made one from the front.
        let is_reduced = |rest: &Self| rest.least() >= 0 && (rest + 1).is_at_most(divisor);
        [self.clone(), self + divisor].into_iter().find(is_reduced)
    }
}
