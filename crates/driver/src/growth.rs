//! When a database has gathered so many keys that it is better started afresh.
//!
//! Salsa never frees a key that was interned outside a query, as a request is. Of the others it
//! frees only the least recently interned, so one signature that stays in use, in a graph that
//! nobody edits, shields all that came after it.

use rustc_hash::FxHashSet;

use crate::Request;

/// A request counts as this many signatures, since it holds every stage of a model.
const REQUEST_WEIGHT: usize = 128;
/// What one pass of a called function counts as.
const CALLEE_WEIGHT: usize = 8;
/// The keys that may gather, besides [`REVISIONS`] times as many as the busiest revision made.
const ALLOWANCE: usize = 4096;
const REVISIONS: usize = 4;

/// A count of the keys that have been made.
#[derive(Default)]
pub(crate) struct Growth {
    requests: FxHashSet<Request>,
    in_this_revision: usize,
    most_in_a_revision: usize,
    total: usize,
}

impl Growth {
    pub(crate) fn count_signature(&mut self) {
        self.in_this_revision += 1;
    }

    pub(crate) fn count_callee(&mut self) {
        self.in_this_revision += CALLEE_WEIGHT;
    }

    pub(crate) fn count_request(&mut self, request: &Request) {
        if self.requests.insert(request.clone()) {
            self.in_this_revision += REQUEST_WEIGHT;
        }
    }

    /// Ends a revision, and says whether there are now far more keys than any one has needed.
    pub(crate) fn end_revision(&mut self) -> bool {
        let made = std::mem::take(&mut self.in_this_revision);
        self.most_in_a_revision = self.most_in_a_revision.max(made);
        self.total += made;
        self.total > ALLOWANCE + REVISIONS * self.most_in_a_revision
    }
}
