//! Threads that help the caller with some work, if they come in time.
//!
//! A step may take less time than waking a thread does. So the caller never waits for a worker to
//! start: it offers the work, does all that no other has taken, and withdraws the offer. It waits
//! only for those that are still at it. A worker stays awake for a moment after each offer, since
//! the next step is usually close behind.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::thread::{self, Thread};
use std::{hint, io, mem, process};

use crate::simd::Routines;
use crate::workspace::ThreadWorkspace;

/// How often a worker looks for an offer before it sleeps. It is a few hundred microseconds.
const LOOKS_BEFORE_SLEEP: usize = 500;
/// How often the caller looks whether the workers are done before it sleeps. It is about as long.
const LOOKS_BEFORE_WAITING: usize = 10_000;

/// It is given the number of its thread, where the caller's is 0, and that thread's workspace.
type Work<'a> = &'a (dyn Fn(usize, &mut ThreadWorkspace) + Sync);

pub(crate) struct Workers {
    threads: Vec<Thread>,
    board: Arc<Board>,
    /// The process that started them. One that is forked from it has only the calling thread.
    process: u32,
}

/// What the threads share.
#[derive(Default)]
struct Board {
    /// A worker holds this lock for as long as it works, so the offer can't be withdrawn under it.
    offer: RwLock<Option<Work<'static>>>,
    /// How many offers there have been.
    offers: AtomicUsize,
    is_closed: AtomicBool,
    /// The panic of a worker, for the caller to go on with.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Workers {
    /// Starts some threads, each with a workspace of its own.
    pub(crate) fn start(count: usize, routines: &'static Routines) -> io::Result<Self> {
        let board = Arc::default();
        let mut workers = Self { threads: Vec::new(), board, process: process::id() };
        for number in 1..=count {
            let board = workers.board.clone();
            let mut workspace = ThreadWorkspace::new(routines);
            let handle =
                thread::Builder::new().spawn(move || board.serve(number, &mut workspace))?;
            workers.threads.push(handle.thread().clone());
        }
        Ok(workers)
    }

    pub(crate) fn count(&self) -> usize {
        self.threads.len()
    }

    /// Runs `work` on this thread, and on any worker that is ready before that ends. It wakes at
    /// most `wanted` of them.
    pub(crate) fn share(&mut self, wanted: usize, workspace: &mut ThreadWorkspace, work: Work<'_>) {
        if self.process != process::id() {
            return work(0, workspace);
        }

        // SAFETY: it is withdrawn below, even after a panic, and no worker is then using it.
        self.board.replace_offer(Some(unsafe { mem::transmute::<Work<'_>, Work<'static>>(work) }));
        self.board.offers.fetch_add(1, Ordering::Release);
        self.threads.iter().take(wanted).for_each(Thread::unpark);
        let own_outcome = panic::catch_unwind(AssertUnwindSafe(|| work(0, workspace)));
        self.board.replace_offer(None);

        let of_worker = self.board.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(payload) = own_outcome.err().or(of_worker) {
            panic::resume_unwind(payload);
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.board.is_closed.store(true, Ordering::Release);
        self.threads.iter().for_each(Thread::unpark);
    }
}

impl Board {
    /// Waits until no worker is at work, and then changes the offer.
    fn replace_offer(&self, work: Option<Work<'static>>) {
        for _ in 0..LOOKS_BEFORE_WAITING {
            if let Ok(mut offer) = self.offer.try_write() {
                *offer = work;
                return;
            }
            hint::spin_loop();
        }
        *self.offer.write().unwrap_or_else(PoisonError::into_inner) = work;
    }

    /// The life of a worker.
    fn serve(&self, number: usize, workspace: &mut ThreadWorkspace) {
        let mut seen = 0;
        let mut looks = 0;
        while !self.is_closed.load(Ordering::Acquire) {
            let offers = self.offers.load(Ordering::Acquire);
            if offers != seen {
                self.take_offer(number, workspace);
                seen = offers;
                looks = 0;
            } else if looks < LOOKS_BEFORE_SLEEP {
                // On a busy machine, this may be the very core that the caller needs.
                thread::yield_now();
                looks += 1;
            } else {
                thread::park();
            }
        }
    }

    fn take_offer(&self, number: usize, workspace: &mut ThreadWorkspace) {
        let offer = self.offer.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(work) = *offer
            && let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| work(number, workspace)))
        {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::Simd;

    #[test]
    fn the_panic_of_a_worker_reaches_the_caller_and_the_worker_lives_on() {
        let routines = Simd::best().routines();
        let mut workers = Workers::start(1, routines).unwrap();
        let mut workspace = ThreadWorkspace::new(routines);
        for should_panic in [true, false] {
            let both = Barrier::new(2);
            let work = |number: usize, _: &mut ThreadWorkspace| {
                both.wait();
                assert!(number == 0 || !should_panic);
            };
            let sharing = AssertUnwindSafe(|| workers.share(1, &mut workspace, &work));
            assert_eq!(panic::catch_unwind(sharing).is_err(), should_panic);
        }
    }
}
