//! The threads that run tasks.

use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use tuck_ir::{Diagnostic, Variant, View};
use tuck_ops::{Checked, Meaning};

use crate::job::TiledJob;
use crate::place::Place;
use crate::simd::Simd;
use crate::task::Task;
use crate::workers::Workers;
use crate::workspace::{ScratchArea, ThreadWorkspace};

const MAX_THREADS: usize = 1024;

/// How a step's result is cut into blocks, and the order that they run in.
///
/// A right program gives the same result in all of them, but for rounding. A large block reads all
/// that it needs before it writes, and so hides a wrong write in place. The slow orders are there
/// to show one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BlockOrder {
    /// Blocks that suit the caches, shared among the threads.
    #[default]
    Fastest,
    /// The smallest blocks, from the last to the first, on one thread.
    Backward,
    /// The smallest blocks, in an order that this seed decides, on one thread.
    Shuffled(u64),
}

/// An instruction set, some threads, and a workspace for each.
pub struct Machine {
    /// That of the calling thread.
    workspace: ThreadWorkspace,
    /// The threads besides the caller's.
    workers: Workers,
    /// One for each thread.
    shares: Box<[Share]>,
    order: BlockOrder,
    may_round: bool,
}

/// How many tiles of one thread's share have been claimed. It has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
struct Share {
    claimed: AtomicUsize,
}

impl Machine {
    /// A machine of `threads` threads, one of which is the caller's.
    pub fn new(simd: Simd, threads: usize) -> Checked<Self> {
        if !(1..=MAX_THREADS).contains(&threads) {
            let why = format!("the number must be from 1 to {MAX_THREADS}");
            return Err(cannot_run_on(threads, why));
        }

        let workers = Workers::start(threads - 1, simd.routines());
        Ok(Self {
            workspace: ThreadWorkspace::new(simd.routines()),
            workers: workers.map_err(|cause| cannot_run_on(threads, cause))?,
            shares: (0..threads).map(|_| Share::default()).collect(),
            order: BlockOrder::default(),
            may_round: false,
        })
    }

    /// The same machine, which runs blocks in this order.
    pub fn in_order(self, order: BlockOrder) -> Self {
        Self { order, ..self }
    }

    /// The same machine, told whether it may use faster methods that round differently.
    pub fn with_rounding(self, may_round: bool) -> Self {
        Self { may_round, ..self }
    }

    /// Prepares an op on these places, which must have its types.
    ///
    /// The result may be the very place of any operand that the op
    /// [overwrites](Meaning::overwrites). Operands that `variant` holds are left as they lie.
    pub fn prepare(
        &self,
        meaning: &Meaning,
        variant: &Variant,
        operands: &[Place],
        result: &Place,
    ) -> Checked<Task> {
        Task::new(meaning, variant, operands, result, 1 + self.workers.count(), self.may_round)
    }

    /// The most bytes that can be [staged](Self::stage). A copy would hide an overlap that is not
    /// safe, so the slow orders stage nothing.
    pub fn staging_bytes(&self) -> usize {
        if self.order == BlockOrder::Fastest { ScratchArea::Staging.bytes() } else { 0 }
    }

    /// The task that copies some elements into this machine's workspace, and where they then lie.
    /// They stay there until another such task runs.
    pub fn stage(&self, from: &Place) -> Checked<(Task, Place)> {
        if from.view().elements() * from.dtype().bytes() > self.staging_bytes() {
            return Err(Diagnostic::bug("an operand is too large to be staged"));
        }
        let view = View::dense(&from.view().shape());
        let copy = Place::new(self.workspace.staging(), from.dtype(), view);
        Ok((Task::copy(from, &copy), copy))
    }

    /// Runs a task. It fails only on an index that is out of range.
    ///
    /// # Safety
    /// The elements of the task's operands must be readable, those of its result distinct and
    /// writable, and none of them borrowed.
    pub unsafe fn run(&mut self, task: &Task) -> Checked<()> {
        for job in &task.serial {
            job.run(&mut self.workspace)?;
        }
        for job in &task.tiled {
            let job = job.as_ref();
            match self.order {
                BlockOrder::Fastest if task.is_heavy => self.run_on_all_threads(job),
                BlockOrder::Fastest => self.run_on_this_thread(job),
                BlockOrder::Backward => self.run_finest_tiles(job, |tiles| tiles.reverse()),
                BlockOrder::Shuffled(seed) => {
                    self.run_finest_tiles(job, |tiles| Rng::with_seed(seed).shuffle(tiles));
                }
            }
        }
        Ok(())
    }

    unsafe fn run_finest_tiles(&mut self, job: &dyn TiledJob, reorder: impl FnOnce(&mut [usize])) {
        let tiling = job.finest_tiling();
        let mut positions: Vec<usize> = (0..tiling.tiles()).collect();
        reorder(&mut positions);
        for position in positions {
            job.run(&tiling.tile(position), &mut self.workspace);
        }
    }

    unsafe fn run_on_this_thread(&mut self, job: &dyn TiledJob) {
        let tiling = job.tiling();
        for position in 0..tiling.tiles() {
            job.run(&tiling.tile(position), &mut self.workspace);
        }
    }

    unsafe fn run_on_all_threads(&mut self, job: &dyn TiledJob) {
        let tiling = job.tiling();
        let tiles = tiling.tiles();
        let threads = self.shares.len().min(tiles);
        if threads <= 1 {
            return self.run_on_this_thread(job);
        }
        let shares = &self.shares[..threads];
        shares.iter().for_each(|share| share.claimed.store(0, Ordering::Relaxed));

        // Each thread starts with a share of its own, much of which it wrote in the last step and
        // still has in its cache. It then helps with the others, so a slow thread holds up none.
        let work = |thread: usize, workspace: &mut ThreadWorkspace| {
            for owner in (thread..thread + threads).map(|owner| owner % threads) {
                let first = owner * tiles / threads;
                let end = (owner + 1) * tiles / threads;
                loop {
                    let position = first + shares[owner].claimed.fetch_add(1, Ordering::Relaxed);
                    if position >= end {
                        break;
                    }
                    job.run(&tiling.tile(position), workspace);
                }
            }
        };
        self.workers.share(threads - 1, &mut self.workspace, &work);
    }
}

fn cannot_run_on(threads: usize, why: impl Display) -> Diagnostic {
    Diagnostic::error("threads", format!("can't run on {threads} threads: {why}"))
        .help("ask for at least one, and no more than the machine has cores")
}
