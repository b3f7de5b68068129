//! Running collectives, in blocks of a bounded size.
//!
//! The elements are divided into one **chunk** for each member of a group. In a reduce-scatter, a
//! member receives its own chunk from every other, and combines them. In an all-gather, it sends
//! its own chunk to every other. An all-reduce is one after the other, so each element is computed
//! once.
//!
//! Chunks may be large, so they go a block at a time: the same few elements of every chunk.

use std::ops::Range;

use tuck_kernels::{Place, combine};
use tuck_ops::primitive::Operator;
use tuck_ops::{Checked, Collective, Communication};

use crate::shards::ShardSlices;
use crate::transport::Transport;

/// The most that the blocks of all a group's members take together.
const STAGING_BYTES: usize = 256 << 10;

/// A collective on fixed memory, ready to run.
pub(crate) struct CollectiveCall {
    pub(crate) collective: Collective,
    pub(crate) operand: Place,
    pub(crate) result: Place,
    /// If the chunks are shards, what each holds of the whole. Otherwise they are consecutive.
    pub(crate) shards: Option<ShardSlices>,
}

impl CollectiveCall {
    /// # Safety
    /// The memory that the call was prepared on must be alive, and borrowed by nothing.
    pub(crate) unsafe fn run(&self, transport: &mut dyn Transport) -> Checked<()> {
        let grouping = self.collective.grouping;
        let replica = transport.replica();
        let position = match &self.shards {
            Some(shards) => shards.own_position,
            None => grouping.position(replica),
        };
        let mut group = GroupLink {
            transport,
            members: grouping.members(replica).collect(),
            position,
            outgoing: Vec::new(),
            received: Vec::new(),
        };

        let width = self.operand.dtype().bytes();
        let block_length = (STAGING_BYTES / grouping.size / width).max(1);
        let mut own = Vec::new();
        for block in blocks(self.chunk_length(), block_length) {
            own.resize(block.len() * width, 0);
            // SAFETY: the caller vouches for the memory.
            unsafe { self.run_block(&mut group, block.start, &mut own) }?;
        }
        Ok(())
    }

    /// Does the block that starts at element `start` of each chunk. `own` has room for one such.
    ///
    /// The result may lie over the operand. That is safe, since a block is written only after all
    /// its reads, and no later block reads there.
    ///
    /// # Safety
    /// As for [`CollectiveCall::run`].
    unsafe fn run_block(
        &self,
        group: &mut GroupLink<'_>,
        start: usize,
        own: &mut [u8],
    ) -> Checked<()> {
        let communication = self.collective.communication;
        // SAFETY: the caller vouches for the memory.
        unsafe {
            // First this member's own block is made ready.
            match communication {
                // Nothing is exchanged or combined, so the operand is only copied.
                Communication::AllReduce(Operator::Local) => {
                    for member in 0..group.members.len() {
                        let element = member * self.chunk_length() + start;
                        self.operand.read_run(element, own);
                        self.result.write_run(element, own);
                    }
                    return Ok(());
                }
                // The operand is just this member's chunk.
                Communication::AllGather => self.operand.read_run(start, own),
                Communication::ReduceScatter(Operator::Local) => {
                    self.read_chunk(group.position, start, own);
                }
                Communication::AllReduce(operator) | Communication::ReduceScatter(operator) => {
                    let block_for =
                        |member, block: &mut [u8]| self.read_chunk(member, start, block);
                    let received = group.all_to_all(own.len(), block_for)?;
                    combine(operator, self.operand.dtype(), received, own);
                }
            }

            // Then it is kept, or given to every member.
            if let Communication::ReduceScatter(_) = communication {
                self.result.write_run(start, own);
                return Ok(());
            }
            let received = group.all_to_all(own.len(), |_, block| block.copy_from_slice(own))?;
            for (member, block) in received.chunks(own.len()).enumerate() {
                self.write_chunk(member, start, block);
            }
        }
        Ok(())
    }

    /// The number of elements in each chunk, with any padding.
    fn chunk_length(&self) -> usize {
        match &self.shards {
            Some(shards) => shards.slots,
            None => self.collective.chunk(self.operand.view().elements()),
        }
    }

    /// Fills `bytes` from a member's chunk of the operand, from its element `start` on.
    unsafe fn read_chunk(&self, member: usize, start: usize, bytes: &mut [u8]) {
        // SAFETY: the caller vouches for the operand.
        unsafe {
            match &self.shards {
                Some(shards) => shards.read(&self.operand, member, start, bytes),
                None => self.operand.read_run(member * self.chunk_length() + start, bytes),
            }
        }
    }

    /// Writes `bytes` to a member's chunk of the result, from its element `start` on.
    unsafe fn write_chunk(&self, member: usize, start: usize, bytes: &[u8]) {
        // SAFETY: the caller vouches for the result.
        unsafe {
            match &self.shards {
                Some(shards) => shards.write(&self.result, member, start, bytes),
                None => self.result.write_run(member * self.chunk_length() + start, bytes),
            }
        }
    }
}

/// One replica's link to the other members of its group.
struct GroupLink<'a> {
    transport: &'a mut dyn Transport,
    /// The replica at each position.
    members: Vec<usize>,
    /// This replica's own position.
    position: usize,
    outgoing: Vec<u8>,
    received: Vec<u8>,
}

impl GroupLink<'_> {
    /// Sends each member a block of `length` bytes, which `fill` makes for its position. Gives the
    /// block that each member has made for this one, in the order of their positions.
    fn all_to_all(
        &mut self,
        length: usize,
        mut fill: impl FnMut(usize, &mut [u8]),
    ) -> Checked<&[u8]> {
        let size = self.members.len();
        self.outgoing.resize(length, 0);
        self.received.resize(length * size, 0);
        fill(self.position, &mut self.received[self.position * length..][..length]);
        // In each round all members shift by the same distance, so every send meets its receive.
        for distance in 1..size {
            let to = (self.position + distance) % size;
            let from = (self.position + size - distance) % size;
            fill(to, &mut self.outgoing);
            let incoming = &mut self.received[from * length..][..length];
            self.transport.shift(self.members[to], &self.outgoing, self.members[from], incoming)?;
        }
        Ok(&self.received)
    }
}

fn blocks(elements: usize, length: usize) -> impl Iterator<Item = Range<usize>> {
    (0..elements).step_by(length).map(move |start| start..elements.min(start + length))
}
