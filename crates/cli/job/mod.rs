//! The processes that run a program's replicas: one for them all, or a rank of MPI for each.
//!
//! Ranks go through the same stages, and **meet** after each. One that fails goes straight to a
//! last meeting, which also wakes any that wait for its data. So none hangs, all leave together,
//! and one of them shows the fault.

pub(crate) mod facts;
#[cfg(feature = "mpi")]
mod mpi;

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use tuck_driver::Outcome;
use tuck_ir::{Diagnostic, counted};
use tuck_ops::Checked;
use tuck_run::{Replicas, Transport, is_knock_on, stopped};

use facts::Fact;

/// The variables in which the launchers of Open MPI, and of MPICH, give the number of ranks.
const SIZE_VARIABLES: [&str; 2] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"];

/// One rank's link to the others. Dropping it waits for them all.
trait Ranks: Transport {
    fn count(&self) -> usize;

    /// The name of this rank's machine, and how many ranks run there.
    fn machine(&self) -> (&str, usize);

    /// Sends bytes to a rank that knows their length.
    fn send(&mut self, to: usize, bytes: &[u8]);

    /// Fills `bytes` from a rank. It fails if that has gone to a meeting instead.
    fn receive(&mut self, from: usize, bytes: &mut [u8]) -> Checked<()>;

    /// Waits for all ranks, and gives the word of each. Data that was sent but not received is
    /// dropped.
    fn meet(&mut self, word: &[u8]) -> Vec<Vec<u8>>;
}

/// What a rank says at a meeting.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Word {
    /// It can go on, and these are the digests of its facts.
    Ready(Vec<u64>),
    /// It has stopped for another's fault.
    Stopped,
    /// It has a fault of its own, with this digest.
    Failed(u64),
}

/// This process's part in a run. By default it is the only one.
#[derive(Default)]
pub(crate) struct Job {
    ranks: Option<Box<dyn Ranks>>,
    /// The words of a meeting at which some rank had failed. No other follows it.
    last_words: Option<Vec<Word>>,
}

impl Job {
    /// Joins the ranks that were started with this process.
    #[cfg(feature = "mpi")]
    pub(crate) fn of_ranks() -> Checked<Self> {
        Ok(Self { ranks: Some(Box::new(mpi::World::join()?)), last_words: None })
    }

    #[cfg(not(feature = "mpi"))]
    pub(crate) fn of_ranks() -> Checked<Self> {
        Err(Diagnostic::error("no-mpi", "`--mpi` can't be used: this build of tuck has no MPI").help(
            "install Open MPI and libclang (on Debian, libopenmpi-dev and libclang-dev), and build it with \
             `cargo install --path . --locked --features mpi`; or leave `--mpi` out, to run the replicas on threads",
        ))
    }

    /// Whether this process writes the files, and prints the results.
    pub(crate) fn leads(&self) -> bool {
        self.ranks.as_ref().is_none_or(|ranks| ranks.replica() == 0)
    }

    /// How many of the job's processes share this machine.
    pub(crate) fn neighbours(&self) -> usize {
        self.ranks.as_ref().map_or(1, |ranks| ranks.machine().1)
    }

    /// Which of a program's replicas run in this process.
    pub(crate) fn share_of(&self, replicas: usize) -> Checked<Range<usize>> {
        let Some(ranks) = &self.ranks else { return Ok(0..replicas) };
        let (rank, count) = (ranks.replica(), ranks.count());
        if count == replicas {
            return Ok(rank..rank + 1);
        }
        let message = format!(
            "the job has {}, but the program has {}",
            counted(count, "rank"),
            counted(replicas, "replica")
        );
        Err(Diagnostic::error("ranks", message).help(match count {
            1 => format!(
                "start it with `mpirun -n {replicas}`, from the MPI that tuck was built with"
            ),
            _ => format!("give `--replicas {count}`, or start it with `mpirun -n {replicas}`"),
        }))
    }

    /// A warning, if a launcher has started several processes that will each run all the replicas.
    pub(crate) fn doubt(&self, replicas: usize) -> Option<Diagnostic> {
        let launched: usize =
            SIZE_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok())?;
        let message = format!(
            "this is one of {launched} ranks, but it runs all {replicas} replicas by itself"
        );
        (self.ranks.is_none() && launched > 1 && replicas > 1).then(|| {
            Diagnostic::warning("ranks", message)
                .help("add `--mpi` to run one replica on each rank")
        })
    }

    /// Waits for the other ranks, and refuses to go on unless they have the same facts.
    pub(crate) fn agree(&mut self, facts: impl FnOnce() -> Checked<Vec<Fact>>) -> Checked<()> {
        let Some(ranks) = &mut self.ranks else { return Ok(()) };
        let facts = facts()?;
        let words =
            meet(&mut **ranks, &Word::Ready(facts.iter().map(|fact| fact.digest).collect()));
        let mut digests = Vec::new();
        for (rank, word) in words.iter().enumerate() {
            let Word::Ready(own) = word else {
                self.last_words = Some(words);
                return Err(stopped(rank));
            };
            digests.push(own);
        }
        facts.iter().enumerate().try_for_each(|(position, fact)| {
            let dissenter =
                digests.iter().position(|own| own.get(position) != digests[0].get(position));
            dissenter.map_or(Ok(()), |rank| Err(fact.disputed_by(rank)))
        })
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
        let mut all = replicas
            .iter()
            .map(|replica| replica.output(output).map(Rc::new))
            .collect::<Checked<Vec<_>>>()?;
        let Some(ranks) = &mut self.ranks else { return Ok(all) };
        if ranks.replica() > 0 {
            ranks.send(0, &all[0]);
            return Ok(Vec::new());
        }
        for rank in 1..ranks.count() {
            let mut bytes = vec![0; all[0].len()];
            ranks.receive(rank, &mut bytes)?;
            // A trained weight is the same everywhere, and is held once.
            all.push(if **all[0] == *bytes { all[0].clone() } else { Rc::new(Cow::Owned(bytes)) });
        }
        Ok(all)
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
        let word = match &outcome {
            Ok(()) => Word::Ready(Vec::new()),
            Err(faults) if faults.iter().all(is_knock_on) => Word::Stopped,
            Err(faults) => Word::Failed(facts::digest(faults)),
        };
        let words = self.last_words.unwrap_or_else(|| meet(&mut *ranks, &word));
        let (rank, (machine, _)) = (ranks.replica(), ranks.machine());
        let culprit = words.iter().position(|word| matches!(word, Word::Failed(_)));
        if let (true, Err(faults)) = (culprit.is_none_or(|culprit| culprit == rank), &outcome) {
            let is_common = words.iter().all(|other| *other == word);
            let place =
                if is_common { String::new() } else { format!("on rank {rank} ({machine}), ") };
            let placed = |fault: &Diagnostic| Diagnostic {
                message: place.clone() + &fault.message,
                ..fault.clone()
            };
            show(&faults.iter().map(placed).collect::<Vec<_>>());
        }
        if words.iter().all(|word| matches!(word, Word::Ready(_))) {
            Ok(())
        } else {
            Err(Vec::new())
        }
    }
}

/// A word that can't be read is taken for a stop, so that nothing is computed with the rank that
/// said it.
fn meet(ranks: &mut dyn Ranks, word: &Word) -> Vec<Word> {
    let words = ranks.meet(&serde_json::to_vec(word).unwrap_or_default());
    words.iter().map(|word| serde_json::from_slice(word).unwrap_or(Word::Stopped)).collect()
}
