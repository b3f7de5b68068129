//! The thread that runs passes, and the line of questions that wait for it.

use std::collections::VecDeque;
use std::thread;
use std::time::Instant;

use crossbeam_channel::Sender;
use lsp_server::RequestId;
use tuck_driver::{Canceller, Database, Outcome};
use tuck_ide::{Hint, Lens, Problem};
use tuck_ir::{Name, Span};

use crate::files::{Change, Subject};
use crate::server::Event;
use crate::{Reply, guarded};

/// As much as the main thread has, where the command line runs the same passes.
const STACK_BYTES: usize = 8 << 20;

/// A question that may take any length of time.
#[derive(Clone)]
pub(crate) enum Question {
    Problems,
    Hover(usize),
    Hints(Span),
    Lenses,
    Lowered(Option<usize>),
}

/// The answer to the question of the same name.
pub(crate) enum Answer {
    Problems(Vec<Problem>),
    Hover(Option<String>),
    Hints(Vec<Hint>),
    Lenses(Vec<Lens>),
    Lowered(Outcome<String>),
}

impl Question {
    fn ask(&self, db: &Database, subject: &Subject) -> Answer {
        let (language, source) = (subject.language, subject.source(db));
        match self {
            Self::Problems => Answer::Problems(language.plan_problems(source)),
            Self::Hover(offset) => Answer::Hover(language.plan_hover(source, *offset)),
            Self::Hints(span) => Answer::Hints(language.plan_hints(source, span.clone())),
            Self::Lenses => Answer::Lenses(language.lenses(source)),
            Self::Lowered(offset) => Answer::Lowered(language.lowered(source, *offset)),
        }
    }
}

/// A question about a file, and who wants to know.
pub(crate) struct Job {
    /// The request that waits for it. The server's own questions have none.
    pub(crate) id: Option<RequestId>,
    pub(crate) path: Name,
    pub(crate) question: Question,
    /// When the request is answered without it.
    pub(crate) deadline: Option<Instant>,
}

enum Order {
    Change(Change),
    Ask(Question, Subject),
    Cancel,
}

/// Runs one job at a time. None of its methods blocks.
pub(crate) struct Worker {
    orders: Sender<Order>,
    waiting: VecDeque<Job>,
    /// The job being worked on, if its answer is still wanted.
    running: Option<Job>,
    /// The file being worked on, whether or not the answer is wanted.
    busy_with: Option<Name>,
}

impl Worker {
    /// Starts a worker that sends [`Event::Finished`] once for each job that it starts.
    pub(crate) fn new(mut db: Database, events: Sender<Event>) -> Self {
        let (orders, inbox) = crossbeam_channel::unbounded();
        // A change waits here for the cancelled job to unwind, so that the main loop never does.
        thread::spawn(move || {
            let mut canceller = Canceller::default();
            for order in inbox {
                match order {
                    Order::Change(change) => change.apply(&mut db),
                    Order::Cancel => canceller.cancel(),
                    Order::Ask(question, subject) => {
                        let (fork, done);
                        ((fork, canceller), done) = (db.fork(), events.clone());
                        let work = move || {
                            let answer =
                                guarded(|| fork.cancellable(|db| question.ask(db, &subject)));
                            _ = done.send(Event::Finished(answer.transpose()));
                        };
                        if let Err(why) = thread::Builder::new().stack_size(STACK_BYTES).spawn(work)
                        {
                            let error = crate::refusal(lsp_server::ErrorCode::InternalError, why);
                            _ = events.send(Event::Finished(Some(Err(error))));
                        }
                    }
                }
            }
        });
        Self { orders, waiting: VecDeque::new(), running: None, busy_with: None }
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.busy_with.is_some()
    }

    /// Puts a job in line. One that must be answered displaces work on another file that no request
    /// waits for.
    pub(crate) fn enqueue(&mut self, job: Job) {
        let is_awaited = self.running.as_ref().is_some_and(|running| running.id.is_some());
        if job.deadline.is_none() && !is_awaited && self.busy_with.as_ref() != Some(&job.path) {
            self.interrupt();
        }
        self.waiting.push_back(job);
    }

    /// The job that has waited longest, if the worker is free for it.
    pub(crate) fn next_job(&mut self) -> Option<Job> {
        if self.is_busy() { None } else { self.waiting.pop_front() }
    }

    pub(crate) fn start(&mut self, job: Job, subject: Subject) {
        _ = self.orders.send(Order::Ask(job.question.clone(), subject));
        (self.busy_with, self.running) = (Some(job.path.clone()), Some(job));
    }

    /// Frees the worker, and gives back the job that it finished if that is still wanted.
    pub(crate) fn finish(&mut self) -> Option<Job> {
        self.busy_with = None;
        self.running.take()
    }

    /// Stops the work in hand. A request that waits for it will start again.
    pub(crate) fn interrupt(&mut self) {
        if self.is_busy() {
            _ = self.orders.send(Order::Cancel);
        }
        if let Some(job) = self.running.take().filter(|job| job.id.is_some()) {
            self.waiting.push_front(job);
        }
    }

    pub(crate) fn change(&mut self, change: Change) {
        self.interrupt();
        _ = self.orders.send(Order::Change(change));
    }

    /// Takes back some jobs. Work that has begun on one goes on, since the next question can use
    /// it.
    pub(crate) fn withdraw(&mut self, is_taken: impl Fn(&Job) -> bool) -> Vec<Job> {
        let (mut taken, kept): (Vec<_>, Vec<_>) = self.waiting.drain(..).partition(&is_taken);
        self.waiting = kept.into();
        taken.extend(self.running.take_if(|job| is_taken(job)));
        taken
    }

    /// Stops and forgets the job of a request, and says whether there was one.
    pub(crate) fn cancel(&mut self, id: &RequestId) -> bool {
        let is_meant = |job: &Job| job.id.as_ref() == Some(id);
        if self.running.as_ref().is_some_and(is_meant) {
            self.interrupt();
        }
        !self.withdraw(is_meant).is_empty()
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.waiting.iter().chain(&self.running).filter_map(|job| job.deadline).min()
    }
}

/// What a job ends in. One that was cancelled ends in nothing.
pub(crate) type Finished = Option<Reply<Answer>>;
