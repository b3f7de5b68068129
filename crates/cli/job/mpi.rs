//! Ranks that an MPI library links. It only carries bytes: its own reductions would round in
//! another order than a run on threads does.
//!
//! No send waits for ever. Its receiver either comes to the same step, or goes to a meeting, and
//! there takes whatever comes from anyone.

use mpi::Threading;
use mpi::environment::Universe;
use mpi::request::scope;
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};
use tuck_ir::Diagnostic;
use tuck_ops::Checked;
use tuck_run::{Transport, stopped};

use super::ranks::Ranks;

/// The tags of messages.
const DATA: mpi::Tag = 0;
const STATUS: mpi::Tag = 1;
/// The longest message. MPI counts in an `int`, and a meeting may have to hold a message to drop
/// it.
const MESSAGE_BYTES: usize = 1 << 20;

pub(super) struct World {
    all: SimpleCommunicator,
    machine: String,
    count_on_machine: usize,
    /// Dropping it finalises MPI, so it comes last.
    _library: Universe,
}

impl World {
    pub(super) fn join() -> Checked<Self> {
        // Kernels run on other threads, but only this one calls MPI.
        let (library, _) = mpi::initialize_with_threading(Threading::Funneled)
            .ok_or_else(|| Diagnostic::bug("MPI was started twice"))?;
        let all = library.world();
        let count_on_machine = all.split_shared(0).size() as usize;
        Ok(Self {
            all,
            machine: mpi::environment::processor_name().unwrap_or_default(),
            count_on_machine,
            _library: library,
        })
    }

    fn process(&self, rank: usize) -> Process<'_> {
        self.all.process_at_rank(rank as mpi::Rank)
    }

    fn fill(&self, from: usize, bytes: &mut [u8]) -> Checked<()> {
        let sender = self.process(from);
        for part in bytes.chunks_mut(MESSAGE_BYTES) {
            // One sender's messages keep their order. Its status is left for the meeting.
            if sender.probe().tag() == STATUS {
                return Err(stopped(from));
            }
            sender.receive_into_with_tag(part, DATA);
        }
        Ok(())
    }
}

impl Transport for World {
    fn replica(&self) -> usize {
        self.all.rank() as usize
    }

    fn shift(
        &mut self,
        to: usize,
        outgoing: &[u8],
        from: usize,
        incoming: &mut [u8],
    ) -> Checked<()> {
        scope(|scope| {
            let send = |part| self.process(to).immediate_send_with_tag(scope, part, DATA);
            let sends: Vec<_> = outgoing.chunks(MESSAGE_BYTES).map(send).collect();
            let received = self.fill(from, incoming);
            sends.into_iter().for_each(|send| send.wait_without_status());
            received
        })
    }
}

impl Ranks for World {
    fn count(&self) -> usize {
        self.all.size() as usize
    }

    fn machine(&self) -> &str {
        &self.machine
    }

    fn count_on_machine(&self) -> usize {
        self.count_on_machine
    }

    fn send(&mut self, to: usize, bytes: &[u8]) {
        for part in bytes.chunks(MESSAGE_BYTES) {
            self.process(to).send_with_tag(part, DATA);
        }
    }

    fn receive(&mut self, from: usize, bytes: &mut [u8]) -> Checked<()> {
        self.fill(from, bytes)
    }

    fn meet(&mut self, status: &[u8]) -> Vec<Vec<u8>> {
        let mut statuses = vec![None; self.count()];
        scope(|scope| {
            let send = |rank| self.process(rank).immediate_send_with_tag(scope, status, STATUS);
            let sends: Vec<_> = (0..self.count()).map(send).collect();
            while statuses.contains(&None) {
                let (bytes, envelope) = self.all.any_process().receive_vec::<u8>();
                if envelope.tag() == STATUS {
                    statuses[envelope.source_rank() as usize] = Some(bytes);
                }
            }
            sends.into_iter().for_each(|send| send.wait_without_status());
        });
        // Otherwise a quick rank's next data could reach one that is still dropping what it gets.
        self.all.barrier();
        statuses.into_iter().flatten().collect()
    }
}

impl Drop for World {
    /// A panic skips the last meeting, so the others would never come to finalise.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.all.abort(1);
        }
    }
}
