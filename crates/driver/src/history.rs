//! How a stage comes by what it worked out before an edit.
//!
//! A job's [`History`] is no input of any query, since no result depends on what it holds. It lies
//! in a memo only so that it is emptied when an op changes, and freed with its job.

use std::sync::Arc;

use tuck_ir::{Graph, Op, Type, ValueMap, View};
use tuck_ops::{Checked, Library, Meaning, Oracle, Proposal};
use tuck_segment::{History, Recall};

use crate::database::Db;
use crate::ir::Ir;
use crate::library::library;
use crate::stages::Job;

/// The parts of a compile that each have a record in the history.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Stage {
    Read,
    /// The pass at this position of the pipeline.
    Pass(usize),
    Check,
}

/// A history that equals any other, so that no query runs again because it was replaced.
struct AnyHistory(History<Stage>);

impl PartialEq for AnyHistory {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[salsa::tracked]
fn newest_history(db: &dyn Db, job: Job) -> AnyHistory {
    // What the nodes mean is out of date after an edit to any op.
    _ = library(db, *job.setup(db));
    AnyHistory(History::default())
}

pub(crate) fn history(db: &dyn Db, job: Job) -> &History<Stage> {
    &newest_history(db, job).0
}

/// An oracle that takes the meanings of one model's nodes from its digest.
pub(crate) struct RecallingOracle<'a> {
    pub(crate) oracle: &'a dyn Oracle,
    pub(crate) recall: &'a Recall,
    pub(crate) model: &'a Ir,
}

impl Oracle for RecallingOracle<'_> {
    fn meanings(&self, graph: &Graph) -> Checked<ValueMap<Arc<Meaning>>> {
        if !std::ptr::eq(graph, self.model.graph()) {
            return self.oracle.meanings(graph);
        }
        Ok(self.recall.digest(self.oracle, self.model.shared())?.meanings())
    }

    fn library(&self) -> &Library {
        self.oracle.library()
    }

    fn shape(&self, op: &Op, operands: &[Type]) -> Checked<Arc<Meaning>> {
        self.oracle.shape(op, operands)
    }

    fn aliases(&self, meaning: &Meaning, operand: &View) -> Option<View> {
        self.oracle.aliases(meaning, operand)
    }

    fn proposals(&self, meaning: &Meaning) -> Arc<[Proposal]> {
        self.oracle.proposals(meaning)
    }

    fn poll(&self) {
        self.oracle.poll();
    }
}
