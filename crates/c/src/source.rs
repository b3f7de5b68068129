//! The C file: the support that it needs, a function for each kind of step and each called graph,
//! and `NAME_run`.

use std::collections::BTreeMap;

use tuck_config::CDeclaration;
use tuck_ir::{Frame, Name};
use tuck_ops::{Along, Checked, Meaning, Oracle, Reach};
use tuck_program::Program;

use crate::EmitOptions;
use crate::float_checks::float_checks;
use crate::function::{CCall, FunctionId, Functions};
use crate::hooks::Hooks;
use crate::memory::MemoryMap;
use crate::roll::roll;
use crate::sizes;
use crate::stack::StackRoom;
use crate::steps::StepPrinter;
use crate::support::support;

const MEMORY_MACRO: &str = "
#define MEMORY(index, byte) ((void *)((u8 *)((void *const *)arena)[index] + (byte)))
";

pub(crate) struct CSource {
    /// All that follows the includes and the files of target kernels.
    pub(crate) text: String,
    /// The functions of target kernels that the text calls.
    pub(crate) kernel_functions: Vec<CDeclaration>,
    /// The hooks that the text calls.
    pub(crate) hooks: Hooks,
}

pub(crate) fn write(
    oracle: &dyn Oracle,
    program: &Program,
    memory: &MemoryMap<'_>,
    options: &EmitOptions,
) -> Checked<CSource> {
    let stack_room = StackRoom::of(options);
    let mut printer = StepPrinter::new(oracle, program, memory, stack_room);
    printer.hooks.probes = options.probes;
    printer.hooks.reports_steps = options.has_step_hook;
    let mut stack = GraphStack::new(stack_room);
    for step in program.steps() {
        stack.move_to(&program.plan[step.value].within, &mut printer.functions);
        let calls = printer.calls(step.value)?;
        stack.innermost_calls().extend(calls);
    }
    stack.move_to(&[], &mut printer.functions);

    let mut functions: Vec<String> = printer.functions.definitions().collect();
    let main_body = roll(&stack.main_calls, &printer.functions, stack_room);
    functions.push(run_function(&main_body, program, memory));
    functions.push(crate::state::reset_function(program, memory)?);

    let mut preamble = include_str!("support/preamble.c")
        .replace("$TILES", stack_room.macros())
        .replace("$WEIGHTS", memory.weights_pointer_type())
        .replace("$REACH", &greatest_index(oracle, program, memory)?.to_string());
    if memory.has_several_arenas() {
        preamble += MEMORY_MACRO;
    }
    let sections =
        [vec![preamble], float_checks(&functions), support(&functions, stack_room), functions];
    Ok(CSource {
        text: sections.concat().join("\n"),
        hooks: printer.hooks,
        kernel_functions: printer.kernel_functions,
    })
}

fn run_function(body: &str, program: &Program, memory: &MemoryMap<'_>) -> String {
    let mut text = format!("int @model_run({})\n{{\n", memory.run_parameters());
    if memory.has_several_arenas() {
        // Steps and hooks are given the list of memories, where they would be given the one arena.
        text += "    void *arena = (void *)memories;\n";
    }
    text += &sizes::prologue(program, memory);
    text += body;
    text += &sizes::epilogue(program, memory);
    // A program may use neither, and must still compile without warnings.
    text += "    (void)arena;\n";
    text += "    (void)weights;\n";
    text += "    return @MODEL_OK;\n}\n";
    text
}

/// The greatest address or index, which the C checks against the width of its index type.
fn greatest_index(oracle: &dyn Oracle, program: &Program, memory: &MemoryMap<'_>) -> Checked<u64> {
    let mut greatest = program.arena_bytes().max(memory.images.weights.bytes) as u64;
    for step in program.steps() {
        let meaning = oracle.meaning(&program.plan.graph, step.value)?;
        // What a transfer moves is counted by its end in the arena.
        if meaning.exchange().is_none() && meaning.result.elements() > 0 {
            greatest = greatest.max(greatest_index_of_step(&meaning));
        }
    }
    Ok(greatest)
}

/// A broadcast or a window's padding takes indices further than any bytes.
fn greatest_index_of_step(meaning: &Meaning) -> u64 {
    let mut greatest = meaning.result.elements() as u64;
    for operand in &meaning.operands {
        greatest = greatest.max(operand.elements() as u64);
    }

    for reach in meaning.local_index_map().operands.iter().flatten() {
        if let Reach::Window(window) = reach
            && let Along::Axis(axis) = window.along
        {
            let first = window.first(0);
            let end = window.end(meaning.result.shape[axis] as i64);
            greatest = greatest.max(first.unsigned_abs() + end.unsigned_abs());
        }
    }
    greatest
}

/// A program is a flat list of steps, each of which knows the calls of graphs that it lies within.
/// This gathers the steps of each called graph into a C function again.
struct GraphStack<'a> {
    stack_room: StackRoom,
    main_calls: Vec<CCall>,
    /// The called graphs that have not returned yet, outermost first.
    open: Vec<OpenGraph<'a>>,
    /// The function of each graph that has returned. The checker has shown that all calls of a
    /// graph are alike, so the first stands for all.
    defined: BTreeMap<&'a Name, FunctionId>,
}

struct OpenGraph<'a> {
    frame: &'a Frame,
    calls: Vec<CCall>,
}

impl<'a> GraphStack<'a> {
    fn new(stack_room: StackRoom) -> Self {
        Self { stack_room, main_calls: Vec::new(), open: Vec::new(), defined: BTreeMap::new() }
    }

    fn innermost_calls(&mut self) -> &mut Vec<CCall> {
        match self.open.last_mut() {
            Some(graph) => &mut graph.calls,
            None => &mut self.main_calls,
        }
    }

    /// Returns from the graphs that the next step is not `within`, and enters the rest of its own.
    fn move_to(&mut self, within: &'a [Frame], functions: &mut Functions) {
        let pairs = self.open.iter().zip(within);
        let shared = pairs.take_while(|(graph, frame)| graph.frame == *frame).count();

        while self.open.len() > shared
            && let Some(graph) = self.open.pop()
        {
            let call = self.call_of(&graph, functions);
            self.innermost_calls().push(call);
        }
        for frame in &within[shared..] {
            self.open.push(OpenGraph { frame, calls: Vec::new() });
        }
    }

    fn call_of(&mut self, graph: &OpenGraph<'a>, functions: &mut Functions) -> CCall {
        let name = &graph.frame.function;
        let function = *self.defined.entry(name).or_insert_with(|| {
            let body = roll(&graph.calls, functions, self.stack_room);
            functions.define(&format!("graph_{name}"), Vec::new(), &body)
        });
        CCall {
            function,
            addresses: Vec::new(),
            variables: Vec::new(),
            extents: Vec::new(),
            subject: name.to_string(),
        }
    }
}
