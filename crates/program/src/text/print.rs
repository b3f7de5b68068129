//! Printing the lines that place a program's buffers.

use std::fmt;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use tuck_ir::syntax::{Form, ShareRun, fold_loops, print_unit, quoted};
use tuck_ir::{CodeSizes, Layout, Value, listed};
use tuck_ops::Grouping;

use super::reuse::{BlockKey, Reuse, reuses};
use crate::{Block, Member, Program};

/// The most members that share a line with their braces.
const MEMBERS_PER_LINE: usize = 2;
/// The most runs of shares on one line.
const RUNS_PER_LINE: usize = 4;

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        if self.tiles > 1 {
            lines.push(format!("tiles {}", self.tiles));
        }
        if self.code != CodeSizes::default() {
            lines.push(self.code.to_string());
        }
        lines.extend(self.memories.iter().map(ToString::to_string));
        lines.extend(self.layout_lines());
        lines.extend(self.reorder_lines());
        lines.extend(self.buffer_lines());
        lines.push(String::new());
        f.write_str(&print_unit(Form::Program, &self.plan.graph, Some(&self.plan.storage), &lines))
    }
}

impl Program {
    fn quoted_name(&self, value: Value) -> String {
        quoted(&self.plan.graph[value].name)
    }

    fn quoted_names(&self, values: &[Value]) -> String {
        listed(values.iter().map(|&value| self.quoted_name(value)))
    }

    /// Each layout once, with all that have it. The default, in order on tile 0 or in the buffer's
    /// memory, is left out.
    fn layout_lines(&self) -> Vec<String> {
        let lengths = self.plan.buffer_lengths();
        let layouts = self
            .layouts()
            .filter(|&(owner, layout)| *layout != self.default_layout(owner, lengths[owner]));

        let mut lines = Vec::new();
        for SharedBy { item: layout, values } in group_equals(layouts) {
            lines.extend(share_lines(&format!("layout {}", self.quoted_names(&values)), layout));
        }
        lines
    }

    /// The layout of a buffer of this length that has no `layout` line.
    fn default_layout(&self, owner: Value, length: usize) -> Layout {
        let memory = self.arena_of(owner).filter(|_| !self.memories.is_empty());
        Layout::whole(memory.unwrap_or(0), length)
    }

    /// Each reorder once, with all the shards that have it.
    fn reorder_lines(&self) -> Vec<String> {
        let reorders = self.reorders.iter().map(|(&shard, reorder)| (shard, reorder));
        let mut lines = Vec::new();
        for SharedBy { item: reorder, values } in group_equals(reorders) {
            let Grouping { stride, size } = reorder.grouping;
            let head =
                format!("reorder {} size {size} stride {stride}", self.quoted_names(&values));
            lines.extend(share_lines(&head, &reorder.reference));
        }
        lines
    }

    fn buffer_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        // Lines that repeat are folded into loops. A loop takes either one-line buffers or the
        // members of a longer one, so that it never cuts across braces.
        let mut one_liners = Vec::new();
        let reuses = reuses(&self.buffers);
        for buffer in &self.buffers {
            let are_alike = |a: &Block, b: &Block| a.tile + 1 == b.tile && a.members == b.members;
            for blocks in buffer.blocks.chunk_by(are_alike) {
                let head = self.buffer_head(buffer.owner, blocks, &reuses);
                let members: Vec<String> =
                    blocks[0].members.iter().map(|member| self.member_text(member)).collect();

                if members.is_empty() {
                    one_liners.push(format!("{head} {{ }}"));
                } else if members.len() <= MEMBERS_PER_LINE {
                    one_liners.push(format!("{head} {{ {} }}", listed(members)));
                } else {
                    lines.extend(fold_loops(&std::mem::take(&mut one_liners)));
                    let members: Vec<_> = members.into_iter().map(|text| text + ",").collect();
                    lines.push(format!("{head} {{"));
                    lines.extend(fold_loops(&members).iter().map(|line| format!("  {line}")));
                    lines.push("}".into());
                }
            }
        }
        lines.extend(fold_loops(&one_liners));
        lines
    }

    /// `buffer h at x + 64` or `buffer h on 0:2 at [64, 0]`, for blocks on consecutive tiles.
    fn buffer_head(
        &self,
        owner: Value,
        blocks: &[Block],
        reuses: &FxHashMap<BlockKey, Reuse>,
    ) -> String {
        let Block { tile, offset, .. } = blocks[0];
        let tiles = match blocks.len() {
            1 if self.memories.len() > 1 => format!(" in {}", quoted(&self.arena_name(tile))),
            1 if self.tiles == 1 && tile == 0 => String::new(),
            1 => format!(" on {tile}"),
            count => format!(" on {tile}:{}", tile + count),
        };

        let reuse_on = |tile| reuses.get(&BlockKey { tile, owner });
        let offsets = if let Some(reuse) = reuse_on(tile)
            && blocks.iter().all(|block| reuse_on(block.tile) == Some(reuse))
        {
            match reuse.distance {
                0 => self.quoted_name(reuse.of),
                distance => format!("{} + {distance}", self.quoted_name(reuse.of)),
            }
        } else if blocks.iter().all(|block| block.offset == offset) {
            offset.to_string()
        } else {
            format!("[{}]", listed(blocks.iter().map(|block| block.offset)))
        };
        format!("buffer {}{tiles} at {offsets}", self.quoted_name(owner))
    }

    fn member_text(&self, member: &Member) -> String {
        let first = member.first.map_or("start".into(), |step| self.quoted_name(step));
        let last = member.last.map_or("end".into(), |step| self.quoted_name(step));
        format!("{}:{} live {first} to {last}", member.bytes.start, member.bytes.end)
    }
}

/// A layout or a reorder, and all the values that have it.
struct SharedBy<'a, T> {
    item: &'a T,
    values: Vec<Value>,
}

/// Each distinct item, in the order of the first value that is listed with it.
fn group_equals<'a, T: Eq + Hash>(
    items: impl Iterator<Item = (Value, &'a T)>,
) -> Vec<SharedBy<'a, T>> {
    let mut values_of: FxHashMap<&T, Vec<Value>> = FxHashMap::default();
    for (value, item) in items {
        values_of.entry(item).or_default().push(value);
    }
    let mut groups: Vec<_> =
        values_of.into_iter().map(|(item, values)| SharedBy { item, values }).collect();
    groups.sort_by_key(|group| group.values[0]);
    groups
}

/// `head`, and then a layout's shares in braces.
fn share_lines(head: &str, layout: &Layout) -> Vec<String> {
    let runs = ShareRun::of(layout);
    if runs.len() <= RUNS_PER_LINE {
        return vec![format!("{head} {{ {} }}", listed(runs))];
    }
    let mut lines = vec![format!("{head} {{")];
    lines.extend(runs.chunks(RUNS_PER_LINE).map(|runs| format!("  {},", listed(runs))));
    lines.push("}".into());
    lines
}
