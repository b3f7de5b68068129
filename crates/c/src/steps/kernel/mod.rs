//! A fused kernel, as loops with a C constant `tN` for each step N that it computes.
//!
//! A **row** is the points that differ only along the reduced axes. There is no room to keep a row
//! of any intermediate, so each reduction takes its own pass along the row and computes again what
//! it needs. A last pass writes the result.
//!
//! On a target with vectors, the innermost loop may be in lanes, as [`vectors`] decides.

mod reduce;
mod vectors;

use tuck_ir::{DType, Extent, Scalar};
use tuck_ops::primitive::{Binary, Lookup};
use tuck_ops::{Kernel, Primitive, Work};
use tuck_step::{is_per_row, steps_to_compute};

use crate::array::{Array, LoopPoint, MergedAxis};
use crate::code::{CCode, SharedTable};
use crate::count::Count;
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::scalar::{binary, cast, compute_type, literal, unary};
use crate::stack::StackRoom;

/// A kernel that has no head.
pub(super) fn map(
    kernel: &Kernel,
    operands: &[FixedPlace],
    result: &FixedPlace,
    room: StackRoom,
) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let printer = KernelPrinter::new(&mut draft, kernel, operands, result);
    printer.write_map(&mut draft.code, room);
    draft
}

/// A step whose value is not computed here, but given as C.
pub(super) struct KnownStep {
    pub(super) step: usize,
    pub(super) value: String,
}

#[derive(Clone)]
pub(super) struct KernelPrinter<'a> {
    kernel: &'a Kernel,
    /// The extent of each axis of the kernel's domain.
    pub(super) domain: Vec<Count>,
    operands: Vec<Array>,
    result: Array,
    /// Whether each step has a constant that is in scope.
    is_defined: Vec<bool>,
    /// Whether that constant is a vector.
    is_vector: Vec<bool>,
    /// Whether each pass along a row is in lanes.
    has_rows_in_lanes: bool,
}

impl<'a> KernelPrinter<'a> {
    /// Gives the draft a parameter for the result and for each operand.
    pub(super) fn new(
        draft: &mut FunctionDraft,
        kernel: &'a Kernel,
        operands: &[FixedPlace],
        result: &FixedPlace,
    ) -> Self {
        let result = draft.writes(result);
        let operands = operands.iter().map(|operand| draft.reads(operand)).collect();
        let domain = draft.counts(&domain_extents(kernel));
        let is_defined = vec![false; kernel.steps.len()];
        let is_vector = is_defined.clone();
        Self { kernel, domain, operands, result, is_defined, is_vector, has_rows_in_lanes: false }
    }

    /// The arrays that broadcast to the domain. The result is first, so loops follow its order.
    pub(super) fn domain_arrays(&self) -> Vec<&Array> {
        let mut arrays = vec![&self.result];
        for (position, operand) in self.operands.iter().enumerate() {
            if !self.kernel.head_reads(position) {
                arrays.push(operand);
            }
        }
        arrays
    }

    /// Computes the result's element at a point, and gives it as one term. The head and the
    /// reductions must be `known`. At a point in lanes the term is a vector, and so must the head
    /// be.
    pub(super) fn value_at(
        mut self,
        code: &mut CCode,
        point: &LoopPoint,
        known: &[KnownStep],
    ) -> String {
        let last = self.kernel.steps.len() - 1;
        // A constant that nothing reads would draw a warning.
        let is_known = |step: usize| known.iter().any(|it| it.step == step);
        let due = steps_to_compute(self.kernel, last, is_known);
        for KnownStep { step, value } in known {
            if *step == last || due.iter().any(|&it| self.kernel.steps[it].operands.contains(step))
            {
                if point.lanes.is_some() && self.kernel.head() == Some(*step) {
                    self.define_vector(code, *step, value);
                } else {
                    self.define(code, *step, value);
                }
            }
        }
        for step in due {
            self.compute(code, point, step);
        }
        self.term_for(last, point)
    }

    /// The array that the kernel writes.
    pub(super) fn result(&self) -> &Array {
        &self.result
    }

    /// The position of each reduction, with the type of its constant.
    pub(super) fn reductions(&self) -> Vec<(usize, DType)> {
        let reduces = |&step: &usize| {
            matches!(self.kernel.steps[step].work, Work::Apply(Primitive::Reduce(_)))
        };
        let steps = (0..self.kernel.steps.len()).filter(reduces);
        steps.map(|step| (step, compute_type(self.dtype(step)))).collect()
    }

    /// Defines the constant of each reduction, for the row that starts at these indices.
    pub(super) fn reduce_row(&mut self, code: &mut CCode, indices: &[String]) {
        let mut row = LoopPoint::origin(&self.domain);
        row.indices = indices.to_vec();
        self.reduce_at(code, &row);
    }

    fn reduce_at(&mut self, code: &mut CCode, row: &LoopPoint) {
        let kernel = self.kernel;
        for (position, step) in kernel.steps.iter().enumerate() {
            if let Work::Apply(Primitive::Reduce(reduce)) = &step.work {
                self.reduce(code, row, position, reduce.by);
            }
        }
    }

    fn write_map(mut self, code: &mut CCode, room: StackRoom) {
        let kernel = self.kernel;
        let kept_axes = (0..kernel.domain.len()).filter(|axis| !kernel.axes.contains(axis));
        let mut row = LoopPoint::origin(&self.domain);
        let kept_axes = row.merge_axes_in_memory_order(kept_axes, &self.domain_arrays());
        if room == StackRoom::Vectors {
            self.put_rows_in_lanes();
        }
        if room == StackRoom::Vectors && self.takes_rows_side_by_side(&kept_axes) {
            row.open_loops_in_lanes(code, &kept_axes);
        } else {
            row.open_loops(code, &kept_axes);
        }
        self.reduce_at(code, &row);

        let last = kernel.steps.len() - 1;
        if is_per_row(kernel, last) {
            self.store_result(code, &row);
        } else {
            let result = self.result.clone();
            self.pass_along_row(code, &row, last, |point, value| store(&result, point, value));
        }
    }

    fn store_result(&mut self, code: &mut CCode, point: &LoopPoint) {
        let last = self.kernel.steps.len() - 1;
        for step in self.missing_steps(last) {
            self.compute(code, point, step);
        }
        code.line(store(&self.result, point, &self.term_for(last, point)));
    }

    /// Loops along a row, and writes the `statement` that takes the value of `goal` at each point.
    fn pass_along_row(
        &mut self,
        code: &mut CCode,
        row: &LoopPoint,
        goal: usize,
        statement: impl Fn(&LoopPoint, &str) -> String,
    ) {
        // What is the same all along the row is hoisted out of the loop.
        for step in self.missing_steps(goal) {
            if is_per_row(self.kernel, step) {
                self.compute(code, row, step);
            }
        }

        let defined_outside = self.is_defined.clone();
        code.scope(|code| {
            let mut point = row.clone();
            if self.has_rows_in_lanes {
                point.open_loops_in_lanes(code, &self.row_axes());
            } else {
                point.open_loops(code, &self.row_axes());
            }
            for step in self.missing_steps(goal) {
                self.compute(code, &point, step);
            }
            code.line(statement(&point, &self.term_for(goal, &point)));
        });
        self.is_defined = defined_outside;
    }

    /// The loops along a row.
    fn row_axes(&self) -> Vec<MergedAxis> {
        let origin = LoopPoint::origin(&self.domain);
        origin.merge_axes_in_memory_order(self.kernel.axes.iter().copied(), &self.domain_arrays())
    }

    /// The steps that `goal` needs, and that have no constant in scope.
    fn missing_steps(&self, goal: usize) -> Vec<usize> {
        steps_to_compute(self.kernel, goal, |step| self.is_defined[step])
    }

    /// Defines the constant of a step. Operands and literals get none, and stand where they are
    /// read.
    fn compute(&mut self, code: &mut CCode, point: &LoopPoint, step: usize) {
        let Work::Apply(primitive) = &self.kernel.steps[step].work else { return };
        let reads = &self.kernel.steps[step].operands;
        if reads.iter().any(|&read| self.varies(read, point)) {
            return self.compute_in_lanes(code, point, step, primitive);
        }
        let terms: Vec<String> = reads.iter().map(|&read| self.term(read, point)).collect();
        let from = self.dtype(reads[0]);
        let to = self.dtype(step);

        let value = match primitive {
            Primitive::Unary(op) => unary(*op, from, &terms[0]),
            Primitive::Binary(op) => binary(*op, from, &terms[0], &terms[1]),
            Primitive::Where(_) => format!("pick_{}({})", compute_type(to), terms.join(", ")),
            Primitive::Lookup(op) => look_up(code, op, from, &terms[0]),
            // Heads and reductions are defined before anything reads them, which leaves casts.
            _ => cast(from, to, &terms[0]),
        };
        self.define(code, step, &value);
    }

    fn define(&mut self, code: &mut CCode, step: usize, value: &str) {
        code.line(format_args!("const {} t{step} = {value};", compute_type(self.dtype(step))));
        self.is_defined[step] = true;
        self.is_vector[step] = false;
    }

    /// The value of a step at a point, as one term.
    fn term(&self, step: usize, point: &LoopPoint) -> String {
        match &self.kernel.steps[step].work {
            Work::Operand(operand) => self.operands[*operand].load(point),
            Work::Literal(value) => literal(*value, self.dtype(step)),
            Work::Apply(_) => format!("t{step}"),
        }
    }

    fn row_length(&self) -> Count {
        self.kernel.axes.iter().map(|&axis| &self.domain[axis]).product()
    }

    fn dtype(&self, step: usize) -> DType {
        self.kernel.steps[step].ty.dtype
    }
}

/// The statement that writes a value, which is a vector at a point in lanes.
fn store(result: &Array, point: &LoopPoint, value: &str) -> String {
    if point.lanes.is_some() {
        result.store_lanes(point, value)
    } else {
        result.store(point, value)
    }
}

/// The extents of a kernel's domain. A step that has a bounded axis gives it to the domain.
fn domain_extents(kernel: &Kernel) -> Vec<Extent> {
    let mut extents: Vec<Extent> = kernel.domain.iter().map(|&extent| extent.into()).collect();
    for (position, step) in kernel.steps.iter().enumerate() {
        if kernel.head_reads(position) {
            continue;
        }
        // Shapes broadcast from their last axes.
        let missing_axes = extents.len().saturating_sub(step.ty.rank());
        for (axis, extent) in step.ty.bounded_axes() {
            extents[missing_axes + axis] = extent.clone();
        }
    }
    extents
}

/// The extents of the first operand of a kernel's head: a matmul's left factor, or an image.
pub(super) fn head_operand_extents(kernel: &Kernel, head: usize) -> Vec<Extent> {
    kernel.steps[kernel.steps[head].operands[0]].ty.extents()
}

/// The entry of a table for a key of type `from`.
fn look_up(code: &mut CCode, op: &Lookup, from: DType, key: &str) -> String {
    let entries = op.table.iter().map(|&entry| literal(Scalar::Int(entry.into()), op.to));
    let name = code.shared_table(SharedTable { ty: op.to.name(), items: entries.collect() });

    // The C compiler drops a bound that is an end of the type.
    let first = literal(Scalar::Int(op.first.into()), from);
    let last = literal(Scalar::Int(op.last().into()), from);
    let held = binary(Binary::Min, from, &binary(Binary::Max, from, key, &first), &last);
    format!("{name}[{held} - {first}]")
}
