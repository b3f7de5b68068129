//! Extents as data, from which masks and positions are computed.
//!
//! Neither takes an op of its own. A number is the sum of that many ones, and the indices of an axis
//! are the first part of those at its bound.

use tuck_ir::{Attr, DType, Diagnostic, Extent, Factor, Limit, Scalar, Tensor, Term, Type, Value};

use super::BOUND;
use crate::{Builder, Checked};

impl Builder<'_> {
    /// A scalar that holds an extent's value in each run.
    pub fn number(&mut self, extent: &Extent, dtype: DType) -> Checked<Value> {
        let range = extent.range();
        let holds = |end: &i64| Scalar::Int((*end).into()).literal_of(dtype).is_some();
        if !holds(range.start()) || !holds(range.end()) {
            let message = format!("`{extent}` is not a value of {dtype} at every size");
            return Err(Diagnostic::error(BOUND, message).help("compute it in a wider type"));
        }

        let mut sum = None;
        for term in extent.terms() {
            let value = self.term(term)?;
            sum = Some(self.combined("add", sum, value)?);
        }
        let sum = sum.map_or_else(|| self.integer(0), Ok)?;
        self.cast(sum, dtype)
    }

    /// The i64 indices of an axis of this extent.
    pub fn indices(&mut self, extent: &Extent) -> Checked<Value> {
        let ty = Type::of_extents(DType::I64, [extent.clone()]);
        ty.check_size()?;
        Limit::LIST_ITEMS.check(ty.elements(), format_args!("a range of `{extent}`"))?;
        let all = Tensor::from_fn(ty.at_bound(), |index| Scalar::Int(index as i128));
        let all = self.add(&all.into(), &[])?;
        if !extent.is_bounded() {
            return Ok(all);
        }
        let bounds = [("starts", vec![0].into()), ("ends", vec![extent.clone()].into())];
        self.call("slice", &[all], bounds)
    }

    fn term(&mut self, term: &Term) -> Checked<Value> {
        let mut product = None;
        for factor in &term.factors {
            let value = self.count(factor)?;
            product = Some(self.combined("mul", product, value)?);
        }
        match product {
            Some(product) if term.coefficient == 1 => Ok(product),
            _ => {
                let coefficient = self.integer(term.coefficient)?;
                self.combined("mul", product, coefficient)
            }
        }
    }

    fn count(&mut self, factor: &Factor) -> Checked<Value> {
        let length = Extent::sum_of([Term { factors: vec![factor.clone()], coefficient: 1 }]);
        let one = self.integer(1)?;
        let ones = self.call("expand", &[one], [("shape", vec![length].into())])?;
        let sum = self.call("reduce", &[ones], [("by", "sum".into())])?;
        self.call("reshape", &[sum], [("shape", Vec::<Attr>::new().into())])
    }

    fn integer(&mut self, number: i64) -> Checked<Value> {
        self.add(&Tensor::scalar(DType::I64, Scalar::Int(number.into())).into(), &[])
    }

    /// `next`, combined by an op with what has come before it, if anything has.
    fn combined(&mut self, op: &str, so_far: Option<Value>, next: Value) -> Checked<Value> {
        so_far.map_or(Ok(next), |so_far| self.call(op, &[so_far, next], []))
    }
}
