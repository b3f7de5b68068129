//! Ops whose result is some of their operand's elements, rearranged.

use tuck_ir::{Type, View, broadcast};

use super::{FIX_ATTRIBUTES, Misfit, Part, Semantics, Typed, product, require};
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
        IndexMap::parallel(1, result, |_| false)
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

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Semantics for Reshape {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let elements = operands[0].elements() as u64;
        let known = product(self.shape.iter().filter_map(|&extent| usize::try_from(extent).ok()));
        let written = format!("{:?}", self.shape);
        if let Some(open) = self.shape.iter_mut().find(|extent| **extent == -1 && known > 0) {
            *open = (elements / known) as i64;
        }
        let shape: Vec<usize> =
            self.shape.iter().filter_map(|&extent| usize::try_from(extent).ok()).collect();
        require(
            shape.len() == self.shape.len(),
            "only one extent may be negative, as -1, beside no zero",
            FIX_ATTRIBUTES,
        )?;
        let why = format_args!("{elements} elements don't fill the shape {written}");
        require(
            product(shape.iter().copied()) == elements,
            why,
            "give a shape with as many elements as the operand",
        )?;
        Ok(operands[0].with_shape(shape))
    }

    /// Two axes follow each other when as many elements lie outside the one as outside the other.
    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let mut map = IndexMap::opaque(operands, result);
        let (old, new) = (&operands[0].shape, &result.shape);
        let count = |extents: &[usize]| extents.iter().product::<usize>();
        for axis in (0..new.len()).filter(|&axis| new[axis] > 1 && result.elements() > 0) {
            if let Some(own) = (0..old.len())
                .find(|&own| old[own] > 1 && count(&old[..own]) == count(&new[..axis]))
            {
                let (inner, own_inner) = (count(&new[axis + 1..]), count(&old[own + 1..]));
                let common = gcd(inner, own_inner);
                map.operands[0][own] = Reach::blocks(axis, inner / common, own_inner / common);
                map.grains[axis] = Some(own_inner / common);
            }
        }
        map
    }

    fn restrict(&mut self, part: &Part<'_>) {
        self.shape[part.axis] = part.range.len() as i64;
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
    fn inverse(&self) -> Vec<usize> {
        let mut inverse = self.perm.clone();
        self.perm.iter().enumerate().for_each(|(axis, &own)| inverse[own] = axis);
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
        IndexMap::new(
            vec![self.inverse().into_iter().map(|axis| Reach::same(Along::Axis(axis))).collect()],
            result,
        )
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

impl Semantics for Slice {
    /// In normal form each start is the first index taken, and a rising slice ends just past its
    /// last.
    fn check(&mut self, operands: &[Type]) -> Typed {
        let lengths = [self.ends.len(), self.axes.len(), self.steps.len()];
        require(
            lengths == [self.starts.len(); 3],
            "starts, ends, axes and steps differ in length",
            FIX_ATTRIBUTES,
        )?;
        require(!self.steps.contains(&0), "a step is 0", FIX_ATTRIBUTES)?;
        let mut result = operands[0].clone();
        for (i, &axis) in self.axes.iter().enumerate() {
            let extent = result.shape[axis] as i64;
            let step = self.steps[i].clamp(-extent - 1, extent + 1);
            let [start, end] = [self.starts[i], self.ends[i]]
                .map(|bound| if bound < 0 { bound + extent } else { bound });
            let (start, distance) = match step > 0 {
                true => (start.clamp(0, extent), end.clamp(0, extent) - start.clamp(0, extent)),
                false => (
                    start.max(0).min(extent - 1),
                    start.max(0).min(extent - 1) - end.max(-1).min(extent - 1),
                ),
            };
            let count = (distance.max(0) + step.abs() - 1) / step.abs();
            let last = start + (count - 1) * step;
            (self.starts[i], self.ends[i], self.steps[i]) = match count {
                0 => (0, 0, 1),
                1 => (start, start + 1, 1),
                _ if step > 0 => (start, last + 1, step),
                _ => (start, if last == 0 { -extent - 1 } else { last - 1 }, step),
            };
            result = result.with_extent(axis, count as usize);
        }
        Ok(result)
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        let mut map = IndexMap::parallel(1, result, |axis| self.axes.contains(&axis));
        for (i, &axis) in self.axes.iter().enumerate().filter(|&(i, _)| self.steps[i] > 0) {
            map.operands[0][axis] =
                Reach::sliding(Along::Axis(axis), self.steps[i] as usize, self.starts[i], 1);
            map.grains[axis] = Some(1);
        }
        map
    }

    fn restrict(&mut self, part: &Part<'_>) {
        if let Some(i) = self.axes.iter().position(|&axis| axis == part.axis) {
            (self.starts[i], self.ends[i]) = (0, part.read.len() as i64);
        }
    }

    fn is_view(&self) -> bool {
        true
    }

    fn view(&self, operand: &View, result: &[usize]) -> Option<View> {
        let step = |view: View, (i, &axis): (usize, &usize)| {
            view.stepped(axis, self.starts[i] as usize, result[axis], self.steps[i] as isize)
        };
        Some(self.axes.iter().enumerate().fold(operand.clone(), step))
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

    fn restrict(&mut self, part: &Part<'_>) {
        self.shape[part.axis] = part.range.len();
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
