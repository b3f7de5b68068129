//! The meaning of a primitive on bounded operands, and the refusal of any op that can't carry them.

use tuck_ir::{Diagnostic, Dimension, Op, Sizes, Type};

use super::{OpInstance, of_primitive};
use crate::bounds::{self, BOUND, BoundedResult};
use crate::primitive::PrimitiveDeclaration;
use crate::{Checked, Meaning, Oracle, Primitive};

impl OpInstance<'_> {
    /// The meaning of a primitive, where `op` is complete and it or an operand is bounded.
    pub(super) fn into_bounded_primitive(
        mut self,
        declaration: &PrimitiveDeclaration,
        op: &Op,
    ) -> Checked<Meaning> {
        let operands = self.operands;
        let refusal = |why: &str| bounds::refusal(op, operands, why);
        let (primitive, at_bound) = self
            .checked_at(declaration, op, &Sizes::default())
            .map_err(|error| Diagnostic { message: self.cannot_take(&error.message), ..error })?;
        let BoundedResult { extents, attributes } =
            bounds::infer_extents(&primitive, op, operands).map_err(|why| refusal(&why))?;

        // Whatever else a primitive asks, such as room for its window, holds from some size on.
        let dimensions = bounds::dimensions_of(op, operands);
        let least = Sizes::choosing(&dimensions, |dimension: &Dimension| dimension.low);
        let at_least = match &primitive {
            // A cut takes as much of its range as a run has.
            Primitive::Cut(_) => None,
            _ => Some(self.checked_at(declaration, op, &least).map_err(|error| {
                let help = "raise the low end of the dimension, so that every size suits the op";
                refusal(&format!("at {least}, {}", error.message)).help(help)
            })?),
        };

        let result = Type::of_extents(at_bound.dtype, extents);
        result.check_size().map_err(|error| refusal(&error.message))?;
        let agrees = result.at_bound() == at_bound
            && at_least.is_none_or(|(_, at_least)| result.at(&least) == at_least);
        if !agrees {
            return Err(Diagnostic::bug(self.cannot_take(&format!("{result} is not its type"))));
        }

        // The normal form is that at the bound, except in the attributes that may hold extents.
        let op_at_bound = primitive.op();
        let normal = op_at_bound.attributes().iter().map(|attribute| {
            let own = attributes.iter().find(|(name, _)| **name == *attribute.name);
            (&*attribute.name, own.map_or(&attribute.value, |(_, value)| value).clone())
        });
        let op = self.complete(&Op::named(&self.header.name, normal))?;
        Ok(of_primitive(op, primitive, operands, result))
    }

    /// The primitive in a run of these sizes, and its result there.
    fn checked_at(
        &self,
        declaration: &PrimitiveDeclaration,
        op: &Op,
        sizes: &Sizes,
    ) -> Checked<(Primitive, Type)> {
        let operands: Vec<Type> = self.operands.iter().map(|ty| ty.at(sizes)).collect();
        let Some(mut primitive) = (declaration.decode)(&op.at(sizes)) else {
            return Err(Diagnostic::bug("its attributes don't decode"));
        };
        let result = primitive.semantics_mut().check(&operands);
        let result =
            result.map_err(|misfit| Diagnostic::error("type", misfit.why).help(misfit.fix))?;
        result.check_size()?;
        Ok((primitive, result))
    }
}

/// The error of an op on bounded operands. If the op is fine at the bound, the dimension is to blame.
pub(super) fn blame_dimension(
    oracle: &dyn Oracle,
    op: &Op,
    operands: &[Type],
    error: Diagnostic,
) -> Diagnostic {
    if error.code == BOUND || !bounds::is_bounded(op, operands) {
        return error;
    }
    let at_bound: Vec<Type> = operands.iter().map(Type::at_bound).collect();
    if oracle.shape(&op.at(&Sizes::default()), &at_bound).is_err() {
        return error;
    }
    Diagnostic { labels: error.labels, ..bounds::refusal(op, operands, &error.message) }
}
