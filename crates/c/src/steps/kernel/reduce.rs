//! A reduction of a row, one element at a time.

use tuck_ir::{DType, Scalar};
use tuck_ops::primitive::{Binary, Reduction};

use super::KernelPrinter;
use crate::array::LoopPoint;
use crate::code::CCode;
use crate::scalar::{binary, cast, compute_type, exact_sum_type, literal, wide_type};
use crate::steps::total::Total;

impl KernelPrinter<'_> {
    /// Takes a pass along the row, and defines the constant of this step.
    pub(super) fn reduce(&mut self, code: &mut CCode, row: &LoopPoint, step: usize, by: Reduction) {
        if self.has_rows_in_lanes || row.lanes.is_some() {
            return self.reduce_in_lanes(code, row, step, by);
        }
        let dtype = self.dtype(step);
        let length = self.row_length();
        let count = length.at_bound;
        if by == Reduction::Mean && sum_may_wrap(dtype, count) {
            return self.mean_without_overflow(code, row, step);
        }

        // Any other total of integers wraps as their own type does.
        let is_integer_mean = by == Reduction::Mean && dtype.is_integer();
        let ty = if is_integer_mean { exact_sum_type(dtype, count) } else { dtype };
        let total = format!("total{step}");
        let running = Total::declare(code, &total, by.op(), ty, count);

        let source = self.kernel.steps[step].operands[0];
        self.pass_along_row(code, row, source, |_, value| running.take(value));
        if by == Reduction::Mean {
            let count = match length.fixed() {
                Some(count) => literal(Scalar::Int(count as i128), compute_type(ty)),
                None => format!("({}){length}", compute_type(ty)),
            };
            code.line(format_args!("{total} = {};", binary(Binary::Div, ty, &total, &count)));
        }
        self.define(code, step, &cast(compute_type(ty), compute_type(dtype), &total));
    }

    /// A mean of integers that divides each element by the count, and carries the remainders.
    fn mean_without_overflow(&mut self, code: &mut CCode, row: &LoopPoint, step: usize) {
        let dtype = self.dtype(step);
        let ty = wide_type(dtype);
        let count = self.row_length();
        code.line(format_args!("{ty} whole{step} = 0, rest{step} = 0;"));

        let source = self.kernel.steps[step].operands[0];
        self.pass_along_row(code, row, source, |_, value| {
            format!("add_share_{ty}(&whole{step}, &rest{step}, {value}, {count});")
        });
        self.define(code, step, &cast(ty, dtype, &format!("share_{ty}(whole{step}, rest{step})")));
    }
}

/// Whether this many integers can add up to more than 63 bits hold.
fn sum_may_wrap(dtype: DType, count: usize) -> bool {
    let Some((least, greatest)) = dtype.integer_range() else { return false };
    greatest.max(-least) * count as i128 > i128::from(i64::MAX)
}
