//! Recognising the formulas that run in one pass, as a [`Finish`].
//!
//! A conv's `relu(sums + bias + residual)` is one, and so is a batch norm's
//! `relu(x * scale + shift)`. They are read from the last instruction backwards.

use std::f32::consts::FRAC_1_SQRT_2;

use tuck_ir::DType;
use tuck_ops::primitive::{Binary, Unary};

use super::{Formula, Instruction, Opcode};
use crate::grid::{Grid, GridBlock};
use crate::patch::Patch;
use crate::pointer::Pointer;
use crate::simd::{
    Activation, Finish, FinishOp, FinishStep, MAX_FINISH_STEPS, PlaneFinish, Routines,
};

/// A formula of f32 that combines one value with a few operands, and then applies an activation.
/// It names instructions by their positions.
pub(super) struct SimpleFormula {
    /// The head or a load.
    start: usize,
    steps: Vec<SimpleStep>,
    activation: Activation,
}

struct SimpleStep {
    op: FinishOp,
    /// A load or a literal.
    operand: usize,
}

impl SimpleFormula {
    /// What some instructions compute, if that has this form.
    pub(super) fn recognize(instructions: &[Instruction]) -> Option<Self> {
        if instructions.iter().any(|instruction| instruction.dtype != DType::F32) {
            return None;
        }
        let tree = Expression { instructions };
        let last = instructions.len().checked_sub(1)?;
        let (activation, mut value) = tree.activation(last)?;

        let mut steps = Vec::new();
        while !matches!(instructions[value].opcode, Opcode::Head | Opcode::Load(_)) {
            let op = match instructions[value].opcode {
                Opcode::Binary(Binary::Add) => FinishOp::Add,
                Opcode::Binary(Binary::Mul) => FinishOp::Mul,
                _ => return None,
            };
            let mut sources = [tree.source(value, 0)?, tree.source(value, 1)?];
            if !tree.is_operand(sources[1]) {
                sources.reverse();
            }
            let [rest, operand] = sources;
            if !tree.is_operand(operand) || steps.len() == MAX_FINISH_STEPS {
                return None;
            }
            steps.insert(0, SimpleStep { op, operand });
            value = rest;
        }
        Some(Self { start: value, steps, activation })
    }
}

/// Instructions, seen as the tree of what each reads.
pub(super) struct Expression<'a> {
    pub(super) instructions: &'a [Instruction],
}

impl Expression<'_> {
    /// The instruction that wrote the `nth` register that another reads.
    pub(super) fn source(&self, reader: usize, nth: usize) -> Option<usize> {
        let register = self.instructions[reader].sources[nth];
        self.instructions[..reader].iter().rposition(|earlier| earlier.target == register)
    }

    fn is_operand(&self, value: usize) -> bool {
        matches!(self.instructions[value].opcode, Opcode::Load(_) | Opcode::Literal(_))
    }

    /// The activation that ends in `last`, and the value that it is applied to.
    fn activation(&self, last: usize) -> Option<(Activation, usize)> {
        if let Some(value) = self.swish(last) {
            return Some((Activation::Swish, value));
        }

        if let Some(value) = self.gelu(last) {
            return Some((Activation::Gelu, value));
        }

        let mut value = last;
        let mut high = f32::INFINITY;
        if let Some((x, bound)) = self.with_number(value, Binary::Min) {
            high = bound;
            value = x;
        }
        let mut low = f32::NEG_INFINITY;
        let relu = self.unary(value, Unary::Relu).map(|x| (x, 0.0));
        if let Some((x, bound)) = relu.or_else(|| self.with_number(value, Binary::Max)) {
            low = bound;
            value = x;
        }
        let clamps = value != last;
        Some((if clamps { Activation::Clamp { low, high } } else { Activation::Identity }, value))
    }

    /// The `x` of `mul(x, sigmoid(x))`.
    fn swish(&self, value: usize) -> Option<usize> {
        let [x, gate] = self.binary(value, Binary::Mul)?;
        (self.unary(gate, Unary::Sigmoid)? == x).then_some(x)
    }

    /// The `x` of `mul(mul(x, 0.5), add(erf(mul(x, √½)), 1))`.
    fn gelu(&self, value: usize) -> Option<usize> {
        let operand_of = |value: usize, op: Binary, number: f32| {
            let (x, own_number) = self.with_number(value, op)?;
            (own_number == number).then_some(x)
        };
        let [half, gate] = self.binary(value, Binary::Mul)?;
        let x = operand_of(half, Binary::Mul, 0.5)?;
        let scaled = self.unary(operand_of(gate, Binary::Add, 1.0)?, Unary::Erf)?;
        (operand_of(scaled, Binary::Mul, FRAC_1_SQRT_2)? == x).then_some(x)
    }

    /// The `x` of `op(x)`.
    fn unary(&self, value: usize, op: Unary) -> Option<usize> {
        let applies = matches!(self.instructions[value].opcode, Opcode::Unary(own) if own == op);
        self.source(value, 0).filter(|_| applies)
    }

    /// The operands of `op(a, b)`.
    fn binary(&self, value: usize, op: Binary) -> Option<[usize; 2]> {
        let applies = matches!(self.instructions[value].opcode, Opcode::Binary(own) if own == op);
        if applies { Some([self.source(value, 0)?, self.source(value, 1)?]) } else { None }
    }

    /// The operands of `op(x, number)`.
    fn with_number(&self, value: usize, op: Binary) -> Option<(usize, f32)> {
        let [x, literal] = self.binary(value, op)?;
        let Opcode::Literal(word) = &self.instructions[literal].opcode else { return None };
        // SAFETY: the word holds an f32.
        let number: f32 = unsafe { Pointer::to_word(word, DType::F32).read() };
        (!number.is_nan()).then_some((x, number))
    }
}

impl Formula {
    /// What takes the head's elements to a block of the result, or of `target` if that is given.
    /// There is none unless the formula is simple, and every tensor can be used where it lies.
    pub(crate) fn as_finish(&self, block: &GridBlock, target: Option<&Patch>) -> Option<Finish> {
        let simple = self.simple.as_ref()?;
        let target = target.copied().or_else(|| self.result.patch(block, DType::F32))?;
        if target.dtype() != DType::F32 || !target.has_dense_rows() {
            return None;
        }

        let mut finish = Finish { activation: simple.activation, ..Finish::storing(target) };
        for (slot, step) in finish.steps.iter_mut().zip(&simple.steps) {
            let operand = match &self.final_pass[step.operand].opcode {
                Opcode::Literal(word) => Patch::uniform(Pointer::to_word(word, DType::F32)),
                Opcode::Load(grid) => in_place(grid, block)?,
                _ => return None,
            };
            *slot = Some(FinishStep { op: step.op, operand });
        }
        Some(finish)
    }

    /// The same for whole rows of some planes, each row of `width` outputs. There is none unless
    /// the only operand is a bias for each plane.
    pub(crate) fn as_plane_finish(&self, block: &GridBlock, width: usize) -> Option<PlaneFinish> {
        let start = block.cols.start;
        let first_rows = self.result.patch(&block.with_cols(start..start + width), DType::F32)?;
        let Finish { steps, activation, .. } = self.as_finish(block, Some(&first_rows))?;
        let bias = match steps {
            [None, ..] => Patch::zero(DType::F32),
            [Some(FinishStep { op: FinishOp::Add, operand }), None, ..] => operand,
            _ => return None,
        };
        let row_stride = self.result.cols.offset(width);
        (bias.col_stride == 0).then_some(PlaneFinish { bias, activation, first_rows, row_stride })
    }

    /// Runs the formula in one pass if it can, and gives whether it did.
    pub(super) unsafe fn run_simply(
        &self,
        block: &GridBlock,
        head: Option<&Patch>,
        target: Option<&Patch>,
        routines: &Routines,
    ) -> bool {
        let Some(simple) = &self.simple else { return false };
        let values = match &self.final_pass[simple.start].opcode {
            Opcode::Load(grid) => in_place(grid, block),
            _ => head.copied(),
        };
        let values = values.filter(|it| it.dtype() == DType::F32 && it.has_dense_rows());
        let (Some(values), Some(finish)) = (values, self.as_finish(block, target)) else {
            return false;
        };
        (routines.finish_rows)(&values, &finish);
        true
    }
}

/// A block where it lies, if it has rows of f32 that are contiguous or broadcast.
fn in_place(grid: &Grid, block: &GridBlock) -> Option<Patch> {
    grid.patch(block, DType::F32).filter(|patch| matches!(patch.col_stride, 0 | 1))
}
