//! Tensors as a function sees them, and the loops that walk them.

use std::cmp::Reverse;

use tuck_ir::{DType, View};

use crate::code::{Code, ZERO, affine};
use crate::scalar;

/// A view of the elements that a parameter points to.
#[derive(Clone)]
pub(crate) struct Array {
    pub(crate) name: String,
    pub(crate) dtype: DType,
    pub(crate) view: View,
    /// Whether the parameter is no pointer, but a byte's number in remote memory.
    pub(crate) is_remote: bool,
}

impl Array {
    pub(crate) fn with(&self, view: View) -> Self {
        Self { view, ..self.clone() }
    }

    /// The same memory, along other axes.
    pub(crate) fn along(&self, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        self.with(View::new(self.view.offset(), axes))
    }

    /// Its stride along an axis of a shape of this rank, to which it broadcasts.
    pub(crate) fn stride(&self, rank: usize, axis: usize) -> isize {
        let own = self.view.axes();
        (axis + own.len()).checked_sub(rank).map_or(0, |axis| own[axis].1)
    }

    /// How many elements from the parameter a point lies.
    pub(crate) fn position(&self, point: &Point) -> String {
        let terms = point.indices.iter().enumerate();
        affine(
            terms.map(|(axis, index)| (&**index, self.stride(point.indices.len(), axis))),
            self.view.offset(),
        )
    }

    /// The element at a point, as it is stored.
    pub(crate) fn at(&self, point: &Point) -> String {
        format!("{}[{}]", self.name, self.position(point))
    }

    /// The element at a point, in its lane.
    pub(crate) fn load(&self, point: &Point) -> String {
        scalar::loaded(self.dtype, &self.at(point))
    }

    /// The statement that writes a value of its lane to a point.
    pub(crate) fn store(&self, point: &Point, value: &str) -> String {
        format!("{} = {};", self.at(point), scalar::stored(self.dtype, value))
    }

    /// The element at a row-major position.
    pub(crate) fn flat(&self, position: &str) -> String {
        let mut point = Point::origin(&self.view.shape());
        point.unravel(&point.runs(0..self.view.axes().len(), &[self]), position);
        self.at(&point)
    }
}

/// Axes that one index can walk together.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    /// The innermost of them.
    pub(crate) axis: usize,
    pub(crate) extent: usize,
}

/// An index for each axis of a shape. The index of a run stands at its innermost axis, and the
/// others stay 0.
#[derive(Clone)]
pub(crate) struct Point {
    shape: Vec<usize>,
    pub(crate) indices: Vec<String>,
}

impl Point {
    pub(crate) fn origin(shape: &[usize]) -> Self {
        Self { shape: shape.into(), indices: vec![ZERO.into(); shape.len()] }
    }

    /// Opens loops over all the elements of the first of `arrays`.
    pub(crate) fn all(code: &mut Code, arrays: &[&Array]) -> Self {
        let mut point = Self::origin(&arrays[0].view.shape());
        point.cover(code, 0..point.shape.len(), arrays);
        point
    }

    /// The point with these indices, for arrays that it is not walked over.
    pub(crate) fn of(indices: impl IntoIterator<Item = String>) -> Self {
        Self { shape: Vec::new(), indices: indices.into_iter().collect() }
    }

    /// Some axes, in this order, as the fewest runs that all of `arrays` allow.
    pub(crate) fn runs(
        &self,
        axes: impl IntoIterator<Item = usize>,
        arrays: &[&Array],
    ) -> Vec<Run> {
        let (rank, mut runs) = (self.shape.len(), Vec::<Run>::new());
        for (axis, extent) in
            axes.into_iter().map(|axis| (axis, self.shape[axis])).filter(|axis| axis.1 != 1)
        {
            let continues = |outer: &mut Run| {
                arrays.iter().all(|array| {
                    array.stride(rank, outer.axis) == array.stride(rank, axis) * extent as isize
                })
            };
            let outer = runs.pop_if(continues).map_or(1, |outer| outer.extent);
            runs.push(Run { axis, extent: outer * extent });
        }
        runs
    }

    /// As [`Point::runs`], in the order in which the first of `arrays` lies in memory.
    pub(crate) fn ordered_runs(
        &self,
        axes: impl IntoIterator<Item = usize>,
        arrays: &[&Array],
    ) -> Vec<Run> {
        let mut axes: Vec<_> = axes.into_iter().collect();
        axes.sort_by_key(|&axis| {
            arrays.first().map(|first| Reverse(first.stride(self.shape.len(), axis).abs()))
        });
        self.runs(axes, arrays)
    }

    /// Opens a loop for each run.
    pub(crate) fn walk(&mut self, code: &mut Code, runs: &[Run]) {
        runs.iter().for_each(|run| self.indices[run.axis] = code.count(run.extent));
    }

    /// Opens loops over some axes, in any order.
    pub(crate) fn cover(
        &mut self,
        code: &mut Code,
        axes: impl IntoIterator<Item = usize>,
        arrays: &[&Array],
    ) {
        self.walk(code, &self.ordered_runs(axes, arrays));
    }

    /// Takes the indices of some runs, none of them empty, from a row-major position among them.
    pub(crate) fn unravel(&mut self, runs: &[Run], position: &str) {
        let mut inner = 1;
        for (order, run) in runs.iter().enumerate().rev() {
            let quotient =
                if inner == 1 { position.into() } else { format!("{position} / {inner}") };
            self.indices[run.axis] =
                if order == 0 { quotient } else { format!("{quotient} % {}", run.extent) };
            if runs.len() > 1 {
                self.indices[run.axis] = format!("({})", self.indices[run.axis]);
            }
            inner *= run.extent;
        }
    }
}
