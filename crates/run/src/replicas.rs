//! The replicas of a program that are in one process, each on a thread of its own.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut, Range};
use std::thread;

use tuck_ir::{Diagnostic, Name, Node, Sizes};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;

use crate::executor::{Executor, Options};
use crate::shards::check_sharded_weights_agree;
use crate::transport::{Channels, is_knock_on};
use crate::weights::Weight;

/// An [`Executor`] for each replica. It derefs to them, in order, for their inputs and outputs.
pub struct Replicas {
    executors: Vec<Executor>,
}

impl Replicas {
    /// Prepares as many replicas as the program is for, and asks `weight` for each one's weights.
    ///
    /// The threads of `options` are divided among the replicas, but each has at least one.
    pub fn new(
        oracle: &dyn Oracle,
        program: &Program,
        weight: &mut dyn FnMut(usize, &Node) -> Checked<Weight>,
        options: Options,
    ) -> Checked<Self> {
        Self::some(0..oracle.library().replicas(), oracle, program, weight, options)
    }

    /// Prepares just the replicas with these numbers. If others lie elsewhere, the caller must run
    /// each of these through [`Executor::run_linked`].
    pub fn some(
        numbers: Range<usize>,
        oracle: &dyn Oracle,
        program: &Program,
        weight: &mut dyn FnMut(usize, &Node) -> Checked<Weight>,
        options: Options,
    ) -> Checked<Self> {
        check_sharded_weights_agree(program, oracle.library().replicas(), weight)?;
        let threads = (options.threads / numbers.len().max(1)).max(1);
        let mut executors = Vec::with_capacity(numbers.len());
        for replica in numbers {
            let options = Options { replica, threads, ..options.clone() };
            let weight = &mut |node: &Node| weight(replica, node);
            executors.push(Executor::new(oracle, program, weight, options)?);
        }
        Ok(Self { executors })
    }

    /// The row-major bytes of one replica's output. For a shard they are those of the whole, from
    /// all of its group.
    pub fn output(&self, replica: usize, name: &str) -> Checked<Cow<'_, [u8]>> {
        self.assemble(replica, name, |member| self.executors[member].output(name))
    }

    /// As [`Replicas::output`], for replicas that may lie elsewhere. `bytes_on` gives the output
    /// as the executor of any one replica has it.
    pub fn assemble<'a>(
        &self,
        replica: usize,
        name: &str,
        bytes_on: impl Fn(usize) -> Checked<Cow<'a, [u8]>>,
    ) -> Checked<Cow<'a, [u8]>> {
        self.executors[0].shards().whole_output(replica, name, bytes_on)
    }

    /// Gives the next run of every replica the sizes that follow from its state, and from the shapes
    /// that `shape_of` gives for the bounded inputs.
    pub fn fit_inputs(
        &mut self,
        shape_of: &mut dyn FnMut(&Name) -> Checked<Vec<usize>>,
    ) -> Checked<()> {
        let sizes = self.executors[0].sizes_for(shape_of)?;
        self.set_sizes(&sizes)
    }

    /// As [`Executor::set_sizes`], for every replica.
    pub fn set_sizes(&mut self, sizes: &Sizes) -> Checked<()> {
        self.executors.iter_mut().try_for_each(|executor| executor.set_sizes(sizes.clone()))
    }

    /// Runs every replica. If some fail, the rest stop at their next collective, and the error is
    /// the lowest one's.
    pub fn run(&mut self) -> Checked<()> {
        if let [only] = &mut self.executors[..] {
            return only.run();
        }
        let outcomes = self.run_on_threads().into_iter().enumerate();
        let failures = outcomes.filter_map(|(replica, outcome)| Some((replica, outcome.err()?)));
        // This takes the first error that is a replica's own.
        let Some((replica, error)) = failures.min_by_key(|(_, error)| is_knock_on(error)) else {
            return Ok(());
        };
        Err(Diagnostic { message: format!("on replica {replica}, {}", error.message), ..error })
    }

    /// The outcome of each replica.
    fn run_on_threads(&mut self) -> Vec<Checked<()>> {
        let links = Channels::mesh(self.executors.len());
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for (executor, mut link) in self.executors.iter_mut().zip(links) {
                // A thread owns its link, so that failing, panicking or never starting drops it.
                let run = move || executor.run_linked(&mut link);
                threads.push(thread::Builder::new().spawn_scoped(scope, run));
            }
            threads.into_iter().map(join).collect()
        })
    }
}

fn join(thread: std::io::Result<thread::ScopedJoinHandle<'_, Checked<()>>>) -> Checked<()> {
    let thread = thread.map_err(|cause| {
        Diagnostic::error("threads", format!("its thread can't be started: {cause}"))
            .help("ask for fewer replicas")
    })?;
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Deref for Replicas {
    type Target = [Executor];

    fn deref(&self) -> &[Executor] {
        &self.executors
    }
}

impl DerefMut for Replicas {
    fn deref_mut(&mut self) -> &mut [Executor] {
        &mut self.executors
    }
}
