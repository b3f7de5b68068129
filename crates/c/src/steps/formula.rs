//! The fused kernel form, as loops with a constant for each of its steps.

use tuck_ir::DType;
use tuck_ops::primitive::{Binary, Reduce, Reduction};
use tuck_ops::{Kernel, Primitive, Work};

use crate::array::{Array, Point};
use crate::code::Code;
use crate::function::Draft;
use crate::memory::Place;
use crate::scalar::{binary, cast, identity, lane, literal, unary, wide};

/// Whether this many integers can add up to more than 63 bits hold.
fn sum_may_wrap(dtype: DType, count: usize) -> bool {
    let most = |(least, greatest): (i128, i128)| greatest.max(-least) * count as i128;
    dtype.integer_range().is_some_and(|range| most(range) > i64::MAX.into())
}

pub(super) struct Formula<'a> {
    pub(super) kernel: &'a Kernel,
    pub(super) operands: Vec<Array>,
    result: Array,
    /// Whether each step has a constant that is in scope.
    is_defined: Vec<bool>,
}

impl<'a> Formula<'a> {
    pub(super) fn new(
        draft: &mut Draft,
        kernel: &'a Kernel,
        operands: &[Place],
        result: &Place,
    ) -> Self {
        let result = draft.writes(result);
        let operands = operands.iter().map(|operand| draft.reads(operand)).collect();
        Self { kernel, operands, result, is_defined: vec![false; kernel.steps.len()] }
    }

    /// The arrays that broadcast to the domain, with the result first.
    pub(super) fn arrays(&self) -> Vec<&Array> {
        let operands = self
            .operands
            .iter()
            .enumerate()
            .filter(|(position, _)| !self.kernel.head_reads(*position));
        [&self.result].into_iter().chain(operands.map(|(_, array)| array)).collect()
    }

    /// A kernel without a head. Each reduction takes a pass over a row, and a last pass writes it.
    pub(super) fn sweep(mut self, code: &mut Code) {
        let (kernel, mut point) = (self.kernel, Point::origin(&self.kernel.domain));
        point.cover(
            code,
            (0..kernel.domain.len()).filter(|axis| !kernel.axes.contains(axis)),
            &self.arrays(),
        );
        for (position, step) in kernel.steps.iter().enumerate() {
            if let Work::Apply(Primitive::Reduce(reduce)) = &step.work {
                self.reduce(code, &point, position, reduce);
            }
        }
        let last = kernel.steps.len() - 1;
        if self.is_per_row(last) {
            return self.finish(code, &point);
        }
        let result = self.result.clone();
        self.pass(code, &point, last, |point, value| result.store(point, value));
    }

    /// Takes the head's value at a point, and writes the result there.
    pub(super) fn epilogue(mut self, code: &mut Code, point: &Point, head: usize, value: &str) {
        self.define(code, head, value);
        self.finish(code, point);
    }

    fn finish(&mut self, code: &mut Code, point: &Point) {
        let last = self.kernel.steps.len() - 1;
        self.compute(code, point, last, |_| true);
        code.line(self.result.store(point, &self.term(last, point)));
    }

    fn reduce(&mut self, code: &mut Code, point: &Point, step: usize, reduce: &Reduce) {
        let (op, dtype, source) =
            (reduce.by.op(), self.kernel.steps[step].ty.dtype, self.kernel.steps[step].operands[0]);
        let count: usize = self.kernel.axes.iter().map(|&axis| self.kernel.domain[axis]).product();
        if reduce.by == Reduction::Mean && sum_may_wrap(dtype, count) {
            return self.mean_of_shares(code, point, step, count);
        }
        let (total, ty) = (
            format!("total{step}"),
            if matches!(op, Binary::Max | Binary::Min) { dtype } else { wide(dtype) },
        );
        code.line(format_args!("{} {total} = {};", lane(ty), identity(op, ty)));
        self.pass(code, point, source, |_, value| {
            format!("{total} = {};", binary(op, ty, &total, value))
        });
        if reduce.by == Reduction::Mean {
            let count = literal(tuck_ir::Scalar::Int(count as i128), ty);
            code.line(format_args!("{total} = {};", binary(Binary::Div, ty, &total, &count)));
        }
        self.define(code, step, &cast(lane(ty), lane(dtype), &total));
    }

    /// A mean of integers that divides each element by the count, and carries the remainders.
    fn mean_of_shares(&mut self, code: &mut Code, point: &Point, step: usize, count: usize) {
        let dtype = self.kernel.steps[step].ty.dtype;
        let source = self.kernel.steps[step].operands[0];
        let ty = wide(dtype);
        code.line(format_args!("{ty} whole{step} = 0, rest{step} = 0;"));
        self.pass(code, point, source, |_, value| {
            format!("add_share_{ty}(&whole{step}, &rest{step}, {value}, {count});")
        });
        self.define(code, step, &cast(ty, dtype, &format!("share_{ty}(whole{step}, rest{step})")));
    }

    /// Goes along a row, and gives `statement` the value of `goal` at each point.
    fn pass(
        &mut self,
        code: &mut Code,
        row: &Point,
        goal: usize,
        statement: impl Fn(&Point, &str) -> String,
    ) {
        let is_per_row: Vec<_> = (0..=goal).map(|step| self.is_per_row(step)).collect();
        self.compute(code, row, goal, |step| is_per_row[step]);
        let (outside, mut point) = (self.is_defined.clone(), row.clone());
        code.scope(|code| {
            point.cover(code, self.kernel.axes.iter().copied(), &self.arrays());
            self.compute(code, &point, goal, |_| true);
            code.line(statement(&point, &self.term(goal, &point)));
        });
        self.is_defined = outside;
    }

    /// Defines those of the steps that `goal` needs which are `wanted`.
    fn compute(
        &mut self,
        code: &mut Code,
        point: &Point,
        goal: usize,
        wanted: impl Fn(usize) -> bool,
    ) {
        let (steps, mut is_due) = (&self.kernel.steps, vec![false; goal + 1]);
        is_due[goal] = true;
        for step in (0..=goal).rev() {
            is_due[step] &= !self.is_defined[step];
            if is_due[step] {
                steps[step].operands.iter().for_each(|&read| is_due[read] = true);
            }
        }
        for step in (0..=goal).filter(|&step| is_due[step] && wanted(step)) {
            let Work::Apply(primitive) = &steps[step].work else { continue };
            let terms: Vec<_> =
                steps[step].operands.iter().map(|&read| self.term(read, point)).collect();
            let from: DType = steps[steps[step].operands[0]].ty.dtype;
            let value = match primitive {
                Primitive::Unary(op) => unary(*op, from, &terms[0]),
                Primitive::Binary(op) => binary(*op, from, &terms[0], &terms[1]),
                Primitive::Where(_) => {
                    format!("pick_{}({})", lane(steps[step].ty.dtype), terms.join(", "))
                }
                // Heads and reductions are defined before anything reads them, which leaves casts.
                _ => cast(from, steps[step].ty.dtype, &terms[0]),
            };
            self.define(code, step, &value);
        }
    }

    fn define(&mut self, code: &mut Code, step: usize, value: &str) {
        code.line(format_args!(
            "const {} t{step} = {value};",
            lane(self.kernel.steps[step].ty.dtype)
        ));
        self.is_defined[step] = true;
    }

    fn term(&self, step: usize, point: &Point) -> String {
        match &self.kernel.steps[step].work {
            Work::Operand(operand) => self.operands[*operand].load(point),
            Work::Literal(value) => literal(*value, self.kernel.steps[step].ty.dtype),
            Work::Apply(_) => format!("t{step}"),
        }
    }

    /// Whether a step has one value for all of a row.
    fn is_per_row(&self, step: usize) -> bool {
        let (shape, rank) = (&self.kernel.steps[step].ty.shape, self.kernel.domain.len());
        self.kernel
            .axes
            .iter()
            .all(|&axis| (axis + shape.len()).checked_sub(rank).is_none_or(|own| shape[own] == 1))
    }
}
