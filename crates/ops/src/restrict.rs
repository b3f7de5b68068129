//! Restricting an op to a part of its work, by its index map.

use std::sync::Arc;

use tuck_ir::{Diagnostic, Graph, Piece, Region, Type, Value};

use crate::infer::{body_of, with_parameters};
use crate::{Along, Builder, Checked, Cut, Kernel, Meaning, Oracle, Primitive, Work};

/// One operand of a piece.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Read {
    /// This region of this operand of the whole op.
    Operand(usize, Region),
    /// What the earlier parts of the sum have come to.
    Partial,
}

/// A part of an op's work, as a computation of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restriction {
    /// What it reads.
    pub reads: Vec<Read>,
    /// How it computes its result. The parameters are the reads.
    pub body: Graph,
}

impl Restriction {
    /// The meaning of a piece's whole, and the part of it that the piece is.
    pub fn of_piece(oracle: &dyn Oracle, piece: &Piece) -> Checked<(Arc<Meaning>, Self)> {
        let types: Vec<_> = piece.whole.operands.iter().map(|operand| operand.1.clone()).collect();
        let whole = oracle.shape(&piece.whole.op, &types)?;
        let cut = whole.cut_of(&piece.region).ok_or_else(|| {
            Diagnostic::error("type", format!("`{}` has no piece {}", piece.whole.name, piece.region))
                .help("take a proper part of one axis that its op can be cut along, and all of the others")
        })?;
        let restriction = whole.restrict(oracle, &cut)?;
        Ok((whole, restriction))
    }
}

impl Meaning {
    /// A cut as the region that a piece carries.
    pub fn region_of(&self, cut: &Cut) -> Region {
        let mut region = Region::whole(&self.result.shape);
        match cut.along {
            Along::Axis(axis) => region.0[axis] = cut.range.clone(),
            Along::Sum => region.0.push(cut.range.clone()),
        }
        region
    }

    /// The cut that gives this region, if the op can be cut so.
    pub fn cut_of(&self, region: &Region) -> Option<Cut> {
        let shape = &self.result.shape;
        let axis = (0..region.0.len())
            .find(|&axis| shape.get(axis).is_none_or(|&extent| region.0[axis] != (0..extent)))?;
        let cut = Cut {
            along: if axis < shape.len() { Along::Axis(axis) } else { Along::Sum },
            range: region.0[axis].clone(),
        };
        let (extent, grain) = self.index_map.divisible(cut.along, &self.result)?;
        let is_on_grain =
            cut.range.start.is_multiple_of(grain) && cut.range.end.is_multiple_of(grain);
        (is_on_grain
            && !cut.range.is_empty()
            && cut.range.end <= extent
            && self.region_of(&cut) == *region)
            .then_some(cut)
    }

    /// The part of the op that a cut takes. The index map must allow the cut.
    pub fn restrict(&self, oracle: &dyn Oracle, cut: &Cut) -> Checked<Restriction> {
        match (&self.kernel, self.primitive()) {
            (Some(kernel), _) => self.restrict_kernel(oracle, kernel, cut),
            (None, Some(primitive)) => {
                let is_read = |&position: &usize| {
                    !primitive.semantics().skips_empty_operands()
                        || !self.read(cut, position).is_empty()
                };
                let (reads, types) = self.reads_of(cut, (0..self.operands.len()).filter(is_read));
                let (mut builder, operands) = with_parameters(oracle, &types);
                let value = builder.add(
                    &restricted(primitive, &self.operands, &self.result, cut).op(),
                    &operands,
                )?;
                Ok(Restriction { reads, body: body_of(builder, value) })
            }
            _ => Err(Diagnostic::bug(format!("`{}` can't be cut", self.op.label()))),
        }
    }

    fn read(&self, cut: &Cut, operand: usize) -> Region {
        self.index_map.read(cut, operand, &self.operands[operand].shape)
    }

    fn reads_of(&self, cut: &Cut, operands: impl Iterator<Item = usize>) -> (Vec<Read>, Vec<Type>) {
        let read = |position: usize| {
            let region = self.read(cut, position);
            let ty = self.operands[position].with_shape(region.shape());
            (Read::Operand(position, region), ty)
        };
        operands.map(read).unzip()
    }

    fn restrict_kernel(
        &self,
        oracle: &dyn Oracle,
        kernel: &Kernel,
        cut: &Cut,
    ) -> Checked<Restriction> {
        let summing = kernel.summing_step().filter(|_| cut.along == Along::Sum);
        let resumes = summing.filter(|_| cut.range.start > 0);
        // Only the last part of a sum goes on to the steps after it, and only the first adds a
        // bias.
        let last = summing
            .filter(|_| Some(cut.range.end) != self.index_map.sum)
            .unwrap_or(kernel.steps.len() - 1);
        let reads_of = |step: usize| {
            let reads = &kernel.steps[step].operands[..];
            if resumes == Some(step) { &reads[..reads.len().min(2)] } else { reads }
        };
        let mut needed = vec![false; kernel.steps.len()];
        needed[last] = true;
        for step in (0..=last).rev() {
            if needed[step] {
                reads_of(step).iter().for_each(|&read| needed[read] = true);
            }
        }
        let (mut reads, mut types) =
            self.reads_of(cut, (0..self.operands.len()).filter(|&position| needed[position]));
        if let Some(step) = resumes {
            reads.push(Read::Partial);
            types.push(kernel.steps[step].ty.clone());
        }
        let (mut builder, parameters) = with_parameters(oracle, &types);
        let (mut unread, mut values) = (parameters.iter(), vec![Value::at(0); last + 1]);
        for step in (0..=last).filter(|&step| needed[step]) {
            let operands: Vec<_> = reads_of(step).iter().map(|&read| values[read]).collect();
            values[step] = match (&kernel.steps[step].work, kernel.op(step)) {
                (Work::Apply(primitive), _) if summing == Some(step) => {
                    let partial = parameters.last().filter(|_| resumes.is_some()).copied();
                    accumulate(
                        &mut builder,
                        primitive,
                        &kernel.operand_types(step),
                        &operands,
                        partial,
                    )?
                }
                (Work::Apply(primitive), _) if kernel.head() == Some(step) => {
                    let head = restricted(
                        primitive,
                        &kernel.operand_types(step),
                        &kernel.steps[step].ty,
                        cut,
                    );
                    builder.add(&head.op(), &operands)?
                }
                (_, Some(op)) => builder.add(&op, &operands)?,
                (_, None) => {
                    *unread.next().ok_or_else(|| Diagnostic::bug("a piece lost an operand"))?
                }
            };
        }
        Ok(Restriction { reads, body: body_of(builder, values[last]) })
    }
}

fn restricted(primitive: &Primitive, operands: &[Type], result: &Type, cut: &Cut) -> Primitive {
    let mut local = primitive.clone();
    if let Along::Axis(axis) = cut.along {
        let map = primitive.semantics().index_map(operands, result);
        let read = match map.follower(0, cut.along) {
            Some((own, window)) => window.read(&cut.range, operands[0].shape[own]),
            None => 0..0,
        };
        local.semantics_mut().restrict(&crate::primitive::Part {
            operands,
            result,
            axis,
            range: cut.range.clone(),
            read,
        });
    }
    local
}

/// Adds one part of a sum, and combines it with the parts before it.
fn accumulate(
    builder: &mut Builder<'_>,
    primitive: &Primitive,
    whole: &[Type],
    operands: &[Value],
    partial: Option<Value>,
) -> Checked<Value> {
    let (part, combine) = match primitive {
        Primitive::Reduce(reduce) => reduce.part(builder, &whole[0], operands[0])?,
        head => (builder.add(&head.op(), operands)?, "add"),
    };
    partial.map_or(Ok(part), |partial| builder.call(combine, &[part, partial], []))
}
