//! `tuck run`.

mod files;
mod ports;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use clap::Args;
use files::Files;
pub(crate) use ports::MAX_FIXED;
pub(super) use ports::{bind_inputs, fill, output_bytes};
use tuck_driver::{Ir, Model, Outcome, Request};
use tuck_ir::{Diagnostic, Node, counted};
use tuck_ops::{Library, Uncached};
use tuck_program::Program;
use tuck_run::{Options, Replicas};

use super::{ModelOptions, Session, Threads};
use crate::job::Job;
use crate::job::facts::Fact;
use crate::output::{deliver, tell};
use crate::replicas::ReplicaAxis;
use crate::saved::{Saved, allow_saving_over, bind_weights};
use crate::staged::check_replaceable;
use crate::{npy, weights};

/// As much stack as a main thread usually has.
const STACK_BYTES: usize = 8 << 20;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    options: ModelOptions,
    /// The folder that holds `NAME.npy` for each input, and for each weight of a `.tuck` program
    #[arg(long, value_name = "DIR")]
    inputs: PathBuf,
    /// The folder to write `NAME.npy` to for each output
    #[arg(long, value_name = "DIR")]
    outputs: PathBuf,
    /// A folder of weights and optimiser state, such as `--save` writes, to take in place of the
    /// model's
    #[arg(long, value_name = "DIR")]
    weights: Option<PathBuf>,
    /// The folder to write the updated weights and the optimiser's state to, after the last run
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Run this many times in one arena, and write the last results. Under `train`, each run is a
    /// step
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    #[command(flatten)]
    threads: Threads,
    /// Run one replica in this process, as a rank of the job that `mpirun` starts
    #[arg(long)]
    mpi: bool,
    /// Print the time of a run as JSON
    #[arg(long)]
    json: bool,
}

/// Compiles, and keeps only what a run needs: a search leaves more behind than many an arena holds.
///
/// A thread of its own has a heap of its own, so nothing that lasts is put among what is about to
/// be freed.
fn compile_apart(
    session: &mut Session,
    request: &Request,
) -> Outcome<(Model, Ir, Arc<Program>, Library)> {
    let compile = || {
        let compilation = session.db.compile(request)?;
        let (model, program) = (compilation.model()?.clone(), session.program(&compilation)?);
        let kept = (model, compilation.source()?, program, compilation.oracle().library().clone());
        session.forget();
        Ok(kept)
    };
    thread::scope(|scope| {
        let worker = thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, compile)
            .map_err(Diagnostic::bug)?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// glibc keeps freed pages resident until it is asked not to.
fn return_freed_memory() {
    // SAFETY: it takes no pointer, and frees nothing that is in use.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    let _ = unsafe { libc::malloc_trim(0) };
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let mut job = if self.mpi { Job::of_ranks()? } else { Job::default() };
        session.is_quiet = !job.leads();
        let outcome = self.run_in(&mut job, session);
        session.is_quiet = false;
        job.finish(outcome, |faults| session.show(faults))
    }

    fn run_in(&self, job: &mut Job, session: &mut Session) -> Outcome<()> {
        job.agree(|| Ok(vec![Fact::version(), Fact::option("`--repeat`", self.repeat)]))?;
        let mut request = self.options.request(session)?;
        let axis = ReplicaAxis::of(&session.db, &request)?;
        let share = job.share_of(axis.count())?;
        session.show(job.doubt(axis.count()).as_slice());
        bind_inputs(session, &mut request, &self.inputs)?;
        bind_weights(&mut request, self.weights.as_deref())?;
        let (model, source, program, library) = compile_apart(session, &request)?;
        let (graph, path, oracle) =
            (source.graph(), Path::new(&*request.model), Uncached(&library));
        self.look_at_inputs(graph.inputs().map(|(_, node)| node));
        if let Some((loaded, save)) = self.weights.as_ref().zip(self.save.as_ref()) {
            allow_saving_over(loaded, save);
        }
        if model.weights.is_none() {
            self.look_at_inputs(model.ir.graph().weights().map(|(_, node)| node));
        }
        let saved = Saved::open(self.weights.as_deref(), &model, graph)?;
        session.show(&saved.strays);
        let stored = weights::Stored::of(&model, path);
        let is_kept = |node: &Node| saved.has(node) || stored.is_copy(node);
        let files = Files::new(&model, graph, &self.outputs, self.save.as_deref(), &is_kept)?;
        job.agree(|| {
            Ok(vec![
                Fact::program(&oracle, &program)?,
                Fact::option("what is saved", files.outputs()),
            ])
        })?;

        let weight = |replica: usize, node: &Node| {
            stored
                .find(node, |node| saved.weight(axis, node, replica))?
                .or_else(|node| axis.weight(&self.inputs, node, replica))
        };
        let mut loaded = BTreeMap::new();
        let mut load = |replica: usize, node: &Node| {
            loaded.insert(node.name.clone(), node.clone());
            weight(replica, node)
        };
        let threads = self.threads.among(job.neighbours());
        let mut replicas = Replicas::some(
            share,
            &oracle,
            &program,
            &mut load,
            Options { threads, ..Options::default() },
        )?;
        if job.leads() {
            files.paths().chain(files.stale()).try_for_each(|path| check_replaceable(&path))?;
        }
        let fact = |node: Node| {
            Fact::weight(&node, (0..axis.count()).map(|replica| weight(replica, &node)))
        };
        job.agree(|| loaded.into_values().map(fact).collect())?;
        let (arena_bytes, sent_bytes) = (program.arena_bytes(), program.sent_bytes(&oracle)?);
        drop(program);
        return_freed_memory();

        let mut times = Vec::new();
        for _ in 0..self.repeat {
            fill(&mut replicas, graph, |replica, node| axis.input(&self.inputs, node, replica))?;
            job.wait()?;
            let start = Instant::now();
            job.run(&mut replicas)?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        files.write(job, &replicas, axis, &weight)?;
        if !job.leads() {
            return Ok(());
        }
        times.sort_by(f64::total_cmp);
        let median = times[times.len() / 2].midpoint(times[(times.len() - 1) / 2]);
        if self.json {
            let figures = serde_json::json!({ "median_ms": median, "runs": times.len(), "threads": threads, "arena_bytes": arena_bytes, "exchanged_bytes": replicas[0].exchanged_bytes(), "replicas": axis.count(), "sent_bytes": sent_bytes });
            return Ok(deliver(None, &format!("{figures}\n"))?);
        }
        let also = self.save.as_ref().map_or(String::new(), |folder| {
            format!(
                ", and {} to {}",
                counted(files.paths().count() - graph.results().count(), "weight"),
                folder.display()
            )
        });
        tell(format_args!(
            "wrote {} to {}{also}; a run took {median:.2} ms\n",
            counted(graph.results().count(), "output"),
            self.outputs.display()
        ));
        Ok(())
    }

    /// Opens the files of these parameters in `--inputs`, so that they count as read before the run
    /// starts. A file that is missing or damaged is reported when its values are needed.
    fn look_at_inputs<'g>(&self, parameters: impl Iterator<Item = &'g Node>) {
        for parameter in parameters {
            _ = npy::Npy::find(&self.inputs, &parameter.name);
        }
    }
}
