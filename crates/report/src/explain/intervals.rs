//! Ranges that can be asked which of them meet another, without a look at each.

use std::ops::Range;

/// Items over ranges, as a balanced tree that is implicit in their order: the root of a run is its
/// middle.
pub(super) struct Intervals<T> {
    /// By rising start.
    items: Vec<(Range<usize>, T)>,
    /// The highest end under each item.
    reach: Vec<usize>,
    /// Every end, in rising order.
    ends: Vec<usize>,
}

impl<T> Intervals<T> {
    /// An empty range meets nothing, so it is left out.
    pub(super) fn new(mut items: Vec<(Range<usize>, T)>) -> Self {
        items.retain(|(range, _)| !range.is_empty());
        items.sort_by_key(|(range, _)| range.start);
        let mut ends: Vec<_> = items.iter().map(|(range, _)| range.end).collect();
        let mut reach = ends.clone();
        raise(&mut reach);
        ends.sort_unstable();
        Self { items, reach, ends }
    }

    /// From the lowest start to the highest end.
    pub(super) fn hull(&self) -> Range<usize> {
        self.items.first().zip(self.ends.last()).map_or(0..0, |((first, _), &end)| first.start..end)
    }

    /// How many items meet a range, which must not be empty.
    pub(super) fn count(&self, range: &Range<usize>) -> usize {
        self.items.partition_point(|(own, _)| own.start < range.end)
            - self.ends.partition_point(|&end| end <= range.start)
    }

    /// The items that meet a range, which must not be empty. Each is found only when it is asked
    /// for.
    pub(super) fn meeting(&self, range: &Range<usize>) -> impl Iterator<Item = &T> {
        let mut runs = Vec::from_iter(std::iter::once(0..self.items.len()));
        std::iter::from_fn(move || {
            loop {
                let run = runs.pop()?;
                let root = run.start + run.len() / 2;
                if run.is_empty()
                    || self.reach[root] <= range.start
                    || self.items[run.start].0.start >= range.end
                {
                    continue;
                }
                runs.extend([root + 1..run.end, run.start..root]);
                let (own, item) = &self.items[root];
                if own.start < range.end && range.start < own.end {
                    return Some(item);
                }
            }
        })
    }
}

/// Raises each root to the highest end under it, and gives the highest of all.
fn raise(ends: &mut [usize]) -> usize {
    let (before, rest) = ends.split_at_mut(ends.len() / 2);
    let Some((root, after)) = rest.split_first_mut() else { return 0 };
    *root = raise(before).max(*root).max(raise(after));
    *root
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_scan_would() {
        let ranges: Vec<_> =
            (0..200).map(|index| index * 37 % 101..index * 37 % 101 + index % 23).collect();
        let intervals = Intervals::new(ranges.iter().cloned().zip(0..).collect());
        for asked in (0..130).flat_map(|start| [start..start + 1, start..start + 17]) {
            let meets = |&index: &usize| {
                ranges[index].start.max(asked.start) < ranges[index].end.min(asked.end)
            };
            let mut found: Vec<usize> = intervals.meeting(&asked).copied().collect();
            found.sort_unstable();
            assert_eq!(found, (0..ranges.len()).filter(meets).collect::<Vec<_>>());
            assert_eq!(intervals.count(&asked), found.len());
        }
    }
}
