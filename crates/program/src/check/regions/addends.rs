//! Which part of a sum reads the operands of its epilogue.
//!
//! The last part may always do so. The first may instead, if the epilogue only adds to the sum,
//! since terms can be added in any order. Either way just one part must.

use tuck_ops::primitive::Binary;
use tuck_ops::{Kernel, Meaning, Primitive, Read, Work};

/// Whether these `reads` of the op `whole` include an operand of its epilogue.
pub(in crate::check) fn reads_epilogue(whole: &Meaning, reads: &[Read]) -> bool {
    reads.iter().any(|read| matches!(read, Read::Operand(at, _) if is_of_epilogue(whole, *at)))
}

/// Whether the op is a matmul or a conv whose epilogue reads some operand.
pub(in crate::check) fn has_epilogue_operands(whole: &Meaning) -> bool {
    (0..whole.operands.len()).any(|position| is_of_epilogue(whole, position))
}

fn is_of_epilogue(whole: &Meaning, position: usize) -> bool {
    let Some(kernel) = &whole.kernel else { return false };
    let is_read = kernel.steps.iter().any(|step| step.operands.contains(&position));
    kernel.head().is_some() && is_read && !kernel.head_reads(position)
}

/// Whether the kernel's result is its head, once, plus terms that don't depend on the head.
pub(in crate::check) fn only_adds_to_head(kernel: &Kernel) -> bool {
    let Some(head) = kernel.head() else { return false };
    // For each step, how many times it holds the head as a term, unless it is no such sum.
    let mut counts: Vec<Option<usize>> = Vec::new();
    for (index, step) in kernel.steps.iter().enumerate() {
        let total: Option<usize> = step.operands.iter().map(|&read| counts[read]).sum();
        let is_add = step.work == Work::Apply(Primitive::Binary(Binary::Add));
        counts.push(match total {
            _ if index == head => Some(1),
            Some(0) => Some(0),
            Some(1) if is_add => Some(1),
            _ => None,
        });
    }
    counts.last() == Some(&Some(1))
}
