//! Ops that work along each line of one axis: running sums and sorts.

use std::cmp::Ordering;

use tuck_ir::Scalar;
use tuck_ops::Checked;
use tuck_ops::primitive::{ArgSort, Binary, CumSum};

use crate::grid::{Block, Grid};
use crate::patch::Patch;
use crate::task::Job;
use crate::workspace::Workspace;
use crate::{Place, scalar};

/// An operand and a result, each with a row for each line.
struct Lines([Grid; 2]);

impl Lines {
    fn new(x: &Place, result: &Place, axis: usize) -> Self {
        Self([x, result].map(|place| {
            let mut others = place.view.axes().to_vec();
            let line = others.remove(axis);
            Grid::new(place.origin(), others, [line])
        }))
    }

    fn pairs(&self) -> impl Iterator<Item = (Patch, Patch)> {
        let line = |grid: &Grid, row| {
            grid.patch(&Block { rows: row..row + 1, cols: 0..grid.cols.len() }, grid.dtype())
        };
        (0..self.0[0].rows.len())
            .filter_map(move |row| line(&self.0[0], row).zip(line(&self.0[1], row)))
    }
}

pub(crate) struct RunningSum(CumSum, Lines);

impl RunningSum {
    pub(crate) fn new(op: &CumSum, x: &Place, result: &Place) -> Self {
        Self(op.clone(), Lines::new(x, result, op.axis))
    }
}

impl Job for RunningSum {
    unsafe fn run(&self, _: &mut Workspace) -> Checked<()> {
        let Self(op, lines) = self;
        for (x, result) in lines.pairs() {
            let mut total = Scalar::Int(0);
            for col in (0..x.cols).map(|col| if op.reverse { x.cols - 1 - col } else { col }) {
                let next = scalar::binary(Binary::Add, total, x.at(0, col).get());
                result.at(0, col).set(if op.exclusive { total } else { next });
                total = next;
            }
        }
        Ok(())
    }
}

/// A heap sort that needs no scratch: the result holds the heap, with the index that comes last at
/// its root.
pub(crate) struct Sort(ArgSort, Lines);

impl Sort {
    pub(crate) fn new(op: &ArgSort, x: &Place, result: &Place) -> Self {
        Self(op.clone(), Lines::new(x, result, op.axis))
    }

    /// Whether index `a` of the line comes before index `b`.
    unsafe fn precedes(&self, line: &Patch, a: i64, b: i64) -> bool {
        let (first, second) = (line.at(0, a as usize).get(), line.at(0, b as usize).get());
        let nan_last = || first.as_f64().is_nan().cmp(&second.as_f64().is_nan());
        match scalar::compare(first, second).unwrap_or_else(nan_last) {
            Ordering::Equal => (a < b) != self.0.select_last_index,
            order => order.is_lt() != self.0.largest,
        }
    }

    /// Puts `index` in the hole at `node` of a heap of `size`, or as far below it as it belongs.
    unsafe fn sink(&self, line: &Patch, heap: &Patch, size: usize, mut node: usize, index: i64) {
        let entry = |node: usize| heap.at(0, node).read::<i64>();
        while 2 * node + 1 < size {
            let left = 2 * node + 1;
            let later = left
                + usize::from(left + 1 < size && self.precedes(line, entry(left), entry(left + 1)));
            if self.precedes(line, entry(later), index) {
                break;
            }
            heap.at(0, node).write(entry(later));
            node = later;
        }
        heap.at(0, node).write(index);
    }
}

impl Job for Sort {
    unsafe fn run(&self, _: &mut Workspace) -> Checked<()> {
        for (line, heap) in self.1.pairs() {
            (0..heap.cols)
                .rev()
                .for_each(|node| self.sink(&line, &heap, heap.cols, node, node as i64));
            for index in heap.cols as i64..line.cols as i64 {
                if self.precedes(&line, index, heap.origin.read()) {
                    self.sink(&line, &heap, heap.cols, 0, index);
                }
            }
            for size in (1..heap.cols).rev() {
                let displaced = heap.at(0, size).read();
                heap.at(0, size).write(heap.origin.read::<i64>());
                self.sink(&line, &heap, size, 0, displaced);
            }
        }
        Ok(())
    }
}
