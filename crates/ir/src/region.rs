//! Boxes of indices.

use std::fmt;
use std::ops::Range;

use crate::listed;

/// A box of indices: one half-open range on each axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Region(pub Vec<Range<usize>>);

impl Region {
    /// All of a tensor of this shape.
    pub fn whole(shape: &[usize]) -> Self {
        Self(shape.iter().map(|&extent| 0..extent).collect())
    }

    /// The range on one axis.
    pub fn range(&self, axis: usize) -> Range<usize> {
        self.0[axis].clone()
    }

    /// The range on each axis, to change.
    pub fn ranges_mut(&mut self) -> &mut Vec<Range<usize>> {
        &mut self.0
    }

    /// The same box with another range on one axis.
    pub fn with(mut self, axis: usize, range: Range<usize>) -> Self {
        self.0[axis] = range;
        self
    }

    /// The extent on each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.0.iter().map(Range::len).collect()
    }

    /// Whether the box holds no index.
    pub fn is_empty(&self) -> bool {
        self.0.iter().any(Range::is_empty)
    }

    /// What is left of this box without `hole`, as disjoint boxes.
    pub fn without(&self, hole: &Self) -> Vec<Self> {
        // Axis by axis, the slabs on either side of the hole are cut off what remains.
        let mut slabs = Vec::new();
        let mut remaining = self.clone();
        for (axis, hole) in hole.0.iter().enumerate() {
            let Range { start, end } = remaining.range(axis);
            let inside = hole.start.max(start)..hole.end.min(end);
            if inside.is_empty() {
                return vec![self.clone()];
            }
            slabs.push(remaining.clone().with(axis, start..inside.start));
            slabs.push(remaining.clone().with(axis, inside.end..end));
            remaining = remaining.with(axis, inside);
        }
        slabs.retain(|slab| !slab.is_empty());
        slabs
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = self.0.iter().map(|range| format!("{}:{}", range.start, range.end));
        write!(f, "[{}]", listed(ranges))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hole_leaves_a_ring() {
        let ring = Region::whole(&[4, 4]).without(&Region(vec![1..3, 1..4]));
        assert_eq!(listed(ring), "[0:1, 0:4], [3:4, 0:4], [1:3, 0:1]");
    }
}
