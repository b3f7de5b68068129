//! From the steps of a kernel to instructions and registers.

use tuck_ir::{DType, View};
use tuck_ops::primitive::{Binary, Reduction};
use tuck_ops::{Kernel, Primitive, Work};

use super::{Fold, Formula, Instruction, Operation, Pass, Register, lane};
use crate::Place;
use crate::grid::Grid;
use crate::place::Pointer;
use crate::workspace::{Area, VECTOR};

/// The elements of a register, such that a few fit the first cache.
const CAPACITY: usize = 2048;
/// The longest row that is reduced without computing anything twice.
const MAX_WHOLE_ROW: usize = 8192;

/// A kernel that has a head, with its places.
pub(crate) struct Epilogue<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) operands: &'a [Place],
    pub(crate) result: &'a Place,
    /// What the head adds to each channel.
    pub(crate) bias: Option<&'a Place>,
}

impl Epilogue<'_> {
    /// The formula that finishes sums of type `sums`. `arrange` makes a grid of a place that has
    /// the result's shape.
    pub(crate) fn formula(&self, sums: DType, arrange: &dyn Fn(&Place) -> Grid) -> Formula {
        let Self { kernel, operands, result, bias } = *self;
        let mut compiler = Compiler::new(kernel, operands, arrange);
        let mut value = compiler.emit(Operation::Head, &[], sums, false);
        if let Some(bias) = bias {
            let axis =
                |axis| if axis == 1 { bias.view.axes()[0] } else { (kernel.domain[axis], 0) };
            let spread =
                bias.with(View::new(bias.view.offset(), (0..kernel.domain.len()).map(axis)));
            let bias = compiler.emit(Operation::Load(arrange(&spread).into()), &[], sums, false);
            value = compiler.emit(Operation::Binary(Binary::Add), &[value, bias], sums, false);
        }
        if let Some(head) = kernel.head() {
            let dtype = kernel.steps[head].ty.dtype;
            if lane(dtype) != sums {
                value = compiler.emit(Operation::Cast(dtype), &[value], dtype, false);
            }
            compiler.registers[head] = Some(value);
        }
        compiler.finish(result, CAPACITY)
    }
}

impl Formula {
    /// A kernel without a head. `arrange` makes a grid of a place of the domain's shape, with the
    /// reduced axes as its columns.
    pub(crate) fn new(
        kernel: &Kernel,
        operands: &[Place],
        result: &Place,
        arrange: &dyn Fn(&Place) -> Grid,
    ) -> Self {
        let row: usize = kernel.axes.iter().map(|&axis| kernel.domain[axis]).product();
        let wanted = if row <= MAX_WHOLE_ROW {
            row.next_multiple_of(VECTOR).max(CAPACITY)
        } else {
            CAPACITY
        };
        Compiler::new(kernel, operands, arrange).finish(result, wanted)
    }

    /// The formula that just stores its head.
    pub(crate) fn storing(result: Grid) -> Self {
        let head = Instruction {
            operation: Operation::Head,
            sources: [0; 3],
            target: 0,
            lane: result.dtype(),
            is_per_row: false,
        };
        Self {
            passes: [].into(),
            finish: [head].into(),
            answer: 0,
            result,
            is_reduced: false,
            capacity: CAPACITY,
        }
    }
}

struct Compiler<'a> {
    kernel: &'a Kernel,
    operands: &'a [Place],
    arrange: &'a dyn Fn(&Place) -> Grid,
    /// The register of each step that is computed and still needed.
    registers: Vec<Option<Register>>,
    /// The registers whose values are no longer needed.
    free: Vec<Register>,
    used: Register,
    instructions: Vec<Instruction>,
}

impl<'a> Compiler<'a> {
    fn new(kernel: &'a Kernel, operands: &'a [Place], arrange: &'a dyn Fn(&Place) -> Grid) -> Self {
        let registers = vec![None; kernel.steps.len()];
        Self {
            kernel,
            operands,
            arrange,
            registers,
            free: Vec::new(),
            used: 0,
            instructions: Vec::new(),
        }
    }

    fn finish(mut self, result: &Place, wanted: usize) -> Formula {
        let (kernel, last) = (self.kernel, self.kernel.steps.len() - 1);
        // A step takes at most one register, a reduction's is never reused, and a head takes three
        // more.
        let capacity =
            wanted.min(Area::BYTES / size_of::<u64>() / (kernel.steps.len() + 3) / VECTOR * VECTOR);
        let holds_rows =
            kernel.axes.iter().map(|&axis| kernel.domain[axis]).product::<usize>() <= capacity;
        let mut passes = Vec::new();
        for (position, step) in kernel.steps.iter().enumerate() {
            let Work::Apply(Primitive::Reduce(reduce)) = &step.work else { continue };
            let op = reduce.by.op();
            let (source, dtype) = (self.compute(step.operands[0]), step.ty.dtype);
            let (identity, is_mean) = (op.identity(dtype), reduce.by == Reduction::Mean);
            let fold =
                Fold { op, identity, is_mean, source, target: self.fresh(), lane: lane(dtype) };
            self.registers[position] = Some(fold.target);
            passes.push(Pass { instructions: std::mem::take(&mut self.instructions).into(), fold });
            // The registers hold only the end of a long row, so the next pass computes their values
            // again.
            for step in (0..=last).filter(|_| !holds_rows) {
                if !matches!(kernel.steps[step].work, Work::Apply(Primitive::Reduce(_))) {
                    self.free.extend(self.registers[step].take());
                }
            }
        }
        Formula {
            answer: self.compute(last),
            result: self.grid(result),
            is_reduced: self.is_per_row(last),
            passes: passes.into(),
            finish: self.instructions.into(),
            capacity,
        }
    }

    /// Emits what `goal` needs and is not yet computed, and gives its register.
    fn compute(&mut self, goal: usize) -> Register {
        let steps = &self.kernel.steps;
        let mut is_due = vec![false; steps.len()];
        is_due[goal] = true;
        for step in (0..=goal).rev() {
            is_due[step] &= self.registers[step].is_none();
            if is_due[step] {
                steps[step].operands.iter().for_each(|&read| is_due[read] = true);
            }
        }
        for step in (0..=goal).filter(|&step| is_due[step] && !steps[step].operands.is_empty()) {
            let reads = &steps[step].operands;
            let sources: Vec<Register> = reads.iter().map(|&read| self.source(read)).collect();
            self.registers[step] = Some(self.emit_step(step, &sources));
            // A kernel that reduces may come back to any value in a later pass.
            for &read in reads.iter().filter(|_| !self.kernel.reduces()) {
                if !steps[step + 1..].iter().any(|later| later.operands.contains(&read)) {
                    self.free.extend(self.registers[read].take());
                }
            }
        }
        self.source(goal)
    }

    /// The register of a step. Operands and literals are emitted here, just before their first use.
    fn source(&mut self, step: usize) -> Register {
        let register = self.registers[step].unwrap_or_else(|| self.emit_step(step, &[]));
        *self.registers[step].insert(register)
    }

    fn emit_step(&mut self, step: usize, sources: &[Register]) -> Register {
        let dtype = self.kernel.steps[step].ty.dtype;
        let operation = match &self.kernel.steps[step].work {
            Work::Operand(operand) => Operation::Load(self.grid(&self.operands[*operand]).into()),
            Work::Literal(value) => Operation::Literal(Pointer::word(*value, lane(dtype))),
            Work::Apply(Primitive::Unary(op)) => Operation::Unary(*op),
            Work::Apply(Primitive::Binary(op)) => Operation::Binary(*op),
            Work::Apply(Primitive::Where(_)) => Operation::Where,
            // Heads and reductions have their registers before anything reads them, which leaves
            // casts.
            Work::Apply(_) => Operation::Cast(dtype),
        };
        self.emit(operation, sources, dtype, self.is_per_row(step))
    }

    fn emit(
        &mut self,
        operation: Operation,
        reads: &[Register],
        dtype: DType,
        is_per_row: bool,
    ) -> Register {
        let target = self.free.pop().unwrap_or_else(|| self.fresh());
        let sources = std::array::from_fn(|position| reads.get(position).copied().unwrap_or(0));
        self.instructions.push(Instruction {
            operation,
            sources,
            target,
            lane: lane(dtype),
            is_per_row,
        });
        target
    }

    fn fresh(&mut self) -> Register {
        self.used += 1;
        self.used - 1
    }

    fn is_per_row(&self, step: usize) -> bool {
        let (shape, rank) = (&self.kernel.steps[step].ty.shape, self.kernel.domain.len());
        let is_single = |&axis: &usize| {
            (axis + shape.len()).checked_sub(rank).is_none_or(|own| shape[own] == 1)
        };
        self.kernel.reduces() && self.kernel.axes.iter().all(is_single)
    }

    fn grid(&self, place: &Place) -> Grid {
        // A reduction over an empty axis still has rows to write, and an empty view would forget
        // their strides.
        let least = usize::from(place.view.elements() > 0);
        let domain: Vec<_> = self.kernel.domain.iter().map(|&extent| extent.max(least)).collect();
        (self.arrange)(&place.with(place.view.expanded(&domain)))
    }
}
