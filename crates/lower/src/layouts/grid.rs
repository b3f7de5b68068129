//! Grids: a tensor cut into even boxes, so that each tile reads little to compute its own.

use std::ops::Range;

use tuck_ir::{Region, Type};
use tuck_ops::{Along, IndexMap, Meaning, Reach};

/// A shape, with the number of parts that each axis is cut into.
#[derive(Clone)]
pub(super) struct Grid {
    shape: Vec<usize>,
    counts: Vec<usize>,
}

impl Grid {
    /// At most `parts` boxes. It keeps doubling the cuts of whichever axis leaves the largest box
    /// cheapest.
    fn new(
        shape: &[usize],
        parts: usize,
        may_cut: impl Fn(usize) -> bool,
        cost: impl Fn(&[usize]) -> u128,
    ) -> Self {
        let mut counts = vec![1; shape.len()];
        loop {
            let boxes: usize = counts.iter().product();
            let finer = (0..shape.len()).filter(|&axis| may_cut(axis)).filter_map(|axis| {
                let mut finer = counts.clone();
                let most = shape[axis].min(parts / (boxes / counts[axis]));
                // An axis that can be cut to single indices is, since halving it again would be
                // uneven.
                finer[axis] = if most == shape[axis] && most < 4 * counts[axis] {
                    most
                } else {
                    most.min(2 * counts[axis])
                };
                (finer[axis] > counts[axis]).then_some(finer)
            });
            let largest = |counts: &[usize]| {
                shape.iter().zip(counts).map(|(extent, &n)| extent.div_ceil(n)).collect::<Vec<_>>()
            };
            match finer.min_by_key(|counts| cost(&largest(counts))) {
                Some(finer) => counts = finer,
                None => return Self { shape: shape.into(), counts },
            }
        }
    }

    /// The most even boxes, with the outer axes cut first.
    pub(super) fn even(shape: &[usize], parts: usize, may_cut: impl Fn(usize) -> bool) -> Self {
        Self::new(shape, parts, may_cut, |extents| extents.iter().product::<usize>() as u128)
    }

    /// The boxes of an op's result for which a tile touches the fewest bytes.
    pub(super) fn of_work(meaning: &Meaning, parts: usize) -> Self {
        let map = meaning.local_index_map();
        let cost = |extents: &[usize]| {
            let read = |(reach, &extent): (&Reach, &usize)| match reach {
                Reach::Window(window) if let Along::Axis(axis) = window.along => {
                    (window.end(extents[axis] as i64) - window.first(0))
                        .clamp(1, extent.max(1) as i64) as u128
                }
                _ => extent as u128,
            };
            let bytes = |(reaches, ty): (&Vec<Reach>, &Type)| {
                reaches.iter().zip(ty.shape.iter()).map(read).product::<u128>()
                    * ty.dtype.bytes() as u128
            };
            let written = extents.iter().product::<usize>() * meaning.result.dtype.bytes();
            map.operands.iter().zip(&meaning.operands).map(bytes).sum::<u128>() + written as u128
        };
        Self::new(&meaning.result.shape, parts, |_| true, cost)
    }

    pub(super) fn len(&self) -> usize {
        self.counts.iter().product()
    }

    fn range(&self, axis: usize, part: usize) -> Range<usize> {
        let start = |part: usize| {
            (part as u128 * self.shape[axis] as u128 / self.counts[axis] as u128) as usize
        };
        start(part)..start(part + 1)
    }

    /// Which part of an axis a box has.
    fn part(&self, number: usize, axis: usize) -> usize {
        number / self.counts[axis + 1..].iter().product::<usize>() % self.counts[axis]
    }

    /// The boxes, in row-major order.
    pub(super) fn regions(&self) -> impl Iterator<Item = Region> {
        let region = |number| {
            Region(
                (0..self.shape.len())
                    .map(|axis| self.range(axis, self.part(number, axis)))
                    .collect(),
            )
        };
        (0..self.len()).map(region)
    }

    /// Divides an operand among the boxes of the result: regions that don't overlap, each with the
    /// boxes that read it.
    pub(super) fn readers(
        &self,
        map: &IndexMap,
        operand: usize,
        shape: &[usize],
    ) -> Vec<(Region, Vec<usize>)> {
        let followers: Vec<_> = (0..self.shape.len())
            .filter_map(|axis| Some((axis, map.follower(operand, Along::Axis(axis))?)))
            .collect();
        let mut readers = std::collections::BTreeMap::<Vec<usize>, Vec<usize>>::new();
        for number in 0..self.len() {
            readers
                .entry(followers.iter().map(|(axis, _)| self.part(number, *axis)).collect())
                .or_default()
                .push(number);
        }
        let region = |parts: &[usize]| {
            followers.iter().zip(parts).fold(
                Region::whole(shape),
                |region, (&(axis, (own, window)), &part)| {
                    // Where windows overlap, each part keeps what lies before the next one starts.
                    let start = |part: usize| match part {
                        0 => 0,
                        _ if part == self.counts[axis] => shape[own],
                        _ => window.read(&self.range(axis, part), shape[own]).start,
                    };
                    region.with(own, start(part)..start(part + 1))
                },
            )
        };
        let regions = readers.into_iter().map(|(parts, boxes)| (region(&parts), boxes));
        regions.filter(|(region, _)| !region.is_empty()).collect()
    }
}
