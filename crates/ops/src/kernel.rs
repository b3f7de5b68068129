//! The one fused kernel form: elementwise ops, with reductions over one set of axes or after one
//! matmul or conv.

use tuck_ir::{Body, Graph, Op, Scalar, Type, broadcast};

use crate::primitive::Role;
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
    pub(crate) fn role(&self) -> Option<Role> {
        match &self.work {
            Work::Apply(primitive) => Some(primitive.semantics().role()),
            _ => None,
        }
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

fn operand_steps(operands: &[Type]) -> Vec<KernelStep> {
    let step = |(position, ty): (usize, &Type)| KernelStep {
        work: Work::Operand(position),
        operands: Vec::new(),
        ty: ty.clone(),
    };
    operands.iter().enumerate().map(step).collect()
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
        let mut steps = operand_steps(operands);
        let mut step_of: Vec<usize> = (0..operands.len()).collect();
        for (value, node) in body.iter().skip(operands.len()) {
            if let Some(scalar) = node.op.constant().and_then(|tensor| tensor.only()) {
                steps.push(KernelStep {
                    work: Work::Literal(scalar),
                    operands: Vec::new(),
                    ty: node.ty.clone(),
                });
            } else {
                let meaning = oracle.meaning(body, value)?;
                let Some(inner) = meaning
                    .kernel
                    .as_ref()
                    .filter(|_| !meaning.is_pinned && steps.len() <= Self::MAX_STEPS)
                else {
                    return Ok(None);
                };
                let mut moved: Vec<usize> =
                    node.operands.iter().map(|operand| step_of[*operand]).collect();
                for step in &inner.steps[node.operands.len()..] {
                    steps.push(KernelStep {
                        operands: step.operands.iter().map(|&read| moved[read]).collect(),
                        ..step.clone()
                    });
                    moved.push(steps.len() - 1);
                }
            }
            step_of.push(steps.len() - 1);
        }
        Ok(Self::new(steps).filter(|kernel| kernel.steps.len() <= Self::MAX_STEPS))
    }

    fn new(steps: Vec<KernelStep>) -> Option<Self> {
        let result = steps.last().filter(|last| last.role().is_some())?;
        let with_role = |role: Role| steps.iter().filter(move |step| step.role() == Some(role));
        let head = with_role(Role::Head).next();
        let is_heads = |index: usize| head.is_some_and(|head| head.operands.contains(&index));
        let mut in_domain = (0..steps.len()).filter(|&index| !is_heads(index));
        let domain = in_domain
            .try_fold(Vec::new(), |domain, index| broadcast(&domain, &steps[index].ty.shape))?;
        let mut reductions = steps.iter().filter_map(|step| match &step.work {
            Work::Apply(Primitive::Reduce(reduce)) => {
                Some((&reduce.axes, &steps[step.operands[0]].ty.shape))
            }
            _ => None,
        });
        let axes = reductions.clone().next().map_or(Vec::new(), |first| first.0.clone());
        let is_sound_head = |head: &KernelStep| {
            let others = steps.iter().filter(|step| !std::ptr::eq(*step, head));
            let reads = &head.operands;
            *head.ty.shape == *domain
                && (0..reads.len()).all(|i| {
                    matches!(steps[reads[i]].work, Work::Operand(_))
                        && !reads[..i].contains(&reads[i])
                })
                && others.clone().all(|step| matches!(step.role(), None | Some(Role::Elementwise)))
                && !others.flat_map(|step| &step.operands).any(|&read| is_heads(read))
        };
        let reduced: Vec<_> = (0..domain.len())
            .map(|axis| if axes.contains(&axis) { 1 } else { domain[axis] })
            .collect();
        let is_kernel = with_role(Role::Alone).next().is_none()
            && head.is_none_or(is_sound_head)
            && reductions.all(|(own_axes, shape)| *own_axes == axes && **shape == *domain)
            && (*result.ty.shape == *domain || *result.ty.shape == *reduced);
        is_kernel.then_some(Self { steps, domain, axes })
    }

    /// The position of the matmul or conv, if there is one.
    pub fn head(&self) -> Option<usize> {
        self.steps.iter().position(|step| step.role() == Some(Role::Head))
    }

    /// Whether the kernel holds a reduction.
    pub fn reduces(&self) -> bool {
        self.steps.iter().any(|step| step.role() == Some(Role::Reduction))
    }

    /// Whether this operand of the op goes to the head.
    pub fn head_reads(&self, operand: usize) -> bool {
        self.head().is_some_and(|head| self.steps[head].operands.contains(&operand))
    }

    /// The types that a step reads.
    pub fn operand_types(&self, step: usize) -> Vec<Type> {
        self.steps[step].operands.iter().map(|&read| self.steps[read].ty.clone()).collect()
    }

    /// The position of the one step whose partial results can accumulate.
    pub fn summing_step(&self) -> Option<usize> {
        let mut summing = (0..self.steps.len())
            .filter(|&step| matches!(self.steps[step].role(), Some(Role::Head | Role::Reduction)));
        summing.next().filter(|_| summing.next().is_none())
    }

    pub(crate) fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let rank = self.domain.len();
        let mut map = IndexMap::new(
            operands.iter().map(|ty| Reach::broadcast(&ty.shape, rank.max(ty.rank()))).collect(),
            result,
        );
        if let Some(head) = self.head()
            && let Work::Apply(primitive) = &self.steps[head].work
        {
            let own =
                primitive.semantics().index_map(&self.operand_types(head), &self.steps[head].ty);
            self.steps[head]
                .operands
                .iter()
                .zip(own.operands)
                .for_each(|(&operand, reaches)| map.operands[operand] = reaches);
            return IndexMap { grains: own.grains, sum: own.sum, ..map };
        }
        let accumulates = |step: usize| matches!(&self.steps[step].work, Work::Apply(Primitive::Reduce(reduce)) if reduce.accumulates(self.steps[step].ty.dtype));
        let is_summed =
            *result.shape != *self.domain && self.summing_step().is_some_and(accumulates);
        let summed = self.axes.iter().copied().find(|&axis| is_summed && self.domain[axis] > 1);
        map.sum = summed.map(|axis| self.domain[axis]);
        for &axis in &self.axes {
            map.grains[axis] = None;
            for reach in map
                .operands
                .iter_mut()
                .flatten()
                .filter(|reach| **reach == Reach::same(Along::Axis(axis)))
            {
                *reach = if summed == Some(axis) { Reach::same(Along::Sum) } else { Reach::Whole };
            }
        }
        map
    }

    /// The op that a step applies.
    pub(crate) fn op(&self, step: usize) -> Option<Op> {
        let KernelStep { work, ty, .. } = &self.steps[step];
        match work {
            Work::Operand(_) => None,
            Work::Literal(scalar) => Some(tuck_ir::Tensor::from_fn(ty.clone(), |_| *scalar).into()),
            Work::Apply(primitive) => Some(primitive.op()),
        }
    }
}
