//! The code that a program takes.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::{Frame, Name, Provenance};
use tuck_ops::{Checked, Oracle, code_moves};

use crate::Program;

/// How much code a program has, and how often it is loaded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CodeUse {
    /// The steps and calls of `main`. Those that move code are not counted, nor are the copies that
    /// `lower` adds to another step, such as those through a landing pad.
    pub main: usize,
    /// The same for each function that runs.
    pub functions: BTreeMap<Name, usize>,
    /// The bytes of them all.
    pub bytes: usize,
    /// The loads of code in one run.
    pub loads: usize,
}

impl CodeUse {
    /// Counts a program's code. A function is counted in its first call.
    pub fn of(oracle: &dyn Oracle, program: &Program) -> Checked<Self> {
        let plan = &program.plan;
        let moves = code_moves(oracle, &plan.graph)?;
        let loads = moves.values().filter(|code_move| code_move.is_load()).count();
        let mut used = Self { loads, ..Self::default() };

        let mut first_calls: FxHashMap<&Name, &Frame> = FxHashMap::default();
        let mut started_calls = FxHashSet::default();
        for step in plan.graph.values().filter(|&value| plan.does_work(value)) {
            let within = &plan[step].within;
            let is_added = plan.graph[step].origin.by == Some(Provenance::Lower);
            let takes_code = !is_added && !moves.contains_key(&step);

            // Go down the call stack from `main`. Each graph gains a call if one starts here, and
            // the innermost gains the step itself.
            for depth in 0..=within.len() {
                let gain = match within.get(depth) {
                    Some(callee) => usize::from(started_calls.insert(callee)),
                    None => usize::from(takes_code),
                };
                let Some(call) = within[..depth].last() else {
                    used.main += gain;
                    continue;
                };
                if *first_calls.entry(&call.function).or_insert(call) == call {
                    *used.functions.entry(call.function.clone()).or_default() += gain;
                }
            }
        }

        used.bytes = program.code.of(used.main);
        for &steps in used.functions.values() {
            used.bytes = used.bytes.saturating_add(program.code.of(steps));
        }
        Ok(used)
    }

    /// The steps and calls of all the graphs.
    pub fn steps(&self) -> usize {
        self.main + self.functions.values().sum::<usize>()
    }
}
