//! `tuck verify --c`: running the emitted C, and comparing each kernel's code with its body.
//!
//! The whole program runs once, in a process of its own, and stops before and after each call of a
//! target kernel. So each call meets the operands, the addresses and the overlaps that it will meet
//! on the target. Its result is compared with the reference evaluator's, on those same operands. A
//! kernel with a hook has no code here, and is computed by its body.

mod calls;
mod memories;
mod process;

use std::collections::BTreeMap;

use tuck_c::{EmitOptions, Probes};
use tuck_config::{Files, Target};
use tuck_ir::{Diagnostic, Name, Node, QuantizedPorts, Sizes, Tensor, counted};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;
use tuck_run::Weight;

use self::calls::KernelStep;
use self::memories::Memories;
use self::process::{Event, Process};
use crate::support::terminal::escaped_name;

/// What a run of the C starts from.
pub(super) struct Parameters<'a> {
    /// The value of each input, by its name.
    pub(super) inputs: BTreeMap<Name, Tensor>,
    /// The size of each bounded dimension, those of the state too.
    pub(super) sizes: Sizes,
    pub(super) weight: &'a dyn Fn(&Node) -> Checked<Weight>,
}

/// A run of the C in which every kernel agreed with its body.
pub(super) struct FinishedRun<'a> {
    memories: Memories<'a>,
    /// A line for each op that has a kernel.
    pub(super) summary: String,
}

impl FinishedRun<'_> {
    /// An output of the run, in the element type that the program holds it in.
    pub(super) fn output(&self, name: &Name) -> Checked<Tensor> {
        self.memories.output(name)
    }
}

/// How the calls of one op went.
#[derive(Default)]
struct Tally {
    calls: usize,
    /// The largest error of any, unless they went to a hook.
    worst_error: Option<f64>,
}

/// Builds a program's C with the host's compiler, and runs it.
pub(super) fn run<'a>(
    oracle: &dyn Oracle,
    files: &dyn Files,
    target: &Target,
    program: &'a Program,
    parameters: &Parameters<'_>,
) -> Checked<FinishedRun<'a>> {
    if oracle.library().replicas() > 1 {
        return Err(Diagnostic::error("unverified", "`--c` runs only one replica")
            .help("add `--replicas 1`, or leave `--c` out"));
    }
    let stack = target.stack.map(|size| size.bytes());
    let options = EmitOptions {
        stack,
        has_vectors: target.vectors,
        probes: Probes::AroundKernels,
        ..EmitOptions::default()
    };
    let emitted = tuck_c::emit(oracle, files, program, &QuantizedPorts::default(), &options)?;
    let mut memories = Memories::at_start(oracle, program, parameters)?;
    let mut process = Process::start(&emitted, &memories)?;

    let mut tallies: BTreeMap<String, Tally> = BTreeMap::new();
    for kernel in KernelStep::all_of(oracle, program)? {
        let op = kernel.op();
        process.wait_for(Event::Probe, &mut memories, None)?;
        let expected = kernel.body_result(oracle, &memories)?;
        let tally = tallies.entry(op.clone()).or_default();
        tally.calls += 1;

        if emitted.op_hooks.contains(&op) {
            memories.write(kernel.step, &expected);
        } else {
            let before = kernel.poison(&mut memories);
            process.resume(&memories)?;
            process.wait_for(Event::Probe, &mut memories, Some(kernel.name()))?;
            let error = kernel.judge(oracle, &expected, &before, &mut memories)?;
            tally.worst_error = Some(error.max(tally.worst_error.unwrap_or(0.0)));
        }
        process.resume(&memories)?;
    }
    process.wait_for(Event::End, &mut memories, None)?;
    Ok(FinishedRun { memories, summary: tallies.iter().map(summary_line).collect() })
}

fn summary_line((op, tally): (&String, &Tally)) -> String {
    let op = escaped_name(op);
    let calls = counted(tally.calls, "call");
    match tally.worst_error {
        Some(error) => {
            format!("  {op}: its C agrees with its body in {calls}, within {error:.1e}\n")
        }
        None => format!("  {op}: not tested, since it has no C; its body stood in for {calls}\n"),
    }
}
