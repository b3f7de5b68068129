//! Assignment to a slice.

use tuck_ir::{Type, View};

use super::{FIX_SHAPES, Semantics, Slice, Typed, require, same_dtype};
use crate::IndexMap;

primitive! {
    /// `x`, with `updates` in place of what `slice` would take of it.
    UpdateSlice = "update_slice" ("x, updates") {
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

impl UpdateSlice {
    /// The op that replaces what this slice takes.
    pub(crate) fn of(Slice { starts, ends, axes, steps }: Slice) -> Self {
        Self { starts, ends, axes, steps }
    }

    fn slice(&self) -> Slice {
        let Self { starts, ends, axes, steps } = self.clone();
        Slice { starts, ends, axes, steps }
    }

    /// The elements of the `result` that updates of this shape go to.
    pub fn target(&self, result: &View, updates: &[usize]) -> Option<View> {
        self.slice().view(result, updates)
    }
}

impl Semantics for UpdateSlice {
    fn check(&mut self, operands: &[Type]) -> Typed {
        same_dtype(operands)?;
        let mut slice = self.slice();
        let taken = slice.check(operands)?;
        require(operands[1] == taken, format_args!("`updates` must be {taken}"), FIX_SHAPES)?;
        *self = Self::of(slice);
        Ok(operands[0].clone())
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        IndexMap::pointwise_except(2, result, |axis| self.axes.contains(&axis))
    }

    fn updates(&self) -> bool {
        true
    }
}
