//! From the steps of a kernel to instructions and registers.

use tuck_ir::DType;
use tuck_ops::primitive::{Binary, Reduction};
use tuck_ops::{Kernel, Primitive, Work};
use tuck_step::{Placed, Product, is_per_row, row_length, steps_to_compute};

use super::bytes::ByteFormula;
use super::conversions::{Conversion, KernelWithConversions};
use super::simple::SimpleFormula;
use super::{
    Formula, Instruction, Opcode, ReductionPass, Register, RowReduction, RowWidth, compute_type,
};
use crate::grid::{Grid, ToGrid};
use crate::place::Place;
use crate::pointer::Pointer;
use crate::simd::MAX_LANES;
use crate::workspace::ScratchArea;

/// The elements of a register, such that a few fit the first cache.
const CAPACITY: usize = 2048;
/// The longest row that is reduced without computing anything twice.
const MAX_WHOLE_ROW: usize = 8192;
/// What a head may take beyond its own register: for its bias, their sum, and a cast.
const HEAD_REGISTERS: usize = 3;

impl Formula {
    /// A kernel without a head. The columns of `to_grid` must be the reduced axes, if it has any.
    pub(crate) fn map(
        kernel: &Kernel,
        operands: &[Place],
        result: &Place,
        to_grid: ToGrid<'_>,
    ) -> Self {
        let length = row_length(kernel);
        let capacity = if length <= MAX_WHOLE_ROW {
            length.next_multiple_of(MAX_LANES).max(CAPACITY)
        } else {
            CAPACITY
        };
        let converted = KernelWithConversions::new(kernel, operands);
        FormulaCompiler::new(&converted, operands, to_grid).finish(result, capacity)
    }

    /// What follows the sums of a product, which have the type `sums`: its bias, and then the rest
    /// of its kernel.
    pub(crate) fn epilogue(product: &Product<'_, Place>, sums: DType, to_grid: ToGrid<'_>) -> Self {
        let converted = KernelWithConversions::new(product.kernel, product.operands);
        let mut compiler = FormulaCompiler::new(&converted, product.operands, to_grid);
        let mut value = compiler.emit(Opcode::Head, &[], sums, RowWidth::Full);
        if let Some(bias) = &product.bias {
            let load = Opcode::Load(Box::new(to_grid(bias)));
            let bias = compiler.emit(load, &[], sums, RowWidth::Full);
            let add = Opcode::Binary(Binary::Add);
            value = compiler.emit(add, &[value, bias], sums, RowWidth::Full);
        }

        // Integers are summed in 64 bits, and must wrap to their own type before any other op.
        let dtype = product.kernel.steps[product.head].ty.dtype;
        if compute_type(dtype) != sums {
            value = compiler.emit(Opcode::Cast(dtype), &[value], dtype, RowWidth::Full);
        }

        compiler.registers[product.head] = Some(value);
        compiler.finish(product.result, CAPACITY)
    }

    /// The formula that just stores its head.
    pub(crate) fn storing(result: Grid) -> Self {
        let head = Instruction {
            opcode: Opcode::Head,
            sources: [0; 3],
            target: 0,
            dtype: result.dtype(),
            width: RowWidth::Full,
        };
        let final_pass = [head];
        Self {
            passes: [].into(),
            answer: 0,
            result,
            result_width: RowWidth::Full,
            capacity: CAPACITY,
            simple: SimpleFormula::recognize(&final_pass),
            bytes: None,
            final_pass: final_pass.into(),
        }
    }
}

/// The capacity at which the workspace still holds so many registers of the widest type.
fn max_capacity(registers: usize) -> usize {
    let elements = ScratchArea::Registers.bytes() / size_of::<u64>() / registers;
    elements / MAX_LANES * MAX_LANES
}

struct FormulaCompiler<'a> {
    kernel: &'a Kernel,
    /// The conversion that each step stands for, if it does for one.
    conversions: &'a [Option<Conversion>],
    operands: &'a [Place],
    to_grid: ToGrid<'a>,
    /// The register of each step that is computed and still live.
    registers: Vec<Option<Register>>,
    /// The registers whose values are dead.
    free: Vec<Register>,
    /// The first register that has never been used.
    unused: Register,
    /// Those since the last reduction.
    instructions: Vec<Instruction>,
}

impl<'a> FormulaCompiler<'a> {
    fn new(
        converted: &'a KernelWithConversions,
        operands: &'a [Place],
        to_grid: ToGrid<'a>,
    ) -> Self {
        let KernelWithConversions { kernel, conversions } = converted;
        Self {
            kernel,
            conversions,
            operands,
            to_grid,
            registers: vec![None; kernel.steps.len()],
            free: Vec::new(),
            unused: 0,
            instructions: Vec::new(),
        }
    }

    fn finish(mut self, result: &Place, wanted_capacity: usize) -> Formula {
        let kernel = self.kernel;
        let mut capacity = wanted_capacity.min(max_capacity(kernel.steps.len() + HEAD_REGISTERS));

        let mut passes = Vec::new();
        for (position, step) in kernel.steps.iter().enumerate() {
            if let Work::Apply(Primitive::Reduce(reduce)) = &step.work {
                passes.push(self.reduction_pass(position, reduce.by));
                // The registers now hold only the end of a long row.
                if row_length(kernel) > capacity {
                    self.release_all_but_reductions();
                }
            }
        }

        let last = kernel.steps.len() - 1;
        let answer = self.compute(last);
        if passes.is_empty() && self.is_one_conversion() {
            capacity = max_capacity(self.unused.into());
        }
        let bytes = ByteFormula::recognize(&self.instructions).filter(|_| passes.is_empty());
        Formula {
            bytes: bytes.map(Box::new),
            simple: SimpleFormula::recognize(&self.instructions).filter(|_| passes.is_empty()),
            passes: passes.into(),
            answer,
            result: self.grid(result),
            result_width: self.width(last),
            final_pass: self.instructions.into(),
            capacity,
        }
    }

    /// Whether the instructions are just a conversion of operands. With no intermediate to keep in
    /// the cache, they run fastest on parts as large as can be.
    fn is_one_conversion(&self) -> bool {
        let Some((last, earlier)) = self.instructions.split_last() else { return false };
        let is_operand = |it: &Instruction| {
            matches!(it.opcode, Opcode::Head | Opcode::Load(_) | Opcode::Literal(_))
        };
        matches!(last.opcode, Opcode::Convert(_)) && earlier.iter().all(is_operand)
    }

    fn reduction_pass(&mut self, step: usize, by: Reduction) -> ReductionPass {
        let dtype = self.kernel.steps[step].ty.dtype;
        let source = self.compute(self.kernel.steps[step].operands[0]);

        // Its value must outlast the later runs of earlier instructions, so it shares no register.
        let target = self.fresh_register();
        self.registers[step] = Some(target);

        let reduction = RowReduction {
            op: by.op(),
            identity: by.op().identity(dtype),
            is_mean: by == Reduction::Mean,
            source,
            target,
            dtype: compute_type(dtype),
        };
        ReductionPass { instructions: std::mem::take(&mut self.instructions).into(), reduction }
    }

    /// Emits what `goal` needs and is not yet computed, and gives its register.
    fn compute(&mut self, goal: usize) -> Register {
        let kernel = self.kernel;
        for step in steps_to_compute(kernel, goal, |step| self.registers[step].is_some()) {
            let reads = &kernel.steps[step].operands;
            if reads.is_empty() {
                continue;
            }
            let sources: Vec<Register> = reads.iter().map(|&read| self.register_of(read)).collect();
            self.registers[step] = Some(self.emit_step(step, &sources));

            // A kernel that reduces may come back to any value in a later pass.
            if !kernel.reduces() {
                self.release_last_reads(step);
            }
        }
        self.register_of(goal)
    }

    /// The register of a step. Operands and literals are emitted here, just before their first use,
    /// which keeps their live ranges short.
    fn register_of(&mut self, step: usize) -> Register {
        if let Some(register) = self.registers[step] {
            return register;
        }
        let register = self.emit_step(step, &[]);
        self.registers[step] = Some(register);
        register
    }

    /// Frees the registers of the values that `step` is the last to read.
    fn release_last_reads(&mut self, step: usize) {
        let steps = &self.kernel.steps;
        for read in &steps[step].operands {
            if !steps[step + 1..].iter().any(|later| later.operands.contains(read)) {
                self.release(*read);
            }
        }
    }

    fn release_all_but_reductions(&mut self) {
        for (position, step) in self.kernel.steps.iter().enumerate() {
            if !matches!(step.work, Work::Apply(Primitive::Reduce(_))) {
                self.release(position);
            }
        }
    }

    fn release(&mut self, step: usize) {
        if let Some(register) = self.registers[step].take() {
            self.free.push(register);
        }
    }

    fn emit_step(&mut self, step: usize, sources: &[Register]) -> Register {
        let dtype = self.kernel.steps[step].ty.dtype;
        if let Some(conversion) = &self.conversions[step] {
            let opcode = Opcode::Convert(Box::new(conversion.clone()));
            return self.emit(opcode, sources, dtype, self.width(step));
        }
        let opcode = match &self.kernel.steps[step].work {
            Work::Operand(operand) => Opcode::Load(Box::new(self.grid(&self.operands[*operand]))),
            Work::Literal(value) => Opcode::Literal(Pointer::word(*value, compute_type(dtype))),
            Work::Apply(Primitive::Unary(op)) => Opcode::Unary(*op),
            Work::Apply(Primitive::Binary(op)) => Opcode::Binary(*op),
            Work::Apply(Primitive::Where(_)) => Opcode::Where,
            Work::Apply(Primitive::Lookup(op)) => Opcode::Lookup(Box::new(op.clone())),
            // Heads and reductions have their registers before anything reads them, which leaves
            // casts.
            Work::Apply(_) => Opcode::Cast(dtype),
        };
        self.emit(opcode, sources, dtype, self.width(step))
    }

    fn emit(
        &mut self,
        opcode: Opcode,
        reads: &[Register],
        dtype: DType,
        width: RowWidth,
    ) -> Register {
        let mut sources = [0; 3];
        sources[..reads.len()].copy_from_slice(reads);
        let target = self.free.pop().unwrap_or_else(|| self.fresh_register());
        let dtype = compute_type(dtype);
        self.instructions.push(Instruction { opcode, sources, target, dtype, width });
        target
    }

    fn fresh_register(&mut self) -> Register {
        let register = self.unused;
        self.unused += 1;
        register
    }

    fn width(&self, step: usize) -> RowWidth {
        // Without a reduction, the rows of the grids are not the kernel's rows.
        if self.kernel.reduces() && is_per_row(self.kernel, step) {
            RowWidth::Single
        } else {
            RowWidth::Full
        }
    }

    /// The grid of a place that broadcasts to the domain.
    fn grid(&self, place: &Place) -> Grid {
        let mut domain = self.kernel.domain.to_vec();
        if place.view().elements() > 0 {
            // A reduction over an empty axis still has rows to write, and an empty view would
            // forget their strides.
            for extent in &mut domain {
                *extent = usize::max(*extent, 1);
            }
        }
        (self.to_grid)(&place.with_view(place.view().expanded(&domain)))
    }
}
