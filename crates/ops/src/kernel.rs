//! The one fused kernel form: elementwise ops, with reductions over one set of axes or after one
//! matmul or conv.
//!
//! A back end needs only this form to run a softmax, a norm, a fused chain or a conv with its
//! epilogue. A softmax over the rows of `x[4, 6]`, for one, has the domain `[4, 6]` and reduces
//! axis 1:
//!
//! ```text
//! s0 = operand 0
//! s1 = reduce(s0, by="max")
//! s2 = sub(s0, s1)
//! s3 = exp(s2)
//! s4 = reduce(s3, by="sum")
//! s5 = div(s3, s4)
//! ```

use tuck_ir::{Body, Graph, Op, Scalar, Tensor, Type, ValueMap, broadcast};

use crate::bounds::broadcast_extents;
use crate::primitive::{KernelRole, Reduce};
use crate::{Along, Checked, IndexMap, Oracle, Primitive, Reach};

/// What one step of a kernel does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    /// It is this operand of the op.
    Operand(usize),
    /// It is this constant.
    Literal(Scalar),
    /// It applies a primitive: `Unary`, `Binary`, `Where`, `Cast`, `Reduce`, or the head.
    Apply(Primitive),
}

/// One step of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelStep {
    /// What it does.
    pub work: Work,
    /// The earlier steps that it reads.
    pub operands: Vec<usize>,
    /// Its type. The shape broadcasts to the kernel's domain.
    pub ty: Type,
}

impl KernelStep {
    /// The role of its primitive. An operand or a literal has none.
    pub(crate) fn role(&self) -> Option<KernelRole> {
        match &self.work {
            Work::Apply(primitive) => Some(primitive.semantics().role()),
            _ => None,
        }
    }

    /// The op that it applies. An operand has none.
    pub(crate) fn op(&self) -> Option<Op> {
        match &self.work {
            Work::Operand(_) => None,
            Work::Literal(scalar) => Some(Tensor::from_fn(self.ty.clone(), |_| *scalar).into()),
            Work::Apply(primitive) => Some(primitive.op()),
        }
    }

    fn reduction(&self) -> Option<&Reduce> {
        match &self.work {
            Work::Apply(Primitive::Reduce(reduce)) => Some(reduce),
            _ => None,
        }
    }

    fn leaf(work: Work, ty: &Type) -> Self {
        Self { work, operands: Vec::new(), ty: ty.clone() }
    }
}

/// A small expression that runs block by block, and holds no whole intermediate.
///
/// The first steps are the op's operands, in order, and the last is its result. There are three
/// kinds:
///
/// - Elementwise steps only. The result has the shape of the domain.
/// - With reductions. Each takes an operand of the domain's shape, over the same `axes`, and keeps
///   them at extent 1. The result has the domain's shape or that reduced one.
/// - With one **head**: a matmul or a conv of the domain's shape. It reads operands of the op that
///   no other step reads, and the elementwise steps are its epilogue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// The steps.
    pub steps: Vec<KernelStep>,
    /// The shape that every step but the head's operands broadcasts to.
    pub domain: Vec<usize>,
    /// The axes of the domain that are reduced, in rising order.
    pub axes: Vec<usize>,
}

impl Kernel {
    /// The most steps that a kernel computes, which bounds the executor's registers.
    pub const MAX_STEPS: usize = 4 * Body::MAX_STEPS;

    /// A primitive on its own, if it is of a kind that kernels hold.
    pub(crate) fn of_primitive(
        primitive: &Primitive,
        operands: &[Type],
        result: &Type,
    ) -> Option<Self> {
        let mut steps = operand_steps(operands);
        steps.push(KernelStep {
            work: Work::Apply(primitive.clone()),
            operands: (0..operands.len()).collect(),
            ty: result.clone(),
        });
        Self::new(steps)
    }

    /// A body with no dead node, if it has the kernel form.
    pub(crate) fn of_body(
        oracle: &dyn Oracle,
        body: &Graph,
        operands: &[Type],
    ) -> Checked<Option<Self>> {
        Ok(Self::steps_of(oracle, body, operands)?.and_then(Self::new))
    }

    /// The primitives of a body that is made of kernels and pools, unless they are too many.
    pub(crate) fn steps_of(
        oracle: &dyn Oracle,
        body: &Graph,
        operands: &[Type],
    ) -> Checked<Option<Vec<KernelStep>>> {
        let mut steps = operand_steps(operands);
        let mut step_of: ValueMap<usize> = (0..operands.len()).collect();
        for (value, node) in body.iter().skip(operands.len()) {
            if let Some(scalar) = node.op.constant().and_then(Tensor::only) {
                steps.push(KernelStep::leaf(Work::Literal(scalar), &node.ty));
            } else {
                let meaning = oracle.meaning(body, value)?;
                if meaning.is_pinned || steps.len() > Self::MAX_STEPS {
                    return Ok(None);
                }
                let arguments = node.operands.iter().map(|&operand| step_of[operand]).collect();
                match (&meaning.kernel, meaning.primitive()) {
                    (Some(inner), _) => inner.append_to(&mut steps, arguments),
                    (None, Some(pool)) if meaning.is_pool() => {
                        let work = Work::Apply(pool.clone());
                        steps.push(KernelStep { work, operands: arguments, ty: node.ty.clone() });
                    }
                    (None, _) => return Ok(None),
                }
            }
            step_of.push(steps.len() - 1);
        }
        Ok((steps.len() <= Self::MAX_STEPS).then_some(steps))
    }

    /// Adds this kernel's work to `steps`, of which the `arguments` stand for its operands.
    fn append_to(&self, steps: &mut Vec<KernelStep>, arguments: Vec<usize>) {
        let own_work = &self.steps[arguments.len()..];
        let mut positions = arguments;
        for step in own_work {
            let operands = step.operands.iter().map(|&read| positions[read]).collect();
            positions.push(steps.len());
            steps.push(KernelStep { operands, ..step.clone() });
        }
    }

    /// The kernel of these steps, if they are of one of the three kinds.
    fn new(steps: Vec<KernelStep>) -> Option<Self> {
        // A kernel must compute its result, and not just pass an operand or a literal on.
        steps.last()?.role()?;
        if steps.iter().any(|step| step.role() == Some(KernelRole::Alone)) {
            return None;
        }

        let head = steps.iter().position(|step| step.role() == Some(KernelRole::Head));
        let head_operands = head.map_or(&[][..], |head| &steps[head].operands);
        let mut domain = Vec::new();
        for (position, step) in steps.iter().enumerate() {
            if !head_operands.contains(&position) {
                domain = broadcast(&domain, &step.ty.shape)?;
            }
        }
        let first_reduction = steps.iter().find_map(KernelStep::reduction);
        let axes = first_reduction.map_or_else(Vec::new, |reduce| reduce.axes.clone());

        let kernel = Self { steps, domain, axes };
        let is_sound = head.is_none_or(|head| kernel.is_sound_head(head))
            && kernel.reductions_agree()
            && kernel.result_fits_domain()
            && kernel.has_one_domain_at_every_size();
        is_sound.then_some(kernel)
    }

    /// Whether the head fills the domain from operands of its own, and the rest is an epilogue.
    fn is_sound_head(&self, head: usize) -> bool {
        let reads = &self.steps[head].operands;
        let reads_distinct_operands = reads.iter().enumerate().all(|(position, read)| {
            matches!(self.steps[*read].work, Work::Operand(_)) && !reads[..position].contains(read)
        });
        let is_epilogue = |step: &KernelStep| {
            matches!(step.role(), None | Some(KernelRole::Elementwise))
                && !step.operands.iter().any(|read| reads.contains(read))
        };
        let mut others = self.steps[..head].iter().chain(&self.steps[head + 1..]);
        *self.steps[head].ty.shape == *self.domain
            && reads_distinct_operands
            && others.all(is_epilogue)
    }

    /// Whether every reduction takes the whole domain, along the kernel's axes.
    fn reductions_agree(&self) -> bool {
        self.steps.iter().all(|step| {
            let Some(reduce) = step.reduction() else { return true };
            let operand = &self.steps[step.operands[0]];
            reduce.axes == self.axes && *operand.ty.shape == *self.domain
        })
    }

    /// Whether the result has the domain's shape, or the reduced one.
    fn result_fits_domain(&self) -> bool {
        let extent = |axis: usize| if self.axes.contains(&axis) { 1 } else { self.domain[axis] };
        let reduced: Vec<_> = (0..self.domain.len()).map(extent).collect();
        let result = &self.steps[self.steps.len() - 1].ty;
        *result.shape == *self.domain || *result.shape == *reduced
    }

    /// Whether the axes that are equal at the bound are so in every run. Two reductions over
    /// different dimensions with one bound would otherwise pass for one kernel.
    fn has_one_domain_at_every_size(&self) -> bool {
        if !self.steps.iter().any(|step| step.ty.is_bounded()) {
            return true;
        }
        let mut in_domain = (0..self.steps.len()).filter(|&step| !self.head_reads(step));
        let domain = in_domain.try_fold(Vec::new(), |domain, step| {
            broadcast_extents(&domain, &self.steps[step].ty.extents())
        });
        let Some(domain) = domain else { return false };

        let fills_domain = |step: usize| self.steps[step].ty.extents() == domain;
        let mut reductions = self.steps.iter().filter(|step| step.reduction().is_some());
        let mut reduced = domain.clone();
        for &axis in &self.axes {
            reduced[axis] = 1_i64.into();
        }
        let last = self.steps.len() - 1;
        self.head().is_none_or(fills_domain)
            && reductions.all(|step| fills_domain(step.operands[0]))
            && (fills_domain(last) || self.steps[last].ty.extents() == reduced)
    }

    /// The position of the matmul or conv, if there is one.
    pub fn head(&self) -> Option<usize> {
        self.steps.iter().position(|step| step.role() == Some(KernelRole::Head))
    }

    /// Whether the kernel holds a reduction.
    pub fn reduces(&self) -> bool {
        self.steps.iter().any(|step| step.role() == Some(KernelRole::Reduction))
    }

    /// Whether this operand of the op goes to the head.
    pub fn head_reads(&self, operand: usize) -> bool {
        self.head().is_some_and(|head| self.steps[head].operands.contains(&operand))
    }

    /// The types that a step reads.
    pub fn operand_types(&self, step: usize) -> Vec<Type> {
        self.steps[step].operands.iter().map(|&read| self.steps[read].ty.clone()).collect()
    }

    /// The position of the head or the reduction, if there is just one such step. Only then can its
    /// partial results accumulate.
    pub fn summing_step(&self) -> Option<usize> {
        let sums = |&step: &usize| {
            matches!(self.steps[step].role(), Some(KernelRole::Head | KernelRole::Reduction))
        };
        let mut summing = (0..self.steps.len()).filter(sums);
        let first = summing.next()?;
        summing.next().is_none().then_some(first)
    }

    /// The op that a step applies.
    pub(crate) fn op(&self, step: usize) -> Option<Op> {
        self.steps[step].op()
    }

    /// What each part of the kernel's work reads.
    pub(crate) fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        // Start as if every step were elementwise. A head's operands may outrank the domain.
        let rank = self.domain.len();
        let reaches = operands.iter().map(|ty| Reach::broadcast(&ty.shape, rank.max(ty.rank())));
        let mut map = IndexMap::new(reaches.collect(), result);

        if let Some(head) = self.head()
            && let Work::Apply(primitive) = &self.steps[head].work
        {
            let step = &self.steps[head];
            let own = primitive.semantics().index_map(&self.operand_types(head), &step.ty);
            for (&operand, reaches) in step.operands.iter().zip(own.operands) {
                map.operands[operand] = reaches;
            }
            return IndexMap { grains: own.grains, sum: own.sum, ..map };
        }

        let summed = self.summed_axis(result);
        map.sum = summed.map(|axis| self.domain[axis]);
        for &axis in &self.axes {
            // Every element of a row needs the whole row, unless it is summed in parts.
            map.grains[axis] = None;
            let reduced = if summed == Some(axis) { Reach::same(Along::Sum) } else { Reach::Whole };
            for reach in map.operands.iter_mut().flatten() {
                if *reach == Reach::same(Along::Axis(axis)) {
                    *reach = reduced;
                }
            }
        }
        map
    }

    /// The reduced axis along which the kernel can be computed in parts, if there is one.
    fn summed_axis(&self, result: &Type) -> Option<usize> {
        // A result of the domain's shape reads the row again after its reduction.
        if *result.shape == *self.domain {
            return None;
        }
        let step = &self.steps[self.summing_step()?];
        if !step.reduction()?.accumulates(step.ty.dtype) {
            return None;
        }
        self.axes.iter().copied().find(|&axis| self.domain[axis] > 1)
    }
}

/// The first steps of a kernel, which are its operands.
fn operand_steps(operands: &[Type]) -> Vec<KernelStep> {
    let step = |(position, ty)| KernelStep::leaf(Work::Operand(position), ty);
    operands.iter().enumerate().map(step).collect()
}
