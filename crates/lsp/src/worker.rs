//! The thread that runs passes, and the queue of questions that wait for it.
//!
//! There are really two threads. One owns the worker's database and follows orders. It runs each
//! question on another, so that it is still free to cancel that question.

use std::collections::VecDeque;
use std::thread;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use lsp_server::{ErrorCode, RequestId};
use tuck_driver::{Canceller, Database};
use tuck_ir::Name;

use crate::event::Event;
use crate::files::{FileChange, FileSnapshot};
use crate::question::SlowQuestion;
use crate::reply::{guarded, refusal};

/// As much as the main thread has, where the command line runs the same passes.
const STACK_BYTES: usize = 8 << 20;

/// A question about a file, and who wants to know.
pub(crate) struct WorkerJob {
    /// The request that waits for it. The server's own questions have none.
    pub(crate) id: Option<RequestId>,
    pub(crate) path: Name,
    pub(crate) question: SlowQuestion,
    /// When the request is answered without it.
    pub(crate) deadline: Option<Instant>,
}

enum WorkerOrder {
    Change(FileChange),
    Ask(SlowQuestion, FileSnapshot),
    Cancel,
}

/// Runs one job at a time. None of its methods blocks.
pub(crate) struct Worker {
    orders: Sender<WorkerOrder>,
    waiting: VecDeque<WorkerJob>,
    /// The job being worked on, if its answer is still wanted.
    running: Option<WorkerJob>,
    /// The file being worked on, whether or not the answer is wanted.
    busy_with: Option<Name>,
}

impl Worker {
    /// Starts a worker that sends [`Event::Finished`] once for each job that it starts.
    pub(crate) fn new(db: Database, events: Sender<Event>) -> Self {
        let (orders, inbox) = crossbeam_channel::unbounded();
        thread::spawn(move || follow_orders(db, &inbox, &events));
        Self { orders, waiting: VecDeque::new(), running: None, busy_with: None }
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.busy_with.is_some()
    }

    /// Queues a job. One with no deadline must be answered, so it displaces work on another file
    /// that no request waits for.
    pub(crate) fn enqueue(&mut self, job: WorkerJob) {
        let is_awaited = self.running.as_ref().is_some_and(|running| running.id.is_some());
        if job.deadline.is_none() && !is_awaited && self.busy_with.as_ref() != Some(&job.path) {
            self.interrupt();
        }
        self.waiting.push_back(job);
    }

    /// The job that has waited longest, if the worker is free for it.
    pub(crate) fn next_job(&mut self) -> Option<WorkerJob> {
        if self.is_busy() { None } else { self.waiting.pop_front() }
    }

    pub(crate) fn start(&mut self, job: WorkerJob, snapshot: FileSnapshot) {
        _ = self.orders.send(WorkerOrder::Ask(job.question.clone(), snapshot));
        self.busy_with = Some(job.path.clone());
        self.running = Some(job);
    }

    /// Frees the worker, and gives back the job that it finished if that is still wanted.
    pub(crate) fn finish(&mut self) -> Option<WorkerJob> {
        self.busy_with = None;
        self.running.take()
    }

    /// Stops the work in hand. A request that waits for it will start again.
    pub(crate) fn interrupt(&mut self) {
        if self.is_busy() {
            _ = self.orders.send(WorkerOrder::Cancel);
        }
        if let Some(job) = self.running.take().filter(|job| job.id.is_some()) {
            self.waiting.push_front(job);
        }
    }

    /// Passes a change on to the worker's database.
    pub(crate) fn change(&mut self, change: FileChange) {
        self.interrupt();
        _ = self.orders.send(WorkerOrder::Change(change));
    }

    /// Takes back some jobs. Work that has begun on one goes on, since the next question can use
    /// it.
    pub(crate) fn withdraw(&mut self, is_taken: impl Fn(&WorkerJob) -> bool) -> Vec<WorkerJob> {
        let (mut taken, kept): (Vec<_>, Vec<_>) = self.waiting.drain(..).partition(&is_taken);
        self.waiting = kept.into();
        taken.extend(self.running.take_if(|job| is_taken(job)));
        taken
    }

    /// Stops and forgets the job of a request, and says whether there was one.
    pub(crate) fn cancel(&mut self, id: &RequestId) -> bool {
        let is_meant = |job: &WorkerJob| job.id.as_ref() == Some(id);
        if self.running.as_ref().is_some_and(is_meant) {
            self.interrupt();
        }
        !self.withdraw(is_meant).is_empty()
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.waiting.iter().chain(&self.running).filter_map(|job| job.deadline).min()
    }
}

fn follow_orders(mut db: Database, orders: &Receiver<WorkerOrder>, events: &Sender<Event>) {
    let mut canceller = Canceller::default();
    for order in orders {
        match order {
            // A change waits here for the cancelled job to unwind, so the main loop never does.
            WorkerOrder::Change(change) => change.apply(&mut db),
            WorkerOrder::Cancel => canceller.cancel(),
            WorkerOrder::Ask(question, snapshot) => {
                canceller = spawn_job(&db, question, snapshot, events)
            }
        }
    }
}

/// Starts to answer a question on a thread of its own, and gives the means to cancel that.
fn spawn_job(
    db: &Database,
    question: SlowQuestion,
    snapshot: FileSnapshot,
    events: &Sender<Event>,
) -> Canceller {
    let (fork, canceller) = db.fork();
    let done = events.clone();
    let work = move || {
        let answer = guarded(|| fork.cancellable(|db| question.ask(db, &snapshot)));
        _ = done.send(Event::Finished(answer.transpose()));
    };
    if let Err(why) = thread::Builder::new().stack_size(STACK_BYTES).spawn(work) {
        let error = refusal(ErrorCode::InternalError, why);
        _ = events.send(Event::Finished(Some(Err(error))));
    }
    canceller
}
