//! What both back ends ask of a fused kernel as they put its steps in order.
//!
//! A **row** is the points of the kernel's domain that differ only along its reduced axes.

use tuck_ops::Kernel;

/// The number of points in a row. It is 1 if no axis is reduced.
pub fn row_length(kernel: &Kernel) -> usize {
    kernel.axes.iter().map(|&axis| kernel.domain[axis]).product()
}

/// Whether a step has one value for all the points of a row.
pub fn is_per_row(kernel: &Kernel, step: usize) -> bool {
    let shape = &kernel.steps[step].ty.shape;
    kernel.axes.iter().all(|&axis| {
        // Shapes broadcast from their last axes, so a step of lower rank lacks the first ones.
        let own_axis = (axis + shape.len()).checked_sub(kernel.domain.len());
        own_axis.is_none_or(|own_axis| shape[own_axis] == 1)
    })
}

/// The steps that must be computed to get `goal`, in order. A step that `is_known` is left out,
/// with those that only it reads.
pub fn steps_to_compute(
    kernel: &Kernel,
    goal: usize,
    is_known: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let mut is_read = vec![false; goal + 1];
    is_read[goal] = true;

    // A step reads only earlier ones, so one pass backwards finds them all.
    let mut due = Vec::new();
    for step in (0..=goal).rev() {
        if is_read[step] && !is_known(step) {
            due.push(step);
            for &operand in &kernel.steps[step].operands {
                is_read[operand] = true;
            }
        }
    }
    due.reverse();
    due
}
