//! A program bound to its memory.

use std::borrow::Cow;

use tuck_ir::{DType, Diagnostic, Name, Node, Plan, Tensor, Value, Variant};
use tuck_kernels::{BlockOrder, Machine, Simd};
use tuck_ops::{Checked, Oracle};
use tuck_program::{Offloaded, Program};

use crate::bands::SweptStep;
use crate::body::BodyWorkspace;
use crate::custom::Kernels;
use crate::memory::misplaced;
use crate::offload::OffloadedMemory;
use crate::poison::Poison;
use crate::ports::{Memories, PortTable};
use crate::remote::{Moved, RemoteBuffers};
use crate::shards::ReplicaShards;
use crate::shared::SharedWeights;
use crate::state::StateTable;
use crate::statics::StaticMemory;
use crate::step::{PreparedStep, StepRunner};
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
    /// Whether to fill dead memory with NaN, so that reading it shows.
    pub poison: bool,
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
            poison: false,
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
    steps: Vec<PreparedStep>,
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
    // The fields above point into these two.
    _tiles: Tiles,
    _statics: StaticMemory,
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
            machine: Machine::new(Simd::best(), options.threads)?.in_order(options.block_order),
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
        let steps = step_values
            .iter()
            .map(|&value| prepare_step(oracle, program, memories, &runner, value))
            .collect::<Checked<_>>()?;
        let ports = PortTable::new(program, &offloaded, memories)?;
        Ok(Self {
            steps,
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
        })
    }

    /// The row-major bytes of an input. A run may reuse them, so fill them before each.
    pub fn input_mut(&mut self, name: &str) -> Option<&mut [u8]> {
        let bytes = self.ports.input(name)?;
        // SAFETY: the bytes lie in memory that `self` owns, and lends to nothing else meanwhile.
        Some(unsafe { std::slice::from_raw_parts_mut(bytes.start, bytes.length) })
    }

    /// The element type in which the program takes an input. A target may narrow the model's.
    pub fn input_dtype(&self, name: &str) -> Option<DType> {
        self.ports.input_dtype(name)
    }

    /// The element type in which the program gives an output.
    pub fn output_dtype(&self, name: &str) -> Option<DType> {
        self.ports.output_dtype(name)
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
        // SAFETY: `self` owns the state's memory, and `&mut self` shows that none of it is lent out.
        unsafe { self.state.back_up() };
        let outcome = self.run_steps(transport);
        if outcome.is_err() {
            // SAFETY: as above.
            unsafe { self.state.restore(self.reached) };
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
            for (position, step) in self.steps.iter_mut().enumerate() {
                self.reached = position;
                let staging = self.staging.get(position);
                if let Some(staging) = staging {
                    run_copies(&staging.gathers);
                }
                self.runner.run(step, transport)?;
                if let Some(staging) = staging {
                    run_copies(&staging.scatters);
                }
                if let Some(poison) = &self.poison {
                    poison.apply(position + 1);
                }
            }
            run_copies(self.ports.gathers());
        }
        Ok(())
    }

    /// Starts every state afresh.
    pub fn reset_state(&mut self) {
        // SAFETY: `self` owns the state's memory, and `&mut self` shows that none of it is lent out.
        unsafe { self.state.reset() }
    }

    /// Gives some states new values, each of which must have its state's type.
    pub fn set_state(&mut self, values: &[(Name, Tensor)]) -> Checked<()> {
        for (name, value) in values {
            // SAFETY: as in `reset_state`.
            unsafe { self.state.set(name, |bytes| bytes.copy_from_slice(value.bytes()))? };
        }
        Ok(())
    }

    /// Refuses state that a failed run has overwritten. Until then, each state can be read between
    /// runs as the [output](Self::output) that goes into it.
    pub fn check_state(&self) -> Checked<()> {
        self.state.check()
    }

    /// Which replica this is.
    pub fn replica(&self) -> usize {
        self.shards().replica
    }

    /// The bytes that cross between tiles in each run.
    pub fn exchanged_bytes(&self) -> usize {
        self.exchanged_bytes
    }

    /// The row-major bytes of an output, as the last run left them. Filling an input may overwrite
    /// them.
    ///
    /// An update's bytes are its weight's, so it has them even before the first run. If they lie in
    /// remote memory, they are read from there.
    pub fn output(&self, name: &str) -> Checked<Cow<'_, [u8]>> {
        if let Some(refusal) = &self.spoilt {
            return Err(refusal.clone());
        }
        // SAFETY: `self` owns the memory, and only `&mut self` writes it.
        unsafe { self.ports.output(name) }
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

/// Binds the step that computes a value to the addresses of its operands and its result.
fn prepare_step(
    oracle: &dyn Oracle,
    program: &Program,
    memories: Memories<'_>,
    runner: &StepRunner,
    step: Value,
) -> Checked<PreparedStep> {
    let plan = &program.plan;
    let in_arena = memories.tiles.buffers_for_step(program, step);
    let place_of = |value: Value| {
        let node = &plan.graph[value];
        let view = &plan[value].view;
        if value == step {
            let buffer = memories.statics.writable(plan, value).unwrap_or_else(|| in_arena(value));
            buffer.writable_place(node, view)
        } else {
            let outside = memories.statics.readable(plan, value);
            let outside = outside.or_else(|| memories.offloaded.received(plan, value));
            let buffer = outside.unwrap_or_else(|| in_arena(value));
            buffer.place(node, view)
        }
    };

    let node = &plan.graph[step];
    let meaning = oracle.meaning(&plan.graph, step)?;
    if (meaning.fetches(0) && !meaning.receives()) || meaning.spills() {
        let transfer = memories.offloaded.transfer(plan, step, &meaning, place_of)?;
        return Ok(PreparedStep::transfer(&node.name, transfer));
    }
    let operands: Vec<_> =
        node.operands.iter().map(|&operand| place_of(operand)).collect::<Checked<_>>()?;
    let result = place_of(step)?;
    let variant = &plan[step].variant;
    // A target kernel is computed by its body, which reads all its operands before it writes.
    if let Some(sweep) = variant.ordered_sweep()
        && meaning.target_kernel.is_none()
    {
        if !meaning.can_sweep(sweep) {
            return Err(misplaced(node, "can't be computed in its bands"));
        }
        let overlapped = variant.operand();
        let swept = SweptStep {
            meaning: &meaning,
            sweep,
            overlapped,
            operands: &operands,
            result: &result,
        };
        return Ok(PreparedStep::bands(&node.name, swept.tasks(oracle, &runner.machine)?));
    }
    runner.prepare(oracle, &node.name, meaning, variant, operands, result)
}
