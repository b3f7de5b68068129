//! An interval tree: it finds the ranges that overlap a given one, without a look at each.
//!
//! The tree is implicit in a list that is sorted by start. The root of any run of the list is its
//! middle item, and the halves on either side are its subtrees.

use std::ops::Range;

/// Whether two ranges have an element in common.
pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// An item, and the range that it covers.
#[derive(Clone)]
pub(super) struct Ranged<T> {
    pub(super) range: Range<usize>,
    pub(super) item: T,
}

pub(super) struct IntervalTree<T> {
    /// By rising start.
    entries: Vec<Ranged<T>>,
    /// For each entry, the highest end in the subtree that it is the root of.
    subtree_ends: Vec<usize>,
    /// Every end, in rising order.
    sorted_ends: Vec<usize>,
}

impl<T> IntervalTree<T> {
    pub(super) fn new(mut entries: Vec<Ranged<T>>) -> Self {
        // An empty range overlaps nothing, and would upset `count`.
        entries.retain(|entry| !entry.range.is_empty());
        entries.sort_by_key(|entry| entry.range.start);

        let mut subtree_ends: Vec<_> = entries.iter().map(|entry| entry.range.end).collect();
        let mut sorted_ends = subtree_ends.clone();
        raise_roots(&mut subtree_ends);
        sorted_ends.sort_unstable();
        Self { entries, subtree_ends, sorted_ends }
    }

    /// From the lowest start to the highest end.
    pub(super) fn hull(&self) -> Range<usize> {
        let start = self.entries.first().map_or(0, |first| first.range.start);
        let end = self.sorted_ends.last().copied().unwrap_or(0);
        start..end
    }

    /// How many items overlap a range, which must not be empty.
    pub(super) fn count(&self, range: &Range<usize>) -> usize {
        // Whatever has ended by the range's start has also started before its end.
        let started = self.entries.partition_point(|entry| entry.range.start < range.end);
        let ended = self.sorted_ends.partition_point(|&end| end <= range.start);
        started - ended
    }

    /// The items that overlap a range. Each is found only when it is asked for, so taking the first
    /// few is cheap.
    pub(super) fn overlapping(&self, range: &Range<usize>) -> impl Iterator<Item = &T> {
        let whole_tree = 0..self.entries.len();
        let mut subtrees = vec![whole_tree];
        std::iter::from_fn(move || {
            loop {
                let subtree = subtrees.pop()?;
                if subtree.is_empty() {
                    continue;
                }
                let root = subtree.start + subtree.len() / 2;
                let hull = self.entries[subtree.start].range.start..self.subtree_ends[root];
                if !overlap(&hull, range) {
                    continue;
                }
                subtrees.extend([root + 1..subtree.end, subtree.start..root]);
                if overlap(&self.entries[root].range, range) {
                    return Some(&self.entries[root].item);
                }
            }
        })
    }
}

/// Raises each root to the highest end in its subtree, and gives the highest of all.
fn raise_roots(ends: &mut [usize]) -> usize {
    let (before, rest) = ends.split_at_mut(ends.len() / 2);
    let Some((root, after)) = rest.split_first_mut() else { return 0 };
    *root = raise_roots(before).max(*root).max(raise_roots(after));
    *root
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_scan_would() {
        let mut entries = Vec::new();
        for item in 0..200 {
            let start = item * 37 % 101;
            entries.push(Ranged { range: start..start + item % 23, item });
        }
        let tree = IntervalTree::new(entries.clone());

        for asked in (0..130).flat_map(|start| [start..start + 1, start..start + 17]) {
            let scanned = entries.iter().filter(|entry| overlap(&entry.range, &asked));
            let expected: Vec<usize> = scanned.map(|entry| entry.item).collect();
            let mut found: Vec<usize> = tree.overlapping(&asked).copied().collect();
            found.sort_unstable();
            assert_eq!(found, expected);
            assert_eq!(tree.count(&asked), expected.len());
        }
    }
}
