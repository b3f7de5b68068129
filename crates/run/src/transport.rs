//! How a replica reaches the others.

use std::sync::mpsc::{Receiver, Sender, channel};

use tuck_ir::{Cause, Diagnostic};
use tuck_ops::Checked;

/// The error for waiting on a `replica` that has failed.
pub fn stopped(replica: usize) -> Diagnostic {
    let error = Diagnostic::error("replica-stopped", format!("replica {replica} has stopped"));
    Diagnostic { cause: Cause::ReplicaStopped, ..error }
}

/// Whether an error only follows from another replica's.
pub fn is_knock_on(error: &Diagnostic) -> bool {
    error.cause == Cause::ReplicaStopped
}

/// One replica's link to the others. It carries bytes, and does no arithmetic, so results don't
/// depend on it.
pub trait Transport {
    /// The number of this replica.
    fn replica(&self) -> usize;

    /// Sends `outgoing` to one replica while it fills `incoming` from another, as `MPI_Sendrecv`
    /// does.
    ///
    /// Messages between two replicas keep their order, and both ends know their length. If the
    /// sender has failed, this must fail with [`stopped`], and not wait.
    fn shift(
        &mut self,
        to: usize,
        outgoing: &[u8],
        from: usize,
        incoming: &mut [u8],
    ) -> Checked<()>;
}

/// The transport of a replica that has no others.
pub(crate) struct Alone;

impl Transport for Alone {
    fn replica(&self) -> usize {
        0
    }

    fn shift(&mut self, _: usize, _: &[u8], _: usize, _: &mut [u8]) -> Checked<()> {
        Err(Diagnostic::bug("a program for several replicas was run as one"))
    }
}

/// A link between threads. Dropping it stops whichever replicas wait for a message that it has not
/// sent.
///
/// So how far each replica gets depends only on its data, and the same failure is reported every
/// time.
pub(crate) struct Channels {
    replica: usize,
    /// A channel to each replica, by its number.
    to: Vec<Sender<Vec<u8>>>,
    /// A channel from each replica.
    from: Vec<Receiver<Vec<u8>>>,
}

impl Channels {
    /// The links of `count` replicas, each to all.
    pub(crate) fn mesh(count: usize) -> Vec<Self> {
        let mut links: Vec<_> =
            (0..count).map(|replica| Self { replica, to: Vec::new(), from: Vec::new() }).collect();
        for source in 0..count {
            for destination in 0..count {
                let (sender, receiver) = channel();
                links[source].to.push(sender);
                links[destination].from.push(receiver);
            }
        }
        links
    }
}

impl Transport for Channels {
    fn replica(&self) -> usize {
        self.replica
    }

    fn shift(
        &mut self,
        to: usize,
        outgoing: &[u8],
        from: usize,
        incoming: &mut [u8],
    ) -> Checked<()> {
        // A receiver that has failed needs nothing more. Queues stay short, since each block waits
        // for every member.
        let _ = self.to[to].send(outgoing.to_vec());
        let message = self.from[from].recv().map_err(|_| stopped(from))?;
        incoming.copy_from_slice(&message);
        Ok(())
    }
}
