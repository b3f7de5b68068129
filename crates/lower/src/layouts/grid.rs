//! Grids: a tensor cut into even boxes, one for each tile.
//!
//! A grid is found greedily. It starts as one box, and each round doubles the cuts along the axis
//! that leaves the largest box cheapest. For a matmul the cost is the bytes that a box reads and
//! writes, so its result comes out in near squares, and not in rows.

use std::collections::BTreeMap;
use std::ops::Range;

use tuck_ir::Region;
use tuck_ops::{Along, IndexMap, Meaning, Reach};

/// A shape whose axes are each cut into even intervals. Boxes are numbered in row-major order.
#[derive(Clone)]
pub(super) struct Grid {
    shape: Vec<usize>,
    /// The number of intervals along each axis.
    counts: Vec<usize>,
}

/// A region of an operand, and the boxes of the result that read it.
pub(super) struct ReadRegion {
    pub(super) region: Region,
    pub(super) readers: Vec<usize>,
}

/// An axis of an operand that is read in step with an axis of the grid.
struct FollowedAxis {
    grid_axis: usize,
    operand_axis: usize,
    /// Interval `i` of the grid's axis is given the indices from `edges[i]` to `edges[i + 1]`.
    edges: Vec<usize>,
}

impl Grid {
    /// The most even boxes, with the outer axes cut first.
    pub(super) fn even(shape: &[usize], max_boxes: usize, may_cut: impl Fn(usize) -> bool) -> Self {
        let elements = |extents: &[usize]| extents.iter().product::<usize>() as u128;
        Self::cheapest(shape, max_boxes, may_cut, elements)
    }

    /// The boxes of an op's result for which a tile touches the fewest bytes.
    pub(super) fn of_work(meaning: &Meaning, max_boxes: usize) -> Self {
        let map = meaning.local_index_map();
        let cost = |extents: &[usize]| bytes_touched(meaning, &map, extents);
        Self::cheapest(&meaning.result.shape, max_boxes, |_| true, cost)
    }

    /// `cost` is given the extents of a box. Of equal cuts, the outermost wins.
    fn cheapest(
        shape: &[usize],
        max_boxes: usize,
        may_cut: impl Fn(usize) -> bool,
        cost: impl Fn(&[usize]) -> u128,
    ) -> Self {
        let mut grid = Self { shape: shape.into(), counts: vec![1; shape.len()] };
        loop {
            let axes = (0..shape.len()).filter(|&axis| may_cut(axis));
            let finer_grids = axes.filter_map(|axis| grid.cut_finer(axis, max_boxes));
            match finer_grids.min_by_key(|finer| cost(&finer.largest_box())) {
                Some(finer) => grid = finer,
                None => return grid,
            }
        }
    }

    /// This grid with about twice the intervals along one axis, if there is room for any more.
    fn cut_finer(&self, axis: usize, max_boxes: usize) -> Option<Self> {
        let count = self.counts[axis];
        let extent = self.shape[axis];
        let boxes_per_interval = self.box_count() / count;
        let most = extent.min(max_boxes / boxes_per_interval);

        // An axis that is nearly down to single indices goes there at once, since one more halving
        // would leave it uneven.
        let finer_count =
            if most == extent && most < 4 * count { most } else { most.min(2 * count) };
        if finer_count <= count {
            return None;
        }
        let mut finer = self.clone();
        finer.counts[axis] = finer_count;
        Some(finer)
    }

    fn largest_box(&self) -> Vec<usize> {
        self.shape.iter().zip(&self.counts).map(|(extent, &count)| extent.div_ceil(count)).collect()
    }

    pub(super) fn box_count(&self) -> usize {
        self.counts.iter().product()
    }

    /// The indices of one interval of an axis.
    fn indices(&self, axis: usize, interval: usize) -> Range<usize> {
        let extent = self.shape[axis] as u128;
        let count = self.counts[axis] as u128;
        let start = |interval: usize| (interval as u128 * extent / count) as usize;
        start(interval)..start(interval + 1)
    }

    /// Which interval of an axis a box lies in.
    fn interval_of(&self, box_number: usize, axis: usize) -> usize {
        let inner_boxes: usize = self.counts[axis + 1..].iter().product();
        box_number / inner_boxes % self.counts[axis]
    }

    fn region(&self, box_number: usize) -> Region {
        let range = |axis| self.indices(axis, self.interval_of(box_number, axis));
        Region((0..self.shape.len()).map(range).collect())
    }

    /// The boxes, in order.
    pub(super) fn regions(&self) -> impl Iterator<Item = Region> {
        (0..self.box_count()).map(|box_number| self.region(box_number))
    }

    /// Divides an operand of this `shape` into regions that don't overlap, by the boxes of the
    /// result that read them. Of a matmul's left operand, a row of boxes reads one band of rows.
    pub(super) fn read_regions(
        &self,
        map: &IndexMap,
        operand: usize,
        shape: &[usize],
    ) -> Vec<ReadRegion> {
        let followed = self.followed_axes(map, operand, shape);

        // Boxes that differ only along axes that the operand doesn't follow read the same region.
        let mut readers_of: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
        for box_number in 0..self.box_count() {
            let intervals = followed.iter().map(|it| self.interval_of(box_number, it.grid_axis));
            readers_of.entry(intervals.collect()).or_default().push(box_number);
        }

        let mut regions = Vec::new();
        for (intervals, readers) in readers_of {
            let mut region = Region::whole(shape);
            for (axis, interval) in followed.iter().zip(intervals) {
                let indices = axis.edges[interval]..axis.edges[interval + 1];
                region = region.with(axis.operand_axis, indices);
            }
            if !region.is_empty() {
                regions.push(ReadRegion { region, readers });
            }
        }
        regions
    }

    fn followed_axes(&self, map: &IndexMap, operand: usize, shape: &[usize]) -> Vec<FollowedAxis> {
        let mut followed = Vec::new();
        for (grid_axis, &count) in self.counts.iter().enumerate() {
            let Some((operand_axis, window)) = map.follower(operand, Along::Axis(grid_axis)) else {
                continue;
            };
            // Where windows overlap, the halo goes to the later interval.
            let extent = shape[operand_axis];
            let mut edges = vec![0];
            for interval in 1..count {
                edges.push(window.read(&self.indices(grid_axis, interval), extent).start);
            }
            edges.push(extent);
            followed.push(FollowedAxis { grid_axis, operand_axis, edges });
        }
        followed
    }
}

/// The bytes that an op reads and writes to compute a box of its result that has these extents.
fn bytes_touched(meaning: &Meaning, map: &IndexMap, extents: &[usize]) -> u128 {
    let written = extents.iter().product::<usize>() * meaning.result.dtype.bytes();
    let mut bytes = written as u128;
    for (reaches, ty) in map.operands.iter().zip(&meaning.operands) {
        let mut elements: u128 = 1;
        for (reach, &operand_extent) in reaches.iter().zip(ty.shape.iter()) {
            elements *= indices_read(reach, operand_extent, extents) as u128;
        }
        bytes += elements * ty.dtype.bytes() as u128;
    }
    bytes
}

/// How many indices of one axis of an operand are read for a box that has these extents.
fn indices_read(reach: &Reach, operand_extent: usize, extents: &[usize]) -> usize {
    if let Reach::Window(window) = reach
        && let Along::Axis(axis) = window.along
    {
        let reached = window.end(extents[axis] as i64) - window.first(0);
        return reached.clamp(1, operand_extent.max(1) as i64) as usize;
    }
    operand_extent
}
