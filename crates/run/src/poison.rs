//! Which bytes of the tiles are dead when, so that a step that reads them gives a wrong answer that
//! shows.

use std::ops::Range;

use tuck_ir::Value;
use tuck_program::Program;

use crate::memory::Extent;
use crate::tiles::Tiles;

/// NaN in every float type.
pub(crate) const POISON: u8 = 0xFF;

/// The bytes that are dead before the first step, then those that die with each of `steps`.
pub(crate) fn deaths(program: &Program, tiles: &Tiles, steps: &[Value]) -> Vec<Vec<Extent>> {
    let mut deaths = vec![Vec::new(); steps.len() + 1];
    let mut filled: Vec<Vec<Range<usize>>> = vec![Vec::new(); program.tiles];
    for block in program.buffers.iter().flat_map(|buffer| &buffer.blocks) {
        for member in &block.members {
            let bytes = block.offset + member.bytes.start..block.offset + member.bytes.end;
            if member.first.is_none() {
                filled[block.tile].push(bytes.clone());
            }
            if let Some(last) = member.last {
                deaths[steps.partition_point(|&step| step <= last)]
                    .push(Extent::of(&tiles.arenas[block.tile], bytes));
            }
        }
    }
    for ((mut filled, arena), end) in
        filled.into_iter().zip(&tiles.arenas).zip(program.tile_bytes())
    {
        filled.sort_by_key(|bytes| bytes.start);
        let mut start = 0;
        for bytes in filled {
            deaths[0].push(Extent::of(arena, start..bytes.start.max(start)));
            start = start.max(bytes.end);
        }
        deaths[0].push(Extent::of(arena, start..end));
    }
    deaths
}
