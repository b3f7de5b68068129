//! Running collectives, in blocks of a bounded size.
//!
//! Each member of a group answers for one chunk of the elements. To reduce, it receives that chunk
//! from every other member; to gather, it sends it to every other. An all-reduce does both, so each
//! element is computed once.

use std::ops::Range;

use tuck_kernels::{Place, combine};
use tuck_ops::primitive::Operator;
use tuck_ops::{Checked, Collective, Communication};

use crate::Transport;
use crate::shards::Reordering;

/// The most that the blocks of all a group's members take together.
const STAGING_BYTES: usize = 256 << 10;

/// A collective on fixed memory, ready to run.
pub(crate) struct CollectiveCall {
    pub(crate) collective: Collective,
    pub(crate) operand: Place,
    pub(crate) result: Place,
    /// Where the chunks are shards, what each holds of the whole.
    pub(crate) reordering: Option<Reordering>,
}

/// One replica's side of its group.
struct Group<'a> {
    transport: &'a mut dyn Transport,
    members: Vec<usize>,
    position: usize,
}

impl Group<'_> {
    /// Sends each other member what `fill` gives for its position, and receives its block of
    /// `blocks`.
    fn trade(
        &mut self,
        blocks: &mut [u8],
        block: &mut [u8],
        mut fill: impl FnMut(usize, &mut [u8]),
    ) -> Checked<()> {
        let (size, length) = (self.members.len(), block.len());
        fill(self.position, &mut blocks[self.position * length..][..length]);
        (1..size).try_for_each(|distance| {
            let (to, from) =
                ((self.position + distance) % size, (self.position + size - distance) % size);
            fill(to, block);
            self.transport.shift(
                self.members[to],
                block,
                self.members[from],
                &mut blocks[from * length..][..length],
            )
        })
    }
}

impl CollectiveCall {
    /// # Safety
    /// The memory that the call was prepared on must be alive, and borrowed by nothing.
    pub(crate) unsafe fn run(&self, transport: &mut dyn Transport) -> Checked<()> {
        let Collective { communication, grouping } = self.collective;
        let (replica, dtype) = (transport.replica(), self.operand.dtype());
        let position =
            self.reordering.as_ref().map_or(grouping.position(replica), |own| own.position);
        let mut group = Group { transport, members: grouping.members(replica).collect(), position };
        // SAFETY: the caller vouches for the memory. A result that lies over the operand is written
        // only where all of this block's reads are done, and no later block reads there.
        let read = |start: usize, block: &mut [u8]| unsafe { self.operand.read_run(start, block) };
        // SAFETY: as above.
        let write = |start: usize, block: &[u8]| unsafe { self.result.write_run(start, block) };

        let (even, width) = (self.collective.chunk(self.operand.view().elements()), dtype.bytes());
        let chunk = self.reordering.as_ref().map_or(even, |own| own.slots);
        let (mut own, mut outgoing, mut all) = (Vec::new(), Vec::new(), Vec::new());
        for block in blocks(chunk, (STAGING_BYTES / grouping.size / width).max(1)) {
            let start_of = |member: usize| member * chunk + block.start;
            let read_chunk = |member: usize, bytes: &mut [u8]| match &self.reordering {
                // SAFETY: as above.
                Some(reordering) => unsafe {
                    reordering.read(&self.operand, member, block.start, bytes)
                },
                None => read(start_of(member), bytes),
            };
            let write_chunk = |(member, bytes): (usize, &[u8])| match &self.reordering {
                // SAFETY: as above.
                Some(reordering) => unsafe {
                    reordering.write(&self.result, member, block.start, bytes)
                },
                None => write(start_of(member), bytes),
            };
            own.resize(block.len() * width, 0);
            outgoing.resize(own.len(), 0);
            all.resize(own.len() * grouping.size, 0);
            match communication {
                Communication::AllReduce(Operator::Local) => {
                    for start in (0..grouping.size).map(start_of) {
                        read(start, &mut own);
                        write(start, &own);
                    }
                    continue;
                }
                Communication::AllGather => read(block.start, &mut own),
                Communication::ReduceScatter(Operator::Local) => read_chunk(position, &mut own),
                Communication::AllReduce(operator) | Communication::ReduceScatter(operator) => {
                    group.trade(&mut all, &mut outgoing, read_chunk)?;
                    combine(operator, dtype, &all, &mut own);
                }
            }
            if let Communication::ReduceScatter(_) = communication {
                write(block.start, &own);
            } else {
                group.trade(&mut all, &mut outgoing, |_, block| block.copy_from_slice(&own))?;
                all.chunks(own.len()).enumerate().for_each(write_chunk);
            }
        }
        Ok(())
    }
}

fn blocks(elements: usize, length: usize) -> impl Iterator<Item = Range<usize>> {
    (0..elements).step_by(length).map(move |start| start..elements.min(start + length))
}
