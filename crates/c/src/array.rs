//! Tensors as a C function sees them, and the loops that walk them.
//!
//! An [`Array`] is a pointer parameter with literal strides. A [`LoopPoint`] has a C expression for
//! the index along each axis. Together they give the text of an element, such as `x0[i0 * 8 + i1]`.

use std::cmp::Reverse;

use tuck_ir::{DType, View};
use tuck_step::StridedAxis;

use crate::code::{CCode, ZERO, affine};
use crate::count::Count;
use crate::lanes::Lanes;
use crate::scalar;

/// A view of the elements that a parameter points to.
#[derive(Clone)]
pub(crate) struct Array {
    /// The parameter's name.
    pub(crate) name: String,
    pub(crate) dtype: DType,
    pub(crate) view: View,
    /// The extent of each axis in a run. The view has those of the bound.
    pub(crate) extents: Vec<Count>,
    /// The part of its offset that depends on the run, as terms of C and their factors.
    pub(crate) distance: Vec<(String, isize)>,
    /// Whether the parameter is no pointer, but the number of a byte in remote memory.
    pub(crate) is_remote: bool,
}

impl Array {
    /// Another view from the same parameter, whose extents are the same in every run.
    pub(crate) fn with_view(&self, view: View) -> Self {
        let extents = view.shape().into_iter().map(Count::from).collect();
        Self { view, extents, ..self.clone() }
    }

    /// The same box, `count` strides further on.
    pub(crate) fn further_by(mut self, count: &Count, stride: isize) -> Self {
        match count.fixed() {
            Some(count) => self.view = self.view.shifted(count as isize * stride),
            None => self.distance.push((count.to_string(), stride)),
        }
        self
    }

    /// The elements from the same origin, along other axes.
    pub(crate) fn with_axes(&self, axes: impl IntoIterator<Item = StridedAxis>) -> Self {
        self.with_view(View::new(self.view.offset(), axes))
    }

    /// The array with only its first axes, which finds the start of each slice across the rest.
    pub(crate) fn outer_axes(&self, count: usize) -> Self {
        self.with_axes(self.view.axes()[..count].iter().copied())
    }

    pub(crate) fn rank(&self) -> usize {
        self.view.axes().len()
    }

    /// Its stride along an axis of a shape of this rank, to which it broadcasts.
    pub(crate) fn stride(&self, rank: usize, axis: usize) -> isize {
        let Some(own_axis) = (axis + self.rank()).checked_sub(rank) else { return 0 };
        let (_, stride) = self.view.axes()[own_axis];
        stride
    }

    /// How many elements from the parameter a point lies.
    pub(crate) fn position(&self, point: &LoopPoint) -> String {
        let rank = point.indices.len();
        let terms = (0..rank).map(|axis| (point.indices[axis].as_str(), self.stride(rank, axis)));
        let distance = self.distance.iter().map(|(term, factor)| (term.as_str(), *factor));
        affine(terms.chain(distance), self.view.offset())
    }

    /// The element at a point, as it is stored.
    pub(crate) fn at(&self, point: &LoopPoint) -> String {
        format!("{}[{}]", self.name, self.position(point))
    }

    /// The element at a point, in its compute type.
    pub(crate) fn load(&self, point: &LoopPoint) -> String {
        scalar::loaded(self.dtype, &self.at(point))
    }

    /// The statement that writes a value of its compute type to a point.
    pub(crate) fn store(&self, point: &LoopPoint, value: &str) -> String {
        format!("{} = {};", self.at(point), scalar::stored(self.dtype, value))
    }

    /// The element at a row-major position, as it is stored.
    pub(crate) fn at_position(&self, position: &str) -> String {
        let mut point = LoopPoint::origin(&self.extents);
        let axes = point.merge_axes(0..self.rank(), &[self]);
        point.unravel(&axes, position);
        self.at(&point)
    }
}

/// Axes that one loop can walk together, since each continues where the next one ends.
#[derive(Clone)]
pub(crate) struct MergedAxis {
    /// The innermost of them. The loop's index stands there, and the others stay 0.
    pub(crate) innermost: usize,
    /// The product of their extents.
    pub(crate) extent: Count,
}

/// An index for each axis of a shape, as a C expression.
#[derive(Clone)]
pub(crate) struct LoopPoint {
    shape: Vec<Count>,
    pub(crate) indices: Vec<String>,
    /// Where it stands for a vector of points, if it does.
    pub(crate) lanes: Option<Lanes>,
}

impl LoopPoint {
    /// The point whose indices are all 0, before any loop is open.
    pub(crate) fn origin(shape: &[impl Clone + Into<Count>]) -> Self {
        let counts = shape.iter().cloned().map(Into::into).collect();
        Self { shape: counts, indices: vec![ZERO.into(); shape.len()], lanes: None }
    }

    /// The point with these indices. It has no shape, so no more loops can be opened from it.
    pub(crate) fn from_indices(indices: impl IntoIterator<Item = String>) -> Self {
        Self { shape: Vec::new(), indices: indices.into_iter().collect(), lanes: None }
    }

    /// Opens the fewest loops that reach every element of an array.
    pub(crate) fn loop_over_elements(code: &mut CCode, array: &Array) -> Self {
        let mut point = Self::origin(&array.extents);
        point.loop_over(code, 0..array.rank(), &[array]);
        point
    }

    /// Opens a loop for each axis of a shape, in order, so that each index can be used on its own.
    pub(crate) fn loop_over_each_axis(code: &mut CCode, shape: &[Count]) -> Self {
        Self::from_indices(shape.iter().map(|extent| code.open_loop(extent)))
    }

    /// Opens the fewest loops over some axes, in the order in which the first of `arrays` lies in
    /// memory. The point is then right only for those arrays.
    pub(crate) fn loop_over(
        &mut self,
        code: &mut CCode,
        axes: impl IntoIterator<Item = usize>,
        arrays: &[&Array],
    ) {
        let merged = self.merge_axes_in_memory_order(axes, arrays);
        self.open_loops(code, &merged);
    }

    /// Opens a loop for each of these axes.
    pub(crate) fn open_loops(&mut self, code: &mut CCode, axes: &[MergedAxis]) {
        for axis in axes {
            self.indices[axis.innermost] = code.open_loop(&axis.extent);
        }
    }

    /// Some axes, in the order given, with neighbours merged wherever all of `arrays` allow it.
    pub(crate) fn merge_axes(
        &self,
        axes: impl IntoIterator<Item = usize>,
        arrays: &[&Array],
    ) -> Vec<MergedAxis> {
        let rank = self.shape.len();
        let mut merged: Vec<MergedAxis> = Vec::new();
        for axis in axes {
            let extent = &self.shape[axis];
            if extent.is_one() {
                continue;
            }

            let continues = |outer: &mut MergedAxis| {
                // A short run leaves a gap after a bounded axis.
                let Some(extent) = extent.fixed() else { return false };
                arrays.iter().all(|array| {
                    array.stride(rank, outer.innermost)
                        == array.stride(rank, axis) * extent as isize
                })
            };
            let outer_extent =
                merged.pop_if(continues).map_or(Count::from(1), |outer| outer.extent);
            merged.push(MergedAxis { innermost: axis, extent: outer_extent.times(extent) });
        }
        merged
    }

    /// Some axes, of which none is merged with another.
    pub(crate) fn separate_axes(&self, axes: impl IntoIterator<Item = usize>) -> Vec<MergedAxis> {
        let on_its_own =
            |axis: usize| MergedAxis { innermost: axis, extent: self.shape[axis].clone() };
        axes.into_iter().map(on_its_own).collect()
    }

    /// As [`Self::merge_axes`], from the longest stride of the first array to its shortest.
    pub(crate) fn merge_axes_in_memory_order(
        &self,
        axes: impl IntoIterator<Item = usize>,
        arrays: &[&Array],
    ) -> Vec<MergedAxis> {
        let mut axes: Vec<usize> = axes.into_iter().collect();
        if let Some(first) = arrays.first() {
            axes.sort_by_key(|&axis| Reverse(first.stride(self.shape.len(), axis).abs()));
        }
        self.merge_axes(axes, arrays)
    }

    /// Takes the indices along some axes, none of them empty, from a row-major position among them.
    pub(crate) fn unravel(&mut self, axes: &[MergedAxis], position: &str) {
        let mut inner_elements = Count::from(1);
        for (depth, axis) in axes.iter().enumerate().rev() {
            let mut index = position.to_string();
            if !inner_elements.is_one() {
                index = format!("{index} / {inner_elements}");
            }
            // The outermost index is in range already.
            if depth > 0 {
                index = format!("{index} % {}", axis.extent);
            }
            if axes.len() > 1 {
                index = format!("({index})");
            }

            self.indices[axis.innermost] = index;
            inner_elements = inner_elements.times(&axis.extent);
        }
    }
}
