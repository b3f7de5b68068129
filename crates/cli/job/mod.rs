//! The processes that run a program's replicas: one for them all, or a rank of MPI for each.
//!
//! Ranks go through the same stages, and **meet** after each: a barrier at which they exchange
//! their statuses. One that fails goes straight to a last meeting, which also wakes any that wait
//! for its data. So none hangs, all leave together, and one of them shows the fault.

mod facts;
#[cfg(feature = "mpi")]
mod mpi;
mod ranks;

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

pub(crate) use facts::Fact;
use ranks::Ranks;
use serde::{Deserialize, Serialize};
use tuck_driver::Outcome;
use tuck_ir::{Diagnostic, counted};
use tuck_ops::Checked;
use tuck_run::{Replicas, is_knock_on, stopped};

/// The variables in which the launchers of Open MPI, and of MPICH, give the number of ranks.
const SIZE_VARIABLES: [&str; 2] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"];

/// What a rank says at a meeting.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Status {
    /// It can go on, and these are the digests of its facts.
    Ready(Vec<u64>),
    /// It has stopped for another's fault.
    Stopped,
    /// It has a fault of its own, with this digest.
    Failed(u64),
}

impl Status {
    fn after(outcome: &Outcome<()>) -> Self {
        match outcome {
            Ok(()) => Self::Ready(Vec::new()),
            Err(faults) if faults.iter().all(is_knock_on) => Self::Stopped,
            Err(faults) => Self::Failed(facts::digest(faults)),
        }
    }
}

/// This process's part in a run. By default it is the only one.
#[derive(Default)]
pub(crate) struct RunJob {
    ranks: Option<Box<dyn Ranks>>,
    /// The statuses of a meeting at which some rank had failed. No other meeting follows it.
    last_statuses: Option<Vec<Status>>,
}

impl RunJob {
    /// Joins the ranks that were started with this process.
    #[cfg(feature = "mpi")]
    pub(crate) fn of_ranks() -> Checked<Self> {
        Ok(Self { ranks: Some(Box::new(mpi::World::join()?)), last_statuses: None })
    }

    #[cfg(not(feature = "mpi"))]
    pub(crate) fn of_ranks() -> Checked<Self> {
        let message = "`--mpi` can't be used: this build of tuck has no MPI";
        Err(Diagnostic::error("no-mpi", message).help(
            "install Open MPI and libclang (on Debian, libopenmpi-dev and libclang-dev), and build \
             it with `cargo install --path . --locked --features mpi`; or leave `--mpi` out, to \
             run the replicas on threads",
        ))
    }

    /// Whether this process writes the files, and prints the results.
    pub(crate) fn is_leader(&self) -> bool {
        self.ranks.as_ref().is_none_or(|ranks| ranks.replica() == 0)
    }

    /// How many of the job's processes share this machine.
    pub(crate) fn processes_on_machine(&self) -> usize {
        self.ranks.as_ref().map_or(1, |ranks| ranks.count_on_machine())
    }

    /// Which of a program's replicas run in this process.
    pub(crate) fn local_replicas(&self, replicas: usize) -> Checked<Range<usize>> {
        let Some(ranks) = &self.ranks else { return Ok(0..replicas) };
        let count = ranks.count();
        if count == replicas {
            let rank = ranks.replica();
            return Ok(rank..rank + 1);
        }
        let message = format!(
            "the job has {}, but the program has {}",
            counted(count, "rank"),
            counted(replicas, "replica")
        );
        // Under another MPI's launcher, each process believes that it is the only one.
        let help = if count == 1 {
            format!("start it with `mpirun -n {replicas}`, from the MPI that tuck was built with")
        } else {
            format!("give `--replicas {count}`, or start it with `mpirun -n {replicas}`")
        };
        Err(Diagnostic::error("ranks", message).help(help))
    }

    /// A warning, if a launcher has started several processes that will each run all the replicas.
    pub(crate) fn forgotten_mpi_warning(&self, replicas: usize) -> Option<Diagnostic> {
        let launched: usize =
            SIZE_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok())?;
        if self.ranks.is_some() || launched <= 1 || replicas <= 1 {
            return None;
        }
        let message = format!(
            "this is one of {launched} ranks, but it runs all {replicas} replicas by itself"
        );
        let help = "add `--mpi` to run one replica on each rank";
        Some(Diagnostic::warning("ranks", message).help(help))
    }

    /// Waits for the other ranks, and refuses to go on unless they have the same facts.
    ///
    /// A digest can mean reading every weight, so a lone process doesn't ask for its `facts`.
    pub(crate) fn agree(&mut self, facts: impl FnOnce() -> Checked<Vec<Fact>>) -> Checked<()> {
        let Some(ranks) = &mut self.ranks else { return Ok(()) };
        let facts = facts()?;
        let own = Status::Ready(facts.iter().map(|fact| fact.digest).collect());
        let statuses = meet(&mut **ranks, &own);

        let mut digests_by_rank = Vec::new();
        for (rank, status) in statuses.iter().enumerate() {
            let Status::Ready(digests) = status else {
                self.last_statuses = Some(statuses);
                return Err(stopped(rank));
            };
            digests_by_rank.push(digests);
        }
        for (position, fact) in facts.iter().enumerate() {
            let leaders = digests_by_rank[0].get(position);
            let differs = |digests: &&Vec<u64>| digests.get(position) != leaders;
            if let Some(rank) = digests_by_rank.iter().position(differs) {
                return Err(fact.disputed_by(rank));
            }
        }
        Ok(())
    }

    /// Waits for the other ranks.
    pub(crate) fn wait(&mut self) -> Checked<()> {
        self.agree(|| Ok(Vec::new()))
    }

    /// Runs the program once, and returns when every replica has finished.
    pub(crate) fn run(&mut self, replicas: &mut Replicas) -> Checked<()> {
        let Some(ranks) = &mut self.ranks else { return replicas.run() };
        replicas[0].run_linked(&mut **ranks)?;
        self.wait()
    }

    /// Each replica's bytes of an output, for the leader. The others get none.
    pub(crate) fn gather<'r>(
        &mut self,
        replicas: &'r Replicas,
        output: &str,
    ) -> Checked<Vec<Rc<Cow<'r, [u8]>>>> {
        let mut gathered = Vec::new();
        for replica in replicas.iter() {
            gathered.push(Rc::new(replica.output(output)?));
        }
        let Some(ranks) = &mut self.ranks else { return Ok(gathered) };
        let own = gathered[0].clone();
        if ranks.replica() > 0 {
            ranks.send(0, &own);
            return Ok(Vec::new());
        }
        for rank in 1..ranks.count() {
            let mut bytes = vec![0; own.len()];
            ranks.receive(rank, &mut bytes)?;
            // A trained weight is the same everywhere, and is held once.
            gathered.push(if **own == *bytes { own.clone() } else { Rc::new(Cow::Owned(bytes)) });
        }
        Ok(gathered)
    }

    /// Ends the job. If any rank has failed all do, and the lowest with a fault of its own calls
    /// `show`.
    ///
    /// It does so before any rank leaves, since the launcher then kills the rest.
    pub(crate) fn finish(
        self,
        outcome: Outcome<()>,
        show: impl FnOnce(&[Diagnostic]),
    ) -> Outcome<()> {
        let Some(mut ranks) = self.ranks else { return outcome };
        let own = Status::after(&outcome);
        let statuses = self.last_statuses.unwrap_or_else(|| meet(&mut *ranks, &own));

        let rank = ranks.replica();
        let culprit = statuses.iter().position(|status| matches!(status, Status::Failed(_)));
        if let Err(mut faults) = outcome
            && culprit.is_none_or(|culprit| culprit == rank)
        {
            // A fault that every rank has is not about any one machine.
            if statuses.iter().any(|status| *status != own) {
                let place = format!("on rank {rank} ({}), ", ranks.machine());
                for fault in &mut faults {
                    fault.message.insert_str(0, &place);
                }
            }
            show(&faults);
        }
        let all_succeeded = statuses.iter().all(|status| matches!(status, Status::Ready(_)));
        if all_succeeded { Ok(()) } else { Err(Vec::new()) }
    }
}

/// Waits for all ranks, and gives the status of each.
fn meet(ranks: &mut dyn Ranks, own: &Status) -> Vec<Status> {
    let messages = ranks.meet(&serde_json::to_vec(own).unwrap_or_default());
    // A status that can't be read is taken for a stop, so that nothing is computed with its rank.
    messages.iter().map(|bytes| serde_json::from_slice(bytes).unwrap_or(Status::Stopped)).collect()
}
