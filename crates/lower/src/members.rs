//! Buffers, their bytes on each tile, and the lifetimes of those.

use std::collections::BTreeMap;
use std::ops::Range;

use tuck_ir::{Layout, Plan, Share, StorageKind, Value, Variant, View};
use tuck_plan::Footprint;
use tuck_program::{Block, Buffer, Member, Program};

use crate::layouts::Layouts;
use crate::packing::lay_end_to_end;

/// For each part of a buffer, the stretches of nodes over which it holds something that is still to
/// be read.
///
/// There is more than one where calls take turns at a buffer. An input's starts at node 0, and an
/// output's ends past the last node.
pub(crate) fn spells(plan: &Plan, footprint: &Footprint, kept: &[Value]) -> Vec<Vec<Range<usize>>> {
    let mut spells: Vec<Vec<Range<usize>>> = vec![Vec::new(); footprint.parts.len()];
    let mut hold = |value: Value, spell: Range<usize>| {
        for part in footprint.parts_of(value) {
            let mut spell = spell.clone();
            while let Some(earlier) = spells[part].pop_if(|earlier| earlier.end > spell.start) {
                spell = earlier.start.min(spell.start)..earlier.end.max(spell.end);
            }
            spells[part].push(spell);
        }
    };
    // The caller fills every input, so even one that nothing reads lasts until the last is filled.
    let filled = plan.graph.inputs().last().map_or(0, |(value, _)| value.index() + 1);
    let flights = plan.flights();
    let mut made: Vec<usize> = Vec::with_capacity(plan.storage.len());
    for (value, node) in plan.graph.iter() {
        let (now, variant) = (value.index(), &plan[value].variant);
        made.push(match variant {
            Variant::View => made[node.operands[0]],
            _ if node.op.is_parameter() => 0,
            _ => flights[value].start,
        });
        if !matches!(variant, Variant::View | Variant::Unset) {
            node.operands
                .iter()
                .for_each(|&operand| hold(operand, made[operand]..flights[value].end));
            hold(value, made[now]..filled.max(flights[value].end));
        }
    }
    for value in plan.graph.outputs.iter().map(|output| output.value).chain(kept.iter().copied()) {
        hold(value, made[value]..made.len() + 1);
    }
    spells
}

/// The program of a plan, in which no two buffers share bytes. The `kept` inputs outlast the run.
pub(crate) fn program(plan: Plan, kept: &[Value], tiles: usize, layouts: &Layouts) -> Program {
    let (footprint, lengths) = (Footprint::of(&plan, kept), plan.buffer_lengths());
    // A written plan may reach past the value that a buffer is named after.
    let layout = |owner: Value| match lengths[owner] {
        length if length > 0 && length == plan.graph[owner].ty.elements() => {
            layouts[&plan.graph[owner].name].clone()
        }
        length => Layout::whole(0, length),
    };
    let mut parts = footprint.parts.iter().zip(spells(&plan, &footprint, kept)).peekable();
    let mut buffers = Vec::new();
    for owner in plan
        .graph
        .values()
        .filter(|&value| plan[value].buffer == value && plan.kind(value) == StorageKind::Arena)
    {
        while parts.next_if(|(part, _)| part.buffer < owner).is_some() {}
        let own = std::iter::from_fn(|| parts.next_if(|(part, _)| part.buffer == owner)).map(
            |(part, spells)| {
                let lifetime = |spell: Range<usize>| {
                    let first =
                        (spell.start > 0 || !part.from_start).then(|| Value::at(spell.start));
                    (first, (spell.end <= plan.storage.len()).then(|| Value::at(spell.end - 1)))
                };
                Stretch {
                    bytes: part.bytes.clone(),
                    lifetimes: spells.into_iter().map(lifetime).collect(),
                }
            },
        );
        let layout = layout(owner);
        let blocks = blocks(&layout, plan.graph[owner].ty.dtype.bytes(), own.collect());
        buffers.push(Buffer { owner, layout, blocks });
    }
    lay_end_to_end(&mut buffers, tiles);
    let mut weights = BTreeMap::new();
    for step in plan.graph.values().filter(|&value| tiles > 1 && plan.does_work(value)) {
        for owner in plan.weights_touched(step) {
            weights.entry(owner).or_insert_with(|| layout(owner));
        }
    }
    weights.retain(|owner, layout| *layout != Layout::whole(0, lengths[*owner]));
    Program { plan, buffers, weights, reorders: BTreeMap::new(), tiles, code: Default::default() }
}

/// Some bytes, and the first and last step of each time that they are alive, in order.
#[derive(Clone)]
struct Stretch {
    bytes: Range<usize>,
    lifetimes: Vec<(Option<Value>, Option<Value>)>,
}

/// A buffer's bytes on each tile, from those of the whole buffer.
fn blocks(layout: &Layout, width: usize, parts: Vec<Stretch>) -> Vec<Block> {
    if let Some(tile) =
        layout.sole_tile().filter(|_| layout.shares().iter().all(|share| share.padding == 0))
    {
        return vec![Block { tile, offset: 0, members: members(parts) }];
    }
    let block = |shares: &[(&Share, usize)]| {
        let stretches = shares.iter().flat_map(|&(share, first)| {
            let mut own = in_share(&share.elements, width, &parts);
            if let Some(last) = own.last_mut() {
                last.bytes.end += share.padding * width;
            }
            let moved =
                move |bytes: Range<usize>| first * width + bytes.start..first * width + bytes.end;
            own.into_iter().map(move |stretch| Stretch { bytes: moved(stretch.bytes), ..stretch })
        });
        Block { tile: shares[0].0.tile, offset: 0, members: members(stretches) }
    };
    layout.stored().chunk_by(|a, b| a.0.tile == b.0.tile).map(block).collect()
}

/// Where a buffer's parts lie in one share. Those that it interleaves become one, which is alive
/// while any of them is.
fn in_share(elements: &View, width: usize, parts: &[Stretch]) -> Vec<Stretch> {
    let (start, end) =
        (elements.span().start as usize * width, elements.span().end as usize * width);
    let nearby = &parts[parts.partition_point(|part| part.bytes.end <= start)..];
    let hull = |part: &Stretch| {
        let range =
            View::dense(&[part.bytes.len() / width]).shifted((part.bytes.start / width) as isize);
        let spans = range.overlaps(elements).into_iter().map(|overlap| overlap.other.span());
        let slots = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
        Some(Stretch {
            bytes: slots.start as usize * width..slots.end as usize * width,
            ..part.clone()
        })
    };
    let mut own: Vec<_> =
        nearby.iter().take_while(|part| part.bytes.start < end).filter_map(hull).collect();
    own.sort_by_key(|stretch| stretch.bytes.start);
    own.dedup_by(|next, kept| {
        let interleaves = next.bytes.start < kept.bytes.end;
        if interleaves {
            kept.bytes.end = kept.bytes.end.max(next.bytes.end);
            kept.lifetimes.append(&mut next.lifetimes);
        }
        interleaves
    });
    for Stretch { lifetimes, .. } in &mut own {
        lifetimes.sort_unstable();
        lifetimes.dedup_by(|next, kept| {
            let meets = kept.1.is_none() || next.0 <= kept.1;
            if meets {
                kept.1 = kept.1.zip(next.1).map(|(a, b)| a.max(b));
            }
            meets
        });
    }
    own
}

fn members(stretches: impl IntoIterator<Item = Stretch>) -> Vec<Member> {
    let mut members: Vec<Member> = Vec::new();
    for Stretch { bytes, lifetimes } in stretches {
        for (first, last) in lifetimes {
            match members.last_mut() {
                Some(before)
                    if (before.bytes.end, before.first, before.last)
                        == (bytes.start, first, last) =>
                {
                    before.bytes.end = bytes.end
                }
                _ => members.push(Member { bytes: bytes.clone(), first, last }),
            }
        }
    }
    members
}
