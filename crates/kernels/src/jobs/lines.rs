//! Ops that work along each line of one axis: running sums and sorts.

use std::cmp::Ordering;

use tuck_ir::Scalar;
use tuck_ops::Checked;
use tuck_ops::primitive::{ArgSort, Binary, CumSum};
use tuck_step::StridedAxis;

use crate::job::SerialJob;
use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::scalar;
use crate::walk::AxisWalk;
use crate::workspace::ThreadWorkspace;

/// The lines of a tensor along one axis.
struct AxisLines {
    origin: Pointer,
    other_axes: AxisWalk,
    along: StridedAxis,
}

impl AxisLines {
    fn new(place: &Place, axis: usize) -> Self {
        let mut others = place.axes().to_vec();
        let along = others.remove(axis);
        Self { origin: place.origin(), other_axes: AxisWalk::new(others), along }
    }

    /// Each line in turn, as a patch of one row.
    fn iter(&self) -> impl Iterator<Item = Patch> {
        let starts = (0..self.other_axes.len()).map(|line| self.other_axes.offset(line));
        starts.map(|start| Patch::new(self.origin.offset(start), (1, 0), self.along))
    }
}

pub(crate) struct RunningSumJob {
    op: CumSum,
    operand: AxisLines,
    result: AxisLines,
}

impl RunningSumJob {
    pub(crate) fn new(op: &CumSum, operand: &Place, result: &Place) -> Self {
        let operand = AxisLines::new(operand, op.axis);
        let result = AxisLines::new(result, op.axis);
        Self { op: op.clone(), operand, result }
    }
}

impl SerialJob for RunningSumJob {
    unsafe fn run(&self, _: &mut ThreadWorkspace) -> Checked<()> {
        for (line, sums) in self.operand.iter().zip(self.result.iter()) {
            let mut total = Scalar::Int(0);
            for done in 0..line.cols {
                let col = if self.op.reverse { line.cols - 1 - done } else { done };
                let next = scalar::binary(Binary::Add, total, line.at(0, col).get());
                sums.at(0, col).set(if self.op.exclusive { total } else { next });
                total = next;
            }
        }
        Ok(())
    }
}

/// The first indices of each line in sorted order, as many as the result has room for.
pub(crate) struct SortJob {
    op: ArgSort,
    operand: AxisLines,
    result: AxisLines,
}

impl SortJob {
    pub(crate) fn new(op: &ArgSort, operand: &Place, result: &Place) -> Self {
        let operand = AxisLines::new(operand, op.axis);
        let result = AxisLines::new(result, op.axis);
        Self { op: op.clone(), operand, result }
    }
}

impl SerialJob for SortJob {
    unsafe fn run(&self, _: &mut ThreadWorkspace) -> Checked<()> {
        for (line, heap) in self.operand.iter().zip(self.result.iter()) {
            HeapSort { op: &self.op, line, heap }.run();
        }
        Ok(())
    }
}

/// A sort of one line that needs no scratch. The result holds a heap of indices, with the one that
/// comes last at its root.
struct HeapSort<'a> {
    op: &'a ArgSort,
    line: Patch,
    heap: Patch,
}

impl HeapSort<'_> {
    unsafe fn run(&self) {
        // The heap starts with the line's first indices.
        let kept = self.heap.cols;
        for node in (0..kept).rev() {
            self.sift_down(kept, node, node as i64);
        }

        // Each other index displaces the root if it comes before that.
        for index in kept as i64..self.line.cols as i64 {
            if self.precedes(index, self.entry(0)) {
                self.sift_down(kept, 0, index);
            }
        }

        // Taking the root off again and again fills the result from its end.
        for size in (1..kept).rev() {
            let displaced = self.entry(size);
            self.set_entry(size, self.entry(0));
            self.sift_down(size, 0, displaced);
        }
    }

    /// Puts `index` in the hole at `node` of a heap of `size`, or as far below it as it belongs.
    unsafe fn sift_down(&self, size: usize, mut node: usize, index: i64) {
        while 2 * node + 1 < size {
            let left = 2 * node + 1;
            let right = left + 1;
            let is_right_later = right < size && self.precedes(self.entry(left), self.entry(right));
            let later = if is_right_later { right } else { left };

            if self.precedes(self.entry(later), index) {
                break;
            }
            self.set_entry(node, self.entry(later));
            node = later;
        }
        self.set_entry(node, index);
    }

    /// Whether one index of the line comes before another. NaN counts as the greatest element.
    unsafe fn precedes(&self, one: i64, other: i64) -> bool {
        let first = self.line.at(0, one as usize).get();
        let second = self.line.at(0, other as usize).get();
        let by_nan = || first.as_f64().is_nan().cmp(&second.as_f64().is_nan());
        match scalar::compare(first, second).unwrap_or_else(by_nan) {
            Ordering::Less => !self.op.largest,
            Ordering::Greater => self.op.largest,
            Ordering::Equal => (one < other) != self.op.select_last_index,
        }
    }

    unsafe fn entry(&self, node: usize) -> i64 {
        self.heap.at(0, node).read()
    }

    unsafe fn set_entry(&self, node: usize, index: i64) {
        self.heap.at(0, node).write(index);
    }
}
