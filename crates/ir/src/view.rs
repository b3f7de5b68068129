//! Strided views: the map from a value's indices to a buffer's elements.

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
    axes: SmallVec<[(usize, isize); 4]>,
}

impl View {
    /// A view from the position of index zero, and each axis's extent and stride.
    pub fn new(offset: isize, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let axes =
            axes.into_iter().map(|(extent, stride)| (extent, if extent <= 1 { 0 } else { stride }));
        let mut view = Self { offset, axes: axes.collect() };
        if view.axes.iter().any(|axis| axis.0 == 0) {
            view.offset = 0;
            view.axes.iter_mut().for_each(|axis| axis.1 = 0);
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
        self.axes.iter().map(|axis| axis.0).collect()
    }

    /// The number of indices.
    pub fn elements(&self) -> usize {
        self.axes.iter().map(|axis| axis.0).product()
    }

    /// The same view, moved along its buffer.
    pub fn shifted(&self, by: isize) -> Self {
        Self::new(self.offset + by, self.axes.iter().copied())
    }

    /// Whether the elements lie in row-major order with no gaps.
    pub fn is_dense(&self) -> bool {
        self.axes == Self::dense(&self.shape()).axes
    }

    /// Whether two indices may reach one element, so that the view can't be written.
    pub fn repeats(&self) -> bool {
        let mut reach = 0;
        self.elements() > 0
            && self.by_stride().into_iter().any(|(extent, stride)| {
                let collides = stride <= reach;
                reach += stride * (extent - 1);
                collides
            })
    }

    /// The positions from the lowest element to just past the highest.
    pub fn span(&self) -> Range<isize> {
        if self.elements() == 0 {
            return 0..0;
        }
        let reaches = self.axes.iter().map(|&(extent, stride)| stride * (extent as isize - 1));
        reaches.fold(self.offset..self.offset + 1, |span, reach| {
            span.start + reach.min(0)..span.end + reach.max(0)
        })
    }

    /// The axes longer than 1, with their strides made positive, finest first.
    pub fn by_stride(&self) -> SmallVec<[(usize, usize); 4]> {
        let moving = self.axes.iter().filter(|axis| axis.0 > 1);
        let mut axes: SmallVec<[_; 4]> =
            moving.map(|&(extent, stride)| (extent, stride.unsigned_abs())).collect();
        axes.sort_by_key(|axis| axis.1);
        axes
    }

    /// The view of a box of the indices.
    pub fn region(&self, region: &Region) -> Self {
        let axes = || self.axes.iter().zip(&region.0);
        let skipped: isize = axes().map(|(axis, range)| axis.1 * range.start as isize).sum();
        Self::new(self.offset + skipped, axes().map(|(axis, range)| (range.len(), axis.1)))
    }

    /// Takes `count` indices of one axis, from `start` in steps of `step`.
    pub fn stepped(&self, axis: usize, start: usize, count: usize, step: isize) -> Self {
        let mut axes = self.axes.clone();
        let stride = axes[axis].1;
        axes[axis] = (count, if count > 1 { stride * step } else { 0 });
        Self::new(self.offset + stride * start as isize, axes)
    }

    /// The view whose axis `i` is this one's axis `order[i]`.
    pub fn permuted(&self, order: &[usize]) -> Self {
        Self::new(self.offset, order.iter().map(|&axis| self.axes[axis]))
    }

    /// The view broadcast to `shape`.
    pub fn expanded(&self, shape: &[usize]) -> Self {
        let added = shape.len() - self.axes.len();
        let stride = |axis: usize| axis.checked_sub(added).map_or(0, |own| self.axes[own].1);
        Self::new(self.offset, (0..shape.len()).map(|axis| (shape[axis], stride(axis))))
    }

    /// The same elements in the same row-major order under another shape, if strides can say that.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        if self.elements() == 0 {
            return Some(Self::dense(shape));
        }
        let mut old = self.axes.iter().rev().filter(|axis| axis.0 > 1);
        let mut axes: SmallVec<[(usize, isize); 4]> = SmallVec::new();
        // The evenly spaced run of elements that new axes are being carved from, innermost first.
        let (mut left, mut stride) = (1, 0);
        for &extent in shape.iter().rev() {
            while left % extent != 0 {
                let &(next_extent, next_stride) = old.next()?;
                if left == 1 {
                    stride = next_stride;
                } else if next_stride != stride * left as isize {
                    return None;
                }
                left *= next_extent;
            }
            axes.push((extent, stride));
            left /= extent;
            stride *= extent as isize;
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
