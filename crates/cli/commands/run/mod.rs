//! `tuck run`.
//!
//! Under MPI every rank goes through all of this, and the calls of `job.agree` check that they are
//! about to do the same.

mod files;
mod profile;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use files::OutputFiles;
use profile::TimedStep;
use tuck_driver::{Ir, Model, Outcome, Request};
use tuck_ir::{Diagnostic, Graph, Node, counted};
use tuck_ops::Cached;
use tuck_run::{Options, Replicas};

use crate::cli::job::{Fact, RunJob};
use crate::cli::npy::{Npy, NpyFolder};
use crate::cli::options::{ModelOptions, Threads};
use crate::cli::output::{deliver, tell};
use crate::cli::ports::{bind_inputs, fill_inputs, load_state};
use crate::cli::saved::{SavedWeights, allow_saving_over, bind_weights};
use crate::cli::session::Session;
use crate::support::replicas::ReplicaAxis;
use crate::support::runnable::{Runnable, on_compiler_thread, return_freed_memory};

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
    /// The folder that holds `NAME.npy` for each state, to start from in place of zeros
    #[arg(long, value_name = "DIR")]
    load_state: Option<PathBuf>,
    /// The folder to write `NAME.npy` to for each state, after the last run
    #[arg(long, value_name = "DIR")]
    save_state: Option<PathBuf>,
    /// Run this many times in one arena, and write the last results. State carries over, and under
    /// `train` each run is a step
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    #[command(flatten)]
    threads: Threads,
    /// Run one replica in this process, as a rank of the job that `mpirun` starts
    #[arg(long)]
    mpi: bool,
    /// Print each step's time, beside its arithmetic and its bytes
    #[arg(long)]
    profile: bool,
    /// Print the time of a run as JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        avoid_huge_pages();
        let mut job = if self.mpi { RunJob::of_ranks()? } else { RunJob::default() };
        // Every rank has the same warnings, but any one may have to show an error.
        session.is_quiet = !job.is_leader();
        let outcome = self.run_in(&mut job, session);
        session.is_quiet = false;
        job.finish(outcome, |faults| session.show(faults))
    }

    fn run_in(&self, job: &mut RunJob, session: &mut Session) -> Outcome<()> {
        job.agree(|| Ok(vec![Fact::version(), Fact::option("`--repeat`", self.repeat)]))?;
        let mut request = self.options.request(session)?;
        let axis = ReplicaAxis::of(&session.db, &request)?;
        let local_replicas = job.local_replicas(axis.count())?;
        session.show(job.forgotten_mpi_warning(axis.count()).as_slice());

        // Compile.
        let inputs = NpyFolder { path: &self.inputs, axis };
        bind_inputs(session, &mut request, inputs)?;
        bind_weights(&mut request, self.weights.as_deref())?;
        let Runnable { model, source, program, library, rounding } =
            compile_apart(session, &request)?;
        let graph = source.graph();
        let oracle = Cached::new(&library);

        // Settle what is read and what is written.
        self.protect_inputs(&model, graph);
        let weights = SavedWeights::open(self.weights.as_deref(), &request, &model, graph, axis)?;
        session.show(&weights.warnings);
        let mut files =
            OutputFiles::new(&model, graph, &self.outputs, self.save.as_deref(), &weights)?;
        if graph.states().is_empty() && (self.load_state.is_some() || self.save_state.is_some()) {
            let help = "tie an output to an input with `--state`, or leave the option out";
            return Err(Diagnostic::error("state", "the model has no state").help(help).into());
        }
        if let Some(folder) = &self.save_state {
            files = files.with_state(graph, folder)?;
        }
        job.agree(|| Ok(vec![Fact::program(&oracle, &program)?, files.fact()]))?;

        // Load the weights. A `.tuck` program's lie among its inputs.
        let weight = |replica: usize, node: &Node| {
            let among_inputs = |node: &Node| {
                inputs.weight(node, replica).map_err(|error| suggest_plan(error, &model))
            };
            weights.find(node, replica)?.or_else(among_inputs)
        };
        let mut loaded = BTreeMap::new();
        let mut load = |replica: usize, node: &Node| {
            loaded.insert(node.name.clone(), node.clone());
            weight(replica, node)
        };
        let threads = self.threads.for_each_of(job.processes_on_machine());
        let options = Options { threads, rounding, profile: self.profile, ..Options::default() };
        let mut replicas = Replicas::some(local_replicas, &oracle, &program, &mut load, options)?;
        let sent_bytes = program.sent_bytes(&oracle)?;
        // Its answers would otherwise take memory all through the run.
        drop(oracle);
        if let Some(path) = &self.load_state {
            // The next state may take the place of this one.
            if let Some(save) = &self.save_state {
                allow_saving_over(path, save);
            }
            load_state(&mut replicas, graph, NpyFolder { path, axis })?;
        }
        if job.is_leader() {
            // A long run must not end in a refusal that could have come first.
            files.check_replaceable()?;
        }
        let weight_fact =
            |node: &Node| Fact::weight(node, (0..axis.count()).map(|it| weight(it, node)));
        job.agree(|| loaded.into_values().map(|node| weight_fact(&node)).collect())?;

        // From here on, the process should hold little but the arena and the weights.
        let arena_bytes = program.arena_bytes();
        drop(program);
        drop(library);
        return_freed_memory();
        #[cfg(target_os = "linux")]
        tuck_files::evict_code();

        let median_ms = self.time_runs(job, &mut replicas, graph, inputs)?;
        files.write(job, &replicas, axis, &weight)?;
        if !job.is_leader() {
            return Ok(());
        }
        let steps: Vec<TimedStep> = replicas[0].profile().iter().map(TimedStep::new).collect();
        if !self.json {
            if self.profile {
                deliver(&profile::tables(&steps))?;
            }
            self.tell_what_was_written(graph, &files, median_ms);
            return Ok(());
        }
        let mut figures = serde_json::json!({
            "median_ms": median_ms,
            "runs": self.repeat,
            "threads": threads,
            "arena_bytes": arena_bytes,
            "exchanged_bytes": replicas[0].exchanged_bytes(),
            "replicas": axis.count(),
            "sent_bytes": sent_bytes,
        });
        if self.profile {
            figures["steps"] = serde_json::json!(steps);
        }
        Ok(deliver(&format!("{figures}\n"))?)
    }

    /// Has the files in `--inputs` count as read from now on, so that no output replaces one.
    fn protect_inputs(&self, model: &Model, graph: &Graph) {
        // A file that is missing or damaged is reported when its values are needed.
        let open = |parameter: &Node| _ = Npy::find(&self.inputs, &parameter.name);
        for (_, input) in graph.arguments() {
            open(input);
        }
        // A checkpoint may replace the one that it started from, even in the folder of the inputs.
        // So this must come after the inputs are opened, and before the weights are.
        if let (Some(loaded), Some(save)) = (&self.weights, &self.save) {
            allow_saving_over(loaded, save);
        }
        if model.weights.is_none() {
            for (_, weight) in model.ir.graph().weights() {
                open(weight);
            }
        }
        // A weight that this run leaves out may have its only values there too.
        let imported = model.replaceable();
        for weight in model.inventory.inputs.difference(&imported) {
            _ = Npy::find(&self.inputs, weight);
        }
    }

    /// Does the runs, and gives their median time in milliseconds.
    fn time_runs(
        &self,
        job: &mut RunJob,
        replicas: &mut Replicas,
        graph: &Graph,
        inputs: NpyFolder<'_>,
    ) -> Outcome<f64> {
        let mut times = Vec::new();
        for _ in 0..self.repeat {
            // A run may overwrite its inputs, so they are read again for each.
            fill_inputs(replicas, graph, |replica, input| inputs.input(input, replica))?;
            if !replicas[0].dimensions().is_empty() {
                job.agree(|| Ok(vec![Fact::sizes(replicas[0].sizes())]))?;
            }
            // No rank's time is to include waiting for another's files.
            job.wait()?;
            let start = Instant::now();
            job.run(replicas)?;
            times.push(start.elapsed());
        }
        Ok(profile::median_ms(&times))
    }

    fn tell_what_was_written(&self, graph: &Graph, files: &OutputFiles<'_>, median_ms: f64) {
        let outputs = counted(graph.results().count(), "output");
        let mut text = format!("wrote {outputs} to {}", self.outputs.display());
        if let Some(folder) = &self.save {
            let weights = counted(files.weight_count(), "weight");
            text += &format!(", and {weights} to {}", folder.display());
        }
        tell(format!("{text}; a run took {median_ms:.2} ms\n"));
    }
}

/// The refusal of a weight's file. For a lowered program, it adds the other way to give weights.
fn suggest_plan(error: Diagnostic, model: &Model) -> Diagnostic {
    let Ir::Program(_) = model.ir else { return error };
    let advice = "to use the weights of the model that this program was saved from, run that \
                  model, and name the program with `--plan`";
    let help = error.help.as_ref().map_or(advice.into(), |help| format!("{help}; {advice}"));
    error.help(help)
}

/// Compiles, and then frees the database: a search leaves more behind than many an arena holds.
fn compile_apart(session: &mut Session, request: &Request) -> Outcome<Runnable> {
    let runnable = on_compiler_thread(|| {
        let compilation = session.db.compile(request)?;
        let program = session.program(&compilation)?;
        let runnable = Runnable::new(&compilation, program)?;
        session.forget_compilations();
        Ok(runnable)
    });
    // The weights are loaded next, and must not come on top of it.
    return_freed_memory();
    runnable
}

/// Huge pages speed a compile up, but one live byte keeps 2 MiB of them resident all through the run.
/// The arena then does without them too, which keeps the process at the size that was planned.
fn avoid_huge_pages() {
    // The allocator would otherwise give memory back only in whole huge pages.
    mimalloc::option_set_enabled(mimalloc::sys::mi_option_allow_thp, false);
    // SAFETY: it takes no pointer, and changes only how later pages are mapped.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1_usize, 0_usize, 0_usize, 0_usize)
    };
}
