//! Steps that work along each line of one axis: running sums and sorts.

use tuck_ops::primitive::{ArgSort, Binary, CumSum};

use crate::array::{Array, Point};
use crate::code::Code;
use crate::function::Draft;
use crate::memory::Place;
use crate::scalar::{binary, cast, lane, storage, wide};

/// Opens loops over the starts of the lines.
fn starts(code: &mut Code, axis: usize, x: &Array, y: &Array) -> Point {
    let mut point = Point::origin(&y.view.shape());
    point.cover(code, (0..y.view.axes().len()).filter(|&other| other != axis), &[y, x]);
    point
}

pub(super) fn running_sum(op: &CumSum, x: &Place, result: &Place) -> Draft {
    Draft::unary(x, result, |code, x, y| {
        let (mut point, length, sum) =
            (starts(code, op.axis, x, y), x.view.axes()[op.axis].0, wide(x.dtype));
        code.line(format_args!("{sum} total = 0;"));
        let index = code.count(length);
        point.indices[op.axis] =
            if op.reverse { format!("({} - {index})", length - 1) } else { index };
        code.line(format_args!(
            "const {sum} next = {};",
            binary(Binary::Add, sum, "total", &x.load(&point))
        ));
        code.line(
            y.store(&point, &cast(sum, lane(y.dtype), if op.exclusive { "total" } else { "next" })),
        );
        code.line("total = next;");
    })
}

pub(super) fn sort(op: &ArgSort, x: &Place, result: &Place) -> Draft {
    Draft::unary(x, result, |code, x, y| {
        let ((length, step), (count, heap_step)) = (x.view.axes()[op.axis], y.view.axes()[op.axis]);
        let [largest, last] = [op.largest, op.select_last_index].map(u8::from);
        code.line(format_args!(
            "static const struct sorting order = {{{length}, {step}, {count}, {heap_step}, {largest}, {last}}};"
        ));
        let point = starts(code, op.axis, x, y);
        code.line(format_args!(
            "arg_sort_{}(&order, &{}, &{});",
            storage(x.dtype),
            x.at(&point),
            y.at(&point)
        ));
    })
}
