//! A program bound to its memory.

use std::collections::BTreeMap;
use std::ops::Range;

use memmap2::MmapRaw;
use tuck_ir::{Diagnostic, Name, Node, Value, Variant};
use tuck_kernels::{Machine, Simd};
use tuck_ops::{Checked, Oracle};
use tuck_program::{Buffer, Program};

use crate::exchange::Remote;
use crate::lazy::Statics;
use crate::memory::{Extent, allocate, misplaced};
use crate::poison::{POISON, deaths};
use crate::step::{Runner, Step};
use crate::{Kernels, Moved, Weight};

/// How to run a program.
#[derive(Clone, Debug)]
pub struct Options {
    /// How many threads share each step. The results are the same for any number.
    pub threads: usize,
    /// Whether to fill dead memory with NaN, so that reading it shows.
    pub poison: bool,
    /// The kernels of opaque ops.
    pub kernels: Kernels,
}

impl Default for Options {
    fn default() -> Self {
        Self { threads: 1, poison: false, kernels: Kernels::default() }
    }
}

/// A program with its arena and its weights, ready to run any number of times.
pub struct Executor {
    runner: Runner,
    steps: Vec<Step>,
    /// The bytes to poison before each step, and after the last. It is empty unless poison was asked for.
    deaths: Vec<Vec<Range<usize>>>,
    inputs: BTreeMap<Name, Extent>,
    outputs: BTreeMap<Name, Extent>,
    // The fields above point into these two.
    arena: MmapRaw,
    _statics: Statics,
}

impl Executor {
    /// Allocates the arena, asks `weight` for each weight that is read, and prepares every step.
    pub fn new(
        oracle: &dyn Oracle,
        program: &Program,
        weight: &mut dyn FnMut(&Node) -> Checked<Weight>,
        options: Options,
    ) -> Checked<Self> {
        check_tables(program)?;
        let (plan, graph) = (&program.plan, &program.plan.graph);
        let machine = Machine::new(Simd::best(), options.threads)?;
        let mut runner = Runner { machine, kernels: options.kernels, remote: Remote::default() };
        let values: Vec<Value> = graph.values().filter(|&value| plan.does_work(value)).collect();
        for value in graph.values().filter(|&value| plan.does_work(value) || plan[value].variant == Variant::Lazy) {
            let meaning = oracle.meaning(graph, value)?;
            if meaning.result != graph[value].ty {
                return Err(misplaced(&graph[value], "has another type than its op gives"));
            }
            if meaning.is_opaque() {
                runner.kernel(&graph[value].name, &meaning)?;
            }
        }
        let arena = allocate(program.arena_bytes(), "the arena")?;
        // Steps stride across the whole arena. If the advice is refused, they are merely a little slower.
        #[cfg(target_os = "linux")]
        let _ = arena.advise(memmap2::Advice::HugePage);
        let statics = Statics::new(oracle, plan, weight, &mut runner)?;

        let of_buffer =
            |buffer: &Buffer| Extent::of(&arena, buffer.layout.offset..buffer.layout.offset + buffer.bytes());
        let writable = |value: Value| program.buffer_of(value).map_or(Extent::EMPTY, of_buffer);
        let readable = |value: Value| statics.extent(plan, value).unwrap_or_else(|| writable(value));
        let prepare = |&value: &Value| {
            let (node, storage) = (&graph[value], &plan[value]);
            let operands = node.operands.iter().map(|&read| readable(read).place(&graph[read], &plan[read].view));
            let (operands, result) = (operands.collect::<Checked<_>>()?, writable(value).target(node, &storage.view)?);
            runner.prepare(&node.name, oracle.meaning(graph, value)?, &storage.variant, operands, result)
        };
        let named = |name: &Name, value: Value, buffer: Extent| {
            Ok((name.clone(), buffer.dense(&graph[value], &plan[value].view)?))
        };
        let inputs = graph.inputs().map(|(value, node)| named(&node.name, value, writable(value)));
        let outputs = graph.outputs.iter().map(|output| named(&output.name, output.value, readable(output.value)));
        Ok(Self {
            steps: values.iter().map(prepare).collect::<Checked<_>>()?,
            deaths: if options.poison { deaths(program, &values) } else { Vec::new() },
            inputs: inputs.collect::<Checked<_>>()?,
            outputs: outputs.collect::<Checked<_>>()?,
            runner,
            arena,
            _statics: statics,
        })
    }

    /// The row-major bytes of an input. A run may reuse them, so fill them before each.
    pub fn input_mut(&mut self, name: &str) -> Option<&mut [u8]> {
        // SAFETY: the extent lies in the arena, which `self` owns and lends to nothing else meanwhile.
        self.inputs.get(name).map(|input| unsafe { std::slice::from_raw_parts_mut(input.start, input.bytes) })
    }

    /// Runs every step.
    pub fn run(&mut self) -> Checked<()> {
        self.poison(0);
        for position in 0..self.steps.len() {
            // SAFETY: the step's places were checked against memory that `self` owns.
            unsafe { self.runner.run(&mut self.steps[position]) }?;
            self.poison(position + 1);
        }
        Ok(())
    }

    /// The row-major bytes of an output, as the last run left them. Filling an input may overwrite them.
    pub fn output(&self, name: &str) -> Option<&[u8]> {
        // SAFETY: the extent lies in memory that `self` owns, and that only `&mut self` writes.
        self.outputs.get(name).map(|output| unsafe { std::slice::from_raw_parts(output.start, output.bytes) })
    }

    /// The bytes that all the runs so far have moved to and from remote memory.
    pub fn moved(&self) -> Moved {
        self.runner.remote.moved()
    }

    fn poison(&mut self, steps_done: usize) {
        for bytes in self.deaths.get(steps_done).into_iter().flatten() {
            let dead = Extent::of(&self.arena, bytes.clone());
            // SAFETY: every member lies in its buffer, and so in the arena.
            unsafe { dead.start.write_bytes(POISON, dead.bytes) };
        }
    }
}

/// Refuses a program whose tables don't fit together, so that they can be indexed freely.
fn check_tables(program: &Program) -> Checked<()> {
    let (graph, storage) = (&program.plan.graph, &program.plan.storage);
    let exists = |value: Value| value.index() < graph.nodes.len();
    let is_whole = |(value, node): (Value, &Node)| {
        let holds_operands = match &storage[value.index()].variant {
            Variant::Holds(held) => held.iter().all(|&operand| operand < node.operands.len()),
            _ => true,
        };
        let reads_earlier = node.operands.iter().all(|&operand| operand < value);
        holds_operands && reads_earlier && exists(storage[value.index()].buffer) && node.ty.check_size().is_ok()
    };
    let holds_members = |buffer: &Buffer| {
        buffer.layout.offset.checked_add(buffer.bytes()).is_some()
            && buffer.members.iter().all(|member| member.bytes.start.max(member.bytes.end) <= buffer.bytes())
    };
    let is_sound = storage.len() == graph.nodes.len()
        && graph.iter().all(is_whole)
        && graph.outputs.iter().all(|output| exists(output.value))
        && program.buffers.iter().all(holds_members);
    if is_sound { Ok(()) } else { Err(Diagnostic::bug("the program's values, storage and buffers don't fit together")) }
}
