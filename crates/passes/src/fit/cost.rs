//! What an edit costs at run time, in return for the memory that it saves.
//!
//! The target gives the figures, as its [`Costs`], and so chooses the unit of time.

use std::ops::{Add, Sub};

use tuck_config::Costs;
use tuck_ops::{Checked, Meaning, Oracle};
use tuck_program::Program;

/// When edits are ranked, added arithmetic counts this many times over, besides its time.
const ARITHMETIC_WEIGHT: f64 = 3.0;

/// An estimate of the time that a program takes to run.
pub fn run_time(oracle: &dyn Oracle, program: &Program, costs: &Costs) -> Checked<f64> {
    let mut time = 0.0;
    for step in program.steps() {
        let meaning = oracle.meaning(&program.plan.graph, step.value)?;
        time += step_time(&meaning, costs);
    }
    Ok(time)
}

/// An estimate of the time that one step takes.
pub fn step_time(step: &Meaning, costs: &Costs) -> f64 {
    costs.step.get() + compute_time(step, costs) + memory_time(step, costs)
}

/// The time of a step's arithmetic, or of all its work if its kernel declares a cost.
pub(super) fn compute_time(step: &Meaning, costs: &Costs) -> f64 {
    let rate = if step.declares_cost() { costs.kernel } else { costs.operation };
    step.cost().as_f64() * rate.get()
}

/// The time that a step spends on reading and writing, unless its declared cost covers that.
pub(super) fn memory_time(step: &Meaning, costs: &Costs) -> f64 {
    if step.declares_cost() {
        return 0.0;
    }
    let mut bytes = step.result.bytes();
    // A step without arithmetic, such as a gather, reads no more than it writes.
    if step.flops > 0 {
        bytes += step.operands.iter().map(|ty| ty.bytes()).sum::<usize>();
    }
    let time_per_byte = if step.exchange().is_some() { costs.remote_byte } else { costs.byte };
    bytes as f64 * time_per_byte.get()
}

/// Arithmetic and time: what an edit adds to a run, or an **allowance** of what edits may add.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Cost {
    pub(super) flops: f64,
    /// It includes the time of the arithmetic.
    pub(super) time: f64,
}

impl Cost {
    /// The one number by which edits are ranked. Less is better.
    pub(super) fn penalty(self) -> f64 {
        self.penalty_after(0.0)
    }

    /// The penalty of this edit together with some earlier ones.
    pub(super) fn penalty_after(self, earlier: f64) -> f64 {
        earlier + self.time + ARITHMETIC_WEIGHT * self.flops
    }

    /// The same allowance of arithmetic, with all the time that it takes.
    pub(super) fn with_unlimited_time(self) -> Self {
        Self { time: f64::INFINITY, ..self }
    }

    /// Whether no more has been taken from this allowance than it had.
    pub(super) fn is_in_credit(self) -> bool {
        self.flops >= 0.0 && self.time >= 0.0
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { flops: self.flops + other.flops, time: self.time + other.time }
    }
}

impl Sub for Cost {
    type Output = Self;

    fn sub(self, spent: Self) -> Self {
        Self { flops: self.flops - spent.flops, time: self.time - spent.time }
    }
}
