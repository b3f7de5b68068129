//! Strided views: the map from a value's indices to a buffer's elements.
//!
//! Index `[i, j]` lies at `offset + i * strides[0] + j * strides[1]`. So a slice, a transpose, a
//! reversal and a broadcast each change only the view, and so do many reshapes.

use std::ops::Range;

use smallvec::SmallVec;

use crate::Region;

/// Where each index of a value lies in a buffer, counted in elements.
///
/// An axis of extent 1 always has stride 0, and an empty view is all zeros, so equal maps are equal
/// views.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    offset: isize,
    /// Each axis's extent and stride, outermost first.
    axes: SmallVec<[(usize, isize); 4]>,
}

impl View {
    /// A view from the position of index zero, and each axis's extent and stride.
    pub fn new(offset: isize, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let axes =
            axes.into_iter().map(|(extent, stride)| (extent, if extent <= 1 { 0 } else { stride }));
        let mut view = Self { offset, axes: axes.collect() };
        if view.extents().any(|extent| extent == 0) {
            view.offset = 0;
            for (_, stride) in &mut view.axes {
                *stride = 0;
            }
        }
        view
    }

    /// The row-major view of a whole buffer.
    pub fn dense(shape: &[usize]) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
        Self::new(0, (0..shape.len()).map(|axis| (shape[axis], stride(axis))))
    }

    /// The position of index zero.
    pub fn offset(&self) -> isize {
        self.offset
    }

    /// Each axis's extent and stride.
    pub fn axes(&self) -> &[(usize, isize)] {
        &self.axes
    }

    /// Each axis's extent.
    pub fn shape(&self) -> Vec<usize> {
        self.extents().collect()
    }

    /// Whether its axes have these extents.
    pub fn has_shape(&self, shape: &[usize]) -> bool {
        self.extents().eq(shape.iter().copied())
    }

    fn extents(&self) -> impl Iterator<Item = usize> {
        self.axes.iter().map(|&(extent, _)| extent)
    }

    /// The number of indices.
    pub fn elements(&self) -> usize {
        self.extents().product()
    }

    /// The same view, moved along its buffer.
    pub fn shifted(&self, by: isize) -> Self {
        let is_empty = self.extents().any(|extent| extent == 0);
        let offset = if is_empty { 0 } else { self.offset + by };
        Self { offset, axes: SmallVec::from_slice(&self.axes) }
    }

    /// Whether the elements lie in row-major order with no gaps.
    pub fn is_dense(&self) -> bool {
        let mut inner_elements: usize = 1;
        for &(extent, stride) in self.axes.iter().rev() {
            if extent > 1 && stride != inner_elements as isize {
                return self.elements() == 0;
            }
            inner_elements = inner_elements.saturating_mul(extent);
        }
        true
    }

    /// Whether two indices may reach one element, so that the view can't be written.
    pub fn repeats(&self) -> bool {
        if self.elements() == 0 {
            return false;
        }
        // It is safe if each axis steps clear of all that the finer ones reach together.
        let mut reach = 0;
        for (extent, stride) in self.by_stride() {
            if stride <= reach {
                return true;
            }
            reach += stride * (extent - 1);
        }
        false
    }

    /// The positions from the lowest element to just past the highest.
    pub fn span(&self) -> Range<isize> {
        if self.elements() == 0 {
            return 0..0;
        }
        let mut span = self.offset..self.offset + 1;
        for &(extent, stride) in &self.axes {
            let reach = stride * (extent as isize - 1);
            span.start += reach.min(0);
            span.end += reach.max(0);
        }
        span
    }

    /// The axes longer than 1, with their strides made positive, finest first.
    pub fn by_stride(&self) -> SmallVec<[(usize, usize); 4]> {
        let long = self.axes.iter().filter(|&&(extent, _)| extent > 1);
        let mut axes: SmallVec<[_; 4]> =
            long.map(|&(extent, stride)| (extent, stride.unsigned_abs())).collect();
        axes.sort_by_key(|&(_, stride)| stride);
        axes
    }

    /// The view of a box of the indices.
    pub fn region(&self, region: &Region) -> Self {
        let Region(ranges) = region;
        let axes = || ranges.iter().zip(self.axes.iter().map(|&(_, stride)| stride));
        let skipped: isize = axes().map(|(range, stride)| range.start as isize * stride).sum();
        Self::new(self.offset + skipped, axes().map(|(range, stride)| (range.len(), stride)))
    }

    /// Takes `count` indices of one axis, from `start` in steps of `step`.
    pub fn stepped(&self, axis: usize, start: usize, count: usize, step: isize) -> Self {
        let mut axes = self.axes.clone();
        let (_, stride) = axes[axis];
        // A step that is never taken may be long enough to overflow.
        axes[axis] = (count, if count > 1 { stride * step } else { 0 });
        Self::new(self.offset + stride * start as isize, axes)
    }

    /// The view whose axis `i` is this one's axis `order[i]`.
    pub fn permuted(&self, order: &[usize]) -> Self {
        Self::new(self.offset, order.iter().map(|&axis| self.axes[axis]))
    }

    /// The view broadcast to `shape`.
    pub fn expanded(&self, shape: &[usize]) -> Self {
        // New axes come first and don't move. An axis of extent 1 has a stride of 0 already.
        let added = std::iter::repeat_n(0, shape.len() - self.axes.len());
        let strides = added.chain(self.axes.iter().map(|&(_, stride)| stride));
        Self::new(self.offset, shape.iter().copied().zip(strides))
    }

    /// The same elements in the same row-major order under another shape, if strides can say that.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        if self.elements() == 0 {
            return Some(Self::dense(shape));
        }
        let mut old_axes = self.axes.iter().rev().filter(|&&(extent, _)| extent > 1);
        let mut axes: SmallVec<[(usize, isize); 4]> = SmallVec::new();
        // New axes are carved, innermost first, from a run of evenly spaced elements.
        let mut run_length = 1;
        let mut run_stride = 0;
        for &extent in shape.iter().rev() {
            // Lengthen the run with old axes until the new one divides it.
            while run_length % extent != 0 {
                let &(old_extent, old_stride) = old_axes.next()?;
                if run_length == 1 {
                    run_stride = old_stride;
                } else if old_stride != run_stride * run_length as isize {
                    // The new axis would have to jump a gap.
                    return None;
                }
                run_length *= old_extent;
            }
            axes.push((extent, run_stride));
            run_length /= extent;
            run_stride *= extent as isize;
        }
        Some(Self::new(self.offset, axes.into_iter().rev()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reshape_is_a_view_only_for_some_strides() {
        let transposed = View::dense(&[4, 6]).permuted(&[1, 0]);
        assert_eq!(transposed.reshaped(&[24]), None);
        assert_eq!(
            transposed.reshaped(&[2, 3, 1, 4]),
            Some(View::new(0, [(2, 3), (3, 1), (1, 0), (4, 6)]))
        );
        assert_eq!(View::dense(&[4, 6]).reshaped(&[3, 8]), Some(View::dense(&[3, 8])));
    }

    #[test]
    fn a_broadcast_repeats_and_a_reversal_does_not() {
        assert!(View::dense(&[1, 4]).expanded(&[3, 4]).repeats());
        let reversed = View::dense(&[7]).stepped(0, 6, 7, -1);
        assert!(!reversed.repeats());
        assert_eq!(reversed.span(), 0..7);
    }
}
