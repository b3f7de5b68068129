//! The time of each step, beside the work that it does.

use std::time::Duration;

use tuck_ir::{Name, Type, Variant};
use tuck_ops::Meaning;

/// One step of a run that is being profiled.
#[derive(Clone, Debug)]
pub struct StepProfile {
    /// The name of the step's result.
    pub name: Name,
    /// What it does at the sizes of the latest run.
    pub work: StepWork,
    /// Its time in each run so far.
    pub times: Vec<Duration>,
}

/// What a step does, at some sizes.
#[derive(Clone, Debug)]
pub struct StepWork {
    /// The op, as in `conv+relu`.
    pub op: String,
    /// The result's type.
    pub result: Type,
    /// The arithmetic operations.
    pub flops: u64,
    /// The bytes that it reads and writes, with each counted once.
    pub bytes: usize,
}

impl StepWork {
    pub(crate) fn of(meaning: &Meaning, variant: &Variant) -> Self {
        let regions = meaning.written(variant);
        let elements: usize = regions.iter().map(|it| it.shape().iter().product::<usize>()).sum();
        let written = elements * meaning.result.dtype.bytes();

        let mut read = 0;
        for (position, operand) in meaning.operands.iter().enumerate() {
            if !meaning.reads(position) || variant.holds(position) {
                continue;
            }
            // A step that only moves elements, as a gather does, reads no more than it writes.
            let only_moves = meaning.flops == 0;
            read += if only_moves { operand.bytes().min(written) } else { operand.bytes() };
        }
        Self {
            op: meaning.op.label(),
            result: meaning.result.clone(),
            flops: meaning.flops,
            bytes: read + written,
        }
    }
}
