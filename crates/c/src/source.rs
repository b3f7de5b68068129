//! The C file: the support that it needs, a function for each kind of step and each called graph,
//! and `NAME_run`.

use std::collections::BTreeMap;

use tuck_ir::{Frame, Name};
use tuck_ops::{Along, Checked, Oracle, Reach, Window};
use tuck_program::Program;

use crate::demands::checks;
use crate::function::{Call, Functions};
use crate::memory::Memory;
use crate::names::Prefix;
use crate::roll::roll;
use crate::steps::{Hooks, Steps};
use crate::support::support;

/// The text, and the hooks that it calls.
pub(crate) fn source(
    oracle: &dyn Oracle,
    program: &Program,
    memory: &Memory<'_>,
    prefix: &Prefix,
) -> Checked<(String, Hooks)> {
    let mut steps = Steps::new(oracle, program, memory);
    let mut nest = Nest::default();
    for step in program.steps() {
        nest.enter(&program.plan[step.value].within, &mut steps.functions);
        let calls = steps.calls(step.value)?;
        nest.innermost().extend(calls);
    }
    nest.enter(&[], &mut steps.functions);
    let weights = weights_type(memory);
    let run = format!(
        "int @model_run(void *arena, {weights}weights)\n{{\n{}    (void)arena;\n    (void)weights;\n    return @MODEL_OK;\n}}\n",
        roll(&nest.main, &steps.functions)
    );
    let functions: Vec<_> = steps.functions.definitions().chain([run]).collect();
    let preamble = include_str!("support/preamble.c")
        .replace("$WEIGHTS", weights)
        .replace("$REACH", &reach(oracle, program, memory)?.to_string());
    let parts = [vec![preamble], checks(&functions), support(&functions), functions].concat();
    Ok((prefix.apply(&parts.join("\n")), steps.hooks))
}

/// The greatest address or index. A broadcast or a window's padding takes indices further than any
/// bytes.
fn reach(oracle: &dyn Oracle, program: &Program, memory: &Memory<'_>) -> Checked<u64> {
    let mut most = program.arena_bytes().max(memory.weights.bytes) as u64;
    for step in program.steps() {
        let meaning = oracle.meaning(&program.plan.graph, step.value)?;
        // What a transfer moves is counted by its end in the arena.
        if meaning.exchange().is_some() || meaning.result.elements() == 0 {
            continue;
        }
        let elements =
            meaning.operands.iter().chain([&meaning.result]).map(|ty| ty.elements() as u64);
        let map = meaning.local_index_map();
        let padded = map.operands.iter().flatten().filter_map(|reach| match reach {
            Reach::Window(window @ Window { along: Along::Axis(axis), .. }) => Some(
                window.first(0).unsigned_abs()
                    + window.end(meaning.result.shape[*axis] as i64).unsigned_abs(),
            ),
            _ => None,
        });
        most = elements.chain(padded).fold(most, u64::max);
    }
    Ok(most)
}

/// The type of the `weights` argument.
pub(crate) fn weights_type(memory: &Memory<'_>) -> &'static str {
    if memory.writes_weights { "void *" } else { "const void *" }
}

/// The calls so far of the main graph, and of the graphs that it is in the middle of calling.
#[derive(Default)]
struct Nest<'a> {
    main: Vec<Call>,
    open: Vec<(&'a Frame, Vec<Call>)>,
    /// The function of each graph. The checker has shown that all its calls are alike, so the first
    /// stands for all.
    graphs: BTreeMap<&'a Name, usize>,
}

impl<'a> Nest<'a> {
    fn innermost(&mut self) -> &mut Vec<Call> {
        self.open.last_mut().map_or(&mut self.main, |(_, calls)| calls)
    }

    /// Returns from the frames that a step is not within, and opens the rest of its own.
    fn enter(&mut self, within: &'a [Frame], functions: &mut Functions) {
        let kept =
            self.open.iter().zip(within).take_while(|((open, _), frame)| open == frame).count();
        while self.open.len() > kept
            && let Some((Frame { function: name, .. }, calls)) = self.open.pop()
        {
            let function = *self.graphs.entry(name).or_insert_with(|| {
                let body = roll(&calls, functions);
                functions.define(&format!("graph_{name}"), Vec::new(), &body)
            });
            self.innermost().push(Call {
                function,
                addresses: Vec::new(),
                subject: name.to_string(),
            });
        }
        self.open.extend(within[kept..].iter().map(|frame| (frame, Vec::new())));
    }
}
