//! What a job needs from the library that links its processes.

use tuck_ops::Checked;
use tuck_run::Transport;

/// One rank's link to the others. Dropping it waits for them all.
pub(super) trait Ranks: Transport {
    fn count(&self) -> usize;

    /// The name of this rank's machine.
    fn machine(&self) -> &str;

    /// How many ranks run on this machine.
    fn count_on_machine(&self) -> usize;

    /// Sends bytes to a rank that knows their length.
    fn send(&mut self, to: usize, bytes: &[u8]);

    /// Fills `bytes` from a rank. It fails if that has gone to a meeting instead.
    fn receive(&mut self, from: usize, bytes: &mut [u8]) -> Checked<()>;

    /// Waits for all ranks, and gives the status that each has brought. Data that was sent but not
    /// received is dropped.
    fn meet(&mut self, status: &[u8]) -> Vec<Vec<u8>>;
}
