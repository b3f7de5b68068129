//! Buffers, and the lifetimes of their bytes.

use std::ops::Range;

use tuck_ir::{Plan, Value, Variant};
use tuck_plan::Footprint;
use tuck_program::{Buffer, Layout, Member};

/// For each part of a buffer, the stretches of nodes over which it holds something that is still to be read.
///
/// There is more than one where calls take turns at a buffer. An input's starts at node 0, and an output's ends past
/// the last node.
fn spells(plan: &Plan, footprint: &Footprint, kept: &[Value]) -> Vec<Vec<Range<usize>>> {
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
    let mut made: Vec<usize> = Vec::with_capacity(plan.storage.len());
    for (value, node) in plan.graph.iter() {
        let (now, variant) = (value.index(), &plan[value].variant);
        made.push(match variant {
            Variant::View => made[node.operands[0].index()],
            _ if node.op.is_parameter() => 0,
            _ => now,
        });
        if !matches!(variant, Variant::View | Variant::Unset) {
            node.operands.iter().for_each(|&operand| hold(operand, made[operand.index()]..now + 1));
            hold(value, made[now]..filled.max(now + 1));
        }
    }
    for value in plan.graph.outputs.iter().map(|output| output.value).chain(kept.iter().copied()) {
        hold(value, made[value.index()]..made.len() + 1);
    }
    spells
}

/// The buffers of the arena, all at offset 0. The `kept` inputs outlast the run.
pub(crate) fn buffers(plan: &Plan, kept: &[Value]) -> Vec<Buffer> {
    let footprint = Footprint::of(plan, kept);
    let owners = plan.graph.values().filter(|&value| plan[value].buffer == value && !plan.is_static(value));
    let mut buffers: Vec<_> =
        owners.map(|owner| Buffer { owner, layout: Layout { offset: 0 }, members: Vec::new() }).collect();
    for (part, spells) in footprint.parts.iter().zip(spells(plan, &footprint, kept)) {
        let Ok(buffer) = buffers.binary_search_by_key(&part.buffer, |buffer| buffer.owner) else { continue };
        for spell in spells {
            let first = (spell.start > 0 || !part.from_start).then(|| Value::at(spell.start));
            let last = (spell.end <= plan.storage.len()).then(|| Value::at(spell.end - 1));
            match buffers[buffer].members.last_mut() {
                Some(before) if (before.bytes.end, before.first, before.last) == (part.bytes.start, first, last) => {
                    before.bytes.end = part.bytes.end
                }
                _ => buffers[buffer].members.push(Member { bytes: part.bytes.clone(), first, last }),
            }
        }
    }
    buffers
}
