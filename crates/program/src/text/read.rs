//! Making a program from a plan and the parsed lines that place its buffers.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tuck_ir::syntax::{BlockLine, BufferLine, MemberLine, ShareRun, Spanned};
use tuck_ir::{CodeSizes, Diagnostic, Layout, Limit, Memory, Name, Plan, Site, Value};
use tuck_ops::{Checked, Grouping};

use crate::{Block, Buffer, Member, Program, Reorder};

/// How far into the arena a buffer may start, which keeps sums of offsets from overflowing.
const MAX_OFFSET: usize = 1 << 48;

/// For each owner, its block on each tile.
type BlocksByOwner = BTreeMap<Value, BTreeMap<usize, Block>>;

impl Program {
    /// The program that a plan and its parsed `tiles`, `code`, `memory`, `layout`, `reorder` and
    /// `buffer` lines make. It is not checked.
    pub fn read(file: &Name, plan: Plan, lines: &[BufferLine]) -> Result<Self, Diagnostic> {
        let values = plan.graph.iter().map(|(value, node)| (&node.name, value)).collect();
        let mut reader = BufferLineReader { file, values, arenas: FxHashMap::default() };
        reader.check_size(lines)?;
        let memories = reader.read_memories(lines)?;

        let mut tiles = 1;
        let mut code = CodeSizes::default();
        let mut layouts = BTreeMap::new();
        let mut reorders = BTreeMap::new();
        let mut blocks = BlocksByOwner::new();
        for line in lines {
            match line {
                BufferLine::Tiles(count) => tiles = *count,
                BufferLine::Code(sizes) => code = *sizes,
                BufferLine::Memory(_) => {}
                BufferLine::Layout(names, runs) => {
                    reader.give_to_each(names, &layout_of(runs), &mut layouts, "layouts")?;
                }
                BufferLine::Reorder(names, grouping, runs) => {
                    let grouping = Grouping { stride: grouping.stride, size: grouping.size };
                    let reorder = Reorder { grouping, reference: layout_of(runs) };
                    reader.give_to_each(names, &reorder, &mut reorders, "reorders")?;
                }
                BufferLine::Blocks(line) => reader.add_blocks(line, &mut blocks)?,
            }
        }

        let lengths = plan.buffer_lengths();
        let mut buffers = Vec::new();
        for (owner, by_tile) in blocks {
            let memory = by_tile.keys().next().filter(|_| !memories.is_empty());
            let in_order = || Layout::whole(memory.copied().unwrap_or(0), lengths[owner]);
            let layout = layouts.remove(&owner).unwrap_or_else(in_order);
            let blocks = by_tile.into_values().collect();
            buffers.push(Buffer { owner, layout, blocks, alignment: 1 });
        }
        // A layout that no buffer of the arena has taken is that of a weight.
        Ok(Self { plan: plan.into(), tiles, memories, buffers, weights: layouts, reorders, code })
    }
}

fn layout_of(runs: &[ShareRun]) -> Layout {
    Layout::new(runs.iter().flat_map(ShareRun::shares).collect())
}

struct BufferLineReader<'a> {
    file: &'a Name,
    values: FxHashMap<&'a Name, Value>,
    /// The position of each memory.
    arenas: FxHashMap<Name, usize>,
}

impl BufferLineReader<'_> {
    fn site(&self, name: &Spanned<Name>) -> Site {
        Site::Text { file: self.file.clone(), span: name.span.clone() }
    }

    fn refusal(&self, name: &Spanned<Name>, what: &str, help: &str) -> Diagnostic {
        let message = format!("`{}` {what}", **name);
        Diagnostic::error("program", message).at(self.site(name), "here").help(help)
    }

    /// A short line can stand for thousands of tiles, so they are counted before any is written
    /// out.
    fn check_size(&self, lines: &[BufferLine]) -> Checked<()> {
        let mut places: usize = 0;
        for line in lines {
            places = places.saturating_add(line.places());
            if let Err(error) = Limit::PLACES.check(places, "this line") {
                return Err(error.at(self.site(line.names()[0]), "here"));
            }
        }
        Ok(())
    }

    fn read_memories(&mut self, lines: &[BufferLine]) -> Checked<Vec<Memory>> {
        let has_tiles = lines.iter().any(|line| matches!(line, BufferLine::Tiles(2..)));
        let mut memories = Vec::new();
        for line in lines {
            let BufferLine::Memory(Spanned { item: memory, span }) = line else { continue };
            let name = Spanned { item: memory.name.clone(), span: span.clone() };
            if has_tiles {
                let help = "leave out the `memory` lines, or the `tiles` line";
                return Err(self.refusal(&name, "is a memory, but the program has tiles", help));
            }
            if self.arenas.insert(memory.name.clone(), memories.len()).is_some() {
                return Err(self.refusal(&name, "is the name of two memories", "rename one"));
            }
            memories.push(memory.clone());
        }
        Ok(memories)
    }

    /// The position of the memory that a line names, if it names one.
    fn memory(&self, line: &BlockLine) -> Checked<Option<usize>> {
        let Some(name) = &line.memory else { return Ok(None) };
        let unknown = || self.refusal(name, "is not a memory", "declare it on a `memory` line");
        self.arenas.get(&**name).copied().map(Some).ok_or_else(unknown)
    }

    fn value(&self, name: &Spanned<Name>) -> Checked<Value> {
        let value = self.values.get(&**name).copied();
        value.ok_or_else(|| self.refusal(name, "is not defined", "name a value of the program"))
    }

    /// Gives a layout or a reorder to each of these values, which must have none yet.
    fn give_to_each<T: Clone>(
        &self,
        names: &[Spanned<Name>],
        item: &T,
        given: &mut BTreeMap<Value, T>,
        plural: &str,
    ) -> Checked<()> {
        for name in names {
            if given.insert(self.value(name)?, item.clone()).is_some() {
                return Err(self.refusal(name, &format!("has two {plural}"), "remove one"));
            }
        }
        Ok(())
    }

    fn add_blocks(&self, line: &BlockLine, blocks: &mut BlocksByOwner) -> Checked<()> {
        let members = self.members(line)?;
        let owner = self.value(&line.name)?;
        let memory = self.memory(line)?;
        for (tile, distance) in line.offsets() {
            let tile = memory.unwrap_or(tile);
            let offset = self.anchor_offset(line, tile, blocks)? + distance;
            if offset > MAX_OFFSET {
                return Err(self.refusal(&line.name, "starts past byte 2^48", "lower its offset"));
            }
            let block = Block { tile, offset, members: members.clone() };
            if blocks.entry(owner).or_default().insert(tile, block).is_some() {
                return Err(self.refusal(&line.name, "has two buffers", "remove one"));
            }
        }
        Ok(())
    }

    /// The byte of a tile's arena that a line counts its offset from. `above` holds the blocks of
    /// the earlier lines.
    fn anchor_offset(
        &self,
        line: &BlockLine,
        tile: usize,
        above: &BlocksByOwner,
    ) -> Checked<usize> {
        let Some(anchor) = &line.anchor else { return Ok(0) };
        let block = above.get(&self.value(anchor)?).and_then(|by_tile| by_tile.get(&tile));
        block.map(|block| block.offset).ok_or_else(|| {
            let what = match &line.memory {
                Some(memory) => format!("has no buffer in `{}` above this line", **memory),
                None => format!("has no buffer on tile {tile} above this line"),
            };
            self.refusal(anchor, &what, "name a buffer from a line above, or give a number")
        })
    }

    fn members(&self, line: &BlockLine) -> Checked<Vec<Member>> {
        let mut members: Vec<Member> = Vec::new();
        for MemberLine { bytes, first, last } in &line.members {
            let first = first.as_ref().map(|name| self.value(name)).transpose()?;
            let last = last.as_ref().map(|name| self.value(name)).transpose()?;

            let is_rising = members.last().is_none_or(|previous| {
                previous.bytes.start <= bytes.start && previous.bytes.end <= bytes.end
            });
            let ends_before_it_starts = last.is_some() && first > last;
            if bytes.is_empty() || !is_rising || ends_before_it_starts {
                return Err(self.refusal(
                    &line.name,
                    "has a member that is empty or out of order",
                    "list the ranges in rising order, each with its first step before its last",
                ));
            }
            members.push(Member { bytes: bytes.clone(), first, last });
        }
        Ok(members)
    }
}
