//! The threads that run tasks.

use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tuck_ir::{Diagnostic, Variant};
use tuck_ops::{Checked, Meaning};

use crate::task::TiledJob;
use crate::workspace::Workspace;
use crate::{Place, Simd, Task};

const MAX_THREADS: usize = 1024;

/// How a step's result is cut into blocks, and the order that they run in.
///
/// A right program gives the same result in all of them. A large block reads all that it needs
/// before it writes, and so hides a wrong write in place. The slow orders are there to show one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BlockOrder {
    /// Blocks that suit the caches, shared among the threads.
    #[default]
    Fastest,
    /// The least blocks, from the last to the first, on one thread.
    Backward,
    /// The least blocks, in an order that this seed decides, on one thread.
    Shuffled(u64),
}

/// An instruction set, some threads, and a workspace for each.
pub struct Machine {
    workspace: Workspace,
    /// The threads besides the caller's.
    helpers: Option<(ThreadPool, Vec<Workspace>)>,
    order: BlockOrder,
}

impl Machine {
    /// A machine of `threads` threads, one of which is the caller's.
    pub fn new(simd: Simd, threads: usize) -> Checked<Self> {
        let refusal = |why: String| {
            Diagnostic::error("threads", format!("can't run on {threads} threads: {why}"))
                .help("ask for at least one, and no more than the machine has cores")
        };
        if !(1..=MAX_THREADS).contains(&threads) {
            return Err(refusal(format!("the number must be from 1 to {MAX_THREADS}")));
        }
        let workspace = || Workspace::new(simd.routines());
        let pool = (threads > 1)
            .then(|| ThreadPoolBuilder::new().num_threads(threads - 1).build())
            .transpose();
        let pool = pool.map_err(|cause| refusal(cause.to_string()))?;
        Ok(Self {
            workspace: workspace(),
            helpers: pool.map(|pool| (pool, (1..threads).map(|_| workspace()).collect())),
            order: BlockOrder::default(),
        })
    }

    /// The same machine, which runs blocks in this order.
    pub fn in_order(self, order: BlockOrder) -> Self {
        Self { order, ..self }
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
        let threads = 1 + self.helpers.as_ref().map_or(0, |helpers| helpers.1.len());
        Task::new(meaning, variant, operands, result, threads)
    }

    /// Runs a task. It fails only on an index that is out of range.
    ///
    /// # Safety
    /// The elements of the task's operands must be readable, those of its result distinct and
    /// writable, and none of them borrowed.
    pub unsafe fn run(&mut self, task: &Task) -> Checked<()> {
        task.serial.iter().try_for_each(|job| job.run(&mut self.workspace))?;
        for job in &task.tiled {
            match self.order {
                BlockOrder::Fastest => self.share(&**job, task.is_heavy),
                BlockOrder::Backward => self.run_least_blocks(&**job, |blocks| blocks.reverse()),
                BlockOrder::Shuffled(seed) => {
                    self.run_least_blocks(&**job, |blocks| Rng::with_seed(seed).shuffle(blocks));
                }
            }
        }
        Ok(())
    }

    unsafe fn run_least_blocks(&mut self, job: &dyn TiledJob, reorder: impl FnOnce(&mut [usize])) {
        let tiling = job.finest_tiling();
        let mut blocks: Vec<usize> = (0..tiling.tiles()).collect();
        reorder(&mut blocks);
        for index in blocks {
            let (batch, block) = tiling.tile(index);
            job.run(batch, &block, &mut self.workspace);
        }
    }

    unsafe fn share(&mut self, job: &dyn TiledJob, is_heavy: bool) {
        let tiling = job.tiling();
        let tiles = tiling.tiles();
        let run = |index: usize, workspace: &mut Workspace| {
            let (batch, block) = tiling.tile(index);
            job.run(batch, &block, workspace);
        };
        let Some((pool, workspaces)) = self.helpers.as_mut().filter(|_| is_heavy && tiles > 1)
        else {
            return (0..tiles).for_each(|index| run(index, &mut self.workspace));
        };
        let next = AtomicUsize::new(0);
        let drain = |workspace: &mut Workspace| {
            let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            claimed.take_while(|&index| index < tiles).for_each(|index| run(index, workspace));
        };
        pool.in_place_scope(|scope| {
            workspaces
                .iter_mut()
                .take(tiles - 1)
                .for_each(|workspace| scope.spawn(|_| drain(workspace)));
            drain(&mut self.workspace);
        });
    }
}
