//! The queries that do a pass's work on one segment.
//!
//! Each is keyed by its task, which is the segment's content and the settings that bear on it. The
//! key says nothing of which model or pass the segment is in, so they all share the answers.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ops::{Checked, Oracle};
use tuck_passes::FuseTask;
use tuck_plan::ScheduleTask;
use tuck_rewrite::{InplaceTask, RewriteTask};
use tuck_segment::Task;

use crate::database::Db;
use crate::files::depend_on_labels;
use crate::keys::key;
use crate::oracle::with_oracle;
use crate::setup::Setup;

/// The most nodes that one engine's tasks in [`ScratchAnswers`] may have together. Its table is
/// emptied when it would pass this.
const SCRATCH_NODES: usize = 8192;

type Answer<T> = Checked<Arc<<T as Task>::Answer>>;

/// Remembers the answers to the tasks of each engine.
pub(crate) trait SegmentMemo {
    fn rewrite(&self, task: &RewriteTask) -> Answer<RewriteTask>;

    fn fuse(&self, task: &FuseTask) -> Answer<FuseTask>;

    fn inplace(&self, task: &InplaceTask) -> Answer<InplaceTask>;

    fn schedule(&self, task: &ScheduleTask) -> Answer<ScheduleTask>;
}

/// The memo that answers from the database.
pub(crate) struct SegmentQueries<'db> {
    pub(crate) db: &'db dyn Db,
    pub(crate) setup: Setup,
}

/// Salsa's keys and queries can't be generic, so each engine has its own.
macro_rules! segment_queries {
    ($($method:ident: $task:ident, keyed by $key:ident($fields:ident), in $query:ident;)*) => {
        $(
            key! {
                struct $key($fields, weight = 8) {
                    setup: Setup,
                    task: $task,
                }
            }

            #[salsa::tracked]
            fn $query(db: &dyn Db, key: $key) -> Answer<$task> {
                run(db, *key.setup(db), key.task(db))
            }
        )*

        impl SegmentMemo for SegmentQueries<'_> {
            $(
                fn $method(&self, task: &$task) -> Answer<$task> {
                    self.db.poll();
                    self.db.host().segment_needed();
                    $query(self.db, $key::intern(self.db, &self.setup, task)).clone()
                }
            )*
        }
    };
}

segment_queries! {
    rewrite: RewriteTask, keyed by RewriteKey(RewriteFields), in rewrite_segment;
    fuse: FuseTask, keyed by FuseKey(FuseFields), in fuse_segment;
    inplace: InplaceTask, keyed by InplaceKey(InplaceFields), in inplace_segment;
    schedule: ScheduleTask, keyed by ScheduleKey(ScheduleFields), in schedule_segment;
}

fn run<T: Task>(db: &dyn Db, setup: Setup, task: &T) -> Answer<T> {
    db.host().segment_planned();
    let answer = with_oracle(db, setup, |oracle| task.run(&oracle));
    answer.map(Arc::new).inspect_err(|error| depend_on_labels(db, error))
}

/// Answers that last for the length of one search.
///
/// `fit` plans many candidates, which differ in only some segments. The database would keep every
/// segment of every one of them.
pub(crate) struct ScratchAnswers {
    rewritten: ScratchTable<RewriteTask>,
    fused: ScratchTable<FuseTask>,
    planned: ScratchTable<InplaceTask>,
    scheduled: ScratchTable<ScheduleTask>,
}

impl ScratchAnswers {
    pub(crate) fn new() -> Self {
        Self {
            rewritten: ScratchTable::new(),
            fused: ScratchTable::new(),
            planned: ScratchTable::new(),
            scheduled: ScratchTable::new(),
        }
    }
}

/// The memo that keeps its answers out of the database.
pub(crate) struct ScratchMemo<'a> {
    pub(crate) oracle: &'a dyn Oracle,
    pub(crate) answers: &'a ScratchAnswers,
}

impl SegmentMemo for ScratchMemo<'_> {
    fn rewrite(&self, task: &RewriteTask) -> Answer<RewriteTask> {
        self.answers.rewritten.answer(self.oracle, task)
    }

    fn fuse(&self, task: &FuseTask) -> Answer<FuseTask> {
        self.answers.fused.answer(self.oracle, task)
    }

    fn inplace(&self, task: &InplaceTask) -> Answer<InplaceTask> {
        self.answers.planned.answer(self.oracle, task)
    }

    fn schedule(&self, task: &ScheduleTask) -> Answer<ScheduleTask> {
        self.answers.scheduled.answer(self.oracle, task)
    }
}

struct ScratchTable<T: Task> {
    answers: RefCell<FxHashMap<T, Arc<T::Answer>>>,
    /// How many nodes the tasks have together.
    nodes: Cell<usize>,
}

impl<T: Task> ScratchTable<T> {
    fn new() -> Self {
        Self { answers: RefCell::default(), nodes: Cell::new(0) }
    }

    fn answer(&self, oracle: &dyn Oracle, task: &T) -> Answer<T> {
        if let Some(answer) = self.answers.borrow().get(task) {
            return Ok(answer.clone());
        }
        let answer = Arc::new(task.run(oracle)?);

        let mut answers = self.answers.borrow_mut();
        let nodes = task.content().graph().nodes.len();
        if self.nodes.get() + nodes > SCRATCH_NODES {
            answers.clear();
            self.nodes.set(0);
        }
        answers.insert(task.clone(), answer.clone());
        self.nodes.set(self.nodes.get() + nodes);
        Ok(answer)
    }
}
