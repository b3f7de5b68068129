//! Candidates, as the edits that make them.
//!
//! A candidate is at most one eviction, followed by a set of splits, and perhaps by a second set that
//! cuts their pieces again. So there are a few **starts**: the graph as it was given, what each
//! promising eviction makes of it, and what a first set of splits makes of one of those. To choose
//! splits for a start, the search names a **target**, which is a number of live bytes that no node
//! should exceed, and the menu of splits answers with the cheapest set that is estimated to meet it.
//! (A target here is never the machine.)

use std::rc::Rc;

use tuck_ops::{Checked, Oracle};

use super::baseline::Baseline;
use super::context::Context;
use super::cost::Cost;
use super::evict::Eviction;
use super::problem::{Fitted, Fitting};
use super::split::{self, Buffers, SplitSelection};

/// A graph from which candidates are made.
pub(super) struct Start {
    /// What made it from the given graph, unless it is that graph.
    pub(super) made_by: Option<Candidate>,
    pub(super) baseline: Rc<Baseline>,
    /// What those edits have added to a run.
    pub(super) spent: Cost,
}

impl Start {
    pub(super) fn unedited(baseline: Baseline) -> Rc<Self> {
        Rc::new(Self { made_by: None, baseline: Rc::new(baseline), spent: Cost::default() })
    }
}

/// The edits that make a candidate. Its graph is written out only when it is to be measured.
#[derive(Clone)]
pub(super) enum Candidate {
    /// An eviction alone.
    Evicted(Rc<Eviction>),
    /// Some splits of a start.
    Split { start: Rc<Start>, selection: SplitSelection },
}

impl Candidate {
    /// A start with these splits. There is none if that is just the given graph.
    pub(super) fn of(start: &Rc<Start>, selection: SplitSelection) -> Option<Self> {
        if selection.splits.is_empty() {
            return start.made_by.clone();
        }
        Some(Self::Split { start: start.clone(), selection })
    }

    /// What it is expected to add to a run. Less is better.
    pub(super) fn penalty(&self) -> f64 {
        match self {
            Self::Evicted(eviction) => eviction.cost().penalty(),
            Self::Split { start, selection } => {
                selection.cost.penalty_after(start.made_by.as_ref().map_or(0.0, Self::penalty))
            }
        }
    }

    /// Whether both make the same edits.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Evicted(own), Self::Evicted(others)) => own == others,
            (
                Self::Split { start, selection },
                Self::Split { start: its_start, selection: its },
            ) => {
                let starts_alike = match (&start.made_by, &its_start.made_by) {
                    (Some(own), Some(others)) => own.is_same(others),
                    _ => Rc::ptr_eq(start, its_start),
                };
                starts_alike && selection == its
            }
            _ => false,
        }
    }

    /// How many pieces it has, if they are fewer than `limit`.
    pub(super) fn piece_count_below(&self, context: &Context<'_>, limit: usize) -> Option<usize> {
        match self {
            Self::Evicted(_) => (limit > 0).then_some(0),
            Self::Split { start, selection } => {
                split::piece_count_below(context, &start.baseline, &selection.splits, limit)
            }
        }
    }

    /// The ways to store its pieces, the one with fewer copies first.
    pub(super) fn storages(&self) -> &'static [Buffers] {
        match self {
            Self::Evicted(_) => &[Buffers::Shared],
            Self::Split { .. } => &[Buffers::Shared, Buffers::Separate],
        }
    }

    /// Its graph, where `given` is the baseline of the given graph.
    pub(super) fn write(
        &self,
        oracle: &dyn Oracle,
        asked: &Fitting<'_>,
        given: &Baseline,
        buffers: Buffers,
    ) -> Checked<Fitted> {
        match self {
            Self::Evicted(eviction) => eviction.apply(oracle, given),
            Self::Split { start, selection } => {
                split::apply(oracle, asked, &start.baseline, selection, buffers)
            }
        }
    }
}
