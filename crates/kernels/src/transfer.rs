//! Ops that only move elements: copies of views, concats and pads.

use std::cmp::Reverse;

use tuck_ir::{Region, Variant};
use tuck_ops::primitive::{Pad, PadMode};
use tuck_ops::{Checked, Meaning};

use crate::grid::{Block, Grid, Walk};
use crate::patch::{Patch, chunks};
use crate::place::{Axis, Pointer};
use crate::task::Job;
use crate::workspace::{Area, Workspace};
use crate::{Place, Task};

/// The way through two views of one shape together, a pair of patches at a time.
pub(crate) struct Route {
    /// In each view: the axes outside a patch, then its rows and its columns.
    sides: [(Walk, Axis, Axis); 2],
}

impl Route {
    pub(crate) fn new(from: &[Axis], to: &[Axis]) -> Self {
        let mut axes: Vec<[Axis; 2]> =
            from.iter().zip(to).filter(|pair| pair.0.0 != 1).map(|(&a, &b)| [a, b]).collect();
        axes.sort_by_key(|[_, to]| Reverse(to.1.unsigned_abs()));
        axes.dedup_by(|inner, outer| {
            let continues =
                (0..2).all(|side| outer[side].1 == inner[side].1 * inner[side].0 as isize);
            if continues {
                *outer = [0, 1].map(|side| (outer[side].0 * inner[side].0, inner[side].1));
            }
            continues
        });
        let cols = axes.pop().unwrap_or([(1, 1); 2]);
        // If the source is contiguous along another axis, each patch is a transpose.
        let rows = axes.iter().position(|[from, _]| from.1 == 1).or(axes.len().checked_sub(1));
        let rows = rows.map_or([(1, 0); 2], |axis| axes.remove(axis));
        Self {
            sides: [0, 1].map(|side| {
                (Walk::new(axes.iter().map(|axis| axis[side])), rows[side], cols[side])
            }),
        }
    }

    /// Visits the pairs of patches of the views that start at these elements.
    #[inline]
    pub(crate) fn each(&self, from: Pointer, to: Pointer, mut visit: impl FnMut(&Patch, &Patch)) {
        for position in 0..self.sides[0].0.len() {
            let patch = |origin: Pointer, (outer, rows, cols): &(Walk, Axis, Axis)| {
                Patch::new(origin.offset(outer.offset(position)), *rows, *cols)
            };
            visit(&patch(from, &self.sides[0]), &patch(to, &self.sides[1]));
        }
    }

    pub(crate) unsafe fn copy(&self, from: Pointer, to: Pointer, workspace: &Workspace) {
        self.each(from, to, |from, to| workspace.routines.copy(from, to));
    }
}

struct Move {
    from: Pointer,
    to: Pointer,
    route: Route,
}

impl Job for Move {
    unsafe fn run(&self, workspace: &mut Workspace) -> Checked<()> {
        self.route.copy(self.from, self.to, workspace);
        Ok(())
    }
}

/// Copies between places of one shape, unless they are the same place.
pub(crate) fn copy(task: &mut Task, from: &Place, to: &Place) {
    if to.view.elements() > 0 && (from.origin(), from.view.axes()) != (to.origin(), to.view.axes())
    {
        task.add(Move {
            from: from.origin(),
            to: to.origin(),
            route: Route::new(from.view.axes(), to.view.axes()),
        });
    }
}

/// A copy in row-major order between views that have no shape in common, by way of the workspace.
struct Reflow {
    from: Grid,
    to: Grid,
}

impl Job for Reflow {
    unsafe fn run(&self, workspace: &mut Workspace) -> Checked<()> {
        for cols in chunks(0..self.to.cols.len(), 2048) {
            let buffer = workspace.matrix(Area::Tile, self.to.dtype(), 1, cols.len());
            let block = Block { rows: 0..1, cols };
            self.from.load(&block, &buffer, workspace.routines);
            self.to.store(&block, &buffer, workspace.routines);
        }
        Ok(())
    }
}

pub(crate) fn reshape(task: &mut Task, from: &Place, to: &Place) {
    match (from.view.reshaped(&to.view.shape()), to.view.reshaped(&from.view.shape())) {
        (Some(view), _) => copy(task, &from.with(view), to),
        (_, Some(view)) => copy(task, from, &to.with(view)),
        _ => task.add(Reflow { from: Grid::split(from, 0), to: Grid::split(to, 0) }),
    }
}

/// Copies each operand that is not there already to its region of the result.
pub(crate) fn assemble(
    task: &mut Task,
    meaning: &Meaning,
    variant: &Variant,
    operands: &[Place],
    result: &Place,
) {
    for (position, operand) in
        operands.iter().enumerate().filter(|(position, _)| !variant.holds(*position))
    {
        if let Some(region) = meaning.held(position) {
            copy(task, operand, &result.region(&region));
        }
    }
}

/// A constant, copied to every element.
struct Fill {
    word: u64,
    to: Pointer,
    route: Route,
}

impl Job for Fill {
    unsafe fn run(&self, workspace: &mut Workspace) -> Checked<()> {
        self.route.copy(Pointer::to_word(&self.word, self.to.dtype), self.to, workspace);
        Ok(())
    }
}

/// The border of one axis, copied slice by slice from the `extent` slices that come `before` slices
/// in.
struct Repeat {
    mode: PadMode,
    first_slice: Pointer,
    axis: Axis,
    before: isize,
    extent: isize,
    route: Route,
}

impl Job for Repeat {
    unsafe fn run(&self, workspace: &mut Workspace) -> Checked<()> {
        let (last, slice) = (self.extent - 1, |index: isize| {
            self.first_slice.offset((self.before + index) * self.axis.1)
        });
        for index in (-self.before..0).chain(self.extent..self.axis.0 as isize - self.before) {
            let source = match self.mode {
                PadMode::Reflect if last > 0 => last - (index.rem_euclid(2 * last) - last).abs(),
                PadMode::Wrap => index.rem_euclid(self.extent),
                _ => index.clamp(0, last),
            };
            self.route.copy(slice(source), slice(index), workspace);
        }
        Ok(())
    }
}

/// Fills the border of a pad whose operand, of this shape, is in its place.
pub(crate) fn border(task: &mut Task, op: &Pad, shape: &[usize], result: &Place) {
    let mut filled = Region(
        shape.iter().zip(&op.pads).map(|(extent, &before)| before..before + extent).collect(),
    );
    if op.mode == PadMode::Constant {
        for side in Region::whole(&result.view.shape())
            .without(&filled)
            .iter()
            .map(|side| result.region(side))
        {
            let uniform: Vec<Axis> = side.view.axes().iter().map(|axis| (axis.0, 0)).collect();
            let route = Route::new(&uniform, side.view.axes());
            task.add(Fill {
                word: Pointer::word(op.value, result.dtype()),
                to: side.origin(),
                route,
            });
        }
        return;
    }
    for (position, &axis) in
        result.view.axes().iter().enumerate().rev().filter(|(at, axis)| axis.0 > shape[*at])
    {
        let slice = result.region(&filled.clone().with(position, 0..1));
        let (before, extent) = (op.pads[position] as isize, shape[position] as isize);
        let route = Route::new(slice.view.axes(), slice.view.axes());
        task.add(Repeat {
            mode: op.mode,
            first_slice: slice.origin(),
            axis,
            before,
            extent,
            route,
        });
        filled.0[position] = 0..axis.0;
    }
}
