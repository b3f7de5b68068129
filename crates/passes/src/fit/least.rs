//! Finding the candidate with the least arena, while packing as few as possible.
//!
//! What is known of a candidate comes in three steps, each dearer and surer than the last: its
//! estimate, the peak of its plan, and its packed arena. This search always takes the most promising
//! candidate of the shortlist one step further. If the first packs well, no other is left with a
//! chance. If not, the others are expected to pack nearly as badly, unless they leave more room
//! or the plan is small.

use tuck_ops::Checked;

use super::baseline::Baseline;
use super::candidates::Candidate;
use super::loosen::loosen_best;
use super::problem::{Measurement, Price, Room};
use super::referee::{Planned, Referee};
use super::shortlist::{Shortlist, SpareCandidate, TriedCandidate};
use super::split::Buffers;

/// Any candidate is expected to pack to at least this many times its peak.
const LEAST_SLACK: f64 = 1.02;
/// The fraction of one candidate's slack that the next is expected to have.
const SLACK_KEPT: f64 = 0.6;
/// A plan's peak is expected to be this many times its estimate.
const ESTIMATE_SLACK: f64 = 1.02;
/// A plan that packs to over this many times its peak is worth trying in other ways.
const BADLY_PACKED: f64 = 1.08;
/// That is only for plans of at most this many nodes. Larger ones seldom gain, and take long.
const SMALL_PLAN: usize = 1000;

/// A candidate that may be worth packing.
struct Finalist<'a, M> {
    candidate: Candidate,
    buffers: Buffers,
    /// The best price that it could have, or is estimated to have if it was never planned.
    price: Price,
    is_estimate: bool,
    /// Whether it has a reason to pack better than the others have.
    is_cautious: bool,
    /// Plans are large, so most are dropped and made again.
    planned: Option<Planned<'a, M>>,
}

impl<M> Finalist<'_, M> {
    /// Its likely price, if others have packed to `slack` times their peaks.
    fn likely_price(&self, slack: f64) -> Price {
        let packing = if self.is_cautious { LEAST_SLACK } else { slack };
        let planning = if self.is_estimate { ESTIMATE_SLACK } else { 1.0 };
        Price { arena: (self.price.arena as f64 * packing * planning) as usize, ..self.price }
    }
}

/// Leaves the referee with the best of a shortlist, or with the best that it had.
pub(super) fn find_least_arena<'a, M: Measurement>(
    referee: &mut Referee<'a, M>,
    given: &Baseline,
    shortlist: Shortlist<'a, M>,
) -> Checked<()> {
    let mut finalists = finalists_of(shortlist);
    let mut slack = LEAST_SLACK;
    while !finalists.is_empty() {
        finalists.sort_by_key(|finalist| finalist.likely_price(slack).arena);
        let mut finalist = finalists.remove(0);
        // An estimate says nothing of tiles, so it is taken to have as much room as the best.
        if finalist.is_estimate {
            finalist.price.room = referee.best_price().room;
        }
        if !referee.would_win(finalist.likely_price(slack))? {
            continue;
        }

        let Some(planned) = finalist.planned.take() else {
            let oracle = referee.new_oracle();
            let planned = referee.plan(given, &finalist.candidate, finalist.buffers, oracle)?;
            let price = planned.price();
            finalists.push(Finalist {
                price,
                is_estimate: false,
                planned: Some(planned),
                ..finalist
            });
            continue;
        };
        let is_small = planned.live_bytes().count() <= SMALL_PLAN;
        let own_slack =
            referee.keep_if_better(planned)? as f64 / finalist.price.arena.max(1) as f64;
        if !is_small || own_slack <= BADLY_PACKED {
            slack = slack.max(1.0 + SLACK_KEPT * (own_slack - 1.0));
            continue;
        }

        // One or two awkward buffers can spoil a small plan, which says little of the others.
        let could_share =
            finalist.buffers == Buffers::Separate && finalist.candidate.storages().len() > 1;
        if could_share {
            finalists.push(Finalist { buffers: Buffers::Shared, is_cautious: true, ..finalist });
        }
    }
    loosen_best(referee)
}

fn finalists_of<M>(shortlist: Shortlist<'_, M>) -> Vec<Finalist<'_, M>> {
    let buffers = Buffers::Separate;
    let mut finalists = Vec::new();
    for TriedCandidate { candidate, price, planned } in shortlist.tried {
        finalists.push(Finalist {
            candidate,
            buffers,
            price,
            is_estimate: false,
            is_cautious: false,
            planned,
        });
    }
    for SpareCandidate { candidate, estimate, is_cautious } in shortlist.spare {
        let price = Price { room: Room::Fits, arena: estimate };
        finalists.push(Finalist {
            candidate,
            buffers,
            price,
            is_estimate: true,
            is_cautious,
            planned: None,
        });
    }
    finalists
}
