//! The last step of lowering: the bytes that each buffer has on each tile, and when they are alive.
//!
//! Liveness is known for parts of a buffer in row-major order. A layout deals those elements out
//! to the tiles, in shares. This module carries each part's live ranges over to the bytes that the
//! part takes on each tile.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;
use tuck_ir::{Layout, Plan, Share, StorageKind, Value, ValueMap, View};
use tuck_plan::Footprint;
use tuck_program::{Block, Buffer, KernelNeeds, Member};

use crate::layouts::Layouts;
use crate::live_ranges::live_ranges;
use crate::packing::lay_end_to_end;
use crate::ranges::hull;

/// Where everything that a program touches lies.
pub(crate) struct PlacedBuffers {
    /// The buffers of the arena, in the order of their owners. No two share bytes.
    pub(crate) arena: Vec<Buffer>,
    /// The layout of each weight that doesn't lie in order on tile 0.
    pub(crate) weights: BTreeMap<Value, Layout>,
}

/// The steps over which some bytes are alive.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LiveSteps {
    /// `None` if the bytes are filled before the run.
    first: Option<Value>,
    /// `None` if they outlast the run.
    last: Option<Value>,
}

/// The times at which some bytes are alive, in order. Most often there is one.
type LiveTimes = SmallVec<[LiveSteps; 1]>;

/// Consecutive bytes that are all alive at the same times.
struct LiveBytes {
    bytes: Range<usize>,
    times: LiveTimes,
}

/// The buffers of a plan. The `kept` inputs outlast the run.
pub(crate) fn describe(
    plan: &Plan,
    kept: &[Value],
    tiles: usize,
    layouts: &Layouts,
    needs: &KernelNeeds,
) -> PlacedBuffers {
    let lengths = plan.buffer_lengths();
    let layout_of = |owner: Value| {
        let length = lengths[owner];
        // Padding, or a written plan, may reach past the value that a buffer is named after. Its
        // layout may then have gaps, so it lies whole on one of the tiles that were chosen for it.
        let is_covered = length > 0 && length == plan.graph[owner].ty.elements();
        match layouts.of_buffer(owner) {
            Some(layout) if is_covered => layout.clone(),
            Some(layout) => {
                Layout::whole(layout.shares().first().map_or(0, |share| share.tile), length)
            }
            None => Layout::whole(0, length),
        }
    };

    let mut arena = arena_buffers(plan, kept, needs, layout_of);
    lay_end_to_end(&mut arena, tiles);
    let weights =
        if tiles > 1 { weight_layouts(plan, &lengths, layout_of) } else { BTreeMap::new() };
    PlacedBuffers { arena, weights }
}

fn arena_buffers(
    plan: &Plan,
    kept: &[Value],
    needs: &KernelNeeds,
    layout_of: impl Fn(Value) -> Layout,
) -> Vec<Buffer> {
    let footprint = Footprint::of(&needs.with_padding(plan), kept);
    let ranges = live_ranges(plan, &footprint, kept);
    // The parts are sorted by buffer, so one walk over them serves all the buffers.
    let mut parts = footprint.parts.iter().zip(ranges).peekable();

    let mut buffers = Vec::new();
    let mut own_parts = Vec::new();
    for owner in plan.graph.values() {
        if plan[owner].buffer != owner || plan.kind(owner) != StorageKind::Arena {
            continue;
        }

        while parts.next_if(|(part, _)| part.buffer < owner).is_some() {}
        own_parts.clear();
        while let Some((part, ranges)) = parts.next_if(|(part, _)| part.buffer == owner) {
            let times = ranges.into_iter().map(|range| live_steps(plan, range, part.is_live_in));
            own_parts.push(LiveBytes { bytes: part.bytes.clone(), times: times.collect() });
        }

        let layout = layout_of(owner);
        let blocks = blocks(&layout, plan.graph[owner].ty.dtype.bytes(), &own_parts);
        buffers.push(Buffer { owner, layout, blocks, alignment: needs.alignment(owner) });
    }
    buffers
}

fn live_steps(plan: &Plan, positions: Range<usize>, holds_input: bool) -> LiveSteps {
    let is_filled_before_run = holds_input && positions.start == 0;
    let outlasts_run = positions.end > plan.storage.len();
    LiveSteps {
        first: (!is_filled_before_run).then(|| Value::at(positions.start)),
        last: (!outlasts_run).then(|| Value::at(positions.end - 1)),
    }
}

/// The layouts of the weights that some step touches, but for those that lie in order on tile 0.
fn weight_layouts(
    plan: &Plan,
    lengths: &ValueMap<usize>,
    layout_of: impl Fn(Value) -> Layout,
) -> BTreeMap<Value, Layout> {
    let mut weights = BTreeMap::new();
    for step in plan.graph.values().filter(|&value| plan.does_work(value)) {
        for owner in plan.weights_touched(step) {
            weights.entry(owner).or_insert_with(|| layout_of(owner));
        }
    }
    weights.retain(|&owner, layout| *layout != Layout::whole(0, lengths[owner]));
    weights
}

/// A buffer's bytes on each tile, from the `parts` of the whole. An element takes `width` bytes.
fn blocks(layout: &Layout, width: usize, parts: &[LiveBytes]) -> Vec<Block> {
    let is_padded = layout.shares().iter().any(|share| share.padding > 0);
    if let Some(tile) = layout.sole_tile()
        && !is_padded
    {
        return vec![Block { tile, offset: 0, members: members(parts) }];
    }

    let mut blocks = Vec::new();
    for on_one_tile in layout.stored().chunk_by(|(a, _), (b, _)| a.tile == b.tile) {
        let mut in_block = Vec::new();
        for &(share, first_slot) in on_one_tile {
            let share_start = first_slot * width;
            for LiveBytes { bytes, times } in parts_in_share(share, width, parts) {
                let bytes = share_start + bytes.start..share_start + bytes.end;
                in_block.push(LiveBytes { bytes, times });
            }
        }
        let (first_share, _) = on_one_tile[0];
        blocks.push(Block { tile: first_share.tile, offset: 0, members: members(&in_block) });
    }
    blocks
}

/// Where a buffer's parts lie in one share, in bytes from the start of the share.
fn parts_in_share(share: &Share, width: usize, parts: &[LiveBytes]) -> Vec<LiveBytes> {
    let span = share.elements.span();
    let start = span.start as usize * width;
    let end = span.end as usize * width;
    let first_nearby = parts.partition_point(|part| part.bytes.end <= start);

    let mut in_share = Vec::new();
    for part in parts[first_nearby..].iter().take_while(|part| part.bytes.start < end) {
        if let Some(bytes) = bytes_in_share(&part.bytes, &share.elements, width) {
            in_share.push(LiveBytes { bytes, times: part.times.clone() });
        }
    }
    join_interleaved(&mut in_share);

    // The padding is alive whenever the bytes before it are.
    if let Some(last) = in_share.last_mut() {
        last.bytes.end += share.padding * width;
    }
    in_share
}

/// The bytes of a share from the first to the last that holds one of these bytes of its buffer.
fn bytes_in_share(bytes: &Range<usize>, share: &View, width: usize) -> Option<Range<usize>> {
    let elements = View::dense(&[bytes.len() / width]).shifted((bytes.start / width) as isize);
    let spans = elements.overlaps(share).into_iter().map(|overlap| overlap.other.span());
    let slots = spans.reduce(hull)?;
    Some(slots.start as usize * width..slots.end as usize * width)
}

/// A share may store elements in another order than its buffer, and so interleave some parts. Those
/// become one, which is alive while any of them is.
fn join_interleaved(parts: &mut Vec<LiveBytes>) {
    parts.sort_by_key(|part| part.bytes.start);
    parts.dedup_by(|next, kept| {
        let interleaves = next.bytes.start < kept.bytes.end;
        if interleaves {
            kept.bytes.end = kept.bytes.end.max(next.bytes.end);
            kept.times.append(&mut next.times);
        }
        interleaves
    });
    for part in parts {
        join_overlapping(&mut part.times);
    }
}

fn join_overlapping(times: &mut LiveTimes) {
    times.sort_unstable();
    times.dedup_by(|next, kept| {
        let overlaps = kept.last.is_none() || next.first <= kept.last;
        if overlaps {
            // If either outlasts the run, so do the two together.
            kept.last = kept.last.zip(next.last).map(|(a, b)| a.max(b));
        }
        overlaps
    });
}

/// One member for each time that a part is alive. Neighbours that are alive together become one.
fn members(parts: &[LiveBytes]) -> Vec<Member> {
    let mut members: Vec<Member> = Vec::with_capacity(parts.len());
    for LiveBytes { bytes, times } in parts {
        for &LiveSteps { first, last } in times {
            if let Some(previous) = members.last_mut()
                && previous.bytes.end == bytes.start
                && previous.first == first
                && previous.last == last
            {
                previous.bytes.end = bytes.end;
            } else {
                members.push(Member { bytes: bytes.clone(), first, last });
            }
        }
    }
    members
}
