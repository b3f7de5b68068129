//! Filling dead memory with NaN, so that a step which reads it gives an answer that is plainly
//! wrong.

use std::ops::Range;

use tuck_ir::Value;
use tuck_program::Program;

use crate::memory::RawBytes;
use crate::tiles::Tiles;

/// Bytes of this make a NaN in every float type.
pub(crate) const POISON: u8 = 0xFF;

/// Which bytes of the tiles die when.
pub(crate) struct Poison {
    /// The bytes that are dead before the first step, and then those that die with each step.
    by_steps_done: Vec<Vec<RawBytes>>,
    /// It holds nothing between steps.
    staging: RawBytes,
}

impl Poison {
    pub(crate) fn new(program: &Program, tiles: &Tiles, steps: &[Value]) -> Self {
        let mut by_steps_done = vec![Vec::new(); steps.len() + 1];
        let mut live_at_start = vec![Vec::new(); program.arena_count()];
        for block in program.buffers.iter().flat_map(|buffer| &buffer.blocks) {
            for member in &block.members {
                let bytes = block.offset + member.bytes.start..block.offset + member.bytes.end;
                if member.first.is_none() {
                    live_at_start[block.tile].push(bytes);
                }
                // The caller's own buffers are not the program's to spoil.
                if let Some(last) = member.last.filter(|_| !program.is_callers(block.tile)) {
                    let steps_done = steps.partition_point(|&step| step <= last);
                    for dying in program.outside_overlap(last, block, member) {
                        let dying = block.offset + dying.start..block.offset + dying.end;
                        by_steps_done[steps_done].push(tiles.bytes(block.tile, dying));
                    }
                }
            }
        }
        let sizes = program.tile_bytes();
        for (tile, live) in live_at_start.into_iter().enumerate() {
            let dead = gaps(live, sizes[tile]);
            by_steps_done[0].extend(dead.into_iter().map(|bytes| tiles.bytes(tile, bytes)));
        }
        Self { by_steps_done, staging: tiles.staging() }
    }

    /// Poisons what has just died, once this many steps have run.
    ///
    /// # Safety
    /// The tiles must be alive, and borrowed by nothing.
    pub(crate) unsafe fn apply(&self, steps_done: usize) {
        for dead in self.by_steps_done[steps_done].iter().chain([&self.staging]) {
            // SAFETY: every member lies in its block, and so in its tile's arena.
            unsafe { dead.start.write_bytes(POISON, dead.length) };
        }
    }
}

/// The parts of `0..end` that none of the ranges covers. Some may be empty.
fn gaps(mut covered: Vec<Range<usize>>, end: usize) -> Vec<Range<usize>> {
    covered.sort_by_key(|range| range.start);
    let mut gaps = Vec::new();
    let mut start = 0;
    for range in covered {
        gaps.push(start..range.start.max(start));
        start = start.max(range.end);
    }
    gaps.push(start..end);
    gaps
}
