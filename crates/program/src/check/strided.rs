//! Strided boxes of bytes, and whether two share one. The answer is exact.

use std::ops::Range;

use rustc_hash::FxHashSet;
use tuck_ir::View;

/// The bytes `first + Σ stride × i`, for each `i` from 0 to its axis's `last`.
#[derive(Clone, Debug)]
pub(super) struct Strided {
    first: i64,
    /// Each axis's positive stride and last index, finest first. Without any, the box is empty.
    axes: Vec<(i64, i64)>,
}

impl Strided {
    pub(super) fn new(base: usize, view: &View, element: usize) -> Self {
        if view.elements() == 0 {
            return Self { first: 0, axes: Vec::new() };
        }
        let element = element as i64;
        let mut first = base as i64 + view.offset() as i64 * element;
        let mut axes = vec![(1, element - 1)];
        for &(extent, stride) in view.axes().iter().filter(|axis| axis.1 != 0) {
            let (stride, last) = (stride as i64 * element, extent as i64 - 1);
            first += (stride * last).min(0);
            axes.push((stride.abs(), last));
        }
        Self { first, axes: joined(axes) }
    }

    pub(super) fn span(&self) -> Range<i64> {
        self.first..self.first + reach(&self.axes) + i64::from(!self.axes.is_empty())
    }

    /// Counting down from the other box's last byte turns `a = b` into one sum of non-negative
    /// terms.
    pub(super) fn meets(&self, other: &Self) -> bool {
        let (own, others) = (self.span(), other.span());
        if own.start.max(others.start) >= own.end.min(others.end) {
            return false;
        }
        let axes = joined([&self.axes[..], &other.axes].concat());
        let mut pending = vec![(axes.len(), others.end - 1 - own.start)];
        let mut seen = FxHashSet::default();
        while let Some((count, target)) = pending.pop() {
            let Some((&(stride, last), finer)) = axes[..count].split_last() else { return true };
            let least = ((target - reach(finer)).max(0) + stride - 1) / stride;
            let rests = (least..=last.min(target / stride))
                .map(|index| (finer.len(), target - index * stride));
            pending.extend(rests.filter(|rest| seen.insert(*rest)));
        }
        false
    }
}

fn reach(axes: &[(i64, i64)]) -> i64 {
    axes.iter().map(|(stride, last)| stride * last).sum()
}

/// The same sums with fewer axes: one absorbs another whose steps it can fill in.
fn joined(mut axes: Vec<(i64, i64)>) -> Vec<(i64, i64)> {
    axes.sort_unstable();
    let mut joined: Vec<(i64, i64)> = Vec::with_capacity(axes.len());
    for (stride, last) in axes {
        match joined.last_mut() {
            Some((finer, count)) if stride % *finer == 0 && stride / *finer <= *count + 1 => {
                *count += stride / *finer * last
            }
            _ => joined.push((stride, last)),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(base: usize, view: &View, element: usize) -> FxHashSet<isize> {
        let spread = |all: Vec<isize>, &(extent, stride): &(usize, isize)| {
            all.iter().flat_map(|at| (0..extent as isize).map(move |i| at + i * stride)).collect()
        };
        let elements = view.axes().iter().fold(vec![view.offset()], spread);
        elements
            .iter()
            .flat_map(|at| {
                (0..element).map(move |byte| (base + byte) as isize + at * element as isize)
            })
            .collect()
    }

    #[test]
    fn overlap_agrees_with_counting_every_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = || {
            let axes: Vec<_> = (0..random.usize(0..4))
                .map(|_| (random.usize(0..5), random.isize(-12..13)))
                .collect();
            (random.usize(0..24), View::new(random.isize(0..12), axes), 1 << random.usize(0..3))
        };
        let mut met = 0;
        for _ in 0..20_000 {
            let (a, b) = (draw(), draw());
            let expected = !bytes(a.0, &a.1, a.2).is_disjoint(&bytes(b.0, &b.1, b.2));
            assert_eq!(
                Strided::new(a.0, &a.1, a.2).meets(&Strided::new(b.0, &b.1, b.2)),
                expected,
                "{a:?} {b:?}"
            );
            met += usize::from(expected);
        }
        assert!((1_000..19_000).contains(&met));
    }
}
