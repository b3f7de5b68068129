//! The bytes that cross between tiles.
//!
//! A step runs on the tiles that hold its result. Each fetches the regions of the operands that its
//! own regions of the result read, by the op's index map, and what is not on that tile already is
//! exchanged. A tile fetches an element once for each distinct view that a step reads it through.

use std::collections::BTreeMap;
use std::ops::Range;

use tuck_ir::{Layout, Region, Value, View};
use tuck_ops::{Along, Checked, IndexMap, Meaning, Oracle, Reach};

use crate::Program;

impl Program {
    /// The bytes that cross between tiles in a run.
    pub fn exchanged_bytes(&self, oracle: &dyn Oracle) -> Checked<usize> {
        self.steps().map(|step| self.exchanged_by(oracle, step.value)).sum()
    }

    /// The bytes that each replica sends to the others in a run.
    pub fn sent_bytes(&self, oracle: &dyn Oracle) -> Checked<usize> {
        self.steps()
            .map(|step| Ok(oracle.meaning(&self.plan.graph, step.value)?.sent_bytes()))
            .sum()
    }

    /// The bytes that cross between tiles for one step. Transfers to and from remote memory are not
    /// among them.
    pub fn exchanged_by(&self, oracle: &dyn Oracle, step: Value) -> Checked<usize> {
        if self.tiles == 1 {
            return Ok(0);
        }
        let (plan, meaning) = (&self.plan, oracle.meaning(&self.plan.graph, step)?);
        if meaning.exchange().is_some() {
            return Ok(0);
        }
        if meaning.reordering().is_some() {
            let operand = plan.graph[step].operands[0];
            let [whole, shard] =
                if meaning.result.is_shard() { [operand, step] } else { [step, operand] };
            return Ok(self.misplaced(whole, shard) * meaning.result.dtype.bytes());
        }
        let mut readers: Vec<(Value, Vec<usize>)> = Vec::new();
        for (position, &operand) in plan.graph[step].operands.iter().enumerate() {
            let place = |value: Value| (plan[value].buffer, &plan[value].view);
            if meaning.reads(position) && !plan[step].variant.holds(position) {
                match readers.iter_mut().find(|(earlier, _)| place(*earlier) == place(operand)) {
                    Some((_, positions)) => positions.push(position),
                    None => readers.push((operand, vec![position])),
                }
            }
        }
        let (work, map, mut bytes) = (self.work(step, &meaning), meaning.local_index_map(), 0);
        for (operand, positions) in readers {
            let (view, layout) = (&plan[operand].view, self.layout_of(operand));
            let stored = layout.stored_near(view);
            for (&tile, regions) in &work {
                let local = &stored[stored.partition_point(|(share, _)| share.tile < tile)..];
                let local = || local.iter().take_while(|(share, _)| share.tile == tile);
                let pairs = positions
                    .iter()
                    .flat_map(|&position| regions.iter().map(move |region| (position, region)));
                for needed in union(
                    pairs.map(|(position, region)| read(&map, position, region, view)).collect(),
                ) {
                    let needed = view.region(&needed);
                    let present = local().flat_map(|(share, _)| needed.overlaps(&share.elements));
                    let fetched =
                        needed.elements() - present.map(|part| part.own.elements()).sum::<usize>();
                    bytes += fetched * plan.graph[operand].ty.dtype.bytes();
                }
            }
        }
        Ok(bytes)
    }

    /// How many elements of a whole lie on another tile than their slots in a shard do.
    fn misplaced(&self, whole: Value, shard: Value) -> usize {
        let Some(reorder) = self.reorders.get(&shard) else { return 0 };
        let tiles =
            |layout: &Layout| layout.shares().iter().map(|share| share.tile).collect::<Vec<_>>();
        let homes: BTreeMap<_, _> =
            tiles(&reorder.layout()).into_iter().zip(tiles(&self.layout_of(shard))).collect();
        let mut present = 0;
        for (tile, part) in self.layout_of(whole).locate(&self.plan[whole].view) {
            let local = reorder
                .reference
                .shares()
                .iter()
                .filter(|share| homes.get(&share.tile) == Some(&tile));
            present += local
                .flat_map(|share| part.own.overlaps(&share.elements))
                .map(|both| both.own.elements())
                .sum::<usize>();
        }
        self.plan.graph[whole].ty.elements() - present
    }

    /// The regions of a step's result that each tile computes.
    fn work(&self, step: Value, meaning: &Meaning) -> BTreeMap<usize, Vec<Region>> {
        let (storage, layout) = (&self.plan[step], self.layout_of(step));
        let mut work: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for written in meaning.written(&storage.variant) {
            let moved = |Region(ranges): Region| {
                Region(
                    ranges
                        .iter()
                        .zip(&written.0)
                        .map(|(own, at)| at.start + own.start..at.start + own.end)
                        .collect(),
                )
            };
            for (tile, part) in layout.locate(&storage.view.region(&written)) {
                work.entry(tile)
                    .or_default()
                    .extend(part.own.regions(&written.shape()).into_iter().map(moved));
            }
        }
        work
    }
}

/// What a region of the result reads of an operand with this view. A broadcast axis has only its
/// first index read.
fn read(map: &IndexMap, operand: usize, result: &Region, view: &View) -> Region {
    let range = |(reach, &(extent, stride)): (&Reach, &(usize, isize))| {
        let mut range = 0..extent;
        if let Reach::Window(window) = reach
            && let Along::Axis(axis) = window.along
            && let Some(grain) = map.grains[axis]
        {
            let Range { start, end } = result.0[axis];
            range = window.read(&(start / grain * grain..end.next_multiple_of(grain)), extent);
        }
        if stride == 0 { 0..range.len().min(1) } else { range }
    };
    Region(map.operands[operand].iter().zip(view.axes()).map(range).collect())
}

/// Disjoint boxes that cover the same indices. Each axis in turn is cut wherever a box starts or
/// ends.
fn union(mut boxes: Vec<Region>) -> Vec<Region> {
    boxes.retain(|region| !region.is_empty());
    boxes.dedup();
    if boxes.len() <= 1 {
        return boxes;
    }
    let mut slabs = vec![(Vec::new(), Vec::from_iter(&boxes))];
    for axis in 0..boxes[0].0.len() {
        for (ranges, mut waiting) in std::mem::take(&mut slabs) {
            let mut edges: Vec<_> = waiting
                .iter()
                .flat_map(|region| [region.0[axis].start, region.0[axis].end])
                .collect();
            edges.sort_unstable();
            edges.dedup();
            waiting.sort_by_key(|region| std::cmp::Reverse(region.0[axis].start));
            let mut open: Vec<&Region> = Vec::new();
            for pair in edges.windows(2) {
                open.retain(|region| region.0[axis].end > pair[0]);
                open.extend(std::iter::from_fn(|| {
                    waiting.pop_if(|region| region.0[axis].start == pair[0])
                }));
                if !open.is_empty() {
                    slabs.push((
                        ranges.iter().cloned().chain(std::iter::once(pair[0]..pair[1])).collect(),
                        open.clone(),
                    ));
                }
            }
        }
    }
    slabs.into_iter().map(|(ranges, _)| Region(ranges)).collect()
}
