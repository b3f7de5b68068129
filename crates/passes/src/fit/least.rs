//! Finding the candidate with the least arena, while packing as few as possible.
//!
//! What is known of a candidate comes in three steps, each dearer and surer than the last: its
//! estimate, the peak of its plan, and its packed arena. This search plans each candidate whose
//! estimate could beat the lowest peak so far. Then it packs the one with the lowest peak. If that
//! packs well, no other is left with a chance. If not, the search goes round again.

use tuck_ops::Checked;

use super::baseline::Baseline;
use super::candidates::Candidate;
use super::problem::{Measurement, Price};
use super::referee::{Planned, Referee};
use super::split::Buffers;
use super::survey::{LowCandidate, OVERESTIMATE};

/// Shared buffers pack badly if first fit needs this many times their peak.
const BADLY_PACKED: f64 = 1.25;
/// They are given up if first fit needs at most this fraction of that for separate ones.
const FAR_CLOSER: f64 = 0.92;
/// Separate buffers are expected to have this fraction more bytes alive, for their copies.
const COPIES: f64 = 0.02;

/// A candidate that may be worth packing.
struct Finalist<'a, 'c, M> {
    candidate: &'c Candidate,
    buffers: Buffers,
    /// The best price that it could have.
    price: Price,
    /// Plans are large, so only the next finalist to be packed keeps its own.
    planned: Option<Planned<'a, M>>,
}

struct LeastSearch<'a, 'c, M> {
    referee: &'c mut Referee<'a, M>,
    given: &'c Baseline,
    /// From the lowest price.
    finalists: Vec<Finalist<'a, 'c, M>>,
}

/// Leaves the referee with the best of these candidates, or with the best that it had.
pub(super) fn find_least_arena<M: Measurement>(
    referee: &mut Referee<'_, M>,
    given: &Baseline,
    candidates: &[LowCandidate],
) -> Checked<()> {
    let mut search = LeastSearch { referee, given, finalists: Vec::new() };
    let mut unplanned: Vec<&LowCandidate> = candidates.iter().collect();
    loop {
        if let Some(position) = unplanned.iter().position(|low| search.is_promising(low)) {
            search.add_finalist(&unplanned.remove(position).candidate)?;
        } else if search.finalists.is_empty() {
            return Ok(());
        } else {
            search.pack_lowest()?;
        }
    }
}

impl<'a, 'c, M: Measurement> LeastSearch<'a, 'c, M> {
    fn is_promising(&self, low: &LowCandidate) -> bool {
        let peaks = self.finalists.iter().map(|finalist| finalist.price.arena);
        let to_beat = peaks.fold(self.referee.best_price().arena, usize::min);
        // Estimates err on the high side too, so one that is a little over the best may yet win.
        (low.estimate as f64) < to_beat as f64 * OVERESTIMATE
    }

    fn plan(&mut self, candidate: &Candidate, buffers: Buffers) -> Checked<Planned<'a, M>> {
        let oracle = self.referee.new_oracle();
        self.referee.plan(self.given, candidate, buffers, oracle)
    }

    fn add_finalist(&mut self, candidate: &'c Candidate) -> Checked<()> {
        let planned = self.plan(candidate, Buffers::Shared)?;
        let price = planned.price();
        self.insert(Finalist {
            candidate,
            buffers: Buffers::Shared,
            price,
            planned: Some(planned),
        });
        Ok(())
    }

    fn insert(&mut self, finalist: Finalist<'a, 'c, M>) {
        let position = self.finalists.partition_point(|other| other.price <= finalist.price);
        self.finalists.insert(position, finalist);
        for later in &mut self.finalists[1..] {
            later.planned = None;
        }
    }

    /// Packs the finalist with the lowest price, if it could still win.
    fn pack_lowest(&mut self) -> Checked<()> {
        let Finalist { candidate, buffers, price, planned } = self.finalists.remove(0);
        if !self.referee.would_win(price)? {
            return Ok(());
        }
        let mut planned = match planned {
            Some(planned) => planned,
            None => self.plan(candidate, buffers)?,
        };

        if buffers == Buffers::Shared && candidate.storages().contains(&Buffers::Separate) {
            if let Some(separate) = self.far_closer_when_separate(candidate, &mut planned)? {
                drop(planned);
                return self.referee.keep_if_better(separate);
            }
            // Separate buffers get their turn if the shared ones leave them room to win.
            let price = Price { arena: (price.arena as f64 * (1.0 + COPIES)) as usize, ..price };
            self.insert(Finalist { candidate, buffers: Buffers::Separate, price, planned: None });
        }
        self.referee.keep_if_better(planned)
    }

    /// A candidate's plan with separate buffers, if first fit packs that far closer than its plan
    /// with `shared` ones. The packer would spend all its effort on those, and still fall short.
    fn far_closer_when_separate(
        &mut self,
        candidate: &Candidate,
        shared: &mut Planned<'a, M>,
    ) -> Checked<Option<Planned<'a, M>>> {
        let shared_arena = shared.first_fit_arena()? as f64;
        if shared_arena <= shared.price().arena as f64 * BADLY_PACKED {
            return Ok(None);
        }
        let oracle = shared.oracle.clone();
        let mut separate = self.referee.plan(self.given, candidate, Buffers::Separate, oracle)?;
        let is_far_closer = separate.price().room <= shared.price().room
            && separate.first_fit_arena()? as f64 <= shared_arena * FAR_CLOSER;
        Ok(is_far_closer.then_some(separate))
    }
}
