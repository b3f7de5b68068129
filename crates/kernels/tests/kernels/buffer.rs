//! Memory for a tensor, with guard bytes that show a stray read or write.

use fastrand::Rng;
use tuck_ir::{DType, Tensor, Type, View};
use tuck_kernels::Place;

/// NaN in every float type, so that reading it spoils the result.
const GUARD: u8 = 0xFF;
/// How many elements of guards lie at each end.
const MARGIN: usize = 64;

/// How the axes of a tensor lie in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum AxisOrder {
    Dense,
    /// The last axis but one is outermost, as in a piece of some rows.
    RowsFirst,
    /// The last two axes are swapped.
    Transposed,
    /// The axes are in any order and direction, with gaps, at an odd address.
    Scrambled,
}

impl AxisOrder {
    pub(crate) const ALL: [Self; 4] =
        [Self::Dense, Self::RowsFirst, Self::Transposed, Self::Scrambled];

    /// The axes, outermost first.
    fn axes(self, rank: usize, rng: &mut Rng) -> Vec<usize> {
        let mut axes: Vec<usize> = (0..rank).collect();
        match self {
            Self::RowsFirst if rank > 2 => axes[..rank - 1].rotate_right(1),
            Self::Transposed if rank > 1 => axes.swap(rank - 2, rank - 1),
            Self::Scrambled => rng.shuffle(&mut axes),
            _ => {}
        }
        axes
    }
}

/// A tensor's elements among guard bytes.
#[derive(Clone, PartialEq)]
pub(crate) struct GuardedBuffer {
    bytes: Vec<u8>,
    /// The byte that the view counts from.
    misalignment: usize,
    view: View,
}

impl GuardedBuffer {
    pub(crate) fn new(ty: &Type, order: AxisOrder, rng: &mut Rng) -> Self {
        let is_scrambled = order == AxisOrder::Scrambled;
        let outermost_first = order.axes(ty.rank(), rng);

        let mut axes = vec![(0, 0); ty.rank()];
        let mut offset = MARGIN;
        let mut stride = if is_scrambled { rng.usize(1..3) } else { 1 };
        for &axis in outermost_first.iter().rev() {
            let extent = ty.shape[axis];
            if is_scrambled && rng.bool() {
                axes[axis] = (extent, -(stride as isize));
                offset += stride * extent.saturating_sub(1);
            } else {
                axes[axis] = (extent, stride as isize);
            }
            let gap = if is_scrambled { rng.usize(..3) } else { 0 };
            stride = stride * extent.max(1) + gap;
        }

        Self {
            bytes: vec![GUARD; (stride + 2 * MARGIN) * ty.dtype.bytes()],
            misalignment: usize::from(is_scrambled),
            view: View::new(offset as isize, axes),
        }
    }

    pub(crate) fn place(&mut self, dtype: DType) -> Place {
        let start = self.bytes.as_mut_ptr().wrapping_add(self.misalignment);
        Place::new(start, dtype, self.view.clone())
    }

    /// Takes out the elements, and leaves guard bytes.
    pub(crate) fn take(&mut self, ty: &Type) -> Tensor {
        let width = ty.dtype.bytes();
        let mut dense = Vec::new();
        for position in 0..ty.elements() {
            let start = self.misalignment + self.offset_of(position) * width;
            let element = &mut self.bytes[start..start + width];
            dense.extend_from_slice(element);
            element.fill(GUARD);
        }
        Tensor::from_bytes(ty.clone(), dense).unwrap()
    }

    pub(crate) fn has_only_guards(&self) -> bool {
        self.bytes.iter().all(|&byte| byte == GUARD)
    }

    /// It doesn't ask a [`Place`], which is under test.
    fn offset_of(&self, mut position: usize) -> usize {
        let mut offset = self.view.offset();
        for &(extent, stride) in self.view.axes().iter().rev() {
            offset += (position % extent) as isize * stride;
            position /= extent;
        }
        offset as usize
    }
}
