//! A program bound to its memory.

use std::borrow::Cow;
use std::collections::BTreeMap;

use memmap2::MmapRaw;
use tuck_ir::{DType, Diagnostic, Name, Node, Output, Value, Variant};
use tuck_kernels::{BlockOrder, Machine, Simd};
use tuck_ops::{Checked, Direction, Oracle};
use tuck_program::{Block, Offloaded, Program};

use crate::exchange::Remote;
use crate::lazy::{Precedent, Statics};
use crate::memory::{Extent, allocate, misplaced};
use crate::offload::Homes;
use crate::poison::{POISON, deaths};
use crate::remote::FilePlace;
use crate::shards::Shards;
use crate::step::{Runner, Step};
use crate::tiles::{StridedCopy, Tiles, spread};
use crate::transport::Alone;
use crate::weights::Sources;
use crate::{Kernels, Moved, Transport, Weight};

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
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: 1,
            poison: false,
            block_order: BlockOrder::default(),
            kernels: Kernels::default(),
            replica: 0,
        }
    }
}

/// A program with its arena and its weights, ready to run any number of times.
pub struct Executor {
    runner: Runner,
    steps: Vec<Step>,
    /// The copies from the tiles before each step, and to them after it.
    copies: Vec<[Vec<StridedCopy>; 2]>,
    /// The bytes to poison before each step, and after the last. It is empty unless poison was
    /// asked for.
    deaths: Vec<Vec<Extent>>,
    inputs: BTreeMap<Name, Port>,
    outputs: BTreeMap<Name, Port>,
    /// The other outputs, which update weights in remote memory: each one's place, and its bytes.
    stored: BTreeMap<Name, (FilePlace, usize)>,
    /// The element type of each input, and of each output.
    input_dtypes: BTreeMap<Name, DType>,
    output_dtypes: BTreeMap<Name, DType>,
    /// The bytes that cross between tiles in a run.
    exchanged: usize,
    /// The files that runs read weights from.
    sources: Sources,
    /// The refusal of a run during which one of them changed. That run may have put anything in the
    /// outputs and the updated weights.
    spoilt: Option<Diagnostic>,
    // The fields above point into these two.
    tiles: Tiles,
    _statics: Statics,
}

/// An input or an output, as its caller sees it.
struct Port {
    bytes: Extent,
    /// For one that is spread over tiles, the copies to or from them, and the host's memory that
    /// `bytes` lies in.
    spread: Option<(Vec<StridedCopy>, MmapRaw)>,
}

impl Port {
    fn copies(&self) -> impl Iterator<Item = &StridedCopy> {
        self.spread.iter().flat_map(|(copies, _)| copies)
    }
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
        Self::following(&mut Precedent::default(), oracle, program, weight, options)
    }

    /// As [`Executor::new`], for one of several replicas that share what they only read.
    pub(crate) fn following(
        precedent: &mut Precedent,
        oracle: &dyn Oracle,
        program: &Program,
        weight: &mut dyn FnMut(&Node) -> Checked<Weight>,
        options: Options,
    ) -> Checked<Self> {
        check_tables(program)?;
        let (plan, graph) = (&program.plan, &program.plan.graph);
        let machine = Machine::new(Simd::best(), options.threads)?.in_order(options.block_order);
        let mut runner = Runner {
            machine,
            kernels: options.kernels,
            shards: Shards::new(oracle, program, options.replica)?,
            remote: Remote::new(tuck_ops::remote_buffers(oracle, graph)?)?,
        };
        let values: Vec<Value> = graph.values().filter(|&value| plan.does_work(value)).collect();
        for value in graph
            .values()
            .filter(|&value| plan.does_work(value) || plan[value].variant == Variant::Lazy)
        {
            let meaning = oracle.meaning(graph, value)?;
            if meaning.result != graph[value].ty {
                return Err(misplaced(&graph[value], "has another type than its op gives"));
            }
            if meaning.is_opaque() {
                runner.kernel(&graph[value].name, &meaning)?;
            }
        }
        let tiles = Tiles::new(program, &values)?;
        let shards = runner.shards.clone();
        let weight = &mut |node: &Node| shards.weight(node, weight);
        let offloaded = Offloaded::of(oracle, plan)?;
        let statics = Statics::new(
            oracle,
            plan,
            &offloaded.local_weights(oracle, plan)?,
            weight,
            &mut runner,
            precedent,
        )?;
        let homes = Homes::new(oracle, plan, &offloaded, weight, &mut runner)?;
        let mut sources = statics.sources();
        homes.add_sources(&mut sources);

        let prepare = |&value: &Value| {
            let (node, storage, in_arena) =
                (&graph[value], &plan[value], tiles.seen_by(program, value));
            let readable =
                |value: Value| statics.extent(plan, value).unwrap_or_else(|| in_arena(value));
            let writable =
                |value: Value| statics.writable(plan, value).unwrap_or_else(|| in_arena(value));
            let place = |used: Value| match used == value {
                true => writable(value).target(node, &storage.view),
                false => readable(used).place(&graph[used], &plan[used].view),
            };
            let meaning = oracle.meaning(graph, value)?;
            if meaning.fetches(0) || meaning.spills() {
                return Ok(Step::transfer(
                    &node.name,
                    homes.transfer(plan, value, &meaning, place)?,
                ));
            }
            let operands = node.operands.iter().map(|&read| place(read)).collect::<Checked<_>>()?;
            runner.prepare(&node.name, meaning, &storage.variant, operands, place(value)?)
        };
        let port = |name: &Name, value: Value, is_input: bool| {
            let (node, view) = (&graph[value], &plan[value].view);
            if spread(program, value).is_none() {
                let buffer = statics.extent(plan, value).filter(|_| !is_input);
                let bytes =
                    buffer.unwrap_or_else(|| tiles.in_place(program, value)).dense(node, view)?;
                return Ok((name.clone(), Port { bytes, spread: None }));
            }
            let host = allocate(node.ty.bytes(), &format!("`{name}`"))?;
            let bytes =
                Extent::of(&host, 0..node.ty.bytes()).dense(node, &view.shifted(-view.offset()))?;
            let gathers = tiles.gather(program, value, view, bytes, view.offset())?;
            let copies = if is_input {
                gathers.into_iter().map(StridedCopy::reversed).collect()
            } else {
                gathers
            };
            Ok((name.clone(), Port { bytes, spread: Some((copies, host)) }))
        };
        let inputs = graph.inputs().map(|(value, node)| port(&node.name, value, true));
        let (remote, local): (Vec<_>, Vec<_>) = graph
            .outputs
            .iter()
            .partition(|output| offloaded.updated.contains(&plan[output.value].buffer));
        let outputs = local.into_iter().map(|output| port(&output.name, output.value, false));
        let stored = remote.into_iter().map(|Output { name, value, .. }| {
            Ok((name.clone(), (homes.place(plan, *value)?, graph[*value].ty.bytes())))
        });
        let is_simulated = program.buffers.iter().any(|buffer| buffer.layout.sole_tile().is_none());
        let copies = values.iter().filter(|_| is_simulated);
        let copies =
            copies.map(|&value| tiles.around(program, value, &*oracle.meaning(graph, value)?));
        Ok(Self {
            steps: values.iter().map(prepare).collect::<Checked<_>>()?,
            copies: copies.collect::<Checked<_>>()?,
            deaths: if options.poison { deaths(program, &tiles, &values) } else { Vec::new() },
            inputs: inputs.collect::<Checked<_>>()?,
            outputs: outputs.collect::<Checked<_>>()?,
            stored: stored.collect::<Checked<_>>()?,
            input_dtypes: graph.inputs().map(|(_, it)| (it.name.clone(), it.ty.dtype)).collect(),
            output_dtypes: (graph.outputs.iter())
                .map(|output| (output.name.clone(), graph[output.value].ty.dtype))
                .collect(),
            exchanged: program.exchanged_bytes(oracle)?,
            sources,
            spoilt: None,
            runner,
            tiles,
            _statics: statics,
        })
    }

    /// The row-major bytes of an input. A run may reuse them, so fill them before each.
    pub fn input_mut(&mut self, name: &str) -> Option<&mut [u8]> {
        // SAFETY: the extent lies in memory that `self` owns, and lends to nothing else meanwhile.
        self.inputs.get(name).map(|Port { bytes, .. }| unsafe {
            std::slice::from_raw_parts_mut(bytes.start, bytes.bytes)
        })
    }

    /// The element type in which the program takes an input. A target may narrow the model's.
    pub fn input_dtype(&self, name: &str) -> Option<DType> {
        self.input_dtypes.get(name).copied()
    }

    /// The element type in which the program gives an output.
    pub fn output_dtype(&self, name: &str) -> Option<DType> {
        self.output_dtypes.get(name).copied()
    }

    /// Runs every step of a program that has one replica.
    pub fn run(&mut self) -> Checked<()> {
        self.run_linked(&mut Alone)
    }

    /// Runs every step, as one replica among those that `transport` reaches. They must all run
    /// together.
    pub fn run_linked(&mut self, transport: &mut dyn Transport) -> Checked<()> {
        if self.shards().exist() && self.shards().replica != transport.replica() {
            return Err(Diagnostic::bug(
                "an executor runs as another replica than the one whose shards it holds",
            ));
        }
        self.sources.check()?;
        let ran = self.run_steps(transport);
        // A changed file is the cause of whatever else went wrong.
        self.sources.check().inspect_err(|refusal| self.spoilt = Some(refusal.clone()))?;
        ran
    }

    fn run_steps(&mut self, transport: &mut dyn Transport) -> Checked<()> {
        // SAFETY: the copy was checked against memory that `self` owns.
        let copy = |copy: &StridedCopy| unsafe { copy.run() };
        self.poison(0);
        self.inputs.values().flat_map(Port::copies).for_each(copy);
        for position in 0..self.steps.len() {
            let around = self.copies.get(position);
            around.into_iter().flat_map(|[before, _]| before).for_each(copy);
            // SAFETY: the step's places were checked against memory that `self` owns.
            unsafe { self.runner.run(&mut self.steps[position], transport) }?;
            around.into_iter().flat_map(|[_, after]| after).for_each(copy);
            self.poison(position + 1);
        }
        self.outputs.values().flat_map(Port::copies).for_each(copy);
        Ok(())
    }

    /// Which replica this is.
    pub fn replica(&self) -> usize {
        self.shards().replica
    }

    /// The bytes that cross between tiles in each run.
    pub fn exchanged_bytes(&self) -> usize {
        self.exchanged
    }

    /// The row-major bytes of an output, as the last run left them. Filling an input may overwrite
    /// them.
    ///
    /// Those of an update are its weight's, which it has even before the first run. One in remote
    /// memory is read from there.
    pub fn output(&self, name: &str) -> Checked<Cow<'_, [u8]>> {
        if let Some(refusal) = &self.spoilt {
            return Err(refusal.clone());
        }
        if let Some((FilePlace { file, start, .. }, length)) = self.stored.get(name) {
            let mut bytes = vec![0; *length];
            return file.transfer(Direction::Load, &mut bytes, *start).map(|()| Cow::Owned(bytes));
        }
        let Port { bytes, .. } = self
            .outputs
            .get(name)
            .ok_or_else(|| Diagnostic::bug(format!("the output `{name}` is missing")))?;
        // SAFETY: the extent lies in memory that `self` owns, and that only `&mut self` writes.
        Ok(Cow::Borrowed(unsafe { std::slice::from_raw_parts(bytes.start, bytes.bytes) }))
    }

    /// The bytes that all the runs so far have moved to and from remote memory.
    pub fn moved(&self) -> Moved {
        self.runner.remote.moved()
    }

    pub(crate) fn shards(&self) -> &Shards {
        &self.runner.shards
    }

    fn poison(&mut self, steps_done: usize) {
        let Some(deaths) = self.deaths.get(steps_done) else { return };
        for dead in deaths.iter().chain([&self.tiles.stage]) {
            // SAFETY: every member lies in its block, and so in its tile's arena.
            unsafe { dead.start.write_bytes(POISON, dead.bytes) };
        }
    }
}

/// Refuses a program whose tables don't fit together, so that they can be indexed freely.
fn check_tables(program: &Program) -> Checked<()> {
    let (graph, storage) = (&program.plan.graph, &program.plan.storage);
    let exists = |value: Value| value.index() < graph.nodes.len();
    let is_whole = |(value, node): (Value, &Node)| {
        let holds_operands = match &storage[value].variant {
            Variant::Holds(held) => held.iter().all(|&operand| operand < node.operands.len()),
            _ => true,
        };
        let reads_earlier = node.operands.iter().all(|&operand| operand < value);
        holds_operands
            && reads_earlier
            && exists(storage[value].buffer)
            && node.ty.check_size().is_ok()
    };
    let holds_members = |block: &Block| {
        block.tile < program.tiles
            && block.offset.checked_add(block.bytes()).is_some()
            && block
                .members
                .iter()
                .all(|member| member.bytes.start.max(member.bytes.end) <= block.bytes())
    };
    let is_sound = storage.len() == graph.nodes.len()
        && graph.iter().all(is_whole)
        && graph.outputs.iter().all(|output| exists(output.value))
        && program
            .buffers
            .iter()
            .all(|buffer| exists(buffer.owner) && buffer.blocks.iter().all(holds_members));
    if is_sound {
        Ok(())
    } else {
        Err(Diagnostic::bug("the program's values, storage and buffers don't fit together"))
    }
}
