//! The steps of a kernel that vary along a loop in [lanes](crate::lanes).
//!
//! A kernel with reductions has two ways to fill its lanes. If its rows lie along memory, each pass
//! takes a vector of one row, and a reduction ends by combining the lanes. If they lie across it,
//! each lane has a row of its own, and a reduction is a vector like any other step.

use tuck_ir::DType;
use tuck_ops::primitive::{Binary, Reduction, Unary};
use tuck_ops::{KernelStep, Primitive, Work};

use super::KernelPrinter;
use crate::array::{Array, LoopPoint, MergedAxis};
use crate::code::CCode;
use crate::lanes::{self, fills_lanes, fits_lanes, is_float_in_lanes, splat};
use crate::scalar::identity;
use crate::steps::total::Total;

/// Combining the lanes of a shorter row would take longer than reducing it in scalars.
const LEAST_ROW_IN_LANES: usize = 8;

impl KernelPrinter<'_> {
    /// Whether every step that varies along an axis can be a vector.
    pub(in crate::steps) fn suits_lanes(&self, axis: usize) -> bool {
        let kernel = self.kernel;
        let suits = |step: usize| {
            let ty = &kernel.steps[step].ty;
            if matches!(kernel.steps[step].work, Work::Apply(Primitive::Reduce(_))) {
                return is_float_in_lanes(ty.dtype);
            }
            // Shapes broadcast from their last axes.
            let own_axis = (axis + ty.rank()).checked_sub(kernel.domain.len());
            let varies = own_axis.is_some_and(|own_axis| ty.shape[own_axis] > 1);
            !varies || self.can_be_vector(step)
        };
        (0..kernel.steps.len()).filter(|&step| !kernel.head_reads(step)).all(suits)
    }

    fn can_be_vector(&self, step: usize) -> bool {
        let steps = &self.kernel.steps;
        let dtype = self.dtype(step);
        if dtype == DType::I32 && self.kernel.head() == Some(step) {
            // Lanes hold integer sums as their nearest floats, so only a cast to f32 may read them.
            let is_cast_to_f32 = |reader: &KernelStep| {
                matches!(reader.work, Work::Apply(Primitive::Cast(_)))
                    && reader.ty.dtype == DType::F32
            };
            let mut readers = steps.iter().filter(|reader| reader.operands.contains(&step));
            return step + 1 < steps.len() && readers.all(is_cast_to_f32);
        }
        if !dtype.is_byte() {
            return fits_lanes(dtype);
        }

        // Arithmetic on bytes wraps, and so does a cast from one sign to the other. Lanes don't.
        match &steps[step].work {
            Work::Apply(Primitive::Cast(_)) => !self.dtype(steps[step].operands[0]).is_integer(),
            Work::Apply(Primitive::Binary(op)) => matches!(op, Binary::Min | Binary::Max),
            Work::Apply(Primitive::Unary(op)) => *op == Unary::Relu,
            Work::Apply(primitive) => matches!(primitive, Primitive::Where(_)),
            Work::Operand(_) | Work::Literal(_) => true,
        }
    }

    /// Makes each pass along a row a loop in lanes, if that would gain.
    pub(in crate::steps) fn put_rows_in_lanes(&mut self) {
        self.has_rows_in_lanes = self.row_axes().last().is_some_and(|last| {
            let is_dense = |array: &&Array| array.stride(self.domain.len(), last.innermost) == 1;
            last.extent.at_bound >= LEAST_ROW_IN_LANES
                && self.domain_arrays().iter().any(is_dense)
                && self.suits_lanes(last.innermost)
        });
    }

    /// Whether the last of the loops over the rows is to be in lanes.
    pub(super) fn takes_rows_side_by_side(&self, kept_axes: &[MergedAxis]) -> bool {
        let suits = |last: &MergedAxis| {
            fills_lanes(&last.extent)
                && self.result.stride(self.domain.len(), last.innermost) == 1
                && self.suits_lanes(last.innermost)
        };
        !self.has_rows_in_lanes && kept_axes.last().is_some_and(suits)
    }

    /// Whether a step differs among the lanes of a point.
    pub(super) fn varies(&self, step: usize, point: &LoopPoint) -> bool {
        match &self.kernel.steps[step].work {
            Work::Operand(operand) => self.operands[*operand].lane_stride(point) != 0,
            Work::Literal(_) => false,
            Work::Apply(_) => self.is_vector[step],
        }
    }

    /// The value of a step as one term, which is a vector if the point is in lanes.
    pub(super) fn term_for(&self, step: usize, point: &LoopPoint) -> String {
        match &self.kernel.steps[step].work {
            _ if point.lanes.is_none() => self.term(step, point),
            Work::Operand(operand) => self.operands[*operand].load_lanes(point),
            _ if self.varies(step, point) => self.term(step, point),
            _ => splat(&self.term(step, point)),
        }
    }

    pub(super) fn compute_in_lanes(
        &mut self,
        code: &mut CCode,
        point: &LoopPoint,
        step: usize,
        primitive: &Primitive,
    ) {
        let reads = &self.kernel.steps[step].operands;
        let terms: Vec<String> = reads.iter().map(|&read| self.term_for(read, point)).collect();
        let value = match primitive {
            Primitive::Unary(op) => lanes::unary(*op, &terms[0]),
            Primitive::Binary(op) => lanes::binary(*op, &terms[0], &terms[1]),
            Primitive::Where(_) => format!("pick_lanes({})", terms.join(", ")),
            // A lookup gives integers, and so is never a vector. That leaves casts.
            _ => lanes::cast(self.dtype(reads[0]), self.dtype(step), &terms[0]),
        };
        self.define_vector(code, step, &value);
    }

    pub(super) fn define_vector(&mut self, code: &mut CCode, step: usize, value: &str) {
        code.line(format_args!("const f32v t{step} = {value};"));
        self.is_defined[step] = true;
        self.is_vector[step] = true;
    }

    pub(super) fn reduce_in_lanes(
        &mut self,
        code: &mut CCode,
        row: &LoopPoint,
        step: usize,
        by: Reduction,
    ) {
        let op = by.op();
        let length = self.row_length();
        let name = format!("total{step}");
        let total = Total::in_lanes(code, &name, op, length.at_bound);
        let source = self.kernel.steps[step].operands[0];
        let divisor = if by == Reduction::Mean { format!(" / (f32){length}") } else { "".into() };

        if self.has_rows_in_lanes {
            let identity = identity(op, DType::F32);
            self.pass_along_row(code, row, source, |point, vector| {
                total.take(&format!("first_lanes({vector}, {}, {identity})", point.lane_count()))
            });
            self.define(code, step, &format!("across_lanes({}_f32, {name}){divisor}", op.name()));
        } else {
            self.pass_along_row(code, row, source, |_, vector| total.take(vector));
            self.define_vector(code, step, &format!("{name}{divisor}"));
        }
    }
}
