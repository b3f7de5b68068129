//! Ops whose result is some of their operand's elements, rearranged.

use tuck_ir::{Type, View, broadcast};

use super::{FIX_ATTRIBUTES, Misfit, PieceBounds, Semantics, Typed, product, require};
use crate::index_map::gcd;
use crate::{Along, IndexMap, Reach};

primitive! {
    /// The operand itself.
    Identity = "identity" ("x") {}
}

primitive! {
    /// The same elements, in row-major order, in another shape.
    Reshape = "reshape" ("x") {
        /// The result's shape. One extent may be -1, for whatever is left.
        shape: Vec<i64> as Ints,
    }
}

primitive! {
    /// The operand with its axes in another order.
    Transpose = "transpose" ("x") {
        /// The operand's axis that each axis of the result is.
        perm: Vec<usize> as Axes = "reversed(range(rank(x)))",
    }
}

primitive! {
    /// Evenly spaced elements along some axes. Negative bounds count from the end, and are clamped.
    Slice = "slice" ("x") {
        /// The first index on each sliced axis.
        starts: Vec<i64> as Ints,
        /// The index to stop before.
        ends: Vec<i64> as Ints,
        /// The sliced axes.
        axes: Vec<usize> as Axes = "range(len(starts))",
        /// The step on each, which may be negative.
        steps: Vec<i64> as Ints = "[1 for _ in starts]",
    }
}

primitive! {
    /// The operand broadcast against a shape.
    Expand = "expand" ("x") {
        /// The shape.
        shape: Vec<usize> as Sizes,
    }
}

primitive! {
    /// A range of one axis, for a piece to read. Unlike a slice, it remains a part of the same
    /// value.
    Cut = "cut" ("x") {
        /// The axis.
        axis: usize as Axis,
        /// The first index.
        start: usize as Size,
        /// The index to stop before.
        end: usize as Size,
    }
}

impl Semantics for Identity {
    fn check(&mut self, operands: &[Type]) -> Typed {
        Ok(operands[0].clone())
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        IndexMap::pointwise(1, result)
    }

    fn is_view(&self) -> bool {
        true
    }

    fn view(&self, operand: &View, _: &[usize]) -> Option<View> {
        Some(operand.clone())
    }

    fn operand_view(&self, result: &View, _: &[usize]) -> Option<View> {
        Some(result.clone())
    }
}

impl Reshape {
    /// The extents that are not negative.
    fn given_extents(&self) -> impl Iterator<Item = usize> {
        self.shape.iter().filter_map(|&extent| usize::try_from(extent).ok())
    }
}

impl Semantics for Reshape {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let elements = operands[0].elements() as u64;
        let written = self.shape.clone();
        if let Some(left) = elements.checked_div(product(self.given_extents()))
            && let Some(open) = self.shape.iter_mut().find(|extent| **extent == -1)
        {
            *open = left as i64;
        }

        let shape: Vec<usize> = self.given_extents().collect();
        let why = "the only negative extent allowed is a single -1, in a shape with no 0";
        require(shape.len() == self.shape.len(), why, FIX_ATTRIBUTES)?;
        require(
            product(shape.iter().copied()) == elements,
            format_args!("{elements} elements don't fill the shape {written:?}"),
            "give a shape with as many elements as the operand",
        )?;
        Ok(operands[0].with_shape(shape))
    }

    /// An axis of the operand follows one of the result when the axes before each hold equally many
    /// elements. From `[2, 12]` to `[2, 3, 4]`, each index of the new axis 1 reads 4 of the old.
    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let mut map = IndexMap::opaque(operands, result);
        if result.elements() == 0 {
            return map;
        }
        let old = &operands[0].shape;
        let new = &result.shape;
        let count = |extents: &[usize]| extents.iter().product::<usize>();
        for axis in (0..new.len()).filter(|&axis| new[axis] > 1) {
            let follows = |&old_axis: &usize| {
                old[old_axis] > 1 && count(&old[..old_axis]) == count(&new[..axis])
            };
            let Some(old_axis) = (0..old.len()).find(follows) else { continue };

            // A cut must fall where an index starts on both axes.
            let new_stride = count(&new[axis + 1..]);
            let old_stride = count(&old[old_axis + 1..]);
            let common = gcd(new_stride, old_stride);
            let grain = old_stride / common;
            map.operands[0][old_axis] = Reach::blocks(axis, new_stride / common, grain);
            map.grains[axis] = Some(grain);
        }
        map
    }

    fn restrict(&mut self, piece: &PieceBounds<'_>) {
        self.shape[piece.axis] = piece.range.len() as i64;
    }

    fn is_view(&self) -> bool {
        true
    }

    fn view(&self, operand: &View, result: &[usize]) -> Option<View> {
        operand.reshaped(result)
    }

    fn operand_view(&self, result: &View, operand: &[usize]) -> Option<View> {
        result.reshaped(operand)
    }
}

impl Transpose {
    /// For each axis of the operand, the axis of the result that it becomes.
    fn inverse(&self) -> Vec<usize> {
        let mut inverse = vec![0; self.perm.len()];
        for (axis, &old_axis) in self.perm.iter().enumerate() {
            inverse[old_axis] = axis;
        }
        inverse
    }
}

impl Semantics for Transpose {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        require(self.perm.len() == x.rank(), "`perm` must name every axis once", FIX_ATTRIBUTES)?;
        Ok(x.with_shape(self.perm.iter().map(|&axis| x.shape[axis]).collect::<Vec<_>>()))
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        let reaches = self.inverse().into_iter().map(|axis| Reach::same(Along::Axis(axis)));
        IndexMap::new(vec![reaches.collect()], result)
    }

    fn is_view(&self) -> bool {
        true
    }

    fn view(&self, operand: &View, _: &[usize]) -> Option<View> {
        Some(operand.permuted(&self.perm))
    }

    fn operand_view(&self, result: &View, _: &[usize]) -> Option<View> {
        Some(result.permuted(&self.inverse()))
    }
}

/// The indices that a slice takes from one axis.
struct AxisSlice {
    first: i64,
    count: i64,
    step: i64,
}

impl AxisSlice {
    /// Resolves bounds as ONNX does: a negative one counts from the end, and each is clamped.
    fn new(start: i64, end: i64, step: i64, extent: i64) -> Self {
        // Any longer step takes the same elements, and could overflow.
        let step = step.clamp(-extent - 1, extent + 1);
        let [start, end] = [start, end].map(|bound| if bound < 0 { bound + extent } else { bound });
        let (first, distance) = if step > 0 {
            let first = start.clamp(0, extent);
            (first, end.clamp(0, extent) - first)
        } else {
            // `clamp` would panic on an empty axis, whose last index is below its first.
            let first = start.max(0).min(extent - 1);
            (first, first - end.max(-1).min(extent - 1))
        };
        let count = (distance.max(0) + step.abs() - 1) / step.abs();
        match count {
            0 => Self { first: 0, count, step: 1 },
            1 => Self { first, count, step: 1 },
            _ => Self { first, count, step },
        }
    }

    /// The end in normal form, which is the index just past the last one taken.
    fn end(&self, extent: i64) -> i64 {
        let last = self.first + (self.count - 1) * self.step;
        match last + self.step.signum() {
            // That would mean the last index, so count from the end to just before the first.
            -1 => -extent - 1,
            end => end,
        }
    }
}

impl Semantics for Slice {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let lengths = [self.ends.len(), self.axes.len(), self.steps.len()];
        let why = "starts, ends, axes and steps differ in length";
        require(lengths == [self.starts.len(); 3], why, FIX_ATTRIBUTES)?;
        require(!self.steps.contains(&0), "a step is 0", FIX_ATTRIBUTES)?;

        let mut result = operands[0].clone();
        for (entry, &axis) in self.axes.iter().enumerate() {
            let extent = result.shape[axis] as i64;
            let taken =
                AxisSlice::new(self.starts[entry], self.ends[entry], self.steps[entry], extent);
            self.starts[entry] = taken.first;
            self.ends[entry] = taken.end(extent);
            self.steps[entry] = taken.step;
            result = result.with_extent(axis, taken.count as usize);
        }
        Ok(result)
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        let mut map = IndexMap::pointwise_except(1, result, |axis| self.axes.contains(&axis));
        for (entry, &axis) in self.axes.iter().enumerate() {
            // A window only moves forwards, so an axis that is reversed can't be cut.
            if let Ok(step) = usize::try_from(self.steps[entry]) {
                map.operands[0][axis] =
                    Reach::sliding(Along::Axis(axis), step, self.starts[entry], 1);
                map.grains[axis] = Some(1);
            }
        }
        map
    }

    fn restrict(&mut self, piece: &PieceBounds<'_>) {
        if let Some(entry) = self.axes.iter().position(|&axis| axis == piece.axis) {
            self.starts[entry] = 0;
            self.ends[entry] = piece.read.len() as i64;
        }
    }

    fn is_view(&self) -> bool {
        true
    }

    fn view(&self, operand: &View, result: &[usize]) -> Option<View> {
        let mut view = operand.clone();
        for (entry, &axis) in self.axes.iter().enumerate() {
            let start = self.starts[entry] as usize;
            view = view.stepped(axis, start, result[axis], self.steps[entry] as isize);
        }
        Some(view)
    }
}

impl Semantics for Expand {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let misfit = || Misfit {
            why: format!("it doesn't broadcast against {:?}", self.shape),
            fix: FIX_ATTRIBUTES,
        };
        self.shape = broadcast(&operands[0].shape, &self.shape).ok_or_else(misfit)?;
        Ok(operands[0].with_shape(self.shape.clone()))
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        IndexMap::new(vec![Reach::broadcast(&operands[0].shape, result.rank())], result)
    }

    fn restrict(&mut self, piece: &PieceBounds<'_>) {
        self.shape[piece.axis] = piece.range.len();
    }

    fn is_view(&self) -> bool {
        true
    }

    fn view(&self, operand: &View, result: &[usize]) -> Option<View> {
        Some(operand.expanded(result))
    }
}

impl Semantics for Cut {
    fn check(&mut self, operands: &[Type]) -> Typed {
        require(
            self.start <= self.end && self.end <= operands[0].shape[self.axis],
            "the range is not within the axis",
            FIX_ATTRIBUTES,
        )?;
        Ok(operands[0].with_extent(self.axis, self.end - self.start))
    }

    fn is_view(&self) -> bool {
        true
    }

    fn view(&self, operand: &View, result: &[usize]) -> Option<View> {
        Some(operand.stepped(self.axis, self.start, result[self.axis], 1))
    }
}
