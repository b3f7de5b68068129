//! Restricting an op to a part of its work, by its index map.
//!
//! This is how a value is tiled. A cut along an axis of the result gives the same op on smaller
//! operands, with its attributes adjusted. A cut along the reduced axis gives a partial sum, which
//! is combined with the parts before it. The last such part runs the kernel's epilogue. If that
//! only adds to the sum, the first part may run it instead. The sum can then lie in the bytes of
//! what is added, as a residual is.

use tuck_ir::{Diagnostic, Graph, Region, Scalar, Tensor, Type, Value};

use crate::body::{body_of, with_parameters};
use crate::bounds::with_extents_of_whole;
use crate::infer::restrict_target_kernel;
use crate::primitive::{Binary, CONV_BIAS, PieceBounds, Reduce, Reduction, product};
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

/// Which part of a sum runs the epilogue, and so reads the operands of that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Addends {
    /// The part that starts the sum. The op must [have addends](Meaning::has_addends).
    First,
    /// The part that ends it.
    Last,
}

impl Meaning {
    /// A cut as the region that a piece carries.
    pub fn region_of(&self, cut: &Cut) -> Region {
        let mut region = Region::whole(&self.result.shape);
        match cut.along {
            Along::Axis(axis) => region.ranges_mut()[axis] = cut.range.clone(),
            Along::Sum => region.ranges_mut().push(cut.range.clone()),
        }
        region
    }

    /// The cut that gives this region, if the op can be cut so.
    pub fn cut_of(&self, region: &Region) -> Option<Cut> {
        let Region(ranges) = region;
        let shape = &self.result.shape;
        // A range past the result's axes is a part of the sum.
        let is_cut = |&axis: &usize| axis >= shape.len() || ranges[axis] != (0..shape[axis]);
        let axis = (0..ranges.len()).find(is_cut)?;
        let along = if axis < shape.len() { Along::Axis(axis) } else { Along::Sum };
        let cut = Cut { along, range: ranges[axis].clone() };

        let (extent, grain) = self.index_map.divisible(along, &self.result)?;
        let is_on_grain =
            cut.range.start.is_multiple_of(grain) && cut.range.end.is_multiple_of(grain);
        let is_within = !cut.range.is_empty() && cut.range.end <= extent;
        let is_only_cut = self.region_of(&cut) == *region;
        (is_on_grain && is_within && is_only_cut).then_some(cut)
    }

    /// The part of the op that a cut takes. The index map must allow the cut.
    pub fn restrict(&self, oracle: &dyn Oracle, cut: &Cut) -> Checked<Restriction> {
        self.restrict_with(oracle, cut, Addends::Last)
    }

    /// Whether the op is a matmul or a conv whose epilogue just adds to it, and reads some operand.
    pub fn has_addends(&self) -> bool {
        let Some(kernel) = &self.kernel else { return false };
        let Some(head) = kernel.head() else { return false };
        let mut sum = head;
        for (index, step) in kernel.steps.iter().enumerate().skip(head + 1) {
            let reads = step.operands.iter().filter(|&&read| read == sum).count();
            let is_add = step.work == Work::Apply(Primitive::Binary(Binary::Add));
            let readers = kernel.steps.iter().filter(|other| other.operands.contains(&sum));
            if reads == 1 && is_add && readers.count() == 1 {
                sum = index;
            }
        }
        let is_addend = |operand: usize| {
            let is_read = kernel.steps.iter().any(|step| step.operands.contains(&operand));
            is_read && !kernel.head_reads(operand)
        };
        sum == kernel.steps.len() - 1 && (0..self.operands.len()).any(is_addend)
    }

    /// As [`Meaning::restrict`], with a choice of which part of a sum runs the epilogue.
    pub fn restrict_with(
        &self,
        oracle: &dyn Oracle,
        cut: &Cut,
        addends: Addends,
    ) -> Checked<Restriction> {
        if let Some(chain) = &self.chain {
            return chain.restrict(oracle, cut);
        }
        if self.target_kernel.is_some() {
            return restrict_target_kernel(oracle, self, cut);
        }
        match (&self.kernel, self.primitive()) {
            (Some(kernel), _) => self.restrict_kernel(oracle, kernel, cut, addends),
            (None, Some(primitive)) => self.restrict_primitive(oracle, primitive, cut),
            (None, None) => Err(Diagnostic::bug(format!("`{}` can't be cut", self.op.label()))),
        }
    }

    /// What [`Meaning::restrict_with`] would read. It is far quicker, since it makes no body.
    pub fn reads_of_cut(
        &self,
        oracle: &dyn Oracle,
        cut: &Cut,
        addends: Addends,
    ) -> Checked<Vec<Read>> {
        if let Some(chain) = &self.chain {
            return chain.reads_of_cut(oracle, cut);
        }
        match &self.kernel {
            Some(kernel) => Ok(self.kernel_reads(&self.piece_steps(kernel, cut, addends), cut)),
            None => Ok(self.restrict_with(oracle, cut, addends)?.reads),
        }
    }

    fn restrict_primitive(
        &self,
        oracle: &dyn Oracle,
        primitive: &Primitive,
        cut: &Cut,
    ) -> Checked<Restriction> {
        let skips_empty = primitive.semantics().skips_empty_operands();
        let is_read = |&operand: &usize| !skips_empty || !self.read(cut, operand).is_empty();
        let reads = self.reads_of(cut, (0..self.operands.len()).filter(is_read));

        let types = self.types_read(&reads, &self.result);
        let (mut builder, parameters) = with_parameters(oracle, &types);
        let mut local = restricted(primitive, &self.operands, &self.result, cut).op();
        if self.is_bounded() {
            local =
                with_extents_of_whole(&local, self, &self.result.of_region(&self.region_of(cut)));
        }
        let result = builder.add(&local, &parameters)?;
        Ok(Restriction { reads, body: body_of(builder, result) })
    }

    fn read(&self, cut: &Cut, operand: usize) -> Region {
        self.index_map.read(cut, operand, &self.operands[operand].shape)
    }

    /// What a cut reads of each of these operands.
    fn reads_of(&self, cut: &Cut, operands: impl Iterator<Item = usize>) -> Vec<Read> {
        operands.map(|position| Read::Operand(position, self.read(cut, position))).collect()
    }

    /// The type of each read, where the earlier parts of a sum have the type `partial`.
    fn types_read(&self, reads: &[Read], partial: &Type) -> Vec<Type> {
        let type_of = |read: &Read| match read {
            Read::Operand(position, region) => self.operands[*position].of_region(region),
            Read::Partial => partial.clone(),
        };
        reads.iter().map(type_of).collect()
    }

    fn piece_steps(&self, kernel: &Kernel, cut: &Cut, addends: Addends) -> PieceSteps {
        let summing = kernel.summing_step().filter(|_| cut.along == Along::Sum);
        let resumed = summing.filter(|_| cut.range.start > 0);
        let runs_epilogue = match addends {
            Addends::First => cut.range.start == 0,
            Addends::Last => Some(cut.range.end) == self.index_map.sum,
        };
        let last = summing.filter(|_| !runs_epilogue).unwrap_or(kernel.steps.len() - 1);
        PieceSteps::new(kernel, summing, resumed, last)
    }

    fn kernel_reads(&self, steps: &PieceSteps, cut: &Cut) -> Vec<Read> {
        // A kernel's first steps are its operands.
        let needed_operands = (0..self.operands.len()).filter(|&operand| steps.is_needed[operand]);
        let mut reads = self.reads_of(cut, needed_operands);
        reads.extend(steps.resumed.map(|_| Read::Partial));
        reads
    }

    fn restrict_kernel(
        &self,
        oracle: &dyn Oracle,
        kernel: &Kernel,
        cut: &Cut,
        addends: Addends,
    ) -> Checked<Restriction> {
        let steps = self.piece_steps(kernel, cut, addends);
        let PieceSteps { summing, resumed, last, .. } = steps;

        let reads = self.kernel_reads(&steps, cut);
        let types = self.types_read(&reads, &kernel.steps[summing.unwrap_or(last)].ty);
        let (mut builder, parameters) = with_parameters(oracle, &types);
        let partial = resumed.and(parameters.last().copied());

        let mut unread = parameters.iter().copied();
        // The entries of the steps that are not needed are never read.
        let mut values = vec![Value::at(0); last + 1];
        for step in (0..=last).filter(|&step| steps.is_needed[step]) {
            let operands: Vec<_> =
                reads_of_step(kernel, step, resumed).iter().map(|&read| values[read]).collect();
            let whole_operands = || kernel.operand_types(step);
            values[step] = match (&kernel.steps[step].work, kernel.op(step)) {
                (Work::Apply(primitive), _) if summing == Some(step) => {
                    accumulate(&mut builder, primitive, &whole_operands(), &operands, partial)?
                }
                (Work::Apply(primitive), _) if kernel.head() == Some(step) => {
                    let head =
                        restricted(primitive, &whole_operands(), &kernel.steps[step].ty, cut);
                    builder.add(&head.op(), &operands)?
                }
                (_, Some(op)) => builder.add(&op, &operands)?,
                (_, None) => {
                    unread.next().ok_or_else(|| Diagnostic::bug("a piece lost an operand"))?
                }
            };
        }
        Ok(Restriction { reads, body: body_of(builder, values[last]) })
    }
}

/// The steps of a kernel that one piece runs.
struct PieceSteps {
    /// The step whose sum is cut, if there is one.
    summing: Option<usize>,
    /// The same, if an earlier piece has begun that sum.
    resumed: Option<usize>,
    /// The step that gives the piece's result.
    last: usize,
    /// For each step, whether the piece's result depends on it.
    is_needed: Vec<bool>,
}

impl PieceSteps {
    fn new(kernel: &Kernel, summing: Option<usize>, resumed: Option<usize>, last: usize) -> Self {
        let mut is_needed = vec![false; kernel.steps.len()];
        is_needed[last] = true;
        for step in (0..=last).rev() {
            if is_needed[step] {
                for &read in reads_of_step(kernel, step, resumed) {
                    is_needed[read] = true;
                }
            }
        }
        Self { summing, resumed, last, is_needed }
    }
}

/// The steps that a step reads, in a piece that resumes the sum of the step `resumed`.
fn reads_of_step(kernel: &Kernel, step: usize, resumed: Option<usize>) -> &[usize] {
    let reads = &kernel.steps[step].operands;
    // Only the first part of a sum adds the bias. A sum that has scales after that is never cut.
    if resumed == Some(step) { &reads[..reads.len().min(CONV_BIAS)] } else { reads }
}

/// The primitive with the attributes that give just the cut, from just what the cut reads.
fn restricted(primitive: &Primitive, operands: &[Type], result: &Type, cut: &Cut) -> Primitive {
    let mut local = primitive.clone();
    if let Along::Axis(axis) = cut.along {
        let map = primitive.semantics().index_map(operands, result);
        let read = match map.follower(0, cut.along) {
            Some((own_axis, window)) => window.read(&cut.range, operands[0].shape[own_axis]),
            None => 0..0,
        };
        let piece = PieceBounds { operands, result, axis, range: cut.range.clone(), read };
        local.semantics_mut().restrict(&piece);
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
    let part = match primitive {
        Primitive::Reduce(reduce) => reduce_part(builder, reduce, &whole[0], operands[0])?,
        head => builder.add(&head.op(), operands)?,
    };
    let Some(partial) = partial else { return Ok(part) };
    let combine = match primitive {
        Primitive::Reduce(reduce) => reduce.by.op(),
        _ => Binary::Add,
    };
    builder.add(&Primitive::Binary(combine).op(), &[part, partial])
}

/// Reduces `part` of an operand of type `whole`, so that the results of all its parts combine.
fn reduce_part(
    builder: &mut Builder<'_>,
    reduce: &Reduce,
    whole: &Type,
    part: Value,
) -> Checked<Value> {
    if reduce.by != Reduction::Mean {
        return builder.add(&Primitive::Reduce(reduce.clone()).op(), &[part]);
    }
    // Each part's sum is divided by the whole count, so that the parts add up to the mean.
    let sum = Reduce { by: Reduction::Sum, axes: reduce.axes.clone() };
    let sum = builder.add(&Primitive::Reduce(sum).op(), &[part])?;
    let count = product(reduce.axes.iter().map(|&axis| whole.shape[axis]));
    let count = Tensor::scalar(whole.dtype, Scalar::Int(count.into()));
    let count = builder.add(&count.into(), &[])?;
    builder.add(&Primitive::Binary(Binary::Div).op(), &[sum, count])
}
