//! Noticing when a database has gathered so many keys that it is better to start afresh.
//!
//! Salsa never frees a key that was interned outside a query, as a request is. Of the others it
//! frees only the least recently interned, so one signature that stays in use, in a graph that
//! nobody edits, keeps all the later ones alive. A long session in an editor would grow without
//! bound. So keys are counted, in units of one signature.

use rustc_hash::FxHashSet;

use crate::request::Request;

/// A request counts as this many signatures, since it holds every stage of a model.
const REQUEST_WEIGHT: usize = 128;
/// One pass over a called function counts as this many.
const CALLEE_WEIGHT: usize = 8;
/// This many keys may always gather.
const ALLOWANCE: usize = 4096;
/// Beyond those, there is room for this many revisions as busy as the busiest so far.
const REVISIONS: usize = 4;

/// A count of the keys that have been made.
#[derive(Default)]
pub(crate) struct Growth {
    /// The requests that have been counted. Asking for one again makes no new key.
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
