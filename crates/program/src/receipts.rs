//! The rows that a program asks its caller for, of the inputs that come by rows.
//!
//! A camera hands over each row once, from the top. [`receipts`] proves from the views alone that a
//! program asks for no more than that, and gives the rows of each request.

use std::collections::BTreeMap;
use std::ops::Range;

use tuck_ir::{Diagnostic, Plan, Region, Value, View};
use tuck_ops::{Checked, Oracle};

/// A step that receives some rows of an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    /// The step.
    pub step: Value,
    /// The input.
    pub input: Value,
    /// The input's axis that counts the rows.
    pub axis: usize,
    /// The rows.
    pub rows: Range<usize>,
}

/// Every receipt of a plan, in order. It refuses a plan that needs a row after a later one, or that
/// reaches such an input in any other way.
pub fn receipts(oracle: &dyn Oracle, plan: &Plan) -> Checked<Vec<Receipt>> {
    let mut all = Vec::new();
    let mut latest: BTreeMap<Value, Receipt> = BTreeMap::new();
    for (step, node) in plan.graph.iter().filter(|&(step, _)| plan.does_work(step)) {
        let Some(axis) = oracle.meaning(&plan.graph, step)?.received_axis() else {
            if node.operands.iter().any(|&operand| plan.is_received(operand)) {
                return Err(refusal(plan, step, "reads an input that comes by rows directly"));
            }
            continue;
        };

        let receipt = receipt(plan, step, axis)?;
        if let Some(earlier) = latest.insert(receipt.input, receipt.clone())
            && (earlier.axis != axis || receipt.rows.start < earlier.rows.end)
        {
            return Err(refusal(plan, step, "asks for rows that have gone by"));
        }
        all.push(receipt);
    }
    Ok(all)
}

fn receipt(plan: &Plan, step: Value, axis: usize) -> Checked<Receipt> {
    let operand = plan.graph[step].operands[0];
    if !plan.is_received(operand) {
        return Err(refusal(plan, step, "receives a value that is no input"));
    }
    if !plan[step].view.is_dense() {
        return Err(refusal(plan, step, "doesn't lie row-major, as its caller writes it"));
    }

    let input = plan[operand].buffer;
    let rows = rows_in_view(&plan.graph[input].ty.shape, axis, &plan[operand].view);
    let rows =
        rows.ok_or_else(|| refusal(plan, step, "receives something other than whole rows"))?;
    Ok(Receipt { step, input, axis, rows })
}

/// The range of one axis that a view shows of a dense tensor, if it shows all of the other axes.
fn rows_in_view(shape: &[usize], axis: usize, view: &View) -> Option<Range<usize>> {
    let row_stride: usize = shape.get(axis + 1..)?.iter().product();
    let first = usize::try_from(view.offset()).ok()?.checked_div(row_stride)?;
    let &(count, _) = view.axes().get(axis)?;
    let rows = first..first + count;
    if rows.end > shape[axis] {
        return None;
    }

    let Region(mut ranges) = Region::whole(shape);
    ranges[axis] = rows.clone();
    (*view == View::dense(shape).region(&Region(ranges))).then_some(rows)
}

fn refusal(plan: &Plan, step: Value, what: &str) -> Diagnostic {
    let name = &plan.graph[step].name;
    Diagnostic::misuse("by-rows", format!("`{name}` {what}"))
        .at_value(name, "here")
        .help("only `receive` may read such an input, and each row only once, in order")
}
