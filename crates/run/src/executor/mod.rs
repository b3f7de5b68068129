//! A program bound to its memory. `access` has all that a caller does between runs.

mod access;

use std::time::Instant;

use tuck_ir::{Diagnostic, Node, Plan, Value, Variant};
use tuck_kernels::{BlockOrder, Machine, Simd};
use tuck_ops::{Checked, Oracle};
use tuck_program::{Offloaded, Program};

use crate::body::BodyWorkspace;
use crate::custom::Kernels;
use crate::memory::misplaced;
use crate::offload::OffloadedMemory;
use crate::poison::Poison;
use crate::ports::{Memories, PortTable};
use crate::profile::StepProfile;
use crate::remote::{Moved, RemoteBuffers};
use crate::schedule::Schedule;
use crate::shards::ReplicaShards;
use crate::shared::SharedWeights;
use crate::sizing::Sizing;
use crate::state::StateTable;
use crate::statics::StaticMemory;
use crate::step::StepRunner;
use crate::strided_copy::run_copies;
use crate::tiles::{StagingCopies, Tiles};
use crate::transport::{Alone, Transport};
use crate::validate::check_tables;
use crate::weights::{SourceFiles, Weight};

/// How to run a program.
#[derive(Clone, Debug)]
pub struct Options {
    /// How many threads share each step. The results are the same for any number.
    pub threads: usize,
    /// Whether steps may use faster methods that round differently, as the pipeline's key of this
    /// name says.
    pub rounding: bool,
    /// Whether to fill dead memory with NaN, so that reading it shows.
    pub poison: bool,
    /// Whether to time each step.
    pub profile: bool,
    /// The order of each step's blocks. The slow ones show a write in place that is not safe.
    pub block_order: BlockOrder,
    /// The kernels of opaque ops.
    pub kernels: Kernels,
    /// Which replica this is, which decides the shards that it holds.
    pub replica: usize,
    /// Executors that are given clones of this hold one copy of the weights that they only read.
    pub shared_weights: SharedWeights,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: 1,
            rounding: false,
            poison: false,
            profile: false,
            block_order: BlockOrder::default(),
            kernels: Kernels::default(),
            replica: 0,
            shared_weights: SharedWeights::default(),
        }
    }
}

/// A program with its arena and its weights, ready to run any number of times.
pub struct Executor {
    runner: StepRunner,
    schedule: Schedule,
    sizing: Sizing,
    /// The copies round each step. It is empty unless some buffer is spread over tiles.
    staging: Vec<StagingCopies>,
    poison: Option<Poison>,
    ports: PortTable,
    state: StateTable,
    /// The position of the step that the latest run has got to.
    reached: usize,
    /// The bytes that cross between tiles in a run.
    exchanged_bytes: usize,
    /// The files that runs read weights from.
    sources: SourceFiles,
    /// The refusal of a run during which one of those files changed. That run may have put anything
    /// in the outputs and the updated weights.
    spoilt: Option<Diagnostic>,
    // The fields above point into these three.
    _tiles: Tiles,
    _statics: StaticMemory,
    _offloaded: OffloadedMemory,
}

impl Executor {
    /// Allocates the arena, asks `weight` for each weight that is read, and prepares every step.
    ///
    /// For a weight that is a shard, it asks for the whole.
    pub fn new(
        oracle: &dyn Oracle,
        program: &Program,
        weight: &mut dyn FnMut(&Node) -> Checked<Weight>,
        options: Options,
    ) -> Checked<Self> {
        check_tables(program)?;
        let plan = &program.plan;
        let mut runner = StepRunner {
            body_workspace: BodyWorkspace::default(),
            machine: Machine::new(Simd::best(), options.threads)?
                .in_order(options.block_order)
                .with_rounding(options.rounding),
            kernels: options.kernels,
            shards: ReplicaShards::new(oracle, program, options.replica)?,
            remote: RemoteBuffers::new(tuck_ops::remote_buffers(oracle, &plan.graph)?)?,
        };
        // Loading weights may take long, so whatever can be refused without them is refused first.
        check_ops(oracle, plan, &runner)?;
        let step_values: Vec<Value> =
            plan.graph.values().filter(|&value| plan.does_work(value)).collect();
        let tiles = Tiles::new(program, &step_values)?;

        let shards = runner.shards.clone();
        let weight = &mut |node: &Node| shards.own_part_of_weight(node, weight);
        let offloaded = Offloaded::of(oracle, plan)?;
        let local_weights = offloaded.local_weights(oracle, plan)?;
        let shared = &options.shared_weights;
        let statics = StaticMemory::new(oracle, plan, &local_weights, weight, &mut runner, shared)?;
        let remote = OffloadedMemory::new(oracle, plan, &offloaded, weight, &mut runner)?;
        let mut sources = statics.sources();
        remote.add_sources(&mut sources);

        let memories = Memories { tiles: &tiles, statics: &statics, offloaded: &remote };
        let schedule =
            Schedule::new(oracle, program, &step_values, memories, &runner, options.profile)?;
        let ports = PortTable::new(program, &offloaded, memories)?;
        Ok(Self {
            schedule,
            sizing: Sizing::new(&plan.graph),
            staging: tiles.staging_copies(oracle, program, &step_values)?,
            poison: options.poison.then(|| Poison::new(program, &tiles, &step_values)),
            state: StateTable::new(program, &tiles, &ports, &step_values)?,
            reached: 0,
            ports,
            exchanged_bytes: program.exchanged_bytes(oracle)?,
            sources,
            spoilt: None,
            runner,
            _tiles: tiles,
            _statics: statics,
            _offloaded: remote,
        })
    }

    /// Runs every step of a program that has one replica.
    pub fn run(&mut self) -> Checked<()> {
        self.run_linked(&mut Alone)
    }

    /// Runs every step, as one replica among those that `transport` reaches. They must all run
    /// together.
    pub fn run_linked(&mut self, transport: &mut dyn Transport) -> Checked<()> {
        if self.shards().exist() && self.replica() != transport.replica() {
            return Err(Diagnostic::bug(
                "an executor runs as another replica than the one whose shards it holds",
            ));
        }
        self.sources.check()?;
        self.state.check()?;
        self.sizing.check(&self.sizing.next)?;
        self.schedule.prepare_for(&self.sizing.next, &self.runner)?;
        self.spread_inputs();
        // SAFETY: `self` owns the state's memory, and `&mut self` shows that none of it is lent out.
        unsafe { self.state.back_up() };
        let outcome = self.run_steps(transport);
        match outcome {
            Ok(()) => self.sizing.advance(),
            // SAFETY: as above.
            Err(_) => unsafe { self.state.restore(self.reached) },
        }
        // A changed file is the cause of whatever else went wrong.
        if let Err(refusal) = self.sources.check() {
            self.spoilt = Some(refusal.clone());
            return Err(refusal);
        }
        outcome
    }

    fn run_steps(&mut self, transport: &mut dyn Transport) -> Checked<()> {
        // SAFETY: every step, copy and poisoned range was checked against memory that `self` owns,
        // and `&mut self` shows that none of it is lent out.
        unsafe {
            if let Some(poison) = &self.poison {
                poison.apply(0);
            }
            run_copies(self.ports.scatters());
            for (position, step) in self.schedule.steps.iter_mut().enumerate() {
                self.reached = position;
                let profile = self.schedule.profile.get_mut(position);
                let timer = profile.map(|profile| (profile, Instant::now()));
                let staging = self.staging.get(position);
                if let Some(staging) = staging {
                    run_copies(&staging.gathers);
                }
                self.runner.run(step, transport)?;
                if let Some(staging) = staging {
                    run_copies(&staging.scatters);
                }
                if let Some((profile, start)) = timer {
                    profile.times.push(start.elapsed());
                }
                if let Some(poison) = &self.poison {
                    poison.apply(position + 1);
                }
            }
            run_copies(self.ports.gathers());
        }
        Ok(())
    }

    /// The times of each step, in the order that they run, if [`Options::profile`] asked for them.
    pub fn profile(&self) -> &[StepProfile] {
        &self.schedule.profile
    }

    /// Which replica this is.
    pub fn replica(&self) -> usize {
        self.shards().replica
    }

    /// The bytes that cross between tiles in each run.
    pub fn exchanged_bytes(&self) -> usize {
        self.exchanged_bytes
    }

    /// The bytes that all the runs so far have moved to and from remote memory.
    pub fn moved(&self) -> Moved {
        self.runner.remote.moved()
    }

    pub(crate) fn shards(&self) -> &ReplicaShards {
        &self.runner.shards
    }
}

/// Checks that each value which is computed has its op's type, and a kernel if its op is opaque.
fn check_ops(oracle: &dyn Oracle, plan: &Plan, runner: &StepRunner) -> Checked<()> {
    for (value, node) in plan.graph.iter() {
        if !plan.does_work(value) && plan[value].variant != Variant::Lazy {
            continue;
        }
        let meaning = oracle.meaning(&plan.graph, value)?;
        if meaning.result != node.ty {
            return Err(misplaced(node, "has another type than its op gives"));
        }
        if meaning.is_opaque() {
            runner.custom_kernel(&node.name, &meaning)?;
        }
    }
    Ok(())
}
