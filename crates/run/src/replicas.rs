//! The replicas of a program that are in one process, each on a thread of its own.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut, Range};
use std::thread;

use tuck_ir::{Diagnostic, Node};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;

use crate::lazy::Precedent;
use crate::transport::{Channels, is_knock_on};
use crate::{Executor, Options, Weight};

/// An [`Executor`] for each replica. It derefs to them, in order, for their inputs and outputs.
pub struct Replicas(Vec<Executor>);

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

    /// Prepares just these replicas. Unless they are all, the caller links each to the others, and
    /// runs it.
    pub fn some(
        numbers: Range<usize>,
        oracle: &dyn Oracle,
        program: &Program,
        weight: &mut dyn FnMut(usize, &Node) -> Checked<Weight>,
        options: Options,
    ) -> Checked<Self> {
        crate::shards::check_alike(program, oracle.library().replicas(), weight)?;
        let options =
            Options { threads: (options.threads / numbers.len().max(1)).max(1), ..options };
        let mut precedent = Precedent::default();
        let executor = |replica| {
            Executor::following(
                &mut precedent,
                oracle,
                program,
                &mut |node| weight(replica, node),
                Options { replica, ..options.clone() },
            )
        };
        numbers.map(executor).collect::<Checked<_>>().map(Self)
    }

    /// The row-major bytes of one replica's output. For a shard they are those of the whole, from
    /// all of its group.
    pub fn output(&self, replica: usize, name: &str) -> Checked<Cow<'_, [u8]>> {
        self.assemble(replica, name, |member| self.0[member].output(name))
    }

    /// As [`Replicas::output`], where `bytes_on` gives what any replica's executor has of it, here
    /// or elsewhere.
    pub fn assemble<'a>(
        &self,
        replica: usize,
        name: &str,
        bytes_on: impl Fn(usize) -> Checked<Cow<'a, [u8]>>,
    ) -> Checked<Cow<'a, [u8]>> {
        self.0[0].shards().whole(replica, name, bytes_on)
    }

    /// Runs every replica. If some fail, the rest stop at their next collective, and the error is
    /// the lowest one's.
    pub fn run(&mut self) -> Checked<()> {
        if let [only] = &mut self.0[..] {
            return only.run();
        }
        let links = Channels::mesh(self.0.len());
        let outcomes: Vec<Checked<()>> = thread::scope(|scope| {
            // A thread owns its link, so that failing, panicking or never starting drops it.
            let threads = self.0.iter_mut().zip(links).map(|(executor, mut link)| {
                thread::Builder::new().spawn_scoped(scope, move || executor.run_linked(&mut link))
            });
            let finish =
                |thread: std::io::Result<thread::ScopedJoinHandle<'_, Checked<()>>>| match thread {
                    Ok(thread) => {
                        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                    }
                    Err(cause) => Err(Diagnostic::error(
                        "threads",
                        format!("its thread can't be started: {cause}"),
                    )
                    .help("ask for fewer replicas")),
                };
            threads.collect::<Vec<_>>().into_iter().map(finish).collect()
        });
        let failures = outcomes
            .into_iter()
            .enumerate()
            .filter_map(|(replica, outcome)| Some((replica, outcome.err()?)));
        match failures.min_by_key(|(_, error)| is_knock_on(error)) {
            Some((replica, error)) => Err(on_replica(replica, error)),
            None => Ok(()),
        }
    }
}

fn on_replica(replica: usize, error: Diagnostic) -> Diagnostic {
    Diagnostic { message: format!("on replica {replica}, {}", error.message), ..error }
}

impl Deref for Replicas {
    type Target = [Executor];

    fn deref(&self) -> &[Executor] {
        &self.0
    }
}

impl DerefMut for Replicas {
    fn deref_mut(&mut self) -> &mut [Executor] {
        &mut self.0
    }
}
