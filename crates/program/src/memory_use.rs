//! How much local memory a program uses: what is alive, the size of its arenas, and its weights.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{StorageKind, Value, ValueMap};
use tuck_ops::{Checked, Oracle};

use crate::{Member, Program, Step, StoredSize};

/// The point of a run at which the most is alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LivePeak {
    /// The first node at which that much is alive. It is a step, if any such node is.
    pub at: Value,
    /// How much is alive there, over all tiles.
    pub bytes: usize,
}

impl Program {
    /// The bytes that are alive at each position of the schedule, over all arenas but the caller's.
    pub fn live_bytes(&self) -> ValueMap<usize> {
        self.live_bytes_in(|arena| !self.is_callers(arena))
    }

    /// Where the most is alive in one arena, unless the program has no nodes.
    pub fn peak_in(&self, arena: usize) -> Option<LivePeak> {
        self.peak_of(self.live_bytes_in(|other| other == arena))
    }

    fn live_bytes_in(&self, is_counted: impl Fn(usize) -> bool) -> ValueMap<usize> {
        let blocks = self.buffers.iter().flat_map(|buffer| &buffer.blocks);
        let counted = blocks.filter(|block| is_counted(block.tile));
        let mut profile = self.profile(counted.flat_map(|block| &block.members));
        for (step, live) in profile.iter_mut_enumerated() {
            // These bytes are in a member of the operand's buffer, and in one of the result's.
            if let Some(shared) = self.overlapped_bytes(step)
                && self.arena_of(step).is_some_and(&is_counted)
            {
                *live = live.saturating_sub(shared.len());
            }
        }
        profile
    }

    /// The bytes of these members that are alive at each position of the schedule.
    pub fn profile<'a>(&self, members: impl Iterator<Item = &'a Member>) -> ValueMap<usize> {
        let node_count = self.plan.graph.nodes.len();
        // The extra entry is for the live ranges that end with the run.
        let mut changes = vec![0isize; node_count + 1];
        for member in members {
            let lifetime = self.lifetime(member);
            changes[lifetime.start] += member.bytes.len() as isize;
            changes[lifetime.end] -= member.bytes.len() as isize;
        }

        let mut profile = ValueMap::with_capacity(node_count);
        let mut live = 0;
        for change in &changes[..node_count] {
            live += change;
            profile.push(live as usize);
        }
        profile
    }

    /// Where the most is alive, unless the program has no nodes.
    pub fn peak(&self) -> Option<LivePeak> {
        self.peak_of(self.live_bytes())
    }

    fn peak_of(&self, live: ValueMap<usize>) -> Option<LivePeak> {
        let nodes = self.plan.graph.values().zip(live);
        let candidates = nodes.map(|(at, bytes)| LivePeak { at, bytes });
        // Of equals, `max_by_key` gives the last.
        candidates.rev().max_by_key(|it| (it.bytes, self.plan.does_work(it.at)))
    }

    /// The size of the arena, over all tiles or memories. The caller's own buffers don't count.
    pub fn arena_bytes(&self) -> usize {
        let sizes = self.tile_bytes().into_iter().enumerate();
        let own = sizes.filter(|&(arena, _)| !self.is_callers(arena));
        own.fold(0, |total, (_, bytes)| total.saturating_add(bytes))
    }

    /// The first memory whose arena is larger than it is, if there is one.
    pub fn overfull_memory(&self) -> Option<usize> {
        self.memories.iter().zip(self.tile_bytes()).position(|(memory, bytes)| !memory.holds(bytes))
    }

    /// The size of each tile's arena, or of each memory's.
    pub fn tile_bytes(&self) -> Vec<usize> {
        let mut sizes = self.buffer_ends();
        if let Some(last) = self.stored_sizes().last() {
            sizes[last.arena] = last.offset + StoredSize::BYTES;
        }
        sizes
    }

    /// Where the last buffer of each arena ends.
    pub(crate) fn buffer_ends(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.arena_count()];
        for block in self.buffers.iter().flat_map(|buffer| &buffer.blocks) {
            // A program that is not checked yet may name a tile that doesn't exist.
            if let Some(size) = sizes.get_mut(block.tile) {
                *size = (block.offset + block.bytes()).max(*size);
            }
        }
        sizes
    }

    /// For each tile, the weights and constants that stay on it, with their bytes there.
    ///
    /// A derived weight counts in place of its sources, and one that only transfers reach doesn't
    /// count.
    pub fn tile_weights(&self, oracle: &dyn Oracle) -> Checked<Vec<BTreeMap<Value, usize>>> {
        let mut tiles = vec![BTreeMap::new(); self.tiles];
        for owner in self.resident_weights(oracle)? {
            let width = self.plan.graph[owner].ty.dtype.bytes();
            for share in self.layout_of(owner).shares() {
                if let Some(weights) = tiles.get_mut(share.tile) {
                    *weights.entry(owner).or_default() += share.slots() * width;
                }
            }
        }
        Ok(tiles)
    }

    /// The buffers outside the arena that steps read or write where they lie.
    fn resident_weights(&self, oracle: &dyn Oracle) -> Checked<BTreeSet<Value>> {
        let plan = &self.plan;
        let mut owners = BTreeSet::new();
        for Step { value: step, .. } in self.steps() {
            let meaning = oracle.meaning(&plan.graph, step)?;
            let fetched_count = usize::from(meaning.fetches(0));
            for &operand in plan.graph[step].operands.iter().skip(fetched_count) {
                if plan.kind(operand) != StorageKind::Arena {
                    owners.insert(plan[operand].buffer);
                }
            }
            if plan.is_update(step) && !meaning.spills() {
                owners.insert(plan[step].buffer);
            }
        }
        Ok(owners)
    }
}
