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
        let (plan, moves) = (&program.plan, code_moves(oracle, &program.plan.graph)?);
        let mut used =
            Self { loads: moves.values().filter(|step| step.is_load()).count(), ..Self::default() };
        let (mut firsts, mut entered) =
            (FxHashMap::<&Name, &Frame>::default(), FxHashSet::default());
        for value in plan.graph.values().filter(|&value| plan.does_work(value)) {
            let within = &plan[value].within;
            let is_code = !moves.contains_key(&value)
                && plan.graph[value].origin.by != Some(Provenance::Lower);
            // What `main` and then each frame gains: a call that starts here, or else the step
            // itself.
            for depth in 0..=within.len() {
                let gain = within.get(depth).map_or(is_code, |callee| entered.insert(callee));
                match within[..depth].last() {
                    None => used.main += usize::from(gain),
                    Some(frame) if *firsts.entry(&frame.function).or_insert(frame) == frame => {
                        *used.functions.entry(frame.function.clone()).or_default() +=
                            usize::from(gain);
                    }
                    Some(_) => {}
                }
            }
        }
        let sizes =
            used.functions.values().chain([&used.main]).map(|&steps| program.code.of(steps));
        Ok(Self { bytes: sizes.fold(0, usize::saturating_add), ..used })
    }

    /// The steps and calls of all the graphs.
    pub fn steps(&self) -> usize {
        self.main + self.functions.values().sum::<usize>()
    }
}
