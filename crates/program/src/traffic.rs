//! The bytes that cross between tiles.
//!
//! A step runs on the tiles that hold its result. Each fetches the regions of the operands that its
//! own regions of the result read, by the op's index map, and what is not on that tile already is
//! exchanged. A tile fetches an element once for each distinct view that a step reads it through.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use tuck_ir::{Layout, Region, Value, View};
use tuck_ops::{Along, Checked, IndexMap, Meaning, Oracle, Reach};

use crate::Program;

/// The regions of a step's result that each tile computes.
type WorkByTile = BTreeMap<usize, Vec<Region>>;

/// One view that a step reads, which may be several of its operands.
struct ReadView {
    operand: Value,
    /// The positions of all the operands that are this view.
    positions: Vec<usize>,
}

impl Program {
    /// The bytes that cross between tiles in a run.
    pub fn exchanged_bytes(&self, oracle: &dyn Oracle) -> Checked<usize> {
        self.steps().map(|step| self.exchanged_by(oracle, step.value)).sum()
    }

    /// The bytes that each replica sends to the others in a run.
    pub fn sent_bytes(&self, oracle: &dyn Oracle) -> Checked<usize> {
        let mut bytes = 0;
        for step in self.steps() {
            bytes += oracle.meaning(&self.plan.graph, step.value)?.sent_bytes();
        }
        Ok(bytes)
    }

    /// The bytes that cross between tiles for one step. Transfers to and from remote memory are not
    /// among them.
    pub fn exchanged_by(&self, oracle: &dyn Oracle, step: Value) -> Checked<usize> {
        if self.tiles == 1 {
            return Ok(0);
        }
        let meaning = oracle.meaning(&self.plan.graph, step)?;
        if meaning.exchange().is_some() {
            return Ok(0);
        }
        if meaning.reordering().is_some() {
            let operand = self.plan.graph[step].operands[0];
            let elements = if meaning.result.is_shard() {
                self.misplaced_elements(operand, step)
            } else {
                self.misplaced_elements(step, operand)
            };
            return Ok(elements * meaning.result.dtype.bytes());
        }

        let work = self.work_by_tile(step, &meaning);
        let map = meaning.local_index_map();
        let mut bytes = 0;
        for read in self.read_views(step, &meaning) {
            let width = self.plan.graph[read.operand].ty.dtype.bytes();
            bytes += self.fetched_elements(&read, &work, &map) * width;
        }
        Ok(bytes)
    }

    /// The distinct views that a step reads.
    fn read_views(&self, step: Value, meaning: &Meaning) -> Vec<ReadView> {
        let plan = &self.plan;
        let mut views: Vec<ReadView> = Vec::new();
        for (position, &operand) in plan.graph[step].operands.iter().enumerate() {
            if !meaning.reads(position) || plan[step].variant.holds(position) {
                continue;
            }
            let is_same = |other: Value| {
                plan[other].buffer == plan[operand].buffer && plan[other].view == plan[operand].view
            };
            match views.iter_mut().find(|earlier| is_same(earlier.operand)) {
                Some(earlier) => earlier.positions.push(position),
                None => views.push(ReadView { operand, positions: vec![position] }),
            }
        }
        views
    }

    /// How many elements of a view the tiles fetch from each other, to do their `work`.
    fn fetched_elements(&self, read: &ReadView, work: &WorkByTile, map: &IndexMap) -> usize {
        let view = &self.plan[read.operand].view;
        let layout = self.layout_of(read.operand);
        let stored = layout.stored_near(view);

        let mut fetched = 0;
        for (&tile, computed) in work {
            let first_local = stored.partition_point(|(share, _)| share.tile < tile);
            let local_end = stored.partition_point(|(share, _)| share.tile <= tile);

            let mut regions = Vec::new();
            for &position in &read.positions {
                regions.extend(computed.iter().map(|it| region_read(map, position, it, view)));
            }
            for region in disjoint_union(regions) {
                let needed = view.region(&region);
                let local = stored[first_local..local_end].iter();
                let present = local.map(|(share, _)| common_elements(&needed, &share.elements));
                fetched += needed.elements() - present.sum::<usize>();
            }
        }
        fetched
    }

    /// How many elements of a whole lie on another tile than their slots in a shard do.
    fn misplaced_elements(&self, whole: Value, shard: Value) -> usize {
        let Some(reorder) = self.reorders.get(&shard) else { return 0 };
        // A shard that is placed elsewhere has its reorder's shares, but on other tiles.
        let actual_tiles: BTreeMap<usize, usize> =
            tiles_of(&reorder.layout()).zip(tiles_of(&self.layout_of(shard))).collect();

        let mut present = 0;
        for (tile, part) in self.layout_of(whole).locate(&self.plan[whole].view) {
            for share in reorder.reference.shares() {
                if actual_tiles.get(&share.tile) == Some(&tile) {
                    present += common_elements(&part.own, &share.elements);
                }
            }
        }
        self.plan.graph[whole].ty.elements() - present
    }

    fn work_by_tile(&self, step: Value, meaning: &Meaning) -> WorkByTile {
        let storage = &self.plan[step];
        let layout = self.layout_of(step);
        let mut work = WorkByTile::new();
        for written in meaning.written(&storage.variant) {
            for (tile, part) in layout.locate(&storage.view.region(&written)) {
                let regions = part.own.regions(&written.shape()).into_iter();
                work.entry(tile).or_default().extend(regions.map(|it| nested(&written, &it)));
            }
        }
        work
    }
}

/// The tile of each share.
fn tiles_of(layout: &Layout) -> impl Iterator<Item = usize> {
    layout.shares().iter().map(|share| share.tile)
}

fn common_elements(view: &View, other: &View) -> usize {
    view.overlaps(other).into_iter().map(|overlap| overlap.own.elements()).sum()
}

/// The region `inner` of the region `outer`, as a region of the tensor.
fn nested(Region(outer): &Region, Region(inner): &Region) -> Region {
    let axes = outer.iter().zip(inner);
    Region(axes.map(|(outer, inner)| outer.start + inner.start..outer.start + inner.end).collect())
}

/// What a region of the result reads of an operand that has this view.
fn region_read(map: &IndexMap, operand: usize, Region(result): &Region, view: &View) -> Region {
    let mut ranges = Vec::new();
    for (reach, &(extent, stride)) in map.operands[operand].iter().zip(view.axes()) {
        let mut range = 0..extent;
        if let Reach::Window(window) = reach
            && let Along::Axis(axis) = window.along
            && let Some(grain) = map.grains[axis]
        {
            // The op computes whole grains, such as the channels of one group of a conv.
            let Range { start, end } = result[axis];
            range = window.read(&(start / grain * grain..end.next_multiple_of(grain)), extent);
        }
        // Every index of a broadcast axis is the same element.
        if stride == 0 {
            range = 0..range.len().min(1);
        }
        ranges.push(range);
    }
    Region(ranges)
}

/// A cell of the grid that the edges of some boxes make, along the first few axes.
struct Slab<'a> {
    ranges: Vec<Range<usize>>,
    /// The boxes that contain those ranges.
    boxes: Vec<&'a Region>,
}

/// Disjoint boxes that cover the same indices. Each axis in turn is cut wherever a box starts or
/// ends.
fn disjoint_union(mut boxes: Vec<Region>) -> Vec<Region> {
    boxes.retain(|region| !region.is_empty());
    boxes.dedup();
    if boxes.len() <= 1 {
        return boxes;
    }

    let Region(first) = &boxes[0];
    let mut slabs = vec![Slab { ranges: Vec::new(), boxes: boxes.iter().collect() }];
    for axis in 0..first.len() {
        for slab in std::mem::take(&mut slabs) {
            cut_slab(slab, axis, &mut slabs);
        }
    }
    slabs.into_iter().map(|slab| Region(slab.ranges)).collect()
}

/// Sweeps along one more axis of a slab, and adds a thinner one for each stretch that a box covers.
fn cut_slab<'a>(slab: Slab<'a>, axis: usize, thinner: &mut Vec<Slab<'a>>) {
    let along = |Region(ranges): &Region| ranges[axis].clone();
    let mut edges = Vec::new();
    for region in &slab.boxes {
        edges.extend([along(region).start, along(region).end]);
    }
    edges.sort_unstable();
    edges.dedup();

    // The box that starts next is the last.
    let mut waiting = slab.boxes;
    waiting.sort_by_key(|region| Reverse(along(region).start));
    let mut open: Vec<&Region> = Vec::new();
    for pair in edges.windows(2) {
        let stretch = pair[0]..pair[1];
        open.retain(|region| along(region).end > stretch.start);
        while let Some(region) = waiting.pop_if(|region| along(region).start == stretch.start) {
            open.push(region);
        }
        if !open.is_empty() {
            let mut ranges = slab.ranges.clone();
            ranges.push(stretch);
            thinner.push(Slab { ranges, boxes: open.clone() });
        }
    }
}
