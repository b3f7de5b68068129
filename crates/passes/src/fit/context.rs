//! What every part of one search works with.

use std::cell::RefCell;
use std::collections::BTreeSet;

use tuck_ir::{Diagnostic, Graph};
use tuck_ops::{Checked, Oracle};

use super::problem::Fitting;
use super::scratch::ScratchOracle;

pub(super) struct Context<'a> {
    pub(super) oracle: ScratchOracle<'a>,
    pub(super) asked: Fitting<'a>,
    reached: RefCell<BTreeSet<SearchLimit>>,
}

/// A count that can end some part of the search early.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SearchLimit {
    /// The option `trials`.
    Trials,
    /// The most ops in one split.
    SplitLength,
    /// The most nodes that the search for checkpoints simulates.
    CheckpointTrials,
}

impl<'a> Context<'a> {
    pub(super) fn new(oracle: &'a dyn Oracle, graph: &Graph, asked: Fitting<'a>) -> Checked<Self> {
        Ok(Self {
            oracle: ScratchOracle::for_search(oracle, graph)?,
            asked,
            reached: RefCell::default(),
        })
    }

    /// Records that a limit has kept the search from something that it would have tried.
    pub(super) fn cut_short_by(&self, limit: SearchLimit) {
        self.reached.borrow_mut().insert(limit);
    }

    /// A note for each limit that has done so.
    pub(super) fn notes_on_limits(&self) -> Vec<Diagnostic> {
        self.reached.borrow().iter().map(|limit| limit.describe()).collect()
    }
}

impl SearchLimit {
    fn describe(self) -> Diagnostic {
        let note = |message: &str| Diagnostic::note("search-cut-short", message);
        match self {
            Self::Trials => note("`fit` had more sets of splits to try than its `trials` allow")
                .help("raise `trials`"),
            Self::SplitLength => {
                note("`fit` didn't try the longest runs of ops that could be split together")
            }
            Self::CheckpointTrials => {
                note("`fit` stopped improving its checkpoints before it had tried every value")
            }
        }
    }
}
